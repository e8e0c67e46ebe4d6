//! What `inspect` answers.

use crate::{Arch, Code, ImageKind, Version, Warning};
use std::fmt;

/// The GPU code in some files, and whether it runs on each GPU.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// False if a verdict is [`Runs::No`] or, when [`strict`](crate::Cuprobe::strict), if one is
    /// [`Runs::Partly`], a file was skipped or a path has no GPU code.
    pub ok: bool,
    /// The files that hold GPU code.
    pub files: Vec<InspectedFile>,
    /// One for each GPU, in order, about all the files together.
    pub verdicts: Vec<Verdict>,
    /// With no GPU named or found, how the files run on each known arch. Otherwise it is empty.
    pub families: Vec<FamilyCoverage>,
    /// The files and members that could not be read. Each has a warning.
    pub skipped: Vec<String>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

/// A file with GPU code.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct InspectedFile {
    /// A member of an archive is written `x.whl!lib/y.so`.
    pub path: String,
    /// Its fatbins, from each of which the driver picks one image. A cubin or PTX file is one.
    pub modules: usize,
    /// The images of those modules.
    pub targets: Vec<TargetImages>,
    /// The code that a program built with `-rdc` keeps, for the driver to link if it has to.
    pub relocatable_targets: Vec<TargetImages>,
    /// How many of `modules` are in its ordinary data, where its own code may choose among them.
    pub data_modules: usize,
    /// Such fatbins in a file that has ordinary modules too. They are neither listed nor judged.
    pub unlisted_modules: usize,
    /// The CUDA release that built it, if it says so.
    pub release: Option<Version>,
    /// The CUDA libraries that it links.
    pub needs: Vec<String>,
}

/// A file's images of one kind for one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct TargetImages {
    /// Only images of an unknown kind can lack one.
    pub arch: Option<Arch>,
    /// What they hold.
    pub kind: ImageKind,
    /// How many there are.
    pub images: usize,
    /// The room that they take in the file.
    pub bytes: u64,
    /// Their size without compression.
    pub unpacked_bytes: u64,
}

/// Whether a GPU runs the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Runs {
    /// All of it, as machine code.
    Native,
    /// All of it, once the driver has compiled some from PTX.
    Jit,
    /// Some modules load and others do not.
    Partly,
    /// None of it.
    No,
}

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Native => "native",
            Self::Jit => "jit",
            Self::Partly => "partly",
            Self::No => "no",
        })
    }
}

/// How the files fare on one GPU with one driver.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The GPU's name, unless only an arch was given.
    pub name: Option<String>,
    /// The GPU's arch.
    pub arch: Arch,
    /// The driver's CUDA version. If it is unknown, the verdict holds from `needs_driver` on.
    pub driver: Option<Version>,
    /// The verdict. Modules that define nothing have no say in it.
    pub runs: Runs,
    /// Why modules are missing: `no-kernel-image`, `ptx-too-new` or `driver-too-old`.
    pub code: Option<Code>,
    /// The verdict, in words.
    pub message: String,
    /// What to do about it.
    pub fix: Option<String>,
    /// The modules that load as machine code.
    pub native: usize,
    /// The modules that the driver compiles from PTX.
    pub jit: usize,
    /// The modules that do not load.
    pub missing: usize,
    /// The modules that would not load, but define nothing and so are never needed.
    pub empty: usize,
    /// The oldest driver, by its CUDA version, that loads every module with an image for this GPU.
    pub needs_driver: Option<Version>,
    /// The files with missing modules.
    pub failing_files: Vec<String>,
    /// A few of the kernels in those modules.
    pub failing_kernels: Vec<String>,
}

/// How the files run on one arch of a family, with the named driver or else one that is new enough.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct FamilyCoverage {
    /// Such as `Hopper`.
    pub family: String,
    /// The arch.
    pub arch: Arch,
    /// The verdict.
    pub runs: Runs,
}
