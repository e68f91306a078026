mod chart;

use askama::Template;
use axum::Extension;
use carteiro_store::history::Paging;

use self::chart::{Bar, Chart, PERIODS, Period};
use super::endpoints::Row;
use super::{Outcome, SignedIn, render};
use crate::viewer::Viewer;

const MOST_FAILING: u32 = 20;

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    v: &'a Viewer,
    period: Period,
    chart: Chart,
    failing: Vec<Row>,
    more_are_failing: bool,
}

pub(crate) async fn show(Extension(v): SignedIn) -> Outcome {
    let period = PERIODS.into_iter().find(|period| period.name == v.query.text("period")).unwrap_or(PERIODS[1]);
    let tallies = v.api.tallies(v.caller(), v.tenant_key().as_deref(), period.start(&v.clock)).await?;
    let (failing, pagination) = Row::list(&v, true, Paging::Cursor { after: None, size: MOST_FAILING }).await?;
    let chart = Chart::new(period, &v.clock, &tallies);
    Ok(render(OverviewPage { v: &v, period, chart, failing, more_are_failing: pagination.next_cursor.is_some() }))
}

impl OverviewPage<'_> {
    /// Rounded down, so that 100% means no failure.
    fn success_rate(&self) -> String {
        let total = &self.chart.total;
        let per_mille = (total.successes * 1000).checked_div(total.successes + total.failures);
        per_mille.map_or("–".to_owned(), |rate| format!("{}%", self.v.language.decimal(rate as f64 / 10.0)))
    }

    fn answered_within(&self, percent: i64) -> String {
        let time = self.chart.answered_within(percent);
        time.map_or("–".to_owned(), |time| format!("≤\u{a0}{}", self.v.language.milliseconds(time)))
    }

    fn start_of(&self, bar: &Bar) -> String {
        format!("{}, {}", self.v.clock.day(&bar.start), self.v.clock.format(&bar.start, "%H:%M"))
    }
}
