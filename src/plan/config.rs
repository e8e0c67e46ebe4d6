//! What a build needs to know: its targets, its GPU's facts, and its toolkit.

use super::wanted::{self, Wanted};
use crate::{
    Arch, ArchList, Capability, Code, Device, Error, Source, Target, Toolkit, Warning,
    base::{error::Result, text::join},
    gpus::{Request, catalog, inventory, recorded::Record},
    host::system::System,
    toolkit::{self, nvcc::Nvcc, search},
};

/// The targets of a build, and what is known of the GPUs that it is for.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Config {
    /// What to compile for. It is empty only on docs.rs.
    pub targets: Vec<Target>,
    /// The facts on which all those GPUs agree, if any GPU is known.
    pub device: Option<Device>,
    /// The toolkit, if a usable one is here. It has every target.
    pub toolkit: Option<Toolkit>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

impl Config {
    /// The targets as flags for nvcc.
    pub fn gencode(&self) -> Vec<String> {
        self.targets.iter().map(|target| target.gencode()).collect()
    }
}

/// What to build for when nothing is named and no GPU is found.
#[derive(Clone, Debug)]
pub(crate) enum Fallback {
    Gpu(String),
    Targets(ArchList),
}

/// The options of a build that the request itself does not have.
#[derive(Clone, Copy, Default)]
pub(crate) struct Situation<'a> {
    pub is_cross: bool,
    pub needs_toolkit: bool,
    pub fallback: Option<&'a Fallback>,
}

/// A broken or missing toolkit matters only once something is compiled, unless it was named.
fn optional_toolkit(system: &System, request: &Request) -> Result<Result<Nvcc>> {
    let selected = request.tools.select(system);
    match &selected {
        Err(fault) if request.tools.is_binding(system) || fault.code() == Code::Cancelled => {
            return Err(fault.clone());
        }
        Err(fault) if !search::found_none(fault) => {
            system.warn(fault.to_warning("the targets are not checked"))
        }
        _ => {}
    }
    Ok(selected)
}

fn live_devices(
    system: &System,
    request: &Request,
    situation: Situation<'_>,
) -> Result<Vec<Device>> {
    if situation.is_cross {
        return Err(Error::new(
            Code::NoDevice,
            "this is a cross build, so the GPUs here say nothing of the target's",
        ));
    }
    inventory::static_devices(system, request)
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
fn devices(
    system: &System,
    request: &Request,
    situation: Situation<'_>,
    wanted: &mut Wanted,
) -> Result<Vec<Device>> {
    if let Some(record) = &wanted.record {
        return Ok(record.inventory(system, request)?.devices);
    }
    if request.compile_only && !wanted.needs_devices() && request.device.is_none() {
        return Ok(Vec::new());
    }
    let cause = match live_devices(system, request, situation) {
        Ok(devices) => return Ok(devices),
        Err(cause) if request.device.is_some() || cause.code() == Code::Cancelled => {
            return Err(cause);
        }
        Err(cause) => cause,
    };
    if !wanted.needs_devices() {
        system.warn_all(
            (!cause.is_absence()).then(|| cause.to_warning("the GPU's facts are unknown")),
        );
        return Ok(Vec::new());
    }
    let (used, devices) =
        match situation.fallback.filter(|_| wanted.list.is_none() && cause.is_absence()) {
            Some(Fallback::Gpu(name)) => {
                (name.clone(), Record::Gpu(name.clone()).inventory(system, request)?.devices)
            }
            Some(Fallback::Targets(list)) if !list.needs_devices() => {
                wanted.list = Some((list.clone(), "the fallback"));
                (join(list.expand(&[], &[]), " "), Vec::new())
            }
            _ => return Err(no_target(&cause)),
        };
    let message = format!("building for the fallback, {used}, because {}", cause.message());
    system.warn(Warning::new(
        Code::FallbackTarget,
        message,
        "set CUPROBE_GPU, CUPROBE_ARCH or CUPROBE_SNAPSHOT",
    ));
    Ok(devices)
}

/// The GPUs whose facts the build may rely on: all that can run it. Containers set lists of
/// targets for many GPUs, so those at hand count only if a target is for one of them exactly.
fn covered(
    system: &System,
    devices: Vec<Device>,
    targets: &[Target],
    wanted: &Wanted,
    is_named: bool,
) -> Result<Vec<Device>> {
    let has = |device: &Device, fits: fn(Target, Capability) -> bool| {
        device.compute_capability.is_some_and(|own| targets.iter().any(|target| fits(*target, own)))
    };
    let (kept, left_out): (Vec<_>, Vec<_>) =
        devices.into_iter().partition(|device| has(device, Target::runs_on));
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
    let is_meant = is_named
        || wanted.needs_devices()
        || kept.iter().any(|device| has(device, |target, own| target.arch.selects(own)));
    Ok(if is_meant { kept } else { Vec::new() })
}

/// What to compile for, and with what.
pub(crate) struct Plan {
    pub nvcc: Result<Nvcc>,
    pub targets: Vec<Target>,
    /// Every GPU in question.
    pub candidates: Vec<Device>,
    /// Those whose facts hold for the build.
    pub devices: Vec<Device>,
}

impl Plan {
    pub(crate) fn archs(&self) -> Vec<Arch> {
        let mut archs: Vec<_> = self.targets.iter().map(|target| target.arch).collect();
        archs.dedup();
        archs
    }

    /// Each arch, with what is common to the GPUs that would run its machine code.
    pub(crate) fn archs_with_devices(&self) -> Vec<(Arch, Option<Device>)> {
        let with_device = |arch: Arch| {
            let takes_it = |device: &&Device| {
                device.compute_capability.is_some_and(|own| {
                    let chosen = Target::chosen_for(&self.targets, own);
                    arch.runs_on(own)
                        && chosen.is_some_and(|target| {
                            !target.ptx && target.arch.capability() == arch.capability()
                        })
                })
            };
            let devices: Vec<_> = self.devices.iter().filter(takes_it).collect();
            let shared = Device::shared_by(devices.iter().copied());
            // Equal cards of one machine stand for each other, so the first can be asked.
            let first = devices.first().filter(|gpu| {
                !gpu.source.is_recorded() && shared.name.is_some() && shared.sm_count.is_some()
            });
            (arch, first.map(|gpu| (*gpu).clone()).or(shared.arch.is_some().then_some(shared)))
        };
        self.archs().into_iter().map(with_device).collect()
    }

    pub(crate) fn config(&self, system: &System) -> Config {
        let device = (!self.devices.is_empty()).then(|| Device::shared_by(&self.devices));
        let toolkit = self
            .nvcc
            .as_ref()
            .ok()
            .map(|nvcc| Toolkit { selected: true, ..toolkit::describe(system, nvcc) });
        Config { targets: self.targets.clone(), device, toolkit, warnings: system.take_warnings() }
    }
}

pub(crate) fn plan(system: &System, request: &Request, situation: Situation<'_>) -> Result<Plan> {
    let mut wanted = Wanted::of(system, request)?;
    let request = &Request { arch: None, ..request.clone() };
    let nvcc = if situation.needs_toolkit {
        Ok(request.tools.select(system)?)
    } else {
        optional_toolkit(system, request)?
    };
    let offered: &[Arch] = nvcc.as_ref().map_or(&[], |nvcc| &nvcc.facts.targets);

    let devices = devices(system, request, situation, &mut wanted)?;
    let mut targets = wanted.targets(system, offered, &devices)?;
    if request.specific {
        targets
            .iter_mut()
            .filter(|target| !target.ptx)
            .for_each(|target| target.arch = target.arch.specific());
        targets.sort();
        targets.dedup();
    }
    if let Ok(nvcc) = &nvcc {
        targets = wanted::check(nvcc, &targets)?;
    }
    let candidates = devices.clone();
    let devices = covered(
        system,
        devices,
        &targets,
        &wanted,
        wanted.record.is_some() || request.device.is_some(),
    )?;
    let device = (!devices.is_empty()).then(|| Device::shared_by(&devices));
    if let Some(shared) = &device {
        system.warn_all(catalog::doubt(shared));
        if shared.sm_count.is_none() && devices.iter().any(|device| device.sm_count.is_some()) {
            let message = format!(
                "the SM count is unknown, since these differ: {}",
                join(devices.iter().map(Device::label), ", ")
            );
            let how = if shared.source == Source::Catalog {
                "name one model"
            } else {
                "choose one GPU, as with CUDA_VISIBLE_DEVICES"
            };
            system.warn(Warning::new(Code::DevicesDiffer, message, how));
        }
    }
    Ok(Plan { nvcc, targets, candidates, devices })
}
