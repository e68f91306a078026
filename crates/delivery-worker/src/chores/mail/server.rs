//! Connecting to the mail server: the greeting, TLS and the password.

use std::time::Duration;

use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, Tls, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::transport::smtp::{SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT};
use percent_encoding::percent_decode_str;
use tokio::time::timeout;
use url::{Host, Url};

use super::error::MailError;

/// For connecting, and again for sending one message.
pub(super) const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(super) struct Server {
    host: String,
    port: u16,
    tls: Tls,
    credentials: Option<Credentials>,
    pub greeting: ClientId,
}

impl Server {
    /// `smtp://` takes STARTTLS where it is offered. It insists before it sends a password to another machine.
    pub fn new(url: &Url, senders_domain: &str, more_roots_pem: Option<&str>) -> Result<Self, MailError> {
        let (host, is_local) = match url.host_str().map(Host::parse) {
            Some(Ok(Host::Domain(name))) => (name.clone(), name == "localhost"),
            Some(Ok(Host::Ipv4(address))) => (address.to_string(), address.is_loopback()),
            Some(Ok(Host::Ipv6(address))) => (address.to_string(), address.is_loopback()),
            _ => return Err(MailError::Url),
        };
        let mut trust = TlsParameters::builder(host.clone());
        if let Some(pem) = more_roots_pem {
            trust = trust.add_root_certificate(Certificate::from_pem(pem.as_bytes())?);
        }
        let (tls, usual_port) = match (url.scheme(), url.query()) {
            ("smtps", _) => (Tls::Wrapper(trust.build()?), SUBMISSIONS_PORT),
            (_, Some("tls=none")) => (Tls::None, SMTP_PORT),
            (_, Some("tls=required")) => (Tls::Required(trust.build()?), SUBMISSION_PORT),
            (_, None) if url.password().is_some() && !is_local => (Tls::Required(trust.build()?), SUBMISSION_PORT),
            _ => (Tls::Opportunistic(trust.build()?), SMTP_PORT),
        };
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = url.password().map(|password| Credentials::new(decoded(url.username()), decoded(password)));
        let greeting = greeting(url, senders_domain);
        Ok(Self { host, port: url.port().unwrap_or(usual_port), tls, credentials, greeting })
    }

    /// The connection is ready for a message.
    pub async fn connect(&self) -> Result<AsyncSmtpConnection, MailError> {
        timeout(TIMEOUT, self.sign_in()).await?
    }

    async fn sign_in(&self) -> Result<AsyncSmtpConnection, MailError> {
        let from_the_start = match &self.tls {
            Tls::Wrapper(trust) => Some(trust.clone()),
            _ => None,
        };
        let address = (self.host.clone(), self.port);
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(address, Some(TIMEOUT / 2), &self.greeting, from_the_start, None)
                .await?;
        match &self.tls {
            Tls::Required(trust) => connection.starttls(trust.clone(), &self.greeting).await?,
            Tls::Opportunistic(trust) if connection.can_starttls() => {
                connection.starttls(trust.clone(), &self.greeting).await?;
            }
            _ => {}
        }
        if let Some(credentials) = &self.credentials {
            connection.auth(DEFAULT_MECHANISMS, credentials).await?;
        }
        Ok(connection)
    }
}

/// The name in the URL's path, or else the sender's domain. Relays refuse a loopback address, and a pod's own name is
/// in no DNS.
fn greeting(url: &Url, senders_domain: &str) -> ClientId {
    let name = Host::parse(url.path().trim_matches('/')).or_else(|_| Host::parse(senders_domain));
    match name {
        Ok(Host::Domain(ascii)) => ClientId::Domain(ascii),
        Ok(Host::Ipv4(address)) => ClientId::Ipv4(address),
        Ok(Host::Ipv6(address)) => ClientId::Ipv6(address),
        // An address in brackets, which a greeting writes in the same way.
        Err(_) => ClientId::Domain(senders_domain.to_owned()),
    }
}
