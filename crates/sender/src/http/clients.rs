//! The HTTP clients: they follow no redirect, retry nothing and read no proxy variable.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carteiro_core::{ClientCertificate, Invalid, Outcome};
use http::{Method, Uri};
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;
use tokio::net::TcpStream;
use tower::BoxError;
use tower::timeout::Timeout;
use tower::util::BoxCloneSyncService;
use url::Url;

use super::resolver::{Lookup, Resolver};
use super::tunnel::GuardedTunnel;
use super::{Failure, Guard, Request};

/// Under the 5 s after which many servers close an idle connection, so that a request does not meet the close.
const IDLE: Duration = Duration::from_secs(4);
/// A connection that is still being made when its attempt ends goes on by itself. No attempt is longer than this.
const CONNECTING: Duration = Duration::from_secs(61);
/// A receiver that said 2xx has the webhook, so its headers may be many, and a malformed one is passed over.
const MOST_RESPONSE_HEADERS: usize = 500;
const MOST_CERTIFICATES: usize = 256;
const MOST_PEM_BYTES: usize = 32 << 10;

pub(super) type Response = http::Response<reqwest::Body>;
type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// How attempts leave this process.
pub struct Egress {
    guard: Guard,
    tls: ClientConfig,
    proxy: Option<Url>,
}

impl Egress {
    /// `proxy` is an HTTP CONNECT proxy.
    pub fn new(guard: Guard, tls: ClientConfig, proxy: Option<Url>) -> Self {
        Self { guard, tls, proxy }
    }
}

pub(super) struct Clients {
    resolver: Resolver,
    tls: ClientConfig,
    proxy: Option<Url>,
    /// By client certificate, and by whether it keeps connections open. No two certificates share a connection.
    built: Mutex<HashMap<(Option<String>, bool), Client>>,
}

#[derive(Clone)]
enum Client {
    Direct(reqwest::Client),
    Proxied(Arc<legacy::Client<Connector, Full<Bytes>>>),
}

impl Clients {
    pub fn new(Egress { guard, tls, proxy }: Egress, lookup: Lookup) -> Result<Self, reqwest::Error> {
        let clients = Self { resolver: Resolver::new(guard, lookup), tls, proxy, built: Mutex::default() };
        let usual = clients.build(clients.tls.clone(), true)?;
        clients.built.lock().insert((None, true), usual);
        Ok(clients)
    }

    pub fn guard(&self) -> &Guard {
        &self.resolver.guard
    }

    pub async fn send(
        &self,
        request: Request,
        certificate: Option<&ClientCertificate>,
        keep_alive: bool,
    ) -> Result<Response, Failure> {
        let Request { url, headers, body } = request;
        match self.client(certificate, keep_alive)? {
            Client::Direct(client) => {
                let mut request = reqwest::Request::new(Method::POST, url);
                (*request.headers_mut(), *request.body_mut()) = (headers, Some(body.into()));
                client
                    .execute(request)
                    .await
                    .map(Response::from)
                    .map_err(|error| Failure::of(&error, error.is_connect()))
            }
            Client::Proxied(client) => {
                let mut request =
                    http::Request::post(url.as_str()).body(Full::new(body)).map_err(|_| Failure::unsendable())?;
                *request.headers_mut() = headers;
                let response =
                    client.request(request).await.map_err(|error| Failure::of(&error, error.is_connect()))?;
                Ok(response.map(reqwest::Body::wrap))
            }
        }
    }

    pub fn tls_with(&self, certificate: &ClientCertificate) -> Result<ClientConfig, Invalid> {
        let refuse = |field: &str, english: &str, portuguese: &str| {
            Invalid::new(field, english, portuguese).within("client_certificate")
        };
        let (chain, key) = (&certificate.certificate_pem, certificate.private_key_pem.expose_secret());
        if chain.len() + key.len() > MOST_PEM_BYTES {
            return Err(Invalid::new("client_certificate", "must be at most 32 KiB", "deve ter no máximo 32 KiB"));
        }
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>().ok();
        let chain = chain.filter(|chain| !chain.is_empty()).ok_or_else(|| {
            refuse("certificate_pem", "must be a certificate in PEM", "deve ser um certificado em PEM")
        })?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| {
            refuse(
                "private_key_pem",
                "must be a private key in PEM, with no passphrase",
                "deve ser uma chave privada em PEM, sem senha",
            )
        })?;
        let identity = CertifiedKey::from_der(chain, key, self.tls.crypto_provider()).map_err(|_| {
            refuse(
                "private_key_pem",
                "must be the RSA, ECDSA or Ed25519 key of that certificate",
                "deve ser a chave RSA, ECDSA ou Ed25519 desse certificado",
            )
        })?;
        let mut tls = self.tls.clone();
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
        // A resumed session would carry this identity to another endpoint of the same host.
        tls.resumption = Resumption::disabled();
        Ok(tls)
    }

    fn client(&self, certificate: Option<&ClientCertificate>, keep_alive: bool) -> Result<Client, Failure> {
        let key = (certificate.map(|certificate| certificate.certificate_pem.clone()), keep_alive);
        if let Some(client) = self.built.lock().get(&key) {
            return Ok(client.clone());
        }
        let tls = certificate.map_or_else(|| Ok(self.tls.clone()), |certificate| self.tls_with(certificate));
        let tls = tls.map_err(|invalid| Failure::new(Outcome::Tls, format!("Nothing was sent: {invalid}.")))?;
        let client =
            self.build(tls, keep_alive).map_err(|_| Failure::interrupted("Carteiro could not set up its client"))?;
        let mut built = self.built.lock();
        if built.len() >= MOST_CERTIFICATES {
            built.retain(|(certificate, _), _| certificate.is_none());
        }
        built.insert(key, client.clone());
        Ok(client)
    }

    fn build(&self, tls: ClientConfig, keep_alive: bool) -> Result<Client, reqwest::Error> {
        let idle_connections = if keep_alive { usize::MAX } else { 0 };
        if let Some(proxy) = &self.proxy {
            let connector = HttpsConnector::from((GuardedTunnel::new(proxy.clone(), self.resolver.clone()), tls));
            let mut builder = legacy::Client::builder(TokioExecutor::new());
            builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE).pool_max_idle_per_host(idle_connections);
            builder.http1_max_headers(MOST_RESPONSE_HEADERS).http1_ignore_invalid_headers_in_responses(true);
            return Ok(Client::Proxied(Arc::new(builder.build(Connector::new(Timeout::new(connector, CONNECTING))))));
        }
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .dns_resolver(self.resolver.clone())
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .http1_max_headers(MOST_RESPONSE_HEADERS)
            .http1_ignore_invalid_headers_in_responses(true)
            .connect_timeout(CONNECTING)
            .pool_idle_timeout(IDLE)
            .pool_max_idle_per_host(idle_connections);
        builder.build().map(Client::Direct)
    }
}

#[cfg(test)]
mod tests;
