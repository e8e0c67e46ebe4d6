//! What a build needs to know: its targets, its GPU's facts, and its toolkit.

use super::{
    devices,
    wanted::{self, Wanted},
};
use crate::{
    Arch, ArchList, Code, Device, Target, Toolkit, Tuned, Warning,
    base::{error::Result, json::to_object},
    gpus::{Query, failure},
    host::system::System,
    toolkit::{self, Choice, nvcc::Nvcc, search},
};
use std::path::PathBuf;

/// The targets of a build, and what is known of the GPUs that it is for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// What to compile for. It is empty only on docs.rs, and in a [`toolkit_config`](crate::Cuprobe::toolkit_config).
    pub targets: Vec<Target>,
    /// The facts on which all those GPUs agree. A local GPU counts only if every target is for one.
    pub device: Option<Device>,
    /// The toolkit, if a usable one is here. It has every target.
    pub toolkit: Option<Toolkit>,
    /// The tuned point, after [`with_tuned`](Self::with_tuned).
    pub tuned: Option<Tuned>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
    /// The files that it was made from, which [`write`](Self::write) must not replace.
    pub(crate) inputs: Vec<PathBuf>,
    pub(crate) allows_stale: bool,
    /// Where PyTorch is looked for, if a format needs it.
    pub(crate) system: Option<System>,
}

to_object!(Config { targets, device, toolkit, tuned, warnings } skip { inputs, allows_stale, system });

impl Config {
    /// With no targets and no GPU.
    pub(crate) fn of_toolkit(system: &System, nvcc: Option<&Nvcc>) -> Self {
        let toolkit =
            nvcc.map(|nvcc| Toolkit { selected: true, ..toolkit::describe(system, nvcc) });
        let inputs = toolkit.iter().map(|toolkit| toolkit.nvcc.clone()).collect();
        let (warnings, system) = (system.take_warnings(), Some(system.clone()));
        Self { toolkit, warnings, inputs, system, ..Self::default() }
    }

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

/// What to compile for.
pub(crate) struct Plan {
    pub targets: Vec<Target>,
    /// Every GPU in question.
    pub candidates: Vec<Device>,
    /// Those that the targets are meant for.
    pub devices: Vec<Device>,
    /// Whether the user named them.
    pub are_named: bool,
    /// Whether their facts may become constants of the build.
    facts_hold: bool,
    /// Whether the targets follow from the GPUs, and not from a list.
    pub follows_gpus: bool,
    /// Whether the plan would be wrong on a machine with other GPUs.
    pub depends_on_machine: bool,
}

impl Plan {
    pub(crate) fn archs(&self) -> Vec<Arch> {
        let mut archs: Vec<_> = self.targets.iter().map(|target| target.arch).collect();
        archs.dedup();
        archs
    }

    /// Each arch, with what is common to the GPUs that would run its machine code.
    pub(crate) fn archs_with_devices(&self) -> Vec<(Arch, Option<Device>)> {
        self.archs().into_iter().map(|arch| (arch, self.device_for(arch))).collect()
    }

    /// The same for a build, which must not depend on a GPU that only some of its targets are for.
    pub(crate) fn archs_of_build(&self) -> Vec<(Arch, Option<Device>)> {
        let pairs = self.archs_with_devices().into_iter();
        pairs.map(|(arch, device)| (arch, device.filter(|_| self.facts_hold))).collect()
    }

    fn device_for(&self, arch: Arch) -> Option<Device> {
        let devices: Vec<_> = self.devices.iter().filter(|gpu| self.would_run(gpu, arch)).collect();
        let shared = Device::shared_by(devices.iter().copied());
        // Equal cards of one machine stand for each other, so the first can be asked.
        let are_equal = shared.name.is_some() && shared.sm_count.is_some();
        if are_equal
            && let Some(&first) = devices.first()
            && !first.source.is_recorded()
        {
            return Some(first.clone());
        }
        if shared.arch.is_some() { Some(shared) } else { None }
    }

    /// Whether, of all the targets, `device` would load the machine code for `arch`.
    fn would_run(&self, device: &Device, arch: Arch) -> bool {
        let Some(own) = device.compute_capability else { return false };
        let Some(chosen) = Target::chosen_for(&self.targets, own) else { return false };
        arch.runs_on(own) && !chosen.ptx && chosen.arch.capability() == arch.capability()
    }

    /// Fails if one call of nvcc cannot build all the targets.
    pub(crate) fn config(&self, system: &System, nvcc: Option<&Nvcc>) -> Result<Config> {
        wanted::check_together(&self.targets)?;
        let device = self.facts_hold.then(|| Device::shared_by(&self.devices));
        Ok(Config { targets: self.targets.clone(), device, ..Config::of_toolkit(system, nvcc) })
    }
}

fn warn_if_recorded_driver_is_too_old(
    system: &System,
    query: &Query<'_>,
    nvcc: &Nvcc,
) -> Result<()> {
    if let Some(recording) = &query.recording
        && let Some(driver) = recording.driver()?
        && driver.major < nvcc.facts.version.major
    {
        let fault = failure::driver_too_old(Some(driver), Some(nvcc.facts.version));
        system.warn(fault.to_warning("the snapshot's machine will not run this build"));
    }
    Ok(())
}

/// Works out the targets, and checks them against `nvcc` if there is one.
pub(crate) fn plan(
    system: &System,
    query: &Query<'_>,
    options: &PlanOptions,
    nvcc: Option<&Nvcc>,
) -> Result<Plan> {
    let mut wanted = Wanted::new(system, options.targets.clone(), query.recording.clone())?;
    let offered: &[Arch] = match nvcc {
        Some(nvcc) => &nvcc.facts.targets,
        None => &[],
    };
    let needs_devices = wanted.needs_devices();
    let candidates = devices::candidates(system, query, options, &mut wanted)?;

    let mut targets = wanted.targets(system, offered, &candidates)?;
    if options.specific {
        targets = wanted::made_specific(targets, offered);
    }
    if let Some(nvcc) = nvcc {
        targets = wanted::check(nvcc, &targets)?;
        warn_if_recorded_driver_is_too_old(system, query, nvcc)?;
    }

    let is_named = query.recording.is_some() || query.selector.device.is_some();
    let devices = devices::covered(system, candidates.clone(), &targets, &wanted, is_named)?;
    let facts_hold = !devices.is_empty()
        && (is_named || wanted.list.is_none() || devices::are_all_for(&targets, &devices));
    if facts_hold {
        devices::warn_of_facts(system, &devices);
    }
    let follows_gpus = wanted.needs_devices();
    let depends_on_machine =
        query.recording.is_none() && !options.is_cross && (needs_devices || facts_hold);
    Ok(Plan {
        targets,
        candidates,
        devices,
        are_named: is_named,
        facts_hold,
        follows_gpus,
        depends_on_machine,
    })
}
