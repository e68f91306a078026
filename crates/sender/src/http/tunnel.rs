//! Connections through `egress_proxy`. The proxy is asked for the address that the guard checked, never for the name:
//! it could resolve that to another. reqwest's own proxy support cannot do this.

use std::net::{IpAddr, SocketAddr};
use std::task::{Context, Poll};

use base64::prelude::*;
use bytes::Bytes;
use carteiro_core::Outcome;
use futures_util::future::BoxFuture;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Request, StatusCode, Uri};
use http_body_util::Empty;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tower::{BoxError, Service};
use url::Url;

use super::Failure;
use super::resolver::Resolver;

#[derive(Clone)]
pub(super) struct GuardedTunnel {
    proxy: Url,
    resolver: Resolver,
}

impl GuardedTunnel {
    pub fn new(proxy: Url, resolver: Resolver) -> Self {
        Self { proxy, resolver }
    }

    async fn connect(self, destination: Uri) -> Result<TokioIo<TcpStream>, Failure> {
        let host = destination.host().unwrap_or_default();
        let port = destination.port_u16().unwrap_or(if destination.scheme_str() == Some("http") { 80 } else { 443 });
        let addresses = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            // The URL's own check has seen it.
            Ok(literal) => vec![literal],
            Err(_) => self.resolver.allowed_addresses(host).await?,
        };
        let mut cause = String::new();
        for address in addresses {
            let proxy = TcpStream::connect(proxy_address(&self.proxy)).await;
            let proxy = proxy.map_err(|_| Failure::interrupted("Carteiro could not reach its egress proxy"))?;
            cause = match open(proxy, self.request(SocketAddr::new(address, port))?).await {
                Ok(Ok(tunnel)) => return Ok(tunnel),
                // Tinyproxy answers a wrong password with 401.
                Ok(Err(StatusCode::PROXY_AUTHENTICATION_REQUIRED | StatusCode::UNAUTHORIZED)) => {
                    return Err(Failure::interrupted("Carteiro's egress proxy refused its credentials"));
                }
                Ok(Err(status)) => format!("it answered {}", status.as_u16()),
                Err(error) => error.to_string(),
            };
        }
        let advice = "Check that the server is running. If it is, ask the platform about its proxy.";
        Err(Failure::new(
            Outcome::Connect,
            format!("No connection could be made through the egress proxy ({cause}). {advice}"),
        ))
    }

    fn request(&self, checked: SocketAddr) -> Result<Request<Empty<Bytes>>, Failure> {
        let mut request = Request::connect(checked.to_string()).header(HOST, checked.to_string());
        if !self.proxy.username().is_empty() {
            let user = format!("{}:{}", self.proxy.username(), self.proxy.password().unwrap_or_default());
            let user = BASE64_STANDARD.encode(percent_decode_str(&user).collect::<Vec<u8>>());
            request = request.header(PROXY_AUTHORIZATION, format!("Basic {user}"));
        }
        request.body(Empty::new()).map_err(|_| Failure::unsendable())
    }
}

/// The `HOST:PORT` that attempts connect to.
pub fn proxy_address(proxy: &Url) -> String {
    format!("{}:{}", proxy.host_str().unwrap_or_default(), proxy.port().unwrap_or(80))
}

/// The tunnel, or the status with which the proxy refused it.
async fn open(
    proxy: TcpStream,
    request: Request<Empty<Bytes>>,
) -> Result<Result<TokioIo<TcpStream>, StatusCode>, BoxError> {
    proxy.set_nodelay(true)?;
    let (mut sender, connection) = http1::handshake(TokioIo::new(proxy)).await?;
    // Dropping the sender and the response lets a refused connection end.
    let status = async move { sender.send_request(request).await.map(|response| response.status()) };
    let (status, connection) = tokio::join!(status, connection.without_shutdown());
    let status = status?;
    Ok(if status.is_success() { Ok(connection?.io) } else { Err(status) })
}

impl Service<Uri> for GuardedTunnel {
    type Response = TokioIo<TcpStream>;
    type Error = Failure;
    type Future = BoxFuture<'static, Result<Self::Response, Failure>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, destination: Uri) -> Self::Future {
        Box::pin(self.clone().connect(destination))
    }
}
