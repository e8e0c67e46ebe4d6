//! Decides which GPU a probe is built for and runs on.

use super::{Request, inventory, recorded::Record, select};
use crate::{
    Arch, Code, Device, Error, base::error::Result, host::system::System,
    model::device::field::Field,
};

/// Where a probe runs.
#[derive(Clone)]
pub(crate) struct Place {
    pub arch: Arch,
    /// The facts that it is built with.
    pub facts: Option<Device>,
    /// The real GPU that it sees, or why it sees none.
    pub gpu: Result<Device>,
    /// Its `CUDA_VISIBLE_DEVICES`, unless a launcher's choice is left to stand.
    pub visible: Option<String>,
}

fn arch_of(device: &Device) -> Result<Arch> {
    device.arch.ok_or_else(|| {
        Error::new(Code::ValueUnknown, format!("the architecture of {} is unknown", device.label()))
            .with_fix("name it with --arch")
    })
}

/// What `CUDA_VISIBLE_DEVICES` calls the GPU. Ordinals in it count all GPUs, not the visible ones.
fn visible_name(system: &System, device: &Device) -> String {
    device.uuid.clone().unwrap_or_else(|| {
        let ordinal = device.ordinal.unwrap_or(0);
        match system.env.text("CUDA_VISIBLE_DEVICES") {
            Some(list) => list.split(',').nth(ordinal as usize).unwrap_or_default().into(),
            None => ordinal.to_string(),
        }
    })
}

impl Place {
    pub(crate) fn on(system: &System, arch: Arch, device: Device) -> Self {
        // A scheduler may give the next job another card, which this one's name would hide.
        let is_left = system.launcher.is_some() && device.ordinal == Some(0);
        let visible = (!is_left).then(|| visible_name(system, &device));
        Self { arch, facts: Some(device.clone()), gpu: Ok(device), visible }
    }

    fn nowhere(arch: Arch, facts: Option<Device>, cause: Error) -> Self {
        Self { arch, facts, gpu: Err(cause), visible: Some(String::new()) }
    }
}

fn wanted_arch(system: &System, request: &Request) -> Option<Arch> {
    let by_variable = || {
        let list = system.env.text("CUPROBE_ARCH").filter(|_| request.device.is_none())?;
        // A list there is meant for builds.
        list.parse().ok()
    };
    request
        .arch
        .or_else(by_variable)
        .map(|arch| if request.specific { arch.specific() } else { arch })
}

/// The places that the request names; never none.
pub(crate) fn choose(system: &System, request: &Request) -> Result<Vec<Place>> {
    let arch = wanted_arch(system, request);
    let target = |device: &Device| {
        let own = arch.map_or_else(|| arch_of(device), Ok)?;
        Ok(if request.specific { own.specific() } else { own })
    };
    if let Some(record) = Record::named(system, request)? {
        let devices = record.inventory(system, request)?.devices;
        let facts = select::representative(
            system,
            &devices.iter().collect::<Vec<_>>(),
            &Field::Named("arch"),
        )?;
        return like(system, request, target(&facts)?, facts).map(|place| vec![place]);
    }
    let devices =
        match inventory::static_devices(system, &Request { arch: None, ..request.clone() }) {
            Ok(devices) => devices,
            Err(cause)
                if cause.is_absence() && request.device.is_none() && !request.all_devices =>
            {
                let arch = arch.ok_or_else(|| {
                    let fix = format!(
                        "{}; --arch or --gpu is enough to render, or to run a host-only probe",
                        cause.fix().unwrap_or_default()
                    );
                    cause.clone().with_fix(fix)
                })?;
                return Ok(vec![Place::nowhere(arch, None, cause)]);
            }
            Err(cause) => return Err(cause),
        };
    let chosen = match arch.filter(|_| request.device.is_none()) {
        None => devices.iter().collect(),
        Some(arch) => match able_to_run(system, request, arch, &devices) {
            Err(cause) if !request.all_devices => {
                return Ok(vec![Place::nowhere(arch, None, cause)]);
            }
            able => able?,
        },
    };
    let chosen = match request.all_devices {
        true => chosen.into_iter().cloned().collect(),
        false => vec![select::representative(system, &chosen, &Field::SM_COUNT)?],
    };
    let place = |device: Device| {
        select::warn_if_cannot_run(system, arch, &device);
        Ok(Place::on(system, target(&device)?, device))
    };
    chosen.into_iter().map(place).collect()
}

/// The GPUs of exactly that kind if one is wanted and there is one, and else all that can run it.
fn able_to_run<'a>(
    system: &System,
    request: &Request,
    arch: Arch,
    devices: &'a [Device],
) -> Result<Vec<&'a Device>> {
    let runs = |device: &&Device| device.compute_capability.is_some_and(|own| arch.runs_on(own));
    let able: Vec<_> = devices.iter().filter(runs).collect();
    let exact = select::matching(system, &Request { arch: Some(arch), ..request.clone() }, devices);
    if able.is_empty() || (exact.is_ok() && !request.all_devices) { exact } else { Ok(able) }
}

/// A probe built with a recorded GPU's facts may see only a real GPU for which they hold.
fn like(system: &System, request: &Request, arch: Arch, facts: Device) -> Result<Place> {
    let any = Request { arch: None, device: None, ..request.clone() };
    let is_alike = |device: &Device| {
        device.arch == facts.arch
            && facts.sm_count.is_none_or(|count| device.sm_count == Some(count))
    };
    let found = inventory::static_devices(system, &any).and_then(|devices| {
        devices.into_iter().find(is_alike).ok_or_else(|| {
            Error::new(Code::NoMatchingDevice, format!("no GPU here is like {}", facts.label()))
                .with_fix("leave out --gpu and --snapshot, and unset their variables")
        })
    });
    system.cancel.check()?;
    Ok(match found {
        Ok(device) => Place::on(system, arch, device),
        Err(cause) => Place::nowhere(arch, Some(facts), cause),
    })
}

/// A program that checks no status prints numbers even with no GPU, so its user must hear of that.
pub(crate) fn check_without_gpu(system: &System, places: &[Place]) -> Result<()> {
    match &places[0].gpu {
        Err(cause) if cause.code() == Code::GpuDisabled => Err(cause.clone()),
        Err(cause) => {
            system.warn(cause.to_warning("the probe runs with no GPU"));
            Ok(())
        }
        Ok(_) => Ok(()),
    }
}
