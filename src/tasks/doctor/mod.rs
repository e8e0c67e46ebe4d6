//! Proves that the toolchain works by building and running a real program, or finds out why not.

mod build;
mod gpu;
mod markdown;
mod remedy;
pub(crate) mod report;
mod toolchain;

use crate::{
    ArchList, Device, Target, Warning,
    base::error::Result,
    gpus::{Query, select::Selector},
    host::{parallel, system::System},
    plan::wanted::Wanted,
    toolkit,
};
use report::{Check, Coverage, Execution, Report, Status};

/// Every check in order, with those that it needs.
const CHECKS: &[(&str, &[&str])] = &[
    ("temp-dir", &[]),
    ("toolkit", &["temp-dir"]),
    ("toolkit-agreement", &["toolkit"]),
    ("host-compiler", &["toolkit"]),
    ("targets", &["host-compiler", "toolkit", "devices"]),
    ("compile", &["targets"]),
    ("link", &["compile"]),
    ("driver", &["temp-dir"]),
    ("driver-version", &["driver", "host-compiler"]),
    ("devices", &["driver"]),
    ("kernel", &["link", "devices", "driver-version"]),
    ("ptx-jit", &["kernel"]),
];
const COMPILE_CHECKS: usize = 7;

/// What is checked, beyond which GPUs are in question.
pub(crate) struct DoctorOptions {
    /// The targets that `--arch` names.
    pub targets: Option<ArchList>,
    /// Whether the checks that need a GPU are left out.
    pub compile_only: bool,
    /// Whether a warning counts as a failure.
    pub strict: bool,
}

/// The checks that have been made so far.
#[derive(Default)]
struct Checks(Vec<Check>);

impl Checks {
    /// Records a check, and says whether those that need it may go ahead.
    fn add(&mut self, check: Check) -> bool {
        let may_go_on = check.status != Status::Fail;
        self.0.push(check);
        may_go_on
    }

    /// The failed check that kept `id` from being made.
    fn blocker(&self, id: &str) -> Option<&'static str> {
        let needs = CHECKS.iter().find(|(name, _)| *name == id)?.1;
        needs.iter().find_map(|need| match self.0.iter().find(|check| check.id == *need) {
            Some(check) => (check.status == Status::Fail).then_some(check.id),
            None => self.blocker(need),
        })
    }

    /// Puts the checks in order, with a skip for each one that was not made.
    fn complete(self, options: &DoctorOptions) -> Vec<Check> {
        let count = if options.compile_only { COMPILE_CHECKS } else { CHECKS.len() };
        let outcome =
            |(id, _): &(&'static str, _)| match self.0.iter().find(|check| check.id == *id) {
                Some(check) if options.strict && check.status == Status::Warn => {
                    Check { status: Status::Fail, ..check.clone() }
                }
                Some(check) => check.clone(),
                None => {
                    let cause = self.blocker(id).or(self
                        .0
                        .iter()
                        .find(|c| c.status == Status::Fail)
                        .map(|c| c.id));
                    Check::plain(
                        id,
                        Status::Skip,
                        format!("{} failed", cause.unwrap_or("an earlier check")),
                    )
                }
            };
        CHECKS[..count].iter().map(outcome).collect()
    }
}

fn coverage(targets: &[Target], device: &Device) -> Option<Coverage> {
    let arch = device.arch.filter(|_| !targets.is_empty())?;
    let target = Target::chosen_for(targets, arch.capability());
    let runs = match target {
        Some(Target { ptx: false, .. }) => Execution::Native,
        Some(Target { ptx: true, .. }) => Execution::Jit,
        None => Execution::NoKernelImage,
    };
    Some(Coverage { ordinal: device.ordinal, name: device.name.clone(), arch, runs, target })
}

pub(crate) fn examine(
    system: &System,
    query: &Query<'_>,
    options: &DoctorOptions,
) -> Result<Report> {
    let system = &System { cache: system.cache.disabled(), ..system.clone() };
    let tools = &query.access.tools;
    let wanted = Wanted::new(system, options.targets.clone(), query.recording.clone())?;
    let recorded = match &query.recording {
        Some(recording) => Some(recording.inventory(system, &Selector::default())?.devices),
        None => None,
    };

    let (mut checks, mut gpu_checks) = (Checks::default(), Checks::default());
    let has_room = checks.add(toolchain::temp_dir(system, options.compile_only));
    let names_native = wanted.list.is_some() && wanted.needs_devices() && recorded.is_none();
    let wants_gpu = has_room && (!options.compile_only || names_native);
    let (machine, nvcc) = parallel::both(
        || {
            wants_gpu
                .then(|| {
                    gpu::examine_driver(
                        system,
                        query.access,
                        &query.selector.with_arch(None),
                        &mut gpu_checks,
                    )
                })
                .flatten()
        },
        || has_room.then(|| toolchain::examine(system, tools, &mut checks)).flatten(),
    );
    let gpu_fault = gpu_checks.0.iter().find(|check| check.status == Status::Fail).cloned();
    checks.0.append(&mut gpu_checks.0);

    let live = machine.as_ref().map(|machine| machine.devices.as_slice()).unwrap_or_default();
    let known = recorded.as_deref().unwrap_or(live);
    let mut targets = Vec::new();
    if let Some(nvcc) = &nvcc {
        let is_current = machine
            .as_ref()
            .is_some_and(|machine| checks.add(gpu::version(system, tools, nvcc, machine)));
        let launches = is_current && !live.is_empty() && !options.compile_only;
        if let Some(fault) = gpu_fault.filter(|_| names_native) {
            // Where the GPU checks are left out, this is the one place to say why `native` fails.
            checks.0.extend(options.compile_only.then_some(Check { id: "targets", ..fault }));
        } else {
            let builder = build::Builder { system, tools, nvcc };
            let may_build = checks.add(builder.targets(&wanted, known, &mut targets));
            let ptx = launches.then(|| gpu::ptx_target(nvcc)).flatten();
            if let Some(program) =
                may_build.then(|| builder.build(&targets, ptx, &mut checks)).flatten()
                && let Some(machine) = machine.as_ref().filter(|_| launches)
            {
                gpu::launch(system, machine, &program, (&targets, ptx), &mut checks);
            }
        }
    }
    system.cancel.check()?;

    let checks = checks.complete(options);
    let as_warning = |check: &Check| {
        let code = check.code.filter(|_| check.status == Status::Warn)?;
        Some(Warning { code, message: check.message.clone(), fix: check.fix.clone() })
    };
    let covered = if live.is_empty() { known } else { live };
    Ok(Report {
        ok: checks.iter().all(|check| matches!(check.status, Status::Pass | Status::Warn)),
        warnings: checks.iter().filter_map(as_warning).collect(),
        toolkit: nvcc
            .map(|nvcc| crate::Toolkit { selected: true, ..toolkit::describe(system, &nvcc) }),
        devices: covered.iter().filter_map(|device| coverage(&targets, device)).collect(),
        context: markdown::Context::of(&system.env),
        checks,
        targets,
    })
}
