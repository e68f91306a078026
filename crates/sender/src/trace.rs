//! Spans. They have a target of their own, which is switched off unless traces are exported, and then cost nothing.

use std::collections::HashMap;

use opentelemetry::trace::TraceContextExt;
use opentelemetry::{Context, global};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub const TARGET: &str = "carteiro_trace";

/// Makes a new span continue the trace of a `traceparent`, if there is one, and gives its logs the trace's id.
pub fn continue_trace(span: &Span, traceparent: Option<&str>) {
    if span.is_disabled() {
        return;
    }
    if let Some(traceparent) = traceparent {
        let _ = span.set_parent(context_of(traceparent));
    }
    span.record("trace_id", span.context().span().span_context().trace_id().to_string());
}

/// Makes a new span, in a trace of its own, point back at the trace of a `traceparent`.
pub(crate) fn link_to(span: &Span, traceparent: Option<&str>) {
    if let Some(traceparent) = traceparent.filter(|_| !span.is_disabled()) {
        span.add_link(context_of(traceparent).span().span_context().clone());
    }
}

pub fn traceparent(span: &Span) -> Option<String> {
    if span.is_disabled() {
        return None;
    }
    let mut carrier = HashMap::new();
    global::get_text_map_propagator(|propagator| propagator.inject_context(&span.context(), &mut carrier));
    carrier.remove("traceparent")
}

fn context_of(traceparent: &str) -> Context {
    let carrier = HashMap::from([("traceparent".to_owned(), traceparent.to_owned())]);
    global::get_text_map_propagator(|propagator| propagator.extract_with_context(&Context::new(), &carrier))
}
