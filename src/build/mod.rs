//! For Cargo build scripts: one call gives the right targets and launch constants.
//!
//! ```no_run
//! // In build.rs:
//! let cuda = cuprobe::build::configure()?;
//! cuda.sources().file("src/kernel.cu").library("kernel")?;
//! # Ok::<(), cuprobe::Error>(())
//! ```
//!
//! [`configure`] writes `$OUT_DIR/cuprobe.rs` and `$OUT_DIR/cuprobe.h`, with constants such as
//! `SM_COUNT: Option<u32>` and `CUPROBE_SM_COUNT`, and prints the directives that Cargo needs.
//! The targets come from `CUPROBE_ARCH`, `CUPROBE_GPU`, `CUPROBE_SNAPSHOT`, other tools'
//! variables, or the local GPUs. `docs/build-scripts.md` has the details.

mod ask;
mod cargo;
mod compiler;
mod crate_wide;
mod launch;
mod link;
mod machine;
mod sources;
mod tuned;
mod watch;

pub use link::Runtime;
pub use sources::Sources;

use crate::{
    Arch, ArchList, Code, Config, Cuprobe, Device, Error, Target, Toolkit,
    base::error::Result,
    plan::{
        config::{self, Fallback, PlanOptions},
        devices,
    },
    toolkit::nvcc::Nvcc,
};
use std::{
    fmt,
    path::{Path, PathBuf},
};

/// Configures the build with the defaults. [`Builder`] has the options.
///
/// # Errors
///
/// Those of [`Builder::configure`].
pub fn configure() -> Result<Cuda> {
    Builder::new().configure()
}

/// Finds the toolkit, for a crate that needs no target.
///
/// # Errors
///
/// Those of [`Builder::toolkit`].
pub fn toolkit() -> Result<Toolkit> {
    Builder::new().toolkit()
}

/// Options for [`configure`].
///
/// ```no_run
/// # use cuprobe::{Cuprobe, build::Builder};
/// let cuda = Builder::new()
///     .probe(Cuprobe::new().ccbin("g++-13"))
///     .fallback_targets("8.0+PTX".parse()?)
///     .configure()?;
/// # Ok::<(), cuprobe::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    probe: Cuprobe,
    fallback: Option<Fallback>,
    link_search: bool,
}

impl Builder {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses these options, such as a GPU, targets or an nvcc. They beat the user's variables.
    pub fn probe(self, probe: Cuprobe) -> Self {
        Self { probe, ..self }
    }

    /// Builds for this GPU of the catalog, with a warning, if nothing is named and no GPU is found.
    pub fn fallback_gpu(self, name: impl Into<String>) -> Self {
        Self { fallback: Some(Fallback::Gpu(name.into())), ..self }
    }

    /// Like [`fallback_gpu`](Self::fallback_gpu), with targets and no device facts.
    pub fn fallback_targets(self, targets: ArchList) -> Self {
        Self { fallback: Some(Fallback::Targets(targets)), ..self }
    }

    /// Tells Cargo where the toolkit's libraries and its driver stub are, if there is a toolkit.
    pub fn link_search(self, link_search: bool) -> Self {
        Self { link_search, ..self }
    }

    /// Resolves the targets, writes the constants, and prints Cargo's directives.
    ///
    /// After a second call, `cuprobe.rs` and the `cfg`s say what holds for the targets of both.
    ///
    /// # Errors
    ///
    /// Those of [`Cuprobe::config`]; `no-device` in a cross build with no named target and no
    /// fallback; `write-failed` if `$OUT_DIR` cannot be written; `bad-param` outside a build
    /// script; `bad-arch` if an earlier call had only newer targets.
    pub fn configure(&self) -> Result<Cuda> {
        let env = &self.probe.env;
        let out_dir = env.path("OUT_DIR").ok_or_else(|| {
            Error::new(Code::BadParam, "OUT_DIR is not set")
                .with_fix("call this from a Cargo build script")
        })?;
        let is_cross = env.get("HOST") != env.get("TARGET");

        let probe = self.recording_probe();
        let Resolved { config, archs, is_gpu_named, nvcc } = if probe.env.get("DOCS_RS").is_some() {
            Resolved::for_docs_rs()
        } else {
            self.resolve(&probe, is_cross, &out_dir)
                .inspect_err(|error| cargo::warn(error.warnings()))?
        };
        let header_dir = crate_wide::add(&config, &out_dir)?;
        self.tell_cargo(&probe, nvcc.as_ref().ok(), &config);
        Ok(Cuda { config, archs, is_gpu_named, nvcc, probe, out_dir, header_dir, is_cross })
    }

    /// Finds the toolkit alone: its version, headers, libraries, host compiler and libdevice. It
    /// asks no GPU, and writes nothing. Cargo runs the script again if the choice could change.
    ///
    /// # Errors
    ///
    /// A [toolkit](crate#errors) code, such as `nvcc-not-found`, which docs.rs gives too.
    pub fn toolkit(&self) -> Result<Toolkit> {
        let probe = self.recording_probe();
        let found = probe.ask(|system| {
            let nvcc = probe.access.tools.select(system)?;
            Ok((Config::of_toolkit(system, Some(&nvcc)), nvcc))
        });
        // A script may go on without a toolkit, until one is named.
        let (config, nvcc) = found.inspect_err(|_| cargo::rerun_on_change(&probe, None))?;
        self.tell_cargo(&probe, Some(&nvcc), &config);
        Ok(config.toolkit.expect("there is an nvcc"))
    }

    /// Each variable that is read through this copy becomes a `rerun-if-env-changed`.
    fn recording_probe(&self) -> Cuprobe {
        let mut probe = self.probe.clone();
        probe.env.record_reads();
        probe
    }

    fn tell_cargo(&self, probe: &Cuprobe, nvcc: Option<&Nvcc>, config: &Config) {
        cargo::rerun_on_change(probe, nvcc);
        cargo::warn(&config.warnings);
        if self.link_search
            && let Some(nvcc) = nvcc
            && let Ok(Some(dir)) = link::library_dir(&probe.env, nvcc)
        {
            cargo::link_search(&dir);
        }
    }

    fn resolve(&self, probe: &Cuprobe, is_cross: bool, out_dir: &Path) -> Result<Resolved> {
        probe.ask(|system| {
            let mut options = PlanOptions { is_cross, ..probe.build_options() };
            options.fallback = self.fallback.clone().or(options.fallback);
            let query = probe.query(system)?;
            let tools = &probe.access.tools;
            let nvcc = tools.select(system);
            let usable = config::optional_toolkit(system, tools, nvcc.clone())?;
            // A script may go on without a GPU, until there is one.
            let plan = config::plan(system, &query, &options, usable.as_ref())
                .inspect_err(|_| machine::watch(&system.env, false, out_dir))?;
            if plan.depends_on_machine {
                let has_gpus = plan.candidates.iter().any(|gpu| !gpu.source.is_recorded());
                machine::watch(&system.env, has_gpus, out_dir);
            }
            let config = probe.config_for(system, &query, &plan, usable.as_ref())?;
            Ok(Resolved {
                config,
                archs: plan.archs_of_build(),
                is_gpu_named: plan.are_named,
                nvcc,
            })
        })
    }
}

/// The targets and the toolkit of a build, before anything is written.
struct Resolved {
    config: Config,
    archs: Vec<(Arch, Option<Device>)>,
    is_gpu_named: bool,
    nvcc: Result<Nvcc>,
}

impl Resolved {
    fn for_docs_rs() -> Self {
        let no_toolkit = Error::new(Code::NvccNotFound, "nothing is compiled on docs.rs")
            .with_fix("skip compiling when there are no targets");
        Self {
            config: Config::default(),
            archs: Vec::new(),
            is_gpu_named: false,
            nvcc: Err(no_toolkit),
        }
    }
}

/// A configured build.
#[derive(Clone)]
#[non_exhaustive]
pub struct Cuda {
    /// The targets, the device's facts and the toolkit.
    pub config: Config,
    /// Each arch, with what is known of the GPUs that will run it.
    archs: Vec<(Arch, Option<Device>)>,
    /// Whether the user named the GPU, whose facts then hold for any targets.
    is_gpu_named: bool,
    /// Having no toolkit is an error only once something is compiled.
    nvcc: Result<Nvcc>,
    probe: Cuprobe,
    out_dir: PathBuf,
    /// Where the `cuprobe.h` of this configuration is.
    header_dir: PathBuf,
    is_cross: bool,
}

impl Cuda {
    /// Whether the crate's constants have facts of a GPU that not all of `targets` are for.
    fn has_wrong_facts_for(&self, targets: &[Target]) -> bool {
        let gpus: Vec<_> = self.archs.iter().filter_map(|(_, gpu)| gpu.clone()).collect();
        self.config.device.is_some() && !self.is_gpu_named && !devices::are_all_for(targets, &gpus)
    }

    /// Where the headers that cuprobe writes are.
    fn header_dirs(&self) -> Vec<&Path> {
        let mut dirs = vec![self.header_dir.as_path(), &self.out_dir];
        dirs.dedup();
        dirs
    }
}

impl fmt::Debug for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cuda").field("config", &self.config).finish_non_exhaustive()
    }
}
