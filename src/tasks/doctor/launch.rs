//! The checks that run a kernel: `kernel` and `ptx-jit`.

use super::{
    Checks,
    gpu::{Machine, is_passing_or_slow, removals},
    report::{Check, Status},
};
use crate::{
    Api, Code, Device, Error, Target, Variant,
    base::{error::Result, text::join},
    compile::{built_in::Program, test_kernel::EXPECTED_SUM},
    exec::{
        protocol::Reply,
        records::{Failure, LaunchRecord, Record},
        run::run,
    },
    gpus::failure,
    host::system::System,
    toolkit::nvcc::Nvcc,
};

/// The oldest PTX that the toolkit writes, which every GPU that it supports can run.
pub(super) fn ptx_target(nvcc: &Nvcc) -> Option<Target> {
    let oldest = nvcc.facts.targets.iter().find(|arch| arch.variant() == Variant::Plain);
    oldest.map(|&arch| Target { arch, ptx: true })
}

/// Checks one launch against the targets that it was built for, and gives its `__CUDA_ARCH__`.
fn judge(
    system: &System,
    machine: &Machine,
    device: &Device,
    launch: &LaunchRecord,
    targets: &[Target],
) -> Result<i64> {
    if let Some(call) = launch.call.clone()
        && let Some(status) = launch.status
    {
        let failure =
            Failure { api: Api::Runtime, call, status, detail: None, device: device.ordinal };
        let error = failure::explain(&system.env, &machine.reply, &failure);
        if error.code() == Code::NoKernelImage
            && !system.env.is_on("CUDA_FORCE_PTX_JIT")
            && let Some(own) = device.arch
        {
            let seen =
                format!("the targets are {}, and it is {}", join(targets, " "), device.label());
            return Err(error.with_evidence(seen).with_fix(format!("add {own} to the targets")));
        }
        return Err(error);
    }
    let wrong = |what: &str| {
        Error::new(Code::ProbeFailed, format!("the kernel ran on {}, but {what}", device.label()))
    };
    let (Some(EXPECTED_SUM), Some(arch)) = (launch.sum, launch.arch) else {
        return Err(wrong("its result is wrong")
            .with_fix("look for Xid and ECC errors in dmesg and nvidia-smi -q"));
    };
    if !targets.iter().any(|target| i64::from(target.arch.macro_value()) == arch) {
        let targets = join(targets, " ");
        return Err(wrong(&format!(
            "it was built for __CUDA_ARCH__ {arch}, which is none of {targets}"
        ))
        .with_fix("look for a wrapper or a variable that changes nvcc's targets"));
    }
    Ok(arch)
}

/// One check over all devices. It names the first fault, and says which devices are fine.
fn verdict(id: &'static str, outcomes: &[(&Device, Result<i64>)], success: &str) -> Check {
    let (mut passed, mut faults) = (Vec::new(), Vec::new());
    for (device, outcome) in outcomes {
        match (outcome, device.ordinal) {
            (Ok(arch), Some(ordinal)) => passed.push(format!("{ordinal} (__CUDA_ARCH__ {arch})")),
            (Ok(_), None) => {}
            (Err(fault), _) => faults.push(fault),
        }
    }
    let summary = if passed.is_empty() {
        String::new()
    } else {
        format!("{success} on device {}", passed.join(", "))
    };
    let Some((&first, others)) = faults.split_first() else { return Check::pass(id, summary) };
    let others = join(others.iter().map(|fault| fault.message()), "\n");
    Check::fail(id, &first.clone().with_evidence(others).with_evidence(summary))
}

/// What the test program says of one launch. The record is empty if it says nothing.
fn find_launch(reply: &Reply, device: &Device, from_ptx: bool) -> LaunchRecord {
    for record in &reply.records {
        if let Record::Launch(launch) = record
            && Some(launch.ordinal) == device.ordinal
            && launch.from_ptx == from_ptx
        {
            return launch.clone();
        }
    }
    LaunchRecord::default()
}

/// The test program, and what it was built for.
pub(super) struct Launches<'a> {
    pub machine: &'a Machine,
    pub program: &'a Program,
    pub targets: &'a [Target],
    pub ptx: Option<Target>,
    /// Whether the user's plain build would run only as PTX.
    pub needs_jit: bool,
}

impl Launches<'_> {
    /// Runs the program on each device, and gives the checks `kernel` and `ptx-jit`.
    fn run(&self, system: &System) -> Result<[Check; 2]> {
        let Self { machine, program, targets, ptx, .. } = self;
        let ordinals =
            machine.devices.iter().filter_map(|device| Some(device.ordinal?.to_string()));
        let reply = run(system, program, &ordinals.collect::<Vec<_>>())?;
        let outcomes = |from_ptx: bool, targets: &[Target]| {
            let mut outcomes = Vec::new();
            for device in &machine.devices {
                let launch = find_launch(&reply, device, from_ptx);
                outcomes.push((device, judge(system, machine, device, &launch, targets)));
            }
            outcomes
        };
        Ok([
            verdict("kernel", &outcomes(false, targets), "the result is right"),
            verdict("ptx-jit", &outcomes(true, ptx.as_slice()), "the driver compiles PTX"),
        ])
    }

    /// The failed `check`, with the variable named without which it passes, if there is one.
    fn with_trial(&self, system: &System, check: Check) -> Check {
        if system.launcher.is_some() || check.code.is_some_and(is_passing_or_slow) {
            return check;
        }
        let passes = |again: &Check| again.id == check.id && again.status == Status::Pass;
        for change in removals(system) {
            if self.run(&change.applied_to_system(system)).is_ok_and(|all| all.iter().any(passes)) {
                return check.proven(change.to_string(), "it then passes");
            }
        }
        check
    }

    pub(super) fn check(&self, system: &System, checks: &mut Checks) {
        let [kernel, ptx_jit] = match self.run(system) {
            Ok(both) => both,
            Err(fault) => {
                checks.add(self.with_trial(system, Check::fail("kernel", &fault)));
                return;
            }
        };
        if kernel.status == Status::Fail {
            checks.add(self.with_trial(system, kernel));
            return;
        }
        checks.add(kernel);
        // The targets themselves have just been seen to run.
        checks.add(match ptx_jit.status {
            Status::Fail if self.needs_jit => self.with_trial(system, ptx_jit),
            Status::Fail => self.with_trial(system, ptx_jit).softened(),
            _ => ptx_jit,
        });
    }
}
