//! Names are resolved here and nowhere else, so that a connection goes only to an address that the guard has seen.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use carteiro_core::{Outcome, Shares, Shortage, TenantId, limits};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, ready};
use parking_lot::Mutex;

use super::{Failure, Guard};
use crate::tenant;

/// Three quarters of the threads that the process has for work that blocks.
const MOST_LOOK_UPS: usize = 1536;
/// Each endpoint has a URL, and may have a token server. Only names that a tenant no longer uses can take it past this.
const MOST_LOOK_UPS_OF_A_TENANT: usize = limits::ENDPOINTS_PER_TENANT * 2;

pub(super) type Lookup = fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>;
type Answer = Result<Vec<IpAddr>, Failure>;

#[derive(Clone)]
pub(super) struct Resolver {
    pub guard: Arc<Guard>,
    lookup: Lookup,
    /// A look-up holds a thread until it ends, so a name whose servers are silent gets only one.
    under_way: Arc<Mutex<HashMap<String, Shared<BoxFuture<'static, Answer>>>>>,
    threads: Arc<Shares<Option<TenantId>>>,
}

pub(super) fn system_lookup(host: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
    async move { Ok(tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect()) }.boxed()
}

impl Resolver {
    pub fn new(guard: Guard, lookup: Lookup) -> Self {
        let threads = Arc::new(Shares::new(MOST_LOOK_UPS, MOST_LOOK_UPS_OF_A_TENANT));
        Self { guard: Arc::new(guard), lookup, under_way: Arc::default(), threads }
    }

    /// Those of the host's addresses that the guard allows. There is at least one.
    pub fn allowed_addresses(&self, host: &str) -> impl Future<Output = Answer> + use<> {
        let mut under_way = self.under_way.lock();
        if let Some(answer) = under_way.get(host) {
            return answer.clone();
        }
        let thread = match self.threads.try_take(tenant::current(), 1) {
            Ok(thread) => thread,
            Err(shortage) => return ready(Err(no_thread(host, shortage))).boxed().shared(),
        };
        let (resolver, name) = (self.clone(), host.to_owned());
        let task = tokio::spawn(async move {
            let answer = resolver.look_up(&name).await;
            resolver.under_way.lock().remove(&name);
            drop(thread);
            answer
        });
        let answer = task.map(|ended| ended.unwrap_or_else(|_| Err(Failure::interrupted("Carteiro was stopping"))));
        under_way.entry(host.to_owned()).or_insert(answer.boxed().shared()).clone()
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

fn no_thread(host: &str, shortage: Shortage) -> Failure {
    Failure::interrupted(&match shortage {
        Shortage::OwnShare => format!("{host} was not looked up, as too many of this tenant's names awaited DNS"),
        Shortage::Total => format!("{host} was not looked up, as too many names awaited DNS"),
    })
}

#[cfg(test)]
#[tokio::test]
async fn a_tenants_silent_names_leave_threads_for_the_names_of_others() {
    let lookup: Lookup = |host| match host.as_str() {
        "known" => ready(Ok(vec![IpAddr::from([127, 0, 0, 1])])).boxed(),
        _ => std::future::pending().boxed(),
    };
    let resolver = &Resolver::new(Guard::new(vec!["127.0.0.1/32".parse().unwrap()], true), lookup);
    let resolve = |tenant, host: String| {
        crate::for_tenant(TenantId(tenant), async move { resolver.allowed_addresses(&host).await })
    };
    let waiting = (0..MOST_LOOK_UPS).filter(|n| resolve(1, format!("silent{n}")).now_or_never().is_none()).count();
    assert_eq!(waiting, MOST_LOOK_UPS_OF_A_TENANT);
    assert!(resolve(2, "known".to_owned()).await.is_ok());
}
