//! Decides which GPUs and drivers the verdicts are for.

use crate::{
    Arch, ArchList, Capability, Code, Device, Inventory, Version, Via, Warning,
    base::error::Result,
    gpus::{
        Query,
        inventory::{self, Memory},
        recording::Recording,
        select,
    },
    host::system::System,
    model::device::field::Field,
};

/// What one verdict is about.
#[derive(Clone)]
pub(crate) struct Platform {
    pub name: Option<String>,
    pub arch: Arch,
    /// The driver's CUDA version.
    pub driver: Option<Version>,
}

impl Platform {
    pub(super) fn of_arch(arch: Arch) -> Self {
        Self { name: None, arch, driver: None }
    }
}

/// Branch 580 is the last driver for GPUs before Turing.
pub(super) fn warn_if_driver_dropped_gpu(system: &System, platform: &Platform) {
    const LAST: Version = Version::new(13, 0);
    if platform.arch.capability() < Capability::new(7, 5) && platform.driver > Some(LAST) {
        let message = format!("no driver after CUDA {LAST} supports {}", platform.arch);
        system.warn(Warning::new(
            Code::ArchUnsupported,
            message,
            "keep an older driver on that GPU",
        ));
    }
}

fn each_device(machine: &Inventory) -> Result<Vec<Platform>> {
    let platform = |device: &Device| {
        let arch = select::arch_of(device)?;
        Ok(Platform { name: device.name.clone(), arch, driver: machine.versions.driver_api })
    };
    machine.devices.iter().map(platform).collect()
}

fn recorded(system: &System, query: &Query<'_>, recording: &Recording) -> Result<Vec<Platform>> {
    let machine = recording.inventory(system, &query.selector.with_arch(None))?;
    let Recording::Gpu(typed) = recording else { return each_device(&machine) };
    // A name such as a100 fits several models, which is fine if they share an arch.
    let models: Vec<_> = machine.devices.iter().collect();
    let shared = select::representative(system, &models, &Field::Named("arch"))?;
    let name = shared.name.clone().unwrap_or_else(|| typed.clone());
    Ok(vec![Platform { name: Some(name), ..Platform::of_arch(select::arch_of(&shared)?) }])
}

fn local(system: &System, query: &Query<'_>) -> Result<Vec<Platform>> {
    // The prebuilt probe spares a compile, and any trouble with a toolkit.
    let via = if query.access.via == Via::Auto { Via::Driver } else { query.access.via };
    let selector = query.selector.with_arch(None);
    let take =
        |via| inventory::take(system, &query.access.through(via), &selector, Memory::Unwanted);
    let (machine, _) = match take(via) {
        Err(error) if error.code() == Code::NotPrebuilt => take(query.access.via)?,
        result => result?,
    };
    each_device(&machine)
}

/// The named GPUs and then the named archs or, with neither, this machine's GPUs if it has any.
pub(super) fn platforms(
    system: &System,
    queries: &[Query<'_>],
    archs: Option<&ArchList>,
) -> Result<Vec<Platform>> {
    let mut platforms = Vec::new();
    for query in queries {
        let asks_for_local = query.selector.device.is_some()
            || query.access.via != Via::Auto
            || (system.launcher.is_some() && archs.is_none())
            || archs.is_some_and(ArchList::needs_devices);
        if let Some(recording) = &query.recording {
            platforms.extend(recorded(system, query, recording)?);
        } else if asks_for_local {
            platforms.extend(local(system, query)?);
        } else if archs.is_none() {
            match local(system, query) {
                Ok(found) => platforms.extend(found),
                Err(cause) if cause.is_absence() => {}
                Err(cause) if cause.code() == Code::Cancelled => return Err(cause),
                Err(cause) => system.warn(cause.to_warning("there is no verdict for its GPUs")),
            }
        }
    }
    if let Some(archs) = archs {
        platforms.extend(archs.in_order().into_iter().map(Platform::of_arch));
    }
    Ok(platforms)
}
