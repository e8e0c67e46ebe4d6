//! Turns a failed CUDA call into an error that names the cause.

use crate::{
    Api, Code, CudaFailure, Error, Version,
    base::text::quote,
    exec::{
        machine,
        protocol::Reply,
        records::{Failure, Record},
    },
    host::env::Env,
};
use std::path::Path;

/// The code for a status, as far as the number alone tells.
pub(crate) fn code_of(api: Api, number: i32) -> Option<Code> {
    Some(match (api, number) {
        (Api::Nvml, 9) => Code::NoDriver,
        (Api::Nvml, 18) => Code::DriverMismatch,
        (Api::Nvml, _) => return None,
        (_, 2) => Code::OutOfMemory,
        (_, 34) => Code::StubDriver,
        (Api::Runtime, 35) | (_, 36) => Code::DriverTooOld,
        (_, 46) => Code::DeviceBusy,
        (_, 100) => Code::NoDevice,
        (_, 101) => Code::NoMatchingDevice,
        (_, 209) => Code::NoKernelImage,
        (_, 222) => Code::PtxTooNew,
        (_, 802 | 919) => Code::FabricNotReady,
        (_, 803) => Code::DriverMismatch,
        (_, 804) => Code::ForwardCompatUnsupported,
        (_, 999) => Code::DriverUnusable,
        _ => return None,
    })
}

/// `LD_LIBRARY_PATH` without the directory that `library` was loaded from, if it was in there.
pub(crate) fn path_without(env: &Env, library: &str) -> Option<std::ffi::OsString> {
    let dirs = env.paths("LD_LIBRARY_PATH");
    let dir = Path::new(library).parent().filter(|dir| dirs.iter().any(|listed| listed == dir))?;
    std::env::join_paths(dirs.iter().filter(|listed| *listed != dir)).ok()
}

pub(crate) fn runtime_version(reply: &Reply) -> Option<Version> {
    reply.records.iter().find_map(|record| match record {
        Record::Runtime { version } => Version::from_encoded(*version),
        _ => None,
    })
}

pub(crate) fn driver_too_old(driver: Option<Version>, runtime: Option<Version>) -> Error {
    let message = match driver.zip(runtime).filter(|(driver, runtime)| *driver < runtime.release())
    {
        Some((driver, runtime)) => {
            format!("the driver supports CUDA {driver}, but the toolkit is {}", runtime.release())
        }
        None => "the driver lacks something that the runtime needs".to_owned(),
    };
    Error::new(Code::DriverTooOld, message)
        .with_fix("update the driver, or use a toolkit of the driver's major version")
}

/// The error for a driver that starts and lists nothing.
pub(crate) fn no_devices(env: &Env, reply: &Reply) -> Error {
    let visible = reply.driver().and_then(|driver| driver.visible_devices.as_ref());
    let none_driven = machine::driven_gpus(env).is_some_and(|gpus| gpus.is_empty());
    match visible.filter(|_| !none_driven) {
        Some(list) => {
            Error::new(Code::DevicesHidden, format!("CUDA_VISIBLE_DEVICES={} hides every GPU", quote(list)))
                .with_fix("unset CUDA_VISIBLE_DEVICES")
        }
        None => Error::new(Code::NoDevice, "the driver sees no GPU").with_fix(
            "ask your scheduler or container runtime for one; `cuprobe devices --via os` shows the bus",
        ),
    }
}

fn missing(failure: &Failure) -> Option<Error> {
    let Failure { api, call, .. } = failure;
    let error = match (failure.status, api) {
        (Failure::NO_LIBRARY, Api::Nvml) => {
            Error::new(Code::LibraryMissing, format!("{call} cannot be loaded")).with_fix(
                "install the driver's utilities; in a container, enable the `utility` capability",
            )
        }
        (Failure::NO_LIBRARY, _) => Error::new(
            Code::NoDriver,
            format!("there is no NVIDIA driver: {call} cannot be loaded"),
        )
        .with_fix("install the driver, or start the container with GPUs (docker run --gpus all)"),
        (Failure::NO_ENTRY_POINT, _) => {
            Error::new(Code::LibraryMissing, format!("the {api} library has no {call}"))
                .with_fix("update the driver")
        }
        _ => return None,
    };
    Some(error.with_evidence(failure.detail.clone().unwrap_or_default()))
}

pub(crate) fn explain(env: &Env, reply: &Reply, failure: &Failure) -> Error {
    if let Some(error) = missing(failure) {
        return error;
    }
    let cuda = CudaFailure::new(failure.api, &failure.call, failure.status);
    let driver = reply.driver().cloned().unwrap_or_default();
    let library = driver.library.as_deref().unwrap_or("the driver library");
    let unlist =
        path_without(env, library).map(|rest| format!("export LD_LIBRARY_PATH={}", quote(rest)));
    let at_start = failure.device.is_none();
    let code = match code_of(failure.api, failure.status) {
        // A malformed list such as `0,0` fails the start with "invalid device".
        Some(Code::NoMatchingDevice) if at_start && driver.visible_devices.is_some() => {
            Code::NoDevice
        }
        Some(Code::NoMatchingDevice) | None if at_start => Code::DriverUnusable,
        code => code.unwrap_or(Code::ProbeFailed),
    };
    let gpu = match (failure.device, failure.api) {
        (Some(index), Api::Nvml) => format!("NVML's GPU {index}"),
        (Some(ordinal), _) => format!("device {ordinal}"),
        (None, _) => "the GPU".to_owned(),
    };
    let said = |cause: String, fix: &str| Error::new(code, cause).with_fix(fix);
    let cause = match code {
        Code::NoDevice => no_devices(env, reply),
        Code::DriverTooOld => driver_too_old(
            driver.api_version.and_then(Version::from_encoded),
            runtime_version(reply),
        ),
        Code::NoDriver => {
            said("the NVIDIA kernel module is not loaded".into(), "sudo modprobe nvidia")
        }
        Code::StubDriver => said(
            format!("{library} is the toolkit's stub, not a driver"),
            unlist.as_deref().unwrap_or("remove that file or link, then run ldconfig"),
        ),
        Code::DriverMismatch => said(
            format!("{library} does not match the kernel module"),
            unlist
                .as_deref()
                .filter(|_| library.contains("compat"))
                .unwrap_or("reboot, so that the module of the installed driver is loaded"),
        ),
        Code::ForwardCompatUnsupported => said(
            format!("{library} is a compatibility driver, which this GPU does not allow"),
            unlist
                .as_deref()
                .unwrap_or("remove the cuda-compat package, or update the host's driver"),
        ),
        Code::FabricNotReady => said(
            "the NVLink fabric is not up".into(),
            "install the fabric manager of the driver's exact version, then: \
             sudo systemctl restart nvidia-fabricmanager",
        ),
        Code::DriverUnusable if !at_start => said(
            format!("{gpu} does not answer"),
            "look for Xid errors in dmesg; it may need a reset",
        ),
        Code::DriverUnusable => said(
            "the driver is installed but does not start".into(),
            "sudo rmmod nvidia_uvm; sudo modprobe nvidia_uvm && sudo nvidia-modprobe -u -c 0",
        ),
        Code::DeviceBusy => {
            said(format!("{gpu} is reserved"), "wait for the process that nvidia-smi shows on it")
        }
        Code::OutOfMemory => {
            said(format!("{gpu} is full"), "wait for the processes that nvidia-smi shows on it")
        }
        Code::NoKernelImage => {
            said(format!("no target that was built runs on {gpu}"), "add its arch to the targets")
        }
        Code::PtxTooNew => said(
            "the driver cannot compile this toolkit's PTX".into(),
            "build machine code for each GPU, or update the driver",
        ),
        _ => said(format!("{gpu} could not be queried"), "run `cuprobe doctor` to check each part"),
    };
    let error = Error::new(cause.code(), format!("{}: {cuda}", cause.message()));
    error.with_fix(cause.fix().unwrap_or_default()).with_cuda(cuda)
}

/// The error for a call that an author's probe checked. `detail` is its file and line.
pub(crate) fn in_probe(env: &Env, failure: &Failure) -> Error {
    let place = failure.detail.as_deref().unwrap_or("the probe");
    let cuda = CudaFailure::new(failure.api, &failure.call, failure.status);
    let known = code_of(failure.api, failure.status).filter(|code| *code != Code::OutOfMemory);
    let general = known.map(|_| explain(env, &Reply::default(), failure));
    let fix = format!("`cuprobe explain {}` says more", failure.status);
    Error::new(Code::ProbeFailed, format!("{place}: {cuda}"))
        .with_fix(general.as_ref().and_then(Error::fix).unwrap_or(&fix))
        .with_cuda(cuda)
}
