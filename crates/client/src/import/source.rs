//! Reading from Svix. No error quotes an answer, which could hold a secret.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::{Client, StatusCode, Url};
use serde::Deserialize;
use serde_json::Value;

use crate::api::{Connection, pause_asked};
use crate::terminal;

/// The largest that Svix gives.
pub const PAGE_SIZE: &str = "250";
/// How long one request waits out 429 answers.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);
/// After any other passing fault. Each pause is twice the last.
const MOST_RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub struct Source {
    client: Client,
    base: Url,
    refused_parts: Mutex<BTreeSet<&'static str>>,
}

/// An answer that trying again would not change.
#[derive(Debug)]
struct Refused {
    status: StatusCode,
    path: String,
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            StatusCode::UNAUTHORIZED => f.write_str("Svix refused the token in SVIX_AUTH_TOKEN"),
            status => write!(f, "Svix answered {status} to {}", self.path),
        }
    }
}

impl std::error::Error for Refused {}

#[derive(Deserialize)]
pub struct Page {
    pub data: Vec<Value>,
    iterator: Option<String>,
    done: bool,
}

impl Page {
    pub fn next(&self) -> Option<String> {
        self.iterator.clone().filter(|_| !self.done)
    }
}

/// Whether every other request would fail in the same way.
pub fn ends_all(error: &anyhow::Error) -> bool {
    let is_wrong_token = error.downcast_ref().is_some_and(|it: &Refused| it.status == StatusCode::UNAUTHORIZED);
    is_wrong_token || error.is::<reqwest::Error>()
}

impl Source {
    pub fn open(from: &str, connection: &Connection) -> Result<Self> {
        let from = from.trim().trim_end_matches('/');
        let base = Url::parse(from.strip_suffix("/api/v1").unwrap_or(from)).ok();
        let base = base.filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none());
        let base = base.context("--from must be the Svix server's URL, such as https://api.eu.svix.com")?;
        let token = std::env::var("SVIX_AUTH_TOKEN").unwrap_or_default();
        ensure!(!token.trim().is_empty(), "no token for Svix. Set SVIX_AUTH_TOKEN to an API key of that server.");
        Ok(Self {
            client: connection.client(&base, token.trim(), "SVIX_AUTH_TOKEN")?,
            base,
            refused_parts: Mutex::default(),
        })
    }

    /// What Svix would not say whether an endpoint has.
    pub fn refused_parts(&self) -> BTreeSet<&'static str> {
        self.refused_parts.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// For a `part` of an endpoint that only some servers and plans have. Null if there is none, and `None` if Svix
    /// refuses to say.
    pub async fn get_if_offered(
        &self,
        part: &'static str,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Option<Value>> {
        match self.get(path, query).await {
            Err(error) if error.is::<Refused>() => {
                self.refused_parts.lock().unwrap_or_else(PoisonError::into_inner).insert(part);
                Ok(None)
            }
            found => Ok(Some(found?.unwrap_or_default())),
        }
    }

    pub async fn all(&self, path: &[&str], options: &[(&str, &str)]) -> Result<Option<Vec<Value>>> {
        let (mut all, mut iterator) = (Vec::new(), None);
        loop {
            let Some(page) = self.page(path, options, iterator).await? else { return Ok(None) };
            iterator = page.next();
            all.extend(page.data);
            if iterator.is_none() {
                return Ok(Some(all));
            }
        }
    }

    pub async fn page(
        &self,
        path: &[&str],
        options: &[(&str, &str)],
        iterator: Option<String>,
    ) -> Result<Option<Page>> {
        let mut query = vec![("limit", PAGE_SIZE)];
        query.extend_from_slice(options);
        query.extend(iterator.as_deref().map(|iterator| ("iterator", iterator)));
        let Some(page) = self.get(path, &query).await? else { return Ok(None) };
        let page: Page =
            serde_json::from_value(page).map_err(|_| anyhow!("an answer from --from is not one of Svix's lists"))?;
        ensure!(page.next().is_none() || page.next() != iterator, "Svix gave the same page twice");
        Ok(Some(page))
    }

    /// `None` for what is not there, or is not part of this server.
    pub async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Option<Value>> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .map_err(|()| anyhow!("--from has no path"))?
            .pop_if_empty()
            .extend(["api", "v1"])
            .extend(path);
        let (mut time_left, mut retries) = (LONGEST_WAIT, 0);
        loop {
            let failure = match self.client.get(url.clone()).query(query).send().await {
                Err(error) => anyhow::Error::new(error.without_url()).context("no answer from Svix at --from"),
                Ok(response) => match (response.status(), pause_asked(&response)) {
                    (StatusCode::TOO_MANY_REQUESTS, Some(pause)) if pause <= time_left => {
                        terminal::note(format_args!("Svix answered 429. Trying again in {} s.", pause.as_secs()));
                        time_left -= pause;
                        tokio::time::sleep(pause).await;
                        continue;
                    }
                    (StatusCode::OK, _) => match response.json().await {
                        Ok(json) => return Ok(Some(json)),
                        Err(_) => anyhow!("the answer to {} is not JSON; check --from", url.path()),
                    },
                    (StatusCode::NOT_FOUND | StatusCode::NOT_IMPLEMENTED, _) => return Ok(None),
                    (status, _) if is_passing(status) => anyhow!("Svix answered {status} to {}", url.path()),
                    (status, _) => return Err(Refused { status, path: url.path().to_owned() }.into()),
                },
            };
            if retries == MOST_RETRIES {
                return Err(failure);
            }
            tokio::time::sleep(FIRST_PAUSE * 2_u32.pow(retries)).await;
            retries += 1;
        }
    }
}

fn is_passing(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
}
