//! A route as a command that is safe to paste.
//!
//! What the reader must fill in is a variable of the shell. A command that changes something that exists names it by a
//! variable of its own, such as `ENDPOINT_KEY_TO_DELETE`, and the shell refuses to run it while that is unset.

use http::Method;
use serde_json::Value;

use crate::http_layer::operation::Operation;

/// `described` is the route in OpenAPI's terms.
pub(super) fn command(operation: &Operation, described: &Value) -> String {
    let example = described["requestBody"]["content"]["application/json"].get("example");
    let method = if operation.method == Method::GET { String::new() } else { format!("-X {} ", operation.method) };
    let mut lines = vec![format!(r#"curl {method}"$CARTEIRO_URL{}""#, address(operation, described, example))];
    let security = &described["security"][0];
    lines.extend(security.get("key").map(|_| r#"-H "Authorization: Bearer $CARTEIRO_KEY""#.to_owned()));
    lines.extend(security.get("pluggyToken").map(|_| r#"-H "X-API-KEY: $API_KEY""#.to_owned()));
    if let Some(example) = example {
        lines.push("-H 'Content-Type: application/json'".to_owned());
        lines.push(format!("-d '{}'", body(example)));
    }
    lines.join(" \\\n  ")
}

/// The path, and the parameters of the query that are required or that say what changes.
fn address(operation: &Operation, described: &Value, example: Option<&Value>) -> String {
    let only_reads = operation.method == Method::GET
        || (operation.method == Method::POST && !operation.is_repeatable)
        || example.is_some_and(|example| example["dry_run"] == true);
    let verb = operation.summary.split([' ', ',']).next().unwrap_or_default().to_ascii_uppercase();
    let variable = |name: &str, names_what_changes: bool| {
        let name = name.trim_start_matches('*').to_ascii_uppercase();
        if names_what_changes { format!("${{{name}_TO_{verb}:?}}") } else { format!("${name}") }
    };
    let changes_by_query = !only_reads && example.is_none() && !operation.path.contains('{');

    let piece =
        |(index, piece): (usize, &str)| if index % 2 == 1 { variable(piece, !only_reads) } else { piece.to_owned() };
    let path: String = operation.path.split(['{', '}']).enumerate().map(piece).collect();
    let parameters = described["parameters"].as_array().into_iter().flatten();
    let required = parameters.filter(|it| it["in"] == "query" && (it["required"] == true || changes_by_query));
    let query: Vec<_> = required
        .filter_map(|it| it["name"].as_str())
        .map(|name| format!("{name}={}", variable(name, changes_by_query)))
        .collect();
    if query.is_empty() { path } else { format!("{path}?{}", query.join("&")) }
}

/// Values in `examples.json`, and what the shell puts in their place.
const VARIABLES: [(&str, &str, &str); 3] = [
    ("tenant_key", "acme", "$TENANT_KEY"),
    ("url", "https://example.com/webhooks", "${RECEIVER_URL:-https://example.com/webhooks}"),
    ("event_type", "example.to_pause", "${EVENT_TYPE_TO_PAUSE:?}"),
];

/// To go between single quotes.
fn body(example: &Value) -> String {
    let mut text = format!("{example:#}").replace('\'', r"'\''");
    for (field, value, variable) in VARIABLES {
        text = text.replace(&format!(r#""{field}": "{value}""#), &format!(r#""{field}": "'"{variable}"'""#));
    }
    text
}
