//! Which text may become a macro's value as it is: a literal, a name, a type or a constant
//! expression. Nothing else may, so that a value cannot add a statement or a call to the source.

use crate::base::text::is_word;

/// Comments, digraphs, and the operators that change a variable.
const REFUSED_PAIRS: [&str; 7] = ["//", "/*", "*/", "<%", "%>", "++", "--"];

/// Beside `<` or `>`, a single colon spells a bracket.
fn has_lone_colon(text: &str) -> bool {
    text.replace("::", "").contains(':')
}

pub(super) fn is_type_name(text: &str) -> bool {
    let depth = text.chars().try_fold(0u32, |depth, c| match c {
        '<' => Some(depth + 1),
        '>' => depth.checked_sub(1),
        ',' | '-' => (depth > 0).then_some(depth),
        _ => (is_word(c) || ":*& ".contains(c)).then_some(depth),
    });
    depth == Some(0)
        && !has_lone_colon(text)
        && text.starts_with(|c: char| c.is_ascii_alphabetic() || "_:".contains(c))
}

fn is_character_literal(text: &str) -> bool {
    let is_plain = |c: &u8| (b' '..=b'~').contains(c) && !b"'\\".contains(c);
    matches!(text.as_bytes(), [b'\'', c, b'\''] if is_plain(c))
}

/// Whether a parenthesis follows a name or another value, where it could start a call.
fn has_call(text: &str) -> bool {
    text.match_indices('(').any(|(at, _)| {
        let before = text[..at].trim_end();
        let is_size = before.rsplit(|c| !is_word(c)).next() == Some("sizeof");
        !is_size && before.ends_with(|c| is_word(c) || ")>".contains(c))
    })
}

fn is_expression(text: &str) -> bool {
    let depth = text.chars().try_fold(0u32, |depth, c| match c {
        '(' => Some(depth + 1),
        ')' => depth.checked_sub(1),
        _ => (is_word(c) || " .:+-*/%<>&|^~!".contains(c)).then_some(depth),
    });
    depth == Some(0)
        && !text.starts_with('/')
        && !has_lone_colon(text)
        && !has_call(text)
        && !REFUSED_PAIRS.iter().any(|pair| text.contains(pair))
}

pub(super) fn is_allowed(text: &str) -> bool {
    is_type_name(text) || is_character_literal(text) || is_expression(text)
}
