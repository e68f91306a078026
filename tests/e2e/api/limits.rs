//! Each stated limit: what is at it passes, and what is past it gets a refusal that states it.

use carteiro_testkit::{Api, Fields, Receiver, Scene, until};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::shared_connections::waiting_for_locks;

const MIB: usize = 1 << 20;

fn data_of_size(bytes: usize) -> Value {
    json!({"event_data": {"a": "x".repeat(bytes - r#"{"a":""}"#.len())}})
}

fn data_of_depth(levels: usize) -> Value {
    json!({"event_data": (1..levels).fold(json!({"brackets": "[[{{"}), |inner, _| json!({"a": inner}))})
}

#[tokio::test]
async fn event_data_may_be_one_mebibyte_and_sixty_four_levels_deep() {
    let scene = Scene::with_gaps(&[], Receiver::start(200).await).await;
    scene.api.publish(&scene.tenant, data_of_size(MIB + 1)).await.expect_error(413, "1 MiB");
    scene.api.publish(&scene.tenant, data_of_size(3 * MIB)).await.expect_error(413, "MiB");
    scene.api.publish(&scene.tenant, data_of_depth(65)).await.expect_error(400, "64");
    assert!(scene.api.webhooks(&[]).await.is_empty());

    for event in [data_of_size(MIB), data_of_depth(64)] {
        scene.publish_with(event.clone()).await;
        assert!(scene.receiver.requests().last().unwrap().json()["event_data"] == event["event_data"]);
    }
}

#[tokio::test]
async fn a_chunked_body_has_the_same_limit() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for (size, status) in [(100, 201), (MIB, 201), (3 * MIB, 413)] {
        let (url, key) = (&scene.api.url, scene.api.bearer());
        let mut request = format!(
            "POST /v1/events HTTP/1.1\r\nhost: carteiro\r\nauthorization: Bearer {key}\r\n\
             content-type: application/json\r\ntransfer-encoding: chunked\r\n\r\n"
        );
        let body = Api::event(&scene.tenant, data_of_size(size)).to_string();
        for chunk in body.as_bytes().chunks(5000).chain([&[][..]]) {
            request += &format!("{:x}\r\n{}\r\n", chunk.len(), str::from_utf8(chunk).unwrap());
        }
        let mut stream = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut answer = [0; 12];
        stream.read_exact(&mut answer).await.unwrap();
        assert_eq!(str::from_utf8(&answer).unwrap(), format!("HTTP/1.1 {status}"));
    }
    assert_eq!(scene.receiver.count(), 2);
}

#[tokio::test]
async fn a_batch_may_hold_a_thousand_events_and_sixteen_mebibytes() {
    let scene = Scene::with(&[], json!({"event_types": ["none"]}), Receiver::start(200).await).await;
    let post = async |fields, count| {
        let events = vec![Api::event(&scene.tenant, fields).to_string(); count].join(",");
        scene.api.post_raw("/v1/events/batch", format!(r#"{{"events":[{events}]}}"#)).await
    };

    let error = post(json!({}), 1001).await.expect_error(400, "");
    assert!(error.text("description").replace(',', "").contains("1000"), "{error}");
    post(data_of_size(MIB), 16).await.expect_error(413, "16 MiB");
    assert_eq!(scene.api.get("/v1/events").await.expect(200)["data"], json!([]));
    post(data_of_size(MIB - 200), 16).await.expect(202);
}

#[tokio::test]
async fn a_name_may_have_255_characters() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (event, tenant) = (Api::event(&scene.tenant, json!({})), json!({"name": "Acme"}));
    for (path, body, field) in [
        ("/v1/events", &event, "event_type"),
        ("/v1/events", &event, "item_id"),
        ("/v1/tenants", &tenant, "name"),
        ("/v1/tenants", &tenant, "alias"),
    ] {
        let mut body = body.clone();
        body[field] = "ç".repeat(256).into();
        scene.api.post(path, body.clone()).await.expect_error(400, "255");
        body[field] = "ç".repeat(255).into();
        scene.api.post(path, body).await.expect(201);
    }
}

#[tokio::test]
async fn an_endpoint_may_have_a_url_of_2048_characters_and_twenty_headers_of_8_kib() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let url = |length: usize| json!({"url": format!("{:x<length$}", scene.receiver.url())});
    let headers = |count, length| {
        let headers: Map<_, _> = (0..count).map(|n| (format!("x-{n:02}"), "v".repeat(length).into())).collect();
        json!({"headers": headers})
    };

    for (change, limit) in [(url(2049), "2048"), (headers(21, 1), "20"), (headers(2, 4200), "8 KiB")] {
        let error = scene.api.patch(&scene.endpoint.path, change).await.expect_error(400, "");
        assert!(error.text("description").replace(',', "").contains(limit), "{error}");
    }
    for change in [url(2048), headers(20, 400)] {
        scene.api.patch(&scene.endpoint.path, change).await.expect(200);
    }
    assert_eq!(scene.publish_with(json!({})).await["status"], "sent");
    assert_eq!(scene.receiver.requests()[0].header("x-19").map(str::len), Some(400));
}

#[tokio::test]
async fn a_tenant_may_have_a_hundred_endpoints_even_if_they_are_created_at_once() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let create = || scene.api.post("/v1/endpoints", json!({"tenant_key": scene.tenant, "url": scene.receiver.url()}));
    for _ in 1..95 {
        create().await.expect(201);
    }

    let answers = futures_util::future::join_all((0..10).map(|_| create())).await;

    let refused: Vec<_> = answers.into_iter().filter(|answer| answer.status != 201).collect();
    assert_eq!(refused.len(), 5);
    for answer in refused {
        answer.expect_error(400, "100");
    }
    scene.api.delete(&scene.endpoint.path).await.expect(204);
    create().await.expect(201);
    assert_eq!(scene.api.publish(&scene.tenant, json!({})).await.expect(201).list("webhooks").len(), 100);
    scene.receiver.wait_for(100).await;
}

#[tokio::test]
async fn a_list_is_refused_at_its_first_entry_past_the_limit() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for (path, start, field, most) in [
        ("/v1/events", r#"{"channels":["#, "channels", 10),
        ("/v1/events/batch", r#"{"events":[{"channels":["#, "events[0].channels", 10),
        ("/v1/replays", r#"{"webhook_keys":["#, "webhook_keys", 1000),
        ("/v1/keys", r#"{"tenant_keys":["#, "tenant_keys", 1000),
        ("/v1/endpoints", r#"{"channels":["#, "channels", 1000),
        ("/v1/tenants", r#"{"notice_emails":["#, "notice_emails", 1000),
    ] {
        let with = |entries| format!("{start}{}what follows is not JSON", r#""a","#.repeat(entries));
        scene.api.post_raw(path, with(most)).await.expect_error(400, "not valid JSON");
        scene.api.post_raw(path, with(most + 1)).await.expect_error(400, &format!("{field} must have at most {most}"));
    }
}

#[tokio::test]
async fn a_map_is_refused_past_a_thousand_entries_in_any_body_but_an_events_data_is_not() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let entries: String = (0..1001).map(|number| format!(r#""x-{number}":"a","#)).collect();
    let body = format!(r#"{{"headers":{{{entries}what follows is not JSON"#);

    scene.api.post_raw("/v1/endpoints", body.clone()).await.expect_error(400, "headers must have at most 1000");
    let svix =
        scene.api.post_raw(&format!("/compat/svix/api/v1/app/{}/endpoint", scene.tenant), body).await.expect(422);
    assert!(svix["detail"][0].text("msg").contains("at most 1000"), "{svix}");
    scene.publish_with(json!({"event_data": {"numbers": vec![0; 5000]}})).await;
}

#[tokio::test]
async fn there_may_be_a_thousand_pauses_even_if_they_are_created_at_once() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let sql = scene.stack.sql().await;
    let fill = "INSERT INTO carteiro.pauses (pause_key, tenant_id, reason)
                SELECT gen_random_uuid(), id, 'a test' FROM carteiro.tenants, generate_series(1, 999)";
    sql.batch_execute(fill).await.unwrap();
    // The first to count the pauses then waits to write its audit entry, while the second begins.
    sql.batch_execute("BEGIN; LOCK TABLE carteiro.audit").await.unwrap();
    let create = || scene.api.post("/v1/pauses", json!({"tenant_key": scene.tenant, "reason": "a test"}));
    let let_both_go = async {
        until("both to wait", async || waiting_for_locks(&scene.stack).await == 2).await;
        sql.batch_execute("ROLLBACK").await.unwrap();
    };

    let (first, second, ()) = tokio::join!(create(), create(), let_both_go);

    assert_eq!((first.status.min(second.status), first.status.max(second.status)), (201, 409));
}
