//! Whom Carteiro trusts and what it presents, read from PEM.

use std::sync::{Arc, OnceLock};

pub(super) use carteiro_core::x509::read_certificates;
use carteiro_core::x509::tidy_pem;
use carteiro_core::{ClientCertificate, Invalid};
use openssl::error::ErrorStack;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslContext, SslContextBuilder, SslMethod};
use openssl::x509::X509;
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;

const MOST_PEM_BYTES: usize = 32 << 10;
const MOST_ROOTS_BYTES: usize = 64 << 10;
/// Signing with a larger key would hold a thread for too long.
const MOST_KEY_BITS: u32 = 8192;
/// 112 bits of security: RSA and Diffie-Hellman from 2048 bits, and no certificate signed with SHA-1.
const SECURITY_LEVEL: u32 = 2;

pub(crate) struct Trust {
    rustls: Arc<ClientConfig>,
    /// What OpenSSL trusts beside the system's roots.
    more_roots_pem: String,
    roots: OnceLock<Vec<X509>>,
}

/// A client certificate and its key.
pub(crate) struct Identity {
    pub(super) chain: Vec<X509>,
    pub(super) key: PKey<Private>,
    /// `None` if only OpenSSL can use it.
    for_rustls: Option<Arc<CertifiedKey>>,
}

impl Trust {
    pub fn new(rustls: ClientConfig, more_roots_pem: String) -> Self {
        Self { rustls: Arc::new(rustls), more_roots_pem, roots: OnceLock::new() }
    }

    /// OpenSSL's. The first call reads files.
    pub(super) fn roots(&self) -> &[X509] {
        self.roots.get_or_init(|| {
            let more = CertificateDer::pem_slice_iter(self.more_roots_pem.as_bytes()).flatten();
            let all = rustls_native_certs::load_native_certs().certs.into_iter().chain(more);
            all.filter_map(|root| X509::from_der(&root).ok()).collect()
        })
    }

    /// `None` if rustls cannot present this identity.
    pub(super) fn rustls_with(&self, identity: Option<&Identity>) -> Option<Arc<ClientConfig>> {
        let Some(identity) = identity else { return Some(self.rustls.clone()) };
        let mut config = ClientConfig::clone(&self.rustls);
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity.for_rustls.clone()?));
        // A resumed session would carry this identity to another endpoint of the same host.
        config.resumption = Resumption::disabled();
        Some(Arc::new(config))
    }

    /// An error names `certificate_pem` or `private_key_pem`.
    pub fn identity(&self, certificate: &ClientCertificate) -> Result<Identity, Invalid> {
        let (chain, key) = (&certificate.certificate_pem, certificate.private_key_pem.expose_secret());
        let bad_key = |english: &str, portuguese: &str| Invalid::new("private_key_pem", english, portuguese);
        if chain.len() + key.len() > MOST_PEM_BYTES {
            return Err(Invalid::new(
                "certificate_pem",
                "must be at most 32 KiB, with its key",
                "deve ter no máximo 32 KiB, com a sua chave",
            ));
        }
        let chain = read_certificates(chain).ok_or_else(|| not_certificates("certificate_pem"))?;
        let der = PrivateKeyDer::from_pem_slice(tidy_pem(key).as_bytes()).ok();
        let parsed = der.and_then(|der| Some((PKey::private_key_from_der(der.secret_der()).ok()?, der)));
        let (key, der) = parsed.ok_or_else(|| {
            bad_key("must be a private key in PEM, with no passphrase", "deve ser uma chave privada em PEM, sem senha")
        })?;
        if key.bits() > MOST_KEY_BITS {
            return Err(bad_key("must have at most 8192 bits", "deve ter no máximo 8192 bits"));
        }
        if !chain.first().and_then(|leaf| leaf.public_key().ok()).is_some_and(|public| public.public_eq(&key)) {
            return Err(bad_key("must be the key of that certificate", "deve ser a chave desse certificado"));
        }
        let ders = chain.iter().filter_map(|certificate| certificate.to_der().ok()).map(CertificateDer::from).collect();
        let for_rustls = CertifiedKey::from_der(ders, der, self.rustls.crypto_provider()).ok().map(Arc::new);
        let identity = Identity { chain, key, for_rustls };
        if identity.for_rustls.is_none() && presenting(Some(&identity)).is_err() {
            return Err(Invalid::new(
                "certificate_pem",
                "is too weak: it needs RSA of 2048 bits, ECDSA or EdDSA, and no signature by SHA-1",
                "é fraco demais: precisa de RSA de 2048 bits, ECDSA ou EdDSA, e de nenhuma assinatura com SHA-1",
            ));
        }
        Ok(identity)
    }
}

/// Fails if the key is not the certificate's, or if either is weak.
pub(super) fn presenting(identity: Option<&Identity>) -> Result<SslContextBuilder, ErrorStack> {
    let mut context = SslContext::builder(SslMethod::tls_client())?;
    context.set_security_level(SECURITY_LEVEL);
    if let Some((identity, (leaf, issuers))) = identity.and_then(|it| Some((it, it.chain.split_first()?))) {
        context.set_certificate(leaf)?;
        issuers.iter().try_for_each(|issuer| context.add_extra_chain_cert(issuer.clone()))?;
        context.set_private_key(&identity.key)?;
        context.check_private_key()?;
    }
    Ok(context)
}

/// For an endpoint's `ca_pem`.
pub fn check_roots(pem: &str) -> Result<(), Invalid> {
    if pem.len() > MOST_ROOTS_BYTES {
        return Err(Invalid::new("ca_pem", "must be at most 64 KiB", "deve ter no máximo 64 KiB"));
    }
    if pem.contains("PRIVATE KEY-----") {
        return Err(Invalid::new(
            "ca_pem",
            "must hold no private key, since it is shown to whoever reads the endpoint",
            "não pode conter chave privada, pois é mostrado a quem lê o endpoint",
        ));
    }
    read_certificates(pem).filter(|_| !pem.contains('\0')).map(drop).ok_or_else(|| not_certificates("ca_pem"))
}

fn not_certificates(field: &str) -> Invalid {
    Invalid::new(field, "must be a certificate in PEM", "deve ser um certificado em PEM")
}
