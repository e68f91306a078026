//! Reading what people type into forms.

pub(crate) mod edit;
pub(crate) mod emails;
pub(crate) mod filters;
pub(crate) mod names;
pub(crate) mod pem;
pub(crate) mod secrets;
