//! Finds the macros that flags define, in any spelling that nvcc or a host compiler takes.

use crate::base::text::is_word;
use std::ops::Range;

const OPTIONS: [&str; 3] = ["--define-macro", "-D", "/D"];

/// A macro's name, and where its value is in the text.
pub(super) struct Definition<'a> {
    pub name: &'a str,
    pub value: Range<usize>,
}

/// The macro in `NAME=` or `NAME(a, b)=` at the start of `text`, and the length up to its value.
fn head(text: &str) -> Option<(&str, usize)> {
    let (name, rest) = text.split_at(text.find(|c| !is_word(c))?);
    let parameters = if rest.starts_with('(') { rest.find(')')? + 1 } else { 0 };
    let is_definition = !name.is_empty() && rest[parameters..].starts_with('=');
    is_definition.then_some((name, name.len() + parameters + 1))
}

/// The length of the value at the start of `text`. `quote` is the one that is open, before and after.
fn value_length(text: &str, quote: &mut Option<char>) -> usize {
    let (mut previous, mut is_quote_escaped) = (' ', false);
    for (at, c) in text.char_indices() {
        let after = &text[at + c.len_utf8()..];
        // One option can hold a list of macros, or of a host compiler's flags.
        let is_in_list =
            (c == ',' && previous != '\\' && (after.starts_with('-') || head(after).is_some()))
                || (c == ' ' && after.starts_with("-D"));
        if c == '\n' || is_in_list || (c.is_whitespace() && quote.is_none() && previous != '\\') {
            return at;
        }
        if *quote == Some(c) && (c == '\'' || (previous == '\\') == is_quote_escaped) {
            *quote = None;
        } else if quote.is_none() && "\"'".contains(c) {
            (*quote, is_quote_escaped) = (Some(c), previous == '\\');
        }
        previous = c;
    }
    text.len()
}

/// Where the first macro starts after each option, with the quote that is open there.
fn starts(text: &str) -> Vec<(usize, Option<char>)> {
    let mut starts = Vec::new();
    for (at, _) in text.match_indices(['-', '/']) {
        let Some(option) = OPTIONS.iter().find(|option| text[at..].starts_with(**option)) else {
            continue;
        };
        let before = text[..at].chars().next_back();
        if before.is_some_and(is_word) {
            continue;
        }
        let after = &text[at + option.len()..];
        let name = after.trim_start_matches([' ', '=', ',', '"', '\'']);
        let gap = &after[..after.len() - name.len()];
        let quote = gap.chars().next_back().into_iter().chain(before).find(|c| "\"'".contains(*c));
        starts.push((text.len() - name.len(), quote));
    }
    starts
}

/// The definitions in a command line or a message, in their order.
pub(super) fn all_in(text: &str) -> Vec<Definition<'_>> {
    let mut found: Vec<Definition<'_>> = Vec::new();
    for (mut at, mut quote) in starts(text) {
        if found.last().is_some_and(|last| at < last.value.end) {
            continue;
        }
        while let Some((name, length)) = head(&text[at..]) {
            let start = at + length;
            let end = start + value_length(&text[start..], &mut quote);
            found.push(Definition { name, value: start..end });
            let mut separators = [",-D", ",", " -D"].into_iter();
            let Some(separator) = separators.find(|it| text[end..].starts_with(it)) else { break };
            at = end + separator.len();
        }
    }
    found
}
