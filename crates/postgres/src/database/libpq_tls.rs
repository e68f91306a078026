//! The certificates, keys and versions of TLS that a connection string names.

use std::sync::Arc;

use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslFiletype, SslVersion};
use openssl::x509::X509;
use openssl::x509::store::{X509Lookup, X509Store, X509StoreBuilder};
use openssl::x509::verify::X509VerifyFlags;

use super::parameters::{Parameters, unfit};
use crate::Error;

/// Our own certificate followed by its issuers, and its key.
pub(super) type Identity = (Vec<X509>, PKey<Private>);

const VERSIONS: [(&str, SslVersion); 4] = [
    ("TLSv1", SslVersion::TLS1),
    ("TLSv1.1", SslVersion::TLS1_1),
    ("TLSv1.2", SslVersion::TLS1_2),
    ("TLSv1.3", SslVersion::TLS1_3),
];

/// It keeps paths, and reads them for each connection, so that a renewed certificate needs no restart.
pub(super) struct LibpqTls {
    pub roots: Option<String>,
    /// In place of `roots`: the system's, and those of the setting `ca_file`.
    usual_roots: Option<Vec<X509>>,
    pub check_name: bool,
    pub direct: bool,
    certificate: Option<String>,
    key: Option<String>,
    key_password: Vec<u8>,
    revoked: Option<String>,
    revoked_folder: Option<String>,
    pub send_name: bool,
    pub oldest: SslVersion,
    pub newest: SslVersion,
}

/// What one connection needs, with the files read.
pub(super) struct Handshake {
    pub libpq: Arc<LibpqTls>,
    /// With none, any server will do.
    pub trusted: Option<X509Store>,
    pub identity: Option<Identity>,
}

impl LibpqTls {
    pub fn read(parameters: &mut Parameters) -> Result<Self, Error> {
        let show_certificate = parameters.choice("sslcertmode", &[("disable", false), ("allow", true)])?;
        Ok(Self {
            roots: parameters.text("sslrootcert"),
            usual_roots: None,
            check_name: false,
            direct: parameters.choice("sslnegotiation", &[("postgres", false), ("direct", true)])? == Some(true),
            certificate: parameters.text("sslcert").filter(|_| show_certificate != Some(false)),
            key: parameters.text("sslkey"),
            key_password: parameters.bytes("sslpassword").unwrap_or_default(),
            revoked: parameters.text("sslcrl"),
            revoked_folder: parameters.text("sslcrldir"),
            send_name: parameters.choice("sslsni", &[("0", false), ("1", true)])? != Some(false),
            oldest: parameters.choice("ssl_min_protocol_version", &VERSIONS)?.unwrap_or(SslVersion::TLS1_2),
            newest: parameters.choice("ssl_max_protocol_version", &VERSIONS)?.unwrap_or(SslVersion::TLS1_3),
        })
    }

    pub fn trusts_the_system(&self) -> bool {
        self.roots.as_deref() == Some("system")
    }

    pub fn check_files(&self) -> Result<(), Error> {
        if self.roots.is_none() && (self.revoked.is_some() || self.revoked_folder.is_some()) {
            return Err(unfit("sslcrl and sslcrldir need sslrootcert"));
        }
        self.roots.as_deref().map(|roots| self.trusted(roots)).transpose()?;
        self.identity().map(drop)
    }

    pub fn check_against_usual_roots(&mut self, more_roots_pem: Option<&str>) -> Result<(), Error> {
        let more = more_roots_pem.map(|pem| X509::stack_from_pem(pem.as_bytes())).transpose();
        self.usual_roots = Some([system_roots(), more.map_err(blame("ca_file"))?.unwrap_or_default()].concat());
        self.check_name = true;
        Ok(())
    }

    /// Blocks while it reads files.
    pub fn handshake(self: Arc<Self>) -> Result<Handshake, Error> {
        let trusted = match (&self.roots, &self.usual_roots) {
            (Some(roots), _) => Some(self.trusted(roots)?),
            (None, Some(usual)) => {
                let mut store = store_of(usual)?;
                // An issuer in `ca_file` is trusted even if it is no root.
                store.set_flags(X509VerifyFlags::PARTIAL_CHAIN).map_err(blame("ca_file"))?;
                Some(store.build())
            }
            (None, None) => None,
        };
        Ok(Handshake { identity: self.identity()?, trusted, libpq: self })
    }

    fn trusted(&self, roots: &str) -> Result<X509Store, Error> {
        let roots = if self.trusts_the_system() { system_roots() } else { certificates("sslrootcert", roots)? };
        let mut store = store_of(&roots)?;
        // The openssl crate panics at a path with a NUL in it, which these calls refuse first.
        if let Some(path) = &self.revoked {
            read("sslcrl", path)?;
            let lookup = store.add_lookup(X509Lookup::file());
            lookup.and_then(|file| file.load_crl_file(path, SslFiletype::PEM)).map_err(blame("sslcrl"))?;
        }
        if let Some(path) = &self.revoked_folder {
            std::fs::read_dir(path).map_err(blame("sslcrldir"))?;
            let lookup = store.add_lookup(X509Lookup::hash_dir());
            lookup.and_then(|folder| folder.add_dir(path, SslFiletype::PEM)).map_err(blame("sslcrldir"))?;
        }
        if self.revoked.is_some() || self.revoked_folder.is_some() {
            store.set_flags(X509VerifyFlags::CRL_CHECK | X509VerifyFlags::CRL_CHECK_ALL).map_err(blame("sslcrl"))?;
        }
        Ok(store.build())
    }

    fn identity(&self) -> Result<Option<Identity>, Error> {
        let Some(path) = &self.certificate else { return Ok(None) };
        let (chain, key) = (certificates("sslcert", path)?, read("sslkey", self.key.as_ref().unwrap_or(path))?);
        let password = |room: &mut [u8]| Ok(std::io::Read::read(&mut &self.key_password[..], room).unwrap_or(0));
        let key = PKey::private_key_from_pem_callback(&key, password).or_else(|_| PKey::private_key_from_der(&key));
        let key = key.map_err(|_| match self.key {
            Some(_) => unfit("sslkey holds no private key, or sslpassword does not open it"),
            None => unfit("sslcert holds no private key that opens; name the key's file in sslkey"),
        })?;
        if !chain.first().is_some_and(|own| own.public_key().is_ok_and(|public| public.public_eq(&key))) {
            return Err(unfit("sslkey is not the key of the certificate in sslcert"));
        }
        Ok(Some((chain, key)))
    }
}

fn system_roots() -> Vec<X509> {
    rustls_native_certs::load_native_certs().certs.iter().filter_map(|root| X509::from_der(root).ok()).collect()
}

fn store_of(roots: &[X509]) -> Result<X509StoreBuilder, Error> {
    let mut store = X509StoreBuilder::new().map_err(blame("OpenSSL"))?;
    roots.iter().try_for_each(|root| store.add_cert(root.clone())).map_err(blame("a trusted root"))?;
    Ok(store)
}

fn certificates(parameter: &str, path: &str) -> Result<Vec<X509>, Error> {
    let found = X509::stack_from_pem(&read(parameter, path)?).ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| unfit(format!("{parameter} holds no certificate in PEM")))
}

fn read(parameter: &str, path: &str) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|error| unfit(format!("cannot read {parameter}, {path}: {error}")))
}

fn blame<Cause: std::fmt::Display>(parameter: &str) -> impl Fn(Cause) -> Error {
    move |cause| unfit(format!("cannot use {parameter}: {cause}"))
}
