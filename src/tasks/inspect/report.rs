//! What `inspect` answers.

use crate::{Arch, Code, ImageKind, Version, Warning};
use std::fmt;

/// The GPU code in some files, and whether it runs on each GPU.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// Whether each verdict is `ok`, all could be read, and there is no copy of the driver. When
    /// [`strict`](crate::Cuprobe::strict), each path must have GPU code too.
    pub ok: bool,
    /// The files that hold GPU code.
    pub files: Vec<InspectedFile>,
    /// One for each GPU, in order, about all the files together.
    pub verdicts: Vec<Verdict>,
    /// With no GPU named or found, how the files run on each known arch. Otherwise it is empty.
    pub families: Vec<FamilyCoverage>,
    /// The files and members that could not be read. Each has a warning.
    pub skipped: Vec<String>,
    /// The files that would be loaded in place of the machine's driver.
    pub driver_copies: Vec<String>,
    /// What the files load and lack. Other packages may bring it, so it fails nothing.
    pub missing_libraries: Vec<MissingLibrary>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

/// A library that is neither among the files nor where they look for it, nor part of any system.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct MissingLibrary {
    /// As the loader looks for it.
    pub name: String,
    /// The files that link it.
    pub needed_by: Vec<String>,
}

/// Whose a library is, and so whether it must pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// The package's own. It must pass.
    Own,
    /// One of NVIDIA's. It must pass only if it is what was named.
    Nvidia,
    /// One of several builds of a library, of which one must pass.
    Alternative,
}

/// How one file, or all the objects of a static archive, fare on one GPU.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct FileVerdict {
    /// As in [`InspectedFile`].
    pub path: String,
    /// Whether it must pass.
    pub role: Role,
    /// Whether the GPU loads all of its modules but the special ones.
    pub ok: bool,
    /// Whether it is not, must be, and has no alternative that is.
    pub fails_verdict: bool,
    /// How many of all its modules load.
    pub runs: Runs,
    /// Why it is not `ok`.
    pub code: Option<Code>,
    /// The modules that load as machine code.
    pub native: usize,
    /// The modules that the driver compiles.
    pub jit: usize,
    /// The modules that do not load.
    pub missing: usize,
    /// Those of them that are built for fewer GPUs than most, and so are taken to be unneeded here.
    pub special: usize,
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
    /// Whether the files will run there: each that must is `ok`, and nothing else is at fault.
    pub ok: bool,
    /// Each library, with the failures first.
    pub files: Vec<FileVerdict>,
    /// How many of all the modules load. Those that define nothing have no say in it.
    pub runs: Runs,
    /// Why it is not `ok`: `no-kernel-image`, `ptx-too-new` or `driver-too-old`; `bad-binary` for a
    /// file that cannot be read; `driver-mismatch` for a copy of the driver.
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
    /// The oldest driver, by its CUDA version, that loads what must load and has an image for this GPU.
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
    /// As in [`Verdict`].
    pub ok: bool,
    /// As in [`Verdict`].
    pub runs: Runs,
}
