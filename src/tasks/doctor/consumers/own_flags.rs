//! Reads the flags that the user's build gives its compiler.

use crate::{
    Arch,
    base::text,
    host::env::absolute,
    probe::flags::takes_next_word,
    toolkit::flags::{COMPILER_OPTIONS, TARGET_OPTIONS},
};
use std::path::{Path, PathBuf};

/// An option with its value, or an input file.
pub(crate) type Flag = Vec<String>;

/// Options with a value that would write outside the temporary directory, or run the program.
const LEFT_OUT_WITH_VALUE: [&str; 12] = [
    "-o",
    "--output-file",
    "-odir",
    "--output-directory",
    "-MF",
    "--dependency-output",
    "-keep-dir",
    "--keep-dir",
    "-time",
    "--time",
    "-run-args",
    "--run-args",
];
/// Switches that would run the program, build nothing, or leave files behind.
const LEFT_OUT: [&str; 8] = [
    "-run",
    "--run",
    "-dryrun",
    "--dryrun",
    "-clean",
    "--clean-targets",
    "-save-temps",
    "--save-temps",
];
const OTHERS_WITH_VALUE: [&str; 24] = [
    "-L",
    "--library-path",
    "-l",
    "--library",
    "-D",
    "--define-macro",
    "-U",
    "--undefine-macro",
    "-x",
    "--x",
    "-std",
    "--std",
    "-rdc",
    "--relocatable-device-code",
    "-cudart",
    "--cudart",
    "-MT",
    "-Werror",
    "-t",
    "--threads",
    "-maxrregcount",
    "--maxrregcount",
    "-diag-suppress",
    "--diag-suppress",
];

/// Groups words into flags, so that an option and its value come and go together.
pub(crate) fn with_their_values(words: impl IntoIterator<Item = String>) -> Vec<Flag> {
    let with_value =
        [&LEFT_OUT_WITH_VALUE[..], &OTHERS_WITH_VALUE, COMPILER_OPTIONS, TARGET_OPTIONS].concat();
    let mut words = words.into_iter().peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let has_value = takes_next_word(&word) || with_value.contains(&&*word);
        let mut flag = vec![word];
        if has_value {
            // gcc's -Werror has no value.
            let is_optional = flag[0] == "-Werror";
            flag.extend(words.next_if(|next| !(is_optional && next.starts_with('-'))));
        }
        flags.push(flag);
    }
    flags
}

pub(crate) fn is_one_of(flag: &Flag, options: &[&str]) -> bool {
    options.contains(&flag[0].split('=').next().unwrap_or_default())
}

pub(crate) fn is_input(flag: &Flag) -> bool {
    !flag[0].starts_with('-') && Path::new(&flag[0]).is_file()
}

pub(super) fn is_left_out(flag: &Flag) -> bool {
    // gcc takes `-oapp`, while nvcc's options in `-o` are words.
    let is_attached_output = flag[0].starts_with("-o")
        && !["-opt", "-objtemp"].iter().any(|start| flag[0].starts_with(start));
    is_attached_output || is_one_of(flag, &LEFT_OUT_WITH_VALUE) || is_one_of(flag, &LEFT_OUT)
}

/// The flags for `files` as given, less those that write or run something.
pub(super) fn adapted(words: &[String], files: &[PathBuf]) -> Vec<Flag> {
    let mut flags = with_their_values(words.iter().cloned());
    // The product is made elsewhere, so its run path must name the place that it was meant for.
    let output = flags.iter().find(|flag| flag[0] == "-o").and_then(|flag| flag.get(1));
    let origin = absolute(output.map_or("a.out", String::as_str)).with_file_name("");
    for word in flags.iter_mut().flatten() {
        *word = word.replace("$ORIGIN", &origin.to_string_lossy());
    }
    flags.retain(|flag| {
        let is_repeated =
            is_input(flag) && files.iter().any(|it| absolute(it) == absolute(&flag[0]));
        !is_repeated && !is_left_out(flag)
    });
    flags
}

/// The archs that a flag builds for.
pub(crate) fn archs_in(flag: &Flag) -> Vec<Arch> {
    if !is_one_of(flag, TARGET_OPTIONS) {
        return Vec::new();
    }
    let words = flag.iter().flat_map(|word| text::words(word));
    let numbers =
        words.filter_map(|word| word.strip_prefix("sm_").or(word.strip_prefix("compute_")));
    numbers.filter_map(|number| number.parse().ok()).collect()
}

/// The directories that `-L` names.
pub(crate) fn library_dirs(flags: &[Flag]) -> Vec<PathBuf> {
    flags.iter().filter_map(|flag| flag.concat().strip_prefix("-L").map(absolute)).collect()
}
