//! Connections through `egress_proxy`. The proxy is asked for the address that the guard checked, never for the name:
//! it could resolve that to another.

use std::net::SocketAddr;

use base64::prelude::*;
use bytes::Bytes;
use carteiro_core::{Attempt, Outcome};
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Request, StatusCode};
use http_body_util::Empty;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tower::BoxError;
use url::Url;

use super::Failure;

pub(super) async fn open(proxy: &Url, checked: SocketAddr) -> Result<TcpStream, Failure> {
    let connection = TcpStream::connect(proxy_address(proxy)).await;
    let connection = connection.map_err(|_| Failure::interrupted("Carteiro could not reach its egress proxy"))?;
    let cause = match ask(connection, request(proxy, checked)?).await {
        Ok(Ok(tunnel)) => return Ok(tunnel),
        // Tinyproxy answers a wrong password with 401.
        Ok(Err(StatusCode::PROXY_AUTHENTICATION_REQUIRED | StatusCode::UNAUTHORIZED)) => {
            return Err(Failure::interrupted("Carteiro's egress proxy refused its credentials"));
        }
        // A proxy that tried the address, and failed, answers with a 5xx.
        Ok(Err(status)) if !status.is_server_error() => return Err(forbidden(status, checked.port())),
        Ok(Err(status)) => format!("it answered {}", status.as_u16()),
        Err(error) => error.to_string(),
    };
    let advice = "Check that the server is running. If it is, ask the platform about its proxy.";
    Err(Failure::new(
        Outcome::Connect,
        format!("No connection could be made through the egress proxy ({cause}). {advice}"),
    ))
}

/// It counts as a failure, since the proxy would refuse this endpoint for ever.
fn forbidden(status: StatusCode, port: u16) -> Failure {
    let (refused, status) = (Attempt::REFUSED_BY_PROXY, status.as_u16());
    let advice = "Ask the platform to allow this address and port in its proxy. Many proxies allow only port 443.";
    Failure::new(Outcome::Connect, format!("{refused} to connect to port {port} (it answered {status}). {advice}"))
}

fn request(proxy: &Url, checked: SocketAddr) -> Result<Request<Empty<Bytes>>, Failure> {
    let mut request = Request::connect(checked.to_string()).header(HOST, checked.to_string());
    if !proxy.username().is_empty() {
        let user = format!("{}:{}", proxy.username(), proxy.password().unwrap_or_default());
        let user = BASE64_STANDARD.encode(percent_decode_str(&user).collect::<Vec<u8>>());
        request = request.header(PROXY_AUTHORIZATION, format!("Basic {user}"));
    }
    request.body(Empty::new()).map_err(|_| Failure::unsendable())
}

/// The `HOST:PORT` that attempts connect to.
pub fn proxy_address(proxy: &Url) -> String {
    format!("{}:{}", proxy.host_str().unwrap_or_default(), proxy.port().unwrap_or(80))
}

/// The tunnel, or the status with which the proxy refused it.
async fn ask(proxy: TcpStream, request: Request<Empty<Bytes>>) -> Result<Result<TcpStream, StatusCode>, BoxError> {
    proxy.set_nodelay(true)?;
    let (mut sender, connection) = http1::handshake(TokioIo::new(proxy)).await?;
    // Dropping the sender and the response lets a refused connection end.
    let status = async move { sender.send_request(request).await.map(|response| response.status()) };
    let (status, connection) = tokio::join!(status, connection.without_shutdown());
    let status = status?;
    Ok(if status.is_success() { Ok(connection?.io.into_inner()) } else { Err(status) })
}
