//! Decides which GPU a probe is built for and runs on.

use super::{
    Access, Query, catalog, inventory,
    select::{self, Selector, arch_of},
};
use crate::{
    Arch, ArchList, Code, Device, Error, base::error::Result, host::system::System,
    model::device::field::Field,
};

/// Where a probe runs: a target, and the GPU that it sees if there is one.
#[derive(Clone)]
pub(crate) struct DeviceSlot {
    pub arch: Arch,
    /// The facts that it is built with.
    pub facts: Option<Device>,
    /// The real GPU that it sees, or why it sees none.
    pub gpu: Result<Device>,
    /// Its `CUDA_VISIBLE_DEVICES`, or `None` to keep a launcher's choice.
    pub visible: Option<String>,
}

/// What `CUDA_VISIBLE_DEVICES` calls the GPU. Ordinals in it count all GPUs, not the visible ones.
fn visible_name(system: &System, device: &Device) -> String {
    if let Some(uuid) = &device.uuid {
        return uuid.clone();
    }
    let ordinal = device.ordinal.unwrap_or(0);
    match system.env.text("CUDA_VISIBLE_DEVICES") {
        Some(list) => list.split(',').nth(ordinal as usize).unwrap_or_default().into(),
        None => ordinal.to_string(),
    }
}

impl DeviceSlot {
    pub(crate) fn on(system: &System, arch: Arch, device: Device) -> Self {
        // A scheduler may give the next job another card, which this one's name would hide.
        let launcher_chooses = system.launcher.is_some() && device.ordinal == Some(0);
        let visible = if launcher_chooses { None } else { Some(visible_name(system, &device)) };
        Self { arch, facts: Some(device.clone()), gpu: Ok(device), visible }
    }

    /// CUDA's number for the GPU, if there is one.
    pub(crate) fn ordinal(&self) -> Option<u32> {
        self.gpu.as_ref().ok()?.ordinal
    }

    fn nowhere(arch: Arch, facts: Option<Device>, cause: Error) -> Self {
        Self { arch, facts, gpu: Err(cause), visible: Some(String::new()) }
    }
}

/// How a probe is placed, beyond which GPUs are in question.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    /// Whether it is built for the `a` target even if a plain one is named.
    pub specific: bool,
    /// Whether it runs on every GPU, in place of the first.
    pub all_devices: bool,
    /// Whether it is only compiled.
    pub compile_only: bool,
}

/// The target that was named, or else the device's own, which from sm_90 on is its `a` target.
fn target_for(named: Option<Arch>, device: &Device, offered: &[Arch]) -> Result<Arch> {
    match named {
        Some(arch) => Ok(arch),
        None => Ok(arch_of(device)?.specific_among(offered)),
    }
}

/// The target that `--arch` or `CUPROBE_ARCH` names. A list in the variable is meant for builds.
fn named_arch(system: &System, selector: &Selector) -> Result<Option<Arch>> {
    if selector.arch.is_some() {
        return Ok(selector.arch);
    }
    let Some(text) = system.env.text("CUPROBE_ARCH") else { return Ok(None) };
    text.parse::<ArchList>().map_err(|error| error.about("CUPROBE_ARCH"))?;
    Ok(if selector.device.is_some() { None } else { text.parse().ok() })
}

/// Where to run when there is no GPU at all. A named arch is enough for a host-only probe.
fn without_any_gpu(arch: Option<Arch>, cause: Error) -> Result<DeviceSlot> {
    if let Some(arch) = arch {
        return Ok(DeviceSlot::nowhere(arch, None, cause));
    }
    let fix = format!(
        "{}; --arch or --gpu is enough to render, or to run a host-only probe",
        cause.fix().unwrap_or_default()
    );
    Err(cause.with_fix(fix))
}

/// The slots that `query` names; never none. `offered` has the toolkit's targets, if there is one.
pub(crate) fn choose(
    system: &System,
    query: &Query<'_>,
    placement: Placement,
    offered: &[Arch],
) -> Result<Vec<DeviceSlot>> {
    let selector = &query.selector;
    let mut arch = named_arch(system, selector)?;
    if placement.specific {
        arch = arch.map(Arch::specific);
    }
    if query.recording.is_some() {
        let devices = query.devices(system, selector)?;
        let candidates: Vec<_> = devices.iter().collect();
        let facts = select::representative(system, &candidates, &Field::Named("arch"))?;
        let arch = target_for(arch, &facts, offered)?;
        return Ok(vec![like_recorded(system, query.access, arch, facts)?]);
    }
    among_real_gpus(system, query, arch, placement, offered)
}

fn among_real_gpus(
    system: &System,
    query: &Query<'_>,
    arch: Option<Arch>,
    placement: Placement,
    offered: &[Arch],
) -> Result<Vec<DeviceSlot>> {
    let selector = &query.selector;
    let may_go_without = selector.device.is_none() && !placement.all_devices;
    let devices = match query.devices(system, &selector.with_arch(None)) {
        Err(cause) if cause.is_absence() && may_go_without => {
            return Ok(vec![without_any_gpu(arch, cause)?]);
        }
        found => found?,
    };
    let mut candidates: Vec<_> = devices.iter().collect();
    if selector.device.is_none()
        && let Some(arch) = arch
    {
        candidates = match able_to_run(system, arch, &devices, placement) {
            Err(cause) if may_go_without => {
                return Ok(vec![DeviceSlot::nowhere(arch, None, cause)]);
            }
            able => able?,
        };
    }
    let chosen = if placement.all_devices {
        candidates.into_iter().cloned().collect()
    } else {
        vec![select::representative(system, &candidates, &Field::SM_COUNT)?]
    };
    let mut slots = Vec::new();
    for device in chosen {
        select::warn_if_cannot_run(system, arch, &device);
        slots.push(DeviceSlot::on(system, target_for(arch, &device, offered)?, device));
    }
    Ok(slots)
}

/// The GPUs of exactly that kind if one is wanted and there is one, and else all that can run it.
fn able_to_run<'a>(
    system: &System,
    arch: Arch,
    devices: &'a [Device],
    placement: Placement,
) -> Result<Vec<&'a Device>> {
    let exact = select::matching(system, &Selector { device: None, arch: Some(arch) }, devices);
    if exact.is_ok() && !placement.all_devices {
        return exact;
    }
    let runs = |device: &&Device| device.compute_capability.is_some_and(|own| arch.runs_on(own));
    let able: Vec<_> = devices.iter().filter(runs).collect();
    if able.is_empty() { exact } else { Ok(able) }
}

/// Whether a real GPU can stand for a recorded one, as far as their facts tell.
pub(crate) fn is_alike(real: &Device, recorded: &Device) -> bool {
    let is_other_model = match (&real.name, &recorded.name) {
        (Some(real), Some(recorded)) => catalog::are_different_models(real, recorded),
        _ => false,
    };
    real.arch == recorded.arch
        && (recorded.sm_count.is_none() || real.sm_count == recorded.sm_count)
        && !is_other_model
}

/// The first real GPU for which a recorded GPU's facts hold.
fn find_alike(system: &System, access: &Access, facts: &Device) -> Result<Device> {
    let devices = inventory::static_devices(system, access, &Selector::default())?;
    if let Some(device) = devices.into_iter().find(|device| is_alike(device, facts)) {
        return Ok(device);
    }
    Err(Error::new(Code::NoMatchingDevice, format!("no GPU here is like {}", facts.label()))
        .with_fix("leave out --gpu and --snapshot, and unset their variables"))
}

/// A probe built with a recorded GPU's facts may see only a real GPU for which they hold.
fn like_recorded(
    system: &System,
    access: &Access,
    arch: Arch,
    facts: Device,
) -> Result<DeviceSlot> {
    let found = find_alike(system, access, &facts);
    system.cancel.check()?;
    Ok(match found {
        Ok(device) => DeviceSlot::on(system, arch, device),
        Err(cause) => DeviceSlot::nowhere(arch, Some(facts), cause),
    })
}

/// A program that checks no status prints numbers even with no GPU, so its user must hear of that.
pub(crate) fn check_without_gpu(system: &System, slots: &[DeviceSlot]) -> Result<()> {
    let Err(cause) = &slots[0].gpu else { return Ok(()) };
    if cause.code() == Code::GpuDisabled {
        return Err(cause.clone());
    }
    system.warn(cause.to_warning("the probe runs with no GPU"));
    Ok(())
}
