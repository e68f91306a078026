//! A webhook receiver on loopback that answers as a test says, and logs what it gets.

mod connection;
mod reply;
mod request;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock};
use tokio::net::TcpSocket;
use tokio::task::AbortHandle;
use tokio_rustls::TlsAcceptor;

pub use reply::{Gate, Reply};
pub use request::Request;

use crate::certificates::server_config;
use crate::{Authority, Identity, eventually, until};

type Script = Box<dyn Fn(&Request) -> Reply + Send + Sync>;

struct Shared {
    script: RwLock<Script>,
    log: Mutex<Vec<Request>>,
    connections: AtomicUsize,
}

/// Answers any method on any path. Its connections end on drop.
pub struct Receiver {
    address: SocketAddr,
    scheme: &'static str,
    shared: Arc<Shared>,
    task: AbortHandle,
}

impl Receiver {
    /// Gives every request the same reply: a status, or a [`Reply`].
    pub async fn start(reply: impl Into<Reply>) -> Self {
        Self::script([reply]).await
    }

    /// Gives these replies in turn, and then the last one for ever.
    pub async fn script(replies: impl IntoIterator<Item = impl Into<Reply>>) -> Self {
        let replies: Vec<Reply> = replies.into_iter().map(Into::into).collect();
        Self::with(move |request| replies[request.index.min(replies.len() - 1)].clone()).await
    }

    /// Asks `script` for each reply.
    pub async fn with(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        ClosedPort::reserve().listen(Box::new(script), None)
    }

    /// Answers 200 over TLS. Given `clients`, it demands a client certificate from that authority.
    pub async fn tls(identity: &Identity, clients: Option<&Authority>) -> Self {
        let acceptor = TlsAcceptor::from(Arc::new(server_config(identity, clients)));
        ClosedPort::reserve().listen(Box::new(|_| 200.into()), Some(acceptor))
    }

    /// Gives every later request this reply.
    pub fn answer(&self, reply: impl Into<Reply>) {
        let reply = reply.into();
        self.answer_with(move |_| reply.clone());
    }

    pub fn answer_with(&self, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        *self.shared.script.write() = Box::new(script);
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `http://127.0.0.1:PORT/hook`, or `https`. Append to it to tell endpoints apart by [`Request::target`].
    pub fn url(&self) -> String {
        format!("{}://{}/hook", self.scheme, self.address)
    }

    /// How many whole requests have arrived.
    pub fn count(&self) -> usize {
        self.shared.log.lock().len()
    }

    /// How many TCP connections have arrived, with or without a request.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::SeqCst)
    }

    /// The log, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.log.lock().clone()
    }

    /// Waits until at least `count` requests have arrived, and gives the log.
    pub async fn wait_for(&self, count: usize) -> Vec<Request> {
        until(&format!("{count} requests at the receiver"), async || self.count() >= count).await;
        self.requests()
    }

    /// Waits for the first request of which `condition` holds.
    pub async fn wait_for_request(&self, condition: impl Fn(&Request) -> bool) -> Request {
        let find = async || self.shared.log.lock().iter().find(|request| condition(request)).cloned();
        eventually("a matching request at the receiver", find).await
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A port that refuses connections. It is bound, so nothing else on the machine can take it.
pub struct ClosedPort(TcpSocket);

impl ClosedPort {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.bind(([127, 0, 0, 1], 0).into()).expect("a free port");
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().expect("an address")
    }

    pub fn url(&self) -> String {
        format!("http://{}/hook", self.address())
    }

    /// The receiver comes back, at the same URL.
    pub fn open(self, reply: impl Into<Reply>) -> Receiver {
        let reply = reply.into();
        self.listen(Box::new(move |_| reply.clone()), None)
    }

    fn listen(self, script: Script, tls: Option<TlsAcceptor>) -> Receiver {
        let (address, scheme) = (self.address(), if tls.is_some() { "https" } else { "http" });
        let shared =
            Arc::new(Shared { script: RwLock::new(script), log: Mutex::default(), connections: AtomicUsize::new(0) });
        let listener = self.0.listen(4096).expect("a listener");
        let task = tokio::spawn(connection::accept(listener, tls, shared.clone())).abort_handle();
        Receiver { address, scheme, shared, task }
    }
}
