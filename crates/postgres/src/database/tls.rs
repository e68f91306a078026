//! What `sslmode` and its companions ask for, as the ways of connecting to try in turn.

use std::sync::Arc;

use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, SslNegotiation};

use super::libpq_tls::LibpqTls;
use super::parameters::{Parameters, unfit};
use crate::Error;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

pub(super) enum Way {
    Plain,
    Encrypted(Arc<LibpqTls>),
}

/// `more_roots_pem` joins the system's roots where `sslrootcert` is not given.
pub(super) fn ways(
    parameters: &mut Parameters,
    config: &mut Config,
    more_roots_pem: Option<&str>,
) -> Result<Vec<Way>, Error> {
    let mut libpq = LibpqTls::read(parameters)?;
    let mode = mode(parameters, &libpq)?;
    if libpq.direct {
        config.ssl_negotiation(SslNegotiation::Direct);
    }
    config.ssl_mode(if mode >= Mode::Require { SslMode::Require } else { SslMode::Prefer });
    if mode == Mode::Disable {
        return Ok(vec![Way::Plain]);
    }
    libpq.check_name = mode == Mode::VerifyFull;
    libpq.check_files()?;
    // Here libpq would check nothing.
    if mode >= Mode::Require && libpq.roots.is_none() {
        libpq.check_against_usual_roots(more_roots_pem)?;
    }
    let encrypted = Way::Encrypted(Arc::new(libpq));
    Ok(match mode {
        Mode::Allow => vec![Way::Plain, encrypted],
        Mode::Prefer => vec![encrypted, Way::Plain],
        _ => vec![encrypted],
    })
}

fn mode(parameters: &mut Parameters, libpq: &LibpqTls) -> Result<Mode, Error> {
    let old_spelling = parameters.choice("requiressl", &[("0", Mode::Prefer), ("1", Mode::Require)])?;
    let usual = if libpq.trusts_the_system() { Mode::VerifyFull } else { Mode::Prefer };
    let mode = parameters.choice("sslmode", &MODES)?.or(old_spelling).unwrap_or(usual);
    if libpq.trusts_the_system() && mode != Mode::VerifyFull {
        return Err(unfit("sslrootcert=system needs sslmode=verify-full, since anybody can get such a certificate"));
    }
    if libpq.direct && mode < Mode::Require {
        return Err(unfit("sslnegotiation=direct needs sslmode=require, verify-ca or verify-full"));
    }
    Ok(mode)
}
