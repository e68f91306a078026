//! Statements whose parameters have names, and rows that are read into a struct by their columns' names.

use std::sync::OnceLock;

use deadpool_postgres::GenericClient;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use crate::Error;

pub type Named<'a> = &'a [(&'a str, &'a (dyn ToSql + Sync))];

/// A statement that writes each parameter as `@name`.
pub struct Sql {
    text: &'static str,
    numbered: OnceLock<(String, Vec<&'static str>)>,
}

impl Sql {
    pub const fn new(text: &'static str) -> Self {
        Self { text, numbered: OnceLock::new() }
    }

    pub async fn rows(&self, db: &impl GenericClient, named: Named<'_>) -> Result<Vec<Row>, Error> {
        let (text, names) = self.numbered.get_or_init(|| number(self.text));
        let value = |name| named.iter().find(|(given, _)| given == name).map(|(_, value)| *value);
        let params: Option<Vec<_>> = names.iter().map(value).collect();
        let params = params.ok_or(Error::Unexpected("a statement with a parameter that was not given"))?;
        Ok(db.query(&db.prepare_cached(text).await?, &params).await?)
    }

    pub async fn all<T: FromRow>(&self, db: &impl GenericClient, named: Named<'_>) -> Result<Vec<T>, Error> {
        self.rows(db, named).await?.iter().map(T::from_row).collect()
    }

    pub async fn one<T: FromRow>(&self, db: &impl GenericClient, named: Named<'_>) -> Result<T, Error> {
        self.all(db, named).await?.pop().ok_or(Error::Unexpected("no row where there must be one"))
    }
}

/// The text with `$1`, `$2`… in place of the names, and the names in that order.
fn number(text: &str) -> (String, Vec<&str>) {
    let (mut pieces, mut names) = (text.split('@'), Vec::new());
    let mut numbered = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '_');
        let name = &piece[..piece.len() - rest.len()];
        if !names.contains(&name) {
            names.push(name);
        }
        let place = names.iter().take_while(|earlier| **earlier != name).count() + 1;
        numbered += &format!("${place}{rest}");
    }
    (numbered, names)
}

pub trait FromRow: Sized {
    fn from_row(row: &Row) -> Result<Self, Error>;
}

/// Declares a struct whose fields are read from the columns of the same names.
#[macro_export]
macro_rules! row {
    ($(#[$doc:meta])* $vis:vis struct $name:ident { $($(#[$note:meta])* $field_vis:vis $field:ident: $kind:ty),* $(,)? }) => {
        $(#[$doc])*
        $vis struct $name { $($(#[$note])* $field_vis $field: $kind),* }

        impl $crate::FromRow for $name {
            fn from_row(row: &tokio_postgres::Row) -> Result<Self, $crate::Error> {
                Ok(Self { $($field: row.try_get(stringify!($field))?),* })
            }
        }
    };
}

#[test]
fn a_name_keeps_its_number_wherever_it_stands() {
    assert_eq!(number("f(@a_b::int[], @c) + @a_b"), ("f($1::int[], $2) + $1".to_owned(), vec!["a_b", "c"]));
}
