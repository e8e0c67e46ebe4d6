//! The one configurable entry point.

use crate::{
    Arch, ArchList, Cancel, Code, Config, DeviceId, Error, Event, Pick, Via,
    base::error::Result,
    gpus::{Access, Query, recording::Recording, select::Selector, slot::Placement},
    host::{
        cache::Cache,
        env::Env,
        reporter::{Listener, Reporter},
        system::{Cutoff, System, Trouble},
    },
    plan::config::{Fallback, Plan, PlanOptions},
    toolkit::nvcc::Nvcc,
};
use std::{ffi::OsStr, fmt, path::PathBuf, sync::Arc, time::Duration};

const RUN_DEADLINE: Duration = Duration::from_secs(60);

const BUILD_DEADLINE: Duration = Duration::from_secs(24 * 3600);
const COMPILE_DEADLINE: Duration = Duration::from_secs(300);

/// Options, and the questions that can be asked with them.
///
/// Each option matches the command's flag of the same name. A value can be kept, cloned and used
/// from many threads at once.
#[derive(Clone)]
#[must_use]
pub struct Cuprobe {
    pub(super) selector: Selector,
    pub(crate) access: Access,
    pub(super) gpu: Option<String>,
    pub(crate) snapshot: Option<PathBuf>,
    pub(super) pick: Option<Pick>,
    targets: Option<ArchList>,
    specific: bool,
    fallback_gpu: Option<String>,
    fallback_targets: Option<ArchList>,
    pub(super) allow_stale: bool,
    pub(super) compile_only: bool,
    pub(super) strict: bool,
    pub(super) requires_native: bool,
    pub(super) only: Vec<String>,
    pub(super) exclude: Vec<String>,
    all_devices: bool,
    pub(super) with_measurements: bool,
    pub(super) driver: Option<crate::Version>,
    jobs: Option<usize>,
    pub(crate) env: Env,
    pub(super) timeout: Option<Duration>,
    compile_timeout: Option<Duration>,
    launcher: Option<String>,
    no_cache: bool,
    cancel: Cancel,
    listener: Option<Listener>,
}

impl Default for Cuprobe {
    fn default() -> Self {
        Self::new()
    }
}

// The environment is left out: it may hold secrets.
impl fmt::Debug for Cuprobe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cuprobe")
            .field("selector", &self.selector)
            .field("access", &self.access)
            .field("gpu", &self.gpu)
            .field("snapshot", &self.snapshot)
            .field("targets", &self.targets)
            .finish_non_exhaustive()
    }
}

/// Options.
impl Cuprobe {
    /// The defaults, with a copy of this process's environment.
    pub fn new() -> Self {
        Self {
            selector: Selector::default(),
            access: Access::default(),
            gpu: None,
            snapshot: None,
            pick: None,
            targets: None,
            specific: false,
            fallback_gpu: None,
            fallback_targets: None,
            allow_stale: false,
            compile_only: false,
            strict: false,
            requires_native: false,
            only: Vec::new(),
            exclude: Vec::new(),
            all_devices: false,
            with_measurements: false,
            driver: None,
            jobs: None,
            env: Env::of_process(),
            timeout: None,
            compile_timeout: None,
            launcher: None,
            no_cache: false,
            cancel: Cancel::new(),
            listener: None,
        }
    }

    /// Asks about this GPU: an ordinal, or a [`DeviceId`] parsed from a UUID or PCI id.
    pub fn device(mut self, device: impl Into<DeviceId>) -> Self {
        self.selector.device = Some(device.into());
        self
    }

    /// Compiles for this target and, unless a device is named, asks about a GPU of that kind.
    pub fn arch(mut self, arch: Arch) -> Self {
        self.selector.arch = Some(arch);
        self
    }

    /// Names the targets for a question that compiles for several.
    pub fn targets(mut self, targets: ArchList) -> Self {
        self.targets = Some(targets);
        self
    }

    /// Takes the `a` target, such as `sm_90a`, even where a plain one is spelt out. A GPU always
    /// gets its `a` target.
    pub fn specific(mut self, specific: bool) -> Self {
        self.specific = specific;
        self
    }

    /// Has a build take this GPU of the catalog, with a warning, if nothing is named and no GPU is found.
    pub fn fallback_gpu(mut self, name: impl Into<String>) -> Self {
        self.fallback_gpu = Some(name.into());
        self
    }

    /// Like [`fallback_gpu`](Self::fallback_gpu), with targets and no device facts.
    pub fn fallback_targets(mut self, targets: ArchList) -> Self {
        self.fallback_targets = Some(targets);
        self
    }

    /// Lets a build take a point that was tuned for another text of the source, with a warning.
    pub fn allow_stale(mut self, allow: bool) -> Self {
        self.allow_stale = allow;
        self
    }

    /// Has `doctor` and [`features`](Self::features) leave out what needs a GPU, and has
    /// [`run`](Self::run) and `tune` run nothing.
    pub fn compile_only(mut self, compile_only: bool) -> Self {
        self.compile_only = compile_only;
        self
    }

    /// Has `doctor` count warnings as failures, and `inspect` anything short of all modules loading.
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Has [`run`](Self::run) and `tune` use every GPU, side by side.
    pub fn all_devices(mut self, all: bool) -> Self {
        self.all_devices = all;
        self
    }

    /// Compiles this many files at once, in place of one for each core.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.jobs = Some(jobs);
        self
    }

    /// Answers for this GPU of the catalog, with no nvcc, driver or GPU.
    /// [`occupancy`](Self::occupancy), [`kernel`](Self::kernel) and `inspect` take several,
    /// separated by commas.
    pub fn gpu(mut self, name: impl Into<String>) -> Self {
        self.gpu = Some(name.into());
        self
    }

    /// Answers for the machine in this snapshot file.
    pub fn snapshot(mut self, file: impl Into<PathBuf>) -> Self {
        self.snapshot = Some(file.into());
        self
    }

    /// Lets [`sm_count`](Self::sm_count) take one end of the catalog's range.
    pub fn pick(mut self, pick: Pick) -> Self {
        self.pick = Some(pick);
        self
    }

    /// Runs probes through this command, such as `srun --gpus=1`. It is split as a shell would
    /// split it, and no shell runs it.
    pub fn launcher(mut self, command: impl Into<String>) -> Self {
        self.launcher = Some(command.into());
        self
    }

    /// Reaches the GPUs in this way.
    pub fn via(mut self, via: Via) -> Self {
        self.access.via = via;
        self
    }

    /// Uses this nvcc and no other.
    pub fn nvcc(mut self, program: impl Into<PathBuf>) -> Self {
        self.access.tools.nvcc = Some(program.into());
        self
    }

    /// Gives nvcc this host compiler.
    pub fn ccbin(mut self, compiler: impl Into<PathBuf>) -> Self {
        self.access.tools.ccbin = Some(compiler.into());
        self
    }

    /// Sets the deadline of each child, in place of 60 s for a run and 300 s for a compile.
    pub fn timeout(mut self, deadline: Duration) -> Self {
        self.timeout = Some(deadline);
        self
    }

    /// Sets the deadline of each compile, whatever [`timeout`](Self::timeout) says.
    pub fn compile_timeout(mut self, deadline: Duration) -> Self {
        self.compile_timeout = Some(deadline);
        self
    }

    /// Ignores cached results. Compiled probes are still reused.
    pub fn refresh(mut self, refresh: bool) -> Self {
        self.access.refresh = refresh;
        self
    }

    /// Neither reads nor writes the cache.
    pub fn no_cache(mut self, no_cache: bool) -> Self {
        self.no_cache = no_cache;
        self
    }

    /// Sets a variable for cuprobe and its children, leaving the process's own alone.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.set(name, value);
        self
    }

    /// Hides a variable from cuprobe and its children.
    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.remove(name);
        self
    }

    /// Hides all variables from cuprobe and its children.
    pub fn env_clear(mut self) -> Self {
        self.env = Env::default();
        self
    }

    /// Lets `cancel` stop the questions.
    pub fn cancel_with(mut self, cancel: &Cancel) -> Self {
        self.cancel = cancel.clone();
        self
    }

    /// Calls `listener` as work proceeds, possibly from several threads.
    pub fn on_event(mut self, listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.listener = Some(Arc::new(listener));
        self
    }
}

/// The options, as the inputs that the tasks take.
impl Cuprobe {
    fn query_with_gpu(&self, system: &System, gpu: Option<String>) -> Result<Query<'_>> {
        let recording = Recording::named(&system.env, gpu, self.snapshot.clone(), self.access.via)?;
        Ok(Query { recording, selector: self.selector.clone(), access: &self.access })
    }

    pub(crate) fn query(&self, system: &System) -> Result<Query<'_>> {
        self.query_with_gpu(system, self.gpu.clone())
    }

    /// One query for each name in `--gpu a,b`; never none.
    pub(super) fn query_for_each_gpu(&self, system: &System) -> Result<Vec<Query<'_>>> {
        let Some(list) = &self.gpu else { return Ok(vec![self.query(system)?]) };
        if list.split(',').any(|name| name.trim().is_empty()) {
            return Err(Error::new(Code::BadParam, format!("--gpu {list:?} has an empty name"))
                .with_fix("write it like a100,h100-sxm"));
        }
        list.split(',').map(|name| self.query_with_gpu(system, Some(name.trim().into()))).collect()
    }

    /// For a question that takes several targets, a single arch is a list of one.
    pub(super) fn target_list(&self) -> Option<ArchList> {
        self.targets.clone().or(self.selector.arch.map(ArchList::from))
    }

    pub(crate) fn plan_options(&self) -> PlanOptions {
        PlanOptions {
            targets: self.target_list(),
            specific: self.specific,
            compile_only: self.compile_only,
            ..PlanOptions::default()
        }
    }

    /// The same for a build, which alone has a fallback.
    pub(crate) fn build_options(&self) -> PlanOptions {
        let gpu = self.fallback_gpu.clone().map(Fallback::Gpu);
        let fallback = gpu.or(self.fallback_targets.clone().map(Fallback::Targets));
        PlanOptions { fallback, ..self.plan_options() }
    }

    /// The configuration of a build that follows `plan`.
    pub(crate) fn config_for(
        &self,
        system: &System,
        query: &Query<'_>,
        plan: &Plan,
        nvcc: Option<&Nvcc>,
    ) -> Result<Config> {
        let mut config = plan.config(system, nvcc)?;
        config.allows_stale = self.allow_stale;
        if let Some(Recording::Snapshot(file)) = &query.recording {
            config.inputs.push(file.clone());
        }
        Ok(config)
    }

    pub(super) fn placement(&self) -> Placement {
        Placement {
            specific: self.specific,
            all_devices: self.all_devices,
            compile_only: self.compile_only,
        }
    }

    pub(super) fn run_deadline(&self) -> Duration {
        self.timeout.unwrap_or(RUN_DEADLINE)
    }

    /// For a project's own files, which may compile for an hour.
    pub(super) fn with_build_deadline(&self) -> Self {
        let deadline = self.compile_timeout.or(self.timeout).unwrap_or(BUILD_DEADLINE);
        self.clone().compile_timeout(deadline)
    }

    /// For a build script, which must not compile twice. With no cache, one in `out_dir` serves.
    pub(crate) fn for_build(&self, out_dir: &std::path::Path) -> Self {
        let mut patient = self.with_build_deadline();
        if self.system().is_ok_and(|system| system.cache.prepare().is_err()) {
            patient.env.set("CUPROBE_CACHE_DIR", out_dir.join("cuprobe-cache"));
        }
        patient
    }

    /// For a sweep of variants, where a short timeout is meant for each variant and nothing else.
    pub(super) fn with_usual_deadlines(&self) -> Self {
        let Some(timeout) = self.timeout.filter(|timeout| !timeout.is_zero()) else {
            return self.clone();
        };
        let compile_timeout = self.compile_timeout.unwrap_or(timeout.max(COMPILE_DEADLINE));
        self.clone().timeout(timeout.max(RUN_DEADLINE)).compile_timeout(compile_timeout)
    }

    fn validate(&self) -> Result<()> {
        let tools = &self.access.tools;
        let is_empty =
            |path: &Option<PathBuf>| path.as_ref().is_some_and(|p| p.as_os_str().is_empty());
        let faults = [
            (is_empty(&tools.nvcc), "--nvcc is empty"),
            (is_empty(&tools.ccbin), "--ccbin is empty"),
            (is_empty(&self.snapshot), "--snapshot is empty"),
            (self.gpu.as_deref() == Some(""), "--gpu is empty"),
            (self.fallback_gpu.as_deref() == Some(""), "--fallback-gpu is empty"),
            (self.launcher.as_deref() == Some(""), "--launcher is empty"),
            (self.jobs == Some(0), "--jobs is zero"),
            (self.timeout == Some(Duration::ZERO), "--timeout is zero"),
            (self.compile_timeout == Some(Duration::ZERO), "--compile-timeout is zero"),
        ];
        for (is_found, fault) in faults {
            if is_found {
                return Err(
                    Error::new(Code::BadParam, fault).with_fix("give it a value, or leave it out")
                );
            }
        }
        if self.fallback_gpu.is_some() && self.fallback_targets.is_some() {
            return Err(Error::new(
                Code::BadParam,
                "there is both a fallback GPU and a fallback list",
            )
            .with_fix("leave one out"));
        }
        self.cancel.check()
    }

    /// Runs one question, and keeps its warnings with the error if it fails.
    pub(crate) fn ask<T>(&self, question: impl FnOnce(&System) -> Result<T>) -> Result<T> {
        let system = self.system()?;
        let answer = question(&system);
        system.trouble.check()?;
        answer.map_err(|error| error.with_warnings(system.take_warnings()))
    }

    fn system(&self) -> Result<System> {
        self.validate()?;
        let reporter = Reporter::new(self.listener.clone());
        let compile_deadline = self.compile_timeout.or(self.timeout).unwrap_or(COMPILE_DEADLINE);
        let cache = Cache::new(&self.env, reporter.clone(), self.cancel.clone(), compile_deadline)?;
        Ok(System {
            env: self.env.clone(),
            cache: if self.no_cache { cache.disabled() } else { cache },
            reporter,
            cancel: self.cancel.clone(),
            trouble: Trouble::default(),
            cutoff: Cutoff::default(),
            launcher: self.launcher.clone().or_else(|| self.env.text("CUPROBE_LAUNCHER")),
            jobs: self.jobs,
            only: self.only.clone(),
            exclude: self.exclude.clone(),
            run_deadline: self.run_deadline(),
            compile_deadline,
        })
    }
}
