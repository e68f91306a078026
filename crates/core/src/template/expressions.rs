//! Reading what stands between `{{` and `}}`, from the operator that binds loosest to the one that binds tightest.

use std::cmp::Ordering;
use std::str::FromStr;

use strum::VariantNames;

use super::parser::{Parsed, Parser};
use super::syntax::{Comparison, Expression, Filter, Step, Variable};
use crate::events::document::Kind;

const VARIABLES: [&str; 5] = ["event_id", "event_type", "event_datetime", "event_data", "attempt_id (headers)"];

/// Each with whether it is negated.
const COMPARISONS: [(&str, Comparison, bool); 8] = [
    ("==", Comparison::Equal, false),
    ("!=", Comparison::Equal, true),
    ("<=", Comparison::Order(Ordering::is_le), false),
    (">=", Comparison::Order(Ordering::is_ge), false),
    ("<", Comparison::Order(Ordering::is_lt), false),
    (">", Comparison::Order(Ordering::is_gt), false),
    ("in", Comparison::In, false),
    ("not", Comparison::In, true),
];

impl Parser<'_> {
    pub fn expression(&mut self) -> Parsed<Expression> {
        self.nested(|parser| {
            let value = parser.alternatives()?;
            if !parser.eat("if") {
                return Ok(value);
            }
            let condition = parser.alternatives()?;
            parser.expect("else")?;
            Ok(Expression::Choose(Box::new([value, condition, parser.expression()?])))
        })
    }

    fn alternatives(&mut self) -> Parsed<Expression> {
        self.series("or", Expression::Or, |parser| parser.series("and", Expression::And, Self::comparison))
    }

    fn comparison(&mut self) -> Parsed<Expression> {
        if self.eat("not") {
            return Ok(Expression::Not(self.nested(Self::comparison)?.into()));
        }
        let left = self.series("~", Expression::Join, Self::chain)?;
        let Some((mark, comparison, is_negated)) = COMPARISONS.into_iter().find(|(mark, ..)| self.eat(mark)) else {
            return Ok(left);
        };
        if mark == "not" {
            self.expect("in")?;
        }
        let compared =
            Expression::Compare(Box::new([left, self.series("~", Expression::Join, Self::chain)?]), comparison);
        Ok(if is_negated { Expression::Not(compared.into()) } else { compared })
    }

    fn series(
        &mut self,
        operator: &str,
        whole: fn(Vec<Expression>) -> Expression,
        part: fn(&mut Self) -> Parsed<Expression>,
    ) -> Parsed<Expression> {
        let mut parts = vec![part(self)?];
        while self.eat(operator) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { whole(parts) })
    }

    /// A value, with the members, filters and tests that follow it.
    pub fn chain(&mut self) -> Parsed<Expression> {
        let from = self.rest;
        let (start, mut steps) = (self.value()?, Vec::new());
        while let Some(step) = self.step()? {
            steps.push(step);
        }
        if steps.is_empty() {
            return Ok(start);
        }
        let source = format!("{:.120}", from[..from.len() - self.rest.len()].trim()).replace(char::is_control, " ");
        Ok(Expression::Chain { start: start.into(), steps, source })
    }

    fn step(&mut self) -> Parsed<Option<Step>> {
        let before = self.rest;
        Ok(Some(if self.eat(".") {
            let name = self.name()?;
            let kind = if name.bytes().all(|byte| byte.is_ascii_digit()) { Kind::Number } else { Kind::String };
            Step::Member(Expression::Literal(kind, name.to_owned()))
        } else if self.eat("[") {
            let key = self.expression()?;
            self.expect("]").map(|()| Step::Member(key))?
        } else if self.eat("is") {
            let must_hold = !self.eat("not");
            Step::Test(self.one_of()?, must_hold)
        } else if self.eat("|") && !self.eat("items") {
            let filter: Filter = self.one_of()?;
            let arguments = if self.eat("(") { self.list(")")? } else { Vec::new() };
            if !filter.takes(arguments.len()) {
                return Err(self.refuse("wrong number of arguments", "número errado de argumentos"));
            }
            self.uses.shift |= filter == Filter::Shift;
            Step::Filter(filter, arguments)
        } else {
            // `| items` belongs to the loop around it.
            self.rest = before;
            return Ok(None);
        }))
    }

    fn value(&mut self) -> Parsed<Expression> {
        if self.eat("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        }
        if self.eat("[") {
            return self.list("]").map(Expression::List);
        }
        match self.rest.chars().next() {
            Some(quote @ ('"' | '\'')) => self.string(quote),
            Some('-' | '0'..='9') => self.number(),
            _ => self.word(),
        }
    }

    fn list(&mut self, end: &str) -> Parsed<Vec<Expression>> {
        let mut list = Vec::new();
        while !self.eat(end) {
            list.push(self.expression()?);
            if !self.eat(",") {
                return self.expect(end).map(|()| list);
            }
        }
        Ok(list)
    }

    fn word(&mut self) -> Parsed<Expression> {
        let name = self.name()?;
        let literal = |kind, json: &str| Ok(Expression::Literal(kind, json.to_owned()));
        Ok(Expression::Variable(match (name, self.bound.iter().rposition(|bound| *bound == name)) {
            ("true" | "True", _) => return literal(Kind::Boolean, "true"),
            ("false" | "False", _) => return literal(Kind::Boolean, "false"),
            ("none" | "None", _) => return literal(Kind::Null, "null"),
            (_, Some(index)) => Variable::Bound(index),
            ("event_id", _) => Variable::EventId,
            ("event_type", _) => Variable::EventType,
            ("event_datetime", _) => Variable::EventDatetime,
            ("event_data", _) => {
                self.uses.event_data = true;
                Variable::EventData
            }
            ("attempt_id", _) if self.has_attempt_id => Variable::AttemptId,
            ("loop", _) if !self.bound.is_empty() => Variable::Loop(self.expect(".").and_then(|()| self.one_of())?),
            _ => return Err(self.unknown(name, &[&VARIABLES, &self.bound[..], &["true", "false", "none"]].concat())),
        }))
    }

    /// Its escapes are JSON's, and `\'`.
    fn string(&mut self, quote: char) -> Parsed<Expression> {
        let (mut json, mut characters) = (String::from('"'), self.rest[1..].chars());
        loop {
            match characters.next().ok_or_else(|| self.expected(&quote.to_string()))? {
                end if end == quote => break,
                '\\' => match characters.next() {
                    Some('\'') | None => json.push('\''),
                    Some(escaped) => json.extend(['\\', escaped]),
                },
                special @ ('"' | ..' ') => json.push_str(&format!("\\u{:04x}", u32::from(special))),
                plain => json.push(plain),
            }
        }
        let text = serde_json::from_str(&(json + "\""));
        let text = text.map_err(|_| self.refuse("a string has a bad escape", "um texto tem um escape inválido"))?;
        self.rest = characters.as_str();
        Ok(Expression::Literal(Kind::String, text))
    }

    /// As JSON spells it, since it may be written into a body.
    fn number(&mut self) -> Parsed<Expression> {
        let length = self.rest.find(|next| !matches!(next, '0'..='9' | '.' | 'e' | 'E' | '+' | '-'));
        // The `-` of `-}}` is no part of it.
        let number = self.rest[..length.unwrap_or(self.rest.len())].trim_end_matches('-');
        if serde_json::from_str::<serde::de::IgnoredAny>(number).is_err() {
            return Err(self.refuse("expected a number", "esperava um número"));
        }
        self.rest = &self.rest[number.len()..];
        Ok(Expression::Literal(Kind::Number, number.to_owned()))
    }

    fn one_of<T: FromStr + VariantNames>(&mut self) -> Parsed<T> {
        let name = self.name()?;
        name.parse().map_err(|_| self.unknown(name, T::VARIANTS))
    }
}
