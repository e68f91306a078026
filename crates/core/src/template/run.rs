//! Running a parsed template over one event.

use super::fault::Fault;
use super::filters::join;
use super::output::Output;
use super::syntax::{Expression, Filter, LoopField, Piece, Step, Variable};
use super::value::{Budget, Rendered, Value};
use crate::events::document::{Kind, Node};

pub(super) struct Run<'a> {
    pub event_id: &'a str,
    pub event_type: &'a str,
    pub event_datetime: &'a str,
    pub event_data: Node<'a>,
    pub attempt_id: &'a str,
    pub budget: Budget,
    pub bound: Vec<Value<'a>>,
    /// The innermost loop's index and length.
    pub round: (usize, usize),
    pub is_in_path: bool,
}

impl<'a> Run<'a> {
    pub fn pieces(&mut self, pieces: &'a [Piece], output: &mut Output) -> Rendered<'a, ()> {
        for piece in pieces {
            match piece {
                Piece::Text(text) => output.text(text, &mut self.budget)?,
                Piece::Write(expression) => {
                    let value = self.value(expression)?;
                    output.value(&value, expression.is_marked_safe(), &mut self.budget)?;
                }
                Piece::If(arms, otherwise) => {
                    let mut chosen = otherwise;
                    for (condition, body) in arms {
                        if self.holds(condition)? {
                            chosen = body;
                            break;
                        }
                    }
                    self.pieces(chosen, output)?;
                }
                Piece::For { over, pairs, body, if_empty } => {
                    // Only data is looped over, so a name that a loop binds is never costly to copy.
                    let over = self.value(over)?;
                    match (&over, over.length(&mut self.budget)?) {
                        (_, 0) => self.pieces(if_empty, output)?,
                        (Value::Data(data), length) => self.each(*data, length, *pairs, body, output)?,
                        _ => return Err(Fault::NotCollection),
                    }
                }
            }
        }
        Ok(())
    }

    fn each(
        &mut self,
        over: Node<'a>,
        length: usize,
        pairs: bool,
        body: &'a [Piece],
        output: &mut Output,
    ) -> Rendered<'a, ()> {
        let is_object = over.kind() == Kind::Object;
        if pairs && !is_object {
            return Err(Fault::NotCollection);
        }
        let (outer_round, outer_names, mut children) = (self.round, self.bound.len(), over.children());
        for index in 0..length {
            self.budget.spend(3)?;
            self.round = (index, length);
            if index > 0 {
                output.next_round();
            }
            self.bound.extend(children.next().map(Value::Data));
            if is_object {
                self.bound.extend(children.next().filter(|_| pairs).map(Value::Data));
            }
            self.pieces(body, output)?;
            self.bound.truncate(outer_names);
        }
        self.round = outer_round;
        Ok(())
    }

    fn holds(&mut self, expression: &'a Expression) -> Rendered<'a, bool> {
        self.value(expression)?.holds(&mut self.budget)
    }

    fn values(&mut self, expressions: &'a [Expression]) -> Rendered<'a, Vec<Value<'a>>> {
        expressions.iter().map(|expression| self.value(expression)).collect()
    }

    fn value(&mut self, expression: &'a Expression) -> Rendered<'a, Value<'a>> {
        self.budget.spend(3)?;
        Ok(match expression {
            Expression::Literal(kind, text) => Value::Scalar(*kind, text.into()),
            Expression::List(elements) => Value::List(self.values(elements)?),
            Expression::Variable(variable) => self.variable(*variable),
            Expression::Chain { start, steps, source } => {
                let start = self.value(start)?;
                steps
                    .iter()
                    .try_fold(start, |value, step| Ok(self.step(value, step)?.unwrap_or(Value::Missing(source))))?
            }
            Expression::Join(parts) => join(self.values(parts)?.into_iter(), "", &mut self.budget)?,
            Expression::Compare(sides, comparison) => {
                let (left, right) = (self.value(&sides[0])?, self.value(&sides[1])?);
                Value::boolean(left.compare(*comparison, &right, &mut self.budget)?)
            }
            Expression::Not(inner) => Value::boolean(!self.holds(inner)?),
            Expression::And(parts) => self.first_that(false, parts)?,
            Expression::Or(parts) => self.first_that(true, parts)?,
            Expression::Choose(parts) => {
                let [value, condition, otherwise] = &**parts;
                let chosen = if self.holds(condition)? { value } else { otherwise };
                self.value(chosen)?
            }
        })
    }

    /// The first part whose truth equals `holds`, or else the last part.
    fn first_that(&mut self, holds: bool, parts: &'a [Expression]) -> Rendered<'a, Value<'a>> {
        let mut value = Value::boolean(!holds);
        for part in parts {
            value = self.value(part)?;
            if value.holds(&mut self.budget)? == holds {
                break;
            }
        }
        Ok(value)
    }

    fn step(&mut self, value: Value<'a>, step: &'a Step) -> Rendered<'a, Option<Value<'a>>> {
        self.budget.spend(3)?;
        match step {
            Step::Member(key) => value.member(&self.value(key)?, &mut self.budget),
            // A path encodes what is written to it, so this would turn a space into `%2520`.
            Step::Filter(Filter::Urlencode, _) if self.is_in_path => Ok(Some(value)),
            Step::Filter(filter, arguments) => filter.apply(value, self.values(arguments)?, &mut self.budget),
            Step::Test(test, must_hold) => Ok(Some(Value::boolean(test.holds(&value) == *must_hold))),
        }
    }

    fn variable(&self, variable: Variable) -> Value<'a> {
        let (index, length) = self.round;
        match variable {
            Variable::EventId => Value::string(self.event_id),
            Variable::EventType => Value::string(self.event_type),
            Variable::EventDatetime => Value::string(self.event_datetime),
            Variable::EventData => Value::Data(self.event_data),
            Variable::AttemptId => Value::string(self.attempt_id),
            Variable::Bound(index) => self.bound.get(index).cloned().unwrap_or(Value::Missing("a loop's value")),
            Variable::Loop(LoopField::Index) => Value::number(index + 1),
            Variable::Loop(LoopField::Index0) => Value::number(index),
            Variable::Loop(LoopField::First) => Value::boolean(index == 0),
            Variable::Loop(LoopField::Last) => Value::boolean(index + 1 == length),
            Variable::Loop(LoopField::Length) => Value::number(length),
        }
    }
}
