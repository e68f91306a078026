//! What may follow a `|` or an `is`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::fault::Fault;
use super::syntax::{Filter, Test};
use super::value::{Budget, Rendered, Value};
use crate::events::document::Kind;
use crate::events::sort_key;

const LONGEST_SHIFT: i64 = 100;
/// A number with a greater exponent is not written out.
const HIGHEST_EXPONENT: i64 = 1000;
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const MARKUP: [(&str, &str); 5] = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#x27;")];

impl Filter {
    /// `None` is a missing value.
    pub fn apply<'a>(
        self,
        value: Value<'a>,
        mut arguments: Vec<Value<'a>>,
        budget: &mut Budget,
    ) -> Rendered<'a, Option<Value<'a>>> {
        let mut argument = |index: usize| arguments.get(index).map_or(Ok("".into()), |given| given.scalar(budget));
        Ok(Some(match self {
            Self::Default => {
                let also_if_false = arguments.get(1).map_or(Ok(false), |given| given.holds(budget))?;
                let is_lacking = value.kind().is_err() || also_if_false && !value.holds(budget)?;
                if is_lacking { arguments.swap_remove(0) } else { value }
            }
            Self::Safe => value,
            Self::First => return value.member(&Value::number(0), budget),
            Self::Last => return value.member(&Value::Scalar(Kind::Number, "-1".into()), budget),
            Self::Length if value.kind()? == Kind::String => Value::number(value.text(budget)?.chars().count()),
            Self::Length => Value::number(value.length(budget)?),
            Self::Join => join(value.elements()?, &argument(0)?, budget)?,
            Self::Replace => {
                let (from, to) = (argument(0)?, argument(1)?);
                Value::string(replace(&value.scalar(budget)?, &from, &to, budget)?)
            }
            Self::Shift => {
                let places = shift_places(&argument(0)?).ok_or(Fault::BadShift)?;
                let number = value.scalar(budget)?;
                let is_number = value.kind()? == Kind::Number || sort_key::is_decimal(&number);
                let shifted = is_number.then(|| shift(&number, places)).flatten().ok_or(Fault::NotDecimal)?;
                budget.spend_on(shifted.len())?;
                Value::Scalar(Kind::Number, shifted.into())
            }
            Self::Escape => {
                let text = value.scalar(budget)?.into_owned();
                Value::string(MARKUP.iter().try_fold(text, |text, (from, to)| replace(&text, from, to, budget))?)
            }
            Self::Urlencode => Value::string(percent_encoded(&value.scalar(budget)?, budget)?),
            Self::String => Value::string(value.text(budget)?),
            Self::Trim => Value::string(value.scalar(budget)?.trim().to_owned()),
            Self::Lower | Self::Upper => {
                let text = value.scalar(budget)?;
                budget.spend(if text.is_ascii() { 0 } else { text.len() * 4 })?;
                Value::string(if self == Self::Lower { text.to_lowercase() } else { text.to_uppercase() })
            }
        }))
    }
}

impl Test {
    pub fn holds(self, value: &Value<'_>) -> bool {
        let kind = value.kind().ok();
        match self {
            Self::Defined => kind.is_some(),
            Self::Undefined => kind.is_none(),
            Self::None => kind == Some(Kind::Null),
            Self::Number => kind == Some(Kind::Number),
            Self::String => kind == Some(Kind::String),
        }
    }
}

pub(super) fn join<'a>(
    parts: impl Iterator<Item = Value<'a>>,
    between: &str,
    budget: &mut Budget,
) -> Rendered<'a, Value<'a>> {
    let mut joined = String::new();
    for (index, part) in parts.enumerate() {
        budget.spend_on(between.len())?;
        joined.extend([if index == 0 { "" } else { between }, &part.text(budget)?]);
    }
    Ok(Value::string(joined))
}

pub(super) fn percent_encoded(text: &str, budget: &mut Budget) -> Rendered<'static, String> {
    budget.spend_on(text.len() * 3)?;
    Ok(utf8_percent_encode(text, RESERVED_IN_URLS).to_string())
}

pub(super) fn shift_places(text: &str) -> Option<i64> {
    text.parse().ok().filter(|places| (-LONGEST_SHIFT..=LONGEST_SHIFT).contains(places))
}

/// Moves the decimal point to the right, or for negative `places` to the left. No digit of the fraction is dropped.
fn shift(number: &str, places: i64) -> Option<String> {
    let (sign, number) = number.strip_prefix('-').map_or(("", number), |rest| ("-", rest));
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let exponent = sort_key::exponent(exponent.as_bytes());
    if exponent.abs() > HIGHEST_EXPONENT {
        return None;
    }
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let point = whole.len() as i64 + exponent + places;
    let zeros = |count: i64| "0".repeat(usize::try_from(count).unwrap_or(0));
    let digits =
        [zeros(-point).as_str(), whole, fraction, &zeros(point - (whole.len() + fraction.len()) as i64)].concat();
    let (whole, fraction) = digits.split_at_checked(usize::try_from(point).unwrap_or(0))?;
    let whole = Some(whole.trim_start_matches('0')).filter(|digits| !digits.is_empty()).unwrap_or("0");
    Some(if fraction.is_empty() { format!("{sign}{whole}") } else { format!("{sign}{whole}.{fraction}") })
}

fn replace(text: &str, from: &str, to: &str, budget: &mut Budget) -> Rendered<'static, String> {
    budget.spend_on(text.len())?;
    text.matches(from).try_for_each(|_| budget.spend_on(to.len()))?;
    Ok(text.replace(from, to))
}
