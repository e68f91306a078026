use carteiro_testkit::{Receiver, Scene, Stack};

use super::{clients, node, run};

/// After a deliberate change, run this test with `INSTA_UPDATE=always`, and review the difference.
#[tokio::test]
async fn the_openapi_document_changes_only_on_purpose() {
    let server = Stack::new().await.serve().await;
    let mut document = server.api().get("/openapi.json").await.expect(200);
    assert_eq!(document["info"]["version"].take(), env!("CARGO_PKG_VERSION"));
    insta::assert_snapshot!("document", format!("{document:#}"));
}

#[tokio::test]
async fn a_client_generated_from_the_document_publishes_an_event_and_lists_it() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (folder, modules) = (tempfile::tempdir().unwrap(), clients().join("node_modules"));
    std::os::unix::fs::symlink(&modules, folder.path().join("node_modules")).unwrap();
    std::fs::copy(clients().join("generated.mts"), folder.path().join("generated.mts")).unwrap();
    std::fs::write(folder.path().join("openapi.json"), scene.api.get("/openapi.json").await.text).unwrap();

    let mut generate = node(modules.join("openapi-typescript/bin/cli.js"));
    run(generate.current_dir(&folder).args(["openapi.json", "--output", "carteiro.d.ts"])).await;
    let mut compile = node(modules.join("typescript/bin/tsc"));
    let options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", "generated.mts"];
    run(compile.current_dir(&folder).args(options)).await;
    let printed =
        run(node(folder.path().join("generated.mjs")).args([&scene.api.url, scene.api.bearer(), &scene.tenant])).await;

    assert_eq!(printed, r#"[["sent",{"order":1042}]]"#);
    assert_eq!(scene.receiver.requests()[0].json()["event_data"]["order"], 1042);
}
