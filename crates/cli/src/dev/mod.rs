//! `carteiro dev`: a private Postgres, `serve`, and a demo tenant with its receiver, until Ctrl-C.

mod demo;
mod folder;
mod postgres;
mod programs;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::Context;
use carteiro_client::terminal;
use secrecy::ExposeSecret;
use tokio_util::sync::CancellationToken;

use self::demo::{Demo, Tenant};
use self::folder::{Folder, Secrets};
use self::postgres::Postgres;
use crate::fleet::{self, Job, Start};
use crate::listener::Listener;
use crate::settings::{Settings, Source};
use crate::telemetry;

#[derive(clap::Args)]
pub struct Dev {
    /// Where the data stays [default: ~/.local/share/carteiro/dev]
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
}

impl Dev {
    pub async fn run(self, config: Option<&Path>) -> anyhow::Result<()> {
        let stopping = fleet::on_signal()?;
        let source = Source::open(config)?;
        let folder = Folder::open(self.data)?;
        terminal::note(format_args!("Starting Postgres in {}", folder.path.display()));
        let mut postgres = Postgres::start(&folder).await?;
        let source = with_own_settings(source, &folder.secrets, postgres.url.clone());
        let served = tokio::select! {
            served = serve(source, &folder, stopping) => served,
            fault = postgres.ended() => Err(fault),
        };
        served.and(postgres.stop().await)
    }
}

fn with_own_settings(mut source: Source, secrets: &Secrets, database_url: String) -> Source {
    // With another installation's settings, the demo would take its wake-ups and write to its archive.
    if source.text("database_url").is_some() {
        let note = "database_url is set, but `dev` has a Postgres of its own. Of your settings it takes only listen \
                    and ops_listen.";
        terminal::note(note);
        source.keep_only(&["listen", "ops_listen"]);
    }
    let networks = source.text("allow_networks").unwrap_or_default();
    let more_keys = source.text("encryption_keys").unwrap_or_default();
    let operator_key = source.text("operator_key").unwrap_or_else(|| secrets.operator_key.clone());
    source.set("database_url", database_url);
    source.set("operator_key", operator_key);
    // The folder's own key comes first, so that the next run opens the data whatever its settings are.
    source.set("encryption_keys", format!("{},{more_keys}", secrets.encryption_key));
    source.set("allow_networks", format!("127.0.0.0/8,{networks}"));
    source.set("allow_http", "true".to_owned());
    source
}

async fn serve(mut source: Source, folder: &Folder, stopping: CancellationToken) -> anyhow::Result<()> {
    let (api_is_chosen, ops_is_chosen) = (source.text("listen").is_some(), source.text("ops_listen").is_some());
    let settings = Settings::from_source(source)?;
    let _telemetry = telemetry::start_with_log_file(&settings.tls, &folder.log())?;
    let bind = |service, setting, address, is_chosen: bool| {
        let bind = |address| Listener::bind(service, setting, address, settings.keep_alive);
        bind(address).or_else(|taken| if is_chosen { Err(taken) } else { bind((Ipv4Addr::LOCALHOST, 0).into()) })
    };
    let api = bind("api", "listen", settings.listen, api_is_chosen)?;
    let ops = bind("ops", "ops_listen", settings.ops_listen, ops_is_chosen)?;
    let (key, ops_address) = (settings.operator_key()?, ops.address);
    let demo = Demo::new(api.address, key.expose_secret(), folder)?;

    // Until the endpoints name this run's receivers, a retry could go to a port that another program has taken.
    let worker_may_start = CancellationToken::new();
    let start =
        Start { api: Some(api), ops, stopping: stopping.clone(), worker_may_start: Some(worker_may_start.clone()) };
    let show = async {
        let tenant = demo.prepare().await.context("cannot set up the demo")?;
        worker_may_start.cancel();
        anyhow::Ok(greet(&demo, &tenant, ops_address, folder)?)
    };
    let show = async { stopping.run_until_cancelled(show).await.unwrap_or(Ok(())).inspect_err(|_| stopping.cancel()) };
    let serve = async { fleet::run_from(start, Job::Serve, settings).await.inspect_err(|_| stopping.cancel()) };
    let (served, shown) = tokio::join!(serve, show);
    served.and(shown)
}

fn greet(demo: &Demo<'_>, tenant: &Tenant, ops: SocketAddr, folder: &Folder) -> std::io::Result<()> {
    let (Demo { url, key, .. }, Tenant { tenant_key, dashboard_link }) = (demo, tenant);
    let (log, header) = (folder.log(), shell_word(&format!("Authorization: Bearer {key}")));
    let (log, key) = (log.display(), shell_word(key));
    let greeting = format!(
        r#"
Carteiro is running. Ctrl-C stops it; its data stays for the next run.

  Dashboard      {dashboard_link}
                 (good once, for 15 minutes; after that, sign in with the key below)
  API reference  {url}/docs
  Metrics        http://{ops}/metrics
  Log            {log}
  For the CLI    export CARTEIRO_URL={url} CARTEIRO_KEY={key}

Paste this in another terminal. The receiver prints the webhook here.

curl -s -H {header} -H 'Content-Type: application/json' -d '{{"tenant_key":"{tenant_key}","event_type":"order.paid","event_data":{{"order":"A-1001","amount":"59.90"}}}}' {url}/v1/events

"#
    );
    greeting.lines().try_for_each(terminal::line)
}

/// Quoted, unless a shell reads it as it is.
fn shell_word(text: &str) -> String {
    if text.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
