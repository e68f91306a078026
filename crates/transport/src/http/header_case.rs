//! Sending the names of headers in the letter case in which they were given.
//!
//! Hyper writes names as they are spelled in an extension of the request, whose type is private. It makes one only when it
//! reads a request. So its server is given a request with those names, in memory, and the extension is taken from that.

use std::convert::Infallible;
use std::future::pending;

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Extensions, Request, Response};
use http_body_util::Empty;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;

/// The extensions with which an HTTP/1.1 request spells these names as they are here. Each must be a valid name.
pub(super) fn spelling<'a>(names: impl Iterator<Item = &'a str>) -> Extensions {
    let with_capitals = names.filter(|name| name.bytes().any(|byte| byte.is_ascii_uppercase()));
    let lines: String = with_capitals.flat_map(|name| [name, ": 0\r\n"]).collect();
    if lines.is_empty() {
        return Extensions::new();
    }
    let head = format!("GET / HTTP/1.1\r\n{lines}\r\n");
    let found = Mutex::new(Extensions::new());
    let service = service_fn(|request: Request<Incoming>| {
        *found.lock() = request.into_parts().0.extensions;
        pending::<Result<Response<Empty<Bytes>>, Infallible>>()
    });
    let stream = TokioIo::new(tokio::io::join(head.as_bytes(), tokio::io::sink()));
    // Reading from memory never waits, so one poll is enough for the service to get the request.
    let _never_answered = http1::Builder::new()
        .preserve_header_case(true)
        .header_read_timeout(None)
        .serve_connection(stream, service)
        .now_or_never();
    found.into_inner()
}
