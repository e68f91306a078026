mod chart;

use askama::Template;
use axum::Extension;
use carteiro_api::model::{EndpointLabel, Rate};

use self::chart::{Bar, Chart, PERIODS, Period};
use crate::pages::{PageResult, SignedIn, render};
use crate::request::viewer::Viewer;
use crate::response::notice::Notice;
use crate::response::problem::Problem;
use crate::words::states::Badge;

const WORST: usize = 20;

#[derive(Template)]
#[template(path = "overview/page.html")]
struct OverviewPage<'a> {
    v: &'a Viewer,
    period: Period,
    chart: Chart,
    rows: Vec<(Rate, EndpointLabel)>,
    /// Why there are no rows.
    notice: Option<Notice>,
}

pub(crate) async fn show(Extension(v): SignedIn) -> PageResult {
    let period = PERIODS.into_iter().find(|period| period.name == v.query.text("period")).unwrap_or(PERIODS[1]);
    let tallies = v.api.tallies(v.caller(), v.tenant_key().as_deref(), period.start(&v.clock)).await?;
    let (chart, rows) = (Chart::new(period, &v.clock, &tallies), worst(&v, period).await);
    let notice = rows.as_ref().err().map(|problem| problem.notice(&v));
    Ok(render(OverviewPage { v: &v, period, chart, rows: rows.unwrap_or_default(), notice }))
}

async fn worst(v: &Viewer, period: Period) -> Result<Vec<(Rate, EndpointLabel)>, Problem> {
    let mut rates = v.api.rates(v.caller(), v.tenant_key().as_deref(), None, period.start(&v.clock)).await?;
    rates.truncate(WORST);
    let keys: Vec<_> = rates.iter().map(|rate| rate.endpoint_key).collect();
    let mut labels = v.api.endpoint_labels(v.caller(), &keys).await?;
    Ok(rates.into_iter().filter_map(|rate| labels.remove(&rate.endpoint_key).map(|label| (rate, label))).collect())
}

impl OverviewPage<'_> {
    fn success_rate(&self) -> String {
        self.v.language.share(self.chart.total.successes, self.chart.total.failures)
    }

    fn health(&self, rate: &Rate, label: &EndpointLabel) -> Option<Badge> {
        (label.disabled || rate.failing_since.is_some()).then(|| self.v.health_of(label.disabled, rate.failing_since))
    }

    fn answered_within(&self, percent: i64) -> String {
        let time = self.chart.answered_within(percent);
        time.map_or("–".to_owned(), |time| format!("≤\u{a0}{}", self.v.language.milliseconds(time)))
    }

    fn start_of(&self, bar: &Bar) -> String {
        format!("{}, {}", self.v.clock.day(&bar.start), self.v.clock.format(&bar.start, "%H:%M"))
    }
}
