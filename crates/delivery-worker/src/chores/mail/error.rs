//! Why mail cannot be sent.

#[derive(Debug, thiserror::Error)]
pub enum MailError {
    #[error("it must be a URL such as smtp://USER:PASSWORD@HOST:587?tls=required or smtps://HOST")]
    Url,
    #[error(
        "it must be a URL such as https://app.example.com/webhooks, and may hold {{tenant_key}} and {{endpoint_key}}"
    )]
    Link,
    #[error("it must be an address, alone or as Name <address>")]
    Address(#[from] lettre::address::AddressError),
    #[error(transparent)]
    Message(#[from] lettre::error::Error),
    #[error(transparent)]
    Smtp(#[from] lettre::transport::smtp::Error),
    #[error("the mail server cannot take an address that is not ASCII: {0}")]
    NotAscii(lettre::transport::smtp::Error),
    /// One of a letter's several connections, as under a limit on those. Even a 5xx then says nothing of the address.
    #[error(transparent)]
    TurnedAway(Box<MailError>),
    #[error("the mail server did not answer in time")]
    TimedOut(#[from] tokio::time::error::Elapsed),
}

impl MailError {
    pub(super) fn is_permanent(&self) -> bool {
        matches!(self, Self::NotAscii(_)) || matches!(self, Self::Smtp(error) if error.is_permanent())
    }
}
