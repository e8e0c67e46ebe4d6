//! The only reader of the environment.

use super::platform;
use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

/// Variables that list directories or files for the compiler and the loader to search.
pub(crate) const SEARCH_PATHS: &[&str] = &[
    "PATH",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "COMPILER_PATH",
    "LIBRARY_PATH",
    "LD_LIBRARY_PATH",
];

/// The variables that cuprobe reads and that its children inherit.
#[derive(Clone, Default)]
pub(crate) struct Env {
    vars: Arc<BTreeMap<OsString, OsString>>,
    /// The names that this and its clones have been asked for, once that is wanted.
    reads: Option<Arc<Mutex<BTreeSet<String>>>>,
}

impl Env {
    pub(crate) fn of_process() -> Self {
        let vars = std::env::vars_os().map(|(name, value)| (platform::variable_name(name), value));
        Self { vars: Arc::new(vars.collect()), reads: None }
    }

    pub(crate) fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        Arc::make_mut(&mut self.vars)
            .insert(platform::variable_name(name.as_ref().into()), value.as_ref().to_owned());
    }

    pub(crate) fn remove(&mut self, name: impl AsRef<OsStr>) {
        Arc::make_mut(&mut self.vars).remove(&platform::variable_name(name.as_ref().into()));
    }

    pub(crate) fn record_reads(&mut self) {
        self.reads = Some(Arc::default());
    }

    pub(crate) fn reads(&self) -> BTreeSet<String> {
        self.reads.as_ref().and_then(|reads| Some(reads.lock().ok()?.clone())).unwrap_or_default()
    }

    /// Records that the answer depends on a variable, even if only a child reads it.
    pub(crate) fn note_read(&self, name: &str) {
        if let Some(Ok(mut reads)) = self.reads.as_ref().map(|reads| reads.lock()) {
            reads.insert(name.to_owned());
        }
    }

    /// The value even if it is empty, which to `CUDA_VISIBLE_DEVICES` is not the same as unset.
    pub(crate) fn raw(&self, name: &str) -> Option<&OsStr> {
        self.note_read(name);
        self.vars.get(&platform::variable_name(name.into())).map(OsString::as_os_str)
    }

    /// The value; an empty variable counts as unset.
    pub(crate) fn get(&self, name: &str) -> Option<&OsStr> {
        self.raw(name).filter(|value| !value.is_empty())
    }

    /// Whether a variable that changes no answer is set. This does not count as a read.
    pub(crate) fn is_set_quietly(&self, name: &str) -> bool {
        self.vars.contains_key(&platform::variable_name(name.into()))
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|value| value.to_string_lossy().into_owned())
    }

    /// Whether a switch is on. Any value but a plain "no" is, so a guard errs on the safe side.
    pub(crate) fn is_on(&self, name: &str) -> bool {
        let is_off = |value: &str| ["0", "false", "no", "off"].contains(&value);
        self.text(name).is_some_and(|value| !is_off(&value.to_lowercase()))
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(absolute)
    }

    pub(crate) fn paths(&self, name: &str) -> Vec<PathBuf> {
        let entries = self.get(name).into_iter().flat_map(std::env::split_paths);
        entries.filter(|entry| !entry.as_os_str().is_empty()).map(absolute).collect()
    }

    /// The files that `LD_PRELOAD` names by path.
    pub(crate) fn preloads(&self) -> Vec<PathBuf> {
        let list = self.text("LD_PRELOAD").unwrap_or_default();
        list.split([' ', ':']).filter(|entry| entry.contains('/')).map(absolute).collect()
    }

    pub(crate) fn with_prefix(&self, prefix: &str) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.vars
            .iter()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
            .inspect(|(name, _)| self.note_read(&name.to_string_lossy()))
    }

    /// Every variable as text, for a use that changes no answer. None counts as read.
    pub(crate) fn all_quietly(&self) -> impl Iterator<Item = (String, String)> {
        let text = |value: &OsString| value.to_string_lossy().into_owned();
        self.vars.iter().map(move |(name, value)| (text(name), text(value)))
    }

    /// Finds a program as a shell would: by path if it has one, else on `PATH`.
    pub(crate) fn which(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        which_in(program, self.raw("PATH"))
    }

    /// Every variable, for a child to inherit. The search paths count as read.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        for name in SEARCH_PATHS.iter().chain(&["LD_PRELOAD"]) {
            self.note_read(name);
        }
        self.vars.iter()
    }

    /// These variables with their relative paths made absolute, for a child that runs elsewhere.
    pub(crate) fn anchored(&self) -> Self {
        let mut child = self.clone();
        for name in SEARCH_PATHS.iter().filter(|name| self.get(name).is_some()) {
            if let Ok(anchored) = std::env::join_paths(self.paths(name)) {
                child.set(name, anchored);
            }
        }
        if let Some(list) = self.text("LD_PRELOAD") {
            let anchor = |entry: &str| {
                if entry.contains('/') {
                    absolute(entry).display().to_string()
                } else {
                    entry.to_owned()
                }
            };
            child.set(
                "LD_PRELOAD",
                crate::base::text::join(list.split([' ', ':']).map(anchor), ":"),
            );
        }
        if let Some(root) = self.path("CUPROBE_FS_ROOT") {
            child.set("CUPROBE_FS_ROOT", root);
        }
        child
    }

    /// A fixed system path, moved under `CUPROBE_FS_ROOT` if that is set.
    pub(crate) fn system_path(&self, path: &str) -> PathBuf {
        match self.path("CUPROBE_FS_ROOT") {
            Some(root) => root.join(path.trim_start_matches('/')),
            None => path.into(),
        }
    }
}

pub(crate) fn absolute(path: impl AsRef<Path>) -> PathBuf {
    std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().to_owned())
}

pub(crate) fn which_in(program: impl AsRef<OsStr>, path: Option<&OsStr>) -> Option<PathBuf> {
    // Only a relative path with a directory in it needs the working directory.
    let program = Path::new(&program);
    let anchored =
        if program.components().count() > 1 { absolute(program) } else { program.into() };
    which::which_in(anchored, path, "/").ok().map(absolute)
}
