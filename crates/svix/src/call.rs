//! A request as a handler gets it, and the things that its path names.

use std::collections::HashMap;

use axum::Json;
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{RawPathParams, Request};
use axum::response::{IntoResponse, Response};
use carteiro_api::adapter::{self, Body, Incoming, Visitor};
use carteiro_api::model::{App, Message, NotedEndpoint};
use carteiro_api::{Api, Caller, Fault, Permission, Repeatable};
use carteiro_core::limits::check_name;
use carteiro_core::svix::Ksuid;
use carteiro_core::{EndpointKey, TenantKey, TenantRef};
use http::{HeaderMap, Method, StatusCode};
use serde::{Deserialize, Serialize};

use crate::publishing::event_id_of;
use crate::query::Query;
use crate::refusal::Refusal;
use crate::routes::Route;

pub(crate) type Answer = Result<Response, Refusal>;

pub(crate) struct Call {
    pub api: Api,
    pub visitor: Visitor,
    pub query: Query,
    pub headers: HeaderMap,
    pub body: Body,
    path: HashMap<String, String>,
}

impl Call {
    pub async fn serve(
        api: Api,
        route: &Route,
        path: Result<RawPathParams, RawPathParamsRejection>,
        request: Request,
    ) -> Answer {
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let mut incoming = Incoming::new(api.clone(), request).await;
        let visitor = incoming.visitor().await?;
        visitor.caller.require(route.permission)?;
        let path = path.ok().filter(|path| path.iter().all(|(_, value)| check_name("path", value).is_ok()));
        let path = path.ok_or_else(|| Refusal::not_found("The path names nothing that could exist."))?;
        let body = match method {
            Method::GET | Method::HEAD | Method::DELETE => Body::default(),
            _ if route.permission == Permission::Publish || route.path.starts_with("/import") => {
                incoming.large_body().await?
            }
            _ => incoming.body().await?,
        };
        let mut call = Self {
            path: path.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            query: Query::parse(uri.query().unwrap_or_default()),
            headers: incoming.into_headers(),
            api,
            visitor,
            body,
        };
        // A message finds its own repeats, and stores no answer.
        if method != Method::POST || route.permission == Permission::Publish {
            return (route.handler)(call).await;
        }
        let (api, caller) = (call.api.clone(), call.caller().clone());
        let (request, handler) = (Repeatable::of(&call.headers, uri.path(), &call.body.bytes), route.handler);
        let work = move |caller| async move {
            call.visitor.caller = caller;
            let named = if call.headers.contains_key("idempotency-key") { call.app().await.ok() } else { None };
            let mut response = handler(call).await.into_response();
            if let Some(app) = named {
                // Its stored answer is erased with the tenant.
                response.extensions_mut().insert(app.id);
            }
            Ok(response)
        };
        Ok(api.once(caller, request, work).await?)
    }

    pub fn caller(&self) -> &Caller {
        &self.visitor.caller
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

    pub fn tenant(&self) -> Result<TenantRef, Refusal> {
        match Ksuid::parse("app_", self.path("app")) {
            Some(id) => Ok(TenantKey(id.key).into()),
            None => Ok(TenantRef::parse(self.path("app"))?),
        }
    }

    pub async fn app(&self) -> Result<App, Refusal> {
        Ok(self.api.app(self.caller(), &self.tenant()?).await?)
    }

    pub async fn endpoint(&self, app: &App) -> Result<NotedEndpoint, Refusal> {
        endpoint_named(app, self.path("endpoint")).await
    }

    pub async fn message(&self, app: &App) -> Result<Message, Refusal> {
        message_named(app, self.path("msg")).await
    }
}

/// By its id or its `uid`.
pub(crate) async fn endpoint_named(app: &App, name: &str) -> Result<NotedEndpoint, Refusal> {
    let found = match Ksuid::parse("ep_", name) {
        Some(id) => app.endpoint(EndpointKey(id.key)).await?,
        None => app.endpoint_by_uid(name).await?,
    };
    Ok(found.ok_or(Fault::EndpointNotFound)?)
}

/// By its id or its `eventId`.
pub(crate) async fn message_named(app: &App, name: &str) -> Result<Message, Refusal> {
    let event_id = Ksuid::parse("msg_", name).map_or_else(|| event_id_of(name), |id| id.event_id(app.key));
    app.message(event_id).await?.ok_or_else(|| Refusal::not_found("Message not found."))
}

pub(crate) fn answer(status: StatusCode, body: impl Serialize) -> Answer {
    Ok((status, Json(body)).into_response())
}

pub(crate) fn ok(body: impl Serialize) -> Answer {
    answer(StatusCode::OK, body)
}

pub(crate) fn no_content() -> Answer {
    Ok(StatusCode::NO_CONTENT.into_response())
}
