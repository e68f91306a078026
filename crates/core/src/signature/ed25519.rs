//! Standard Webhooks' asymmetric signature, `v1a`.

use base64::prelude::*;
use openssl::error::ErrorStack;
use openssl::pkey::{Id, PKey, Private};
use openssl::sign::{Signer, Verifier};

use super::{Signable, decode_base64, openssl_failed};
use crate::Invalid;

pub const PRIVATE_PREFIX: &str = "whsk_";
pub const PUBLIC_PREFIX: &str = "whpk_";
const SIGNATURE_PREFIX: &str = "v1a,";
/// Of a private key's seed, and of a public key.
const KEY_BYTES: usize = 32;

/// A new private key. As in Svix, it is the seed followed by the public key.
pub(crate) fn generate() -> Result<String, Invalid> {
    let seed = rand::random::<[u8; KEY_BYTES]>();
    let public = PKey::private_key_from_raw_bytes(&seed, Id::ED25519).and_then(|key| key.raw_public_key());
    let pair = [seed.to_vec(), public.map_err(openssl_failed)?].concat();
    Ok(format!("{PRIVATE_PREFIX}{}", BASE64_STANDARD.encode(pair)))
}

/// The `whpk_` key of a `whsk_` one.
pub fn public_key(private_key: &str) -> Result<String, Invalid> {
    let public = parse(private_key)?.raw_public_key().map_err(openssl_failed)?;
    Ok(format!("{PUBLIC_PREFIX}{}", BASE64_STANDARD.encode(public)))
}

/// One entry of `webhook-signature`.
pub(crate) fn sign(private_key: &str, request: &Signable<'_>) -> Result<String, Invalid> {
    let key = parse(private_key)?;
    let signature = Signer::new_without_digest(&key).and_then(|mut it| it.sign_oneshot_to_vec(&content(request)));
    Ok(format!("{SIGNATURE_PREFIX}{}", BASE64_STANDARD.encode(signature.map_err(openssl_failed)?)))
}

/// Whether this entry of `webhook-signature` was made with the private half of a `whpk_` key.
pub fn verify(public_key: &str, request: &Signable<'_>, entry: &str) -> bool {
    let key = public_key.strip_prefix(PUBLIC_PREFIX).and_then(decode_base64);
    let signature = entry.strip_prefix(SIGNATURE_PREFIX).and_then(decode_base64);
    let Some((key, signature)) = key.zip(signature) else { return false };
    let verify = || -> Result<bool, ErrorStack> {
        let key = PKey::public_key_from_raw_bytes(&key, Id::ED25519)?;
        let mut verifier = Verifier::new_without_digest(&key)?;
        verifier.verify_oneshot(&signature, &content(request))
    };
    verify().unwrap_or(false)
}

fn content(request: &Signable<'_>) -> Vec<u8> {
    [request.standard_prefix().as_bytes(), request.body].concat()
}

/// Takes the seed alone, or the seed followed by its public key.
fn parse(private_key: &str) -> Result<PKey<Private>, Invalid> {
    let bytes = private_key.strip_prefix(PRIVATE_PREFIX).and_then(decode_base64).unwrap_or_default();
    if bytes.len() != KEY_BYTES && bytes.len() != 2 * KEY_BYTES {
        return Err(Invalid::new(
            "secret",
            r#"is not an Ed25519 key, which is whsk_ and 32 or 64 bytes in base64; a shared secret needs signing "hmac""#,
            r#"não é uma chave Ed25519, que é whsk_ e 32 ou 64 bytes em base64; um segredo comum exige signing "hmac""#,
        ));
    }
    let (seed, given_public) = bytes.split_at(KEY_BYTES);
    let key = PKey::private_key_from_raw_bytes(seed, Id::ED25519).map_err(openssl_failed)?;
    if !given_public.is_empty() && key.raw_public_key().map_err(openssl_failed)? != given_public {
        return Err(Invalid::new(
            "secret",
            "is a damaged Ed25519 key: its second half is not the public key of its first",
            "é uma chave Ed25519 danificada: a segunda metade não é a chave pública da primeira",
        ));
    }
    Ok(key)
}
