use carteiro_store::pauses::{Pause, PauseEffect};
use http::Method;

use crate::Fault::{PauseNotFound, StillCancelling, TooManyPauses, UpgradeUnfinished};
use crate::Permission::{Operate, Read};
use crate::http_layer::call::{Answer, Call, created, deleted, ok};
use crate::http_layer::operation::Operation;
use crate::http_layer::query::TENANT;
use crate::{Caller, NewPause};

#[derive(serde::Serialize, utoipa::ToSchema)]
struct BegunPause {
    #[serde(flatten)]
    pause: Pause,
    #[serde(flatten)]
    effect: PauseEffect,
}

pub(crate) fn operations() -> Vec<Operation> {
    vec![
        Operation::new(Method::POST, "/v1/pauses", "createPause", Operate, create)
            .summary("Pause deliveries")
            .description("From 250 ms after the answer, no matching attempt starts. The feed stops before the first match. Publishing goes on.")
            .takes::<NewPause>()
            .gives::<BegunPause>(201, "The pause, and what it holds. Read its `warning`.")
            .fails(&[TooManyPauses, UpgradeUnfinished]),
        Operation::new(Method::GET, "/v1/pauses", "listPauses", Read, list)
            .summary("List pauses")
            .description("For a tenant, those that hold its webhooks.")
            .parameters(&[TENANT])
            .lists::<Pause>("Newest first."),
        Operation::new(Method::DELETE, "/v1/pauses/{pause_key}", "liftPause", Operate, lift)
            .summary("Lift a pause")
            .gives_nothing(204, "Lifted. What it held is on its way.")
            .fails(&[PauseNotFound, StillCancelling]),
    ]
}

async fn create(caller: Caller, mut call: Call) -> Answer {
    let new = call.json().await?;
    let pause = call.api.create_pause(&caller, new).await?;
    created(BegunPause { effect: call.api.pause_effect(&caller, &pause).await?, pause })
}

async fn list(caller: Caller, call: Call) -> Answer {
    ok(call.api.pauses(&caller, call.query.get(TENANT.name), call.query.paging()?).await?)
}

async fn lift(caller: Caller, call: Call) -> Answer {
    deleted(call.api.lift_pause(&caller, &call.key).await?)
}
