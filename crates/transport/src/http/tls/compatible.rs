//! TLS by OpenSSL, which is what `curl` uses, set to judge a server as `curl` does.

use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;

use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::ssl::{Ssl, SslContext, SslMode, SslOptions, SslVerifyMode, SslVersion};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::verify::{X509CheckFlags, X509VerifyFlags};
use openssl::x509::{X509Ref, X509StoreContextRef, X509VerifyResult};
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

use super::Cause;
use super::trust::{Identity, Trust, presenting, read_certificates};

/// Forward secrecy and authenticated encryption. These lists govern TLS 1.2 alone.
const CURRENT_SUITES: &str = "ECDHE+AESGCM:ECDHE+CHACHA20:DHE+AESGCM:DHE+CHACHA20:!aNULL:!aDSS:!PSK";
/// For `legacy_tls`: the usual suites first, and then those with CBC or with key exchange by RSA.
const LEGACY_SUITES: &str = "ECDHE+AESGCM:ECDHE+CHACHA20:DHE+AESGCM:DHE+CHACHA20:HIGH:!aNULL:!eNULL:!PSK:!SRP";
/// `SSL_OP_LEGACY_SERVER_CONNECT`. rustls too talks to a server that does not know RFC 5746.
const SERVER_WITHOUT_RFC_5746: SslOptions = SslOptions::from_bits_retain(0x4);
/// `X509_V_ERR_IP_ADDRESS_MISMATCH`.
const ADDRESS_MISMATCH: i32 = 64;

pub(super) struct Rules {
    pub trust: Arc<Trust>,
    pub identity: Option<Identity>,
    pub ca_pem: Option<String>,
    pub legacy_tls: bool,
}

impl Rules {
    pub async fn context(self: Arc<Self>) -> Result<SslContext, Cause> {
        // The first call reads the system's roots from disk.
        tokio::task::spawn_blocking(move || self.build().ok()).await.ok().flatten().ok_or(Cause::Unusable)
    }

    fn build(&self) -> Result<SslContext, ErrorStack> {
        let mut context = presenting(self.identity.as_ref())?;
        context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
        context.set_cipher_list(if self.legacy_tls { LEGACY_SUITES } else { CURRENT_SUITES })?;
        context.set_options(SslOptions::NO_COMPRESSION | SslOptions::IGNORE_UNEXPECTED_EOF | SERVER_WITHOUT_RFC_5746);
        // With a ticket, a renegotiation would resume the session, and the server could not ask for our certificate.
        context.set_options(SslOptions::NO_TICKET);
        if !self.legacy_tls {
            context.set_options(SslOptions::NO_RENEGOTIATION);
        }
        context.set_mode(
            SslMode::AUTO_RETRY
                | SslMode::ACCEPT_MOVING_WRITE_BUFFER
                | SslMode::ENABLE_PARTIAL_WRITE
                | SslMode::RELEASE_BUFFERS,
        );
        let own = self.ca_pem.as_deref().and_then(read_certificates).unwrap_or_default();
        let mut roots = X509StoreBuilder::new()?;
        for root in self.trust.roots().iter().chain(&own) {
            roots.add_cert(root.clone())?;
        }
        // Whatever is listed is trusted, be it a root, an intermediate or the server's own certificate.
        roots.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        // As the store for verifying alone: OpenSSL would complete our own chain from the other one.
        context.set_verify_cert_store(roots.build())?;
        Ok(context.build())
    }
}

pub(super) async fn shake_hands(
    context: &SslContext,
    tcp: TcpStream,
    host: &str,
    protocols: &[&str],
    only_tls12: bool,
) -> Result<SslStream<TcpStream>, Cause> {
    let stream = session(context, host, protocols, only_tls12).and_then(|session| SslStream::new(session, tcp));
    let mut stream = stream.map_err(|_| Cause::Unusable)?;
    match Pin::new(&mut stream).connect().await {
        Ok(()) => Ok(stream),
        Err(error) => Err(Cause::of_openssl_handshake(&error, stream.ssl())),
    }
}

fn session(context: &SslContext, host: &str, protocols: &[&str], only_tls12: bool) -> Result<Ssl, ErrorStack> {
    let (mut session, address) = (Ssl::new(context)?, host.parse::<IpAddr>().ok());
    session.set_max_proto_version(only_tls12.then_some(SslVersion::TLS1_2))?;
    let listed = protocols.iter().flat_map(|protocol| [protocol.len() as u8].into_iter().chain(protocol.bytes()));
    if !protocols.is_empty() {
        session.set_alpn_protos(&listed.collect::<Vec<_>>())?;
    }
    session.param_mut().set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
    match address {
        Some(address) => session.param_mut().set_ip(address)?,
        // OpenSSL would check no name at all for the first, and take any subdomain for the second.
        None if host.is_empty() || host.starts_with('.') => return Err(ErrorStack::get()),
        None => {
            session.set_hostname(host)?;
            session.param_mut().set_host(host)?;
        }
    }
    session.set_verify_callback(SslVerifyMode::PEER, move |valid, chain| judge(valid, chain, address));
    Ok(session)
}

/// The common name counts only in a certificate that lists no name and no address. Left alone, OpenSSL never reads an
/// address there, and reads a name there even beside a list of addresses.
fn judge(valid: bool, chain: &mut X509StoreContextRef, address: Option<IpAddr>) -> bool {
    let Some(leaf) = chain.current_cert().filter(|_| chain.error_depth() == 0) else { return valid };
    let listed = leaf.subject_alt_names();
    let lists_names = listed.iter().flatten().any(|name| name.dnsname().is_some());
    let lists_addresses = listed.iter().flatten().any(|name| name.ipaddress().is_some());
    if address.is_none() && lists_addresses && !lists_names {
        chain.set_error(X509VerifyResult::APPLICATION_VERIFICATION);
        return false;
    }
    let mismatch = !valid && chain.error().as_raw() == ADDRESS_MISMATCH;
    if mismatch && !lists_names && !lists_addresses && common_name(leaf).is_some_and(|name| Some(name) == address) {
        chain.set_error(X509VerifyResult::OK);
        return true;
    }
    valid
}

fn common_name(certificate: &X509Ref) -> Option<IpAddr> {
    let name = certificate.subject_name().entries_by_nid(Nid::COMMONNAME).last()?;
    str::from_utf8(name.data().as_slice()).ok()?.parse().ok()
}
