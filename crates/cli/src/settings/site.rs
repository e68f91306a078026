//! The settings that fit the dashboard into a platform's own site.

use std::io::Read;

use anyhow::{Context, anyhow, ensure};
use carteiro_core::limits::check_name;
use carteiro_dashboard::{Logo, Site};

use super::source::Source;
use super::url;

const LOGO_KIB: u64 = 512;
/// They are all in a header of each embedded page.
const ORIGINS_BYTES: usize = 2048;

pub(super) fn read(source: &mut Source) -> Site {
    Site {
        name: source.one("brand_name", |text| Ok(check_name("it", text).map(|()| text.to_owned())?)),
        logo: source.one("brand_logo", logo),
        color: source
            .one("brand_color", |text| text.parse().map_err(|()| anyhow!("it must be a colour such as #820ad1"))),
        embed_origins: source.one("embed_origins", origins).unwrap_or_default(),
    }
}

/// With no slash at its end.
pub(super) fn public_url(text: &str) -> anyhow::Result<String> {
    let url = url(text, &["http", "https"], "https://webhooks.example.com")?;
    // The path goes into routes and cookies, where these would mean something else.
    let is_plain = |segment: &str| !segment.is_empty() && !segment.starts_with([':', '*']) && !segment.contains(';');
    let mut segments = url.path().trim_end_matches('/').split('/').skip(1);
    ensure!(segments.all(is_plain), "its path must be a plain one, such as /webhooks");
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

fn logo(path: &str) -> anyhow::Result<Logo> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take((LOGO_KIB << 10) + 1).read_to_end(&mut bytes));
    ensure!(read.with_context(|| format!("cannot read {path}"))? as u64 <= LOGO_KIB << 10, "it is over {LOGO_KIB} KiB");
    Logo::of(bytes).context("it must be an SVG, PNG, JPEG, WebP or GIF image")
}

fn origins(list: &str) -> anyhow::Result<Vec<String>> {
    ensure!(list.len() <= ORIGINS_BYTES, "it is over {ORIGINS_BYTES} bytes");
    list.split([',', ' ', '\n']).filter(|entry| !entry.is_empty()).map(origin).collect()
}

fn origin(text: &str) -> anyhow::Result<String> {
    let url = url(text, &["http", "https"], "https://app.example.com")?;
    let is_exact = url.host_str().unwrap_or_default().chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
    ensure!(
        is_exact && url.path() == "/",
        "{text:?} must be an origin such as https://app.example.com, with no path or *"
    );
    Ok(url.origin().ascii_serialization())
}
