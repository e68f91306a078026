//! Names, with a resolver of the test's own. Every address that a connection could go to is on loopback.

use carteiro_core::Outcome;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;

use super::*;

fn lookup(host: String) -> BoxFuture<'static, std::io::Result<Vec<std::net::IpAddr>>> {
    let found = match host.as_str() {
        "refused.test" => Ok(vec![[127, 0, 0, 2].into()]),
        "mixed.test" => Ok(vec![[127, 0, 0, 2].into(), [127, 0, 0, 1].into()]),
        "two.test" => Ok(vec![[127, 0, 0, 3].into(), [127, 0, 0, 1].into()]),
        _ => Err(std::io::ErrorKind::NotFound.into()),
    };
    std::future::ready(found).boxed()
}

fn clients(proxy: Option<&TcpListener>) -> Clients {
    #[expect(deprecated, reason = "ring is the one crypto provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let tls = tls.with_root_certificates(rustls::RootCertStore::empty()).with_no_client_auth();
    let proxy = proxy.map(|proxy| format!("http://me:p%40ss@{}", proxy.local_addr().unwrap()).parse().unwrap());
    let guard = Guard::new(vec!["127.0.0.1/32".parse().unwrap(), "127.0.0.3/32".parse().unwrap()], true);
    Clients::new(Egress::new(guard, tls, String::new(), proxy), lookup)
}

fn request(url: &str) -> Request {
    Request {
        url: url.parse().unwrap(),
        headers: http::HeaderMap::new(),
        spelling: http::Extensions::new(),
        body: Bytes::new(),
    }
}

async fn send(url: &str, proxy: Option<&TcpListener>) -> Result<Response, Failure> {
    clients(proxy).send(request(url), Options::default())?.await
}

async fn answer_once(listener: &TcpListener, text: &str) -> String {
    answer(&mut listener.accept().await.unwrap().0, text).await
}

async fn answer(stream: &mut TcpStream, answer: &str) -> String {
    let mut head = Vec::new();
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

/// Far longer than the wait for a silent address, and far shorter than the kernel's.
const IN_TIME: Duration = Duration::from_secs(30);
const SENT: &str = "HTTP/1.1 204 No Content\r\n\r\n";

#[tokio::test]
async fn an_address_that_never_accepts_does_not_hold_up_the_next() {
    let second = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let first = std::net::SocketAddr::from(([127, 0, 0, 3], second.local_addr().unwrap().port()));
    let silent = TcpSocket::new_v4().unwrap();
    silent.bind(first).unwrap();
    // With its backlog full, the kernel drops further connections without a word.
    let (_silent, _filling) = (silent.listen(0).unwrap(), TcpStream::connect(first).await.unwrap());
    assert!(timeout(Duration::from_millis(100), TcpStream::connect(first)).await.is_err());

    let url = format!("http://two.test:{}/", first.port());
    let both = timeout(IN_TIME, async { tokio::join!(send(&url, None), answer_once(&second, SENT)) });
    assert_eq!(both.await.unwrap().0.unwrap().status(), 204);
}

#[tokio::test]
async fn an_address_that_is_silent_in_the_handshake_does_not_hold_up_the_next() {
    let second = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = second.local_addr().unwrap().port();
    let _silent = TcpListener::bind(("127.0.0.3", port)).await.unwrap();
    let url = format!("https://two.test:{port}/");
    tokio::select! {
        sent = send(&url, None) => panic!("{sent:?}"),
        reached = timeout(IN_TIME, second.accept()) => assert!(reached.is_ok()),
    }
}

#[tokio::test]
async fn a_tunnel_that_never_opens_does_not_hold_up_the_next_address() {
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let tunnels = async {
        let _silent = proxy.accept().await.unwrap();
        let (mut stream, _) = proxy.accept().await.unwrap();
        let asked = answer(&mut stream, "HTTP/1.1 200 OK\r\n\r\n").await;
        answer(&mut stream, SENT).await;
        asked
    };
    let both = timeout(IN_TIME, async { tokio::join!(send("http://two.test/", Some(&proxy)), tunnels) });
    let (sent, asked) = both.await.unwrap();
    assert!(asked.starts_with("CONNECT 127.0.0.1:80 ") && sent.unwrap().status() == 204, "{asked}");
}

#[tokio::test]
async fn a_connection_is_used_again_only_until_its_greatest_age() {
    for (greatest_age, expected) in [(GREATEST_AGE, 1), (Duration::ZERO, 3)] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://mixed.test:{}/", listener.local_addr().unwrap().port());
        let (clients, mut connections) = (Clients { greatest_age, ..clients(None) }, 0);
        let serve = async {
            loop {
                let (mut stream, _) = listener.accept().await.unwrap();
                connections += 1;
                tokio::spawn(async move {
                    while stream.peek(&mut [0]).await.is_ok_and(|bytes| bytes > 0) {
                        answer(&mut stream, SENT).await;
                    }
                });
            }
        };
        let send_three = async {
            for _ in 0..3 {
                let options = Options { keep_alive: true, ..Options::default() };
                assert_eq!(clients.send(request(&url), options).unwrap().await.unwrap().status(), 204);
            }
        };
        tokio::select! {
            () = serve => {}
            () = send_three => {}
        }
        assert_eq!(connections, expected);
    }
}
