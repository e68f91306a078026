//! Reading and writing the columns of [`EndpointSettings`].

use carteiro_core::{EndpointSettings, SettingsChange, with_endpoint_settings};
use carteiro_postgres::Binds;
use tokio_postgres::Row;

use crate::Error;

macro_rules! define_columns {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// Of `endpoints p`, each followed by a comma.
        macro_rules! settings_columns {
            () => { concat!($("p.", stringify!($name), ", "),*) };
        }

        pub(crate) fn read_settings(row: &Row) -> Result<EndpointSettings, Error> {
            Ok(EndpointSettings { $($name: row.try_get(stringify!($name))?,)* })
        }

        /// Each column, with its placeholder if it is changed.
        pub(crate) fn bind_settings(change: &SettingsChange, binds: &mut Binds) -> Vec<(&'static str, Option<String>)> {
            vec![$((stringify!($name), binds.given(&change.$name)),)*]
        }
    };
}

with_endpoint_settings!(define_columns);
pub(crate) use settings_columns;
