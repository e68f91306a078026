use carteiro_testkit::{Api, Authority, Fields, Identity, Receiver, Scene, Servers, Stack};
use serde_json::{Value, json};

async fn test_outcome(api: &Api, endpoint_path: &str) -> String {
    api.post(&format!("{endpoint_path}/test"), Value::Null).await.expect(200).text("outcome").to_owned()
}

fn certificate(identity: &Identity) -> Value {
    json!({"client_certificate": {"certificate_pem": identity.certificate_pem, "private_key_pem": identity.private_key_pem}})
}

#[tokio::test]
async fn ca_file_vouches_for_its_own_certificates_under_their_own_names() {
    let ours = Authority::generate();
    let scene = Scene::with(&[("ca_file", ours.file())], json!({}), Receiver::tls(&ours.loopback(), None).await).await;
    assert_eq!(test_outcome(&scene.api, &scene.endpoint.path).await, "success");

    for identity in [Authority::generate().loopback(), ours.issue(&["another.test"])] {
        let impostor = Receiver::tls(&identity, None).await;
        let endpoint = scene.api.endpoint(&scene.tenant, &impostor.url(), json!({})).await;
        assert_eq!((test_outcome(&scene.api, &endpoint.path).await.as_str(), impostor.count()), ("tls", 0));
    }
    let untold = scene.stack.api().await;
    assert_eq!(test_outcome(&untold.api(), &scene.endpoint.path).await, "tls");
}

#[tokio::test]
async fn a_client_certificate_is_shown_by_its_own_endpoint_alone_and_never_read_back() {
    let (servers, clients) = (Authority::generate(), Authority::generate());
    let (receiver, identity) = (Receiver::tls(&servers.loopback(), Some(&clients)).await, clients.issue(&["acme"]));
    let scene = Scene::with(&[("ca_file", servers.file())], certificate(&identity), receiver).await;
    let (api, path) = (&scene.api, &scene.endpoint.path);

    assert_eq!(test_outcome(api, path).await, "success");
    let neighbour = api.endpoint(&api.tenant().await, &scene.receiver.url(), json!({})).await;
    assert_eq!(test_outcome(api, &neighbour.path).await, "tls", "it must not ride on the open connection");

    let key = identity.private_key_pem.lines().nth(1).unwrap();
    for text in [api.get(path).await.text, api.get("/v1/audit").await.text, scene.stack.dump().await] {
        assert!(!text.contains(key) && !text.contains(&hex::encode(key)));
    }
    let mismatched = Identity { private_key_pem: clients.issue(&["other"]).private_key_pem, ..identity.clone() };
    api.patch(path, certificate(&mismatched)).await.expect_error(400, "client_certificate");
    api.patch(path, certificate(&Authority::generate().issue(&["acme"]))).await.expect(200);
    assert_eq!((test_outcome(api, path).await.as_str(), scene.receiver.count()), ("tls", 1));
}

#[tokio::test]
async fn postgres_and_rabbitmq_are_reached_over_tls_and_only_with_a_trusted_certificate() {
    let (stack, receiver) = (Stack::on(Servers::shared_over_tls()).await, Receiver::start(200).await);
    // Without the sweep, only RabbitMQ can tell the worker of the event.
    let command = |name| stack.command(&[name]).set("ca_file", Servers::ca_file()).set("sweep_interval", "0s");
    command("migrate").run().await.expect(0);
    let (server, worker) = tokio::join!(command("api").start(), command("worker").start());
    tokio::join!(server.wait_for_broker(), worker.wait_for_broker());
    let (api, tenant) = (server.api(), server.api().tenant().await);
    api.endpoint(&tenant, &receiver.url(), json!({})).await;

    api.asynchronous().publish(&tenant, json!({})).await.expect(202);

    receiver.wait_for(1).await;
    let sessions = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
    assert!(stack.sql().await.query_one(sessions, &[]).await.unwrap().get::<_, bool>(0));

    let stranger = Authority::generate();
    let refused = command("doctor").set("ca_file", stranger.file()).run().await;
    let report = format!("{}{}", refused.stdout, refused.stderr);
    let blames_the_certificate =
        |server| report.lines().any(|line| line.contains(server) && line.contains("certificate"));
    assert!(
        refused.code != Some(0) && blames_the_certificate("Postgres") && blames_the_certificate("RabbitMQ"),
        "{report}"
    );
}
