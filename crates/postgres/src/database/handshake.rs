//! One TLS handshake with Postgres, by OpenSSL, which is libpq's own library. OpenSSL takes some megabytes to start,
//! so it is set up only once the server has agreed to encrypt.

use std::sync::LazyLock;

use futures_util::future::BoxFuture;
use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::ssl::{ConnectConfiguration, SslConnector, SslMethod, SslVerifyMode};
use openssl::x509::X509StoreContextRef;
use postgres_openssl::{TlsConnector, TlsStream};
use tokio_postgres::Socket;
use tokio_postgres::tls::{MakeTlsConnect, TlsConnect};

use super::libpq_tls::Handshake;

/// OpenSSL's `X509_V_ERR_IP_ADDRESS_MISMATCH`.
const ADDRESS_MISMATCH: i32 = 64;

/// tokio-postgres asks for a handshake for each address, and is given one address at a time.
pub(super) struct OneHandshake(pub Option<Handshake>);

impl MakeTlsConnect<Socket> for OneHandshake {
    type Stream = TlsStream<Socket>;
    type TlsConnect = WithHost;
    type Error = &'static str;

    fn make_tls_connect(&mut self, host: &str) -> Result<WithHost, Self::Error> {
        Ok(WithHost(self.0.take().ok_or("a handshake cannot be made twice")?, host.to_owned()))
    }
}

pub(super) struct WithHost(Handshake, String);

impl TlsConnect<Socket> for WithHost {
    type Stream = TlsStream<Socket>;
    type Error = Box<dyn std::error::Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Stream, Self::Error>>;

    fn connect(self, socket: Socket) -> Self::Future {
        let Self(handshake, host) = self;
        Box::pin(async move {
            let tls = configure(handshake, host.clone())?;
            TlsConnector::new(tls, &host).connect(socket).await
        })
    }
}

fn configure(handshake: Handshake, host: String) -> Result<ConnectConfiguration, ErrorStack> {
    // Making one reads all the system's roots, which takes longer than the rest of a connection.
    static SHARED: LazyLock<Result<SslConnector, ErrorStack>> =
        LazyLock::new(|| Ok(SslConnector::builder(SslMethod::tls_client())?.build()));
    let Handshake { libpq, trusted, identity } = handshake;
    let mut tls = SHARED.clone()?.configure()?;
    tls.set_use_server_name_indication(libpq.send_name);
    tls.set_verify_hostname(libpq.check_name);
    tls.set_min_proto_version(Some(libpq.oldest))?;
    tls.set_max_proto_version(Some(libpq.newest))?;
    if libpq.direct {
        tls.set_alpn_protos(b"\x0apostgresql")?;
    }
    match trusted {
        Some(trusted) => {
            tls.set_verify_cert_store(trusted)?;
            tls.set_verify_callback(SslVerifyMode::PEER, move |ok, check| ok || names_address(check, &host));
        }
        None => tls.set_verify(SslVerifyMode::NONE),
    }
    if let Some(([own, issuers @ ..], key)) = identity.as_ref().map(|(chain, key)| (&chain[..], key)) {
        tls.set_certificate(own)?;
        issuers.iter().try_for_each(|issuer| tls.add_chain_cert(issuer.clone()))?;
        tls.set_private_key(key)?;
    }
    Ok(tls)
}

/// libpq also finds a host's address where older certificates have it: as a DNS name, or as the common name.
fn names_address(check: &X509StoreContextRef, host: &str) -> bool {
    let Some(server) = check.current_cert().filter(|_| check.error().as_raw() == ADDRESS_MISMATCH) else {
        return false;
    };
    let names: Vec<_> = server.subject_alt_names().into_iter().flatten().collect();
    let common_name = server.subject_name().entries_by_nid(Nid::COMMONNAME).next();
    names.iter().any(|name| name.dnsname() == Some(host))
        || (names.iter().all(|name| name.ipaddress().is_none())
            && common_name.is_some_and(|name| name.data().as_slice() == host.as_bytes()))
}
