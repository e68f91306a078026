//! One crypto provider and one set of trusted roots, for endpoints, Postgres and RabbitMQ alike.

use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// For the libraries that build their own TLS settings.
pub fn install_provider() {
    let _ = provider().install_default();
}

/// Trusts the system's roots, and those of `more_roots_pem`.
pub fn client_config(more_roots_pem: Option<&str>) -> anyhow::Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    if let Some(pem) = more_roots_pem {
        for certificate in CertificateDer::pem_slice_iter(pem.as_bytes()) {
            roots.add(certificate.context("it is not PEM")?).context("it holds a certificate that cannot be read")?;
        }
        ensure!(!roots.is_empty(), "it holds no certificate in PEM");
    }
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let builder = ClientConfig::builder_with_provider(Arc::new(provider())).with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
