//! The bearer tokens that this process keeps. However many attempts need an endpoint's token, one request fetches it.

mod answer;
mod grant;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use carteiro_core::{EndpointKey, Grant};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
pub(super) use grant::{Token, fetch};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Failure;

/// A receiver that refuses every token must not cost the token server a request for each webhook.
const BETWEEN_REPLACEMENTS: Duration = Duration::from_secs(60);

type Fetched = Result<Arc<Token>, Failure>;
type Fetch = Shared<BoxFuture<'static, Fetched>>;

/// At most one for each endpoint.
#[derive(Default)]
pub(super) struct Tokens(Mutex<HashMap<EndpointKey, Latest>>);

/// An endpoint's latest token request.
struct Latest {
    /// Of the grant that it was made with.
    revision: [u8; 32],
    fetch: Fetch,
    /// When a receiver's refusal last caused one.
    replaced_at: Option<Instant>,
}

pub(super) enum Lookup {
    Kept(Arc<Token>),
    /// Its failure is that of every attempt that waits for it.
    Coming(Fetch),
}

impl Tokens {
    /// The kept token, or else the request that is under way, or else that of `start`.
    pub fn look_up<Started: Future<Output = Fetched> + Send + 'static>(
        &self,
        grant: &Grant,
        start: impl FnOnce() -> Started,
    ) -> Lookup {
        let mut tokens = self.0.lock();
        let latest = tokens.get(&grant.endpoint).filter(|latest| latest.revision == grant.revision);
        let (usable, replaced_at) = (latest.and_then(Latest::usable), latest.and_then(|latest| latest.replaced_at));
        usable.unwrap_or_else(|| begin(&mut tokens, grant, start().boxed(), replaced_at))
    }

    /// Another token than the one that a receiver has refused. `None` if it is too soon to ask for one: only a token that
    /// was once accepted is always replaced.
    pub fn replace<Started: Future<Output = Fetched> + Send + 'static>(
        &self,
        grant: &Grant,
        refused: &Arc<Token>,
        start: impl FnOnce() -> Started,
    ) -> Option<Lookup> {
        let mut tokens = self.0.lock();
        let latest = tokens.get(&grant.endpoint).filter(|latest| latest.revision == grant.revision);
        let is_other = |lookup: &Lookup| !matches!(lookup, Lookup::Kept(kept) if Arc::ptr_eq(kept, refused));
        if let Some(newer) = latest.and_then(Latest::usable).filter(is_other) {
            return Some(newer);
        }
        let replaced_at = latest.and_then(|latest| latest.replaced_at);
        let is_due = refused.was_accepted() || replaced_at.is_none_or(|at| at.elapsed() >= BETWEEN_REPLACEMENTS);
        is_due.then(|| begin(&mut tokens, grant, start().boxed(), Some(Instant::now())))
    }
}

impl Latest {
    /// `None` if the request failed, or its token is too old.
    fn usable(&self) -> Option<Lookup> {
        match self.fetch.peek() {
            None => Some(Lookup::Coming(self.fetch.clone())),
            Some(Ok(token)) if token.is_fresh() => Some(Lookup::Kept(token.clone())),
            Some(_) => None,
        }
    }
}

fn begin(
    tokens: &mut HashMap<EndpointKey, Latest>,
    grant: &Grant,
    request: BoxFuture<'static, Fetched>,
    replaced_at: Option<Instant>,
) -> Lookup {
    if tokens.len() == tokens.capacity() {
        tokens.retain(|_, latest| latest.usable().is_some());
        // Else a map that stays nearly full would be swept for every new token.
        tokens.reserve(tokens.len());
    }
    let fetch = crate::tenant::inherit(request).boxed().shared();
    // It ends even if every attempt that waits for it is gone.
    tokio::spawn(fetch.clone());
    tokens.insert(grant.endpoint, Latest { revision: grant.revision, fetch: fetch.clone(), replaced_at });
    Lookup::Coming(fetch)
}

impl Lookup {
    pub async fn token(self) -> Fetched {
        match self {
            Self::Kept(token) => Ok(token),
            Self::Coming(fetch) => fetch.await,
        }
    }
}
