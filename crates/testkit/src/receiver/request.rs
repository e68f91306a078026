//! A request as it arrived.

use std::time::Instant;

use bytes::Bytes;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

#[derive(Clone, Debug)]
pub struct Request {
    /// Its place in the order of arrival, from 0.
    pub index: usize,
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// With lower-case names, in the order sent.
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    /// When its last byte came.
    pub arrived: Instant,
    /// When the receiver began to answer, or saw the sender hang up. `None` while it is under way.
    pub ended: Option<Instant>,
    /// The sender hung up before the reply was complete.
    pub abandoned: bool,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(candidate, _)| candidate == name).map(|(_, value)| value.as_str())
    }

    pub fn event_id(&self) -> &str {
        self.header("webhook-id").expect("a webhook-id header")
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).expect("a UTF-8 body")
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("a JSON body")
    }

    /// `None` if the connection ends first, or does not speak HTTP.
    pub(super) async fn read(stream: &mut (impl AsyncBufRead + Unpin)) -> Option<Self> {
        // A TLS greeting has no line end to wait for.
        stream.fill_buf().await.ok()?.first().filter(|byte| byte.is_ascii_uppercase())?;
        let first = line(stream).await?;
        let mut words = first.split(' ').map(str::to_owned);
        let (method, target) = (words.next()?, words.next()?);
        let mut headers = Vec::new();
        while let Some((name, value)) = line(stream).await?.split_once(':') {
            headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
        }
        let length = headers.iter().find(|(name, _)| name == "content-length");
        let mut body = vec![0; length.map_or(Some(0), |(_, length)| length.parse().ok())?];
        stream.read_exact(&mut body).await.ok()?;
        let (body, arrived) = (body.into(), Instant::now());
        Some(Self { index: 0, method, target, headers, body, arrived, ended: None, abandoned: false })
    }
}

async fn line(stream: &mut (impl AsyncBufRead + Unpin)) -> Option<String> {
    let mut line = Vec::new();
    stream.read_until(b'\n', &mut line).await.ok()?;
    Some(String::from_utf8_lossy(line.strip_suffix(b"\r\n")?).into_owned())
}
