//! The kinds of value that an expression could give, for any event at all.

use super::filters::shift_places;
use super::syntax::{Comparison, Expression, Filter, LoopField, Step, Variable};
use crate::events::document::Kind;

/// A set. It is empty for an expression that always fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kinds(u8);

impl Kinds {
    const NONE: Self = Self(0);
    const MISSING: Self = Self(1 << 7);
    const BOOLEAN: Self = Self::only(Kind::Boolean);
    const ARRAY: Self = Self::only(Kind::Array);
    pub const NUMBER: Self = Self::only(Kind::Number);
    pub const STRING: Self = Self::only(Kind::String);
    pub const SCALAR: Self = Self::BOOLEAN.or(Self::NUMBER).or(Self::STRING);
    pub const COLLECTION: Self = Self::ARRAY.or(Self::only(Kind::Object));
    pub const PRESENT: Self = Self::SCALAR.or(Self::COLLECTION).or(Self::only(Kind::Null));
    pub const ANY: Self = Self::PRESENT.or(Self::MISSING);

    const fn only(kind: Kind) -> Self {
        Self(1 << kind as u8)
    }

    const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn may_be(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    fn provided(self, is_possible: bool) -> Self {
        if is_possible { self } else { Self::NONE }
    }

    pub fn of(expression: &Expression) -> Self {
        match expression {
            Expression::Literal(kind, _) => Self::only(*kind),
            Expression::List(elements) => Self::ARRAY.provided(all_may_be(elements, Self::ANY)),
            Expression::Variable(Variable::EventData) => Self::COLLECTION,
            Expression::Variable(Variable::Bound(_)) => Self::PRESENT,
            Expression::Variable(Variable::Loop(LoopField::First | LoopField::Last)) => Self::BOOLEAN,
            Expression::Variable(Variable::Loop(_)) => Self::NUMBER,
            Expression::Variable(_) => Self::STRING,
            Expression::Chain { start, steps, .. } => steps.iter().fold(Self::of(start), Self::after),
            Expression::Join(parts) => Self::STRING.provided(all_may_be(parts, Self::PRESENT)),
            Expression::Compare(sides, comparison) => {
                let (left, right) = (Self::of(&sides[0]), Self::of(&sides[1]));
                Self::BOOLEAN.provided(match comparison {
                    Comparison::Equal => left.may_be(Self::ANY) && right.may_be(Self::ANY),
                    Comparison::In => left.may_be(Self::ANY) && right.may_be(Self::COLLECTION.or(Self::STRING)),
                    Comparison::Order(_) => {
                        [Self::NUMBER, Self::STRING].into_iter().any(|kind| left.may_be(kind) && right.may_be(kind))
                    }
                })
            }
            Expression::Not(inner) => Self::BOOLEAN.provided(Self::of(inner).may_be(Self::ANY)),
            Expression::And(parts) | Expression::Or(parts) => {
                parts.iter().map(Self::of).take_while(|kinds| kinds.may_be(Self::ANY)).fold(Self::NONE, Self::or)
            }
            Expression::Choose(parts) => {
                let [value, condition, otherwise] = parts.each_ref().map(Self::of);
                value.or(otherwise).provided(condition.may_be(Self::ANY))
            }
        }
    }

    fn after(self, step: &Step) -> Self {
        let member = if self.may_be(Self::COLLECTION) { Self::ANY } else { Self::MISSING };
        let kinds = match step {
            Step::Member(key) => member.provided(Self::of(key).may_be(Self::SCALAR)),
            Step::Test(..) => Self::BOOLEAN,
            Step::Filter(Filter::Default, arguments) => {
                Self(self.0 & Self::PRESENT.0).or(arguments.first().map_or(Self::NONE, Self::of))
            }
            Step::Filter(filter, arguments) => match filter {
                Filter::Default | Filter::Safe => self,
                Filter::First | Filter::Last => member,
                Filter::Length => Self::NUMBER.provided(self.may_be(Self::COLLECTION.or(Self::STRING))),
                Filter::Join => Self::STRING.provided(self.may_be(Self::COLLECTION)),
                Filter::String => Self::STRING.provided(self.may_be(Self::PRESENT)),
                Filter::Shift => {
                    let is_bad =
                        matches!(&arguments[..], [Expression::Literal(_, text)] if shift_places(text).is_none());
                    Self::NUMBER.provided(!is_bad && self.may_be(Self::NUMBER.or(Self::STRING)))
                }
                Filter::Escape | Filter::Lower | Filter::Replace | Filter::Trim | Filter::Upper | Filter::Urlencode => {
                    Self::STRING.provided(self.may_be(Self::SCALAR))
                }
            }
            .provided(all_may_be(arguments, Self::SCALAR)),
        };
        kinds.provided(self.may_be(Self::ANY))
    }
}

fn all_may_be(expressions: &[Expression], kinds: Kinds) -> bool {
    expressions.iter().all(|expression| Kinds::of(expression).may_be(kinds))
}
