//! The readable reference. It is one page with no script, and loads nothing else.

use std::sync::LazyLock;

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use http::header::CONTENT_SECURITY_POLICY;
use serde_json::Value;

use crate::http_layer::operation::Operation;
use crate::{Error, Fault, route_table};

#[derive(Template)]
#[template(path = "reference.html")]
struct Reference {
    sections: Vec<(&'static str, Vec<Route>)>,
    objects: Vec<Object>,
    errors: Vec<Error>,
}

struct Route {
    id: &'static str,
    method: String,
    path: String,
    summary: &'static str,
    description: String,
    parameters: Vec<Field>,
    curl: String,
    request: Option<Example>,
    answers: Vec<(String, String, Option<Example>)>,
    /// Each status with its codes.
    refusals: Vec<(String, Vec<String>)>,
}

struct Example {
    object: String,
    json: String,
}

struct Object {
    name: String,
    description: String,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    kind: String,
    required: bool,
    description: String,
}

pub(crate) async fn reference() -> Response {
    static PAGE: LazyLock<Result<String, Error>> =
        LazyLock::new(|| Reference::of(&super::build()).render().map_err(Error::internal));
    let policy = [(CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'")];
    PAGE.as_deref().map(|page| (policy, Html(page))).map_err(Clone::clone).into_response()
}

impl Reference {
    fn of(document: &Value) -> Self {
        let schemas = &document["components"]["schemas"];
        let routes = |operations: Vec<_>| operations.iter().map(|operation| Route::of(operation, document)).collect();
        let object = |(name, schema): (&String, &Value)| Object {
            name: name.clone(),
            description: text(&schema["description"]),
            fields: fields(schema, schemas),
        };
        let mut faults = Fault::ALL.to_vec();
        faults.sort_by_key(|fault| (fault.status(), fault.code()));
        Self {
            sections: route_table::operations()
                .into_iter()
                .map(|(heading, operations)| (heading, routes(operations)))
                .collect(),
            objects: members(schemas).map(object).filter(|object| !object.fields.is_empty()).collect(),
            errors: faults.into_iter().map(Into::into).collect(),
        }
    }
}

impl Route {
    fn of(operation: &Operation, document: &Value) -> Self {
        let (method, path) = (operation.method.to_string(), operation.path.replace('*', ""));
        let described = &document["paths"][&path][method.to_ascii_lowercase()];
        let (answers, refusals): (Vec<_>, Vec<_>) =
            members(&described["responses"]).partition(|(status, _)| status.starts_with('2'));
        let parameter = |parameter: &Value| Field {
            name: text(&parameter["name"]),
            kind: format!("{}, in the {}", kind(&parameter["schema"], document), text(&parameter["in"])),
            required: parameter["required"] == true,
            description: text(&parameter["description"]),
        };
        let codes = |refusal: &Value| {
            members(&refusal["content"]["application/json"]["examples"]).map(|(code, _)| code.clone()).collect()
        };
        Self {
            curl: super::curl::command(operation, described),
            id: operation.id,
            method,
            path,
            summary: operation.summary,
            description: text(&described["description"]),
            parameters: items(&described["parameters"]).map(parameter).collect(),
            request: Example::of(&described["requestBody"]),
            answers: answers
                .iter()
                .map(|&(status, answer)| (status.clone(), text(&answer["description"]), Example::of(answer)))
                .collect(),
            refusals: refusals.iter().map(|&(status, refusal)| (status.clone(), codes(refusal))).collect(),
        }
    }
}

impl Example {
    fn of(body: &Value) -> Option<Self> {
        let content = &body["content"]["application/json"];
        Some(Self { object: linked(&content["schema"])?.to_owned(), json: format!("{:#}", content["example"]) })
    }
}

/// Required ones first.
fn fields(schema: &Value, schemas: &Value) -> Vec<Field> {
    let schema = linked(schema).map_or(schema, |name| &schemas[name]);
    let own = members(&schema["properties"]).map(|(name, property)| Field {
        name: name.clone(),
        kind: kind(property, schemas),
        required: items(&schema["required"]).any(|required| required == name),
        description: [property]
            .into_iter()
            .chain(items(&property["oneOf"]))
            .map(|part| text(&part["description"]))
            .collect(),
    });
    let mut fields: Vec<_> = items(&schema["allOf"]).flat_map(|part| fields(part, schemas)).chain(own).collect();
    fields.sort_by_key(|field| !field.required);
    fields
}

fn kind(schema: &Value, schemas: &Value) -> String {
    if let Some(name) = linked(schema) {
        return if fields(schema, schemas).is_empty() { kind(&schemas[name], schemas) } else { name.to_owned() };
    }
    let word = |word: &Value| match (word.as_str().unwrap_or_default(), schema["format"].as_str()) {
        ("array", _) => format!("array of {}", kind(&schema["items"], schemas)),
        ("string", Some(format)) => format.to_owned(),
        (word, _) => word.to_owned(),
    };
    let choices: Vec<_> = match (&schema["enum"], &schema["oneOf"], &schema["type"]) {
        (Value::Array(words), ..) => words.iter().map(Value::to_string).collect(),
        (_, Value::Array(parts), _) => parts.iter().map(|part| kind(part, schemas)).collect(),
        (.., Value::Array(words)) => words.iter().map(word).collect(),
        (.., one) => vec![word(one)],
    };
    choices.join(" or ")
}

/// Text, then code, then text, and so on.
fn spans(text: &str) -> impl Iterator<Item = (bool, &str)> {
    text.split('`').enumerate().map(|(index, span)| (index % 2 == 1, span))
}

fn linked(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
