//! One signed request, and what came of it.

mod clients;
mod excerpt;
mod failure;
mod guard;
mod request;
mod resolver;
mod tunnel;

use std::time::Duration;

use carteiro_core::{Attempt, ClientCertificate, Invalid, Outcome, Trigger};
use carteiro_store::{Credentials, Delivery};
use chrono::{DateTime, SubsecRound, Utc};
pub use clients::Egress;
use clients::{Clients, Response};
use failure::Failure;
pub use guard::Guard;
use request::Request;
use tokio::time::{Instant, sleep_until};
pub use tunnel::proxy_address;

/// A timer that fires this late means that the process was frozen, and the receiver may well have answered in time.
const FROZEN: Duration = Duration::from_secs(2);

pub(crate) struct Http {
    clients: Clients,
}

pub(crate) struct Exchange {
    pub attempt: Attempt,
    pub retry_after: Option<Duration>,
}

impl Http {
    pub fn new(egress: Egress) -> Result<Self, reqwest::Error> {
        Ok(Self { clients: Clients::new(egress, resolver::system_lookup)? })
    }

    pub fn guard(&self) -> &Guard {
        self.clients.guard()
    }

    pub fn check_certificate(&self, certificate: &ClientCertificate) -> Result<(), Invalid> {
        self.clients.tls_with(certificate).map(drop)
    }

    /// The request is dropped, and its connection closed, if `abort` ends before the status arrives.
    pub async fn send(
        &self,
        delivery: &Delivery,
        credentials: &Credentials,
        trigger: Trigger,
        keep_alive: bool,
        abort: impl Future<Output = ()>,
    ) -> Exchange {
        let (started_at, started, timeout) =
            (Utc::now().trunc_subsecs(6), Instant::now(), delivery.profile.rules.timeout());
        let mut attempt = Attempt {
            number: 0,
            trigger,
            started_at,
            duration_ms: 0,
            url: delivery.target.url.clone(),
            outcome: Outcome::Success,
            http_status: None,
            error: None,
            request_headers: Default::default(),
            response_excerpt: None,
        };
        let answer = async {
            let url = self.guard().check_url(&delivery.target.url).map_err(Failure::refused_url)?;
            let request = Request::new(url, delivery, credentials, started_at.timestamp())?;
            attempt.request_headers = request.headers_to_log();
            // Boxed, or every task that may make an attempt would carry the whole client's state.
            Box::pin(self.clients.send(request, credentials.client_certificate.as_ref(), keep_alive)).await
        };
        let answer = tokio::select! {
            biased;
            answer = answer => answer,
            () = abort => Err(Failure::interrupted("Carteiro lost its hold on the webhook")),
            () = sleep_until(started + timeout) => Err(Failure::timeout(timeout)),
        };
        let took = started.elapsed();
        attempt.duration_ms = took.as_millis().try_into().unwrap_or(i32::MAX);
        let mut retry_after = None;
        let failure = match answer {
            Ok(response) => {
                retry_after = asked_to_wait(&response);
                let status = response.status();
                attempt.http_status = Some(status.as_u16().cast_signed());
                attempt.response_excerpt = Some(excerpt::read(response.into_body(), &credentials.headers).await);
                (!status.is_success()).then(|| Failure::status(status))
            }
            Err(_) if took > timeout + FROZEN => Some(Failure::interrupted("Carteiro was paused")),
            Err(failure) => Some(failure),
        };
        if let Some(Failure { outcome, sentence }) = failure {
            (attempt.outcome, attempt.error) = (outcome, Some(sentence));
        }
        Exchange { attempt, retry_after }
    }
}

/// `Retry-After` holds seconds or a date.
fn asked_to_wait(response: &Response) -> Option<Duration> {
    let value = response.headers().get(http::header::RETRY_AFTER)?.to_str().ok()?.trim();
    if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Duration::from_secs(value.parse().unwrap_or(u64::MAX)));
    }
    (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - Utc::now()).to_std().ok()
}
