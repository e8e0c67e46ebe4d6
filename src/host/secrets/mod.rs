//! Keeps secrets out of the files that people share: bug reports, logs, snapshots and tuned files.
//!
//! Builds pass keys and tokens as macros, so the value of every macro in a flag counts as a secret.
//! So does that of a variable whose name says so.

mod definitions;

use super::{env::Env, files};
use crate::{
    Warning,
    base::text::{self, is_word},
};
use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

const MASK: &str = "VALUE";
/// Shorter text, such as `1` or `256`, is masked only where a flag defines it.
const SHORTEST_PIECE: usize = 4;
/// From this length on, text is masked inside a longer word too, and so is a number.
const DISTINCT_LENGTH: usize = 8;
const SECRET_NAME_PARTS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL"];
/// These hold a program, which flags may follow.
const COMMAND_VARIABLES: [&str; 9] = [
    "CC",
    "CXX",
    "NVCC",
    "CUDACXX",
    "CUDAHOSTCXX",
    "CUPROBE_NVCC",
    "CUPROBE_LAUNCHER",
    "INCLUDES",
    "SYSTEM_INCLUDES",
];
const MOST_BYTES_OF_FLAG_FILE: u64 = 1 << 20;

/// Each piece of a secret with its label, the longest first.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<(String, String)>);

/// The flags in the files that `line` names, as with `--options-file` or `@`.
fn flag_files(line: &str) -> Vec<String> {
    let words: Vec<_> =
        line.split([' ', ',', '=', '"', '\'']).filter(|word| !word.is_empty()).collect();
    let after_option =
        words.windows(2).filter(|pair| ["-optf", "--options-file"].contains(&pair[0]));
    let names = after_option
        .map(|pair| pair[1])
        .chain(words.iter().filter_map(|word| word.strip_prefix('@')));
    let paths = names.map(Path::new).filter(|path| path.is_file());
    paths.filter_map(|path| files::head(path, MOST_BYTES_OF_FLAG_FILE)).collect()
}

fn is_telling(piece: &str) -> bool {
    let is_number = piece.chars().all(|c| c.is_ascii_digit() || ".-".contains(c));
    piece.len() >= if is_number { DISTINCT_LENGTH } else { SHORTEST_PIECE }
}

/// `text` with the start of `piece` replaced where a line ends in it, as a shortened line may.
fn replace_cut(text: &str, piece: &str, label: &str) -> String {
    let replace = |line: &str| {
        let mut starts = (DISTINCT_LENGTH..piece.len()).rev().filter_map(|end| piece.get(..end));
        match starts.find_map(|start| line.strip_suffix(start)) {
            Some(before) => format!("{before}{label}"),
            None => line.to_owned(),
        }
    };
    text::join(text.split('\n').map(replace), "\n")
}

impl Secrets {
    /// Those of the environment, and of the user's own `flags`.
    pub(crate) fn of(env: &Env, flags: &[String]) -> Self {
        let mut lines = vec![text::join(flags.iter().map(text::quote_for_sh), " ")];
        let mut values = Vec::new();
        for (name, value) in env.all_quietly() {
            let upper = name.to_uppercase();
            if upper.contains("FLAGS") || COMMAND_VARIABLES.contains(&&*upper) {
                lines.push(value);
            } else if SECRET_NAME_PARTS.iter().any(|part| upper.contains(part))
                && value.len() >= DISTINCT_LENGTH
            {
                values.push((name, value));
            }
        }
        lines.extend(flag_files(&lines.join(" ")));
        for line in &lines {
            for definition in definitions::all_in(line) {
                let value = line[definition.value].trim_matches(['"', '\'', '\\']);
                // A compiler's message may quote any one word of it.
                let pieces = [value].into_iter().chain(text::words(value));
                values.extend(pieces.map(|piece| (definition.name.to_owned(), piece.to_owned())));
            }
        }

        let (mut labels, mut counts) = (BTreeMap::new(), HashMap::<_, u64>::new());
        for (name, piece) in values.into_iter().filter(|(_, piece)| is_telling(piece)) {
            let count = counts.entry(name.clone()).or_default();
            *count += 1;
            labels.entry(piece).or_insert(format!("[hidden {name} {count}]"));
        }
        let mut pieces: Vec<_> = labels.into_iter().collect();
        pieces.sort_by_key(|(piece, _)| std::cmp::Reverse(piece.len()));
        Self(pieces)
    }

    /// Puts a label in place of each secret that `text` repeats. [`reveal`](Self::reveal) undoes it.
    pub(crate) fn hide(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (piece, label) in &self.0 {
            text = if piece.len() >= DISTINCT_LENGTH || !piece.chars().all(is_word) {
                text.replace(piece, label)
            } else {
                text::replace_word(&text, piece, label)
            };
        }
        text
    }

    pub(crate) fn reveal(&self, text: &str) -> String {
        self.0.iter().rev().fold(text.to_owned(), |text, (piece, label)| text.replace(label, piece))
    }

    /// Like [`hide`](Self::hide) for commands and messages, where it also masks the value in each
    /// definition, however short. That cannot be undone.
    pub(crate) fn mask(&self, text: &str) -> String {
        let mut masked = text.to_owned();
        for definition in definitions::all_in(text).into_iter().rev() {
            masked.replace_range(definition.value, MASK);
        }
        let masked = self.hide(&masked);
        self.0.iter().fold(masked, |text, (piece, label)| replace_cut(&text, piece, label))
    }

    /// The same for the words of a command, where a value may have spaces and no quotes. They
    /// come back as one line, or as none.
    pub(crate) fn mask_flags(&self, flags: &[String]) -> Option<String> {
        let line = text::join(flags.iter().map(text::quote_for_sh), " ");
        (!flags.is_empty()).then(|| self.mask(&line))
    }

    pub(crate) fn mask_warnings(&self, warnings: Vec<Warning>) -> Vec<Warning> {
        let mask = |Warning { code, message, fix }| Warning {
            code,
            message: self.mask(&message),
            fix: fix.map(|fix| self.mask(&fix)),
        };
        warnings.into_iter().map(mask).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(variable: &str, value: &str) -> Secrets {
        let mut env = Env::default();
        env.set(variable, value);
        Secrets::of(&env, &[])
    }

    #[test]
    fn a_value_is_masked_however_it_is_spelt_and_wherever_it_is_echoed() {
        for flags in [
            "-DK=s3cr3t",
            "-D K=s3cr3t",
            "-D=K=s3cr3t",
            "/DK=s3cr3t",
            "--define-macro K=s3cr3t",
            "--define-macro=K=s3cr3t",
            "-DA=1,K=s3cr3t",
            "-DK=\"Bearer s3cr3t\"",
            "'-DK=Bearer s3cr3t'",
            "-D \"K=\\\"Bearer s3cr3t\\\"\"",
            "-DK=\\\"a s3cr3t\\\"",
            "-Xcompiler -Wall,-DK=s3cr3t",
            "-Xcompiler=\"-DA=1 -DK=s3cr3t\"",
            "-Wp,-D,K=s3cr3t",
            "-DK(x)=x##s3cr3t",
            "-DK=a\\,s3cr3t",
        ] {
            let line = format!("-O2 {flags} -lm");
            let masked = secrets("NVCC_APPEND_FLAGS", &line)
                .mask(&format!("{line}\nerror: \"s3cr3t\" is undefined"));
            assert!(!masked.contains("s3cr3t"), "{masked}");
            assert!(masked.starts_with("-O2 ") && masked.contains(" -lm\nerror"), "{masked}");
        }
    }

    #[test]
    fn a_short_value_is_masked_only_in_its_definition() {
        let masked = secrets("CXXFLAGS", "-DN=1,T=\"a b\"").mask("-DN=1,T=\"a b\" line 1");
        assert_eq!(masked, "-DN=VALUE,T=VALUE line 1");
    }

    #[test]
    fn a_variable_that_is_named_as_a_secret_is_masked_even_when_cut() {
        let secrets = secrets("HF_TOKEN", "hf_abcdefghijkl");
        let masked = secrets.mask("a hf_abcdefghijkl b hf_abcdefg\nc");
        assert_eq!(masked, "a [hidden HF_TOKEN 1] b [hidden HF_TOKEN 1]\nc");
    }

    #[test]
    fn the_user_s_own_flags_and_files_of_flags_count() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "-O2\r\n-DF=from_file\r\n").unwrap();
        let flags = ["-D", "K=two words", "-optf", file.path().to_str().unwrap()].map(String::from);
        let secrets = Secrets::of(&Env::default(), &flags);
        let masked = secrets.mask_flags(&flags).unwrap() + &secrets.mask("words from_file");
        assert!(!["two", "words", "from_file"].iter().any(|it| masked.contains(it)), "{masked}");
    }

    #[test]
    fn what_is_hidden_comes_back_whole() {
        let secrets =
            secrets("NVCC_APPEND_FLAGS", "-DA=\"open sesame\" -DB=hidden -DC=sesame_street");
        let pieces = ["open", " ", "sesame", "_street", "hidden", "\n", "é", "1"];
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let text = text::noise(&mut rng, &pieces, 8);
            assert!(!secrets.hide(&text).contains("sesame_street"));
            assert_eq!(secrets.reveal(&secrets.hide(&text)), text);
        }
    }
}
