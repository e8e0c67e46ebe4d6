//! Points the outputs that the user's flags name at the temporary directory.
//!
//! Flags nest, as in `-Xcompiler -Wl\,-Map=app`, and a value may come a flag later, as in
//! `-Xlinker -Map -Xlinker app`. So they are read as one run of pieces, and only paths change.

use super::own_flags::{Flag, is_left_out, with_their_values};
use crate::{
    Code, Error, base::error::Result, host::files, tasks::doctor::setup::Workdir, toolkit::flags,
};
use std::{mem, path::Path};

/// Options of the compilers, the assembler and the linker that are followed by a path to write.
const OUTPUT_OPTIONS: &str = "-o --output --output-file -MF -MJ --MD -Map --Map -dependency-file \
    --dependency-file --out-implib -aux-info -dumpdir -dumpbase --serialize-diagnostics \
    -fdevice-time-trace --fdevice-time-trace";
/// The starts of those that name a path only after `=`.
const OUTPUT_STARTS: &str = "-fdump- -fopt-info -fprofile-note -ftime-trace= -time= \
    -foptimization-record-file -fdeps-file -fmodule-output";
const MOST_BYTES: u64 = 16 << 20;
/// How many files of flags one command may read, which also ends a loop of them.
const MOST_FILES: usize = 100;

/// What the pieces so far make of the next one.
#[derive(Default)]
enum Next {
    #[default]
    Option,
    Output,
    OptionsFile,
    /// The value of `-save-temps=`.
    PlaceOfTemps,
}

struct Redirector<'a> {
    work: &'a Workdir<'a>,
    next: Next,
    files_read: usize,
}

/// The words of `flags`, for a tool that runs in the user's directory and must not write there.
pub(super) fn redirected(work: &Workdir<'_>, flags: &[Flag]) -> Result<Vec<String>> {
    Redirector { work, next: Next::Option, files_read: 0 }.flags(flags)
}

/// Whether the value of `option` is for another program.
fn hands_on(option: &str) -> bool {
    option.starts_with("-X") || (option.starts_with("--") && option.ends_with("-options"))
}

fn names_output(piece: &str, name: &str, is_for_preprocessor: bool) -> bool {
    // The assembler's listing, as in `-adhln=file`.
    let is_listing =
        name.strip_prefix("-a").is_some_and(|it| it.chars().all(|c| "cdghlmns".contains(c)));
    let may_name_one = is_listing || OUTPUT_STARTS.split(' ').any(|start| piece.starts_with(start));
    OUTPUT_OPTIONS.split(' ').any(|option| option == name)
        || (may_name_one && piece.ends_with('='))
        || (is_for_preprocessor && ["-MD", "-MMD"].contains(&name))
}

impl Redirector<'_> {
    fn flags(&mut self, flags: &[Flag]) -> Result<Vec<String>> {
        let mut words = Vec::new();
        for flag in flags {
            if flag[0].starts_with("-D") || flag[0].starts_with("--define-macro") {
                words.extend_from_slice(flag);
                continue;
            }
            // Only what is handed on with -Xcompiler and the like is split at spaces.
            let has_list = hands_on(flag[0].split('=').next().unwrap_or_default());
            let text = flag.concat();
            let is_for_preprocessor =
                ["-Wp,", "-Wp\\,", "-Xpreprocessor"].iter().any(|it| text.contains(it));
            for word in flag {
                let pieces =
                    word.split_inclusive(|c| c == ',' || c == '=' || (has_list && c == ' '));
                let pieces = pieces.map(|piece| self.piece(piece, is_for_preprocessor));
                words.push(pieces.collect::<Result<_>>()?);
            }
        }
        Ok(words)
    }

    /// `piece` with its quotes and its separator, and another path if it names an output.
    fn piece(&mut self, piece: &str, is_for_preprocessor: bool) -> Result<String> {
        let name = piece.trim_matches([',', '=', ' ', '"', '\'', '\\']);
        if name.is_empty() || hands_on(name) || ["-Wl", "-Wp", "-Wa"].contains(&name) {
            return Ok(piece.into());
        }
        let output = self.work.path("output").display().to_string();
        // nvcc's shell would split the path at a space, and write to its first half.
        let output = if cfg!(unix) && output.contains(' ') { "/dev/null".into() } else { output };
        let new = match mem::take(&mut self.next) {
            Next::Output => output,
            // This means beside the product.
            Next::PlaceOfTemps => "obj".into(),
            Next::OptionsFile if !name.starts_with('-') => {
                if piece.ends_with(',') {
                    self.next = Next::OptionsFile;
                }
                self.copy(name)?
            }
            _ if names_output(piece, name, is_for_preprocessor) => {
                self.next = Next::Output;
                name.into()
            }
            _ if name == "-optf" || name == "--options-file" => {
                self.next = Next::OptionsFile;
                name.into()
            }
            _ if name.starts_with('@') => format!("@{}", self.copy(&name[1..])?),
            _ if name.starts_with("-MF") => format!("-MF{output}"),
            _ if name.ends_with("-save-temps") && !piece.ends_with('=') => "-save-temps=obj".into(),
            _ if name.ends_with("-save-temps") => {
                self.next = Next::PlaceOfTemps;
                name.into()
            }
            _ => name.into(),
        };
        Ok(piece.replacen(name, &new, 1))
    }

    /// The path of a harmless copy of a file of flags. Each tool reads quotes in its own way, so
    /// they stay as they are. A file that cannot be read is for the tool to report.
    fn copy(&mut self, path: &str) -> Result<String> {
        let Ok(bytes) = files::read_up_to(Path::new(path), MOST_BYTES) else {
            return Ok(path.into());
        };
        self.files_read += 1;
        if self.files_read > MOST_FILES {
            let message = format!("the response file {path} leads back to itself");
            return Err(Error::new(Code::BadParam, message).with_fix("take its name out of it"));
        }
        let name = format!("flags-{}", self.files_read);
        let text = String::from_utf8_lossy(&bytes);
        let mut flags = with_their_values(flags::words(&text).map(without_idle_quotes));
        flags.retain(|flag| !is_left_out(flag));
        let dir = self.work.scratch.path();
        let text =
            self.flags(&flags)?.join(" ").replace(&*dir.to_string_lossy(), &flags::word(dir));
        self.work.scratch.write(&name, &text)?;
        Ok(self.work.path(&name).display().to_string())
    }
}

/// Some tools quote every word of a file, which would hide an option such as `"-run"`.
fn without_idle_quotes(word: &str) -> String {
    let bare = word.trim_matches(['"', '\'']);
    let is_plain = bare.starts_with('-') && bare.chars().all(|c| c == '-' || c.is_alphabetic());
    let is_quoted = word.len() == bare.len() + 2;
    if is_plain && is_quoted { bare.into() } else { word.into() }
}
