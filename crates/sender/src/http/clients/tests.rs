//! Names, with a resolver of the test's own. Every address that a connection could go to is on loopback.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;

fn lookup(host: String) -> BoxFuture<'static, std::io::Result<Vec<std::net::IpAddr>>> {
    let found = match host.as_str() {
        "refused.test" => Ok(vec![[127, 0, 0, 2].into()]),
        "mixed.test" => Ok(vec![[127, 0, 0, 2].into(), [127, 0, 0, 1].into()]),
        _ => Err(std::io::ErrorKind::NotFound.into()),
    };
    std::future::ready(found).boxed()
}

async fn send(url: &str, proxy: Option<&TcpListener>) -> Result<Response, Failure> {
    #[expect(deprecated, reason = "ring is the one crypto provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let tls = tls.with_root_certificates(rustls::RootCertStore::empty()).with_no_client_auth();
    let proxy = proxy.map(|proxy| format!("http://me:p%40ss@{}", proxy.local_addr().unwrap()).parse().unwrap());
    let guard = Guard::new(vec!["127.0.0.1/32".parse().unwrap()], true);
    let request = Request { url: url.parse().unwrap(), headers: http::HeaderMap::new(), body: Bytes::new() };
    Clients::new(Egress::new(guard, tls, proxy), lookup).unwrap().send(request, None, true).await
}

async fn answer_once(listener: &TcpListener, answer: &str) -> String {
    let (mut stream, mut head) = (listener.accept().await.unwrap().0, Vec::new());
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap());
    }
    stream.write_all(answer.as_bytes()).await.unwrap();
    String::from_utf8(head).unwrap()
}

#[tokio::test]
async fn a_name_with_no_address_is_dns_and_one_with_no_allowed_address_is_blocked() {
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    for proxy in [None, Some(&proxy)] {
        let missing = send("https://missing.test/?token=private", proxy).await.unwrap_err();
        assert_eq!(missing.outcome, Outcome::Dns);
        assert!(missing.sentence.contains("missing.test") && !missing.sentence.contains("private"));
        assert_eq!(send("https://refused.test/", proxy).await.unwrap_err().outcome, Outcome::Blocked);
    }
}

#[tokio::test]
async fn only_the_allowed_address_of_a_name_is_connected_to() {
    let allowed = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = allowed.local_addr().unwrap().port();
    let refused = TcpListener::bind(("127.0.0.2", port)).await.unwrap();
    let url = format!("http://mixed.test:{port}/");
    tokio::select! {
        (sent, _) = async { tokio::join!(send(&url, None), answer_once(&allowed, "HTTP/1.1 204 No Content\r\n\r\n")) } => {
            assert_eq!(sent.unwrap().status(), 204);
        }
        _ = refused.accept() => panic!("connected to the address that the guard refuses"),
    }
}

#[tokio::test]
async fn the_proxy_is_asked_for_the_checked_address_and_not_the_name() {
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (sent, asked) =
        tokio::join!(send("https://mixed.test/", Some(&proxy)), answer_once(&proxy, "HTTP/1.1 403 No\r\n\r\n"));
    assert!(asked.starts_with("CONNECT 127.0.0.1:443 ") && asked.contains("Basic bWU6cEBzcw=="), "{asked}");
    assert_eq!(sent.unwrap_err().outcome, Outcome::Connect);
}
