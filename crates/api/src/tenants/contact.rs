//! Where a tenant is told of trouble, and in which language. These are the fields of a tenant that its owner may change.

use carteiro_core::Invalid;
use carteiro_core::limits::too_many;

const MOST_ADDRESSES: usize = 10;
const LANGUAGES: [&str; 2] = ["en", "pt-BR"];

/// Each once, without the spaces around it.
pub(crate) fn check_emails(given: Option<Vec<String>>) -> Result<Vec<String>, Invalid> {
    let (given, mut addresses) = (given.unwrap_or_default(), Vec::<String>::new());
    if given.len() > MOST_ADDRESSES {
        return Err(too_many("notice_emails", MOST_ADDRESSES));
    }
    for (index, address) in given.iter().map(|address| address.trim()).enumerate() {
        if address.len() > 254 || address.contains(char::is_control) || address.parse::<lettre::Address>().is_err() {
            return Err(Invalid::new(
                format!("notice_emails[{index}]"),
                "must be one e-mail address, such as ops@example.com",
                "deve ser um único endereço de e-mail, como ops@example.com",
            ));
        }
        if !addresses.iter().any(|earlier| earlier.eq_ignore_ascii_case(address)) {
            addresses.push(address.to_owned());
        }
    }
    Ok(addresses)
}

pub(crate) fn check_language(given: Option<String>) -> Result<&'static str, Invalid> {
    let given = given.map_or(LANGUAGES[0].to_owned(), |text| text.trim().replace('_', "-"));
    let known = LANGUAGES.into_iter().find(|known| known.eq_ignore_ascii_case(&given));
    known.ok_or_else(|| Invalid::new("language", "must be en or pt-BR", "deve ser en ou pt-BR"))
}
