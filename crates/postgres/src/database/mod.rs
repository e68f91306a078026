//! How to reach a Postgres server.

mod dial;
mod files;
mod handshake;
mod libpq_tls;
mod notifications;
mod options;
mod parameters;
mod pooler;
mod race;
mod stalls;
mod tls;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use dial::Opened;
pub use notifications::LISTEN;
use parking_lot::Mutex;
use tokio::sync::broadcast;
use tokio_postgres::{Client, Config};
use tokio_util::task::AbortOnDropHandle;

use self::options::Host;
use self::parameters::Parameters;
use self::tls::Way;
use crate::{Error, column};

/// Clones share what they learn about the servers.
#[derive(Clone)]
pub struct Database(Arc<Shared>);

struct Shared {
    session: Config,
    hosts: Vec<Host>,
    ways: Vec<Way>,
    memory: Mutex<Memory>,
    stalls: stalls::Stalls,
    notifications: broadcast::Sender<String>,
}

/// Which of the hosts, and which of its addresses. A Unix socket has none.
type Server = (usize, Option<IpAddr>);

#[derive(Default)]
struct Memory {
    /// The last one that worked, which is tried first.
    server: Option<Server>,
    /// No server could be reached at the last try.
    lost: bool,
    found_again_at: Option<Instant>,
}

/// A connection of its own, outside any pool. Dropping it closes the socket at once, whatever is under way.
pub struct Dedicated {
    pub client: Client,
    pub closed: AbortOnDropHandle<()>,
}

impl Database {
    /// `url` is a connection string as libpq reads it. Unless it gives `sslrootcert`, `sslmode=require`, `verify-ca`
    /// and `verify-full` all check the certificate and the host's name, by the system's roots and `more_roots_pem`.
    pub fn new(url: &str, more_roots_pem: Option<&str>) -> Result<Self, Error> {
        let mut parameters = Parameters::parse(url)?;
        files::add_service(&mut parameters)?;
        let mut session = options::session(&mut parameters)?;
        let hosts = options::hosts(&mut parameters, &session)?;
        let ways = tls::ways(&mut parameters, &mut session, more_roots_pem)?;
        parameters.finish()?;
        Ok(Self(Arc::new(Shared {
            session,
            hosts,
            ways,
            memory: Mutex::default(),
            stalls: Default::default(),
            notifications: broadcast::Sender::new(notifications::MOST_UNREAD),
        })))
    }

    /// Gives up after 3 s, and half a second more for each further host.
    pub async fn connect(&self, purpose: &str) -> Result<Dedicated, Error> {
        let (client, task) = self.open(purpose).await?;
        Ok(Dedicated { client, closed: AbortOnDropHandle::new(task) })
    }

    /// When the primary was last found at another address, or after an outage. A connection from before then may
    /// lead into a silent network.
    pub(crate) fn found_again_at(&self) -> Option<Instant> {
        self.0.memory.lock().found_again_at
    }

    pub(crate) async fn open(&self, purpose: &str) -> Result<Opened, Error> {
        let (hosts, last, started) = (&self.0.hosts, self.0.memory.lock().server, Instant::now());
        let mut order: Vec<_> = (0..hosts.len()).collect();
        order.sort_by_key(|host| last.is_none_or(|(last, _)| last != *host));
        let names = column(&order, |host| format!("{}:{}", hosts[*host].name, hosts[*host].port));
        let opened = race::first_to_answer(names, |place| self.open_host(purpose, order[place], last)).await;
        let mut memory = self.0.memory.lock();
        // A server that refuses, as when it has too many connections, is still there for the connections that it has.
        let (server, opened) = opened.inspect_err(|error| memory.lost |= error.db().is_none())?;
        let moved = memory.server.replace(server).is_some_and(|last| last != server);
        if std::mem::take(&mut memory.lost) || moved {
            memory.found_again_at = Some(started);
        }
        Ok(opened)
    }

    async fn open_host(&self, purpose: &str, place: usize, last: Option<Server>) -> Result<(Server, Opened), Error> {
        let host = &self.0.hosts[place];
        let mut config = self.0.session.clone();
        config.application_name(format!("carteiro-{purpose}")).host(&host.name).port(host.port);
        host.password.as_ref().map(|password| config.password(password));
        if host.is_socket() {
            return Ok(((place, None), dial::dial(&config, &[Way::Plain], &self.0.notifications).await?));
        }
        let mut addresses = addresses_of(host).await?;
        addresses.sort_by_key(|address| last != Some((place, Some(*address))));
        race::first_to_answer(column(&addresses, ToString::to_string), |which| {
            let (mut config, address) = (config.clone(), addresses[which]);
            config.hostaddr(address);
            async move { Ok(((place, Some(address)), dial::dial(&config, &self.0.ways, &self.0.notifications).await?)) }
        })
        .await
    }
}

async fn addresses_of(host: &Host) -> Result<Vec<IpAddr>, Error> {
    if let Some(address) = host.address {
        return Ok(vec![address]);
    }
    let found = tokio::net::lookup_host((&*host.name, host.port)).await;
    let found = found.map_err(|error| Error::Unreachable(format!("cannot find Postgres's host: {error}")))?;
    Ok(found.map(|address| address.ip()).collect())
}
