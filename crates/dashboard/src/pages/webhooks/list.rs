use std::collections::BTreeSet;

use askama::Template;
use axum::Extension;
use carteiro_api::model::{EndpointLabel, Match, Pagination, Paging};
use carteiro_api::{EndpointFilters, Filters};
use carteiro_core::{EventId, Stage, Status, Webhook};

use crate::forms::filters::PageFilters;
use crate::pages::paging::Pages;
use crate::pages::{PageResult, SignedIn, refused, render};
use crate::request::viewer::Viewer;
use crate::response::notice::Notice;
use crate::response::problem::Problem;
use crate::words::states::Badge;

#[derive(Template)]
#[template(path = "webhooks/list.html")]
struct EventsPage<'a> {
    v: &'a Viewer,
    filters: PageFilters,
    choices: Choices,
    rows: Vec<Row>,
    pages: Pages,
    notice: Option<Notice>,
}

pub(crate) struct Row {
    pub webhook: Webhook,
    pub endpoint: EndpointLabel,
    /// Where it holds the free text.
    pub place: Option<Match>,
    /// Where its latest attempt ended, if that was before any request.
    pub stopped_at: Option<Stage>,
}

/// What the filters offer. The lists are pairs of a value and its text.
struct Choices {
    statuses: Vec<(String, String)>,
    endpoints: Vec<(String, String)>,
    event_types: BTreeSet<String>,
    client_ids: BTreeSet<String>,
    item_ids: BTreeSet<String>,
}

pub(crate) async fn show(Extension(v): SignedIn) -> PageResult {
    let filters = PageFilters::of(&v);
    let found = async { Row::list(&v, &filters.for_list(), Pages::wanted(&v)?).await };
    match found.await {
        Ok((rows, pagination)) => {
            let notice = if rows.is_empty() { event_without_webhooks(&v, &filters).await } else { None };
            page(&v, filters, rows, Pages::around(&v, &pagination), notice).await
        }
        Err(problem) => refused(&problem, page(&v, filters, vec![], Pages::default(), Some(problem.notice(&v))).await),
    }
}

/// The one case in which a webhook is nowhere to be found although its event was published.
async fn event_without_webhooks(v: &Viewer, filters: &PageFilters) -> Option<Notice> {
    let event_id: EventId = ["event_id", "q"].into_iter().find_map(|name| filters.text(name).parse().ok())?;
    let by_id = Filters { tenant_key: v.tenant_key(), event_id: Some(event_id.to_string()), ..Filters::default() };
    let event = v.api.events(v.caller(), &by_id, Paging::FIRST).await.ok()?.data.pop()?;
    if !v.api.webhooks(v.caller(), &by_id, Paging::FIRST).await.ok()?.data.is_empty() {
        return None;
    }
    let title = v.t("This event was recorded, but has no webhook", "Este evento foi registrado, mas não tem webhook");
    let cause = v.t(
        "No endpoint asked for its type, or for its application's events, at that time.",
        "Nenhum endpoint assinava esse tipo, ou os eventos dessa aplicação, naquele momento.",
    );
    let detail = format!("{} · {}. {cause}", event.event_type, v.clock.moment(&event.created_at));
    Some(Notice::new(Badge::new("info", "info", title), detail))
}

async fn page(v: &Viewer, filters: PageFilters, rows: Vec<Row>, pages: Pages, notice: Option<Notice>) -> PageResult {
    let choices = Choices::gather(v, &filters, &rows).await?;
    Ok(render(EventsPage { v, filters, choices, rows, pages, notice }))
}

impl EventsPage<'_> {
    /// Across all tenants, only an operator starts jobs.
    fn may_start_jobs(&self) -> bool {
        self.v.may_replay() && (self.v.tenant.is_some() || self.v.may_operate())
    }

    fn has_ticks(&self) -> bool {
        self.may_start_jobs()
    }
}

impl Row {
    pub async fn list(v: &Viewer, filters: &Filters, paging: Paging) -> Result<(Vec<Self>, Pagination), Problem> {
        let (page, matches) = v.api.search_webhooks(v.caller(), filters, paging).await?;
        let webhooks = page.data.into_iter().map(|stored| stored.value).collect();
        Ok((Self::of(v, webhooks, matches).await?, page.pagination))
    }

    pub async fn of(v: &Viewer, webhooks: Vec<Webhook>, mut matches: Vec<Match>) -> Result<Vec<Self>, Problem> {
        let (keys, endpoints): (Vec<_>, Vec<_>) = webhooks.iter().map(|it| (it.webhook_key, it.endpoint_key)).unzip();
        let labels = v.api.endpoint_labels(v.caller(), &endpoints).await?;
        let stages = v.api.stopped_before_request(v.caller(), &keys).await?;
        let row = |webhook: Webhook| {
            let place =
                matches.iter().position(|it| it.webhook_key == webhook.webhook_key).map(|at| matches.remove(at));
            let stopped_at = stages.get(&webhook.webhook_key).copied();
            Some(Self { endpoint: labels.get(&webhook.endpoint_key)?.clone(), place, stopped_at, webhook })
        };
        Ok(webhooks.into_iter().filter_map(row).collect())
    }
}

impl Choices {
    async fn gather(v: &Viewer, filters: &PageFilters, rows: &[Row]) -> Result<Self, Problem> {
        let wanted = EndpointFilters { tenant_key: v.tenant_key(), ..EndpointFilters::default() };
        let endpoints = v.api.endpoints(v.caller(), &wanted, Paging::FIRST).await?.data;
        let catalogue = v.api.event_type_names(v.caller()).await?;
        let webhooks = || rows.iter().map(|row| &row.webhook);

        let mut keys: Vec<_> = endpoints.iter().map(|endpoint| endpoint.endpoint_key).collect();
        keys.extend(webhooks().map(|webhook| webhook.endpoint_key).chain(filters.text("endpoint_key").parse().ok()));
        let labels = v.api.endpoint_labels(v.caller(), &keys).await?;
        let mut named: Vec<_> = labels.iter().map(|(key, label)| (key.to_string(), option_text(v, label))).collect();
        named.sort_by_cached_key(|(key, text)| (text.to_lowercase(), key.clone()));

        let mut statuses: Vec<_> =
            Status::ALL.iter().map(|status| (status.to_string(), v.status(status).text)).collect();
        statuses.push((MISSED.to_owned(), v.t("Failed or pending retry", "Falhou ou aguarda reenvio").to_owned()));
        let client_ids = webhooks().map(|webhook| webhook.client_id).chain(endpoints.iter().map(|e| e.client_id));
        let listed_types = webhooks().map(|webhook| webhook.event_type.clone());
        Ok(Self {
            statuses: including(statuses, filters.text("status"), &v.statuses(filters.text("status"))),
            endpoints: including(named, filters.text("endpoint_key"), filters.text("endpoint_key")),
            event_types: catalogue.into_iter().take(500).chain(listed_types).collect(),
            client_ids: client_ids.flatten().map(|id| id.to_string()).collect(),
            item_ids: webhooks().filter_map(|webhook| webhook.item_id.clone()).collect(),
        })
    }
}

/// The statuses that a replay takes.
pub(crate) const MISSED: &str = "failed,pending_shipment";

fn option_text(v: &Viewer, label: &EndpointLabel) -> String {
    let name: String = label.name().chars().take(80).collect();
    if v.tenant.is_some() { name } else { format!("{} · {name}", label.tenant_name) }
}

/// A filter that came in the address must show, and must survive the next search.
fn including(mut choices: Vec<(String, String)>, chosen: &str, text: &str) -> Vec<(String, String)> {
    if !chosen.is_empty() && choices.iter().all(|(value, _)| value != chosen) {
        choices.push((chosen.to_owned(), text.to_owned()));
    }
    choices
}
