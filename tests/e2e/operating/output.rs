//! Commands whose output cannot be written.

use carteiro_testkit::{Command, Output, Receiver, Scene};

/// Descriptor 3 is a pipe whose reader has already gone, as `head` goes.
const CLOSED_PIPE: &str = r#"cd "$FOLDER" && mkfifo pipe && exec 4<>pipe 3>pipe 4<&-"#;

/// Runs `carteiro` with a line of the shell's words and redirections, under the settings of `command`.
async fn run(command: &Command, line: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(r#"{CLOSED_PIPE} && exec "$BINARY" {line}"#);
    let shell = command.clone().program("sh").with_arguments(&["-c", &script]);
    let binary = std::path::absolute(Command::binary()).unwrap();
    shell.env("BINARY", binary.display()).env("FOLDER", folder.path().display()).run().await
}

#[tokio::test]
async fn output_that_is_closed_or_full_is_neither_a_panic_nor_a_success() {
    let scene = Scene::start(Receiver::start(200).await).await;
    scene.publish().await;
    let (server, client) = (scene.stack.command(&[]), scene.api.command(&[]));
    let of_the_server = ["doctor", "doctor --json", "migrate", "rekey", "archive off", "completions bash", "--help"];

    for (command, line, failure) in
        of_the_server.map(|line| (&server, line, 1)).into_iter().chain([(&client, "webhooks list", 2)])
    {
        assert_eq!(run(command, &format!("{line} >&3")).await.expect(141).stderr, "", "{line}");
        let full = run(command, &format!("{line} >/dev/full")).await.expect(failure);
        assert!(full.stderr.contains("error: cannot write the output"), "{line}: {full:?}");
    }
}

#[tokio::test]
async fn a_closed_stderr_changes_no_exit_code_and_a_full_one_is_a_failure() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (unset, client) = (Command::new(&[]), scene.api.command(&[]));

    run(&unset, "migrate 2>&3").await.expect(1);
    run(&unset, "no-such-command 2>&3").await.expect(2);
    assert!(run(&client, "webhooks list").await.expect(0).stderr.contains("No webhook matches"));
    run(&client, "webhooks list 2>&3").await.expect(0);
    run(&client, "webhooks list 2>/dev/full").await.expect(2);
}
