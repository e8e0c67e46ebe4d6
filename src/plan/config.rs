//! What a build needs to know: its targets, its GPU's facts, and its toolkit.

use super::wanted::{self, Wanted};
use crate::{
    Arch, ArchList, Capability, Code, Device, Error, Source, Target, Toolkit, Warning,
    base::{error::Result, text::join},
    gpus::{Query, catalog, recording::Recording},
    host::system::System,
    toolkit::{self, Choice, nvcc::Nvcc, search},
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

/// What shapes a plan, beyond which GPUs are in question.
#[derive(Clone, Default)]
pub(crate) struct PlanOptions {
    /// The targets that `--arch` names.
    pub targets: Option<ArchList>,
    /// Whether `a` targets take the place of plain ones.
    pub specific: bool,
    /// Whether the real GPUs are left alone, unless the targets depend on them.
    pub compile_only: bool,
    /// Whether the build is for another machine.
    pub is_cross: bool,
    pub fallback: Option<Fallback>,
}

/// A broken or missing toolkit matters only once something is compiled, unless it was named.
pub(crate) fn optional_toolkit(
    system: &System,
    tools: &Choice,
    selected: Result<Nvcc>,
) -> Result<Option<Nvcc>> {
    match selected {
        Ok(nvcc) => Ok(Some(nvcc)),
        Err(fault) if tools.is_binding(system) || fault.code() == Code::Cancelled => Err(fault),
        Err(fault) => {
            if !search::found_none(&fault) {
                system.warn(fault.to_warning("the targets are not checked"));
            }
            Ok(None)
        }
    }
}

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
fn devices(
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
    let (used, devices) = match &options.fallback {
        Some(Fallback::Gpu(name)) => {
            (name.clone(), Recording::Gpu(name.clone()).inventory(system, &selector)?.devices)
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
/// targets for many GPUs, so the local ones count only if a target is for one of them exactly.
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

/// What to compile for.
pub(crate) struct Plan {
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

    pub(crate) fn config(&self, system: &System, nvcc: Option<&Nvcc>) -> Config {
        let device = (!self.devices.is_empty()).then(|| Device::shared_by(&self.devices));
        let toolkit =
            nvcc.map(|nvcc| Toolkit { selected: true, ..toolkit::describe(system, nvcc) });
        Config { targets: self.targets.clone(), device, toolkit, warnings: system.take_warnings() }
    }
}

/// Warns of what is doubtful or unknown in the facts that `devices` share.
fn warn_of_facts(system: &System, devices: &[Device]) {
    let shared = Device::shared_by(devices);
    system.warn_all(catalog::doubt(&shared));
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

/// Works out the targets, and checks them against `nvcc` if there is one.
pub(crate) fn plan(
    system: &System,
    query: &Query<'_>,
    options: &PlanOptions,
    nvcc: Option<&Nvcc>,
) -> Result<Plan> {
    let mut wanted = Wanted::new(system, options.targets.clone(), query.recording.clone())?;
    let offered: &[Arch] = nvcc.map_or(&[], |nvcc| &nvcc.facts.targets);
    let candidates = devices(system, query, options, &mut wanted)?;

    let mut targets = wanted.targets(system, offered, &candidates)?;
    if options.specific {
        for target in targets.iter_mut().filter(|target| !target.ptx) {
            target.arch = target.arch.specific();
        }
        targets.sort();
        targets.dedup();
    }
    if let Some(nvcc) = nvcc {
        targets = wanted::check(nvcc, &targets)?;
    }

    let is_named = query.recording.is_some() || query.selector.device.is_some();
    let devices = covered(system, candidates.clone(), &targets, &wanted, is_named)?;
    warn_of_facts(system, &devices);
    Ok(Plan { targets, candidates, devices })
}
