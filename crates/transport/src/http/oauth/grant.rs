//! The token request of the client credentials grant (RFC 6749, section 4.4), and its answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::prelude::*;
use carteiro_core::{ClientAuth, OAuth2, Outcome};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use tokio::time::{Instant, timeout_at};
use url::{Position, Url};

use super::answer::Answer;
use crate::http::clients::{Clients, Response};
use crate::http::decode::{Format, Start};
use crate::http::options::Options;
use crate::http::request::AGENT;
use crate::http::stream::Observed;
use crate::http::{Failure, Request};

const MOST_ANSWER_BYTES: usize = 64 << 10;
/// For a token that does not say. If it ends sooner, the receiver's 401 brings a new one.
const USUAL_LIFE: Duration = Duration::from_secs(3600);
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);
/// A token is given up a tenth of its life before its end, and at most this long before.
const LONGEST_MARGIN: Duration = Duration::from_secs(60);
/// Basic credentials must be form-encoded. As little is escaped as can be, for the servers that do not undo it.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'*');

pub(crate) struct Token {
    /// `Bearer` and the token.
    pub header: HeaderValue,
    fresh_until: Instant,
    accepted: AtomicBool,
}

impl Token {
    pub fn is_fresh(&self) -> bool {
        Instant::now() < self.fresh_until
    }

    /// A receiver has answered 2xx to it.
    pub fn mark_accepted(&self) {
        self.accepted.store(true, Ordering::Relaxed);
    }

    pub fn was_accepted(&self) -> bool {
        self.accepted.load(Ordering::Relaxed)
    }
}

/// `options` gives those for the token URL.
pub(crate) fn fetch<'a>(
    clients: &Clients,
    oauth2: &OAuth2,
    timeout: Duration,
    options: &dyn Fn(&Url) -> Options<'a>,
) -> impl Future<Output = Result<Arc<Token>, Failure>> + use<> {
    let (asked_at, secret) = (Instant::now(), oauth2.client_secret.clone());
    let url = clients.guard().check_url(&oauth2.token_url).map_err(|invalid| {
        Failure::new(Outcome::Blocked, format!("Nothing was sent: oauth2.token_url {}.", invalid.english))
    });
    let answer = url.and_then(|url| {
        let options = options(&url);
        clients.send(request(url, oauth2)?, options)
    });
    async move {
        let secret = secret.as_ref().map(ExposeSecret::expose_secret);
        let exchange = async { read(answer?.await?, asked_at, asked_at + timeout, secret).await };
        let token = timeout_at(asked_at + timeout, exchange).await.unwrap_or_else(|_| Err(Failure::no_token(timeout)));
        token.map(Arc::new)
    }
}

fn request(url: Url, oauth2: &OAuth2) -> Result<Request, Failure> {
    let (id, secret) = (oauth2.client_id.as_str(), oauth2.secret().unwrap_or_default());
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    form.append_pair("grant_type", "client_credentials");
    for (name, value) in [("scope", &oauth2.scope), ("audience", &oauth2.audience)] {
        form.extend_pairs(value.as_ref().map(|value| (name, value)));
    }
    form.extend_pairs(oauth2.parameters.iter().flatten());
    let mut headers = HeaderMap::new();
    let value = |text: &str| HeaderValue::from_str(text).map_err(|_| Failure::unsendable());
    headers.insert(HOST, value(&url[Position::BeforeHost..Position::AfterPort])?);
    let basic_pair = match oauth2.auth.unwrap_or_default() {
        ClientAuth::Basic => {
            Some(format!("{}:{}", utf8_percent_encode(id, ESCAPED), utf8_percent_encode(secret, ESCAPED)))
        }
        ClientAuth::BasicRaw => Some(format!("{id}:{secret}")),
        ClientAuth::Body | ClientAuth::Certificate => {
            form.append_pair("client_id", id).extend_pairs(oauth2.secret().map(|secret| ("client_secret", secret)));
            None
        }
    };
    if let Some(pair) = basic_pair {
        let mut basic = value(&format!("Basic {}", BASE64_STANDARD.encode(pair)))?;
        basic.set_sensitive(true);
        headers.insert(AUTHORIZATION, basic);
    }
    let body = form.finish();
    headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
    headers.insert(CONTENT_LENGTH, body.len().into());
    headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
    Ok(Request { url, headers, spelling: http::Extensions::new(), body: body.into() })
}

async fn read(response: Response, asked_at: Instant, until: Instant, secret: Option<&str>) -> Result<Token, Failure> {
    let (head, body) = response.into_parts();
    let start = match body {
        Some(body) => Start::read(body, MOST_ANSWER_BYTES, until).await,
        None => Start::default(),
    };
    let text = Format::of(&head.headers).decode(start, MOST_ANSWER_BYTES, &[]).await.bytes;
    let answer = Answer::parse(&text);
    let code = answer.error_code().filter(|code| secret.is_none_or(|secret| !code.contains(secret)));
    let refusal = |outcome, fault: &str| {
        let (status, code) = (head.status.as_u16(), code.map(|code| format!(" ({code})")).unwrap_or_default());
        let sentence = format!("The token server answered {status}{code}{fault}");
        Failure { status: Some(head.status), ..Failure::new(outcome, sentence) }
            .with_hint(head.extensions.get::<Observed>())
    };
    if !head.status.is_success() {
        return Err(refusal(Outcome::HttpStatus, advice(head.status, secret.is_some())));
    }
    if Instant::now() >= until && answer.access_token().is_none() {
        return Err(Failure::no_token(until - asked_at));
    }
    let header = answer.access_token().and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
    let fault = ", but not with JSON that holds a usable access_token. Check oauth2.token_url.";
    let mut header = header.ok_or_else(|| refusal(Outcome::Blocked, fault))?;
    header.set_sensitive(true);
    if answer.needs_a_proof() {
        return Err(refusal(Outcome::Blocked, ", but its token_type is not Bearer. Have it issue bearer tokens."));
    }
    let life = answer.lifetime().unwrap_or(USUAL_LIFE).min(LONGEST_LIFE);
    let fresh_until = asked_at + life - (life / 10).min(LONGEST_MARGIN);
    Ok(Token { header, fresh_until, accepted: AtomicBool::new(false) })
}

fn advice(status: StatusCode, has_secret: bool) -> &'static str {
    match status.as_u16() {
        300..=399 => ". Redirects are not followed: give oauth2.token_url the final URL.",
        400 | 401 | 403 if !has_secret => {
            ". Check the client_id and scope of the endpoint's oauth2, and that it has a client certificate for token_url."
        }
        400 | 401 | 403 => ". Check the client_id, client_secret, scope and auth of the endpoint's oauth2.",
        429 | 500.. => ". Look in its logs at the time of this attempt.",
        _ => ". Check oauth2.token_url.",
    }
}
