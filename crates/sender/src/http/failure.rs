//! Why an attempt failed, in a sentence that the receiver's engineer can act on. A client's own message is never used
//! whole: it holds the URL, query and all.

use std::error::Error;
use std::io;
use std::time::Duration;

use carteiro_core::{Invalid, Outcome};
use http::StatusCode;
use rustls::CertificateError;

/// `ENFILE` and `EMFILE`.
const OUT_OF_FILES: [i32; 2] = [23, 24];

#[derive(Debug, Clone, thiserror::Error)]
#[error("{sentence}")]
pub(super) struct Failure {
    pub outcome: Outcome,
    pub sentence: String,
}

impl Failure {
    pub fn new(outcome: Outcome, sentence: impl Into<String>) -> Self {
        Self { outcome, sentence: sentence.into() }
    }

    pub fn status(status: StatusCode) -> Self {
        let advice = match status.as_u16() {
            300..=399 => "Redirects are not followed: give the endpoint the final URL.",
            401 | 403 => "Check its secret, its custom headers and any firewall in front of it.",
            404 | 405 | 410 => "Check that the URL is right and accepts POST.",
            413 => "Raise its limit on the size of a request.",
            429 => "Give the endpoint a rate_limit, or raise the receiver's own.",
            500.. => "Look in its logs at the time of this attempt.",
            _ => "Only a 2xx status counts as delivered.",
        };
        let name = status.canonical_reason().map(|reason| format!(" {reason}")).unwrap_or_default();
        Self::new(Outcome::HttpStatus, format!("The endpoint answered {}{name}. {advice}", status.as_u16()))
    }

    pub fn timeout(timeout: Duration) -> Self {
        let seconds = timeout.as_secs();
        let advice = "Answer first and do the work afterwards, and check that no firewall drops the connection.";
        Self::new(Outcome::Timeout, format!("No status arrived within {seconds} s. {advice}"))
    }

    pub fn interrupted(cause: &str) -> Self {
        Self::new(Outcome::Interrupted, format!("{cause} during this attempt. It does not count against the endpoint."))
    }

    pub fn refused_url(invalid: Invalid) -> Self {
        Self::new(Outcome::Blocked, format!("Nothing was sent: the endpoint's {invalid}."))
    }

    pub fn unsendable() -> Self {
        Self::new(
            Outcome::Blocked,
            "Nothing was sent: the endpoint's URL or one of its headers cannot be put in a request.",
        )
    }

    pub fn out_of_sockets(error: &io::Error) -> Option<Self> {
        OUT_OF_FILES.contains(&error.raw_os_error()?).then(|| Self::interrupted("Carteiro ran out of sockets"))
    }

    /// From a client's error, by the first of its causes that says something.
    pub fn of(error: &(dyn Error + 'static), while_connecting: bool) -> Self {
        let causes = || std::iter::successors(Some(error), |cause| deeper(*cause));
        if let Some(ours) = causes().find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        if let Some(tls) = causes().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            return Self::tls(tls);
        }
        let io = causes().filter_map(|cause| cause.downcast_ref::<io::Error>()).last();
        if let Some(ours) = io.and_then(Self::out_of_sockets) {
            return ours;
        }
        let (outcome, sentence) = match (while_connecting, io.map(io::Error::kind)) {
            (true, Some(io::ErrorKind::ConnectionRefused)) => (
                Outcome::Connect,
                "The connection was refused. Check that the server is running and listens on this port.",
            ),
            (true, Some(io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe)) => {
                (
                    Outcome::Tls,
                    "The server closed the connection in the TLS handshake. Check that this port serves TLS 1.2 or later.",
                )
            }
            (true, _) => (Outcome::Connect, "No connection could be made. Check the host, the port and any firewall."),
            (false, _)
                if causes().filter_map(|cause| cause.downcast_ref::<hyper::Error>()).any(hyper::Error::is_parse) =>
            {
                (Outcome::Network, "The answer was not valid HTTP. Check what listens on this port.")
            }
            (false, _) => {
                (Outcome::Network, "The connection closed before a status arrived. Look for a crash or a restart.")
            }
        };
        Self::new(outcome, sentence)
    }

    fn tls(error: &rustls::Error) -> Self {
        use CertificateError::{Expired, ExpiredContext, NotValidForName, NotValidForNameContext, UnknownIssuer};
        let cause = match error {
            rustls::Error::InvalidCertificate(Expired | ExpiredContext { .. }) => {
                "the certificate has expired. Renew it".into()
            }
            rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
                "the certificate is for another host. Serve one that names the URL's host".into()
            }
            rustls::Error::InvalidCertificate(UnknownIssuer) => {
                "the certificate's issuer is not trusted. Serve the whole chain, from a public authority".into()
            }
            rustls::Error::InvalidCertificate(_) => {
                "the certificate is not valid. Check its dates, its chain and its purpose".into()
            }
            rustls::Error::AlertReceived(alert) => {
                format!(
                    "the server sent the alert {alert:?}. Check its TLS versions, and whether it wants a client certificate"
                )
            }
            _ => "the server did not speak TLS 1.2 or later. Check that this port serves HTTPS".into(),
        };
        Self::new(Outcome::Tls, format!("TLS failed: {cause}."))
    }
}

/// An `io::Error` hides the error that it wraps from `source`.
fn deeper<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}
