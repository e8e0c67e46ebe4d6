//! Small helpers for writing messages.

use std::{ffi::OsStr, fmt::Display};

/// Quotes one word for the user's shell, which on Windows is taken to be PowerShell.
pub(crate) fn quote(word: impl AsRef<OsStr>) -> String {
    if !cfg!(windows) {
        return quote_for_sh(word);
    }
    let word = word.as_ref().to_string_lossy();
    let plain = |c: char| c.is_ascii_alphanumeric() || r"_-+=.:/\".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.into_owned();
    }
    super::shell::powershell_string(&word)
}

/// Quotes one word for a POSIX shell.
pub(crate) fn quote_for_sh(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    // shlex would quote `=` and `,` too, which makes nvcc's flags hard to read.
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-+=,.:/@%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.into_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A literal for C and C++.
pub(crate) fn c_string(text: &str) -> String {
    // Octal escapes have a fixed length, and an escaped `?` starts no trigraph.
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// Reads `4096`, `48KiB` or `0.5GiB` as bytes. `KB` could mean 1000 or 1024, so it is refused.
pub(crate) fn parse_size(text: &str) -> Option<f64> {
    let lower = text.trim().to_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let scale: u64 = match unit {
        "" | "b" => 1,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        "t" | "tib" => 1 << 40,
        _ => return None,
    };
    let bytes = number.trim().parse::<f64>().ok()? * scale as f64;
    (bytes >= 0.0).then_some(bytes)
}

/// Text from a file, without the control characters that a terminal would obey.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Whether it can be part of a C identifier.
pub(crate) fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The identifiers and numbers in a piece of C.
pub(crate) fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c| !is_word(c)).filter(|word| !word.is_empty())
}

/// Replaces `word` where it is not part of a longer one.
pub(crate) fn replace_word(text: &str, word: &str, mask: &str) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        let is_joined = !word.starts_with('/') && text[..start].ends_with(char::is_alphanumeric);
        if !is_joined && !text[end..].starts_with(char::is_alphanumeric) {
            result += &text[copied..start];
            result += mask;
            copied = end;
        }
    }
    result + &text[copied..]
}

pub(crate) fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    // It has many callers, and a loop compiles far faster for each than `collect` does.
    let mut texts = Vec::new();
    for item in items {
        texts.push(item.to_string());
    }
    texts.join(separator)
}

/// The start of a tool's output, short enough for a message.
pub(crate) fn excerpt(output: &str) -> String {
    const LINES: usize = 12;
    let mut lines = output.lines().filter(|line| !line.trim().is_empty());
    let shorten = |line: &str| line.chars().take(300).collect::<String>();
    let head = join(lines.by_ref().take(LINES).map(shorten), "\n");
    match lines.count() {
        0 => head,
        rest => format!("{head}\n({rest} more lines)"),
    }
}

/// Up to five of `names` that resemble `wanted`, best first.
pub(crate) fn near_matches<'a>(
    wanted: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Vec<&'a str> {
    best_of(wanted, &mut names.into_iter())
}

fn best_of<'a>(wanted: &str, names: &mut dyn Iterator<Item = &'a str>) -> Vec<&'a str> {
    // Comparing takes quadratic time, and no name is this long.
    let wanted = wanted.chars().take(100).collect::<String>().to_lowercase();
    let score = |name: &str| {
        let name = name.to_lowercase();
        let bonus = if wanted.len() > 1 && name.contains(&wanted) { 0.5 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&wanted, &name) + bonus
    };
    let mut scored: Vec<_> = names.map(|name| (score(name), name)).collect();
    scored.retain(|(score, _)| *score >= 0.5);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    scored.into_iter().take(5).map(|(_, name)| name).collect()
}

/// A fix that offers the near matches, if there are any, and then `otherwise`.
pub(crate) fn suggest<'a>(
    wanted: &str,
    names: impl IntoIterator<Item = &'a str>,
    otherwise: &str,
) -> String {
    match near_matches(wanted, names).as_slice() {
        [] => otherwise.to_owned(),
        near => format!("did you mean {}? {otherwise}", near.join(", ")),
    }
}

/// Random text made of up to `most` of `pieces`, for property tests.
#[cfg(test)]
pub(crate) fn noise(rng: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_words_split_back_into_themselves() {
        let mut rng = fastrand::Rng::with_seed(3);
        let pieces = ["a", " ", "'", "\"", "$", "`", "\\", "\n", "#", "é", "=", "*"];
        for _ in 0..2000 {
            let word = noise(&mut rng, &pieces, 6);
            assert_eq!(shlex::split(&quote_for_sh(&word)), Some(vec![word]));
        }
    }
}
