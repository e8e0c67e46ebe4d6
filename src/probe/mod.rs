//! An author's own CUDA source: what is asked of it, and how it becomes a file for nvcc.

mod built_in;
pub(crate) mod flags;
pub(crate) mod headers;
pub(crate) mod param;
pub(crate) mod points;
pub(crate) mod template;

pub use built_in::BuiltIn;
pub(crate) use built_in::{built_ins, query_template};

use crate::{
    Arch, Code, Device, Error, Param,
    base::{error::Result, text},
    host::{env::absolute, files},
    probe::template::Template,
};
use flags::Flags;
use headers::Reading;
use param::Declaration;
use points::{Point, Points};
use std::{
    ffi::{OsStr, OsString},
    io::Write,
    path::{Path, PathBuf},
};

const SIZE_LIMIT: u64 = 4 << 20;
pub(crate) const HEADER: &str = "cuprobe.cuh";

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
    flags: Vec<OsString>,
    has_macros: bool,
}

impl Probe {
    /// The text of `cuprobe.cuh`, which any probe can include.
    pub const HEADER: &str = include_str!("../../probes/cuprobe.cuh");
    /// A working probe with a kernel, to start from.
    pub const STARTER: &str = include_str!("../../probes/starter.cu");

    fn new(origin: Origin) -> Self {
        Self { origin, params: Vec::new(), flags: Vec::new(), has_macros: true }
    }

    /// For a file that somebody else's build compiles, which defines none of our macros.
    pub(crate) fn without_macros(self) -> Self {
        Self { has_macros: false, ..self }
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

    /// A file or, if there is none and the name has no dot or slash, a built-in probe.
    pub fn named(name: impl Into<PathBuf>) -> Self {
        let path = name.into();
        match path.to_str().filter(|name| !name.contains(['.', '/', '\\']) && !path.is_file()) {
            Some(name) => Self::built_in(name),
            None => Self::file(path),
        }
    }

    /// Writes [`STARTER`](Self::STARTER) to a file that does not exist yet.
    pub fn create(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let written = std::fs::File::create_new(&path).and_then(|mut file| {
            file.write_all(Self::STARTER.as_bytes())
                .inspect_err(|_| drop(std::fs::remove_file(&path)))
        });
        written.map_err(|cause| {
            let exists = cause.kind() == std::io::ErrorKind::AlreadyExists;
            let code = if exists { Code::BadParam } else { Code::WriteFailed };
            Error::new(code, format!("cannot create {}: {cause}", path.display()))
                .with_fix("name a new file in a directory that exists")
        })?;
        Ok(Self::file(path))
    }

    /// Defines the macro `name`.
    pub fn set(self, name: impl Into<String>, value: impl Into<Param>) -> Self {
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

/// A probe that has been read, with its parameters and flags checked.
pub(crate) struct Unit {
    /// What the compiler's messages call it.
    pub name: String,
    pub text: String,
    /// Where its own includes are.
    pub dir: Option<PathBuf>,
    pub is_built_in: bool,
    pub points: Points,
    pub flags: Flags,
    pub reading: Reading,
    has_macros: bool,
}

fn read(path: &Path) -> Result<String> {
    let fault = |code, cause: &dyn std::fmt::Display| {
        Error::new(code, format!("{}: {cause}", path.display()))
    };
    let bytes = files::read_up_to(path, SIZE_LIMIT + 1).map_err(|cause| {
        fault(Code::BadParam, &cause).with_fix("name a .cu file; `cuprobe new` writes one")
    })?;
    check_size(bytes.len(), &path.display().to_string())?;
    // Old sources have Latin-1 in their comments.
    Ok(match text::utf16_units(&bytes) {
        Some(units) => String::from_utf16_lossy(&units),
        None => String::from_utf8_lossy(&bytes).into_owned(),
    })
}

fn check_size(size: usize, name: &str) -> Result<()> {
    if size as u64 > SIZE_LIMIT {
        return Err(Error::new(Code::LimitExceeded, format!("{name} is larger than 4 MiB"))
            .with_fix("move the bulk of it into a header"));
    }
    Ok(())
}

impl Unit {
    pub(crate) fn load(probe: &Probe) -> Result<Self> {
        let (name, text, dir) = match &probe.origin {
            Origin::File(path) => {
                let dir = absolute(path).parent().map(files::real);
                (path.display().to_string(), read(path)?, dir.filter(|dir| !files::is_virtual(dir)))
            }
            Origin::Text(text) => {
                check_size(text.len(), "the source")?;
                ("source.cu".into(), text.clone(), None)
            }
            Origin::BuiltIn(name) => {
                let (file, text) = built_in::find(name)?;
                (file.into(), text.into(), None)
            }
        };
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let declared =
            if probe.has_macros { Declaration::all_in(&text, &name)? } else { Vec::new() };
        let flags = Flags::new(&probe.flags)?;
        let dirs: Vec<&Path> = dir.iter().chain(&flags.include_dirs).map(AsRef::as_ref).collect();
        Ok(Self {
            reading: Reading::of(&text, &dirs),
            points: Points::new(&declared, &probe.params)?,
            has_macros: probe.has_macros,
            flags,
            is_built_in: matches!(probe.origin, Origin::BuiltIn(_)),
            name,
            text,
            dir,
        })
    }

    /// The embedded headers that it gets. An author's `platform.h` must not be shadowed by ours.
    pub(crate) fn headers(&self) -> Vec<(&'static str, &'static str)> {
        let own = if self.is_built_in { template::headers(&self.text) } else { Vec::new() };
        own.into_iter().chain([(HEADER, Probe::HEADER)]).collect()
    }

    /// A preamble of macros, then the text unchanged.
    pub(crate) fn render(&self, point: &Point, arch: Arch, device: Option<&Device>) -> String {
        // Included after the parameters, the header would break on one that is named `value`.
        let has_header = self.reading.includes_our_header;
        let header = if has_header { format!("#include <{HEADER}>\n") } else { String::new() };
        let facts = device.map(Device::macros).unwrap_or_default();
        let params: String = point.iter().map(|one| one.definition()).collect();
        let (arch, name) = (Template::arch_macros(arch), text::c_string(&self.name));
        let macros =
            if self.has_macros { format!("{arch}{facts}{header}{params}") } else { String::new() };
        format!("{macros}#line 1 {name}\n{}", self.text)
    }

    /// Whether the text looks as if it needs a GPU.
    pub(crate) fn mentions_cuda(&self) -> bool {
        self.is_built_in || self.reading.mentions_cuda
    }
}
