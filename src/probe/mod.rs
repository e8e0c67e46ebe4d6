//! What is to be compiled, built in or a user's: its source, parameters and points.

mod built_in;
mod code_value;
#[cfg(feature = "full")]
pub(crate) mod compile_commands;
pub(crate) mod declaration;
pub(crate) mod digest;
pub(crate) mod expression;
pub(crate) mod flags;
mod headers;
pub(crate) mod instances;
pub(crate) mod mentions;
pub(crate) mod param;
pub(crate) mod points;
pub(crate) mod template;
pub(crate) mod tested_macros;
pub(crate) mod tokens;
mod unit;

pub use built_in::BuiltIn;
pub(crate) use built_in::built_ins;

pub(crate) use unit::Unit;

use crate::{Param, base::error::Result, host::files};
use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
};

const HEADER: &str = "cuprobe.cuh";

#[derive(Clone, Debug)]
enum Origin {
    File(PathBuf),
    Text(String),
    BuiltIn(String),
}

/// CUDA source with its parameters and flags, to [`run`](crate::Cuprobe::run) or to
/// [inspect](crate::Cuprobe::kernel). A probe is code, and runs with the user's rights.
///
/// ```no_run
/// # use cuprobe::{Cuprobe, Probe};
/// let probe = Probe::file("saxpy.cu").set("COUNT", 1 << 24).sweep("BLOCK", [64, 128, 256]);
/// let sweep = Cuprobe::new().run(&probe)?;
/// println!("{:?} is the fastest", sweep.min("ms")?.params);
/// # Ok::<(), cuprobe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Probe {
    origin: Origin,
    params: Vec<(String, Vec<Param>)>,
    /// Those of the parameters that were set, and not swept.
    set_names: Vec<String>,
    flags: Vec<OsString>,
    has_macros: bool,
    /// Where the compiler runs, if not in the caller's directory.
    working_dir: Option<PathBuf>,
}

impl Probe {
    /// The text of `cuprobe.cuh`, which any probe can include.
    pub const HEADER: &str = concat!(
        include_str!("../../probes/cuprobe.cuh"),
        "\n",
        include_str!("../../probes/variants.cuh")
    );
    /// A working probe with a kernel, to start from.
    pub const STARTER: &str = include_str!("../../probes/starter.cu");

    fn new(origin: Origin) -> Self {
        Self {
            origin,
            params: Vec::new(),
            set_names: Vec::new(),
            flags: Vec::new(),
            has_macros: true,
            working_dir: None,
        }
    }

    /// For a file that somebody else's build compiles, which defines none of our macros.
    pub(crate) fn without_macros(self) -> Self {
        Self { has_macros: false, ..self }
    }

    /// Has the paths in its flags start from `dir`.
    pub(crate) fn in_dir(self, dir: &std::path::Path) -> Self {
        Self { working_dir: Some(dir.to_owned()).filter(|dir| !dir.as_os_str().is_empty()), ..self }
    }

    /// The file that it names, if it names one.
    pub(crate) fn path(&self) -> Option<&std::path::Path> {
        match &self.origin {
            Origin::File(path) => Some(path),
            Origin::Text(_) | Origin::BuiltIn(_) => None,
        }
    }

    /// What messages call it.
    pub(crate) fn name(&self) -> String {
        match &self.origin {
            Origin::File(path) => path.display().to_string(),
            Origin::Text(_) => "source.cu".into(),
            Origin::BuiltIn(name) => name.clone(),
        }
    }

    pub(crate) fn param_names(&self) -> impl Iterator<Item = &str> {
        self.params.iter().map(|(name, _)| name.as_str())
    }

    pub(crate) fn params(&self) -> &[(String, Vec<Param>)] {
        &self.params
    }

    pub(crate) fn set_names(&self) -> &[String] {
        &self.set_names
    }

    /// The same parameters and flags for this file, whatever its name.
    pub(crate) fn with_path(&self, path: &std::path::Path) -> Self {
        Self { origin: Origin::File(path.to_owned()), ..self.clone() }
    }

    pub(crate) fn nvcc_flags(&self) -> &[OsString] {
        &self.flags
    }

    /// The program in this file. It can include the files beside it.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(Origin::File(path.into()))
    }

    /// The program with this text.
    pub fn text(source: impl Into<String>) -> Self {
        Self::new(Origin::Text(source.into()))
    }

    /// One of the [built-in probes](crate::Cuprobe::probes).
    pub fn built_in(name: impl Into<String>) -> Self {
        Self::new(Origin::BuiltIn(name.into()))
    }

    /// A file or directory or, if there is none and the name has no dot or slash, a built-in probe.
    pub fn named(name: impl Into<PathBuf>) -> Self {
        let path = name.into();
        // A directory that shares a built-in probe's name does not hide it.
        let is_there =
            |name: &str| path.is_file() || (path.is_dir() && built_in::find(name).is_err());
        match path.to_str().filter(|name| !name.contains(['.', '/', '\\']) && !is_there(name)) {
            Some(name) => Self::built_in(name),
            None => Self::file(path),
        }
    }

    /// Writes [`STARTER`](Self::STARTER) to a file that does not exist yet.
    pub fn create(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        files::create_new(&path, Self::STARTER)?;
        Ok(Self::file(path))
    }

    /// The same parameters and flags for another file, as [`named`](Self::named) finds it.
    pub fn for_file(self, name: impl Into<PathBuf>) -> Self {
        Self { origin: Self::named(name).origin, ..self }
    }

    /// Defines the macro `name`. Unless the source declares it, text means what it would to `-D`.
    pub fn set(mut self, name: impl Into<String>, value: impl Into<Param>) -> Self {
        let name = name.into();
        self.set_names.push(name.clone());
        self.sweep(name, [value])
    }

    /// Gives `name` each value in turn. Several sweeps multiply, and the last varies fastest.
    pub fn sweep(
        mut self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = impl Into<Param>>,
    ) -> Self {
        let values = values.into_iter().take(points::LIMIT + 1).map(Into::into);
        self.params.push((name.into(), values.collect()));
        self
    }

    /// Adds flags for nvcc. Paths in them are relative to the working directory.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.flags.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }
}
