//! An author's extra flags for nvcc, made to hold in the private directory where it runs.

use crate::{
    Code, Error, base::error::Result, host::env::absolute, toolkit::flags::TARGET_OPTIONS,
};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

const PATH_OPTIONS: &[&str] = &[
    "-I",
    "--include-path",
    "-isystem",
    "--system-include",
    "-L",
    "--library-path",
    "-include",
    "--pre-include",
    "-optf",
    "--options-file",
];
/// Their value may look like an option or a file, and is neither.
const OPAQUE_OPTIONS: &[&str] =
    &["-D", "-U", "-l", "--library", "-ccbin", "--compiler-bindir", "-std", "-x"];
const OUTPUT_OPTIONS: &[&str] =
    &["-o", "--output-file", "-odir", "--output-directory", "-MF", "-run", "--run"];

#[derive(Default)]
pub(crate) struct Flags {
    pub args: Vec<OsString>,
    /// The files that are named, and that no list of includes shows.
    pub inputs: Vec<PathBuf>,
    /// Whether other sources are compiled too. nvcc lists the includes of only one.
    pub has_sources: bool,
    pub include_dirs: Vec<PathBuf>,
    library_dirs: Vec<PathBuf>,
    libraries: Vec<String>,
}

/// A flag's option and, if it is attached, its value.
fn split(flag: &str) -> (&str, Option<&str>) {
    let short = ["-I", "-L", "-D", "-U", "-l"].into_iter().find(|short| flag.starts_with(short));
    match (short, flag.split_once('=')) {
        (Some(short), _) if flag.len() > 2 => (short, Some(flag[2..].trim_start_matches('='))),
        (None, Some((option, value))) => (option, Some(value)),
        _ => (flag, None),
    }
}

/// nvcc splits an unquoted value at commas.
pub(crate) fn protected(path: &Path) -> OsString {
    let quote = if path.to_string_lossy().contains(',') { "\"" } else { "" };
    [quote.as_ref(), path.as_os_str(), quote.as_ref()].into_iter().collect()
}

impl Flags {
    pub(crate) fn new(given: &[OsString]) -> Result<Self> {
        let (mut flags, mut words) = (Self::default(), given.iter());

        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            let (option, attached) = split(&text);
            if TARGET_OPTIONS.contains(&option) || OUTPUT_OPTIONS.contains(&option) {
                return Err(Error::new(Code::BadParam, format!("{option} is for cuprobe to set"))
                    .with_fix("leave it out; --arch names the target"));
            }
            let is_for_a_stage = option.starts_with("-X")
                || (option.ends_with("-options") && option.starts_with("--"));
            let takes_value = is_for_a_stage
                || PATH_OPTIONS.contains(&option)
                || OPAQUE_OPTIONS.contains(&option);
            let next = (takes_value && attached.is_none()).then(|| words.next()).flatten();
            let value = attached.map(OsString::from).or(next.cloned()).unwrap_or_default();
            if PATH_OPTIONS.contains(&option) {
                let list = value.to_string_lossy();
                let paths = match Path::new(&value).exists() {
                    true => vec![absolute(&value)],
                    false => list.split(',').map(|one| anchored(one.trim_matches('"'))).collect(),
                };
                for path in paths {
                    flags.args.extend([option.into(), protected(&path)]);
                    flags.inputs.extend(path.is_file().then(|| path.clone()));
                    let is_for_libraries = ["-L", "--library-path"].contains(&option);
                    let dirs = if is_for_libraries {
                        &mut flags.library_dirs
                    } else {
                        &mut flags.include_dirs
                    };
                    dirs.extend(path.is_dir().then_some(path));
                }
            } else if !text.starts_with('-') && Path::new(word).is_file() {
                let is_binary = [".a", ".o", ".lib", ".obj"].iter().any(|end| text.ends_with(end));
                flags.has_sources |= !is_binary && !text.contains(".so");
                flags.inputs.push(absolute(word));
                flags.args.push(absolute(word).into());
            } else {
                if option == "-l" || option == "--library" {
                    flags.libraries.extend(value.to_string_lossy().split(',').map(str::to_owned));
                }
                flags.args.extend([word].into_iter().chain(next).cloned());
            }
        }
        Ok(flags)
    }

    /// Each file that a `-l` may mean, whether or not it exists.
    pub(crate) fn library_files(&self, more_dirs: &[PathBuf]) -> Vec<PathBuf> {
        let dirs = self.library_dirs.iter().chain(more_dirs);
        let names = || {
            self.libraries.iter().flat_map(|name| ["a", "so"].map(|end| format!("lib{name}.{end}")))
        };
        dirs.flat_map(|dir| names().map(|name| dir.join(name))).collect()
    }
}

/// A name that is not in the working directory is left for the compiler's own search.
fn anchored(path: &str) -> PathBuf {
    if Path::new(path).exists() { absolute(path) } else { path.into() }
}
