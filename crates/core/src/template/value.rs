//! What an expression gives, and the budget that pays for looking into it.

use std::borrow::Cow;

use super::fault::Fault;
use super::syntax::Comparison;
use crate::events::document::{Kind, Node};
use crate::events::sort_key;

pub(super) type Rendered<'a, T> = Result<T, Fault<'a>>;

#[derive(Clone)]
pub(super) enum Value<'a> {
    /// With the expression that gave nothing.
    Missing(&'a str),
    Data(Node<'a>),
    /// A string's characters, or another scalar's JSON.
    Scalar(Kind, Cow<'a, str>),
    List(Vec<Value<'a>>),
}

/// The steps that are left. A step is about ten nanoseconds of work, or two bytes of memory. Whatever costs more with
/// larger values pays by their size, and pays before it starts.
pub(super) struct Budget(pub usize);

impl Budget {
    pub fn spend(&mut self, steps: usize) -> Rendered<'static, ()> {
        self.0 = self.0.checked_sub(steps).ok_or(Fault::OutOfSteps)?;
        Ok(())
    }

    /// Pays for building, or closely reading, this many bytes.
    pub fn spend_on(&mut self, bytes: usize) -> Rendered<'static, ()> {
        self.spend(4 + bytes / 2)
    }
}

impl<'a> Value<'a> {
    pub fn string(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Scalar(Kind::String, text.into())
    }

    pub fn number(number: usize) -> Self {
        Self::Scalar(Kind::Number, number.to_string().into())
    }

    pub fn boolean(holds: bool) -> Self {
        Self::Scalar(Kind::Boolean, if holds { "true" } else { "false" }.into())
    }

    pub fn kind(&self) -> Rendered<'a, Kind> {
        match self {
            Self::Missing(name) => Err(Fault::Missing(name)),
            Self::Data(node) => Ok(node.kind()),
            Self::Scalar(kind, _) => Ok(*kind),
            Self::List(_) => Ok(Kind::Array),
        }
    }

    /// A string's characters, or any other value's JSON.
    pub fn text(&self, budget: &mut Budget) -> Rendered<'a, Cow<'a, str>> {
        match self {
            Self::Missing(name) => Err(Fault::Missing(name)),
            Self::Data(node) => budget.spend_on(node.json().len()).map(|()| node.text()),
            Self::Scalar(_, text) => budget.spend_on(text.len()).map(|()| text.clone()),
            Self::List(_) => self.json(budget),
        }
    }

    /// As [`Self::text`], for a string, a number or a boolean.
    pub fn scalar(&self, budget: &mut Budget) -> Rendered<'a, Cow<'a, str>> {
        match self.kind()? {
            Kind::Null | Kind::Array | Kind::Object => Err(Fault::NotScalar),
            _ => self.text(budget),
        }
    }

    pub fn json(&self, budget: &mut Budget) -> Rendered<'a, Cow<'a, str>> {
        match self {
            Self::Data(node) => Ok(node.json().into()),
            Self::Scalar(Kind::String, text) => {
                budget.spend_on(text.len() + 5 * text.bytes().filter(|&byte| byte < b' ').count())?;
                Ok(serde_json::to_string(text).map_err(Fault::NotJson)?.into())
            }
            Self::List(elements) => {
                let mut json = String::new();
                for element in elements {
                    let element = element.json(budget)?;
                    budget.spend_on(element.len())?;
                    json.extend([if json.is_empty() { "" } else { "," }, &element]);
                }
                Ok(format!("[{json}]").into())
            }
            _ => self.text(budget),
        }
    }

    /// Its text, escaped to stand between the quotes of a JSON string.
    pub fn json_string_content(&self, budget: &mut Budget) -> Rendered<'a, String> {
        let json = match self.kind()? {
            Kind::String => self.json(budget)?,
            _ => Self::string(self.text(budget)?).json(budget)?,
        };
        Ok(json.get(1..json.len().saturating_sub(1)).unwrap_or_default().to_owned())
    }

    /// Whether it counts as true: it does unless it is missing, null, false, zero or empty.
    pub fn holds(&self, budget: &mut Budget) -> Rendered<'a, bool> {
        Ok(match (self, self.kind().unwrap_or(Kind::Null)) {
            (_, Kind::Null) => false,
            (Self::Scalar(_, text), Kind::Boolean) => text == "true",
            (_, Kind::Boolean) => self.text(budget)? == "true",
            (_, Kind::Number) => !self.equals(&Self::Scalar(Kind::Number, "0".into()), budget)?,
            (Self::Data(node), Kind::String) => node.json() != r#""""#,
            (Self::Scalar(_, text), _) => !text.is_empty(),
            _ => self.elements()?.next().is_some(),
        })
    }

    /// An array's elements, or an object's names. The caller pays for each.
    pub fn elements(&self) -> Rendered<'a, Box<dyn Iterator<Item = Self> + '_>> {
        match (self, self.kind()?) {
            (Self::Data(node), Kind::Array) => Ok(Box::new(node.children().map(Self::Data))),
            (Self::Data(node), Kind::Object) => Ok(Box::new(node.members().map(|(name, _)| Self::Data(name)))),
            (Self::List(elements), _) => Ok(Box::new(elements.iter().cloned())),
            _ => Err(Fault::NotCollection),
        }
    }

    pub fn length(&self, budget: &mut Budget) -> Rendered<'a, usize> {
        let length = self.elements()?.take(budget.0 + 1).count();
        budget.spend(2 * length + 4).map(|()| length)
    }

    /// An object's member by its name, or an array's element by its index, which if negative counts from the end.
    pub fn member(&self, key: &Self, budget: &mut Budget) -> Rendered<'a, Option<Self>> {
        let wanted = key.scalar(budget)?;
        match (self, self.kind().unwrap_or(Kind::Null)) {
            (Self::Data(object), Kind::Object) => {
                let mut found = None;
                for (name, value) in object.members() {
                    budget.spend(3 + name.json().len() / 2)?;
                    found = if name.text() == wanted { Some(Self::Data(value)) } else { found };
                }
                Ok(found)
            }
            (_, Kind::Array) => {
                let index = match wanted.parse::<isize>() {
                    Ok(index @ 0..) => Some(index.unsigned_abs()),
                    Ok(from_end) => self.length(budget)?.checked_add_signed(from_end),
                    Err(_) => None,
                };
                for (at, element) in self.elements()?.enumerate().take_while(|_| index.is_some()) {
                    budget.spend(2)?;
                    if Some(at) == index {
                        return Ok(Some(element));
                    }
                }
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    pub fn compare(&self, comparison: Comparison, other: &Self, budget: &mut Budget) -> Rendered<'a, bool> {
        match comparison {
            Comparison::Equal => self.equals(other, budget),
            Comparison::Order(holds) => match (self.kind()?, other.kind()?) {
                (Kind::Number, Kind::Number) | (Kind::String, Kind::String) => {
                    Ok(holds(self.sort_key(budget)?.cmp(&other.sort_key(budget)?)))
                }
                _ => Err(Fault::Incomparable),
            },
            Comparison::In if other.kind()? == Kind::String => Ok(other.text(budget)?.contains(&*self.scalar(budget)?)),
            Comparison::In => {
                for element in other.elements()? {
                    if self.equals(&element, budget)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }

    /// What is missing equals nothing.
    fn equals(&self, other: &Self, budget: &mut Budget) -> Rendered<'a, bool> {
        budget.spend(3)?;
        match self.kind().ok().filter(|kind| other.kind().is_ok_and(|other| other == *kind)) {
            None => Ok(false),
            Some(Kind::Array | Kind::Object) => Err(Fault::Incomparable),
            Some(_) => Ok(self.sort_key(budget)? == other.sort_key(budget)?),
        }
    }

    fn sort_key(&self, budget: &mut Budget) -> Rendered<'a, Vec<u8>> {
        budget.spend(8)?;
        Ok(sort_key::of(self.kind()?, &self.text(budget)?))
    }
}
