//! What every route shares: reading a request, paging, and answering in Svix's shapes.

mod answers;
mod call;
mod paging;
mod query;
mod refusal;
mod route;

pub(crate) use answers::{Answer, answer, no_content, ok};
pub(crate) use call::Call;
pub(crate) use paging::{Order, Paging};
pub(crate) use query::{Query, as_name, check_time_range, parse_time};
pub(crate) use refusal::{Refusal, optional};
pub(crate) use route::{Route, RouteKind};
