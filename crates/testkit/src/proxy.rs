//! A TCP proxy that breaks on demand.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use url::Url;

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
}

/// Stands between Carteiro and a server. Its connections end on drop.
pub struct Proxy {
    url: Url,
    state: watch::Sender<State>,
    accepted: Arc<AtomicUsize>,
    task: AbortHandle,
}

impl Proxy {
    /// In front of the host and port of any URL, such as [`crate::Stack::database_url`].
    pub async fn to(url: &str) -> Self {
        let mut url = Url::parse(url).expect("a URL");
        let usual_port = || if url.scheme().starts_with("postgres") { 5432 } else { 5672 };
        let port = url.port_or_known_default().unwrap_or_else(usual_port);
        let upstream = format!("{}:{port}", url.host_str().expect("a host"));
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        url.set_host(Some("127.0.0.1")).expect("a URL with a host");
        url.set_port(Some(listener.local_addr().expect("an address").port())).expect("a URL with a port");
        let (state, accepted) = (watch::Sender::default(), Arc::<AtomicUsize>::default());
        let task = tokio::spawn(accept(listener, upstream, state.subscribe(), accepted.clone())).abort_handle();
        Self { url, state, accepted, task }
    }

    /// The same URL, through the proxy.
    pub fn url(&self) -> String {
        self.url.to_string()
    }

    /// How many connections have come so far, refused ones included.
    pub fn connections(&self) -> usize {
        self.accepted.load(Ordering::Relaxed)
    }

    /// Closes the present connections. New ones are treated as before.
    pub fn cut(&self) {
        self.state.send_modify(|state| state.cuts += 1);
    }

    /// Closes the present connections, and each new one at once, as when the server is down.
    pub fn refuse(&self) {
        self.state.send_modify(|state| *state = State { mode: Mode::Refusing, cuts: state.cuts + 1 });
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

async fn accept(listener: TcpListener, upstream: String, state: watch::Receiver<State>, accepted: Arc<AtomicUsize>) {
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
        connections.spawn(async move {
            tokio::select! {
                biased;
                _ = cuts.wait_for(|now| now.cuts != at_accept.cuts) => {}
                _ = relay(client, &upstream, state) => {}
            }
        });
    }
}

async fn relay(mut client: TcpStream, upstream: &str, mut state: watch::Receiver<State>) -> io::Result<()> {
    audible(&mut state).await;
    let mut server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    tokio::try_join!(pump(from_client, to_server, state.clone()), pump(from_server, to_client, state)).map(drop)
}

async fn pump(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, mut state: watch::Receiver<State>) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let read = from.read(&mut buffer).await;
        audible(&mut state).await;
        match read? {
            0 => return to.shutdown().await,
            length => to.write_all(&buffer[..length]).await?,
        }
    }
}

async fn audible(state: &mut watch::Receiver<State>) {
    let _ = state.wait_for(|state| state.mode != Mode::Silent).await;
}
