//! The bearer tokens that this process keeps. However many attempts need an endpoint's token, one request fetches it.

mod grant;

use std::collections::HashMap;
use std::sync::Arc;

use carteiro_core::Grant;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
pub(super) use grant::{Token, fetch};
use parking_lot::Mutex;

use super::Failure;

type Fetch = Shared<BoxFuture<'static, Result<Arc<Token>, Failure>>>;

/// By the revision of a grant, which no two endpoints share.
#[derive(Default)]
pub(super) struct Tokens(Mutex<HashMap<[u8; 32], Fetch>>);

pub(super) enum Lookup {
    Kept(Arc<Token>),
    /// Its failure is that of every attempt that waits for it.
    Coming(Fetch),
}

impl Tokens {
    /// A kept token other than `rejected`, or else the request that is under way, or else that of `start`.
    pub fn look_up<Started: Future<Output = Result<Arc<Token>, Failure>> + Send + 'static>(
        &self,
        grant: &Grant,
        rejected: Option<&Arc<Token>>,
        start: impl FnOnce() -> Started,
    ) -> Lookup {
        let usable = |token: &Arc<Token>| token.is_fresh() && rejected.is_none_or(|it| !Arc::ptr_eq(it, token));
        let mut tokens = self.0.lock();
        match tokens.get(&grant.revision).map(|fetch| (fetch, fetch.peek())) {
            Some((fetch, None)) => return Lookup::Coming(fetch.clone()),
            Some((_, Some(Ok(token)))) if usable(token) => return Lookup::Kept(token.clone()),
            _ => {}
        }
        if tokens.len() == tokens.capacity() {
            tokens.retain(|_, fetch| fetch.peek().is_none_or(|ended| ended.as_ref().is_ok_and(|it| it.is_fresh())));
            // Else a map that stays nearly full would be swept for every new token.
            let room = tokens.len();
            tokens.reserve(room);
        }
        let fetch = start().boxed().shared();
        // It ends even if every attempt that waits for it is gone.
        tokio::spawn(fetch.clone());
        tokens.insert(grant.revision, fetch.clone());
        Lookup::Coming(fetch)
    }
}

impl Lookup {
    pub async fn token(self) -> Result<Arc<Token>, Failure> {
        match self {
            Self::Kept(token) => Ok(token),
            Self::Coming(fetch) => fetch.await,
        }
    }
}
