//! Reads the CUDA files of a `compile_commands.json`, each with its own flags and targets.

mod arguments;
mod harmless;

use super::{Origin, Probe};
use crate::{
    Arch, Code, Error, Target,
    base::{error::Result, text},
    host::{env::absolute, files},
};
use arguments::Arguments;
use serde::Deserialize;
use std::path::{Path, PathBuf};

const MOST_BYTES: u64 = 256 << 20;
/// How many response files one command may read, which also ends a loop of them.
const MOST_RESPONSE_FILES: usize = 100;

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// One thing that a command builds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Gencode {
    pub target: Target,
    /// What the source is compiled for. Machine code may be for a later arch.
    pub virtual_arch: Arch,
}

/// How a build compiles one file.
pub(crate) struct CompileCommand {
    pub probe: Probe,
    /// The programs that it names, which must not be run just for that.
    pub nvcc: PathBuf,
    pub ccbin: Option<PathBuf>,
    /// Empty if the command names none, or only a set such as `native`.
    pub gencodes: Vec<Gencode>,
    /// `native`, `all` or `all-major`.
    pub arch_set: Option<String>,
    /// Whether the machine code is made at link time.
    pub has_lto: bool,
}

#[derive(Default)]
pub(crate) struct CompileCommands {
    pub commands: Vec<CompileCommand>,
    /// The `.cu` files that another compiler than nvcc builds.
    pub foreign: Vec<PathBuf>,
}

fn bad(message: String) -> Error {
    Error::new(Code::BadParam, message)
        .with_fix("configure the build again, with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = files::read_up_to(path, MOST_BYTES + 1)
        .map_err(|cause| bad(format!("{}: {cause}", path.display())))?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("{} is larger than 256 MiB", path.display()),
        )
        .with_fix("keep only the entries of the CUDA files"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn split_words(line: &str) -> Result<Vec<String>> {
    // On Windows a backslash separates directories, and only escapes a quote.
    let line = match cfg!(windows) {
        true => line.replace('\\', "\\\\").replace("\\\\\"", "\\\""),
        false => line.to_owned(),
    };
    shlex::split(&line.replace('\r', " "))
        .ok_or_else(|| bad(format!("a quote is not closed in {}", text::excerpt(&line))))
}

/// `words` with the words of each response file in its place.
pub(crate) fn expand_response_files(words: &[String], directory: &Path) -> Result<Vec<String>> {
    let mut unread: Vec<String> = words.iter().rev().cloned().collect();
    let (mut expanded, mut count) = (Vec::<String>::new(), 0);
    while let Some(word) = unread.pop() {
        let is_value = expanded.last().is_some_and(|last| super::flags::takes_next_word(last));
        let names = match word.split_once('=') {
            _ if is_value => None,
            Some(("--options-file" | "-optf", names)) => Some(names.to_owned()),
            None if word == "--options-file" || word == "-optf" => unread.pop(),
            _ => word.strip_prefix('@').map(str::to_owned),
        };
        let Some(names) = names else {
            expanded.push(word);
            continue;
        };
        for name in names.rsplit(',') {
            count += 1;
            if count > MOST_RESPONSE_FILES {
                return Err(bad(format!("the response file {name} leads back to itself")));
            }
            unread.extend(split_words(&read_text(&directory.join(name))?)?.into_iter().rev());
        }
    }
    Ok(expanded)
}

impl CompileCommands {
    /// Whether `path` is to be read as such a file.
    pub(crate) fn is_named(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    }

    /// Each file gets the parameters of `given`, and its flags after its own.
    pub(crate) fn read(path: &Path, given: &Probe) -> Result<Self> {
        let entries: Vec<Entry> = serde_json::from_str(&read_text(path)?).map_err(|cause| {
            bad(format!("{} is no list of compile commands: {cause}", path.display()))
        })?;
        let own_dir = absolute(path).with_file_name("");
        let mut all = Self::default();
        for entry in entries {
            let subject = format!("{}, the entry of {}", path.display(), entry.file.display());
            all.add(entry, &own_dir, given).map_err(|error| error.about(&subject))?;
        }
        Ok(all)
    }

    fn add(&mut self, entry: Entry, own_dir: &Path, given: &Probe) -> Result<()> {
        let directory = own_dir.join(&entry.directory);
        let source = files::real(&directory.join(&entry.file));
        let has_cuda_name = source.extension().is_some_and(|extension| extension == "cu");
        let words = match (entry.arguments, entry.command) {
            (Some(words), _) => words,
            (None, Some(line)) if has_cuda_name || line.contains("nvcc") => split_words(&line)?,
            (None, Some(_)) => return Ok(()),
            (None, None) => return Err(bad("it has neither `command` nor `arguments`".into())),
        };
        // A launcher such as ccache may come first.
        let is_nvcc =
            |word: &String| Path::new(word).file_stem().is_some_and(|stem| stem == "nvcc");
        let Some(position) = words.iter().take(3).position(is_nvcc) else {
            self.foreign.extend(has_cuda_name.then_some(source));
            return Ok(());
        };
        let expanded = expand_response_files(&words[position + 1..], &directory)?;
        let mut arguments = Arguments::read(expanded, &directory, &source)?;
        if arguments.language.as_ref().map_or(!has_cuda_name, |language| language != "cu") {
            return Ok(());
        }
        let arch_set = arguments.resolve_arch()?;
        let flags = harmless::flags(&arguments.flags)?;
        let probe = Probe {
            params: given.params.clone(),
            working_dir: Some(directory),
            ..Probe::new(Origin::File(source)).without_macros().flags(flags).flags(&given.flags)
        };
        let nvcc = words[position].clone().into();
        self.commands.push(CompileCommand {
            probe,
            nvcc,
            ccbin: arguments.ccbin.map(PathBuf::from),
            gencodes: arguments.gencodes,
            arch_set,
            has_lto: arguments.has_lto,
        });
        Ok(())
    }
}
