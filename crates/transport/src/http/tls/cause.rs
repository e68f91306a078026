//! Why TLS failed, in the same words whichever library says so.

use std::error::Error;
use std::io;

use openssl::ssl::{self, SslRef};
use rustls::{AlertDescription, CertificateError};

/// OpenSSL reports a peer's alert as this plus the alert's number.
const FIRST_ALERT_REASON: i32 = 1000;
const DH_KEY_TOO_SMALL: i32 = 394;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    Expired,
    AnotherHost,
    Untrusted,
    Weak,
    InvalidCertificate,
    NoCommonSuite,
    NoCommonProtocol,
    Alert(AlertDescription),
    Closed,
    NotTls,
    /// OpenSSL refused the endpoint's own certificate or roots.
    Unusable,
}

impl Cause {
    pub(super) fn of_rustls_handshake(error: &io::Error) -> Self {
        match error.get_ref().and_then(|error| error.downcast_ref()).map(Self::of_rustls) {
            Some(Self::Alert(alert)) => Self::of_first_answer(alert),
            cause => cause.unwrap_or(Self::Closed),
        }
    }

    pub(super) fn of_openssl_handshake(error: &ssl::Error, session: &SslRef) -> Self {
        // The numbers are OpenSSL's `X509_V_ERR_` codes.
        match (session.verify_result().as_raw(), Self::of_openssl(error)) {
            (0, Some(Self::Alert(alert))) if session.peer_certificate().is_none() => Self::of_first_answer(alert),
            (0, cause) => cause.unwrap_or(Self::Closed),
            (10, _) => Self::Expired,
            (2 | 18..=21, _) => Self::Untrusted,
            (50 | 62 | 64, _) => Self::AnotherHost,
            (66..=68, _) => Self::Weak,
            _ => Self::InvalidCertificate,
        }
    }

    /// `None` unless this very error is a TLS library's, and about more than the connection's end.
    pub fn after_the_handshake(error: &(dyn Error + 'static)) -> Option<Self> {
        error.downcast_ref().map(Self::of_rustls).or_else(|| Self::of_openssl(error.downcast_ref()?))
    }

    fn of_first_answer(alert: AlertDescription) -> Self {
        match alert {
            AlertDescription::HandshakeFailure | AlertDescription::InsufficientSecurity => Self::NoCommonSuite,
            AlertDescription::NoApplicationProtocol => Self::NoCommonProtocol,
            AlertDescription::ProtocolVersion => Self::NotTls,
            other => Self::Alert(other),
        }
    }

    fn of_rustls(error: &rustls::Error) -> Self {
        use CertificateError::{Expired, ExpiredContext, NotValidForName, NotValidForNameContext, UnknownIssuer};
        match error {
            rustls::Error::InvalidCertificate(Expired | ExpiredContext { .. }) => Self::Expired,
            rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => Self::AnotherHost,
            rustls::Error::InvalidCertificate(UnknownIssuer) => Self::Untrusted,
            rustls::Error::InvalidCertificate(_) => Self::InvalidCertificate,
            rustls::Error::AlertReceived(alert) => Self::Alert(*alert),
            _ => Self::NotTls,
        }
    }

    fn of_openssl(error: &ssl::Error) -> Option<Self> {
        let reasons = || error.ssl_error().into_iter().flat_map(|stack| stack.errors()).map(|it| it.reason_code());
        let alert = reasons().find_map(|reason| u8::try_from(reason - FIRST_ALERT_REASON).ok());
        let other = reasons().next().map(|reason| if reason == DH_KEY_TOO_SMALL { Self::Weak } else { Self::NotTls });
        alert.map(|alert| Self::Alert(alert.into())).or(other)
    }
}
