//! Finds the kernels of built files. Only a PTX file needs a toolkit.

mod images;

use crate::{
    Arch, Code, Error, ImageKind, KernelOptions, Probe, Target, Variant, Warning,
    base::{
        error::Result,
        text::{self, printable},
    },
    binary::built::{
        cubin_kernels::CubinKernels,
        file::GpuFile,
        image::Image,
        walk::{
            self, Members,
            input::{Input, Trail},
        },
    },
    binary::{name, resources::Resources},
    compile::{Compiler, InputFile, Job, Outcome, Product},
    gpus::Query,
    host::{parallel::Pool, system::System},
    kernel::{
        Finding,
        compile::read_report,
        targets::{self, KernelTarget},
    },
    plan::config::PlanOptions,
    toolkit::{Choice, nvcc::Nvcc},
};
use images::{ImageChoice, own_targets, with_kernels};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

/// So many images are in memory at once, packed.
const IMAGES_AT_ONCE: usize = 256;

#[derive(Default)]
pub(super) struct BuiltFiles {
    /// Each with its position among the caller's files.
    paths: Vec<(usize, PathBuf)>,
    /// The positions of those that turned out to have no GPU code.
    pub without_code: Vec<usize>,
}

/// Refuses what would be ignored, if no file is a source.
pub(super) fn refuse_compile_options(probes: &[Probe], options: &KernelOptions) -> Result<()> {
    let has_any =
        |probe: &Probe| probe.param_names().next().is_some() || !probe.nvcc_flags().is_empty();
    if options.instantiate.is_empty() && !probes.iter().any(has_any) {
        return Ok(());
    }
    Err(Error::new(Code::BadParam, "a built file takes no parameters, instances or flags")
        .with_fix("leave them out, or name the source"))
}

/// What was asked for; none if no GPU or arch was named and there is no GPU.
fn wanted_targets(
    system: &System,
    queries: &[Query<'_>],
    options: &PlanOptions,
) -> Result<Vec<Arc<KernelTarget>>> {
    // Variables such as CUDAARCHS say what to build, and nothing about what has been built.
    let list = options.targets.clone().map_or_else(|| "native".parse(), Ok)?;
    let found = targets::of_queries(
        system,
        queries,
        &PlanOptions { targets: Some(list), ..options.clone() },
        None,
    );
    let is_named = options.targets.is_some()
        || queries[0].recording.is_some()
        || queries[0].selector.device.is_some();
    match found {
        Err(cause) if !is_named && cause.code() != Code::Cancelled => {
            if !cause.is_absence() {
                system.warn(cause.to_warning("every target in the files is reported"));
            }
            Ok(Vec::new())
        }
        found => found,
    }
}

struct Reader<'a> {
    system: &'a System,
    tools: &'a Choice,
    wanted: Vec<Arc<KernelTarget>>,
    nvcc: &'a mut Option<Nvcc>,
    /// The file or directory that is being read, and its position.
    path: PathBuf,
    input: usize,
    findings: Vec<Finding>,
}

impl Reader<'_> {
    fn add(
        &mut self,
        file: &str,
        target: &Arc<KernelTarget>,
        arch: Arch,
        outcome: Result<Vec<Resources>>,
    ) {
        self.findings.push(Finding {
            input: self.input,
            file: file.to_owned(),
            target: Arc::clone(target),
            arch,
            params: serde_json::Map::new(),
            outcome,
        });
    }

    fn file(&mut self, path: &str, file: &GpuFile<'_>) -> Result<()> {
        let is_inside = self.path != Path::new(path);
        // Triton keeps the PTX of each cubin beside it.
        if file.is_ptx_file && is_inside && Path::new(path).with_extension("cubin").is_file() {
            return Ok(());
        }
        if file.unlisted_modules > 0 {
            let message = format!(
                "{}: {} modules in its data are left out",
                printable(path),
                file.unlisted_modules
            );
            self.system.warn(Warning::new(
                Code::ValueUnknown,
                message,
                "`cuprobe inspect` says more",
            ));
        }
        let modules: Vec<_> = file.modules.iter().filter(|module| !module.is_empty).collect();
        let is_asked = !self.wanted.is_empty();
        let own_targets = own_targets(file);
        if own_targets.is_empty() && !modules.is_empty() {
            let message = format!("{}: its GPU code has yet to be linked", printable(path));
            return Err(Error::new(Code::ValueUnknown, message)
                .with_fix("name the linked program or library"));
        }
        for target in if is_asked { self.wanted.clone() } else { own_targets.clone() } {
            let choice = match (is_asked, target.follows_gpu || file.is_ptx_file) {
                (true, true) => ImageChoice::AsDriver,
                (true, false) => ImageChoice::OfCapability,
                (false, _) => ImageChoice::Exact,
            };
            let by_module: Vec<_> =
                modules.iter().map(|module| choice.images(module, target.arch)).collect();
            let missing = by_module.iter().filter(|images| images.is_empty()).count();
            if is_asked && missing > 0 {
                let offered = text::join(own_targets.iter().map(|own| own.arch), ", ");
                self.note_missing(path, &target, missing, modules.len(), &offered);
            }
            let images = by_module.concat();
            let (cubins, others): (Vec<_>, Vec<_>) = images
                .into_iter()
                .partition(|image| image.kind == ImageKind::Sass && image.is_readable());
            self.cubins(path, &target, &cubins)?;
            let others = with_kernels(others)?;
            match others[..] {
                [] => {}
                [ptx] if file.is_ptx_file => self.assemble(path, &target, ptx)?,
                _ => {
                    let message = format!(
                        "{} of its modules have no machine code to read for {}, only PTX, Tile IR or a scrambled image",
                        others.len(),
                        target.arch
                    );
                    let error = Error::new(Code::ValueUnknown, message)
                        .with_fix("the driver decides what PTX needs; build machine code, or name an arch that has some");
                    self.add(path, &target, target.arch, Err(error));
                }
            }
        }
        Ok(())
    }

    /// Large libraries hold a few modules for one arch on purpose, so only all of them is a failure.
    fn note_missing(
        &mut self,
        path: &str,
        target: &Arc<KernelTarget>,
        missing: usize,
        all: usize,
        offered: &str,
    ) {
        let arch = target.arch;
        if missing == all {
            let error = Error::new(
                Code::NoKernelImage,
                format!("it has no code for {arch}, only for {offered}"),
            )
            .with_fix("name one of those with --arch, or build it for that GPU");
            self.add(path, target, arch, Err(error));
        } else {
            let message =
                format!("{}: {missing} of {all} modules have no code for {arch}", printable(path));
            self.system.warn(Warning::new(
                Code::NoKernelImage,
                message,
                "`cuprobe inspect` says more",
            ));
        }
    }

    /// In a directory or archive that has kernels for a target, the files that are built only for
    /// other GPUs are no failure. This looks at the findings from `first` on.
    fn excuse_other_targets(&mut self, first: usize) {
        let own = self.findings.split_off(first);
        let served: BTreeSet<_> =
            own.iter().filter(|one| one.outcome.is_ok()).map(|one| one.target.arch).collect();
        let is_excused = |one: &Finding| {
            served.contains(&one.target.arch)
                && one.outcome.as_ref().is_err_and(|error| error.code() == Code::NoKernelImage)
        };
        let (excused, kept): (Vec<_>, Vec<_>) = own.into_iter().partition(is_excused);
        self.findings.extend(kept);
        if let Some(one) = excused.first() {
            let message = format!(
                "files with no code for {} are left out: {} and {} more",
                one.arch,
                printable(&one.file),
                excused.len() - 1
            );
            self.system.warn(Warning::new(
                Code::NoKernelImage,
                message,
                "`cuprobe inspect` says more",
            ));
        }
    }

    fn cubins(
        &mut self,
        path: &str,
        target: &Arc<KernelTarget>,
        images: &[&Image<'_>],
    ) -> Result<()> {
        let mut unlinked = Vec::new();
        for images in images.chunks(IMAGES_AT_ONCE) {
            self.system.cancel.check()?;
            let stored: Vec<_> = images.iter().map(|image| image.read()).collect::<Result<_>>()?;
            let read = Pool::new(self.system).try_map(&stored, |image| image.kernels())?;
            for (image, CubinKernels { kernels, unlinked: more }) in images.iter().zip(read) {
                self.add(path, target, image.arch.unwrap_or(target.arch), Ok(kernels));
                unlinked.extend(more);
            }
        }
        if !unlinked.is_empty() {
            let names: BTreeSet<_> = unlinked.iter().map(|symbol| name::bare(symbol)).collect();
            let names = printable(&text::excerpt(&text::join(names, ", ")));
            let error = Error::new(
                Code::ValueUnknown,
                format!("only the device link settles the needs of {names}"),
            )
            .with_fix("name the linked program or library");
            self.add(path, target, target.arch, Err(error));
        }
        Ok(())
    }

    /// PTX has no registers yet, so the toolkit's ptxas stands in for the driver's compiler.
    fn assemble(
        &mut self,
        path: &str,
        target: &Arc<KernelTarget>,
        image: &Image<'_>,
    ) -> Result<()> {
        let nvcc = match self.nvcc.take() {
            Some(nvcc) => nvcc,
            None => self
                .tools
                .select(self.system)
                .map_err(|error| error.about("PTX must be assembled"))?,
        };
        let mut arch = nvcc.resolve(target.arch)?;
        if image.arch.is_some_and(|own| own.variant() != Variant::Plain) {
            arch = arch.specific();
        }
        let stored = image.read()?;
        let ptx = String::from_utf8_lossy(&stored.unpack()?).trim_end_matches('\0').to_owned();
        let mut job = Job::new(
            InputFile::new("kernel.ptx", &*ptx),
            Product::AssembledCubin,
            &[Target::machine_code(arch)],
        );
        job.flags.push("-v".into());
        let compiler = Compiler::new(self.system, &nvcc);
        let outcome = match compiler.compile(&job)? {
            Outcome::Built(built) => read_report(&compiler, &built.diagnostics, &ptx, arch),
            Outcome::Rejected(rejection) => {
                Err(Error::new(Code::CompileFailed, "ptxas does not assemble it")
                    .with_evidence(text::excerpt(&rejection.diagnostics))
                    .with_fix("use a toolkit that is as new as the one that wrote it"))
            }
            Outcome::Unfinished(error) => Err(error),
        };
        self.add(path, target, arch, outcome);
        let message = "the figures for PTX are from this toolkit's ptxas, and a driver's compiler may give others";
        self.system.warn(Warning::new(
            Code::ApproximateValue,
            message,
            "ship machine code to be sure of them",
        ));
        *self.nvcc = Some(nvcc);
        Ok(())
    }
}

impl BuiltFiles {
    /// Keeps the path that `probe` names, if that is a built file or a directory, and says whether.
    pub(super) fn take(&mut self, input: usize, probe: &Probe) -> bool {
        let path = probe.path().filter(|path| walk::is_built(path));
        self.paths.extend(path.map(|path| (input, path.to_owned())));
        path.is_some()
    }

    /// If a PTX file needs a toolkit and `nvcc` has none, one is put there.
    pub(super) fn read(
        &mut self,
        system: &System,
        queries: &[Query<'_>],
        plan_options: &PlanOptions,
        nvcc: &mut Option<Nvcc>,
    ) -> Result<Vec<Finding>> {
        if self.paths.is_empty() {
            return Ok(Vec::new());
        }
        let wanted = wanted_targets(system, queries, plan_options)?;
        let tools = &queries[0].access.tools;
        let mut reader = Reader {
            system,
            tools,
            wanted,
            nvcc,
            path: PathBuf::new(),
            input: 0,
            findings: Vec::new(),
        };
        let mut trail = Trail::default();
        for (input, path) in &self.paths {
            let named = Input::new(system, &mut trail, path)?;
            if named.is_repeated {
                continue;
            }
            (reader.path, reader.input) = (path.clone(), *input);
            let first_finding = reader.findings.len();
            let (mut result, mut skipped) = (Ok(()), named.notes.skipped.clone());
            for path in &named.files {
                let notes =
                    walk::read(system, &named, path, Members::AsNamed, &mut |found, file| {
                        if result.is_ok() && !file.modules.is_empty() {
                            result = reader
                                .file(found.path, file)
                                .map_err(|it| walk::blame(found.path, it));
                        }
                    });
                skipped.extend(notes?.skipped);
            }
            result?;
            // A gate must not pass on the strength of the files that could be read.
            if let Some((_, error)) = skipped.pop() {
                return Err(error.with_fix("build it again, or leave it out with --exclude"));
            }
            if reader.findings.len() == first_finding {
                self.without_code.push(*input);
            }
            reader.excuse_other_targets(first_finding);
        }
        Ok(reader.findings)
    }
}
