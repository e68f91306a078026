//! A request as a handler gets it.

use std::collections::HashMap;

use carteiro_api::adapter::{self, Body, SvixCaller};
use carteiro_api::model::App;
use carteiro_api::{Api, Caller};
use carteiro_core::svix::{APP_PREFIX, Ksuid};
use carteiro_core::{TenantKey, TenantRef};
use http::HeaderMap;
use serde::Deserialize;

use super::{Query, Refusal};

pub(crate) struct Call {
    pub api: Api,
    pub svix_caller: SvixCaller,
    pub query: Query,
    pub headers: HeaderMap,
    pub body: Body,
    pub(super) path: HashMap<String, String>,
}

impl Call {
    pub fn caller(&self) -> &Caller {
        &self.svix_caller.caller
    }

    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Refusal> {
        Ok(adapter::parse(&self.body.bytes)?)
    }

    /// For an operation whose body may be left out.
    pub fn json_or_default<'a, T: Deserialize<'a> + Default>(&'a self) -> Result<T, Refusal> {
        if self.body.bytes.is_empty() { Ok(T::default()) } else { self.json() }
    }

    /// Empty if the route has no such part.
    pub fn path(&self, name: &str) -> &str {
        self.path.get(name).map_or("", String::as_str)
    }

    /// The application that the path names, by its id or its `uid`.
    pub fn tenant(&self) -> Result<TenantRef, Refusal> {
        match Ksuid::parse(APP_PREFIX, self.path("app")) {
            Some(id) => Ok(TenantKey(id.key).into()),
            None => Ok(TenantRef::parse(self.path("app"))?),
        }
    }

    pub async fn app(&self) -> Result<App, Refusal> {
        Ok(self.api.app(self.caller(), &self.tenant()?).await?)
    }
}
