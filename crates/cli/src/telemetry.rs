//! Logs on stderr, and traces over OTLP where the standard variables ask for them.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use carteiro_sender::trace::TARGET;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use rustls::ClientConfig;
use tracing::Metadata;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::{FilterExt, filter_fn};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{EnvFilter, Layer, fmt};

/// Dropping it exports the last spans, unless the collector makes that slow.
pub struct Telemetry(Option<SdkTracerProvider>);

/// `tls` has the roots that vouch for the collector.
pub fn start(tls: &ClientConfig) -> anyhow::Result<Telemetry> {
    start_with(tls, BoxMakeWriter::new(std::io::stderr), std::io::stderr().is_terminal())
}

/// The file is emptied first.
pub fn start_with_log_file(tls: &ClientConfig, path: &Path) -> anyhow::Result<Telemetry> {
    let file = std::fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    start_with(tls, BoxMakeWriter::new(file), false)
}

fn start_with(tls: &ClientConfig, log: BoxMakeWriter, is_terminal: bool) -> anyhow::Result<Telemetry> {
    let traces = traces_are_wanted().then(|| tracer_provider(tls)).transpose()?;
    let traced = traces.is_some();
    let logs = fmt::layer().with_writer(log);
    let logs = if is_terminal {
        logs.with_target(false).boxed()
    } else {
        logs.json().flatten_event(true).with_span_list(false).boxed()
    };
    let level = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    let is_span = |metadata: &Metadata<'_>| metadata.is_span() && metadata.target() == TARGET;
    let spans = traces.as_ref().map(|provider| {
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("carteiro"));
        layer.with_location(false).with_threads(false).with_filter(filter_fn(is_span))
    });
    // Libraries log queries' parameters, frames and URLs, so none is heard at any level.
    let ours =
        filter_fn(move |metadata| metadata.target().starts_with("carteiro") && (traced || metadata.target() != TARGET));
    let subscriber =
        tracing_subscriber::registry().with(logs.with_filter(level.or(filter_fn(is_span)))).with(spans).with(ours);
    tracing::subscriber::set_global_default(subscriber)?;
    Ok(Telemetry(traces))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

fn traces_are_wanted() -> bool {
    let endpoint = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(variable("OTEL_EXPORTER_OTLP_ENDPOINT"));
    let asked = variable("OTEL_TRACES_EXPORTER")
        .map_or(endpoint.is_some(), |names| names.split(',').any(|name| name.trim() == "otlp"));
    asked && variable("OTEL_SDK_DISABLED").as_deref() != Some("true")
}

fn tracer_provider(tls: &ClientConfig) -> anyhow::Result<SdkTracerProvider> {
    let protocol = variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL").or(variable("OTEL_EXPORTER_OTLP_PROTOCOL"));
    ensure!(protocol.is_none_or(|name| name == "http/protobuf"), "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf");
    let exporter = SpanExporter::builder().with_http().with_http_client(crate::collector::client(tls)?);
    let exporter = exporter.build().context("the OTEL_EXPORTER_OTLP_* variables are not valid")?;
    let named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
    let resource = if named { Resource::builder() } else { Resource::builder().with_service_name("carteiro") };
    opentelemetry::global::set_text_map_propagator(TraceContextPropagator::new());
    // The exporter has its own thread and a bounded queue, so a dead collector costs only its spans.
    Ok(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build()).build())
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(provider) = &self.0 {
            let _ = provider.shutdown_with_timeout(Duration::from_secs(2));
        }
    }
}
