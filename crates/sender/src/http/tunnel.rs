//! Connections through `egress_proxy`. The proxy is asked for the address that the guard checked, never for the name:
//! it could resolve that to another. reqwest's own proxy support cannot do this.

use std::net::{IpAddr, SocketAddr};
use std::task::{Context, Poll};

use base64::prelude::*;
use carteiro_core::Outcome;
use futures_util::future::BoxFuture;
use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tower::Service;
use url::{Position, Url};

use super::Failure;
use super::resolver::Resolver;

/// hyper-util does not export the type of its tunnel's errors, so they are known by their text.
const OUR_FAULTS: [(&str, &str); 2] = [
    ("failed to create underlying connection", "Carteiro could not reach its egress proxy"),
    ("proxy authorization required", "Carteiro's egress proxy refused its credentials"),
];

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
            let checked = uri(&SocketAddr::new(address, port).to_string())?;
            match self.tunnel()?.call(checked).await {
                Ok(stream) => return Ok(stream),
                Err(error) => cause = error.to_string(),
            }
            if let Some((_, fault)) = OUR_FAULTS.iter().find(|(text, _)| cause.ends_with(text)) {
                return Err(Failure::interrupted(fault));
            }
        }
        let advice = "Check that the server is running. If it is, ask the platform about its proxy.";
        Err(Failure::new(
            Outcome::Connect,
            format!("No connection could be made through the egress proxy ({cause}). {advice}"),
        ))
    }

    fn tunnel(&self) -> Result<Tunnel<HttpConnector>, Failure> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let tunnel = Tunnel::new(uri(&self.proxy[Position::BeforeHost..Position::AfterPort])?, connector);
        if self.proxy.username().is_empty() {
            return Ok(tunnel);
        }
        let user = format!("{}:{}", self.proxy.username(), self.proxy.password().unwrap_or_default());
        let basic = format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(&user).collect::<Vec<u8>>()));
        Ok(tunnel.with_auth(HeaderValue::try_from(basic).map_err(|_| Failure::unsendable())?))
    }
}

fn uri(authority: &str) -> Result<Uri, Failure> {
    format!("http://{authority}").parse().map_err(|_| Failure::unsendable())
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
