//! A JSON scalar as bytes that sort as its value does. Numbers of any length compare exactly, where floats would call
//! two different amounts equal. The first byte is the kind, so that a number never equals a string.

use super::document::Kind;

/// Greater exponents count as this one.
pub(crate) const HIGHEST_EXPONENT: i64 = 1 << 60;

/// `text` is a string's characters, or another scalar's JSON.
pub(crate) fn write(kind: Kind, text: &str, key: &mut Vec<u8>) {
    key.clear();
    key.push(kind as u8);
    if kind == Kind::Number { write_number(text.as_bytes(), key) } else { key.extend_from_slice(text.as_bytes()) }
}

pub(crate) fn of(kind: Kind, text: &str) -> Vec<u8> {
    let mut key = Vec::new();
    write(kind, text, &mut key);
    key
}

/// Whether a string is a number as an amount is written: `9.90`, `-12` or `007`.
pub(crate) fn is_decimal(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    text.strip_prefix('-').unwrap_or(text).splitn(2, '.').all(is_digits)
}

/// What follows a number's `e`.
pub(crate) fn exponent(text: &[u8]) -> i64 {
    let digits = text.iter().filter(|byte| byte.is_ascii_digit()).map(|digit| i64::from(digit - b'0'));
    let size = digits.fold(0_i64, |size, digit| size.saturating_mul(10).saturating_add(digit)).min(HIGHEST_EXPONENT);
    if text.first() == Some(&b'-') { -size } else { size }
}

/// The sign, the place of the first significant digit, and the significant digits.
fn write_number(number: &[u8], key: &mut Vec<u8>) {
    const SIGN: usize = 1;
    const DIGITS: usize = SIGN + 1 + size_of::<u64>();
    key.resize(DIGITS, 0);
    let (mut place, mut in_fraction) = (0_i64, false);
    for (at, &byte) in number.iter().enumerate() {
        match byte {
            b'-' => {}
            b'.' => in_fraction = true,
            b'e' | b'E' => {
                place += exponent(&number[at + 1..]);
                break;
            }
            b'0' if key.len() == DIGITS => place -= i64::from(in_fraction),
            digit => {
                key.push(digit);
                place += i64::from(!in_fraction);
            }
        }
    }
    if key.len() == DIGITS {
        key[SIGN] = 0x80;
        return;
    }
    while key.last() == Some(&b'0') {
        key.pop();
    }
    key[SIGN] = 0xC0;
    key[SIGN + 1..DIGITS].copy_from_slice(&(place ^ i64::MIN).to_be_bytes());
    if number.first() == Some(&b'-') {
        // The bits are inverted, so that a greater magnitude sorts first. The final byte puts -1 after -1.5.
        key.push(0);
        key[SIGN..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}
