//! What a receiver has processed, in 16 bytes for each id or row however wide the file is.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};
use carteiro_core::svix::Ksuid;
use carteiro_core::{EventId, TenantKey};
use chrono::DateTime;
use chrono_tz::Tz;
use csv::ByteRecord;
use uuid::Uuid;

use super::column::Column;
use super::ids;
use super::sheet::{Header, Sheet};
use super::spelling::Spelling;
use crate::terminal;

/// `webhook-id` and `svix-id` are the headers in which a receiver gets the event's id.
const ID_HEADINGS: [&str; 4] = ["eventid", "webhookkey", "webhookid", "svixid"];

const NOTHING_PROCESSED: &str = "If the receiver has processed nothing, add --allow-empty";
const NO_IDS: &str = "Expected event_id or webhook_key values, which are UUIDs, or Svix's msg_ ids. \
                      If the receiver keeps none, name the columns to compare with --match";

/// Ids, or digests of rows. Sorted once the file is read. Rows keep their repeats, since each stands for one event.
#[derive(Default)]
pub struct Processed(Vec<Uuid>);

impl Processed {
    /// Takes the id columns where a header names some, and otherwise every id in the file.
    pub fn from_ids(source: impl BufRead, allow_empty: bool) -> Result<Self> {
        let sheet = Sheet::open(source)?;
        let header = sheet.header(|headings| {
            let is_id = |position: &usize| ID_HEADINGS.contains(&headings[*position].as_str());
            Some((0..headings.len()).filter(is_id).collect::<Vec<_>>()).filter(|positions| !positions.is_empty())
        });
        let mut processed = Self::default();
        // A file with rows and no id is the wrong file, and never means that nothing was processed.
        let is_blank = match header {
            Some(header) => processed.add_id_columns(sheet, &header)? == 0,
            None if sheet.is_blank() => true,
            None => ids::each_in(sheet.into_text(), |id| processed.add(id)).map(|()| false)?,
        };
        ensure!(
            !processed.0.is_empty() || (is_blank && allow_empty),
            "it holds no ids. {}",
            if is_blank { NOTHING_PROCESSED } else { NO_IDS }
        );
        Ok(processed.sorted())
    }

    /// Gives how many rows had none.
    fn add_id_columns(&mut self, sheet: Sheet<impl BufRead>, header: &Header) -> Result<u64> {
        let (mut without_id, mut first) = (0, None);
        sheet.each_row(header, |number, row| {
            // An unquoted delimiter shifts the columns, so the id of a row of another width may be anywhere.
            let is_shifted = row.len() != header.cells.len();
            let cells =
                row.iter().enumerate().filter(|(position, _)| is_shifted || header.positions.contains(position));
            let mut found = cells.flat_map(|(_, cell)| ids::within(cell)).map(|id| self.add(id)).count();
            if found == 0 {
                // To Svix's users, `eventId` is a name that the publisher chose, and the message's id has another column.
                found = row.iter().flat_map(ids::messages).map(|id| self.add(id)).count();
            }
            if found == 0 && !counts_no_rows(row) {
                without_id += 1;
                first.get_or_insert(number);
            }
            Ok(())
        })?;
        if let Some(first) = first.filter(|_| !self.0.is_empty()) {
            let rows = terminal::count(without_id, "row");
            terminal::note(format_args!("warning: skipped {rows} with no id, from row {first} under the header."));
        }
        Ok(without_id)
    }

    /// Takes the named columns of each row under the header.
    pub fn from_rows(
        source: impl BufRead,
        columns: &[Column],
        time_format: Option<&str>,
        zone: Tz,
        allow_empty: bool,
    ) -> Result<Self> {
        let sheet = Sheet::open(source)?;
        if sheet.is_blank() {
            ensure!(allow_empty, "it is empty. {NOTHING_PROCESSED}");
            return Ok(Self::default());
        }
        let header = sheet.header(|headings| columns.iter().map(|column| column.position_in(headings)).collect());
        let header = header.with_context(|| no_header(&sheet, columns))?;
        let spelling = Spelling { decimal_comma: header.delimiter == b';', time_format, zone };
        let mut processed = Self::default();
        sheet.each_row(&header, |number, row| {
            if is_footer(row, &header) {
                return Ok(());
            }
            let cells = columns.iter().zip(&header.positions).map(|(column, position)| {
                let cell = spelling.read_cell(row.get(*position).unwrap_or_default(), column.kind);
                cell.with_context(|| format!("row {number} under the header, column {}", column.heading))
            });
            let values = cells.collect::<Result<Vec<_>>>()?;
            if values.iter().any(|value| !value.is_empty()) {
                processed.0.push(digest(&values));
            }
            Ok(())
        })?;
        ensure!(!processed.0.is_empty() || allow_empty, "it holds no rows under its header. {NOTHING_PROCESSED}");
        processed.0.sort_unstable();
        Ok(processed)
    }

    /// Drops repeats before it grows, so a log that names each id many times costs no more than a list.
    fn add(&mut self, id: Uuid) {
        if self.0.len() == self.0.capacity() {
            self.compact();
            self.0.reserve_exact(self.0.len());
        }
        self.0.push(id);
    }

    fn compact(&mut self) {
        self.0.sort_unstable();
        self.0.dedup();
    }

    fn sorted(mut self) -> Self {
        self.compact();
        self
    }

    pub fn len(&self) -> usize {
        self.0.chunk_by(Uuid::eq).count()
    }

    pub fn has_id(&self, id: Uuid) -> bool {
        self.0.binary_search(&id).is_ok()
    }

    /// By its `event_id`, or by its id as a Svix message. The time in that id is not compared.
    pub fn has_event(&self, tenant_key: Uuid, event_id: Uuid) -> bool {
        let message = Ksuid::of_message(TenantKey(tenant_key), EventId(event_id), DateTime::UNIX_EPOCH);
        self.has_id(event_id) || self.has_id(message.key)
    }

    pub fn has_row(&self, values: &[String]) -> bool {
        self.has_id(digest(values))
    }

    /// Refuses to let fewer rows stand for more events. `matched` has the digest and the `event_id` of each match.
    pub fn check_enough_rows(&self, mut matched: Vec<(Uuid, Uuid)>) -> Result<()> {
        matched.sort_unstable();
        matched.dedup();
        for alike in matched.chunk_by(|one, other| one.0 == other.0) {
            let [(digest, one), (_, other), ..] = alike else { continue };
            let rows = self.0.partition_point(|row| row <= digest) - self.0.partition_point(|row| row < digest);
            ensure!(
                rows >= alike.len(),
                "{} events, such as {one} and {other}, agree in every column of --match, and the file has only {} for \
                 them. Add a column that tells them apart, to find which is missing.",
                alike.len(),
                terminal::count(rows as u64, "row")
            );
        }
        Ok(())
    }
}

pub fn digest(values: &[String]) -> Uuid {
    let framed: String = values.iter().map(|value| format!("{}:{value}", value.len())).collect();
    Uuid::new_v5(&Uuid::NAMESPACE_OID, framed.as_bytes())
}

/// A line such as `(20 rows)`: one cell, under a header of several.
fn is_footer(row: &ByteRecord, header: &Header) -> bool {
    row.len() == 1 && header.cells.len() > 1
}

/// What `psql` prints under an empty result.
fn counts_no_rows(row: &ByteRecord) -> bool {
    row.as_slice().trim_ascii().starts_with(b"(0 ")
}

fn no_header(sheet: &Sheet<impl BufRead>, columns: &[Column]) -> String {
    let is_absent = |column: &&Column| sheet.header(|headings| Some(vec![column.position_in(headings)?])).is_none();
    let absent: Vec<_> = columns.iter().filter(is_absent).map(|column| column.heading.as_str()).collect();
    let fault = match absent.as_slice() {
        [] => "no one row names all the columns of --match".to_owned(),
        absent => format!("its header has no column {}", absent.join(" or ")),
    };
    format!("{fault}. It begins {:?}. For a column under another name, write --match FIELD=HEADING", sheet.first_line())
}

#[cfg(test)]
mod tests;
