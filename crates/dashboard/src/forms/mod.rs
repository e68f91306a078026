//! Reading what people type into forms.

pub(crate) mod edit;
pub(crate) mod filters;
pub(crate) mod names;
