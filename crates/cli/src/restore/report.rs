//! `carteiro restore status`: what ending the hold would do.

use carteiro_client::terminal;
use carteiro_store::Store;
use carteiro_store::restore::AffectedEndpoint;
use url::Url;

use super::TIME;

pub async fn print(store: &Store) -> anyhow::Result<()> {
    let status = store.restore().status().await?;
    let Some(since) = status.held_since else {
        terminal::line(format_args!("This database is not held. Carteiro-Epoch is {}.", status.epoch))?;
        if let Some(until) = status.expected_until {
            terminal::line(format_args!(
                "Until {}, a copy of it is taken for a planned move, and is not held.",
                until.format(TIME)
            ))?;
        }
        return Ok(());
    };
    terminal::line(format_args!("This database is a restored copy, and has been held since {}.", since.format(TIME)))?;
    if let Some(newest) = status.newest_event {
        terminal::line(format_args!(
            "Its last event before that is from {}. Publish later ones again.",
            newest.format(TIME)
        ))?;
    }

    let endpoints = store.restore().affected_endpoints().await?;
    let webhooks: i64 = endpoints.iter().map(|endpoint| endpoint.unfinished).sum();
    terminal::line("")?;
    terminal::line(format_args!(
        "Unfinished webhooks, which are sent when the hold ends unless they are paused or expired: {webhooks}"
    ))?;
    for endpoint in endpoints.iter().filter(|endpoint| endpoint.unfinished > 0) {
        terminal::line(format_args!("{:>9}  {}", endpoint.unfinished, describe(endpoint)))?;
    }
    terminal::line(format_args!("Resends that wait for their attempt: {}", status.resends))?;
    terminal::line(format_args!("Notices that wait to be mailed: {}", status.notices))?;
    terminal::line(format_args!(
        "Cancellations and redactions that end first: {}",
        store.restore().jobs_in_postgres().await?.len()
    ))?;

    let ordered: Vec<_> = endpoints.iter().filter(|endpoint| endpoint.ordered).collect();
    let (epoch, count) = (status.epoch, ordered.len());
    terminal::line("")?;
    terminal::line(format_args!(
        "Ordered endpoints, which may see a number again, under Carteiro-Epoch {epoch}: {count}"
    ))?;
    for endpoint in ordered {
        terminal::line(format_args!("{:>9}  {}", "", describe(endpoint)))?;
    }
    Ok(())
}

/// Of its URL only the host, since the rest may hold a token.
fn describe(endpoint: &AffectedEndpoint) -> String {
    let url = Url::parse(&endpoint.url).ok();
    let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
    let state = if endpoint.disabled { ", once it is enabled" } else { "" };
    format!("{} of {}, at {host}{state}", endpoint.endpoint_key, endpoint.tenant)
}
