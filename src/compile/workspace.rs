//! A job laid out in a temporary directory, and the command that compiles it there.
//!
//! nvcc takes `cuda_runtime.h` from its working directory if there is one there. So built-in probes
//! are compiled away from the caller's directory, unless a variable adds flags.

use super::{Author, Built, Job, Outcome, Product, specific};
use crate::{
    Code, Error, Target,
    base::{error::Result, text},
    host::{
        platform,
        process::{Command, Output},
        scratch::{Purpose, Scratch},
        system::System,
    },
    toolkit::{nvcc::Nvcc, variables},
};
use std::{
    env::consts::EXE_SUFFIX,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

/// Stands in for a source directory whose name nvcc's shell would misread.
const LINK: &str = "cuprobe-source-directory";

pub(super) struct Workspace<'a> {
    pub system: &'a System,
    pub nvcc: &'a Nvcc,
    pub job: &'a Job<'a>,
    pub scratch: Scratch,
    /// Where the job's files and headers are, inside `scratch`.
    dir: PathBuf,
    /// The name by which the compiler reaches the files beside the user's source.
    include_dir: Option<PathBuf>,
}

fn with_prefix(prefix: &str, path: &Path) -> OsString {
    [prefix.as_ref(), path.as_os_str()].into_iter().collect()
}

/// `dir`, or a link to it if it has a character that nvcc splits at or that its shell acts on.
fn plain_name_for(dir: &Path, scratch: &Scratch) -> PathBuf {
    let is_odd = text::quote(dir).starts_with('\'') || dir.to_string_lossy().contains(',');
    let link = scratch.path().join(LINK);
    if is_odd && platform::link_dir(dir, &link).is_ok() { link } else { dir.to_owned() }
}

impl<'a> Workspace<'a> {
    pub(super) fn new(system: &'a System, nvcc: &'a Nvcc, job: &'a Job<'a>) -> Result<Self> {
        let scratch = Scratch::new(system, Purpose::Compile)?;
        let (mut nest, mut include_dir) = (String::new(), None);
        if let Author::User { source_dir: Some(source_dir), .. } = job.author {
            // `#include "../x.h"` is looked for from the copy first, and must not reach shared /tmp.
            nest = "_/".repeat(source_dir.components().count());
            include_dir = Some(plain_name_for(source_dir, &scratch));
        }
        let dir: PathBuf = scratch.path().join(&nest).components().collect();
        fs::create_dir_all(&dir).map_err(|cause| scratch.unusable(&cause))?;
        for file in &job.files {
            scratch.write(&format!("{nest}{}", file.name), &file.bytes)?;
        }
        for (name, text) in &job.headers {
            // This keeps the temporary directory out of `__FILE__`.
            scratch.write(&format!("{nest}{name}"), format!("#line 1 \"{name}\"\n{text}"))?;
        }
        Ok(Self { system, nvcc, job, scratch, dir, include_dir })
    }

    /// Relative paths of the user's mean what they mean to plain nvcc, since it runs where that
    /// would. Where there can be none, it stays away: it would take headers from there.
    pub(super) fn runs_in_working_dir(&self) -> bool {
        matches!(self.job.author, Author::User { .. })
            || variables::has_added_flags(&self.system.env)
    }

    /// The directory that the user's relative paths start from, if it is not the caller's.
    pub(super) fn working_dir(&self) -> Option<&Path> {
        match self.job.author {
            Author::User { working_dir, .. } => working_dir,
            Author::Cuprobe => None,
        }
    }

    /// A path that a tool was given or has named, as this process reaches it.
    pub(super) fn resolve(&self, path: &Path) -> PathBuf {
        self.working_dir().map_or_else(|| path.to_owned(), |dir| dir.join(path))
    }

    fn files_and_output(&self, output: &Path) -> Vec<PathBuf> {
        let files = self.job.files.iter().map(|file| self.dir.join(&file.name));
        files
            .chain(self.job.paths.iter().cloned())
            .chain(["-o".into(), output.to_owned()])
            .collect()
    }

    fn product_path(&self) -> PathBuf {
        self.scratch.path().join(match self.job.product {
            Product::Program | Product::HostProgram => format!("product{EXE_SUFFIX}"),
            Product::Object | Product::DeviceLink => "product.o".into(),
            Product::Archive => "product.a".into(),
            Product::Fatbin => "product.fatbin".into(),
            Product::Ptx => "product.ptx".into(),
            Product::Cubin
            | Product::TileCubin
            | Product::LinkedCubin
            | Product::AssembledCubin => "product.cubin".into(),
        })
    }

    pub(super) fn command(&self) -> Result<Command> {
        let Self { system, nvcc, job, scratch, .. } = self;
        let output = self.product_path();

        let product_flags: &[&str] = match job.product {
            Product::Program => &[],
            Product::HostProgram => &["-cudart", "none"],
            Product::Object => &["-c"],
            Product::DeviceLink => &["-dlink"],
            Product::Archive => &["-lib"],
            Product::Fatbin => &["-fatbin"],
            Product::Ptx => &["-ptx", "--keep"],
            Product::Cubin => &["-cubin", "--keep", "-Xptxas=-v"],
            Product::TileCubin => &["-tilecubin"],
            Product::LinkedCubin => &["-dlink", "-cubin", "--resource-usage"],
            Product::AssembledCubin => {
                let archs = job.targets.iter().map(|target| format!("-arch={}", target.arch));
                let ptxas = Command::tool(nvcc.ptxas(system)?, system, scratch);
                return Ok(ptxas.args(archs).args(self.files_and_output(&output)).args(&job.flags));
            }
        };
        Ok(self.nvcc_command(product_flags, &job.targets, &output))
    }

    pub(super) fn nvcc_command(
        &self,
        flags: &[&str],
        targets: &[Target],
        output: &Path,
    ) -> Command {
        let include_dirs = [&self.dir].into_iter().chain(&self.include_dir);
        self.nvcc
            .command(self.system, &self.scratch)
            .in_working_dir(self.runs_in_working_dir())
            .in_dir(self.working_dir())
            .args(flags)
            .args(targets.iter().map(|target| target.gencode()))
            .args(include_dirs.map(|dir| with_prefix("-I", dir)))
            .args(self.files_and_output(output))
            .args(&self.job.flags)
    }

    /// `text` with the temporary directory's name left out, so that it is the same in each run.
    pub(super) fn without_own_name(&self, text: &str) -> String {
        let path = self.scratch.path().to_string_lossy();
        // nvcc also makes a module's name of the path.
        let as_identifier = path.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        self.job.dirs.hide(text.replace(&*path, "").replace(&as_identifier, ""))
    }

    /// What the compiler printed, with the paths that the author knows.
    pub(super) fn diagnostics(&self, output: &Output) -> String {
        let mut said = output.stderr.clone() + &output.stdout;
        if let Author::User { source_dir: Some(source_dir), .. } = self.job.author {
            let link = self.scratch.path().join(LINK);
            said = said.replace(&*link.to_string_lossy(), &source_dir.to_string_lossy());
        }
        for dir in [&self.dir, self.scratch.path()] {
            said = said.replace(&*dir.join("").to_string_lossy(), "");
        }
        said
    }

    /// Takes the product out, once the compiler has succeeded.
    pub(super) fn collect(&self, output: &Output) -> Result<Outcome> {
        let Some(bytes) = self.read(&self.product_path())? else {
            return Ok(made_nothing("no output file", output));
        };
        let mut ptx = String::new();
        if self.job.product == Product::Cubin {
            let Some(text) = self.kept_text("ptx")? else {
                return Ok(made_nothing("no PTX", output));
            };
            ptx = text;
        }
        let may_differ = specific::may_differ(self)?;
        Ok(Outcome::Built(Built { bytes, ptx, diagnostics: self.diagnostics(output), may_differ }))
    }

    /// One of the files between nvcc's steps, which it keeps when it makes PTX or a cubin.
    pub(super) fn kept_text(&self, extension: &str) -> Result<Option<String>> {
        let kept = self.scratch.path().join(&self.job.files[0].name).with_extension(extension);
        Ok(self.read(&kept)?.map(|bytes| platform::text_of(&bytes)))
    }

    /// A file that a tool was to write; `None` if it is absent or empty.
    pub(super) fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        match fs::read(path) {
            Ok(bytes) if bytes.is_empty() => Ok(None),
            Ok(bytes) => Ok(Some(bytes)),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(self.scratch.unusable(&cause)),
        }
    }
}

fn made_nothing(what: &str, output: &Output) -> Outcome {
    let error = Error::new(Code::CompileFailed, format!("the compiler reported success but made {what}"))
        .with_evidence(output.evidence())
        .with_fix("leave out flags that change what nvcc makes, also in NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS");
    Outcome::Unfinished(error)
}
