//! Pages of bodies. A hundred of them can weigh 100 MiB, so a heavy page is loaded and written a part at a time, and
//! each part is held within its reader's share of memory.

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use carteiro_store::Store;
use carteiro_store::history::{Page, Stored};
use carteiro_store::shares::Permit;
use futures_util::stream;
use http::header::CONTENT_TYPE;
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::call::{Answer, ok};
use super::underway::Underway;
use crate::{Api, Error};

/// A page this light is answered in one piece, and waits for no heavy one.
const LIGHT_BYTES: usize = 512 << 10;
const PART_BYTES: usize = 1 << 20;
/// About what a row takes beside its body.
const ROW_BYTES: usize = 1 << 10;
const PIECE_BYTES: usize = 64 << 10;
/// To get the memory for a part, and for a reader to take one part.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Some of a page's rows as JSON, each after a comma.
struct Part {
    json: Vec<u8>,
    _memory: Permit,
}

/// `load` gives rows their bodies.
pub(crate) async fn page<T, Loading>(
    api: Api,
    page: Page<Stored<T>>,
    load: fn(Store, Vec<Stored<T>>) -> Loading,
) -> Answer
where
    T: Serialize + Send + 'static,
    Loading: Future<Output = Result<Vec<T>, carteiro_store::Error>> + Send + 'static,
{
    let Page { data, pagination } = page;
    if is_light(&data) {
        return ok(Page { data: load(api.store().clone(), data).await?, pagination });
    }
    let end = format!(r#"],"pagination":{}}}"#, serde_json::to_string(&pagination).map_err(Error::internal)?);
    in_parts(api, data, end, load).await
}

pub(crate) fn is_light<T>(rows: &[Stored<T>]) -> bool {
    rows.iter().map(|row| row.size).sum::<usize>() <= LIGHT_BYTES
}

/// `end` is the JSON that follows the last row.
pub(crate) async fn in_parts<Row, T, Loading>(
    api: Api,
    data: Vec<Stored<Row>>,
    end: String,
    load: fn(Store, Vec<Stored<Row>>) -> Loading,
) -> Answer
where
    Row: Send + 'static,
    T: Serialize + Send + 'static,
    Loading: Future<Output = Result<Vec<T>, carteiro_store::Error>> + Send + 'static,
{
    let mut parts = split(data).into_iter();
    // Until the first part is loaded, an error can still be the answer.
    let mut next = Some(load_part(&api, parts.next().unwrap_or_default(), load).await?);
    let (pieces, body) = channel();
    tokio::spawn(Underway::carry_on(async move {
        let mut is_first = true;
        pieces.send(Some(Bytes::from_static(br#"{"data":["#))).await.ok()?;
        while let Some(part) = next {
            if let Some(without_comma) = part.json.strip_prefix(b",") {
                let json = if is_first { without_comma } else { &part.json };
                timeout(TIMEOUT, write(&pieces, json)).await.ok()??;
                is_first = false;
            }
            drop(part);
            next = match parts.next() {
                Some(rows) => Some(load_part(&api, rows, load).await.ok()?),
                None => None,
            };
        }
        pieces.send(Some(end.into())).await.ok()?;
        pieces.send(None).await.ok()
    }));
    Ok(([(CONTENT_TYPE, "application/json")], body).into_response())
}

/// `{"data":[…]}` of rows that are already loaded. Each is freed as it is written, so its JSON is never all in memory.
pub(crate) fn row_by_row<T: Serialize + Send + 'static>(rows: Vec<T>) -> impl IntoResponse {
    let rows = rows.into_iter().enumerate().map(|(index, row)| {
        let mut json = if index == 0 { Vec::new() } else { vec![b','] };
        serde_json::to_writer(&mut json, &row).map(|()| json)
    });
    let pieces = [Ok(br#"{"data":["#.to_vec())].into_iter().chain(rows).chain([Ok(b"]}".to_vec())]);
    ([(CONTENT_TYPE, "application/json")], Body::from_stream(stream::iter(pieces)))
}

/// `None` ends the body. If the sender goes without it, the connection is cut, so that half a page cannot pass for whole.
fn channel() -> (mpsc::Sender<Option<Bytes>>, Body) {
    let (sender, mut receiver) = mpsc::channel::<Option<Bytes>>(1);
    let pieces = stream::poll_fn(move |context| {
        receiver
            .poll_recv(context)
            .map(|piece| piece.ok_or_else(|| io::Error::other("the page was cut short")).transpose())
    });
    (sender, Body::from_stream(pieces))
}

/// Copies, so that a stalled socket keeps a piece alive and not the whole part.
async fn write(pieces: &mpsc::Sender<Option<Bytes>>, json: &[u8]) -> Option<()> {
    for piece in json.chunks(PIECE_BYTES) {
        pieces.send(Some(Bytes::copy_from_slice(piece))).await.ok()?;
    }
    Some(())
}

async fn load_part<Row, T, Loading>(
    api: &Api,
    rows: Vec<Stored<Row>>,
    load: fn(Store, Vec<Stored<Row>>) -> Loading,
) -> Result<Part, Error>
where
    T: Serialize,
    Loading: Future<Output = Result<Vec<T>, carteiro_store::Error>>,
{
    let size = rows.iter().map(|row| row.size + ROW_BYTES).sum();
    let memory = api.0.resources.pages.take_within(size, TIMEOUT).await?;
    let loaded = load(api.store().clone(), rows).await?;
    let mut json = Vec::with_capacity(size);
    for row in loaded {
        json.push(b',');
        serde_json::to_writer(&mut json, &row).map_err(Error::internal)?;
    }
    Ok(Part { json, _memory: memory })
}

fn split<T>(rows: Vec<Stored<T>>) -> Vec<Vec<Stored<T>>> {
    let (mut parts, mut size) = (Vec::<Vec<_>>::new(), 0);
    for row in rows {
        size += row.size;
        match parts.last_mut() {
            Some(part) if size <= PART_BYTES => part.push(row),
            _ => {
                size = row.size;
                parts.push(vec![row]);
            }
        }
    }
    parts
}
