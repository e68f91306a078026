//! A JSON text with an index of its values, for filters and templates to walk. Every value stays a slice of the text,
//! so a number keeps its spelling, and the index of the largest event takes 6 MiB where a tree would take 16 or more.

use std::borrow::Cow;

use crate::EventData;

/// An event's data, indexed once for all the filters that look at it.
pub struct Document<'a> {
    text: &'a str,
    /// Each value and each member's name, in the order of the text.
    spans: Vec<Span>,
}

#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    end: u32,
    /// The index of the first span that is not inside this one.
    next: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    document: &'a Document<'a>,
    index: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl<'a> Document<'a> {
    pub fn of(data: &'a EventData) -> Self {
        Self::new(data.as_str())
    }

    /// `text` is known to be JSON.
    pub(crate) fn new(text: &'a str) -> Self {
        let bytes = text.as_bytes();
        let (mut spans, mut open, mut at) = (Vec::<Span>::with_capacity(bytes.len() / 2 + 1), Vec::new(), 0);
        while let Some(&byte) = bytes.get(at) {
            let start = at;
            at += 1;
            match byte {
                b',' | b':' | ..=b' ' => continue,
                b'}' | b']' => {
                    let next = spans.len() as u32;
                    if let Some(span) = open.pop().and_then(|index: usize| spans.get_mut(index)) {
                        (span.end, span.next) = (at as u32, next);
                    }
                    continue;
                }
                b'{' | b'[' => open.push(spans.len()),
                b'"' => {
                    while at < bytes.len() && bytes[at] != b'"' {
                        at += if bytes[at] == b'\\' { 2 } else { 1 };
                    }
                    at += 1;
                }
                _ => {
                    while at < bytes.len() && !matches!(bytes[at], b',' | b'}' | b']' | ..=b' ') {
                        at += 1;
                    }
                }
            }
            spans.push(Span { start: start as u32, end: at as u32, next: spans.len() as u32 + 1 });
        }
        Self { text, spans }
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }
}

impl<'a> Node<'a> {
    fn span(self) -> Span {
        self.document.spans.get(self.index as usize).copied().unwrap_or_default()
    }

    /// As it is spelled in the text.
    pub fn json(self) -> &'a str {
        let Span { start, end, .. } = self.span();
        self.document.text.get(start as usize..end as usize).unwrap_or("null")
    }

    pub fn kind(self) -> Kind {
        match self.document.text.as_bytes().get(self.span().start as usize) {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'n') | None => Kind::Null,
            Some(_) => Kind::Number,
        }
    }

    /// A string's characters, or any other value's JSON. A string with half a surrogate pair keeps its escapes.
    pub fn text(self) -> Cow<'a, str> {
        let json = self.json();
        match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) if inner.contains('\\') => serde_json::from_str(json).map_or(inner.into(), Cow::Owned),
            inner => inner.unwrap_or(json).into(),
        }
    }

    /// An array's elements, or an object's names and values in turn.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let (mut index, end) = (self.index + 1, self.span().next);
        std::iter::from_fn(move || {
            let child = (index < end).then_some(Self { index, ..self })?;
            index = child.span().next;
            Some(child)
        })
    }

    /// An object's names, each with its value.
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children();
        std::iter::from_fn(move || children.next().zip(children.next()))
    }
}
