//! Reading a large body, which may be gzipped, within its sender's share of memory.

use std::time::Duration;

use carteiro_store::shares::Permit;
use tokio::time::timeout;

use crate::http_layer::call::Call;
use crate::http_layer::gzip;
use crate::http_layer::resources::{Purpose, SMALL_BODY, WAIT};
use crate::{Api, Error};

/// A body takes its memory only once it has ended, or this much of it has arrived.
const FIRST_BYTES: usize = 4 << 10;
/// A request takes some memory however short its body is.
const LEAST_MEMORY: usize = 2 << 10;
/// A publish that sends nothing for this long lets others have its memory meanwhile.
const STALL: Duration = Duration::from_millis(500);

impl Api {
    pub(crate) async fn memory_for_body(&self, purpose: Purpose, bytes: usize) -> Result<Permit, Error> {
        let resource = match purpose {
            Purpose::Publish if bytes <= SMALL_BODY => &self.0.resources.small_publishes,
            Purpose::Publish => &self.0.resources.large_publishes,
            Purpose::Upload => &self.0.resources.uploads,
        };
        Ok(resource.take_within(bytes.max(LEAST_MEMORY), WAIT).await?)
    }
}

/// A body of unknown length, as a gzipped one is, counts as small until it proves not to be.
pub(crate) async fn read(call: &mut Call, limit: usize, too_large: fn() -> Error) -> Result<(Permit, Vec<u8>), Error> {
    let Call { api, body, headers, purpose, .. } = call;
    let purpose = *purpose;
    let is_gzip = gzip::is_declared(headers);
    let on_the_wire = if is_gzip { gzip::largest_of(limit) } else { limit };
    let size = body.size_within(on_the_wire, too_large)?.filter(|_| !is_gzip);
    let mut has_ended = body.ends_within(if size.is_some() { FIRST_BYTES } else { SMALL_BODY }).await?;
    let needed = size.unwrap_or(if has_ended { SMALL_BODY } else { limit });
    let mut memory = api.memory_for_body(purpose, needed).await?;
    body.reserve(size.unwrap_or_default());
    while purpose == Purpose::Publish && !has_ended && body.received() <= on_the_wire {
        if let Ok(more) = timeout(STALL, body.read_more()).await {
            has_ended = !more?;
        } else if let Ok(_as_an_upload) = api.0.resources.uploads.try_take(body.received()) {
            drop(memory);
            has_ended = !body.read_more().await?;
            memory = api.memory_for_body(purpose, needed).await?;
        }
    }
    let bytes = body.read(on_the_wire, too_large).await?;
    if !gzip::is_needed(headers, &bytes)? {
        return if bytes.len() <= limit { Ok((memory, bytes)) } else { Err(too_large()) };
    }
    if needed <= SMALL_BODY {
        if let Some(inflated) = gzip::inflate(&bytes, SMALL_BODY)? {
            return Ok((memory, inflated));
        }
        memory = api.memory_for_body(purpose, limit).await?;
    }
    let inflate = move || Ok((memory, gzip::inflate(&bytes, limit)?.ok_or_else(too_large)?));
    tokio::task::spawn_blocking(inflate).await.map_err(Error::internal)?
}
