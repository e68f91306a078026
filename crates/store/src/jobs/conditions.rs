//! Which webhooks a job may change, as conditions on `webhooks w`.

use carteiro_postgres::all;

use crate::history::Filter;

pub(super) const UNFINISHED: &str = "w.state = 'unfinished'";

/// A condition on `webhooks w`.
pub(super) fn cancellable(filter: &Filter) -> String {
    format!("{UNFINISHED} AND {}", has_status(filter))
}

/// Of `webhooks w`, as `Schedule::has_expired` says too.
pub(crate) const IS_EXPIRED: &str = "
    (now() - w.created_at > (SELECT make_interval(secs => (rules -> 'overrides' -> w.event_type ->> 'expires_after_seconds')::int)
                             FROM carteiro.profiles WHERE name = w.profile)) IS TRUE";

/// A condition on `webhooks w` that a replay does not skip it, unless it is in an attempt.
pub(super) fn replayable(filter: &Filter) -> String {
    format!(
        "{} AND coalesce(w.failure_reason, 'exhausted') = 'exhausted' AND NOT ({IS_EXPIRED})
         AND (SELECT deleted_at IS NULL FROM carteiro.endpoints WHERE id = w.endpoint_id)
         AND (SELECT withdrawn IS NULL FROM carteiro.events WHERE id = w.event)",
        has_status(filter)
    )
}

/// The filter's statuses, as a condition on `webhooks w`. It reads the queue only where it must.
fn has_status(filter: &Filter) -> String {
    let words: Vec<_> = filter.statuses.iter().map(|status| status.as_str()).collect();
    let status = crate::history::columns::STATUS
        .replace("q.due_at", "(SELECT due_at FROM carteiro.queue WHERE webhook_id = w.id)");
    all([(!words.is_empty()).then(|| format!("{status} IN ('{}')", words.join("', '")))])
}
