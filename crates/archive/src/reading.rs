//! Reading only the parts of a file that a question needs.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use carteiro_store::history::ArchivedRow;
use object_store::GetOptions;
use parquet::errors::{ParquetError, Result as Decoded};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};

use crate::conditions::{self, Conditions};
use crate::file::File;
use crate::{Error, Location, format, on_blocking_thread};

/// It holds the footer of nearly any file, and the whole of a small one.
const TAIL_BYTES: u64 = 64 << 10;

/// Where a row is in its file.
#[derive(Clone, Copy)]
pub(crate) struct RowPosition {
    pub row_id: i64,
    pub group: usize,
    pub row: usize,
}

/// Some ranges of a file, each with its start. The first is the file's tail.
#[derive(Clone)]
struct Parts(Vec<(u64, Bytes)>);

impl Location {
    /// Fails if the file has changed since it was listed.
    pub(crate) async fn read(&self, file: &File, range: Range<u64>) -> Result<Bytes, Error> {
        let options = GetOptions { if_match: file.e_tag.clone(), range: Some(range.into()), ..GetOptions::default() };
        Ok(self.objects.get_opts(&file.path, options).await?.bytes().await?)
    }

    /// The rows that meet each of the conditions. The file is read once for them all.
    pub(crate) async fn find(&self, file: &File, each: &Arc<[Conditions]>) -> Result<Vec<Vec<RowPosition>>, Error> {
        let (tail, groups) = self.footer(file).await?;
        let mut positions = vec![Vec::new(); each.len()];
        for (group, metadata) in groups.iter().enumerate() {
            let last_column = conditions::last_column(each, metadata.schema_descr())?;
            let (parts, each) = (self.with_columns(file, &tail, metadata, last_column).await?, each.clone());
            let search = move || conditions::apply(&each, &*SerializedFileReader::new(parts)?.get_row_group(group)?);
            for (positions, found) in positions.iter_mut().zip(on_blocking_thread(search).await?) {
                positions.extend(found.into_iter().map(|(row, row_id)| RowPosition { row_id, group, row }));
            }
        }
        Ok(positions)
    }

    /// Some rows of one group, in the file's order.
    pub(crate) async fn rows(&self, file: &File, group: usize, rows: Vec<usize>) -> Result<Vec<ArchivedRow>, Error> {
        let (tail, groups) = self.footer(file).await?;
        let metadata = groups.get(group).ok_or_else(cut_short)?;
        let parts = self.with_columns(file, &tail, metadata, metadata.num_columns() - 1).await?;
        on_blocking_thread(move || {
            let reader = SerializedFileReader::new(parts)?;
            format::rows(&*reader.get_row_group(group)?, |row| rows.contains(&row))?.take(rows.len()).collect()
        })
        .await
    }

    async fn footer(&self, file: &File) -> Result<(Parts, Vec<RowGroupMetaData>), Error> {
        let mut start = file.size.saturating_sub(TAIL_BYTES);
        let mut tail = self.read(file, start..file.size).await?;
        let footer_bytes =
            FooterTail::try_new(tail.last_chunk().ok_or_else(cut_short)?)?.metadata_length() + FOOTER_SIZE;
        let footer = file.size.checked_sub(footer_bytes as u64).ok_or_else(cut_short)?;
        if footer < start {
            (start, tail) = (footer, self.read(file, footer..file.size).await?);
        }
        let parts = Parts(vec![(start, tail)]);
        let reader = SerializedFileReader::new(parts.clone())?;
        format::check_version(reader.metadata())?;
        Ok((parts, reader.metadata().row_groups().to_vec()))
    }

    /// Adds a group's columns, from the first to `last`.
    async fn with_columns(
        &self,
        file: &File,
        tail: &Parts,
        group: &RowGroupMetaData,
        last: usize,
    ) -> Result<Parts, Error> {
        let (start, _) = group.column(0).byte_range();
        let (start_of_last, length_of_last) = group.column(last).byte_range();
        let mut parts = tail.clone();
        if parts.rest_from(start).is_err() {
            parts.0.push((start, self.read(file, start..start_of_last + length_of_last).await?));
        }
        Ok(parts)
    }
}

fn cut_short() -> ParquetError {
    ParquetError::EOF("it is cut short".into())
}

impl Parts {
    /// The tail goes on to the end of the file, so where two parts overlap it is the one to read.
    fn rest_from(&self, offset: u64) -> Decoded<Bytes> {
        let part = self.0.iter().find(|(start, bytes)| (*start..start + bytes.len() as u64).contains(&offset));
        part.map(|(start, bytes)| bytes.slice((offset - start) as usize..)).ok_or_else(cut_short)
    }
}

impl Length for Parts {
    fn len(&self) -> u64 {
        self.0.first().map_or(0, |(start, tail)| start + tail.len() as u64)
    }
}

impl ChunkReader for Parts {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> Decoded<Self::T> {
        self.rest_from(start).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Decoded<Bytes> {
        self.rest_from(start)?.get_bytes(0, length)
    }
}
