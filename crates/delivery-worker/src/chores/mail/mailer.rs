//! Sending a letter to each of its addresses that the mail server takes.

use carteiro_store::Letter;
use futures_util::future::join_all;
use lettre::Address;
use lettre::address::Envelope;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, Message};
use lettre::transport::smtp::client::AsyncSmtpConnection;
use lettre::transport::smtp::commands::Mail;
use tokio::time::timeout;
use url::Url;

use super::error::MailError;
use super::server::{Server, TIMEOUT};
use super::words::{self, Text};

#[derive(Clone)]
pub struct Mailer {
    server: Server,
    from: Mailbox,
    /// As `mail_link` is written.
    link: Option<String>,
}

/// An address that did not get a letter.
pub(super) struct Refusal {
    pub address: String,
    pub error: MailError,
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

    pub fn check_link(text: &str) -> Result<(), MailError> {
        let example = words::fill_link(text, "tenant", "endpoint");
        let is_a_page = Url::parse(&example).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        let has_stray_text = example.contains(['{', '}']) || example.contains(char::is_whitespace);
        if is_a_page && !has_stray_text { Ok(()) } else { Err(MailError::Link) }
    }

    pub fn new(url: &Url, from: &str, more_roots_pem: Option<&str>, link: Option<String>) -> Result<Self, MailError> {
        let from: Mailbox = from.parse()?;
        Ok(Self { server: Server::new(url, from.email.domain(), more_roots_pem)?, from, link })
    }

    /// For `doctor`: it goes as far as naming the sender, sends nothing, and says how it went.
    pub async fn check(&self) -> Result<String, MailError> {
        let mut connection = self.server.connect().await?;
        let how = if connection.is_encrypted() { "over TLS" } else { "with no encryption" };
        let name_the_sender = Mail::new(Some(self.from.email.clone()), Vec::new());
        timeout(TIMEOUT, connection.command(name_the_sender)).await??;
        hang_up(connection).await;
        Ok(format!("takes mail from {} {how}, and is greeted as {}", self.from.email, self.server.greeting))
    }

    /// One message for all the addresses or, if the server refuses that, one for each. It gives the addresses that did
    /// not get it, and fails if none did.
    pub(super) async fn send(&self, letter: &Letter) -> Result<Vec<Refusal>, MailError> {
        let parsed = |written: &String| Some((written.clone(), written.parse::<Address>().ok()?));
        let (written, to): (Vec<String>, Vec<Address>) = letter.addresses.iter().filter_map(parsed).unzip();
        let Some(text) = words::write(letter, self.link.as_deref()).filter(|_| !to.is_empty()) else {
            return Ok(Vec::new());
        };
        let connection = self.server.connect().await?;
        match self.send_on(connection, &to, &text).await {
            Ok(()) => return Ok(Vec::new()),
            Err(error) if to.len() == 1 => return Err(error),
            Err(_) => {}
        }
        // Side by side, so that all end within the time for which a worker has the letter.
        let each: Vec<_> = to.iter().map(|address| self.send_alone(address, &text)).collect();
        let mut refusals = Vec::new();
        for (address, sent) in written.into_iter().zip(join_all(each).await) {
            refusals.extend(sent.err().map(|error| Refusal { address, error }));
        }
        if refusals.len() < to.len() {
            return Ok(refusals);
        }
        // The letter is tried again as soon as any address may take it.
        let mildest = refusals.into_iter().map(|refusal| refusal.error).min_by_key(MailError::is_permanent);
        mildest.map_or(Ok(Vec::new()), Err)
    }

    async fn send_alone(&self, address: &Address, text: &Text) -> Result<(), MailError> {
        let connection = self.server.connect().await.map_err(|error| MailError::TurnedAway(Box::new(error)))?;
        self.send_on(connection, std::slice::from_ref(address), text).await
    }

    async fn send_on(&self, mut connection: AsyncSmtpConnection, to: &[Address], text: &Text) -> Result<(), MailError> {
        let (envelope, message) = (Envelope::new(Some(self.from.email.clone()), to.to_vec())?, self.message(to, text)?);
        let sent = timeout(TIMEOUT, connection.send(&envelope, &message)).await?;
        hang_up(connection).await;
        let is_ascii = to.iter().all(|address| address.user().is_ascii() && address.domain().is_ascii());
        match sent {
            Ok(_) => Ok(()),
            // Where the server lacks SMTPUTF8, the refusal is the library's own, and has no SMTP code.
            Err(error) if error.is_client() && !is_ascii => Err(MailError::NotAscii(error)),
            Err(error) => Err(error.into()),
        }
    }

    /// The header names only these addresses, since a server that refuses another may refuse it there too.
    fn message(&self, to: &[Address], text: &Text) -> Result<Vec<u8>, MailError> {
        let message = to.iter().fold(Message::builder(), |message, address| message.to(address.clone().into()));
        let automatic = HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".to_owned());
        let id = format!("<{}@{}>", carteiro_core::EventId::random(), self.from.email.domain());
        let message = message.from(self.from.clone()).subject(text.subject.clone()).message_id(Some(id));
        Ok(message.raw_header(automatic).header(ContentType::TEXT_PLAIN).body(text.body.clone())?.formatted())
    }
}

/// Whatever the server says to that, the message has been taken or refused already.
async fn hang_up(mut connection: AsyncSmtpConnection) {
    let _ = timeout(TIMEOUT / 10, connection.abort()).await;
}
