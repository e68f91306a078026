//! What may follow a `|` or an `is`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::syntax::{Filter, Test};
use super::value::{Budget, Rendered, Value};
use crate::events::document::Kind;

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
        let mut argument = |place: usize| arguments.get(place).map_or(Ok("".into()), |given| given.scalar(budget));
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
    for (place, part) in parts.enumerate() {
        budget.spend_on(between.len())?;
        joined.extend([if place == 0 { "" } else { between }, &part.text(budget)?]);
    }
    Ok(Value::string(joined))
}

pub(super) fn percent_encoded(text: &str, budget: &mut Budget) -> Rendered<'static, String> {
    budget.spend_on(text.len() * 3)?;
    Ok(utf8_percent_encode(text, RESERVED_IN_URLS).to_string())
}

fn replace(text: &str, from: &str, to: &str, budget: &mut Budget) -> Rendered<'static, String> {
    budget.spend_on(text.len())?;
    text.matches(from).try_for_each(|_| budget.spend_on(to.len()))?;
    Ok(text.replace(from, to))
}
