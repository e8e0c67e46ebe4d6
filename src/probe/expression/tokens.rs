//! Splits an expression into values, names and signs.

use super::{Fault, evaluate::Scalar};
use crate::base::text::{self, is_word};

/// Longer signs come first, so that `<=` is not read as `<`.
const SIGNS: [&str; 25] = [
    "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "<", ">", "&", "|",
    "^", "~", "!", "?", ":", "(", ")", ",",
];

#[derive(Clone, PartialEq)]
pub(super) enum Token {
    Literal(Scalar),
    Name(String),
    Sign(&'static str),
    End,
}

fn word_at_start(text: &str) -> &str {
    &text[..text.find(|c| !is_word(c)).unwrap_or(text.len())]
}

/// The digits, letters and dots at the start of `text`, and the sign of an exponent.
fn number_at_start(text: &str) -> &str {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let is_part = |&(at, c): &(usize, char)| {
        is_word(c) || c == '.' || ("+-".contains(c) && !is_hex && text[..at].ends_with(['e', 'E']))
    };
    &text[..text.char_indices().take_while(is_part).count()]
}

fn number(word: &str) -> Result<Scalar, String> {
    let lower = word.to_ascii_lowercase();
    let whole = lower.trim_end_matches('l');
    let (digits, radix) = match whole.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ if whole.starts_with('0') => (whole, 8),
        _ => (whole, 10),
    };
    let too_large = || format!("{word} overflows 64 bits");
    if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) {
        return i64::from_str_radix(digits, radix).map(Scalar::Int).map_err(|_| too_large());
    }
    if whole.chars().all(|c| c.is_ascii_digit()) {
        return Err(format!("{word} starts with 0, which makes it octal"));
    }
    if let Ok(real) = lower.parse::<f64>() {
        return if real.is_finite() { Ok(Scalar::Real(real)) } else { Err(too_large()) };
    }
    match text::parse_size(word) {
        Some(bytes) if bytes >= i64::MAX as f64 => Err(too_large()),
        Some(bytes) if bytes.fract() == 0.0 => Ok(Scalar::Int(bytes as i64)),
        _ => Err(format!("{word} is neither a number nor a size such as 48KiB")),
    }
}

/// The string at the start of `text`, and its length with the quotes.
fn string(text: &str, quote: char) -> Result<(Token, usize), String> {
    let mut value = String::new();
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some((_, escaped @ ('\\' | '"' | '\''))) => value.push(escaped),
                _ => return Err("in a string, only a quote or a backslash can be escaped".into()),
            },
            _ if c == quote => return Ok((Token::Literal(Scalar::Text(value)), at + 1)),
            _ => value.push(c),
        }
    }
    Err("the string has no closing quote".into())
}

/// The token at the start of `text`, which is `first`, and its length.
fn token(text: &str, first: char) -> Result<(Token, usize), String> {
    if first == '"' || first == '\'' {
        return string(text, first);
    }
    if first.is_ascii_digit() || first == '.' {
        let word = number_at_start(text);
        return Ok((Token::Literal(number(word)?), word.len()));
    }
    if is_word(first) {
        let word = word_at_start(text);
        let token = match word.parse::<bool>() {
            Ok(truth) => Token::Literal(Scalar::Int(truth.into())),
            Err(_) => Token::Name(word.into()),
        };
        return Ok((token, word.len()));
    }
    match SIGNS.into_iter().find(|sign| text.starts_with(sign)) {
        Some(sign) => Ok((Token::Sign(sign), sign.len())),
        None if first == '=' => Err("write == to compare".into()),
        None => Err(format!("{first:?} has no meaning here")),
    }
}

/// Each token with its place. The last is `End`.
pub(super) fn split(text: &str) -> Result<Vec<(Token, usize)>, Fault> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let at = text.len() - rest.len();
        let (token, length) = token(rest, first).map_err(|message| Fault::new(at, message))?;
        tokens.push((token, at));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, text.len()));
    Ok(tokens)
}
