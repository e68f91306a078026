//! Reading a template's text and blocks. What the grammar lacks, such as `set` or `*`, cannot be saved.

use super::syntax::Piece;
use crate::Invalid;

/// Of blocks and brackets together.
const DEPTH: usize = 24;

pub(super) struct Parser<'a> {
    field: &'a str,
    source: &'a str,
    pub rest: &'a str,
    depth: usize,
    /// The names of the loops around this point, outermost first.
    pub bound: Vec<&'a str>,
    pub has_attempt_id: bool,
    pub uses: &'a mut Uses,
}

/// What the parser has met, in any part of a template.
#[derive(Default)]
pub(super) struct Uses {
    pub event_data: bool,
    pub shift: bool,
}

pub(super) type Parsed<T> = Result<T, Invalid>;

pub(super) fn parse(field: &str, source: &str, has_attempt_id: bool, uses: &mut Uses) -> Parsed<Vec<Piece>> {
    // As in MiniJinja, since a file ends with a line break that is no part of it.
    let source = source.strip_suffix('\n').map_or(source, |line| line.strip_suffix('\r').unwrap_or(line));
    let mut parser = Parser { field, source, rest: source, depth: 0, bound: Vec::new(), has_attempt_id, uses };
    Ok(parser.pieces(&[])?.0)
}

impl<'a> Parser<'a> {
    /// Reads up to a tag that starts with one of `ends`, and gives that word.
    fn pieces(&mut self, ends: &[&'static str]) -> Parsed<(Vec<Piece>, &'a str)> {
        let mut pieces = Vec::new();
        loop {
            let tag = self.rest.as_bytes().windows(2).position(|pair| matches!(pair, b"{{" | b"{%" | b"{#"));
            let (text, rest) = self.rest.split_at(tag.unwrap_or(self.rest.len()));
            let (opening, rest) = rest.split_at(rest.len().min(2));
            let text = if rest.starts_with('-') { text.trim_end() } else { text };
            pieces.extend((!text.is_empty()).then(|| Piece::Text(text.to_owned())));
            self.rest = rest.strip_prefix('-').unwrap_or(rest);
            match opening {
                "{{" => {
                    pieces.push(Piece::Write(self.expression()?));
                    self.close("}}")?;
                }
                "{#" => {
                    let (comment, rest) = self.rest.split_once("#}").ok_or_else(|| self.expected("#}"))?;
                    self.rest = if comment.ends_with('-') { rest.trim_start() } else { rest };
                }
                "{%" => match self.name()? {
                    "if" => pieces.push(self.nested(Self::if_block)?),
                    "for" => pieces.push(self.nested(Self::for_block)?),
                    end if ends.contains(&end) => return Ok((pieces, end)),
                    other => return Err(self.unknown(other, &[&["if", "for"], ends].concat())),
                },
                _ => return ends.last().map_or(Ok((pieces, "")), |end| Err(self.expected(&format!("{{% {end} %}}")))),
            }
        }
    }

    /// The rest of an opening tag, and what follows it.
    fn body(&mut self, ends: &[&'static str]) -> Parsed<(Vec<Piece>, &'a str)> {
        self.close("%}")?;
        self.pieces(ends)
    }

    /// Any `else` part of a block, and its last tag.
    fn ending(&mut self, reached: &str, end: &'static str) -> Parsed<Vec<Piece>> {
        let otherwise = if reached == "else" { self.body(&[end])?.0 } else { Vec::new() };
        self.close("%}").map(|()| otherwise)
    }

    fn if_block(&mut self) -> Parsed<Piece> {
        let mut arms = Vec::new();
        loop {
            let condition = self.expression()?;
            let (body, reached) = self.body(&["elif", "else", "endif"])?;
            arms.push((condition, body));
            if reached != "elif" {
                return Ok(Piece::If(arms, self.ending(reached, "endif")?));
            }
        }
    }

    fn for_block(&mut self) -> Parsed<Piece> {
        let mut names = vec![self.name()?];
        let pairs = self.eat(",");
        names.extend(pairs.then(|| self.name()).transpose()?);
        self.expect("in")?;
        let over = self.chain()?;
        if !over.is_data() {
            return Err(self.refuse("a loop must be over event_data", "um laço deve percorrer event_data"));
        }
        if pairs && !(self.eat("|") && self.eat("items")) {
            return Err(self.expected("| items"));
        }
        self.bound.extend(&names);
        let (body, reached) = self.body(&["else", "endfor"])?;
        self.bound.truncate(self.bound.len() - names.len());
        Ok(Piece::For { over, pairs, body, if_empty: self.ending(reached, "endfor")? })
    }

    fn close(&mut self, mark: &str) -> Parsed<()> {
        if self.eat(&format!("-{mark}")) {
            self.rest = self.rest.trim_start();
        } else if !self.eat(mark) {
            return Err(match self.rest.trim_start().chars().next() {
                Some(sign @ ('*' | '+' | '-' | '/')) => self.refuse(
                    &format!("there is no {sign} or other arithmetic; join text with ~"),
                    &format!("não há {sign} nem outra aritmética; junte textos com ~"),
                ),
                _ => self.expected(mark),
            });
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == DEPTH {
            return Err(self.refuse(&format!("it nests over {DEPTH} levels deep"), &format!("passa de {DEPTH} níveis")));
        }
        self.depth += 1;
        let parsed = read(self);
        self.depth -= 1;
        parsed
    }

    /// Takes a mark or a whole word, if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        let is_whole = |rest: &&str| !(token.ends_with(is_in_name) && rest.starts_with(is_in_name));
        self.rest.strip_prefix(token).filter(is_whole).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(token)) }
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        let rest = self.rest.trim_start();
        let name;
        (name, self.rest) = rest.split_at(rest.find(|next| !is_in_name(next)).unwrap_or(rest.len()));
        if name.is_empty() {
            Err(self.refuse("expected a name or a value", "esperava um nome ou um valor"))
        } else {
            Ok(name)
        }
    }

    pub fn expected(&self, token: &str) -> Invalid {
        self.refuse(&format!("expected {token}"), &format!("esperava {token}"))
    }

    pub fn unknown(&self, name: &str, known: &[&str]) -> Invalid {
        let known = known.join(", ");
        self.refuse(&format!("{name:.80} is not one of {known}"), &format!("{name:.80} não é um de {known}"))
    }

    pub fn refuse(&self, english: &str, portuguese: &str) -> Invalid {
        let read = &self.source[..self.source.len() - self.rest.len()];
        let (line, column) =
            (read.split('\n').count(), read.chars().rev().take_while(|&mark| mark != '\n').count() + 1);
        Invalid::new(
            self.field,
            format!("is not valid at line {line}, column {column}: {english}"),
            format!("não é válido na linha {line}, coluna {column}: {portuguese}"),
        )
    }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
