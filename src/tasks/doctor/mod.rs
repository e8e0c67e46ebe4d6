//! Proves that the toolchain works by building and running a real program, or finds out why not.

mod build;
mod checks;
mod consumers;
mod diagnoser;
mod gpu;
mod launch;
mod lookup;
mod markdown;
mod notes;
pub(crate) mod options;
mod python;
mod real_code;
pub(crate) mod report;
mod setup;
mod toolchain;

use crate::{
    ArchList, Code, Device, Target, Toolkit, Version, Warning,
    base::error::Result,
    compile::dryrun::default_arch,
    gpus::{Query, select::Selector},
    host::{parallel, system::System},
    plan::wanted::Wanted,
    tasks::inspect::{self, gpus::Platform},
    toolkit::{self, nvcc::Nvcc},
};
use checks::Checks;
use consumers::Consumer;
use diagnoser::Diagnoser;
use gpu::Machine;
use options::DoctorOptions;
use report::{Check, Coverage, Execution, Report, Status};
use setup::Setup;

/// What is checked, beyond which GPUs are in question.
pub(crate) struct Request<'a> {
    pub options: &'a DoctorOptions,
    /// The targets that `--arch` names.
    pub targets: Option<ArchList>,
    /// The CUDA version of the driver that `--driver` names.
    pub driver: Option<Version>,
    /// Whether the checks that need a GPU are left out.
    pub compile_only: bool,
    /// Whether a warning counts as a failure.
    pub strict: bool,
}

pub(crate) fn examine(system: &System, query: &Query<'_>, request: &Request<'_>) -> Result<Report> {
    let system = &System { cache: system.cache.disabled(), ..system.clone() };
    let consumers = Consumer::all_of(request.options)?;
    let (mut recorded, mut recorded_driver) = (None, None);
    if let Some(recording) = &query.recording {
        recorded = Some(recording.inventory(system, &Selector::default())?.devices);
        recorded_driver = recording.driver()?;
    }
    if let Some(driver) = request.driver {
        inspect::check_driver(driver)?;
        recorded_driver = Some(driver.release());
    }
    let mut exam = Examination {
        query,
        request,
        setup: Setup::new(system.clone(), query.access.tools.clone(), Vec::new()),
        wanted: Wanted::new(system, request.targets.clone(), query.recording.clone())?,
        recorded,
        recorded_driver,
        machine: None,
        targets: Vec::new(),
        notes: Vec::new(),
    };

    let is_python_alone = consumers == [Consumer::Python];
    let is_of_other_machine = exam.recorded.is_some() || exam.recorded_driver.is_some();
    let asks_driver = !request.compile_only && !is_of_other_machine && request.targets.is_none();
    let mut ids = match is_python_alone {
        true => checks::ids_without_toolkit(asks_driver),
        false => checks::usual_ids(request.compile_only, recorded_driver.is_some()),
    };
    ids.extend(consumers.iter().flat_map(Consumer::ids));
    let mut checks = Checks::new(&system.reporter, ids);
    let mut toolkit = None;
    if checks.add(toolchain::temp_dir(system, request.compile_only)) {
        if !is_python_alone {
            toolkit = exam.check_toolchain(&mut checks);
            exam.check_consumers(&consumers, &mut checks);
        } else if asks_driver {
            let selector = query.selector.with_arch(None);
            exam.machine = gpu::examine_driver(system, query.access, &selector, &mut checks);
        }
        if consumers.contains(&Consumer::Python) {
            exam.check_python(&mut checks);
        } else if exam.setup.candidate().is_err() && cfg!(target_os = "linux") {
            let message = "packages such as PyTorch bring their own CUDA, and need no nvcc";
            exam.notes.push(Warning::new(
                Code::NvccNotFound,
                message,
                "cuprobe doctor --for python",
            ));
        }
    }
    system.cancel.check()?;

    let checks = checks.complete(request.strict);
    let devices = exam.coverage();
    // What a check has found needs no note.
    exam.notes.retain(|note| !checks.iter().any(|check| check.repeats(note)));
    Ok(Report {
        ok: checks.iter().all(|check| matches!(check.status, Status::Pass | Status::Warn)),
        warnings: checks.iter().filter_map(Check::to_warning).collect(),
        context: markdown::Context::of(&system.env, &request.options.flags),
        notes: exam.notes,
        targets: exam.targets,
        toolkit,
        devices,
        checks,
    })
}

/// One run of the doctor, and what it has learnt so far.
struct Examination<'a> {
    query: &'a Query<'a>,
    request: &'a Request<'a>,
    setup: Setup,
    wanted: Wanted,
    /// The GPUs of `--gpu` or `--snapshot`.
    recorded: Option<Vec<Device>>,
    recorded_driver: Option<Version>,
    machine: Option<Machine>,
    targets: Vec<Target>,
    notes: Vec<Warning>,
}

impl Examination<'_> {
    fn live(&self) -> &[Device] {
        self.machine.as_ref().map(|machine| machine.devices.as_slice()).unwrap_or_default()
    }

    /// The GPUs that are built for.
    fn known(&self) -> &[Device] {
        self.recorded.as_deref().unwrap_or(self.live())
    }

    /// How each GPU would run the targets. The driver's variables bear only on the GPUs that are here.
    fn coverage(&self) -> Vec<Coverage> {
        let is_live = !self.live().is_empty();
        let is_on = |name| is_live && self.setup.system.env.is_on(name);
        let devices = if is_live { self.live() } else { self.known() };
        let mut covered: Vec<_> = devices
            .iter()
            .filter_map(|device| Coverage::of(device, &self.targets, is_on("CUDA_FORCE_PTX_JIT")))
            .collect();
        // Such a GPU runs nothing, but not with error 209. The kernel's check reports it.
        if is_on("CUDA_DISABLE_PTX_JIT") {
            covered.retain(|coverage| coverage.runs != Execution::Jit);
        }
        covered
    }

    /// The oldest driver that has to run what is built.
    fn driver(&self) -> Option<Version> {
        let live = self.machine.as_ref().and_then(|machine| machine.api_version);
        live.into_iter().chain(self.recorded_driver).min()
    }

    fn diagnoser(&self) -> Diagnoser<'_> {
        Diagnoser { setup: &self.setup, targets: &self.targets, driver: self.driver() }
    }

    /// The check for a `fault` that leaves no nvcc to work out the targets with. A toolkit that is
    /// offered in its place must still build for the GPUs, or for the archs that were named.
    fn unusable_toolchain(&self, id: &'static str, fault: crate::Error) -> Check {
        let mut archs = Vec::new();
        if let Some((list, _)) = &self.wanted.list {
            archs.extend(list.named());
        }
        if self.wanted.needs_devices() {
            archs.extend(self.known().iter().filter_map(|gpu| gpu.arch));
        }
        let for_elsewhere = self.recorded.is_some() || self.wanted.list.is_some();
        let fault =
            diagnoser::installs::with_first_install(fault, &archs, self.driver(), for_elsewhere);
        self.diagnoser().for_toolchain_with(id, &fault, &archs)
    }

    /// Makes the checks that every report has, and gives the toolkit if it is fit to build with.
    fn check_toolchain(&mut self, checks: &mut Checks) -> Option<Toolkit> {
        let (query, compile_only) = (self.query, self.request.compile_only);
        let names_native =
            self.wanted.list.is_some() && self.wanted.needs_devices() && self.recorded.is_none();

        // The toolkit and the driver do not need each other.
        let mut gpu_checks = Checks::uncounted();
        let examine_driver = || {
            if compile_only && !names_native {
                return None;
            }
            let selector = query.selector.with_arch(None);
            gpu::examine_driver(&self.setup.system, query.access, &selector, &mut gpu_checks)
        };
        let (machine, examined) =
            parallel::both(examine_driver, || toolchain::examine(&self.setup, checks));
        self.machine = machine;
        let gpu_fault = gpu_checks.first_failure().cloned();
        checks.add_all(gpu_checks);
        if let Err((id, fault)) = examined {
            checks.add(self.unusable_toolchain(id, fault));
            return None;
        }

        let nvcc = self.setup.nvcc().ok()?;
        let toolkit = Toolkit { selected: true, ..toolkit::describe(&self.setup.system, nvcc) };
        let mut has_targets = false;
        if names_native && let Some(fault) = gpu_fault {
            // Where the GPU checks are left out, this is the one place to say why `native` fails.
            if compile_only {
                checks.add(Check { id: "targets", ..fault });
            }
        } else {
            let (check, targets) =
                build::targets(&self.diagnoser(), nvcc, &self.wanted, self.known());
            has_targets = checks.add(check);
            self.targets = targets;
        }
        if self.machine.is_some() || self.recorded_driver.is_some() {
            checks.add(gpu::version(&self.diagnoser(), nvcc));
        }
        if has_targets {
            let notes = || notes::gather(&self.setup);
            self.notes = parallel::both(notes, || self.build_and_launch(checks)).0;
        }
        Some(toolkit)
    }

    /// Whether no target is named, and a GPU cannot run the machine code of nvcc's default one.
    fn plain_build_needs_jit(&self, nvcc: &Nvcc) -> bool {
        let Ok(default) = default_arch(&self.setup.system, nvcc) else { return false };
        let mut capabilities = self.live().iter().filter_map(|gpu| gpu.compute_capability);
        self.wanted.list.is_none() && capabilities.any(|own| !default.runs_on(own))
    }

    /// Builds the test kernel and real code and, if there is a machine to run on, runs the kernel.
    fn build_and_launch(&self, checks: &mut Checks) {
        let (Ok(nvcc), Some(&first)) = (self.setup.nvcc(), self.targets.first()) else { return };
        let (system, diagnoser) = (&self.setup.system, self.diagnoser());
        let can_launch = !self.request.compile_only
            && !self.live().is_empty()
            && checks.has_passed("driver-version");
        let machine = self.machine.as_ref().filter(|_| can_launch);
        let ptx = if can_launch { launch::ptx_target(nvcc) } else { None };
        let kernel = || {
            let program = build::test_kernel(&diagnoser, nvcc, ptx, checks);
            if let (Some(machine), Some(program)) = (machine, &program) {
                let needs_jit = self.plain_build_needs_jit(nvcc);
                launch::Launches { machine, program, targets: &self.targets, ptx, needs_jit }
                    .check(system, checks);
            }
        };
        let (attempts, ()) =
            parallel::both(|| real_code::Attempts::make(&self.setup, first), kernel);
        if checks.has_passed("link") {
            attempts.judge(&diagnoser, checks);
        }
    }

    /// The GPUs, and the archs that `--arch` names.
    fn platforms(&self) -> Vec<Platform> {
        let driver = self.driver();
        let of_devices = self.known().iter().filter_map(|gpu| Some((gpu.name.clone(), gpu.arch?)));
        let named =
            self.request.targets.iter().flat_map(ArchList::in_order).map(|arch| (None, arch));
        of_devices.chain(named).map(|(name, arch)| Platform { name, arch, driver }).collect()
    }

    fn check_python(&mut self, checks: &mut Checks) {
        let is_local = !self.request.compile_only && self.setup.system.launcher.is_none();
        let question = python::Question {
            python: self.request.options.python.as_deref(),
            gpus: self.platforms(),
            driver: self.driver(),
            ordinal: self.live().first().filter(|_| is_local).and_then(|gpu| gpu.ordinal),
        };
        let (made, notes) = python::examine(&self.setup, question);
        checks.append(made);
        self.notes.extend(notes);
    }

    fn check_consumers(&self, consumers: &[Consumer], checks: &mut Checks) {
        // Behind a launcher the GPUs are on another machine than the builds.
        let is_local = !self.request.compile_only && self.setup.system.launcher.is_none();
        let works = checks.has_passed("kernel") || !checks.has_passed("link");
        let context = consumers::Context {
            query: self.query,
            wanted: &self.wanted,
            targets: &self.targets,
            has_arch_option: self.request.targets.is_some(),
            has_gpus: !self.known().is_empty(),
            platforms: &self.platforms(),
            ordinal: self.live().first().filter(|_| is_local && works).and_then(|gpu| gpu.ordinal),
            driver: self.driver(),
            can_build: checks.has_passed("host-program"),
        };
        for consumer in consumers {
            consumers::examine(consumer, &self.diagnoser(), &context, self.request.options, checks);
        }
    }
}
