//! The client against a stand-in for the API, which can answer what a real one does only under stress.

use std::time::Duration;

use carteiro_testkit::{Api, ClosedPort, Command, Receiver, Reply};
use serde_json::json;

const PUBLISH: [&str; 7] = ["publish", "--tenant", "acme", "--type", "t", "--data", "{}"];

fn client_of(server: &Receiver) -> Api {
    Api::new(&format!("http://{}", server.address())).with_key("key")
}

fn refusal(status: u16, description: &str) -> Reply {
    Reply::status(status).body(json!({"description": description, "code": "X"}).to_string())
}

#[tokio::test]
async fn a_busy_server_is_waited_out_and_gets_the_same_event_again() {
    let published = json!({"event_id": uuid::Uuid::new_v4(), "webhooks": []}).to_string();
    let busy = [refusal(429, "Slow down.").header("retry-after", "2"), refusal(503, "No database.")];
    let server = Receiver::script(busy.into_iter().chain([Reply::status(201).body(published)])).await;

    client_of(&server).command(&PUBLISH).run().await.expect(0);

    let [first, second, third] = &server.requests()[..] else { panic!("{} requests", server.count()) };
    assert!(second.arrived - first.arrived >= Duration::from_secs(2));
    assert!(first.json()["event_id"].is_string());
    assert_eq!((&first.body, &second.body), (&third.body, &third.body));
}

#[tokio::test]
async fn each_error_exits_2_and_says_what_to_do() {
    let server = Receiver::start(200).await;
    for (reply, advice) in [
        (refusal(503, "Busy.").header("retry-after", "3600"), "--max-wait"),
        (refusal(401, "No.\x1b[2J"), "CARTEIRO_KEY"),
        (Reply::status(308).header("location", &server.url()), "CARTEIRO_URL"),
        (Reply::status(200).body("<html>Sign in</html>"), "CARTEIRO_URL"),
    ] {
        server.answer(reply);
        for arguments in [&PUBLISH[..], &["webhooks", "list", "--json"], &["replay"]] {
            let output = client_of(&server).command(arguments).run().await.expect(2);
            assert!(output.stderr.contains(advice) && !output.stderr.contains('\x1b'), "{output:?}");
            assert_eq!(output.stdout, "");
        }
    }
    assert_eq!(server.count(), 12, "no request is repeated or redirected");

    let list = client_of(&server).command(&["webhooks", "list"]);
    assert!(list.clone().unset("key").run().await.expect(2).stderr.contains("Set CARTEIRO_KEY"));
    let closed = ClosedPort::reserve();
    assert!(list.set("url", closed.url()).run().await.expect(2).stderr.contains("Check that it is running"));
    let unset_variable = client_of(&server).command(&["replay", "--endpoint", ""]);
    assert!(unset_variable.run().await.expect(2).stderr.contains("it is empty"));
    assert_eq!(server.count(), 12);
}

#[tokio::test]
async fn more_keys_than_one_replay_takes_go_in_several() {
    let server = Receiver::with(|request| {
        let keys = request.json()["webhook_keys"].as_array().map(Vec::len);
        Reply::status(202).body(json!({"matched": keys}).to_string())
    })
    .await;
    let keys: Vec<_> = (0..2001).map(|_| uuid::Uuid::new_v4().to_string()).collect();
    let arguments: Vec<_> = ["replay", "--json"].into_iter().chain(keys.iter().map(String::as_str)).collect();

    assert_eq!(client_of(&server).command(&arguments).run().await.expect(0).json()["matched"], 2001);

    let sizes: Vec<_> =
        server.requests().iter().map(|it| it.json()["webhook_keys"].as_array().unwrap().len()).collect();
    assert_eq!(sizes, [1000, 1000, 1]);
}

#[tokio::test]
async fn completions_offer_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Command::new(&["completions", shell]).run().await.expect(0).stdout;
        assert!(["reconcile", "processed", "doctor"].iter().all(|word| script.contains(word)), "{shell}");
    }
}
