//! Names are resolved here and nowhere else, so that a connection goes only to an address that the guard has seen.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use carteiro_core::Outcome;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use super::{Failure, Guard};

pub(super) type Lookup = fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>;
type Answer = Result<Vec<IpAddr>, Failure>;

#[derive(Clone)]
pub(super) struct Resolver {
    pub guard: Arc<Guard>,
    lookup: Lookup,
    /// A look-up holds a thread until it ends, so a name whose servers are silent gets only one.
    under_way: Arc<Mutex<HashMap<String, Shared<BoxFuture<'static, Answer>>>>>,
}

pub(super) fn system_lookup(host: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
    async move { Ok(tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect()) }.boxed()
}

impl Resolver {
    pub fn new(guard: Guard, lookup: Lookup) -> Self {
        Self { guard: Arc::new(guard), lookup, under_way: Arc::default() }
    }

    /// Those of the host's addresses that the guard allows. There is at least one.
    pub fn allowed_addresses(&self, host: &str) -> impl Future<Output = Answer> + use<> {
        let start = |host: &String| {
            let (resolver, host) = (self.clone(), host.clone());
            let task = tokio::spawn(async move {
                let answer = resolver.look_up(&host).await;
                resolver.under_way.lock().remove(&host);
                answer
            });
            task.map(|ended| ended.unwrap_or_else(|_| Err(Failure::interrupted("Carteiro was stopping"))))
                .boxed()
                .shared()
        };
        self.under_way.lock().entry(host.to_owned()).or_insert_with_key(start).clone()
    }

    async fn look_up(&self, host: &str) -> Answer {
        let mut addresses = (self.lookup)(host.to_owned())
            .await
            .or_else(|error| Failure::out_of_sockets(&error).map_or(Ok(Vec::new()), Err))?;
        if addresses.is_empty() {
            return Err(Failure::new(
                Outcome::Dns,
                format!("The name {host} could not be resolved. Check its DNS records."),
            ));
        }
        addresses.retain(|address| self.guard.allows(*address));
        if addresses.is_empty() {
            let sentence = format!(
                "Nothing was sent: {host} resolves to no public address. Use a host that is reachable from the internet."
            );
            return Err(Failure::new(Outcome::Blocked, sentence));
        }
        Ok(addresses)
    }
}
