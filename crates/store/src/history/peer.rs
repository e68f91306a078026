//! How an attempt's peer is stored: the 4 or 16 bytes of its address and, over TLS, a byte for the version and the 32 of
//! the certificate's hash. As three columns, they would take twice the room.

use std::net::IpAddr;

use carteiro_core::{Fingerprint, TlsFacts, TlsVersion};

pub(crate) fn write(address: IpAddr, tls: Option<TlsFacts>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(49);
    match address {
        IpAddr::V4(address) => bytes.extend(address.octets()),
        IpAddr::V6(address) => bytes.extend(address.octets()),
    }
    if let Some(tls) = tls {
        bytes.push(if tls.version == TlsVersion::V12 { 2 } else { 3 });
        bytes.extend(tls.certificate_sha256.0);
    }
    bytes
}

pub(crate) fn read(bytes: &[u8]) -> (Option<IpAddr>, Option<TlsFacts>) {
    let (address, tls) = match bytes.split_last_chunk::<33>() {
        Some((address, &[version, ref sha256 @ ..])) => {
            let version = if version == 2 { TlsVersion::V12 } else { TlsVersion::V13 };
            (address, Some(TlsFacts::new(version, Fingerprint(*sha256))))
        }
        None => (bytes, None),
    };
    let v4 = <[u8; 4]>::try_from(address).map(IpAddr::from);
    (v4.or_else(|_| <[u8; 16]>::try_from(address).map(IpAddr::from)).ok(), tls)
}

#[test]
fn the_stored_form_is_frozen_and_loses_nothing() {
    let tls = |version| Some(TlsFacts::new(version, Fingerprint([7; 32])));
    for (address, tls, stored) in [
        ("192.0.2.1", None, vec![192, 0, 2, 1]),
        ("192.0.2.1", tls(TlsVersion::V13), [&[192, 0, 2, 1, 3][..], &[7; 32]].concat()),
        ("::1", tls(TlsVersion::V12), [&[0; 15][..], &[1, 2], &[7; 32]].concat()),
    ] {
        let address = address.parse().unwrap();
        assert_eq!(write(address, tls), stored);
        assert_eq!(read(&stored), (Some(address), tls));
    }
}
