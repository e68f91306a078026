//! Reading a publisher's body within the memory budget.

use carteiro_producer::BodyRoom;

use crate::http_layer::call::Call;
use crate::http_layer::gzip;
use crate::{Error, Fault};

/// Takes its share of the budget first. A body of unknown length, as a gzipped one is, counts as small until it proves
/// not to be.
pub(crate) async fn read(
    call: &mut Call,
    limit: usize,
    too_large: fn() -> Error,
) -> Result<(BodyRoom, Vec<u8>), Error> {
    let Call { api, body, headers, .. } = call;
    let make_room = async |bytes| api.0.producer.make_room(bytes).await.map_err(|_| Error::from(Fault::Busy));
    let is_gzip = gzip::is_declared(headers);
    let on_the_wire = if is_gzip { gzip::largest_of(limit) } else { limit };
    let size = body.size_within(on_the_wire, too_large)?.filter(|_| !is_gzip);
    let mut room = make_room(size.unwrap_or(BodyRoom::SMALL)).await?;
    let is_large = size.is_none() && !body.ends_within(BodyRoom::SMALL).await?;
    if is_large {
        room = make_room(limit).await?;
    }
    let bytes = body.read(on_the_wire, too_large).await?;
    if !gzip::is_needed(headers, &bytes)? {
        return if bytes.len() <= limit { Ok((room, bytes)) } else { Err(too_large()) };
    }
    if !is_large {
        if let Some(inflated) = gzip::inflate(&bytes, BodyRoom::SMALL)? {
            return Ok((room, inflated));
        }
        room = make_room(limit).await?;
    }
    let inflate = move || Ok((room, gzip::inflate(&bytes, limit)?.ok_or_else(too_large)?));
    tokio::task::spawn_blocking(inflate).await.map_err(Error::internal)?
}
