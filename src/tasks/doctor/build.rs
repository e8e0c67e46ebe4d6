//! The checks that build: targets, compile and link.

use super::{
    Checks,
    diagnoser::{Diagnoser, change::Change, experiments::Experiment, named},
    report::Check,
    setup::{Failure, Outcome, Setup},
};
use crate::{
    Code, Device, Error, Target,
    base::{error::Result, text::join},
    compile::{
        built_in::Program,
        dryrun::planned_archs,
        test_kernel::{TestKernel, default_target},
    },
    host::system::System,
    plan::wanted::{self, Wanted},
    toolkit::{diagnose, flags, nvcc::Nvcc},
};

/// Compares nvcc's plan with and without the injected flags that name targets.
fn override_of(system: &System, nvcc: &Nvcc, targets: &[Target]) -> Result<Option<Check>> {
    let cleaning = Change::without_flags(&system.env, flags::TARGET_OPTIONS);
    let Some(first) = targets.first() else { return Ok(None) };
    if cleaning.is_empty() {
        return Ok(None);
    }
    let clean = cleaning.applied_to_system(system);
    // An appended -arch replaces the user's own -arch, and any is added to their -gencode.
    let forms = [
        vec![format!("-arch={}", first.arch)],
        targets.iter().map(|target| target.gencode()).collect(),
    ];
    for args in forms {
        let (with, without) =
            (planned_archs(system, nvcc, &args)?, planned_archs(&clean, nvcc, &args)?);
        let Some(without) = without.filter(|without| Some(without) != with.as_ref()) else {
            continue;
        };
        let with = with.unwrap_or_else(|| "nothing".into());
        let is_kept = without.split(',').all(|arch| with.split(',').any(|other| other == arch));
        let message = format!("a flag in {} changes the targets of every build", cleaning.names());
        let error = Error::new(Code::FlagsOverride, message)
            .with_evidence(format!("nvcc {} builds for {with}", args.join(" ")));
        let check = Check::fail("targets", &error)
            .proven(cleaning.to_string(), format!("without it, nvcc builds for {without}"));
        return Ok(Some(if is_kept { check.softened() } else { check }));
    }
    Ok(None)
}

/// The check `targets`, and the targets, which are given even if the toolkit lacks one.
pub(super) fn targets(
    diagnoser: &Diagnoser<'_>,
    nvcc: &Nvcc,
    wanted: &Wanted,
    devices: &[Device],
) -> (Check, Vec<Target>) {
    let mut targets = Vec::new();
    let check = match try_targets(&diagnoser.setup.system, nvcc, wanted, devices, &mut targets) {
        Ok(check) => check,
        Err(fault) => {
            let diagnoser = Diagnoser { targets: &targets, ..*diagnoser };
            shortened_list(&diagnoser, wanted, devices, &fault)
                .unwrap_or_else(|| diagnoser.for_toolchain("targets", &fault))
        }
    };
    (check, targets)
}

/// The check for a variable that lists an arch which the toolkit has dropped and no GPU needs.
fn shortened_list(
    diagnoser: &Diagnoser<'_>,
    wanted: &Wanted,
    devices: &[Device],
    fault: &Error,
) -> Option<Check> {
    let variable = wanted.origin();
    let change = named::without_dropped_archs(diagnoser.setup, variable)?;
    // With no GPU and no arch left, the list was the only word on what to build for.
    let has_rest = change.applied_to_system(&diagnoser.setup.system).env.get(variable).is_some();
    if fault.code() != Code::ArchUnsupported || (devices.is_empty() && !has_rest) {
        return None;
    }
    let step = |setup: &Setup| -> Outcome {
        let wanted = Wanted::new(&setup.system, None, wanted.recording.clone())?;
        let mut targets = Vec::new();
        try_targets(&setup.system, setup.nvcc()?, &wanted, devices, &mut targets)?;
        check_coverage(&targets, devices)?;
        Diagnoser { targets: &targets, ..*diagnoser }.builds_test_kernel(setup)
    };
    let failure = Failure::from(fault.clone().about(variable)).with_hint(change);
    Some(diagnoser.judge("targets", Err(failure), &step))
}

fn check_coverage(targets: &[Target], devices: &[Device]) -> Result<()> {
    let is_left_out = |device: &&Device| {
        device.compute_capability.is_some_and(|own| Target::chosen_for(targets, own).is_none())
    };
    let Some(device) = devices.iter().find(is_left_out) else { return Ok(()) };
    let message = format!("{} runs none of {}", device.label(), join(targets, " "));
    Err(Error::new(Code::NoKernelImage, message).with_fix("add its arch to the targets"))
}

fn try_targets(
    system: &System,
    nvcc: &Nvcc,
    wanted: &Wanted,
    devices: &[Device],
    targets: &mut Vec<Target>,
) -> Result<Check> {
    // A warning from here on is this check's finding.
    let system = &System { reporter: system.reporter.apart(), ..system.clone() };
    let mut origin = wanted.origin();
    *targets = wanted.targets(system, &nvcc.facts.targets, devices)?;
    if targets.is_empty() {
        targets.extend(default_target(nvcc));
        origin = "the default";
    }
    *targets = wanted::check(nvcc, targets)?;
    wanted::check_together(targets)?;
    let listed = join(targets.iter(), " ");

    // A recorded GPU cannot be launched on, so the kernel's check will not find this.
    if wanted.recording.is_some() {
        check_coverage(targets, devices)?;
    }
    if let Some(check) = override_of(system, nvcc, targets)? {
        return Ok(check);
    }
    Ok(match system.take_warnings().into_iter().next() {
        Some(toolkit_too_old) => Check::warn("targets", toolkit_too_old),
        None => Check::pass("targets", format!("{listed}, from {origin}")),
    })
}

fn link(
    diagnoser: &Diagnoser<'_>,
    nvcc: &Nvcc,
    build: &TestKernel<'_>,
) -> (Check, Option<Program>) {
    let fault = match build.link(None) {
        Ok(program) => {
            return (Check::pass("link", "the program links with the runtime"), Some(program));
        }
        Err(fault) => fault,
    };
    if let Some(flag) = nvcc.missing_library_flag()
        && let Ok(program) = build.link(Some(flag))
    {
        let dir = nvcc.library_dir().unwrap_or_default();
        let message = format!("nvcc cannot link by itself: it does not look in {}", dir.display());
        let error = Error::new(Code::ToolkitLayout, message)
            .with_evidence(fault.evidence().unwrap_or_default());
        let flag = format!("-L{}", flags::word(&dir));
        let change = Change::default().adding_flag(&diagnoser.setup.system.env, &flag);
        let fix = change.to_string();
        let passed = Experiment::new(change, "with the -L that link needs".into());
        diagnoser.setup.proven.add(passed.showing(Code::ToolkitLayout, error.message().into()));
        return (
            Check::fail("link", &error).worked_around().proven(fix, "with that -L, it links"),
            Some(program),
        );
    }
    (diagnoser.for_toolchain("link", &fault), None)
}

/// Makes the checks `compile` and `link`, and gives the program.
pub(super) fn test_kernel(
    diagnoser: &Diagnoser<'_>,
    nvcc: &Nvcc,
    ptx: Option<Target>,
    checks: &mut Checks,
) -> Option<Program> {
    let build = match TestKernel::compile(&diagnoser.setup.system, nvcc, diagnoser.targets, ptx) {
        Ok(build) => build,
        Err(fault) => {
            checks.add(diagnoser.for_toolchain("compile", &fault));
            return None;
        }
    };
    // Parts of two releases can get through one small kernel and fail on the next.
    checks.add(match diagnose::mixed(nvcc, &diagnose::declared_parts(nvcc)) {
        Some(mixed) => diagnoser.for_toolchain("compile", &mixed).softened(),
        None => Check::pass("compile", "a kernel compiles for every target"),
    });
    let (check, program) = link(diagnoser, nvcc, &build);
    checks.add(check);
    program
}
