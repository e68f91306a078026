//! Sends a request in the way that its endpoint asks: with which TLS, which certificate and which token.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carteiro_core::{Credentials, Destination, Outcome};
use http::header::AUTHORIZATION;
use http::{Extensions, StatusCode};
use hyper_util::client::legacy::connect::CaptureConnection;
use url::Url;

use super::clients::Response;
use super::oauth::{self, Lookup, Token};
use super::options::Options;
use super::stream::Observed;
use super::{Failure, Http, Request, prefix};

/// What an attempt has done so far. It outlives a request that times out or is aborted, so that it can still be logged.
#[derive(Default)]
pub(super) struct Trail {
    pub awaits_token: bool,
    /// Of the last request that left for the endpoint.
    pub request_headers: BTreeMap<String, String>,
    connection: Option<CaptureConnection>,
    tokens: Vec<Arc<Token>>,
}

impl Trail {
    /// The connection of the last request that left for the endpoint.
    pub fn connection(&self) -> Option<Observed> {
        let mut extensions = Extensions::new();
        self.connection.as_ref()?.connection_metadata().as_ref()?.get_extras(&mut extensions);
        extensions.remove()
    }

    /// What an excerpt must not show.
    pub fn secrets<'a>(&'a self, credentials: &'a Credentials) -> Vec<&'a str> {
        let bearers = self.tokens.iter().filter_map(|token| token.header.to_str().ok());
        let tokens = bearers.flat_map(|bearer| [bearer, bearer.trim_start_matches("Bearer ")]);
        let client_secret = credentials.grant.as_ref().and_then(|grant| grant.oauth2.secret());
        credentials.headers.iter().map(|(_, value)| value).chain(tokens).chain(client_secret).collect()
    }
}

impl Http {
    pub(super) async fn transmit(
        &self,
        request: Request,
        to: Destination<'_>,
        timeout: Duration,
        keep_alive: bool,
        trail: &mut Trail,
    ) -> Result<Response, Failure> {
        let options_for = |url: &Url| options(url, to, keep_alive);
        let options = options_for(&request.url);
        let Some(grant) = &to.credentials.grant else {
            trail.request_headers = request.headers_to_log();
            return self.clients.send_watched(request, options, &mut trail.connection)?.await;
        };
        let fetch = || oauth::fetch(&self.clients, &grant.oauth2, timeout, &options_for);
        let mut lookup = self.tokens.look_up(grant, fetch);
        // A token that was fetched for this very attempt has had no time to go stale.
        let mut may_be_stale = matches!(lookup, Lookup::Kept(_));
        loop {
            trail.awaits_token = true;
            let token = lookup.token().await.map_err(about_the_token)?;
            let mut request = request.clone();
            request.headers.insert(AUTHORIZATION, token.header.clone());
            trail.tokens.push(token.clone());
            (trail.awaits_token, trail.request_headers) = (false, request.headers_to_log());
            let response = self.clients.send_watched(request, options, &mut trail.connection)?.await?;
            if response.status().is_success() {
                token.mark_accepted();
            }
            // Many gateways answer 403 to a token that has expired or was revoked.
            let is_refused = matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
            if !is_refused || !may_be_stale {
                return Ok(response);
            }
            let Some(replacement) = self.tokens.replace(grant, &token, fetch) else { return Ok(response) };
            (lookup, may_be_stale) = (replacement, false);
        }
    }
}

/// The platform's certificate is presented only if this request's own URL is under the tenant's `certificate_urls`.
fn options<'a>(url: &Url, Destination { settings, credentials, .. }: Destination<'a>, keep_alive: bool) -> Options<'a> {
    let lent = credentials.tenant_certificate.as_ref();
    let lent = || lent.filter(|lent| lent.urls.iter().any(|prefix| prefix::covers(prefix, url)));
    Options {
        certificate: credentials.client_certificate.as_ref().or_else(|| lent().map(|lent| &lent.certificate)),
        ca_pem: settings.ca_pem.as_deref(),
        legacy_tls: settings.legacy_tls,
        http2: settings.http2,
        title_case_headers: settings.title_case_headers,
        keep_alive,
    }
}

/// A failure to connect would otherwise read as the receiver's own.
fn about_the_token(failure: Failure) -> Failure {
    if failure.status.is_some() || failure.outcome == Outcome::Timeout {
        return failure;
    }
    Failure { sentence: format!("The request to oauth2.token_url failed. {}", failure.sentence), ..failure }
}
