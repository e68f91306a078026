//! `carteiro import svix`, from a stand-in that answers at once. Each application has one endpoint.

use std::time::Instant;

use anyhow::{Result, ensure};
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::rig::Rig;
use crate::table::Target;
use crate::{Options, Table};

const PAGE: usize = 250;

pub async fn run(options: &Options, table: &mut Table) -> Result<()> {
    let (rig, count) = (Rig::serve(options).await, options.count(10_000));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let from = format!("http://{}", listener.local_addr()?);
    let stand_in = tokio::spawn(axum::serve(listener, stand_in(count)).into_future());
    for title in ["Importing", "Importing again"] {
        let command = rig.server.api().command(&["import", "svix", "--from", &from]).env("SVIX_AUTH_TOKEN", "token");
        let (process, start) = (command.spawn(), Instant::now());
        while process.is_running() {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        process.wait().await.expect(0);
        table.add(format!("{title} {count} applications"), start.elapsed().as_secs_f64(), " s", Target::Under(300.0));
    }
    stand_in.abort();
    let endpoints: i64 = rig.sql.query_one("SELECT count(*) FROM carteiro.endpoints", &[]).await?.try_get(0)?;
    ensure!(endpoints as usize == count, "{endpoints} of {count} endpoints were imported");
    Ok(())
}

fn stand_in(count: usize) -> Router {
    let list = |data: Value| Json(json!({"data": data, "done": true}));
    let apps = move |Query(query): Query<Value>| async move {
        let start = query["iterator"].as_str().and_then(|text| text.parse().ok()).unwrap_or(0);
        let end = count.min(start + PAGE);
        let app = |n| json!({"id": format!("app_{n:027}"), "name": format!("Customer {n}"), "uid": format!("c{n}")});
        Json(json!({"data": Vec::from_iter((start..end).map(app)), "iterator": end.to_string(), "done": end == count}))
    };
    let endpoints = move |Path(app): Path<String>| async move {
        list(json!([{"id": app.replace("app_", "ep_"), "url": "http://127.0.0.1:9/hook"}]))
    };
    let part = async |Path((_, _, part)): Path<(String, String, String)>| match &*part {
        "secret" => Ok(Json(json!({"key": format!("whsec_{}", "a".repeat(32))}))),
        "headers" => Ok(Json(json!({"headers": {"X-Customer": "1"}, "sensitive": []}))),
        // It has no transformation, OAuth or certificates.
        _ => Err(StatusCode::NOT_FOUND),
    };
    Router::new()
        .route("/api/v1/event-type", get(move || async move { list(json!([])) }))
        .route("/api/v1/app", get(apps))
        .route("/api/v1/app/{app}/endpoint", get(endpoints))
        .route("/api/v1/app/{app}/endpoint/{endpoint}/{part}", get(part))
}
