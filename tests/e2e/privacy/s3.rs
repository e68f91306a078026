//! The archive on a real S3 server: SeaweedFS, which `make test-s3` installs.

use std::process::Stdio;

use carteiro_testkit::{Api, ClosedPort, Command, Fields, Proxy, Receiver, Stack, column, http, until};
use serde_json::json;
use tokio::process::Child;

use super::analyst::{archived, ask, events_in_postgres, wait_until_left};

/// With an empty bucket named `events`, and the address of its S3 service.
async fn seaweed(folder: &std::path::Path) -> (Child, String) {
    let identity =
        json!({"name": "test", "credentials": [{"accessKey": "access", "secretKey": "secret"}], "actions": ["Admin"]});
    std::fs::write(folder.join("s3.json"), json!({"identities": [identity]}).to_string()).unwrap();
    let services = ["master.port", "volume.port", "filer.port", "s3.port"];
    let ports =
        services.map(|_| [ClosedPort::reserve(), ClosedPort::reserve()]).map(|pair| pair.map(|it| it.address().port()));
    let mut weed =
        tokio::process::Command::new(Command::binary().ancestors().nth(2).unwrap().join("tmp/seaweedfs/bin/weed"));
    weed.args([
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3",
        "-s3.config=s3.json",
        "-s3.port.iceberg=0",
    ]);
    weed.args(["-master.telemetry=false", "-master.volumeSizeLimitMB=16", "-volume.max=50", "-volume.minFreeSpace=0"]);
    for (service, [port, grpc]) in services.iter().zip(ports) {
        weed.args([format!("-{service}={port}"), format!("-{service}.grpc={grpc}")]);
    }
    let weed = weed.current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let [filer, s3] = [2, 3].map(|service| format!("http://127.0.0.1:{}", ports[service][0]));
    let bucket = format!("{filer}/buckets/events/");
    until("the bucket", async || http().post(&bucket).send().await.is_ok_and(|it| it.status().is_success())).await;
    until("the S3 service", async || http().get(&s3).send().await.is_ok()).await;
    (weed, s3)
}

#[tokio::test]
#[ignore = "needs SeaweedFS: run `make test-s3`"]
async fn on_s3_events_wait_out_an_outage_and_are_then_archived_found_redacted_and_erased() {
    let folder = tempfile::tempdir().unwrap();
    let ((_weed, s3), stack, receiver) = tokio::join!(seaweed(folder.path()), Stack::new(), Receiver::start(200));
    let proxy = Proxy::to(&s3).await;
    let server = stack
        .command(&["serve"])
        .set("archive_url", "s3://events/carteiro")
        .set("archive_interval", "1s")
        .set("retention", "1s");
    let server = server.env("AWS_ACCESS_KEY_ID", "access").env("AWS_SECRET_ACCESS_KEY", "secret");
    let server = server.env("AWS_ENDPOINT_URL", proxy.url().trim_end_matches('/')).start().await;
    let api = server.api();
    let (tenant, other) = (&api.tenant().await, &api.tenant().await);
    api.endpoint(tenant, &receiver.url(), json!({})).await;
    api.publish(other, json!({})).await.expect(201);
    wait_until_left(&stack, 0).await;

    let doctor = server.command().with_arguments(&["doctor"]).run().await.expect(0);
    assert!(doctor.stdout.contains("replaced and deleted"), "{doctor:?}");

    proxy.refuse();
    let events = ["ana", "maria", "rui"].map(|name| Api::event(tenant, json!({"item_id": name})));
    let published = api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
    receiver.wait_for(3).await;
    until("the alarm", async || server.metrics().await.sum("carteiro_archive_unreadable", &[]) == 1.0).await;
    ask(&api, &[]).await.expect_error(503, "archive");
    assert_eq!(events_in_postgres(&stack).await, 3);
    proxy.restore();
    wait_until_left(&stack, 0).await;
    assert_eq!(
        column(&archived(&api, &[]).await, "item_id"),
        [json!("rui"), json!("maria"), json!("ana"), json!(null)]
    );

    api.delete(&format!("/v1/events/{}?tenant_key={tenant}", published["data"][0].text("event_id"))).await.expect(204);
    api.delete(&format!("/v1/tenants/{other}")).await.expect(204);
    api.command(&["redact", "--tenant", tenant, "--item-id", "maria"]).run().await.expect(0);
    let left = archived(&api, &[]).await;
    assert_eq!((column(&left, "item_id"), &left[1]["event_data"]), (vec![json!("rui"), json!(null)], &json!({})));
}
