//! Reading a filter, with errors that name the key at fault.

use serde_json::value::RawValue;

use super::{Conditions, DataFilter, PathNode, Rule};
use crate::Invalid;
use crate::events::document::{Document, Kind, Node};
use crate::events::sort_key;

const BYTES: usize = 32 << 10;
const CONDITIONS: u32 = Conditions::BITS;
const VALUES: usize = 1000;
/// Of a path, and of `$or` within `$or`.
const DEPTH: usize = 16;
const OPERATORS: &str = "$ne, $in, $gt, $gte, $lt, $lte, $prefix, $exists";

#[derive(Default)]
struct Parser {
    root: PathNode,
    conditions: u32,
    values: usize,
    has_number_or_escape: bool,
    /// A filter that is stored already goes on working as it did.
    is_stored: bool,
}

pub(super) fn filter(json: &RawValue, is_stored: bool) -> Result<DataFilter, Invalid> {
    if json.get().len() > BYTES {
        return Err(Invalid::new("filter", "must be at most 32 KiB", "deve ter no máximo 32 KiB"));
    }
    let mut parser = Parser { is_stored, ..Parser::default() };
    let rule = parser.rule("filter", Document::new(json.get()).root(), 0)?;
    Ok(DataFilter { json: json.to_owned(), rule, root: parser.root, has_number_or_escape: parser.has_number_or_escape })
}

/// Such as `1.000,00`, `1,000.00` or `R$ 10`.
fn is_amount_with_marks(text: &str) -> bool {
    let amount = text.trim().trim_start_matches("R$").trim_start_matches(['$', '€', '-', '+', ' ']);
    let is_numeric = amount.starts_with(|character: char| character.is_ascii_digit())
        && amount.chars().all(|character| character.is_ascii_digit() || matches!(character, '.' | ',' | ' '));
    is_numeric && text.contains([',', ' ', '$', '€'])
}

impl Parser {
    fn rule(&mut self, field: &str, filter: Node<'_>, depth: usize) -> Result<Rule, Invalid> {
        if filter.kind() != Kind::Object {
            return Err(Invalid::new(field, "must be a JSON object", "deve ser um objeto JSON"));
        }
        if depth > DEPTH {
            return Err(past(DEPTH, "levels of $or", "níveis de $or"));
        }
        let mut rule = Rule::default();
        for (name, value) in filter.members() {
            let path = name.text();
            let field = &format!("{field}.{:.80}", path.escape_debug().to_string());
            if path == "$or" {
                if value.kind() != Kind::Array || value.children().next().is_none() {
                    return Err(Invalid::new(field, "must be a list of filters", "deve ser uma lista de filtros"));
                }
                let choice = |(index, filter)| self.rule(&format!("{field}[{index}]"), filter, depth + 1);
                rule.choices.push(value.children().enumerate().map(choice).collect::<Result<_, _>>()?);
            } else if path.starts_with('$') {
                return Err(Invalid::new(
                    field,
                    "is an unknown operator here; a key is a path or $or",
                    "é um operador desconhecido aqui; uma chave é um caminho ou $or",
                ));
            } else if value.kind() != Kind::Object {
                self.condition(field, &path, None, value, &mut rule)?;
            } else if value.children().next().is_none() {
                return Err(Invalid::new(field, "must have an operator", "deve ter um operador"));
            } else {
                for (operator, operand) in value.members() {
                    let operator = operator.text();
                    let field = format!("{field}.{:.80}", operator.escape_debug().to_string());
                    self.condition(&field, &path, Some(&operator), operand, &mut rule)?;
                }
            }
        }
        Ok(rule)
    }

    /// With no operator, it asks for equality.
    fn condition(
        &mut self,
        field: &str,
        path: &str,
        operator: Option<&str>,
        operand: Node<'_>,
        rule: &mut Rule,
    ) -> Result<(), Invalid> {
        let bit = Conditions::checked_shl(1, self.conditions)
            .ok_or_else(|| past(CONDITIONS as usize, "conditions", "condições"))?;
        self.conditions += 1;
        self.values += if operator == Some("$in") { operand.children().count() } else { 1 };
        if self.values > VALUES {
            return Err(past(VALUES, "values", "valores"));
        }
        let names = names_of(field, path)?;
        // A name may really hold brackets, so both readings count.
        if let Some(picked) = with_brackets_as_indexes(&names) {
            self.has_number_or_escape = true;
            self.root.descend(picked, bit).add_condition(field, operator, operand, bit, self.is_stored)?;
        }
        self.has_number_or_escape |= names.iter().any(|name| name.contains('.') || index_of(name).is_some());
        self.root.descend(names, bit).add_condition(field, operator, operand, bit, self.is_stored)?;
        let is_negative = operator == Some("$ne") || operator == Some("$exists") && operand.json() == "false";
        *(if is_negative { &mut rule.forbidden } else { &mut rule.required }) |= bit;
        Ok(())
    }
}

impl PathNode {
    /// Makes the values here that the operator accepts meet the condition.
    fn add_condition(
        &mut self,
        field: &str,
        operator: Option<&str>,
        operand: Node<'_>,
        bit: Conditions,
        is_stored: bool,
    ) -> Result<(), Invalid> {
        let must_be = |english: &str, portuguese: &str| {
            Err(Invalid::new(field, format!("must be {english}"), format!("deve ser {portuguese}")))
        };
        let mut equal_to = |value| literal(field, value).map(|key| self.add_range(key.clone(), after(&key), bit));
        match (operator, operand.kind()) {
            (None | Some("$ne"), _) => equal_to(operand)?,
            (Some("$in"), Kind::Array) => operand.children().try_for_each(equal_to)?,
            (Some("$in"), _) => return must_be("a list", "uma lista"),
            (Some(order @ ("$gt" | "$gte" | "$lt" | "$lte")), kind @ (Kind::Number | Kind::String)) => {
                let (key, text) = (literal(field, operand)?, operand.text());
                if kind == Kind::Number {
                    self.by_value |= bit;
                    self.add_bound(order, kind, key, bit);
                } else if sort_key::is_decimal(&text) {
                    self.by_value |= bit;
                    self.add_bound(order, Kind::Number, sort_key::of(Kind::Number, &text), bit);
                    // Digits alone may also be the start of other text, as a year is of a date.
                    if text.bytes().all(|byte| byte.is_ascii_digit()) {
                        self.add_bound(order, kind, key, bit);
                    }
                } else if !is_stored && is_amount_with_marks(&text) {
                    return must_be(
                        "an amount written as 1000.00, with no comma, space or currency, or it would be compared as text",
                        "um valor escrito como 1000.00, sem vírgula, espaço ou moeda, senão seria comparado como texto",
                    );
                } else {
                    self.add_bound(order, kind, key, bit);
                }
            }
            (Some("$gt" | "$gte" | "$lt" | "$lte"), _) => {
                return must_be("a number or a string", "um número ou um texto");
            }
            (Some("$prefix"), Kind::String) => {
                let key = literal(field, operand)?;
                // No byte of UTF-8 is as high as this.
                self.add_range(key.clone(), [&key[..], &[0xFF]].concat(), bit);
            }
            (Some("$prefix"), _) => return must_be("a string", "um texto"),
            (Some("$exists"), Kind::Boolean) => self.exists |= bit,
            (Some("$exists"), _) => return must_be("true or false", "true ou false"),
            (Some(_), _) => {
                return Err(Invalid::new(
                    field,
                    format!("is an unknown operator; use one of {OPERATORS}, or a dotted path for a nested field"),
                    format!(
                        "é um operador desconhecido; use um de {OPERATORS}, ou um caminho com pontos para um campo interno"
                    ),
                ));
            }
        }
        Ok(())
    }

    /// Makes the values of this kind that lie on the operator's side of `key` meet the condition.
    fn add_bound(&mut self, operator: &str, kind: Kind, key: Vec<u8>, condition: Conditions) {
        let edge = if matches!(operator, "$gt" | "$lte") { after(&key) } else { key };
        if operator.starts_with("$g") {
            self.add_range(edge, vec![kind as u8 + 1], condition);
        } else {
            self.add_range(vec![kind as u8], edge, condition);
        }
    }

    /// The node at the end of a path, which is made if it is new.
    fn descend(&mut self, names: Vec<String>, condition: Conditions) -> &mut Self {
        names.into_iter().fold(self, |node, name| {
            node.indexes.extend(index_of(&name).map(|index| (index, name.clone())));
            let member = node.members.entry(name).or_default();
            member.within |= condition;
            member
        })
    }
}

/// Splits a path at its dots. `\.` is a dot within a name, and any other backslash stands for itself.
fn names_of(field: &str, path: &str) -> Result<Vec<String>, Invalid> {
    let mut names: Vec<String> = Vec::new();
    for part in path.split('.') {
        match names.last_mut() {
            Some(name) if name.ends_with('\\') => {
                name.pop();
                name.extend([".", part]);
            }
            _ => names.push(part.to_owned()),
        }
    }
    if names.iter().any(String::is_empty) || names.len() > DEPTH {
        return Err(Invalid::new(
            field,
            format!(r"must have a path of 1 to {DEPTH} names, with a dot between them; a dot in a name is \."),
            format!(r"deve ter um caminho de 1 a {DEPTH} nomes, separados por ponto; um ponto no nome é \."),
        ));
    }
    Ok(names)
}

/// Reads `items[0]` as `items.0`, and `items[*]` or `items[]` as `items`. `None` if the path has no such brackets.
fn with_brackets_as_indexes(names: &[String]) -> Option<Vec<String>> {
    let mut picked = Vec::new();
    for name in names {
        let mut parts = name.split('[');
        picked.extend(parts.next().filter(|member| !member.is_empty()).map(str::to_owned));
        for part in parts {
            match part.strip_suffix(']')? {
                "" | "*" => {}
                number => picked.push(index_of(number)?.to_string()),
            }
        }
    }
    (picked != names && (1..=DEPTH).contains(&picked.len())).then_some(picked)
}

/// Only a number's plain spelling is an index, so that no two names pick one element.
fn index_of(name: &str) -> Option<usize> {
    name.parse().ok().filter(|index: &usize| index.to_string() == name)
}

/// The least key that is greater than this one.
fn after(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

fn literal(field: &str, value: Node<'_>) -> Result<Vec<u8>, Invalid> {
    let exponent = || value.json().split_once(['e', 'E']).map_or(0, |(_, text)| sort_key::exponent(text.as_bytes()));
    match value.kind() {
        Kind::Array | Kind::Object => Err(Invalid::new(
            field,
            "must compare with a string, a number, true, false or null; for several, use $in",
            "deve comparar com um texto, um número, true, false ou null; para vários, use $in",
        )),
        Kind::Number if exponent().abs() > sort_key::HIGHEST_EXPONENT / 2 => {
            Err(Invalid::new(field, "has too large an exponent", "tem um expoente grande demais"))
        }
        kind => Ok(sort_key::of(kind, &value.text())),
    }
}

fn past(most: usize, english: &str, portuguese: &str) -> Invalid {
    Invalid::new(
        "filter",
        format!("must have at most {most} {english}"),
        format!("deve ter no máximo {most} {portuguese}"),
    )
}
