//! Statements whose text depends on which filters or fields a caller gave. A caller's values are always parameters.

use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use crate::Error;
use crate::pool::Pool;

#[derive(Default)]
pub struct Binds(Vec<Box<dyn ToSql + Send + Sync>>);

impl Binds {
    /// Gives the value's placeholder.
    pub fn add(&mut self, value: impl ToSql + Send + Sync + 'static) -> String {
        self.0.push(Box::new(value));
        format!("${}", self.0.len())
    }

    /// The value's placeholder, if there is a value.
    pub fn given(&mut self, value: &Option<impl ToSql + Clone + Send + Sync + 'static>) -> Option<String> {
        value.clone().map(|value| self.add(value))
    }

    /// `column = value`, if there is a value.
    pub fn equal(&mut self, column: &str, value: Option<impl ToSql + Send + Sync + 'static>) -> Option<String> {
        value.map(|value| format!("{column} = {}", self.add(value)))
    }

    pub fn params(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.0.iter().map(|value| &**value as _).collect()
    }

    /// The statement is not kept prepared: there are too many shapes.
    pub async fn query(&self, pool: &Pool, sql: &str) -> Result<Vec<Row>, Error> {
        pool.run(|db| async move { Ok(db.query(sql, &self.params()).await?) }).await
    }
}

pub fn all(conditions: impl IntoIterator<Item = Option<String>>) -> String {
    let conditions: Vec<_> = conditions.into_iter().flatten().collect();
    if conditions.is_empty() { "true".to_owned() } else { conditions.join(" AND ") }
}

impl Error {
    /// Whether a list or a search ran past its statement timeout.
    pub fn is_too_broad(&self) -> bool {
        self.is(&SqlState::QUERY_CANCELED)
    }
}
