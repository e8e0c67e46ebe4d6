//! The checks that need a GPU: the driver, the devices, and kernels that run.

use super::{
    Checks,
    change::Change,
    remedy::Remedies,
    report::{Check, Status},
};
use crate::{
    Api, Code, Device, Error, Source, Target, Variant, Version,
    base::{error::Result, text::join},
    compile::{built_in::Program, test_kernel::EXPECTED_SUM},
    exec::{
        protocol::Reply,
        records::{Failure, LaunchRecord, Record},
        run::run,
    },
    gpus::{
        Access, Via, failure,
        live::{Listing, Prober},
        select::Selector,
    },
    host::system::System,
    toolkit::{Choice, nvcc::Nvcc},
};

/// A driver that starts, and the devices to be checked.
pub(super) struct Machine {
    reply: Reply,
    api_version: Option<Version>,
    pub devices: Vec<Device>,
}

/// Prefers the prebuilt probe, so that a broken toolkit does not hide the driver's state.
fn ask_driver(system: &System, access: &Access) -> Result<Reply> {
    let through = |via| Prober::for_inventory(system, &access.through(via));
    let prober = through(Via::Driver).or_else(|_| through(Via::Auto))?;
    run(system, &prober.program, &["cuda".into()])
}

/// The change of variables that may cure `fault`.
fn possible_cure(system: &System, reply: &Reply, fault: &Error) -> Option<Change> {
    match fault.code() {
        Code::DevicesHidden => Some(Change(vec![("CUDA_VISIBLE_DEVICES", None)])),
        Code::StubDriver | Code::DriverMismatch | Code::ForwardCompatUnsupported => {
            let library = reply.driver()?.library.as_deref()?;
            let other_dirs = failure::path_without(&system.env, library)?;
            Some(Change(vec![("LD_LIBRARY_PATH", Some(other_dirs))]))
        }
        _ => None,
    }
}

/// The failed check for `fault`, with what came of trying its possible cure.
fn with_trial(
    system: &System,
    access: &Access,
    reply: &Reply,
    id: &'static str,
    fault: &Error,
) -> Check {
    let check = Check::fail(id, fault);
    let Some(change) = possible_cure(system, reply, fault) else { return check };
    let changed = change.applied_to(system);
    match ask_driver(&changed, access)
        .and_then(|reply| Listing::of(&changed, &reply, Source::Driver))
    {
        Ok(listing) => {
            check.proven(change.to_string(), format!("CUDA then lists {}", count(&listing.devices)))
        }
        Err(next) if check.fix == Some(change.to_string()) => {
            Check { tried: Some(format!("that alone is not enough: {}", next.message())), ..check }
        }
        Err(_) => check,
    }
}

fn count(devices: &[Device]) -> String {
    format!("{} GPU{}", devices.len(), if devices.len() == 1 { "" } else { "s" })
}

/// Whether the driver itself works, so that `fault` belongs to the check of the devices.
fn is_about_devices(reply: &Reply, fault: &Error) -> bool {
    use Code::{AmbiguousGpu, DevicesHidden, NoDevice, NoMatchingDevice};
    matches!(fault.code(), NoDevice | DevicesHidden | NoMatchingDevice | AmbiguousGpu)
        || reply.records.iter().any(|record| matches!(record, Record::CudaDevice(_)))
}

/// Makes the checks `driver` and `devices`. `None` if the driver does not start.
pub(super) fn examine_driver(
    system: &System,
    access: &Access,
    selector: &Selector,
    checks: &mut Checks,
) -> Option<Machine> {
    let reply = match ask_driver(system, access) {
        Ok(reply) => reply,
        Err(fault) => {
            checks.add(Check::fail("driver", &fault));
            return None;
        }
    };
    let devices =
        Listing::of(system, &reply, Source::Driver).and_then(|all| all.readable(system, selector));
    if let Err(fault) = &devices
        && !is_about_devices(&reply, fault)
    {
        checks.add(with_trial(system, access, &reply, "driver", fault));
        return None;
    }
    let driver = reply.driver().cloned().unwrap_or_default();
    checks.add(Check::pass("driver", driver.library.unwrap_or_else(|| "the library loads".into())));
    checks.add(match &devices {
        Ok(devices) => Check::pass("devices", count(devices)),
        Err(fault) => with_trial(system, access, &reply, "devices", fault),
    });
    let api_version = driver.api_version.and_then(Version::from_encoded);
    Some(Machine { reply, api_version, devices: devices.unwrap_or_default() })
}

/// The check `driver-version`.
pub(super) fn version(system: &System, tools: &Choice, nvcc: &Nvcc, machine: &Machine) -> Check {
    let toolkit = nvcc.facts.version.release();
    let Some(driver) = machine.api_version else {
        let error =
            Error::new(Code::DriverUnusable, "the driver does not say which CUDA version it has");
        return Check::fail("driver-version", &error.with_fix("reinstall the driver"));
    };
    if driver.major >= toolkit.major {
        return Check::pass(
            "driver-version",
            format!("a driver for CUDA {driver} runs programs built with {toolkit}"),
        );
    }
    let check =
        Check::fail("driver-version", &failure::driver_too_old(Some(driver), Some(toolkit)));
    let remedies = Remedies {
        system,
        tools,
        candidate: Some(&nvcc.caller.candidate),
        release: None,
        targets: &[],
    };
    remedies
        .another_toolkit(&check, |other| other.facts.version.major <= driver.major)
        .unwrap_or(check)
}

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

/// Runs the test program on each device, and makes the checks `kernel` and `ptx-jit`.
pub(super) fn launch(
    system: &System,
    machine: &Machine,
    program: &Program,
    targets: &[Target],
    ptx: Option<Target>,
    checks: &mut Checks,
) {
    let ordinals: Vec<_> =
        machine.devices.iter().filter_map(|device| Some(device.ordinal?.to_string())).collect();
    let reply = match run(system, program, &ordinals) {
        Ok(reply) => reply,
        Err(fault) => {
            checks.add(Check::fail("kernel", &fault));
            return;
        }
    };
    let outcomes = |from_ptx: bool, targets: &[Target]| {
        let mut outcomes = Vec::new();
        for device in &machine.devices {
            let launch = find_launch(&reply, device, from_ptx);
            outcomes.push((device, judge(system, machine, device, &launch, targets)));
        }
        outcomes
    };
    if checks.add(verdict("kernel", &outcomes(false, targets), "the result is right")) {
        let check = verdict("ptx-jit", &outcomes(true, ptx.as_slice()), "the driver compiles PTX");
        // The targets themselves have just been seen to run.
        checks.add(if check.status == Status::Fail { check.softened() } else { check });
    }
}
