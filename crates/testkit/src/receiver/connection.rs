//! The receiver's side of a connection. It speaks HTTP/1.1 on the bare socket, because an HTTP library would neither
//! send a broken response nor tell when the sender hangs up.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::reply::Kind;
use super::{Reply, Request, Shared};

pub(super) async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        let (stream, _) = listener.accept().await.expect("a connection to the receiver");
        let _ = stream.set_nodelay(true);
        shared.connections.fetch_add(1, Ordering::SeqCst);
        while connections.try_join_next().is_some() {}
        let (tls, shared) = (tls.clone(), shared.clone());
        connections.spawn(async move {
            match tls {
                Some(tls) => serve(tls.accept(stream).await?, &shared).await,
                None => serve(stream, &shared).await,
            }
        });
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, shared: &Shared) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    while let Some(request) = Request::read(&mut stream).await {
        let (index, reply) = shared.admit(request);
        let waited = tokio::select! {
            biased;
            () = turn(&reply) => Ok(()),
            gone = hang_up(&mut stream) => Err(gone),
        };
        shared.amend(index, |request| request.ended = Some(Instant::now()));
        let outcome = match waited {
            Ok(()) => write(&mut stream, &reply).await,
            Err(gone) => Err(gone),
        };
        outcome.inspect_err(|_| shared.amend(index, |request| request.abandoned = true))?;
        if reply.kind == Kind::Raw {
            return stream.shutdown().await;
        }
    }
    stream.write_all(b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\r\n").await
}

async fn turn(reply: &Reply) {
    if let Some(gate) = &reply.gate {
        gate.opened().await;
    }
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
}

/// A sender says nothing more until it has its response, so whatever a read gives is the end.
async fn hang_up(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Error {
    stream.fill_buf().await.err().unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

async fn write(stream: &mut (impl AsyncBufRead + AsyncWrite + Unpin), reply: &Reply) -> io::Result<()> {
    stream.write_all(&reply.bytes()).await?;
    stream.flush().await?;
    match reply.kind {
        Kind::Whole | Kind::Raw => Ok(()),
        Kind::Stalled => Err(hang_up(stream).await),
        Kind::Endless => loop {
            stream.write_all(b"and more ").await?;
            stream.flush().await?;
            tokio::time::sleep(Duration::from_millis(20)).await;
        },
    }
}

impl Shared {
    fn admit(&self, mut request: Request) -> (usize, Reply) {
        // The reply is chosen before the request shows, so a test that saw it cannot change its answer.
        let mut log = self.log.lock();
        let index = log.len();
        request.index = index;
        let reply = self.script.read()(&request);
        log.push(request);
        (index, reply)
    }

    fn amend(&self, index: usize, change: impl FnOnce(&mut Request)) {
        if let Some(request) = self.log.lock().get_mut(index) {
            change(request);
        }
    }
}
