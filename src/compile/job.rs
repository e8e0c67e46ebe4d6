//! What is asked of the compiler, and what comes of it.

use super::MovableDirs;
use crate::{
    Arch, Code, Error, Target,
    base::{
        error::{ASK_THE_DOCTOR, Result},
        text,
    },
    probe::points::Point,
};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// What a job makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Product {
    Program,
    /// A program with no GPU code, which none of the toolkit's headers or stages go into.
    HostProgram,
    Object,
    /// PTX for one target.
    Ptx,
    /// The code for all targets, as the driver loads it.
    Fatbin,
    /// The object that makes the relocatable code of other objects runnable.
    DeviceLink,
    /// A static library of objects.
    Archive,
    /// Machine code for one target, with the PTX and ptxas's report on each kernel.
    Cubin,
    /// The machine code of the kernels of CUDA Tile, which a `Cubin` lacks.
    TileCubin,
    /// Relocatable machine code after the device link, with nvlink's report on each kernel.
    LinkedCubin,
    /// Machine code straight from PTX. ptxas alone takes a twentieth of a `.cu` file's time.
    AssembledCubin,
}

/// Whose source and flags a job has.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Author<'a> {
    Cuprobe,
    User {
        /// Where the files beside the source are.
        source_dir: Option<&'a Path>,
        /// Where the compiler runs, if not in the caller's directory.
        working_dir: Option<&'a Path>,
    },
}

/// A source or an object. Its bytes reach the compiler unchanged.
#[derive(Clone)]
pub(crate) struct InputFile {
    /// A plain file name, whose extension tells the compiler what it holds.
    pub name: String,
    pub bytes: Vec<u8>,
}

impl InputFile {
    pub(crate) fn new(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.to_owned(), bytes: bytes.into() }
    }
}

/// One call of the compiler.
pub(crate) struct Job<'a> {
    pub author: Author<'a>,
    pub files: Vec<InputFile>,
    /// A project's files, which are compiled where they lie and not as copies.
    pub paths: Vec<PathBuf>,
    pub dirs: MovableDirs<'a>,
    /// The names and texts of the embedded headers that the files may include.
    pub headers: Vec<(&'static str, &'static str)>,
    pub product: Product,
    pub targets: Vec<Target>,
    pub flags: Vec<OsString>,
    /// For PTX or a cubin, an `a` target to hold the source against: see [`Built::may_differ`].
    pub specific_arch: Option<Arch>,
    /// The parameters that the source starts with as macros, and must not define again.
    pub params: Point,
}

impl Job<'_> {
    /// A job of cuprobe's own, with no headers or flags.
    pub(crate) fn new(file: InputFile, product: Product, targets: &[Target]) -> Self {
        Self {
            author: Author::Cuprobe,
            files: vec![file],
            ..Self::in_place(Vec::new(), product, targets)
        }
    }

    /// A job on a project's files, with no flags.
    pub(crate) fn in_place(paths: Vec<PathBuf>, product: Product, targets: &[Target]) -> Self {
        Self {
            author: Author::User { source_dir: None, working_dir: None },
            files: Vec::new(),
            paths,
            dirs: MovableDirs::default(),
            headers: Vec::new(),
            product,
            targets: targets.to_vec(),
            flags: Vec::new(),
            specific_arch: None,
            params: Point::new(),
        }
    }
}

/// How a job ended. A broken toolkit is not an outcome but an `Err`, since every job would meet it.
pub(crate) enum Outcome {
    Built(Built),
    /// The compiler found fault with the source or the flags.
    Rejected(Rejection),
    /// The compiler crashed, passed its deadline or made nothing, which says nothing of the source.
    Unfinished(Error),
}

pub(crate) struct Built {
    pub bytes: Vec<u8>,
    /// What a [`Product::Cubin`] was assembled from; otherwise empty.
    pub ptx: String,
    /// All that the compiler printed: its warnings, and any report.
    pub diagnostics: String,
    /// Whether the preprocessor would give other text for the job's `specific_arch`.
    pub may_differ: bool,
}

pub(crate) struct Rejection {
    /// The command, quoted for a shell.
    pub command: String,
    pub diagnostics: String,
}

impl Rejection {
    /// The command and the start of its complaints.
    pub(crate) fn evidence(&self) -> String {
        format!("$ {}\n{}", self.command, text::excerpt(&self.diagnostics))
    }
}

impl Outcome {
    /// The product of a job of cuprobe's own, which any working toolkit builds.
    pub(crate) fn required(self) -> Result<Built> {
        match self {
            Self::Built(built) => Ok(built),
            Self::Rejected(rejection) => {
                Err(Error::new(Code::CompileFailed, "nvcc does not compile cuprobe's own probe")
                    .with_evidence(rejection.evidence())
                    .with_fix(ASK_THE_DOCTOR))
            }
            Self::Unfinished(error) => Err(error),
        }
    }
}
