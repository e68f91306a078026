//! What libpq's parameters say about the servers and the session. Those about TLS are read in `tls`.

use std::net::IpAddr;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, TargetSessionAttrs};

use super::files;
use super::parameters::{Parameters, unfit};
use crate::Error;

/// Carteiro names its own sessions, times its own connections, speaks UTF-8 and has no use for the rest.
const WITHOUT_EFFECT: [&str; 10] = [
    "application_name",
    "fallback_application_name",
    "connect_timeout",
    "client_encoding",
    "sslcompression",
    "sslkeylogfile",
    "krbsrvname",
    "gsslib",
    "gssdelegation",
    "max_protocol_version",
];

/// Parameters for which only these values can be honoured.
const ONLY: [(&str, &[&str]); 4] = [
    ("gssencmode", &["disable", "prefer"]),
    ("replication", &["false", "off", "no", "0"]),
    ("min_protocol_version", &["3.0"]),
    ("target_session_attrs", &["any", "read-write", "primary", "prefer-standby", "read-only", "standby"]),
];

pub(super) struct Host {
    /// A name, an address, or the folder of a Unix socket.
    pub name: String,
    /// Given to save looking the name up.
    pub address: Option<IpAddr>,
    pub port: u16,
    pub password: Option<Vec<u8>>,
}

impl Host {
    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }
}

/// All that the connections to every host share.
pub(super) fn session(parameters: &mut Parameters) -> Result<Config, Error> {
    for name in WITHOUT_EFFECT {
        parameters.bytes(name);
    }
    for (name, words) in ONLY {
        parameters.choice(name, &words.iter().map(|word| (*word, ())).collect::<Vec<_>>())?;
    }
    let mut config = Config::new();
    // A standby grants advisory locks too, and they would exclude nobody on the primary.
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    parameters.text("user").map(|user| config.user(user));
    parameters.text("dbname").map(|dbname| config.dbname(dbname));
    parameters.text("options").map(|options| config.options(options));
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    parameters.choice("channel_binding", &bindings)?.map(|binding| config.channel_binding(binding));
    keep_alive(parameters, &mut config)?;
    Ok(config)
}

fn keep_alive(parameters: &mut Parameters, config: &mut Config) -> Result<(), Error> {
    config.keepalives(parameters.number::<i64>("keepalives")? != Some(0));
    let mut positive = |name| {
        let number = parameters.number::<i64>(name)?;
        Ok::<_, Error>(number.and_then(|number| u32::try_from(number).ok()).filter(|number| *number > 0))
    };
    let seconds = |count: u32| Duration::from_secs(count.into());
    config.keepalives_idle(seconds(positive("keepalives_idle")?.unwrap_or(30)));
    positive("keepalives_interval")?.map(|interval| config.keepalives_interval(seconds(interval)));
    positive("keepalives_count")?.or(positive("keepalives_retries")?).map(|count| config.keepalives_retries(count));
    // libpq counts milliseconds, and tokio-postgres seconds. TCP resends nothing within 200 ms, so less means seconds.
    let timeout = |count| if count < 200 { seconds(count) } else { Duration::from_millis(count.into()) };
    positive("tcp_user_timeout")?.map(|count| config.tcp_user_timeout(timeout(count)));
    Ok(())
}

pub(super) fn hosts(parameters: &mut Parameters, session: &Config) -> Result<Vec<Host>, Error> {
    let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|name| parameters.list(name));
    let count = names.len().max(addresses.len());
    if ![0, count].contains(&names.len().min(addresses.len())) || (ports.len() > 1 && ports.len() != count) {
        return Err(unfit("its lists of host, hostaddr and port differ in length"));
    }
    let password = parameters.bytes("password");
    let read = |path| std::fs::read_to_string(&path).map_err(|error| unfit(format!("cannot read {path}: {error}")));
    let passfile = parameters.text("passfile").filter(|_| password.is_none()).map(read).transpose()?;
    let user = session.get_user().unwrap_or_default();
    let host = |place: usize| {
        let at = |list: &[String], place: usize| list.get(place).filter(|item| !item.is_empty()).cloned();
        let name = at(&names, place).or(at(&addresses, place));
        let name = name.ok_or_else(|| unfit("it names no host; write postgres://USER:PASSWORD@HOST/DATABASE"))?;
        let address = at(&addresses, place).map(|address| address.parse()).transpose();
        let port = at(&ports, if ports.len() == 1 { 0 } else { place }).unwrap_or("5432".into());
        let from_file =
            || files::password(passfile.as_ref()?, [&name, &port, session.get_dbname().unwrap_or(user), user]);
        Ok(Host {
            password: password.clone().or_else(|| from_file().map(String::into_bytes)),
            address: address.map_err(|_| unfit("hostaddr is not an IP address"))?,
            port: port.parse().map_err(|_| unfit("a port is not a number up to 65535"))?,
            name,
        })
    };
    let mut hosts = (0..count.max(1)).map(host).collect::<Result<Vec<_>, Error>>()?;
    if parameters.choice("load_balance_hosts", &[("disable", false), ("random", true)])? == Some(true) {
        rand::seq::SliceRandom::shuffle(&mut hosts[..], &mut rand::rng());
    }
    Ok(hosts)
}
