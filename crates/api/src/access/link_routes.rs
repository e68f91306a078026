use http::Method;

use super::sessions::{DashboardLink, NewDashboardLink};
use crate::Caller;
use crate::Permission::Own;
use crate::http_layer::call::{Answer, Call, created, deleted};
use crate::http_layer::operation::Operation;
use crate::http_layer::query::{Kind, TENANT};

pub(crate) fn operations() -> Vec<Operation> {
    vec![
        Operation::new(Method::POST, "/v1/dashboard-links", "createDashboardLink", Own, create)
            .summary("Create a link that signs in to the dashboard")
            .description("Opening it uses nothing up, unless it is embedded. Its session ends after 12 hours, or with the key that made it.")
            .takes::<NewDashboardLink>()
            .gives::<DashboardLink>(201, "A link that is good once, and for 15 minutes."),
        Operation::new(Method::DELETE, "/v1/dashboard-sessions", "endDashboardSessions", Own, end_sessions)
            .summary("End a tenant's dashboard sessions")
            .description("Also ends the links that were not opened yet. Call it when a user signs out of your site, or loses access.")
            .parameters(&[TENANT, Kind::Text.named("user", "Only this user's, as their links name them, in any letter case.")])
            .gives_nothing(204, "None of them is left."),
    ]
}

async fn end_sessions(caller: Caller, call: Call) -> Answer {
    deleted(call.api.end_dashboard_sessions(&caller, call.query.get("tenant_key"), call.query.get("user")).await?)
}

async fn create(caller: Caller, mut call: Call) -> Answer {
    let new = call.json().await?;
    created(call.api.create_dashboard_link(&caller, new).await?)
}
