//! What a template uses that the release of schema V12 cannot render.

use super::output::Quotes;
use super::syntax::Piece;

/// Whether a body writes a value inside a JSON string of its own text.
pub(super) fn quotes_a_value(pieces: &[Piece], quotes: &mut Quotes) -> bool {
    pieces.iter().any(|piece| match piece {
        Piece::Text(text) => {
            quotes.read(text);
            false
        }
        Piece::Write(_) => quotes.in_string,
        Piece::If(arms, otherwise) => {
            arms.iter().any(|(_, body)| quotes_a_value(body, &mut quotes.clone())) || quotes_a_value(otherwise, quotes)
        }
        Piece::For { body, if_empty, .. } => {
            quotes_a_value(if_empty, &mut quotes.clone()) || quotes_a_value(body, quotes)
        }
    })
}

/// Whether a path's own text may put a slash at its end.
pub(super) fn may_end_in_a_slash(pieces: &[Piece]) -> bool {
    for piece in pieces.iter().rev() {
        let in_a_block = match piece {
            Piece::Text(text) => return text.ends_with('/'),
            Piece::Write(_) => return false,
            Piece::If(arms, otherwise) => {
                arms.iter().any(|(_, body)| may_end_in_a_slash(body)) || may_end_in_a_slash(otherwise)
            }
            Piece::For { body, if_empty, .. } => may_end_in_a_slash(body) || may_end_in_a_slash(if_empty),
        };
        if in_a_block {
            return true;
        }
    }
    false
}
