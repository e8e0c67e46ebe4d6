//! The checks that need a GPU: the driver, the devices, and kernels that run.

use super::{
    Checks,
    remedy::{Change, Remedies},
    report::{Check, Status},
};
use crate::{
    Api, Code, Device, Error, Source, Target, Variant, Version,
    base::{error::Result, text::join},
    compile::{built_in::Program, test_kernel::EXPECTED_SUM},
    exec::{
        protocol::Reply,
        records::{Failure, Launch, Record},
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

/// Tries the change of variables that may cure `fault`.
fn with_trial(
    system: &System,
    access: &Access,
    reply: &Reply,
    id: &'static str,
    fault: &Error,
) -> Check {
    let check = Check::fail(id, fault);
    let library = reply.driver().and_then(|driver| driver.library.as_deref());
    let change = match fault.code() {
        Code::DevicesHidden => Some(("CUDA_VISIBLE_DEVICES", None)),
        Code::StubDriver | Code::DriverMismatch | Code::ForwardCompatUnsupported => {
            let rest = library.and_then(|library| failure::path_without(&system.env, library));
            rest.map(|rest| ("LD_LIBRARY_PATH", Some(rest)))
        }
        _ => None,
    };
    let Some(change) = change.map(|change| Change(vec![change])) else { return check };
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

pub(super) fn examine_driver(
    system: &System,
    access: &Access,
    selector: &Selector,
    checks: &mut Checks,
) -> Option<Machine> {
    let reply = ask_driver(system, access)
        .map_err(|fault| checks.add(Check::fail("driver", &fault)))
        .ok()?;
    let devices =
        Listing::of(system, &reply, Source::Driver).and_then(|all| all.readable(system, selector));
    let is_about_devices = |fault: &Error| {
        matches!(
            fault.code(),
            Code::NoDevice | Code::DevicesHidden | Code::NoMatchingDevice | Code::AmbiguousGpu
        ) || reply.records.iter().any(|record| matches!(record, Record::CudaDevice(_)))
    };
    if let Some(fault) = devices.as_ref().err().filter(|fault| !is_about_devices(fault)) {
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
    launch: &Launch,
    targets: &[Target],
) -> Result<i64> {
    if let Some((call, status)) = launch.call.clone().zip(launch.status) {
        let failure =
            Failure { api: Api::Runtime, call, status, detail: None, device: device.ordinal };
        let error = failure::explain(&system.env, &machine.reply, &failure);
        return Err(match device.arch.filter(|_| error.code() == Code::NoKernelImage) {
            Some(own) => error
                .with_evidence(format!(
                    "the targets are {}, and it is {}",
                    join(targets, " "),
                    device.label()
                ))
                .with_fix(format!("add {own} to the targets")),
            None => error,
        });
    }
    let wrong = |what: String| {
        Error::new(Code::ProbeFailed, format!("the kernel ran on {}, but {what}", device.label()))
    };
    match (launch.sum, launch.arch) {
        (Some(EXPECTED_SUM), Some(arch))
            if targets.iter().any(|t| i64::from(t.arch.macro_value()) == arch) =>
        {
            Ok(arch)
        }
        (Some(EXPECTED_SUM), Some(arch)) => Err(wrong(format!(
            "it was built for __CUDA_ARCH__ {arch}, which is none of {}",
            join(targets, " ")
        ))
        .with_fix("look for a wrapper or a variable that changes nvcc's targets")),
        _ => Err(wrong("its result is wrong".into())
            .with_fix("look for Xid and ECC errors in dmesg and nvidia-smi -q")),
    }
}

/// One check over all devices. It names the first fault, and says which devices are fine.
fn verdict(id: &'static str, outcomes: &[(&Device, Result<i64>)], success: &str) -> Check {
    let passed = outcomes.iter().filter_map(|(device, outcome)| {
        Some(format!("{} (__CUDA_ARCH__ {})", device.ordinal?, outcome.as_ref().ok()?))
    });
    let passed = Some(join(passed, ", "))
        .filter(|list| !list.is_empty())
        .map(|list| format!("{success} on device {list}"));
    let mut faults = outcomes.iter().filter_map(|(_, outcome)| outcome.as_ref().err());
    match faults.next() {
        None => Check::pass(id, passed.unwrap_or_default()),
        Some(first) => {
            let rest = faults.map(|fault| fault.message().to_owned()).chain(passed);
            Check::fail(id, &first.clone().with_evidence(join(rest, "\n")))
        }
    }
}

pub(super) fn launch(
    system: &System,
    machine: &Machine,
    program: &Program,
    (targets, ptx): (&[Target], Option<Target>),
    checks: &mut Checks,
) {
    let ordinals: Vec<_> =
        machine.devices.iter().filter_map(|device| Some(device.ordinal?.to_string())).collect();
    let Ok(reply) =
        run(system, program, &ordinals).map_err(|fault| checks.add(Check::fail("kernel", &fault)))
    else {
        return;
    };
    let outcomes = |from_ptx: bool, targets: &[Target]| -> Vec<_> {
        let outcome = |device: &Device| {
            let launch = reply.records.iter().find_map(|record| match record {
                Record::Launch(launch)
                    if (Some(launch.ordinal), launch.from_ptx) == (device.ordinal, from_ptx) =>
                {
                    Some(launch)
                }
                _ => None,
            });
            judge(system, machine, device, &launch.cloned().unwrap_or_default(), targets)
        };
        machine.devices.iter().map(|device| (device, outcome(device))).collect()
    };
    if checks.add(verdict("kernel", &outcomes(false, targets), "the result is right")) {
        let check = verdict("ptx-jit", &outcomes(true, ptx.as_slice()), "the driver compiles PTX");
        // The targets themselves have just been seen to run.
        checks.add(if check.status == Status::Fail { check.softened() } else { check });
    }
}
