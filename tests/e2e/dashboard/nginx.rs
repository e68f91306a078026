//! The dashboard under a path of another site, behind nginx as it is set by default: it strips the path, and gives the
//! server's own address as the `Host`.

use std::process::Stdio;

use carteiro_testkit::{ClosedPort, Fields, Receiver, Scene, eventually};
use serde_json::json;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::browser::Browser;

/// `None` if another test took the port after it was freed for nginx, which cannot choose its own.
async fn nginx(port: ClosedPort, upstream: &str) -> Option<(Child, TempDir)> {
    let (folder, address) = (tempfile::tempdir().unwrap(), port.address());
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path temporary;"));
    let settings = format!(
        "daemon off; master_process off; pid pid; error_log log; events {{}}
         http {{ access_log off; {} server {{ listen {address}; location /hooks/ {{ proxy_pass {upstream}/; }} }} }}",
        temporary.concat()
    );
    std::fs::write(folder.path().join("settings"), settings).unwrap();
    // Debian keeps it in a folder that only root has on its path.
    let mut command = Command::new("nginx");
    command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
    command.args(["-e", "log", "-c", "settings", "-p"]).arg(folder.path()).stderr(Stdio::null()).kill_on_drop(true);
    drop(port);
    let mut process = command.spawn().expect("nginx, which `make test-clients` installs");
    let listens = eventually("nginx", async || match process.try_wait().unwrap() {
        Some(_) => Some(false),
        None => folder.path().join("pid").exists().then_some(true),
    });
    listens.await.then_some((process, folder))
}

#[tokio::test]
async fn behind_nginx_a_link_a_form_and_a_refresh_all_keep_the_path() {
    let mut started = None;
    for _ in 0..3 {
        let port = ClosedPort::reserve();
        let public_url = format!("http://hooks.test:{}/hooks", port.address().port());
        let scene = Scene::with(&[("public_url", &public_url)], json!({}), Receiver::start(200).await).await;
        started = nginx(port, &scene.api.url).await.map(|nginx| (scene, nginx, public_url));
        if started.is_some() {
            break;
        }
    }
    let (scene, _nginx, public_url) = started.expect("nginx starts");
    let (key, browser) = (scene.publish().await, Browser::start(&scene.api, "en-US").await);

    let link = json!({"tenant_key": scene.tenant, "role": "admin", "user": "helpdesk"});
    browser.client.goto(scene.api.post("/v1/dashboard-links", link).await.expect(201).text("url")).await.unwrap();
    browser.press("#continue").await;
    browser.press(".opens").await;
    browser.press("#redeliver").await;
    browser.shows("#notice", "Delivered").await;
    assert_eq!(browser.address().await, format!("{public_url}/dashboard/webhooks/{key}"));
    assert_eq!(browser.run("return getComputedStyle(document.querySelector('.side')).position").await, "fixed");

    browser.press("#to-list").await;
    let newer = scene.publish().await;
    browser.refresh_until(&format!("#row-{newer}"), "Sent").await;
    browser.click(&format!("#row-{newer} input")).await;
    browser.press("#replay-ticked").await;
    browser.press("#confirm-replay").await;
    browser.refresh_until("#sent", "1").await;
    browser.press("#sign-out").await;
    assert_eq!(browser.address().await, format!("{public_url}/dashboard/sign-in"));
}
