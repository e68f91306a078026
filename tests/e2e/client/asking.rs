//! In a terminal, what cannot be undone shows its count and asks first.

use carteiro_testkit::{Command, Fields, Output, Receiver, Scene};
use serde_json::json;

/// Runs the command in a pseudo-terminal, which `script` makes. All that it prints is in `stdout`.
async fn in_terminal(scene: &Scene, line: &str, typed: &str) -> Output {
    let line = format!("'{}' {line}", Command::binary().display());
    let script = scene.api.command(&["--quiet", "--return", "--command", &line, "/dev/null"]).program("script");
    script.stdin(typed).run().await
}

#[tokio::test]
async fn cancel_and_redact_ask_in_a_terminal_unless_told_yes() {
    let scene = Scene::start(Receiver::start(500).await).await;
    for (command, question, changed) in [
        ("cancel --item-id customer-7", "Cancel 1 webhook?", "failure_reason"),
        ("redact --search customer-7", "Redact 1 event for good?", "redacted_at"),
    ] {
        let line = format!("{command} --tenant {}", scene.tenant);
        for (flag, typed) in [("", "y\n"), ("--yes", "")] {
            scene.api.command(&["redact", "--all-tenants", "--item-id", "customer-7"]).run().await.expect(0);
            let webhook = scene.publish_with(json!({"item_id": "customer-7"})).await;
            let is_changed = async || !scene.api.webhook(webhook.text("webhook_key")).await[changed].is_null();
            for refusal in ["n\n", "\n"] {
                let shown = in_terminal(&scene, &line, refusal).await.expect(2).stdout;
                assert!(shown.contains(question) && shown.contains("Nothing was changed"), "{shown}");
            }
            let shown = in_terminal(&scene, &format!("{line} >/dev/null 2>&1"), "n\n").await.expect(2).stdout;
            assert!(shown.contains(question), "{shown}");
            assert!(!is_changed().await);

            let shown = in_terminal(&scene, &format!("{line} {flag}"), typed).await.expect(0).stdout;
            assert_eq!((shown.contains(question), is_changed().await), (flag.is_empty(), true), "{shown}");
        }
    }
}

#[tokio::test]
async fn only_a_pause_of_everything_asks_and_only_in_a_terminal() {
    let scene = Scene::start(Receiver::start(500).await).await;
    let pauses = async || scene.api.get("/v1/pauses").await.expect(200).list("data").len();
    scene.publish().await;

    for line in ["pause --reason r", "pause --reason r --type '*'"] {
        let shown = in_terminal(&scene, line, "n\n").await.expect(2).stdout;
        assert!(shown.contains("with 1 webhook waiting now?"), "{shown}");
    }
    assert_eq!(pauses().await, 0);

    in_terminal(&scene, "pause --reason r", "yes\n").await.expect(0);
    in_terminal(&scene, "pause --reason r --yes", "").await.expect(0);
    in_terminal(&scene, "pause --reason r --type order.paid", "").await.expect(0);
    scene.api.command(&["pause", "--reason", "r"]).run().await.expect(0);
    assert_eq!(pauses().await, 4);
}
