//! Splits C++ into tokens, so that comments and spacing do not count.

use crate::base::text::is_word;

/// The token that ends a preprocessor directive, where a line break has a meaning.
pub(crate) const END_OF_DIRECTIVE: &str = "\n";

/// Each comes before any that it starts with.
const LONG_SIGNS: [&str; 26] = [
    "<<<", ">>=", "<<=", "...", "->*", "##", "::", "->", "++", "--", "<<", ">>", "<=", ">=", "==",
    "!=", "&&", "||", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=",
];

/// The length of the string or character literal at the start of `text`. A line ends one too.
fn literal_length(text: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while at < bytes.len() && bytes[at] != b'\n' {
        if bytes[at] == bytes[0] {
            return at + 1;
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at.min(bytes.len())
}

/// The same for what follows the `R` of a raw string: `"tag(...)tag"`.
fn raw_string_length(text: &str) -> Option<usize> {
    let tag = &text[1..text.find('(').filter(|at| *at <= 17)?];
    let end = format!("){tag}\"");
    Some(text.find(&end)? + end.len())
}

fn number_length(text: &str) -> usize {
    let mut previous = ' ';
    let end = text.find(|c: char| {
        let is_part =
            is_word(c) || ".'".contains(c) || ("+-".contains(c) && "eEpP".contains(previous));
        previous = c;
        !is_part
    });
    end.unwrap_or(text.len())
}

fn token_length(text: &str, first: char) -> usize {
    match first {
        '"' | '\'' => literal_length(text),
        '0'..='9' => number_length(text),
        _ if is_word(first) => {
            let (word, rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
            let is_raw = ["R", "LR", "uR", "UR", "u8R"].contains(&word) && rest.starts_with('"');
            word.len() + if is_raw { raw_string_length(rest).unwrap_or(0) } else { 0 }
        }
        _ => LONG_SIGNS
            .iter()
            .find(|sign| text.starts_with(*sign))
            .map_or(first.len_utf8(), |sign| sign.len()),
    }
}

/// The text with plain line ends, and with each continued line joined to the next.
pub(crate) fn joined_lines(source: &str) -> String {
    source
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace("\\\n", "")
}

/// The tokens of a text from [`joined_lines`].
pub(crate) fn split(text: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    let (mut starts_line, mut is_in_directive) = (true, false);
    while let Some(first) = rest.chars().next() {
        let length = if first == '\n' {
            tokens.extend(is_in_directive.then_some(END_OF_DIRECTIVE));
            (starts_line, is_in_directive) = (true, false);
            1
        } else if first.is_whitespace() {
            first.len_utf8()
        } else if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.find("*/").map_or(rest.len(), |end| end + 4)
        } else {
            let mut length = token_length(rest, first);
            // `#define F(x)` and `#define F (x)` differ, so there the parenthesis joins the name.
            if tokens.ends_with(&["#", "define"]) && rest[length..].starts_with('(') {
                length += 1;
            }
            tokens.push(&rest[..length]);
            is_in_directive |= starts_line && first == '#';
            starts_line = false;
            length
        };
        rest = &rest[length..];
    }
    tokens.extend(is_in_directive.then_some(END_OF_DIRECTIVE));
    tokens
}

/// The tokens of each directive, after its `#`.
pub(crate) fn directives<'a, 'b>(tokens: &'b [&'a str]) -> impl Iterator<Item = &'b [&'a str]> {
    tokens.split_inclusive(|token| *token == END_OF_DIRECTIVE).filter_map(|piece| {
        let line = piece.strip_suffix(&[END_OF_DIRECTIVE])?;
        Some(&line[line.iter().position(|token| *token == "#")? + 1..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(source: &str) -> Vec<String> {
        split(&joined_lines(source)).into_iter().map(String::from).collect()
    }

    #[test]
    fn comments_and_spacing_do_not_count() {
        for (plain, other) in [
            ("a=-b;", "\u{feff}a = - b ; // c\r\n"),
            ("#define A 1+2\nx", "  # define A /* one\n two */ 1 \\\r\n + 2 // sum\n\n x"),
            ("f('\"',1'000)", "f( '\"', /* it's */ 1'000 )"),
            ("#if A\n", "#if A"),
        ] {
            assert_eq!(tokens(plain), tokens(other), "{other}");
        }
    }

    #[test]
    fn all_that_changes_the_meaning_counts() {
        for (one, other) in [
            ("a+ +b", "a++b"),
            ("int x", "intx"),
            ("\"a b\"", "\"a  b\""),
            ("\"http://a\"", "\"http://b\""),
            ("R\"x(\" // a)x\"", "R\"x(\" // b)x\""),
            ("\"\\\" // a\"", "\"\\\" // b\""),
            ("#define F(x) x", "#define F (x) x"),
            ("#define A 1\nx", "#define A 1 x"),
        ] {
            assert_ne!(tokens(one), tokens(other), "{one}");
        }
    }

    #[test]
    fn any_text_splits_and_keeps_its_tokens_with_a_comment_before_it() {
        let pieces =
            ["\"", "'", "\\", "\n", "R", "(", ")", "é", "/", "*", "#", "1e", "+", " ", "define"];
        let mut rng = fastrand::Rng::with_seed(28);
        for _ in 0..5000 {
            let text = crate::base::text::noise(&mut rng, &pieces, 12);
            assert_eq!(tokens(&text), tokens(&format!("/* c */ {text}")), "{text:?}");
        }
    }
}
