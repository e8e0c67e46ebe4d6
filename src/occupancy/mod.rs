//! Launch parameters: from a kernel's needs to its block size, grid and waves.

pub(crate) mod grid;
pub(crate) mod sm;

use crate::{
    Arch, ArchList, Code, Device, Launch, Occupancy, Usage, Warning,
    base::{error::Result, json::to_object},
    gpus::{Query, catalog, clusters, select},
    host::system::System,
    model::device::field::Field,
};

/// A launch on each GPU or architecture that was named, in that order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occupancies {
    /// One for each.
    pub results: Vec<Occupancy>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

to_object!(Occupancies { results, warnings });

/// Warns of what makes a result less than sure.
pub(crate) fn add_caveats(system: &System, result: &Occupancy, device: Option<&Device>) {
    system.warn_all(device.and_then(|device| catalog::doubt(std::slice::from_ref(device), &[])));
    if result.upper_bound && result.persistent_grid.is_some() {
        let message =
            "the blocks and the grid are upper bounds, since the GPU's cluster capacity is unknown";
        system.warn(Warning::new(
            Code::ApproximateValue,
            message,
            "ask the GPU itself, or a snapshot of it",
        ));
    }
}

/// The one GPU that stands for those of `query` with this arch.
fn chosen_device(
    system: &System,
    query: &Query<'_>,
    arch: Option<Arch>,
    launch: &Launch,
) -> Result<Device> {
    let devices = query.devices(system, &query.selector.with_arch(arch))?;
    let candidates: Vec<_> = devices.iter().collect();
    // The GPUs must agree on their arch, as well as on their SM count.
    select::representative(system, &candidates, &Field::Named("arch"))?;
    let mut device = select::representative(system, &candidates, &Field::SM_COUNT)?;
    if launch.cluster.is_some() {
        clusters::add_capacities(system, query.access, std::slice::from_mut(&mut device))?;
    }
    Ok(device)
}

pub(crate) fn occupancy(
    system: &System,
    queries: &[Query<'_>],
    targets: Option<ArchList>,
    usage: &Usage,
    launch: &Launch,
) -> Result<Occupancies> {
    grid::check(usage, launch)?;
    if usage.static_smem_bytes > sm::DEFAULT_SMEM_BYTES {
        let message = "most targets refuse more than 48 KiB of static shared memory";
        system.warn(Warning::new(
            Code::BadParam,
            message,
            "ask for it at launch, with --dynamic-smem",
        ));
    }
    let mut archs: Vec<Option<Arch>> = match targets {
        Some(list) if !list.needs_devices() => {
            list.expand(&[], &[]).iter().map(|target| Some(target.arch)).collect()
        }
        _ => vec![None],
    };
    archs.dedup();

    let mut results = Vec::new();
    for query in queries {
        let names_a_gpu = query.recording.is_some() || query.selector.device.is_some();
        for &arch in &archs {
            let (arch, device) = match arch {
                Some(arch) if !names_a_gpu => (arch, None),
                _ => {
                    let device = chosen_device(system, query, arch, launch)?;
                    (select::arch_of(&device)?, Some(device))
                }
            };
            let result = Occupancy::of(arch, device.as_ref(), usage, launch)?;
            add_caveats(system, &result, device.as_ref());
            results.push(result);
        }
    }
    Ok(Occupancies { results, warnings: system.take_warnings() })
}
