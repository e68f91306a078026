//! Gzipped bodies, and data that is an array.

use std::io::Write;

use carteiro_testkit::{Api, Receiver, Scene};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn a_gzipped_publish_delivers_what_a_plain_one_would() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let api = scene.api.with_header("content-encoding", "GZip");
    let noise: String = (0..2000).map(|_| uuid::Uuid::new_v4().to_string()).collect();
    // Small, small until it is inflated, and large on the wire.
    for text in ["a".to_owned(), "a".repeat(1_000_000), noise] {
        let event = Api::event(&scene.tenant, json!({"event_data": {"text": text}})).to_string();
        let (start, end) = event.split_at(10);
        api.post_raw("/v1/events", [gzip(start), gzip(end)].concat()).await.expect(201);
        assert!(scene.receiver.requests().pop().unwrap().json()["event_data"]["text"] == text);
    }
    let batch = json!({"events": vec![Api::event(&scene.tenant, json!({})); 2]}).to_string();
    api.post_raw("/v1/events/batch", gzip(&batch)).await.expect(202);
    api.post_raw("/v1/events/batch", batch).await.expect(202);
    scene.receiver.wait_for(7).await;
}

#[tokio::test]
async fn a_gzipped_body_past_its_limit_or_damaged_is_refused_by_name() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let api = scene.api.with_header("content-encoding", "gzip");
    // The damage at its end would be a 400, so a 413 shows that inflating stopped at the limit.
    let gibibyte = [gzip(vec![b' '; 4 << 20]).repeat(256), b"damage".to_vec()].concat();
    for path in ["/v1/events", "/v1/events/batch"] {
        api.post_raw(path, gibibyte.clone()).await.expect_error(413, "MiB");
    }
    let event = gzip(Api::event(&scene.tenant, json!({})).to_string());
    api.post_raw("/v1/events", event[..event.len() - 1].to_vec()).await.expect_error(400, "not valid gzip");
    scene.api.post_raw("/v1/events", event).await.expect_error(400, "Content-Encoding must be gzip");
    let brotli = scene.api.with_header("content-encoding", "br");
    brotli.post_raw("/v1/events", vec![0x0b, 0x01]).await.expect_error(400, "Content-Encoding must be gzip");
    assert_eq!(scene.receiver.count(), 0);
}

#[tokio::test]
async fn an_array_arrives_as_written_in_every_envelope_and_is_found_as_sent() {
    const DATA: &str = r#"[1.10, {"b":"\u00e7"}]"#;
    let scene = Scene::start(Receiver::start(200).await).await;
    for (envelope, before) in
        [("raw", ""), ("nested", r#""event_data":"#), ("standard", r#""data":"#), ("flat", r#""data":"#)]
    {
        let profile = scene.api.profile(json!({"envelope": envelope})).await;
        scene.api.patch(&scene.endpoint.path, json!({"profile": profile})).await.expect(200);
        let publish = scene.api.command(&["publish", "--tenant", &scene.tenant, "--type", envelope, "--data", DATA]);
        assert!(publish.run().await.stdout.contains("sent"));
        let request = scene.receiver.requests().pop().unwrap();
        let ending = if envelope == "raw" { DATA.to_owned() } else { format!(",{before}{DATA}}}") };
        assert!(request.text().ends_with(&ending), "{}", request.text());
        let found = scene.api.webhooks(&[("event_type", envelope), ("q", request.text())]).await;
        assert_eq!(found[0]["webhook_data"], request.json());
    }
}

#[tokio::test]
async fn a_custom_content_type_and_user_agent_replace_ours() {
    let headers = json!({"Content-Type": "application/vnd.bank+json", "user-agent": "Acme/2"});
    let scene = Scene::with(&[], json!({"headers": headers}), Receiver::start(200).await).await;
    scene.publish().await;
    let sent = scene.receiver.requests().remove(0).headers;
    let values = |wanted| sent.iter().filter(|(name, _)| name == wanted).map(|(_, value)| value).collect::<Vec<_>>();
    assert_eq!([values("content-type"), values("user-agent")], [["application/vnd.bank+json"], ["Acme/2"]]);
}
