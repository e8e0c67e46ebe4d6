//! An author's extra flags for nvcc. They reach it unchanged.

use crate::{Code, Error, base::error::Result, toolkit::flags::TARGET_OPTIONS};
use std::{ffi::OsString, path::PathBuf};

const INCLUDE_OPTIONS: &[&str] = &["-I", "--include-path", "-isystem", "--system-include"];
const PRE_INCLUDES: &[&str] = &["-include", "--pre-include"];
const FLAG_FILES: &[&str] = &["-optf", "--options-file"];
const OUTPUT_OPTIONS: &[&str] =
    &["-o", "--output-file", "-odir", "--output-directory", "-MF", "-run", "--run"];

/// Whether the word after `option` is for one of nvcc's stages, and so may look like an option.
fn passes_on_its_value(option: &str) -> bool {
    option.starts_with("-X") || (option.starts_with("--") && option.ends_with("-options"))
}

/// Whether the next word is known to be the value of `word`.
pub(crate) fn takes_next_word(word: &str) -> bool {
    [INCLUDE_OPTIONS, PRE_INCLUDES, FLAG_FILES].iter().any(|options| options.contains(&word))
        || (passes_on_its_value(word) && !word.contains('='))
}

/// Each option, with its value if that is attached or is known to follow it.
fn options(flags: &[OsString]) -> Vec<(String, String)> {
    let mut words = flags.iter().map(|flag| flag.to_string_lossy().into_owned());
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        if takes_next_word(&word) {
            options.push((word, words.next().unwrap_or_default()));
        } else if let Some(dirs) = word.strip_prefix("-I") {
            options.push(("-I".into(), dirs.trim_start_matches('=').into()));
        } else {
            let (option, value) = word.split_once('=').unwrap_or((&word, ""));
            options.push((option.into(), value.into()));
        }
    }
    options
}

/// Refuses the flags that would change what nvcc makes, or where it puts it.
pub(crate) fn check(flags: &[OsString]) -> Result<()> {
    for (option, _) in options(flags) {
        if TARGET_OPTIONS.contains(&&*option) || OUTPUT_OPTIONS.contains(&&*option) {
            return Err(Error::new(Code::BadParam, format!("{option} is for cuprobe to set"))
                .with_fix("leave it out; --arch names the target"));
        }
    }
    Ok(())
}

/// The directories of includes that the flags plainly name.
pub(crate) fn include_dirs(flags: &[OsString]) -> Vec<PathBuf> {
    let mut dirs = Vec::new();
    for (option, list) in options(flags) {
        if INCLUDE_OPTIONS.contains(&&*option) {
            dirs.extend(list.split(',').map(|dir| PathBuf::from(dir.trim_matches('"'))));
        }
    }
    dirs
}

/// The files that the flags name for nvcc to read more flags from.
pub(crate) fn flag_files(flags: &[OsString]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (option, list) in options(flags) {
        if FLAG_FILES.contains(&&*option) {
            paths.extend(list.split(',').map(PathBuf::from));
        } else if passes_on_its_value(&option) {
            paths.extend(
                list.split([',', ' ']).filter_map(|word| word.strip_prefix('@')).map(PathBuf::from),
            );
        }
    }
    paths
}

/// The headers that `-include` puts before the source.
pub(super) fn pre_includes(flags: &[OsString]) -> Vec<String> {
    let lists = options(flags).into_iter().filter(|(option, _)| PRE_INCLUDES.contains(&&**option));
    lists.flat_map(|(_, list)| list.split(',').map(String::from).collect::<Vec<_>>()).collect()
}

/// The inputs that the flags plainly name: objects, other sources, files of flags, and static
/// libraries in the directories of `-L`. A file that the compile writes, such as a map, is none.
pub(super) fn files(flags: &[OsString]) -> Vec<PathBuf> {
    const INPUTS: [&str; 15] = [
        "a", "c", "cc", "cpp", "cu", "cubin", "cuh", "cxx", "h", "hpp", "lib", "o", "obj", "ptx",
        "so",
    ];
    let is_input = |path: &PathBuf| INPUTS.iter().any(|end| path.extension() == Some(end.as_ref()));
    let (mut paths, mut dirs, mut libraries) = (Vec::new(), Vec::new(), Vec::new());
    let mut previous = String::new();
    for word in flags.iter().map(|flag| flag.to_string_lossy().into_owned()) {
        let joined =
            if previous == "-L" || previous == "-l" { previous + &word } else { word.clone() };
        dirs.extend(joined.strip_prefix("-L").map(PathBuf::from));
        libraries.extend(joined.strip_prefix("-l").map(|name| format!("lib{name}.a")));
        // The value of a macro is no file, even if one has that name.
        if !word.starts_with("-D") {
            paths.extend(word.split(['=', ',']).map(PathBuf::from).filter(is_input));
        }
        previous = word;
    }
    paths.extend(flag_files(flags));
    paths.extend(dirs.iter().flat_map(|dir| libraries.iter().map(|name| dir.join(name))));
    paths.retain(|path| path.is_file());
    paths
}
