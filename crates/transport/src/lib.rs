//! How a webhook reaches its receiver. A [`Message`] and a destination go in, and an attempt with its outcome comes out.
//! HTTP is the one kind so far. It depends only on `carteiro-core`.

mod http;
mod message;
mod tenant;

pub use http::{Adopted, Egress, Guard, Http, check_roots, proxy_address};
pub use message::{Exchange, Message, Shape, Unsent};
pub use tenant::for_tenant;
