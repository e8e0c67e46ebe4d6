//! Decides which GPUs a build is for.

use super::{
    config::{Fallback, PlanOptions},
    wanted::Wanted,
};
use crate::{
    Code, Device, Error, Source, Target, Variant, Warning,
    base::{error::Result, text::join},
    gpus::{
        Query, catalog,
        recording::Recording,
        select::{self, Selector},
    },
    host::system::System,
};

fn live_devices(system: &System, query: &Query<'_>, options: &PlanOptions) -> Result<Vec<Device>> {
    if options.is_cross {
        return Err(Error::new(
            Code::NoDevice,
            "this is a cross build, so the GPUs here say nothing of the target's",
        ));
    }
    query.devices(system, &query.selector.with_arch(None))
}

fn no_target(cause: &Error) -> Error {
    let fix = "set one of these:\n\
        CUPROBE_GPU=h100-sxm      a model from `cuprobe gpus`\n\
        CUPROBE_ARCH='80;90a'     targets alone, with no device facts\n\
        CUPROBE_SNAPSHOT=/a.json  a file from `cuprobe snapshot`";
    Error::new(
        cause.code(),
        format!("no target is named and no GPU gives one: {}", cause.message()),
    )
    .with_fix(fix)
}

/// The GPUs in question. It changes `wanted` if the fallback has to be used.
pub(super) fn candidates(
    system: &System,
    query: &Query<'_>,
    options: &PlanOptions,
    wanted: &mut Wanted,
) -> Result<Vec<Device>> {
    let selector = query.selector.with_arch(None);
    if query.recording.is_some() {
        return query.devices(system, &selector);
    }
    if options.compile_only && !wanted.needs_devices() && selector.device.is_none() {
        return Ok(Vec::new());
    }
    let cause = match live_devices(system, query, options) {
        Ok(devices) => return Ok(devices),
        Err(cause) if selector.device.is_some() || cause.code() == Code::Cancelled => {
            return Err(cause);
        }
        Err(cause) => cause,
    };
    if !wanted.needs_devices() {
        if !cause.is_absence() {
            system.warn(cause.to_warning("the GPU's facts are unknown"));
        }
        return Ok(Vec::new());
    }
    if wanted.list.is_some() || !cause.is_absence() {
        return Err(no_target(&cause));
    }
    fall_back(system, &selector, options.fallback.as_ref(), &cause, wanted)
}

/// The GPUs of the build's fallback. If that is a list of targets, it goes into `wanted`.
fn fall_back(
    system: &System,
    selector: &Selector,
    fallback: Option<&Fallback>,
    cause: &Error,
    wanted: &mut Wanted,
) -> Result<Vec<Device>> {
    let (used, devices) = match fallback {
        Some(Fallback::Gpu(name)) => {
            (name.clone(), Recording::Gpu(name.clone()).inventory(system, selector)?.devices)
        }
        Some(Fallback::Targets(list)) if !list.needs_devices() => {
            wanted.list = Some((list.clone(), "the fallback"));
            (join(list.expand(&[], &[]), " "), Vec::new())
        }
        _ => return Err(no_target(cause)),
    };
    let message = format!("building for the fallback, {used}, because {}", cause.message());
    system.warn(Warning::new(
        Code::FallbackTarget,
        message,
        "set CUPROBE_GPU, CUPROBE_ARCH or CUPROBE_SNAPSHOT",
    ));
    Ok(devices)
}

fn runs_any(device: &Device, targets: &[Target]) -> bool {
    let Some(own) = device.compute_capability else { return false };
    targets.iter().any(|target| target.runs_on(own))
}

fn is_exactly_targeted(device: &Device, targets: &[Target]) -> bool {
    let Some(own) = device.compute_capability else { return false };
    targets.iter().any(|target| target.arch.selects(own))
}

/// Whether no target is there for the sake of other GPUs than `devices`. Plain PTX and a family's
/// code always are.
pub(crate) fn are_all_for(targets: &[Target], devices: &[Device]) -> bool {
    targets.iter().all(|target| {
        let is_for_one_capability = match target.arch.variant() {
            Variant::Plain => !target.ptx,
            Variant::Specific => true,
            Variant::Family => false,
        };
        is_for_one_capability
            && devices.iter().any(|device| is_exactly_targeted(device, &[*target]))
    })
}

/// The GPUs that the targets are meant for: all that can run them. Containers set lists of
/// targets for many GPUs, so the local ones count only if a target is for one of them exactly.
pub(super) fn covered(
    system: &System,
    devices: Vec<Device>,
    targets: &[Target],
    wanted: &Wanted,
    is_named: bool,
) -> Result<Vec<Device>> {
    let (kept, left_out): (Vec<_>, Vec<_>) =
        devices.into_iter().partition(|device| runs_any(device, targets));
    if let Some(device) = left_out.first() {
        let message = format!(
            "{} runs none of {}, from {}",
            device.label(),
            join(targets, " "),
            wanted.origin()
        );
        let fix = "add its arch to the targets, if the build is for it";
        if is_named && kept.is_empty() {
            return Err(Error::new(Code::NoMatchingDevice, message).with_fix(fix));
        }
        system.warn(Warning::new(Code::NoKernelImage, message, fix));
    }
    select::warn_if_orin_needs_a_new_driver(system, targets, &kept);
    let is_meant = is_named
        || wanted.needs_devices()
        || kept.iter().any(|device| is_exactly_targeted(device, targets));
    Ok(if is_meant { kept } else { Vec::new() })
}

/// Warns of what is doubtful or unknown in the facts that `devices` share.
pub(super) fn warn_of_facts(system: &System, devices: &[Device]) {
    let shared = Device::shared_by(devices);
    system.warn_all(catalog::doubt(devices, &["l2_cache_bytes", "total_memory_bytes"]));
    if shared.sm_count.is_none() && devices.iter().any(|device| device.sm_count.is_some()) {
        let labels = join(devices.iter().map(Device::label), ", ");
        let message = format!("the SM count is unknown, since these differ: {labels}");
        let fix = if shared.source == Source::Catalog {
            "name one model"
        } else {
            "choose one GPU, as with CUDA_VISIBLE_DEVICES"
        };
        system.warn(Warning::new(Code::DevicesDiffer, message, fix));
    }
}
