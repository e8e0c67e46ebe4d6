//! The flags that `NVCC_PREPEND_FLAGS` and `NVCC_APPEND_FLAGS` add to every call of nvcc.

use std::path::Path;

pub(crate) const VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];
pub(crate) const COMPILER_OPTIONS: &[&str] = &["-ccbin", "--compiler-bindir"];
pub(crate) const TARGET_OPTIONS: &[&str] =
    &["-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"];

/// Splits at spaces outside double quotes, and keeps the quotes.
pub(crate) fn words(flags: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let parts = flags.split(move |c: char| {
        quoted ^= c == '"';
        c.is_whitespace() && !quoted
    });
    parts.filter(|word| !word.is_empty())
}

/// Takes `options` out of `flags`, and gives their values and the flags that remain.
pub(crate) fn extract(flags: &str, options: &[&str]) -> (Vec<String>, String) {
    let (mut values, mut rest) = (Vec::new(), Vec::new());
    let mut words = words(flags);
    while let Some(word) = words.next() {
        match word.split_once('=') {
            Some((option, value)) if options.contains(&option) => values.push(value),
            None if options.contains(&word) => values.extend(words.next()),
            _ => rest.push(word),
        }
    }
    (values.iter().map(|value| value.replace('"', "")).collect(), rest.join(" "))
}

/// A path as one word of those variables.
pub(crate) fn word(path: &Path) -> String {
    let text = path.display().to_string();
    if text.contains(char::is_whitespace) { format!("\"{text}\"") } else { text }
}

#[cfg(test)]
mod tests {
    #[test]
    fn options_are_taken_out_in_either_form() {
        let flags = " -O2 -ccbin \"/my gcc/g++\" -DA=\"b c\"  --compiler-bindir=/x -ccbinx";
        let (values, rest) = super::extract(flags, super::COMPILER_OPTIONS);
        assert_eq!(
            (values, rest.as_str()),
            (vec!["/my gcc/g++".into(), "/x".into()], "-O2 -DA=\"b c\" -ccbinx")
        );
    }
}
