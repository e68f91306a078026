//! As much of HTTP/1.1 as Carteiro's own messages need.

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

const LAST_CHUNK: &[u8] = b"\r\n0\r\n\r\n";

pub struct HttpStream<S = TcpStream> {
    stream: S,
    buffer: Vec<u8>,
}

pub struct Message<'a> {
    pub head: &'a str,
    /// A wide batch's answer comes in chunks, which are left as they came.
    pub body: &'a [u8],
}

impl<S: AsyncRead + AsyncWrite + Unpin> HttpStream<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, buffer: Vec::with_capacity(4096) }
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.stream.write_all(bytes).await?;
        Ok(self.stream.flush().await?)
    }

    /// Neither side pipelines, so nothing follows a message until it is answered.
    pub async fn read(&mut self) -> Result<Message<'_>> {
        self.buffer.clear();
        let body_start = loop {
            self.fill().await?;
            if let Some(blank_line) = self.buffer.windows(4).position(|bytes| bytes == b"\r\n\r\n") {
                break blank_line + 4;
            }
        };
        let length = optional_header(str::from_utf8(&self.buffer[..body_start])?, "content-length");
        let end = length.map(str::parse::<usize>).transpose()?.map(|length| body_start + length);
        while !end.map_or_else(|| self.buffer.ends_with(LAST_CHUNK), |end| self.buffer.len() >= end) {
            self.fill().await?;
        }
        let (head, body) = self.buffer.split_at(body_start);
        Ok(Message { head: str::from_utf8(head)?, body })
    }

    /// Waits until the peer hangs up. It sends nothing while it awaits an answer, so any read that returns means that.
    pub async fn wait_for_hang_up(&mut self) {
        let _ = self.fill().await;
    }

    async fn fill(&mut self) -> Result<()> {
        ensure!(self.stream.read_buf(&mut self.buffer).await? > 0, "the connection was closed");
        Ok(())
    }
}

pub fn header<'a>(head: &'a str, name: &str) -> Result<&'a str> {
    optional_header(head, name).with_context(|| format!("a message has no {name}"))
}

pub fn optional_header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let named = |line: &'a str| {
        let (start, rest) = line.split_at_checked(name.len())?;
        rest.strip_prefix(':').filter(|_| start.eq_ignore_ascii_case(name))
    };
    head.split('\n').find_map(named).map(str::trim)
}
