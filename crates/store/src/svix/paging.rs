//! Pages of Svix's lists, which go on from a row and not from an offset.

/// Which rows of a list to read. A query gives one row more than `limit`, if there is one.
#[derive(Debug, Clone)]
pub struct PageRequest<Position> {
    pub start_after: Option<Position>,
    pub ascending: bool,
    pub limit: usize,
}

impl<Position> PageRequest<Position> {
    pub const ALL: Self = Self { start_after: None, ascending: true, limit: i32::MAX as usize };

    /// The condition that a row comes after the start. `values` gives those of `columns` at a position, as SQL.
    pub(super) fn condition(&self, columns: &[&str], values: impl FnOnce(&Position) -> String) -> Option<String> {
        let comparison = if self.ascending { '>' } else { '<' };
        Some(format!("({}) {comparison} ({})", columns.join(", "), values(self.start_after.as_ref()?)))
    }

    pub(super) fn order(&self, columns: &[&str]) -> String {
        let direction = if self.ascending { "ASC" } else { "DESC" };
        let columns: Vec<_> = columns.iter().map(|column| format!("{column} {direction}")).collect();
        format!("ORDER BY {} LIMIT {}", columns.join(", "), self.limit + 1)
    }
}
