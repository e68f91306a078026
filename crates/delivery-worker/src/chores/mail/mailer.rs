//! The connection to the mail server.

use std::time::Duration;

use carteiro_store::Letter;
use lettre::address::Envelope;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, Message};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::words;

/// Well within the two minutes for which a worker has a letter.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum MailError {
    #[error("it must be a URL such as smtp://USER:PASSWORD@HOST:587?tls=required or smtps://HOST")]
    Url,
    #[error("it must be an address, alone or as Name <address>")]
    Address(#[from] lettre::address::AddressError),
    #[error(transparent)]
    Message(#[from] lettre::error::Error),
    #[error(transparent)]
    Smtp(#[from] lettre::transport::smtp::Error),
    #[error("the mail server cannot take an address that is not ASCII: {0}")]
    NotAscii(lettre::transport::smtp::Error),
    #[error("the mail server did not answer in time")]
    TimedOut(#[from] tokio::time::error::Elapsed),
}

impl MailError {
    pub(crate) fn is_permanent(&self) -> bool {
        matches!(self, Self::NotAscii(_)) || matches!(self, Self::Smtp(error) if error.is_permanent())
    }
}

pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
    public_url: Option<String>,
}

impl Mailer {
    pub fn check_url(text: &str) -> Result<Url, MailError> {
        let is_known =
            |url: &Url| matches!(url.query(), None | Some("tls=required" | "tls=opportunistic" | "tls=none"));
        let url = Url::parse(text).ok().filter(is_known);
        url.filter(|url| ["smtp", "smtps"].contains(&url.scheme()) && url.has_host()).ok_or(MailError::Url)
    }

    pub fn check_sender(text: &str) -> Result<(), MailError> {
        Ok(text.parse::<Mailbox>().map(drop)?)
    }

    /// `smtp://` takes STARTTLS where it is offered. It insists before it sends a password to another machine.
    pub fn new(
        url: &Url,
        from: &str,
        more_roots_pem: Option<&str>,
        public_url: Option<String>,
    ) -> Result<Self, MailError> {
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
        let (tls, port) = match (url.scheme(), url.query()) {
            ("smtps", _) => (Tls::Wrapper(trust.build()?), 465),
            (_, Some("tls=none")) => (Tls::None, 25),
            (_, Some("tls=required")) => (Tls::Required(trust.build()?), 587),
            (_, None) if url.password().is_some() && !is_local => (Tls::Required(trust.build()?), 587),
            _ => (Tls::Opportunistic(trust.build()?), 25),
        };
        let mut transport =
            AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host).tls(tls).port(url.port().unwrap_or(port));
        if let Some(password) = url.password() {
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            transport = transport.credentials(Credentials::new(decoded(url.username()), decoded(password)));
        }
        Ok(Self { transport: transport.build(), from: from.parse()?, public_url })
    }

    /// One message for all the tenant's addresses. If the server refuses one of them, the others still get it.
    pub(crate) async fn send(&self, letter: &Letter) -> Result<(), MailError> {
        let to: Vec<Address> = letter.notice_emails.iter().filter_map(|address| address.parse().ok()).collect();
        let Some((subject, text)) = words::write(letter, self.public_url.as_deref()).filter(|_| !to.is_empty()) else {
            return Ok(());
        };
        let send = async {
            let mut sent = self.send_to(&to, &subject, &text).await;
            if to.len() > 1 && sent.as_ref().is_err_and(MailError::is_permanent) {
                for one in to.chunks(1) {
                    sent = self.send_to(one, &subject, &text).await.or(sent);
                }
            }
            sent
        };
        tokio::time::timeout(TIMEOUT, send).await?
    }

    /// The header names only these addresses, since a server that refuses another may refuse it there too.
    async fn send_to(&self, to: &[Address], subject: &str, text: &str) -> Result<(), MailError> {
        let message = to.iter().fold(Message::builder(), |message, address| message.to(address.clone().into()));
        let automatic = HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".to_owned());
        let id = format!("<{}@{}>", carteiro_core::EventId::random(), self.from.email.domain());
        let message = message.from(self.from.clone()).subject(subject).message_id(Some(id)).raw_header(automatic);
        let bytes = message.header(ContentType::TEXT_PLAIN).body(text.to_owned())?.formatted();
        let envelope = Envelope::new(Some(self.from.email.clone()), to.to_vec())?;
        let is_ascii = to.iter().all(|address| address.user().is_ascii() && address.domain().is_ascii());
        match self.transport.send_raw(&envelope, &bytes).await {
            Ok(_) => Ok(()),
            // Where the server lacks SMTPUTF8, the refusal is the library's own, and has no SMTP code.
            Err(error) if error.is_client() && !is_ascii => Err(MailError::NotAscii(error)),
            Err(error) => Err(error.into()),
        }
    }
}
