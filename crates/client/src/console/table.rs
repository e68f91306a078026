//! Aligned columns that can be printed a page at a time.

use std::io;

use crate::terminal;

/// One long cell should not push every other row's columns off the screen.
const WIDEST_PADDING: usize = 48;

pub struct Table<const N: usize> {
    unprinted_header: Option<[&'static str; N]>,
    widths: [usize; N],
}

impl<const N: usize> Table<N> {
    pub fn new(header: [&'static str; N]) -> Self {
        Self { unprinted_header: Some(header), widths: header.map(str::len) }
    }

    /// Prints rows, under the header if they are the first.
    pub fn print(&mut self, rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
        let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| terminal::inert(&cell))).collect();
        if rows.is_empty() {
            return Ok(());
        }
        for row in &rows {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.chars().count().min(WIDEST_PADDING).max(*width);
            }
        }
        let header = self.unprinted_header.take().map(|header| header.map(String::from));
        header.iter().chain(&rows).try_for_each(|row| terminal::line(self.aligned(row)))
    }

    fn aligned(&self, row: &[String; N]) -> String {
        row.iter().zip(self.widths).map(|(cell, width)| format!("{cell:width$}  ")).collect()
    }
}

/// The cell for a value that may be absent.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}
