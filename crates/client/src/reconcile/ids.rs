//! Finds UUIDs and Svix's `msg_` ids in text, whatever stands around them.

use std::io::{self, BufRead};

use carteiro_core::svix::{Ksuid, MESSAGE_PREFIX};
use uuid::Uuid;
use uuid::fmt::{Hyphenated, Simple};

/// Each id in `text`, of either kind.
pub fn within(text: &[u8]) -> impl Iterator<Item = Uuid> {
    uuids(text).chain(messages(text))
}

/// The key in each `msg_` id, which is made from its event's id and its tenant's key.
pub fn messages(text: &[u8]) -> impl Iterator<Item = Uuid> {
    let length = MESSAGE_PREFIX.len() + Ksuid::LENGTH;
    let starts = (0..text.len()).filter(move |start| text[*start..].starts_with(MESSAGE_PREFIX.as_bytes()));
    starts.filter_map(move |start| {
        if text.get(start + length).is_some_and(u8::is_ascii_alphanumeric) {
            return None;
        }
        let id = str::from_utf8(text.get(start..start + length)?).ok()?;
        Some(Ksuid::parse(MESSAGE_PREFIX, id)?.key)
    })
}

/// Each UUID in `text`, in either letter case, with its hyphens or without.
fn uuids(text: &[u8]) -> impl Iterator<Item = Uuid> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            rest = &rest[rest.iter().position(u8::is_ascii_hexdigit)?..];
            if let Some((id, length)) = leading(rest) {
                rest = &rest[length..];
                return Some(id);
            }
            rest = &rest[rest.iter().position(|byte| !byte.is_ascii_hexdigit())?..];
        }
    })
}

fn leading(text: &[u8]) -> Option<(Uuid, usize)> {
    let length = if text.get(8) == Some(&b'-') { Hyphenated::LENGTH } else { Simple::LENGTH };
    // Part of a longer run of digits, such as a hash, is no id.
    if text.get(length).is_some_and(u8::is_ascii_hexdigit) {
        return None;
    }
    Some((Uuid::try_parse_ascii(text.get(..length)?).ok()?, length))
}

/// Reads by the buffer and not by the line: a JSON export is often a single line.
pub fn each_in(mut source: impl BufRead, mut found: impl FnMut(Uuid)) -> io::Result<()> {
    let mut unscanned = Vec::new();
    loop {
        let read = source.fill_buf()?;
        if read.is_empty() {
            within(&unscanned).for_each(found);
            return Ok(());
        }
        let (length, last_break) =
            (read.len(), read.iter().rposition(|byte| !byte.is_ascii_alphanumeric() && !b"-_".contains(byte)));
        let carried = unscanned.len();
        unscanned.extend_from_slice(read);
        source.consume(length);
        if let Some(last_break) = last_break {
            within(&unscanned[..carried + last_break]).for_each(&mut found);
            unscanned.drain(..carried + last_break);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: Uuid = Uuid::from_u128(0x46804f32_101e_4702_8fbc_c2dbc4c2caec);

    #[test]
    fn an_id_is_found_however_a_database_spells_it() {
        for text in [
            "46804f32-101e-4702-8fbc-c2dbc4c2caec",
            "{46804F32-101E-4702-8FBC-C2DBC4C2CAEC}",
            "=\"46804f32-101e-4702-8fbc-c2dbc4c2caec\"",
            "processed-46804f32-101e-4702-8fbc-c2dbc4c2caec.json",
            "0x46804F32101E47028FBCC2DBC4C2CAEC",
        ] {
            assert_eq!(within(text.as_bytes()).collect::<Vec<_>>(), [ID], "{text}");
        }
    }

    #[test]
    fn a_hash_or_a_cut_id_is_no_id() {
        let text = format!("{0}{0} 46804f32-101e-4702-8fbc-c2dbc4c2cae {ID}0", ID.simple());
        assert_eq!(within(text.as_bytes()).count(), 0);
    }

    #[test]
    fn a_messages_id_is_found_wherever_the_buffer_splits_it_unless_it_is_cut_or_goes_on() {
        let id = Ksuid { second: 1, key: ID }.id(MESSAGE_PREFIX);
        let text = format!("{id},\"done_{id}\",{id}0,{}\n{id}", &id[..id.len() - 1]);
        for capacity in 1..text.len() {
            let mut found = Vec::new();
            each_in(io::BufReader::with_capacity(capacity, text.as_bytes()), |id| found.push(id)).unwrap();
            assert_eq!(found, [ID; 3], "{capacity}");
        }
    }

    #[test]
    fn an_id_is_found_wherever_the_buffer_splits_it() {
        let text = format!("[\"{ID}\",\"{}\"],{ID}", ID.simple());
        for capacity in 1..text.len() {
            let mut found = Vec::new();
            each_in(io::BufReader::with_capacity(capacity, text.as_bytes()), |id| found.push(id)).unwrap();
            assert_eq!(found, [ID; 3], "{capacity}");
        }
    }
}
