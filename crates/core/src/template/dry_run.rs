//! Finds a template that no event could render, so that it is refused before it blocks a webhook.
//!
//! It follows every branch at once, with a stand-in for each value. Any condition may hold or fail, and a loop runs once
//! or twice, or runs its `else`. A template with too many branches to follow is let through.

use std::collections::BTreeSet;

use super::fault::Fault;
use super::filters::percent_encoded;
use super::json_prefix::JsonPrefix;
use super::kinds::Kinds;
use super::output::{Format, Output};
use super::syntax::{Expression, Piece, Variable};
use super::value::{Budget, Rendered};
use crate::Invalid;
use crate::events::document::Kind;

/// A few milliseconds.
const STEPS: usize = 300_000;
/// Of the template's text, in an error.
const QUOTED_CHARS: usize = 30;

/// What one way through the template has written so far.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Draft {
    Json(JsonPrefix),
    /// A path or a header.
    Line(String),
    /// A body that may be any text.
    Unchecked,
}

type Drafts = BTreeSet<Draft>;

struct DryRun<'a> {
    format: Format,
    budget: Budget,
    /// Why the latest draft to be dropped was dropped.
    cause: Option<Fault<'a>>,
}

pub(super) fn check(field: &str, pieces: &[Piece], format: Format) -> Result<(), Invalid> {
    let start = match format {
        Format::Json => Draft::Json(JsonPrefix::default()),
        Format::Path | Format::Header => Draft::Line(String::new()),
        Format::OtherBody => Draft::Unchecked,
    };
    let mut run = DryRun { format, budget: Budget(STEPS), cause: None };
    let drafts = match run.pieces(pieces, Drafts::from([start])) {
        Ok(drafts) => drafts,
        Err(fault @ Fault::LoopWithoutComma) => return Err(fault.of(field)),
        Err(_) => return Ok(()),
    };
    for draft in drafts {
        match finish(draft, format) {
            Ok(()) => return Ok(()),
            Err(fault) => run.cause = Some(fault),
        }
    }
    let Some(cause) = run.cause.map(|cause| cause.of(field)) else { return Ok(()) };
    Err(Invalid::new(
        field,
        format!("can never be rendered: it {}", cause.english),
        format!("nunca poderá ser gerado: {}", cause.portuguese),
    ))
}

fn finish(draft: Draft, format: Format) -> Rendered<'static, ()> {
    match draft {
        Draft::Json(prefix) => prefix.can_end().then_some(()).ok_or(Fault::UnfinishedJson),
        Draft::Line(text) => {
            let mut output = Output::new(format, usize::MAX);
            output.text(&text, &mut Budget(usize::MAX))?;
            output.finish().map(drop)
        }
        Draft::Unchecked => Ok(()),
    }
}

/// These functions fail only if the steps run out, or a loop could never write a second element.
impl<'a> DryRun<'a> {
    fn pieces(&mut self, pieces: &'a [Piece], mut drafts: Drafts) -> Rendered<'a, Drafts> {
        for piece in pieces {
            if drafts.is_empty() {
                break;
            }
            drafts = match piece {
                Piece::Text(text) => self.text(text, &drafts)?,
                Piece::Write(expression) => self.value(expression, drafts)?,
                Piece::If(arms, otherwise) => self.branches(arms, otherwise, &drafts)?,
                Piece::For { over, .. } if !self.may_give(over, Kinds::COLLECTION)? => Drafts::new(),
                Piece::For { body, if_empty, .. } => {
                    let mut ends = if if_empty.is_empty() { Drafts::new() } else { self.branch(if_empty, &drafts)? };
                    let once = self.branch(body, &drafts)?;
                    // The space ends a number, which the second round must not make longer.
                    let apart = if self.format == Format::Json { self.text(" ", &once)? } else { self.copy(&once)? };
                    let twice = self.branch(body, &apart)?;
                    if twice.is_empty() && !apart.is_empty() {
                        return Err(Fault::LoopWithoutComma);
                    }
                    ends.extend(twice);
                    ends.extend(once);
                    ends
                }
            };
        }
        Ok(drafts)
    }

    fn branches(
        &mut self,
        arms: &'a [(Expression, Vec<Piece>)],
        otherwise: &'a [Piece],
        drafts: &Drafts,
    ) -> Rendered<'a, Drafts> {
        let mut ends = Drafts::new();
        for (condition, body) in arms {
            if !self.may_give(condition, Kinds::ANY)? {
                return Ok(ends);
            }
            ends.extend(self.branch(body, drafts)?);
        }
        ends.extend(self.branch(otherwise, drafts)?);
        Ok(ends)
    }

    fn branch(&mut self, pieces: &'a [Piece], drafts: &Drafts) -> Rendered<'a, Drafts> {
        let copies = self.copy(drafts)?;
        self.pieces(pieces, copies)
    }

    fn copy(&mut self, drafts: &Drafts) -> Rendered<'a, Drafts> {
        let size = |draft: &Draft| match draft {
            Draft::Json(prefix) => prefix.size(),
            Draft::Line(text) => text.len(),
            Draft::Unchecked => 0,
        };
        drafts.iter().try_for_each(|draft| self.budget.spend_on(size(draft)))?;
        Ok(drafts.clone())
    }

    fn text(&mut self, text: &str, drafts: &Drafts) -> Rendered<'a, Drafts> {
        let mut longer = Drafts::new();
        for mut draft in self.copy(drafts)? {
            self.budget.spend(text.len())?;
            match &mut draft {
                Draft::Json(prefix) => {
                    if let Some((at, wrong)) = text.char_indices().find(|&(_, character)| !prefix.push(character)) {
                        let read = &text[..at + wrong.len_utf8()];
                        let start = read.char_indices().rev().take(QUOTED_CHARS).last().map_or(0, |(start, _)| start);
                        self.cause = Some(Fault::JsonBreaksAt(read[start..].to_owned()));
                        continue;
                    }
                }
                Draft::Line(line) => line.push_str(text),
                Draft::Unchecked => {}
            }
            longer.insert(draft);
        }
        Ok(longer)
    }

    fn value(&mut self, expression: &'a Expression, drafts: Drafts) -> Rendered<'a, Drafts> {
        let is_line = matches!(self.format, Format::Path | Format::Header);
        if !self.may_give(expression, if is_line { Kinds::SCALAR } else { Kinds::PRESENT })? {
            return Ok(Drafts::new());
        }
        if is_line {
            let stand_in = match expression {
                Expression::Literal(Kind::String, text) if self.format == Format::Header => text.clone(),
                Expression::Literal(Kind::String, text) => percent_encoded(text, &mut self.budget)?,
                _ => "x".to_owned(),
            };
            return self.text(&stand_in, &drafts);
        }
        let is_bare = |draft: &Draft| matches!(draft, Draft::Json(prefix) if !prefix.is_in_string());
        let (bare, mut ends): (Drafts, Drafts) = drafts.into_iter().partition(is_bare);
        let before = ends.len();
        ends.retain(|draft| !matches!(draft, Draft::Json(prefix) if prefix.is_after_backslash()));
        if ends.len() < before {
            self.cause = Some(Fault::AfterBackslash);
        }
        // A number can also be part of a longer one, and a string can also be a name.
        let kinds = Kinds::of(expression);
        for (kind, stand_in) in [(Kinds::NUMBER, "1"), (Kinds::STRING, r#""""#), (Kinds::PRESENT, "[]")] {
            if kinds.may_be(kind) {
                ends.extend(self.text(stand_in, &bare)?);
            }
        }
        if ends.is_empty() && !bare.is_empty() {
            self.cause = Some(Fault::JsonBreaksAt(format!("{{{{ {} }}}}", name_of(expression))));
        }
        Ok(ends)
    }

    fn may_give(&mut self, expression: &'a Expression, wanted: Kinds) -> Rendered<'a, bool> {
        self.budget.spend(expression.size())?;
        let may = Kinds::of(expression).may_be(wanted);
        if !may {
            self.cause = Some(Fault::NeverFits(name_of(expression)));
        }
        Ok(may)
    }
}

fn name_of(expression: &Expression) -> &str {
    match expression {
        Expression::Chain { source, .. } => source,
        Expression::Variable(Variable::EventData) => "event_data",
        _ => "…",
    }
}
