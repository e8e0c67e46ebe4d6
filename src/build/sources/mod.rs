//! Compiles a crate's CUDA files to a library, to fatbins or to PTX.
//!
//! `files` finds them, `make` compiles those that changed, and `constants` names them for Rust.

mod constants;
mod files;
mod flags;
mod make;
mod specific;
mod stamp;

use super::{Cuda, Runtime, cargo, crate_wide, watch};
use crate::{
    Arch, ArchList, Code, Error, Kernel, KernelOptions, Target, Variant,
    base::error::Result,
    compile::Product,
    host::{files::write_if_changed, platform},
    plan::wanted,
    toolkit::nvcc::Nvcc,
};
use make::{Maker, Task};
use std::{
    ffi::{OsStr, OsString},
    fmt::Display,
    path::{Path, PathBuf},
};

/// CUDA files and their flags, from [`Cuda::sources`].
///
/// ```no_run
/// # let cuda = cuprobe::build::configure()?;
/// let common = cuda.sources().flag("-std=c++17").include("include").define("TILE", 64);
/// common.clone().dir("src/ops").exclude("old_*.cu").ptx("ptx")?;
/// common.file("src/gemm.cu").file("src/tma.cu").targets_for("tma.cu", "90a").library("gemm")?;
/// # Ok::<(), cuprobe::Error>(())
/// ```
///
/// Only what changed is compiled, and Cargo is told of every file that was read. Debug and release
/// builds get the same code, and share it through the cache. On docs.rs nothing is compiled, and
/// the constants are empty. Files compile side by side within Cargo's `-j`, with no timeout unless
/// one is set. nvcc cannot take a comma in a file's name, or `$`, a quote or a backquote in its path.
///
/// # Errors
///
/// [`library`](Self::library), [`modules`](Self::modules) and [`ptx`](Self::ptx) give `bad-param`
/// for a missing file, a directory with no sources, or a name or flag that cannot be used;
/// `bad-arch` or `arch-unsupported` for a file's targets; `compile-failed`, with nvcc's messages;
/// `arch-specific-code` if PTX for the lowest target would lack a file's code for an `a` target;
/// `write-failed`; or a [toolkit](crate#errors) code.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sources<'a> {
    cuda: &'a Cuda,
    files: Vec<PathBuf>,
    dirs: Vec<PathBuf>,
    excluded: Vec<String>,
    flags: Vec<OsString>,
    /// Patterns, each with more flags.
    file_flags: Vec<(String, Vec<OsString>)>,
    includes: Vec<PathBuf>,
    defines: Vec<(String, String)>,
    /// Patterns, each with a list of targets.
    other_targets: Vec<(String, String)>,
    runtime: Runtime,
    is_relocatable: bool,
}

impl Cuda {
    /// Starts a set of files to compile for the configured targets. They can include `cuprobe.h`.
    pub fn sources(&self) -> Sources<'_> {
        Sources {
            cuda: self,
            files: Vec::new(),
            dirs: Vec::new(),
            excluded: Vec::new(),
            flags: Vec::new(),
            file_flags: Vec::new(),
            includes: Vec::new(),
            defines: Vec::new(),
            other_targets: Vec::new(),
            runtime: Runtime::Static,
            is_relocatable: false,
        }
    }
}

impl Sources<'_> {
    /// Adds a file.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        self.files.push(path.as_ref().into());
        self
    }

    /// Adds files.
    pub fn files(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        paths.into_iter().fold(self, Self::file)
    }

    /// Adds each `.cu` file in and below a directory, except hidden ones. If Cargo's own output
    /// is below it, the script runs in every build.
    pub fn dir(mut self, path: impl AsRef<Path>) -> Self {
        self.dirs.push(path.as_ref().into());
        self
    }

    /// Leaves matching files out of the directories. A pattern is the name of a file or directory,
    /// or a part of a path, with `*` for any text in a name: `old_*.cu`, `tests`, `ops/*.cu`.
    pub fn exclude(mut self, pattern: &str) -> Self {
        self.excluded.push(pattern.into());
        self
    }

    /// Adds a flag, which reaches nvcc unchanged.
    pub fn flag(mut self, flag: impl AsRef<OsStr>) -> Self {
        self.flags.push(flag.as_ref().into());
        self
    }

    /// Adds flags.
    pub fn flags(self, flags: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        flags.into_iter().fold(self, Self::flag)
    }

    /// Adds flags for the files that match a [pattern](Self::exclude). They come after those of
    /// all files, and a file gets those of each match.
    pub fn flags_for(
        mut self,
        pattern: &str,
        flags: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Self {
        let flags = flags.into_iter().map(|flag| flag.as_ref().into()).collect();
        self.file_flags.push((pattern.into(), flags));
        self
    }

    /// Adds a directory of headers.
    pub fn include(mut self, dir: impl AsRef<Path>) -> Self {
        let dir = dir.as_ref();
        // The cache knows `$OUT_DIR` by its full name. Others are named from the package's root,
        // so that a header's `__FILE__` is the same in each checkout.
        let is_generated = watch::is_inside(dir, &self.cuda.out_dir);
        self.includes.push(if is_generated { dir.into() } else { files::in_package(dir) });
        self
    }

    /// Defines a macro. The value is C++, so a string needs its quotes. One that is more than
    /// a name or a number is defined only after `cuda_runtime.h` is included.
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        self.defines.retain(|(earlier, _)| earlier != name);
        self.defines.push((name.into(), value.to_string()));
        self
    }

    /// Builds the files that match a [pattern](Self::exclude) for this [list](ArchList) of targets,
    /// in place of the crate's. The last match counts. The crate's `cfg`s and constants stay, but
    /// such a file gets the local GPU's facts only if all its targets are for that GPU.
    pub fn targets_for(mut self, pattern: &str, targets: &str) -> Self {
        self.other_targets.push((pattern.into(), targets.into()));
        self
    }

    /// Sets the runtime that a [library](Self::library) is linked with; by default the static one.
    pub fn runtime(self, runtime: Runtime) -> Self {
        Self { runtime, ..self }
    }

    /// Lets device code in a [library](Self::library) call into its other files. That costs
    /// registers and inlining, so it is off by default.
    pub fn relocatable(self, is_relocatable: bool) -> Self {
        Self { is_relocatable, ..self }
    }

    /// Makes the static library `name` in `$OUT_DIR`, and has Cargo link it.
    pub fn library(&self, name: &str) -> Result<()> {
        let path = self.cuda.out_dir.join(platform::static_library(name));
        let sources = self.find(name, &path)?;
        let dir = self.work_dir("objects", name);
        self.cuda.ask_for_build(|system, nvcc| {
            let runtime = self.cuda.linkage(nvcc, self.runtime)?;
            let tasks = self.tasks(nvcc, &sources, Product::Object, &dir)?;
            let maker = Maker::new(self, system, nvcc, dir)?;
            maker.compile(&tasks)?;
            maker.archive(&tasks, &path)?;

            cargo::search_native(&self.cuda.out_dir);
            cargo::directive("rustc-link-lib", format!("static={name}"));
            if self.is_relocatable && self.runtime != Runtime::None {
                // For kernels that launch kernels.
                cargo::directive("rustc-link-lib", "cudadevrt");
            }
            runtime.print();
            if let Some(library) = platform::CXX_LIBRARY {
                cargo::directive("rustc-link-lib", library);
            }
            Ok(())
        })?;
        crate_wide::note_output(path);
        Ok(())
    }

    /// Writes `$OUT_DIR/<name>.rs`, where `affine.cu` is `pub const AFFINE: &[u8]`: a fatbin with
    /// all the targets, for `cuModuleLoadData`. A constant's name is the file's stem in capitals,
    /// with `_` for other characters and before a leading digit.
    pub fn modules(&self, name: &str) -> Result<()> {
        self.embed(name, Product::Fatbin)
    }

    /// Writes `$OUT_DIR/<name>.rs`, where `affine.cu` is `pub const AFFINE: &str`: PTX for the
    /// lowest target.
    pub fn ptx(&self, name: &str) -> Result<()> {
        self.embed(name, Product::Ptx)
    }

    /// Like [`Cuda::write_launch`], for one of these files with these flags and its own targets.
    /// Cargo learns of its headers from the call that compiles it.
    pub fn write_launch(
        &self,
        file: impl AsRef<Path>,
        options: &KernelOptions,
    ) -> Result<Vec<Kernel>> {
        let (file, mut cuda, mut own_flags) = (file.as_ref(), self.cuda.clone(), Vec::new());
        if let Ok(nvcc) = &self.cuda.nvcc
            && let Some(targets) = self.own_targets(nvcc, &files::in_package(file))?
        {
            own_flags = flags::for_own_targets(self.cuda, &targets)?;
            if self.cuda.has_wrong_facts_for(&targets) {
                cuda.config.device = None;
            }
            let gpu_of = |arch: Arch| {
                let same =
                    self.cuda.archs.iter().find(|(own, _)| own.capability() == arch.capability());
                same.and_then(|(_, gpu)| gpu.clone()).filter(|_| cuda.config.device.is_some())
            };
            cuda.archs = targets.iter().map(|target| (target.arch, gpu_of(target.arch))).collect();
            cuda.archs.dedup_by_key(|(arch, _)| *arch);
        }
        let dir = self.work_dir("launch", &files::output_name(file, "d"));
        let last_flags = self.flags_of(&files::in_package(file));
        let flags = |_: &Nvcc| {
            Ok([&own_flags[..], &flags::for_compiling(self, &dir)?, &last_flags].concat())
        };
        cuda.write_launch_with(&flags, file, options)
    }

    fn embed(&self, name: &str, product: Product) -> Result<()> {
        if self.is_relocatable {
            return Err(Error::new(Code::BadParam, "only a library can have relocatable code")
                .with_fix("call library(), or leave out relocatable()"));
        }
        let path = self.cuda.out_dir.join(format!("{name}.rs"));
        let sources = self.find(name, &path)?;
        let names = constants::names(&sources)?;
        let (dir, mut products) = (self.work_dir("modules", name), Vec::new());
        self.cuda.ask_for_build(|system, nvcc| {
            let tasks = self.tasks(nvcc, &sources, product, &dir)?;
            Maker::new(self, system, nvcc, dir)?.compile(&tasks)?;
            products.extend(tasks.into_iter().map(|task| task.output));
            Ok(())
        })?;
        write_if_changed(&path, &constants::render(&names, &products, product))?;
        crate_wide::note_output(path);
        Ok(())
    }

    /// The source files, once `name` is known to be fit for `output`.
    fn find(&self, name: &str, output: &Path) -> Result<Vec<PathBuf>> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if name.is_empty() || name.starts_with('-') || !name.chars().all(is_plain) {
            return Err(Error::new(
                Code::BadParam,
                format!("{name:?} cannot name a build's output"),
            )
            .with_fix("use letters, digits, _ and -, with no extension, as in \"kernels\""));
        }
        crate_wide::check_output(output)?;
        files::find(self)
    }

    /// What [`targets_for`](Self::targets_for) names for `source`.
    fn own_targets(&self, nvcc: &Nvcc, source: &Path) -> Result<Option<Vec<Target>>> {
        match self.other_targets.iter().rfind(|(pattern, _)| files::matches(pattern, source)) {
            Some((pattern, list)) => {
                expand(nvcc, list).map(Some).map_err(|error| error.about(pattern))
            }
            None => Ok(None),
        }
    }

    /// What [`flags_for`](Self::flags_for) adds for `source`.
    fn flags_of(&self, source: &Path) -> Vec<OsString> {
        let matching =
            self.file_flags.iter().filter(|(pattern, _)| files::matches(pattern, source));
        matching.flat_map(|(_, flags)| flags.clone()).collect()
    }

    /// The author's flags, whichever files they are for.
    fn all_flags(&self) -> Vec<OsString> {
        let for_some = self.file_flags.iter().flat_map(|(_, flags)| flags);
        self.flags.iter().chain(for_some).cloned().collect()
    }

    fn work_dir(&self, kind: &str, name: &str) -> PathBuf {
        self.cuda.out_dir.join(format!("cuprobe-{kind}")).join(name)
    }

    fn tasks(
        &self,
        nvcc: &Nvcc,
        sources: &[PathBuf],
        product: Product,
        dir: &Path,
    ) -> Result<Vec<Task>> {
        let extension = match product {
            Product::Ptx => "ptx",
            Product::Fatbin => "fatbin",
            _ => platform::OBJECT_EXTENSION,
        };
        let mut tasks = Vec::new();
        for source in sources {
            let own = self.own_targets(nvcc, source)?;
            let first_flags = match &own {
                Some(targets) => flags::for_own_targets(self.cuda, targets)?,
                None => Vec::new(),
            };
            let mut targets = own.unwrap_or_else(|| self.cuda.config.targets.clone());
            let mut replaced = Vec::new();
            if product == Product::Ptx
                && let Some(ptx) = lowest_ptx(&targets)
            {
                replaced.extend(targets.iter().map(|target| target.arch));
                replaced.retain(|arch| arch.variant() != Variant::Plain && *arch != ptx.arch);
                targets = vec![ptx];
            }
            tasks.push(Task {
                source: source.clone(),
                product,
                targets,
                replaced,
                first_flags,
                last_flags: self.flags_of(source),
                output: dir.join(files::output_name(source, extension)),
            });
        }
        Ok(tasks)
    }
}

fn expand(nvcc: &Nvcc, list: &str) -> Result<Vec<Target>> {
    let list: ArchList = list.parse()?;
    if list.needs_devices() {
        return Err(Error::new(Code::BadArch, "a single file's targets cannot be `native`")
            .with_fix("name them, as in \"90a\""));
    }
    let targets = wanted::check(nvcc, &list.expand(&nvcc.facts.targets, &[]))?;
    wanted::check_together(&targets)?;
    Ok(targets)
}

/// The PTX that the GPUs of all `targets` can run.
fn lowest_ptx(targets: &[Target]) -> Option<Target> {
    let lowest = targets.iter().map(|target| target.arch).min()?;
    let ptx = Target { arch: lowest, ptx: true };
    let serves = |target: &Target| {
        let is_for_later_gpus = target.ptx && target.arch.variant() == Variant::Plain;
        ptx.runs_on(target.arch.capability()) && !is_for_later_gpus
    };
    if targets.iter().all(serves) {
        return Some(ptx);
    }
    Some(Target { arch: Arch::from(lowest.capability()), ptx: true })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_lowest_ptx_keeps_a_suffix_only_if_every_target_can_run_it() {
        for (list, expected) in [
            ("86;80;120", "compute_80"),
            ("90a", "compute_90a"),
            ("90a;100a", "compute_90"),
            ("100f;103a", "compute_100f"),
            ("90a;compute_90", "compute_90"),
        ] {
            let targets = list.parse::<crate::ArchList>().unwrap().expand(&[], &[]);
            assert_eq!(super::lowest_ptx(&targets).unwrap().to_string(), expected, "{list}");
        }
    }
}
