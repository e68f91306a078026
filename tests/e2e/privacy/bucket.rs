//! As much of S3 as the archive uses, in memory, with the faults of real buckets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::*;
use carteiro_testkit::{Command, Gate, Receiver, Reply, Request};
use reqwest::Url;
use sha2::{Digest, Sha256};

const MODIFIED: &str = "last-modified: Wed, 01 Jan 2020 00:00:00 GMT";

/// A fault that names a text holds for every file whose path has that text.
#[derive(Default)]
pub struct State {
    pub files: BTreeMap<String, Vec<u8>>,
    /// They are listed, but cannot be read.
    pub cold: Option<String>,
    /// Reading them waits for the gate.
    pub slow: Option<(String, Gate)>,
    /// They cannot be written.
    pub read_only: Option<String>,
    pub refuses_if_match: bool,
    pub refuses_deletion: bool,
}

/// Like one with Object Lock, it refuses a `PUT` that has no checksum.
pub struct Bucket {
    state: Arc<Mutex<State>>,
    server: Receiver,
}

impl Bucket {
    pub async fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        Self { state, server: Receiver::with(move |request| shared.lock().unwrap().answer(request)).await }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn archiving(&self, command: Command) -> Command {
        let command = command.set("archive_url", "s3://bucket").set("archive_interval", "1s");
        let command = command.env("AWS_ACCESS_KEY_ID", "access").env("AWS_SECRET_ACCESS_KEY", "secret");
        command.env("AWS_ENDPOINT_URL", format!("http://{}", self.server.address()))
    }

    pub fn paths_with(&self, text: &str) -> Vec<String> {
        self.state().files.keys().filter(|path| path.contains(text)).cloned().collect()
    }

    /// How many requests have read from a file whose path has this text.
    pub fn reads_of(&self, text: &str) -> usize {
        let requests = self.server.requests();
        requests.iter().filter(|request| request.method == "GET" && path_of(request).contains(text)).count()
    }
}

fn path_of(request: &Request) -> String {
    let path = request.target.split('?').next().unwrap();
    path.trim_start_matches("/bucket").trim_start_matches('/').replace("%3D", "=")
}

fn etag(bytes: &[u8]) -> String {
    format!("\"{}\"", hex::encode(&Sha256::digest(bytes)[..16]))
}

fn refusal(status: u16, code: &str) -> Reply {
    Reply::status(status).body(format!("<Error><Code>{code}</Code></Error>"))
}

/// A whole response, since that to a `HEAD` has a length and no body.
fn raw(status: u16, headers: &str, length: usize, body: &[u8]) -> Reply {
    let head = format!("HTTP/1.1 {status} S3\r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n");
    Reply::raw([head.as_bytes(), body].concat())
}

impl State {
    fn answer(&mut self, request: &Request) -> Reply {
        let path = path_of(request);
        match request.method.as_str() {
            "GET" if path.is_empty() => self.list(request),
            "POST" => self.delete(request),
            "PUT" => self.put(path, request),
            _ => self.get(&path, request),
        }
    }

    fn is_unexpected(&self, path: &str, request: &Request) -> bool {
        let current = self.files.get(path).map(|bytes| etag(bytes));
        request.header("if-match").is_some_and(|expected| Some(expected) != current.as_deref())
            || (request.header("if-none-match").is_some() && current.is_some())
    }

    fn put(&mut self, path: String, request: &Request) -> Reply {
        if request.header("x-amz-checksum-sha256")
            != Some(BASE64_STANDARD.encode(Sha256::digest(&request.body)).as_str())
        {
            return refusal(400, "InvalidRequest");
        }
        if self.read_only.as_deref().is_some_and(|text| path.contains(text)) {
            return refusal(403, "AccessDenied");
        }
        if self.refuses_if_match && request.header("if-match").is_some() {
            return refusal(400, "NotImplemented");
        }
        if self.is_unexpected(&path, request) {
            return refusal(412, "PreconditionFailed");
        }
        self.files.insert(path, request.body.to_vec());
        Reply::status(200).header("etag", &etag(&request.body))
    }

    fn get(&self, path: &str, request: &Request) -> Reply {
        let Some(bytes) = self.files.get(path) else { return Reply::status(404) };
        if self.is_unexpected(path, request) {
            return Reply::status(412);
        }
        let headers = format!("etag: {}\r\n{MODIFIED}\r\n", etag(bytes));
        if request.method == "HEAD" {
            return raw(200, &headers, bytes.len(), &[]);
        }
        if self.cold.as_deref().is_some_and(|text| path.contains(text)) {
            return refusal(403, "InvalidObjectState");
        }
        let reply = match request.header("range").and_then(|range| range.strip_prefix("bytes=")?.split_once('-')) {
            Some((first, last)) => {
                let part = &bytes[first.parse::<usize>().unwrap()..=last.parse::<usize>().unwrap()];
                raw(206, &format!("{headers}content-range: bytes {first}-{last}/{}\r\n", bytes.len()), part.len(), part)
            }
            None => raw(200, &headers, bytes.len(), bytes),
        };
        match &self.slow {
            Some((text, gate)) if path.contains(text.as_str()) => reply.behind(gate),
            _ => reply,
        }
    }

    fn list(&self, request: &Request) -> Reply {
        let url = Url::parse(&format!("http://bucket{}", request.target)).unwrap();
        let query: BTreeMap<String, String> = url.query_pairs().into_owned().collect();
        let (prefix, mut entries) = (query.get("prefix").cloned().unwrap_or_default(), BTreeSet::new());
        for (path, bytes) in self.files.iter().filter(|(path, _)| path.starts_with(&prefix)) {
            entries.insert(match path[prefix.len()..].split_once('/').filter(|_| query.contains_key("delimiter")) {
                Some((folder, _)) => format!("<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"),
                None => format!(
                    "<Contents><Key>{path}</Key><Size>{}</Size><ETag>{}</ETag>\
                     <LastModified>2020-01-01T00:00:00Z</LastModified></Contents>",
                    bytes.len(),
                    etag(bytes)
                ),
            });
        }
        Reply::status(200).body(format!("<ListBucketResult>{}</ListBucketResult>", String::from_iter(entries)))
    }

    fn delete(&mut self, request: &Request) -> Reply {
        if self.refuses_deletion {
            return refusal(403, "AccessDenied");
        }
        let (path, _) = request.text().split_once("<Key>").unwrap().1.split_once("</Key>").unwrap();
        self.files.remove(path);
        Reply::status(200).body(format!("<DeleteResult><Deleted><Key>{path}</Key></Deleted></DeleteResult>"))
    }
}
