//! A parsed template. Chains are lists, not trees, so that only brackets and blocks nest, and those are limited.

use std::cmp::Ordering;

use crate::events::document::Kind;

pub(super) enum Piece {
    Text(String),
    Write(Expression),
    /// The first whose condition holds, or else the last.
    If(Vec<(Expression, Vec<Piece>)>, Vec<Piece>),
    /// With `pairs`, it binds each name and value of an object.
    For {
        over: Expression,
        pairs: bool,
        body: Vec<Piece>,
        if_empty: Vec<Piece>,
    },
}

pub(super) enum Expression {
    /// A string's characters, or another scalar's JSON.
    Literal(Kind, String),
    List(Vec<Expression>),
    Variable(Variable),
    /// `source` names it in an error.
    Chain {
        start: Box<Expression>,
        steps: Vec<Step>,
        source: String,
    },
    Join(Vec<Expression>),
    Compare(Box<[Expression; 2]>, Comparison),
    Not(Box<Expression>),
    And(Vec<Expression>),
    Or(Vec<Expression>),
    /// The value, the condition, and the value otherwise.
    Choose(Box<[Expression; 3]>),
}

#[derive(Clone, Copy)]
pub(super) enum Variable {
    EventId,
    EventType,
    EventDatetime,
    EventData,
    AttemptId,
    /// A loop's own, by its index among all that are bound.
    Bound(usize),
    Loop(LoopField),
}

#[derive(Clone, Copy, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(super) enum LoopField {
    Index,
    Index0,
    First,
    Last,
    Length,
}

pub(super) enum Step {
    Member(Expression),
    Filter(Filter, Vec<Expression>),
    /// With whether it must hold, or must not.
    Test(Test, bool),
}

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Equal,
    In,
    Order(fn(Ordering) -> bool),
}

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Filter {
    Default,
    Escape,
    First,
    Join,
    Last,
    Length,
    Lower,
    Replace,
    Safe,
    Shift,
    String,
    Trim,
    Upper,
    Urlencode,
}

#[derive(Clone, Copy, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Test {
    Defined,
    Undefined,
    None,
    Number,
    String,
}

impl Filter {
    pub fn takes(self, arguments: usize) -> bool {
        match self {
            Self::Default => (1..=2).contains(&arguments),
            Self::Join => arguments <= 1,
            Self::Shift => arguments == 1,
            Self::Replace => arguments == 2,
            _ => arguments == 0,
        }
    }
}

impl Expression {
    pub fn is_marked_safe(&self) -> bool {
        matches!(self, Self::Chain { steps, .. } if matches!(steps.last(), Some(Step::Filter(Filter::Safe, _))))
    }

    /// How many values and steps it is made of.
    pub fn size(&self) -> usize {
        let sum = |parts: &[Self]| parts.iter().map(Self::size).sum::<usize>();
        1 + match self {
            Self::Literal(..) | Self::Variable(_) => 0,
            Self::List(parts) | Self::Join(parts) | Self::And(parts) | Self::Or(parts) => sum(parts),
            Self::Compare(sides, _) => sum(&sides[..]),
            Self::Choose(parts) => sum(&parts[..]),
            Self::Not(inner) => inner.size(),
            Self::Chain { start, steps, .. } => {
                let size = |step: &Step| match step {
                    Step::Member(key) => key.size(),
                    Step::Filter(_, arguments) => 1 + sum(arguments),
                    Step::Test(..) => 1,
                };
                start.size() + steps.iter().map(size).sum::<usize>()
            }
        }
    }

    /// Whether it starts from the event's data.
    pub fn is_data(&self) -> bool {
        match self {
            Self::Chain { start, .. } => start.is_data(),
            other => matches!(other, Self::Variable(Variable::EventData | Variable::Bound(_))),
        }
    }
}
