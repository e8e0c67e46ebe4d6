//! The checks that ask the driver: `driver`, `driver-version` and `devices`.

use super::{
    Checks,
    diagnoser::{Diagnoser, change::Change, env_settings},
    report::Check,
};
use crate::{
    Code, Device, Error, Source, Version,
    base::error::Result,
    exec::{protocol::Reply, records::Record, run::run},
    gpus::{
        Access, Via, failure,
        live::{Listing, Prober},
        select::Selector,
    },
    host::system::System,
    toolkit::nvcc::Nvcc,
};

/// A driver that starts, and the devices to be checked.
pub(super) struct Machine {
    pub reply: Reply,
    pub api_version: Option<Version>,
    pub devices: Vec<Device>,
}

/// Prefers the prebuilt probe, so that a broken toolkit does not hide the driver's state.
fn ask_driver(system: &System, access: &Access) -> Result<Reply> {
    let through = |via| Prober::for_inventory(system, &access.through(via));
    let prober = through(Via::Driver).or_else(|_| through(Via::Auto))?;
    run(system, &prober.program, &["cuda".into()])
}

/// The removals that may fix a fault of the driver or of a launch. Only the variables of CUDA and
/// of the loader bear on those.
pub(super) fn removals(system: &System) -> Vec<Change> {
    let mut settings = env_settings::likely(&system.env);
    settings.retain(|it| it.variable().starts_with("CUDA_") || it.variable().starts_with("LD_"));
    let mut changes: Vec<_> = settings.iter().map(|it| it.removal(&system.env)).collect();
    changes.dedup();
    changes
}

/// Whether trying again could only take long, or pass by chance.
pub(super) fn is_passing_or_slow(code: Code) -> bool {
    matches!(code, Code::Timeout | Code::DeviceBusy | Code::OutOfMemory)
}

/// The changes of variables that may fix `fault`, the likeliest first.
fn possible_fixes(system: &System, reply: &Reply, fault: &Error) -> Vec<Change> {
    let likeliest = match fault.code() {
        Code::DevicesHidden => Some(Change::default().set("CUDA_VISIBLE_DEVICES", "")),
        Code::NoMatchingDevice | Code::AmbiguousGpu => return Vec::new(),
        Code::StubDriver | Code::DriverMismatch | Code::ForwardCompatUnsupported => {
            let library = reply.driver().and_then(|driver| driver.library.as_deref());
            let other_dirs = library.and_then(|it| failure::path_without(&system.env, it));
            other_dirs.map(|dirs| Change::default().set("LD_LIBRARY_PATH", dirs))
        }
        _ => None,
    };
    // Through a launcher, each trial would be a job.
    let is_cheap = system.launcher.is_none() && !is_passing_or_slow(fault.code());
    likeliest.into_iter().chain(if is_cheap { removals(system) } else { Vec::new() }).collect()
}

/// The failed check for `fault`, with what came of trying its possible fixes.
fn with_trial(
    system: &System,
    access: &Access,
    reply: &Reply,
    id: &'static str,
    fault: &Error,
) -> Check {
    let mut check = Check::fail(id, fault);
    for change in possible_fixes(system, reply, fault) {
        let changed = change.applied_to_system(system);
        let reply = ask_driver(&changed, access);
        match reply.and_then(|reply| Listing::of(&changed, &reply, Source::Driver)) {
            Ok(listing) => {
                let tried = format!("CUDA then lists {}", count(&listing.devices));
                return check.proven(change.to_string(), tried);
            }
            Err(next) if check.fix == Some(change.to_string()) => {
                check.tried = Some(format!("that alone is not enough: {}", next.message()));
            }
            Err(_) => {}
        }
    }
    check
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
pub(super) fn version(diagnoser: &Diagnoser<'_>, nvcc: &Nvcc) -> Check {
    let toolkit = nvcc.facts.version.release();
    let Some(driver) = diagnoser.driver else {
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
    diagnoser.for_toolchain("driver-version", &failure::driver_too_old(Some(driver), Some(toolkit)))
}
