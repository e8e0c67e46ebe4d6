//! Launch parameters: from a kernel's needs to its block size, grid and waves.

pub(crate) mod grid;
pub(crate) mod sm;

use crate::{
    Arch, ArchList, Code, Device, Error, Launch, Occupancy, Usage, Warning,
    base::error::Result,
    gpus::clusters,
    gpus::{Request, catalog, inventory, recorded::Record, select},
    host::system::System,
    model::device::field::Field,
};

/// A launch on each GPU or architecture that was named, in that order.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Occupancies {
    /// One for each.
    pub results: Vec<Occupancy>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

/// One request for each name in `--gpu a,b`.
pub(crate) fn for_each_gpu(request: &Request) -> Result<Vec<Request>> {
    let Some(list) = &request.gpu else { return Ok(vec![request.clone()]) };
    let one = |name: &str| match name.trim() {
        "" => Err(Error::new(Code::BadParam, format!("--gpu {list:?} has an empty name"))
            .with_fix("write it like a100,h100-sxm")),
        name => Ok(Request { gpu: Some(name.into()), ..request.clone() }),
    };
    list.split(',').map(one).collect()
}

/// Warns of what makes a result less than sure.
pub(crate) fn add_caveats(system: &System, result: &Occupancy, device: Option<&Device>) {
    system.warn_all(device.and_then(catalog::doubt));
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

fn chosen_device(
    system: &System,
    request: &Request,
    launch: &Launch,
    record: Option<Record>,
) -> Result<Device> {
    let devices = match record {
        Some(record) => record.inventory(system, request)?.devices,
        None => inventory::static_devices(system, request)?,
    };
    let candidates: Vec<_> = devices.iter().collect();
    select::representative(system, &candidates, &Field::Named("arch"))?;
    let mut device = [select::representative(system, &candidates, &Field::SM_COUNT)?];
    if launch.cluster.is_some() {
        clusters::add_capacities(system, request, &mut device)?;
    }
    let [device] = device;
    Ok(device)
}

pub(crate) fn occupancy(
    system: &System,
    request: &Request,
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
    let list = request.targets.clone().or(request.arch.map(ArchList::from));
    let list = list.filter(|list| !list.needs_devices());
    let mut archs: Vec<Arch> =
        list.iter().flat_map(|list| list.expand(&[], &[])).map(|t| t.arch).collect();
    archs.dedup();

    let mut results = Vec::new();
    for request in for_each_gpu(request)? {
        let record = Record::named(system, &request)?;
        let is_arch_alone = !archs.is_empty() && record.is_none() && request.device.is_none();
        for arch in archs.iter().copied().map(Some).chain(archs.is_empty().then_some(None)) {
            let request = Request { arch, ..request.clone() };
            let device =
                (!is_arch_alone).then(|| chosen_device(system, &request, launch, record.clone()));
            let device = device.transpose()?;
            let arch = device.as_ref().map_or(arch, |device| device.arch).ok_or_else(|| {
                Error::new(Code::ValueUnknown, "the GPU's architecture is unknown")
                    .with_fix("name it with --arch")
            })?;
            let result = Occupancy::of(arch, device.as_ref(), usage, launch)?;
            add_caveats(system, &result, device.as_ref());
            results.push(result);
        }
    }
    Ok(Occupancies { results, warnings: system.take_warnings() })
}
