//! The variables, injected flags and search-path entries that a step is tried without.

use super::change::Change;
use crate::{
    Code,
    base::text::{join, quote},
    host::{
        env::{Env, SEARCH_PATHS},
        files,
    },
    tasks::doctor::consumers::own_flags::with_their_values,
    toolkit::{flags, search},
};
use std::path::{Path, PathBuf};

/// Lists of flags, from which one flag can be taken.
const FLAG_VARIABLES: [&str; 9] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "CUDAFLAGS",
    "CXXFLAGS",
    "HOST_CXXFLAGS",
    "HOST_CPPFLAGS",
    "CFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
];

/// Search paths beyond those of the compiler and the loader.
const OTHER_PATHS: [&str; 4] = ["LD_PRELOAD", "LD_RUN_PATH", "PYTHONPATH", "CMAKE_PREFIX_PATH"];

/// How the names of other likely variables start.
const LIKELY: [&str; 10] =
    ["CC", "HOST_C", "CXX", "CUDA", "NVCC", "GCC", "LD_", "CMAKE", "TORCH", "PYTORCH"];

/// The programs through which an entry of `PATH` bears on a build.
const PROGRAMS: [&str; 14] = [
    "ld",
    "as",
    "ar",
    "gcc",
    "g++",
    "cc",
    "c++",
    "ptxas",
    "cicc",
    "nvlink",
    "fatbinary",
    "cmake",
    "make",
    "ninja",
];

#[derive(Clone, PartialEq)]
pub(crate) enum EnvSetting {
    Variable(String),
    Flag { variable: &'static str, words: Vec<String> },
    Entry { variable: &'static str, path: PathBuf },
}

/// Whether a variable says which toolkit, GPU or Python is meant. Without it, a pass would prove
/// nothing about that one.
fn is_part_of_the_question(name: &str) -> bool {
    let named = ["PATH", "HOME", "TMPDIR", "CUDA_VISIBLE_DEVICES", "VIRTUAL_ENV", "CONDA_PREFIX"];
    [&named, search::NVCC_VARIABLES, search::ROOT_VARIABLES].concat().contains(&name)
        || name.starts_with("CUPROBE_")
}

/// Every variable that may be removed.
pub(crate) fn variables(env: &Env) -> Vec<EnvSetting> {
    let names = env.all().filter_map(|(name, _)| name.to_str());
    let names = names.filter(|name| !is_part_of_the_question(name));
    names.map(|name| EnvSetting::Variable(name.into())).collect()
}

fn flags_in(env: &Env, variable: &str) -> Vec<Vec<String>> {
    let text = env.text(variable).unwrap_or_default();
    with_their_values(flags::words(&text).map(String::from))
}

/// The file that a search of `variable` would find next, if `file` were not there.
fn hidden_by(env: &Env, variable: &str, file: &Path) -> Option<PathBuf> {
    let others = env.paths(variable).into_iter().map(|dir| dir.join(files::name(file)));
    others.filter(|other| other.is_file()).find(|other| files::real(other) != files::real(file))
}

/// The programs that a build takes from `dir`, in place of others further along `PATH`.
fn programs_from(env: &Env, dir: &Path) -> Vec<PathBuf> {
    let found = PROGRAMS.iter().filter_map(|name| env.which(name));
    found.filter(|it| it.parent() == Some(dir) && hidden_by(env, "PATH", it).is_some()).collect()
}

/// The settings that are worth a trial each, the smallest first.
pub(crate) fn likely(env: &Env) -> Vec<EnvSetting> {
    let mut settings = Vec::new();
    for variable in FLAG_VARIABLES {
        let flags = flags_in(env, variable).into_iter();
        settings.extend(flags.map(|words| EnvSetting::Flag { variable, words }));
    }
    for &variable in SEARCH_PATHS.iter().chain(&OTHER_PATHS) {
        for path in env.paths(variable) {
            let bears = match variable {
                "PATH" => !programs_from(env, &path).is_empty() && !search::nvcc_in(&path).exists(),
                _ => path.exists(),
            };
            let setting = EnvSetting::Entry { variable, path };
            if bears && !settings.contains(&setting) {
                settings.push(setting);
            }
        }
    }
    let is_likely =
        |setting: &EnvSetting| LIKELY.iter().any(|it| setting.variable().starts_with(it));
    settings.extend(variables(env).into_iter().filter(is_likely));
    settings
}

impl EnvSetting {
    pub(crate) fn variable(&self) -> &str {
        match self {
            Self::Variable(name) => name,
            Self::Flag { variable, .. } | Self::Entry { variable, .. } => variable,
        }
    }

    pub(crate) fn removal(&self, env: &Env) -> Change {
        let rest = match self {
            Self::Variable(_) => Default::default(),
            Self::Flag { variable, words } => {
                let others = flags_in(env, variable).into_iter().filter(|flag| flag != words);
                join(others.flatten(), " ").into()
            }
            Self::Entry { variable, path } => {
                let others = env.paths(variable).into_iter().filter(|entry| entry != path);
                std::env::join_paths(others).unwrap_or_default()
            }
        };
        Change::default().set(self.variable(), rest)
    }

    /// Its name in a sentence. The value of an arbitrary variable may be a secret.
    pub(crate) fn label(&self) -> String {
        match self {
            Self::Variable(name) => name.clone(),
            Self::Flag { variable, words } => format!("{} in {variable}", words.join(" ")),
            Self::Entry { variable, path } => format!("{} in {variable}", quote(path)),
        }
    }

    /// What is wrong, given that a step which `said` this passes without the setting.
    pub(crate) fn verdict(&self, env: &Env, said: &str) -> (Code, String) {
        let Self::Entry { variable, path } = self else {
            return (Code::BadVariable, format!("{} is the cause", self.label()));
        };
        let files = match *variable {
            "PATH" => programs_from(env, path),
            _ => Vec::from_iter(file_named_in(said, path)),
        };
        let Some((file, others)) = files.split_first() else {
            return (Code::BadVariable, format!("{} is the cause", self.label()));
        };
        let mut cause = format!("{variable} puts {} first", file.display());
        if let Some(flaw) = files::flaw(file) {
            cause += &format!(", which is {flaw}");
        }
        if let Some(hidden) = hidden_by(env, variable, file) {
            cause += &format!(", ahead of {}", hidden.display());
        }
        if !others.is_empty() {
            cause +=
                &format!(", and likewise {}", join(others.iter().map(|it| files::name(it)), ", "));
        }
        (Code::WrongFile, cause)
    }
}

/// The first file under `dir` that a tool's output names, by its path or as a library.
fn file_named_in(said: &str, dir: &Path) -> Option<PathBuf> {
    let words = || said.split(|c: char| c.is_whitespace() || ":()`'\",".contains(c));
    let by_path = words().map(PathBuf::from).find(|path| path.starts_with(dir) && path.is_file());
    let libraries = words().filter(|word| word.starts_with("lib") && word.contains(".so"));
    by_path.or_else(|| libraries.map(|name| dir.join(name)).find(|path| path.is_file()))
}
