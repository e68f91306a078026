//! A TCP proxy that breaks on demand, adds distance, and shows what is asked of Postgres.

mod relay;
mod statements;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use url::Url;

use relay::relay;
pub use statements::Statement;
use statements::{Seen, Tap};

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Open,
    Refusing,
    Silent,
}

#[derive(Clone, Copy, Default)]
struct State {
    mode: Mode,
    cuts: u64,
    delay: Duration,
}

/// Stands between Carteiro and a server. Its connections end on drop.
pub struct Proxy {
    url: Url,
    state: watch::Sender<State>,
    accepted: Arc<AtomicUsize>,
    statements: Option<Seen>,
    task: AbortHandle,
}

impl Proxy {
    /// In front of the host and port of any URL, such as [`crate::Stack::database_url`].
    pub async fn to(url: &str) -> Self {
        Self::open(Url::parse(url).expect("a URL"), None).await
    }

    /// In front of Postgres, for [`Proxy::take_statements`]. Its URL turns TLS off, so that they can be read.
    pub async fn noting_statements(url: &str) -> Self {
        let mut url = Url::parse(url).expect("a URL");
        let others: Vec<_> = url.query_pairs().into_owned().filter(|(name, _)| name != "sslmode").collect();
        url.query_pairs_mut().clear().extend_pairs(others).append_pair("sslmode", "disable");
        Self::open(url, Some(Seen::default())).await
    }

    async fn open(mut url: Url, statements: Option<Seen>) -> Self {
        let usual_port = || if url.scheme().starts_with("postgres") { 5432 } else { 5672 };
        let port = url.port_or_known_default().unwrap_or_else(usual_port);
        let upstream = format!("{}:{port}", url.host_str().expect("a host"));
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        url.set_host(Some("127.0.0.1")).expect("a URL with a host");
        url.set_port(Some(listener.local_addr().expect("an address").port())).expect("a URL with a port");
        let (state, accepted) = (watch::Sender::default(), Arc::<AtomicUsize>::default());
        let task = tokio::spawn(accept(listener, upstream, state.subscribe(), accepted.clone(), statements.clone()));
        Self { url, state, accepted, statements, task: task.abort_handle() }
    }

    /// The same URL, through the proxy.
    pub fn url(&self) -> String {
        self.url.to_string()
    }

    /// A new connection to Postgres, through the proxy.
    pub async fn sql(&self) -> tokio_postgres::Client {
        crate::servers::connect(self.url.as_str()).await.expect("Postgres answers")
    }

    /// How many connections have come so far, refused ones included.
    pub fn connections(&self) -> usize {
        self.accepted.load(Ordering::Relaxed)
    }

    /// The statements that clients have sent since the last call, in order. Needs [`Proxy::noting_statements`].
    pub fn take_statements(&self) -> Vec<Statement> {
        std::mem::take(&mut self.statements.as_ref().expect("a proxy that notes statements").lock().statements)
    }

    /// How many bytes clients have sent so far. Needs [`Proxy::noting_statements`].
    pub fn bytes_from_clients(&self) -> usize {
        self.statements.as_ref().expect("a proxy that notes statements").lock().bytes
    }

    /// From now on, bytes take this much longer in each direction, on old connections too. Bandwidth stays as it is.
    pub fn delay(&self, each_way: Duration) {
        self.state.send_modify(|state| state.delay = each_way);
    }

    /// Closes the present connections. New ones are treated as before.
    pub fn cut(&self) {
        self.state.send_modify(|state| state.cuts += 1);
    }

    /// Closes the present connections, and each new one at once, as when the server is down.
    pub fn refuse(&self) {
        self.state.send_modify(|state| *state = State { mode: Mode::Refusing, cuts: state.cuts + 1, ..*state });
    }

    /// Passes nothing on any connection, old or new, not even a close, as when the network is partitioned.
    pub fn silence(&self) {
        self.state.send_modify(|state| state.mode = Mode::Silent);
    }

    /// Works again. What a silence held back now arrives; [`Proxy::cut`] first to lose it.
    pub fn restore(&self) {
        self.state.send_modify(|state| state.mode = Mode::Open);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(
    listener: TcpListener,
    upstream: String,
    state: watch::Receiver<State>,
    accepted: Arc<AtomicUsize>,
    statements: Option<Seen>,
) {
    let mut connections = JoinSet::new();
    loop {
        let (client, _) = listener.accept().await.expect("a connection to the proxy");
        accepted.fetch_add(1, Ordering::Relaxed);
        while connections.try_join_next().is_some() {}
        let at_accept = *state.borrow();
        if at_accept.mode == Mode::Refusing {
            continue;
        }
        let (upstream, state, mut cuts) = (upstream.clone(), state.clone(), state.clone());
        let tap = statements.clone().map(Tap::new);
        connections.spawn(async move {
            tokio::select! {
                biased;
                _ = cuts.wait_for(|now| now.cuts != at_accept.cuts) => {}
                _ = relay(client, &upstream, state, tap) => {}
            }
        });
    }
}
