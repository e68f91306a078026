//! Commands that do one thing to a database, and end.

use anyhow::{Context, bail};
use carteiro_client::terminal;
use carteiro_store::Outbox;

use crate::settings::Settings;

pub async fn migrate(settings: &Settings) -> anyhow::Result<()> {
    let applied = carteiro_store::schema::migrate(&settings.database()?)
        .await
        .context("cannot migrate the database at database_url")?;
    applied.iter().try_for_each(|migration| terminal::line(format_args!("Applied {migration}.")))?;
    terminal::line("The database is up to date.")?;
    Ok(())
}

pub async fn rekey(settings: &Settings) -> anyhow::Result<()> {
    let store = settings.store()?;
    carteiro_store::schema::check_schema(&settings.database()?)
        .await
        .context("cannot use the database at database_url")?;
    let rekeyed = store.secrets().rekey().await.context("rekey did not finish, and is safe to run again")?;
    terminal::line(format_args!(
        "Endpoints encrypted again: {}. Already under the first key: {}.",
        rekeyed.older, rekeyed.current
    ))?;
    let certificates = &rekeyed.certificates;
    if certificates.older + certificates.current > 0 {
        let (older, current) = (certificates.older, certificates.current);
        terminal::line(format_args!("Certificates encrypted again: {older}. Already under the first key: {current}."))?;
    }
    let lost_certificates = certificates.undecryptable.iter().map(|name| format!("certificate {name}"));
    let lost: Vec<_> = rekeyed.undecryptable.iter().map(ToString::to_string).chain(lost_certificates).collect();
    if !lost.is_empty() {
        bail!(
            "no key in encryption_keys decrypts the secrets of these endpoints or certificates. Retire no key yet: \
             add the missing one and run rekey again.\n{}",
            lost.join("\n")
        );
    }
    terminal::line("If every process already has this first key first, the other keys can be retired.")?;
    Ok(())
}

pub async fn turn_archive_off(settings: &Settings) -> anyhow::Result<()> {
    if settings.archive.is_some() {
        bail!(
            "archive_url is still set, and a process that has it turns the archive on again. Remove it from all of them first"
        );
    }
    carteiro_store::schema::check_schema(&settings.database()?)
        .await
        .context("cannot use the database at database_url")?;
    match settings.store()?.archive().forget().await? {
        None => terminal::line("There is no archive.")?,
        Some(0) => terminal::line("The archive is off. Its files stay, and erasures no longer reach them.")?,
        Some(lost) => terminal::line(format_args!(
            "The archive is off. Its files stay, and still hold the data of {lost} unfinished erasures."
        ))?,
    }
    Ok(())
}

pub async fn install_outbox(settings: &Settings, source: &str) -> anyhow::Result<()> {
    let outbox = Outbox::connect(&settings.outbox_source(source)?).await.context("cannot connect to --source")?;
    outbox.install().await.context("cannot create carteiro_outbox")?;
    terminal::line("The table carteiro_outbox is ready.")?;
    Ok(())
}
