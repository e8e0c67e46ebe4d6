//! The questions that [`Cuprobe`] answers.

use crate::{
    BuiltIn, CacheUsage, Code, Config, Cuprobe, Dispatch, DispatchOptions, Error, Fact, Features,
    Gpu, Inventory, KernelOptions, Kernels, Launch, Occupancies, Probe, Rendered, SmCount,
    Snapshot, Sweep, Toolkits, Usage,
    base::error::Result,
    compile::Compiler,
    features,
    gpus::{self, Access, catalog, inventory::Memory},
    host::secrets::Secrets,
    occupancy,
    plan::config,
    probe, toolkit,
    tune::commands::run,
};
use std::path::Path;

/// Questions.
impl Cuprobe {
    /// The number of SMs of the chosen GPU, or of device 0.
    ///
    /// # Errors
    ///
    /// A [GPU](crate#errors) or [selection](crate#errors) code; `arch-unsupported` if nvcc lacks
    /// the named arch; `value-unknown` if the source does not know the count.
    pub fn sm_count(&self) -> Result<SmCount> {
        self.ask(|system| gpus::value::sm_count(system, &self.query(system)?, self.pick))
    }

    /// One field of [`Device`](crate::Device), or one driver attribute, of the chosen GPU.
    ///
    /// # Errors
    ///
    /// A [GPU](crate#errors) or [selection](crate#errors) code; `bad-param` if there is no such
    /// field; `value-unknown` if the source does not know its value.
    pub fn get(&self, field: &str) -> Result<Fact> {
        self.ask(|system| gpus::value::get(system, &self.query(system)?, field))
    }

    /// Every visible GPU, or the chosen ones.
    ///
    /// # Errors
    ///
    /// A [GPU](crate#errors) or [selection](crate#errors) code. Finding no GPU is an error, never
    /// an empty list.
    pub fn devices(&self) -> Result<Inventory> {
        self.ask(|system| {
            let inventory = gpus::inventory::devices(system, &self.query(system)?)?;
            let cached = system.reporter.has_used_cached_result();
            Ok(Inventory { cached, warnings: system.take_warnings(), ..inventory })
        })
    }

    /// The catalog's rows that have `filter` in their name or family, and are of the chosen arch.
    ///
    /// # Errors
    ///
    /// Only the codes that [any call](crate#errors) can give. No match is an empty list.
    pub fn gpus(&self, filter: &str) -> Result<Vec<Gpu>> {
        self.ask(|_| Ok(catalog::filter(filter, self.selector.arch).into_iter().cloned().collect()))
    }

    /// The winners of a tuned file as one source file, with a function in C for each kernel. That
    /// launches the winner for the GPU and the nearest size. It needs nvcc, and no GPU.
    ///
    /// # Errors
    ///
    /// `bad-tuned`; `not-tuned` if `tune` has saved no such winner there; `source-changed`, unless
    /// [`allow_stale`](Self::allow_stale) is set; `bad-param` if the value of a macro in the flags
    /// is missing; a [toolkit](crate#errors) code.
    pub fn dispatch(&self, file: impl AsRef<Path>, options: &DispatchOptions) -> Result<Dispatch> {
        self.ask(|system| {
            let nvcc = self.access.tools.select(system)?;
            let compiler = Compiler::new(system, &nvcc);
            let mut dispatch = Dispatch::new(&compiler, file.as_ref(), options, self.allow_stale)?;
            dispatch.warnings.extend(system.take_warnings());
            Ok(dispatch)
        })
    }

    /// Builds those functions as a shared library, for a language that loads one.
    ///
    /// # Errors
    ///
    /// A [toolkit](crate#errors) code; `write-failed`.
    pub fn write_library(&self, dispatch: &Dispatch, path: impl AsRef<Path>) -> Result<()> {
        self.ask(|system| {
            let nvcc = self.access.tools.select(system)?;
            dispatch.write_library(&Compiler::new(system, &nvcc), path.as_ref())
        })
    }

    /// Records this machine's own GPUs, driver and toolkit. It never uses a cached result.
    ///
    /// # Errors
    ///
    /// A [GPU](crate#errors) code, `no-matching-device` or `ambiguous-gpu`; with measurements, also
    /// a [toolkit](crate#errors) code.
    pub fn take_snapshot(&self) -> Result<Snapshot> {
        self.ask(|system| {
            let access = Access { refresh: true, ..self.access.clone() };
            let (mut inventory, nvcc) =
                gpus::inventory::take(system, &access, &self.selector, Memory::OfAll)?;
            if access.via.uses_cuda() {
                gpus::clusters::add_capacities(system, &access, &mut inventory.devices)?;
            }
            #[cfg(feature = "full")]
            if self.with_measurements {
                crate::tasks::measure::add_measurements(system, &access, &mut inventory.devices)?;
            }
            let toolkit = nvcc.map(|nvcc| toolkit::describe(system, &nvcc));
            let warnings = Secrets::of(&system.env, &[]).mask_warnings(system.take_warnings());
            Ok(Snapshot::new(Inventory { warnings, ..inventory }, toolkit))
        })
    }

    /// Every nvcc that can be found. Finding none is not an error.
    ///
    /// # Errors
    ///
    /// `nvcc-not-found` if an option or a variable names an nvcc that is not there. A broken
    /// toolkit is listed with its `problem`.
    pub fn toolkits(&self) -> Result<Toolkits> {
        self.ask(|system| {
            Ok(Toolkits {
                toolkits: self.access.tools.list(system)?,
                warnings: system.take_warnings(),
            })
        })
    }

    /// The targets and constants for a build. In a Cargo build script, use [`crate::build`].
    ///
    /// # Errors
    ///
    /// A [selection](crate#errors) code; a [GPU](crate#errors) code or `value-unknown` if a GPU is
    /// needed and does not answer; a [toolkit](crate#errors) code if a named tool does not work;
    /// `bad-arch` for a malformed list in a variable, or targets that nvcc cannot build together;
    /// `arch-unsupported` if nvcc lacks a target.
    pub fn config(&self) -> Result<Config> {
        self.ask(|system| {
            let query = self.query(system)?;
            let tools = &self.access.tools;
            let nvcc = config::optional_toolkit(system, tools, tools.select(system))?;
            let plan = config::plan(system, &query, &self.build_options(), nvcc.as_ref())?;
            self.config_for(system, &query, &plan, nvcc.as_ref())
        })
    }

    /// Like [`config`](Self::config) with the toolkit alone, so it needs no GPU and no target.
    ///
    /// # Errors
    ///
    /// A [toolkit](crate#errors) code.
    pub fn toolkit_config(&self) -> Result<Config> {
        self.ask(|system| {
            let nvcc = self.access.tools.select(system)?;
            let mut config = Config::of_toolkit(system, Some(&nvcc));
            config.inputs.extend(self.snapshot.clone());
            Ok(config)
        })
    }

    /// The built-in probes.
    ///
    /// # Errors
    ///
    /// None in practice: the probes are part of the library.
    pub fn probes(&self) -> Result<Vec<BuiltIn>> {
        probe::built_ins()
    }

    /// The source that [`run`](Self::run) would compile.
    ///
    /// # Errors
    ///
    /// A [GPU](crate#errors) or [selection](crate#errors) code, `value-unknown` or `bad-arch` if
    /// the target cannot be settled; `bad-param` unless there is one point and one GPU;
    /// `limit-exceeded` if the probe is too large.
    pub fn render(&self, probe: &Probe) -> Result<Rendered> {
        self.ask(|system| run::render(system, &self.query(system)?, self.placement(), probe))
    }

    /// Compiles and runs a probe at each of its points. A point that fails is recorded in its run.
    ///
    /// # Errors
    ///
    /// A [toolkit](crate#errors), [GPU](crate#errors) or [selection](crate#errors) code,
    /// `value-unknown` or `bad-arch`, where that stops every point; `limit-exceeded` if the probe
    /// is too large or has too many points; `source-changed` if a header is edited meanwhile.
    pub fn run(&self, probe: &Probe) -> Result<Sweep> {
        self.ask(|system| run::run(system, &self.query(system)?, self.placement(), probe))
    }

    /// Runs a probe of one point, and reads its values as [`Run::parse`](crate::Run::parse) does.
    ///
    /// ```no_run
    /// # use cuprobe::{Cuprobe, Probe};
    /// let probe = Probe::text(r#"int main() { printf("%zu", sizeof(T)); } // T is a parameter"#);
    /// let size: u32 = Cuprobe::new().run_as(&probe.set("T", 1.5))?;
    /// # Ok::<(), cuprobe::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`run`](Self::run), and the run's own, such as `compile-failed` or `probe-failed`;
    /// `bad-output` if the values are not a `T`; `bad-param` if there are several runs.
    pub fn run_as<T: serde_core::de::DeserializeOwned>(&self, probe: &Probe) -> Result<T> {
        match &self.run(probe)?.runs[..] {
            [only] => only.parse(),
            runs => Err(Error::new(Code::BadParam, format!("the probe has {} runs", runs.len()))
                .with_fix("call `run`, and parse each")),
        }
    }

    /// What each target supports, by assembling each instruction and, where a GPU can, running it.
    ///
    /// # Errors
    ///
    /// Those of [`config`](Self::config), or any [toolkit](crate#errors) code. A failure to run the
    /// instructions is a warning.
    pub fn features(&self) -> Result<Features> {
        self.ask(|system| features::features(system, &self.query(system)?, &self.plan_options()))
    }

    /// How a kernel that needs `usage` fills the chosen GPUs or, if only those are named, archs.
    ///
    /// # Errors
    ///
    /// A [GPU](crate#errors) or [selection](crate#errors) code; `value-unknown` if a GPU's arch is
    /// unknown; `arch-unsupported` if an arch's limits are unknown.
    pub fn occupancy(&self, usage: &Usage, launch: &Launch) -> Result<Occupancies> {
        self.ask(|system| {
            occupancy::occupancy(
                system,
                &self.query_for_each_gpu(system)?,
                self.target_list(),
                usage,
                launch,
            )
        })
    }

    /// Compiles a file for each target, with no GPU, and reports its kernels' needs and launches.
    /// With the feature `full`, the file can also be a `compile_commands.json`, or anything that
    /// `inspect` reads.
    ///
    /// # Errors
    ///
    /// Those of [`config`](Self::config), or any [toolkit](crate#errors) code; `bad-param` if no
    /// kernel is there or fits the filter, or for a faulty expression or baseline; `bad-binary`;
    /// `compile-failed` or `bad-output` if a source of one point fails for every target. Other
    /// failures are in [`Kernels::failures`].
    pub fn kernel(&self, probe: &Probe, options: &KernelOptions) -> Result<Kernels> {
        self.kernels(std::slice::from_ref(probe), options)
    }

    /// Like [`kernel`](Self::kernel), for several files in one answer.
    ///
    /// # Errors
    ///
    /// Those of [`kernel`](Self::kernel), except that a file which does not compile is among
    /// [`Kernels::failures`].
    pub fn kernels(&self, probes: &[Probe], options: &KernelOptions) -> Result<Kernels> {
        if probes.is_empty() {
            return Err(
                Error::new(Code::BadParam, "no file is named").with_fix("name at least one")
            );
        }
        self.ask(|system| {
            let queries = self.query_for_each_gpu(system)?;
            let answer =
                super::kernel::kernels(system, &queries, &self.plan_options(), probes, options)?;
            Ok(Kernels { warnings: system.take_warnings(), ..answer })
        })
    }

    /// Where the cache is and how much it holds.
    ///
    /// # Errors
    ///
    /// `cache-unusable` if there is no directory to keep a cache in.
    pub fn cache_usage(&self) -> Result<CacheUsage> {
        self.ask(|system| system.cache.usage())
    }

    /// Empties the cache, and says what it held. Files that are not cuprobe's stay.
    ///
    /// # Errors
    ///
    /// `cache-unusable` if there is no directory to keep a cache in, or a file cannot be removed.
    pub fn clean_cache(&self) -> Result<CacheUsage> {
        self.ask(|system| system.cache.clean())
    }
}
