//! Proves that the toolchain works by building and running a real program, or finds out why not.

mod build;
mod change;
mod checks;
mod gpu;
mod markdown;
mod remedy;
pub(crate) mod report;
mod toolchain;

use crate::{
    ArchList, Target, Toolkit,
    base::error::Result,
    gpus::{Query, select::Selector},
    host::{parallel, system::System},
    plan::wanted::Wanted,
    toolkit::{self, nvcc::Nvcc},
};
use checks::Checks;
use gpu::Machine;
use report::{Check, Coverage, Report, Status};

/// What is checked, beyond which GPUs are in question.
pub(crate) struct DoctorOptions {
    /// The targets that `--arch` names.
    pub targets: Option<ArchList>,
    /// Whether the checks that need a GPU are left out.
    pub compile_only: bool,
    /// Whether a warning counts as a failure.
    pub strict: bool,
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

    let names_native = wanted.list.is_some() && wanted.needs_devices() && recorded.is_none();

    let mut checks = Checks::default();
    let mut found = Installation::default();
    if checks.add(toolchain::temp_dir(system, options.compile_only)) {
        let wants_gpu = !options.compile_only || names_native;
        found = examine_installation(system, query, wants_gpu, &mut checks);
    }
    let Installation { nvcc, machine, gpu_fault } = found;
    let live = machine.as_ref().map(|machine| machine.devices.as_slice()).unwrap_or_default();
    let known = recorded.as_deref().unwrap_or(live);

    let mut targets = Vec::new();
    if let Some(nvcc) = &nvcc {
        let mut launch_on = None;
        if let Some(machine) = &machine {
            let is_new_enough = checks.add(gpu::version(system, tools, nvcc, machine));
            if is_new_enough && !live.is_empty() && !options.compile_only {
                launch_on = Some(machine);
            }
        }
        let builder = build::BuildChecks { system, tools, nvcc };
        if names_native && let Some(fault) = gpu_fault {
            // Where the GPU checks are left out, this is the one place to say why `native` fails.
            if options.compile_only {
                checks.add(Check { id: "targets", ..fault });
            }
        } else if checks.add(builder.targets(&wanted, known, &mut targets)) {
            build_and_launch(&builder, &targets, launch_on, &mut checks);
        }
    }
    system.cancel.check()?;

    let checks = checks.complete(options);
    let covered = if live.is_empty() { known } else { live };
    Ok(Report {
        ok: checks.iter().all(|check| matches!(check.status, Status::Pass | Status::Warn)),
        warnings: checks.iter().filter_map(Check::to_warning).collect(),
        toolkit: nvcc.map(|nvcc| Toolkit { selected: true, ..toolkit::describe(system, &nvcc) }),
        devices: covered.iter().filter_map(|device| Coverage::of(device, &targets)).collect(),
        context: markdown::Context::of(&system.env),
        checks,
        targets,
    })
}

/// What the checks of the toolkit and of the driver found.
#[derive(Default)]
struct Installation {
    nvcc: Option<Nvcc>,
    machine: Option<Machine>,
    /// The check of the driver or the devices that failed.
    gpu_fault: Option<Check>,
}

/// Checks the toolkit and the driver side by side, since neither needs the other.
fn examine_installation(
    system: &System,
    query: &Query<'_>,
    wants_gpu: bool,
    checks: &mut Checks,
) -> Installation {
    let selector = query.selector.with_arch(None);
    let mut gpu_checks = Checks::default();
    let examine_driver = || {
        if !wants_gpu {
            return None;
        }
        gpu::examine_driver(system, query.access, &selector, &mut gpu_checks)
    };
    let examine_toolchain = || toolchain::examine(system, &query.access.tools, checks);
    let (machine, nvcc) = parallel::both(examine_driver, examine_toolchain);
    let gpu_fault = gpu_checks.first_failure().cloned();
    checks.add_all(gpu_checks);
    Installation { nvcc, machine, gpu_fault }
}

/// Builds the test kernel and, if there is a machine to run it on, runs it.
fn build_and_launch(
    builder: &build::BuildChecks<'_>,
    targets: &[Target],
    machine: Option<&Machine>,
    checks: &mut Checks,
) {
    let ptx = if machine.is_some() { gpu::ptx_target(builder.nvcc) } else { None };
    let Some(program) = builder.build(targets, ptx, checks) else { return };
    if let Some(machine) = machine {
        gpu::launch(builder.system, machine, &program, targets, ptx, checks);
    }
}
