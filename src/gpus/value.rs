//! Questions whose answer is one value of one GPU.

use super::{
    Request, Via, catalog,
    inventory::{self, Memory},
    live::{Listing, ask_cuda, inventory_probe},
    recorded, select,
};
use crate::{
    Capability, Code, Device, DeviceId, Error, Inventory, Source, Warning,
    base::error::Result,
    exec::records::Record,
    host::system::System,
    model::device::{attributes::positive, field::Field},
    probe::template::{Needs, Template},
};
use serde_json::Value;

/// How many streaming multiprocessors a GPU has.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct SmCount {
    /// The count; never 0.
    pub sm_count: u32,
    /// Where it came from.
    pub source: Source,
    /// CUDA's number for the GPU.
    pub ordinal: Option<u32>,
    /// The GPU's name.
    pub name: Option<String>,
    /// The GPU's capability.
    pub compute_capability: Option<Capability>,
    /// What the caller should know, such as that this GPU cannot run the arch that was named.
    pub warnings: Vec<Warning>,
}

/// One field of one GPU.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Fact {
    /// The field's name, as in [`Device`].
    pub field: String,
    /// Its value; never null.
    pub value: Value,
    /// Where it came from.
    pub source: Source,
    /// CUDA's number for the GPU.
    pub ordinal: Option<u32>,
    /// The GPU's name.
    pub name: Option<String>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

fn unknown(device: &Device, field: &Field) -> Error {
    let message =
        format!("the {} view does not know the {field} of {}", device.source, device.label());
    Error::new(Code::ValueUnknown, message)
        .with_fix("`cuprobe devices --json`, with the same options, shows what is known")
}

impl Listing {
    /// The device that answers for `field`, provided that it knows the value.
    fn choose(&self, system: &System, request: &Request, field: &Field) -> Result<Device> {
        let candidates = select::matching(system, request, &self.devices).map_err(|error| {
            // The wanted device may be one that could not be read.
            let unread = self.devices.iter().find(|device| device.compute_capability.is_none());
            let by_ordinal = matches!(request.device, Some(DeviceId::Ordinal(_)));
            unread.filter(|_| !by_ordinal).and_then(|device| self.fault_of(device)).unwrap_or(error)
        })?;
        let unread = self.devices.iter().filter(|device| {
            device.arch.is_none() && request.arch.is_some() && request.device.is_none()
        });
        let cost = "it may be of that arch too";
        system.warn_all(unread.filter_map(|device| Some(self.fault_of(device)?.to_warning(cost))));
        self.answer(system, &candidates, field)
    }

    fn answer(&self, system: &System, candidates: &[&Device], field: &Field) -> Result<Device> {
        let device = select::representative(system, candidates, field)?;
        if field.read(&device).is_null() {
            return Err(self.fault_of(&device).unwrap_or_else(|| unknown(&device, field)));
        }
        Ok(device)
    }
}

/// Answers from devices that have been selected already.
fn among(system: &System, devices: &[Device], field: &Field) -> Result<Device> {
    Listing::default().answer(system, &devices.iter().collect::<Vec<_>>(), field)
}

fn from_inventory(system: &System, request: &Request, field: &Field) -> Result<Device> {
    let wanted = *field == Field::Named("free_memory_bytes");
    let memory = if wanted { Memory::OfFirst } else { Memory::Unwanted };
    among(system, &inventory::take(system, request, memory)?.0.devices, field)
}

/// `cudaSetDevice`, then the attribute, from a program rendered for that device.
fn count_as_cutlass_does(system: &System, request: &Request) -> Result<Device> {
    let ask = |ordinal: u32| {
        let probe = Template::new("sm_count_runtime", Needs::Cuda, request.arch);
        let probe = probe.define("CUPROBE_DEVICE", ordinal.min(i32::MAX as u32));
        ask_cuda(system, request, &probe, &[])
    };
    // The program lists all devices as well, so a first guess shows which ordinal is meant.
    let guess = if let Some(DeviceId::Ordinal(ordinal)) = request.device { ordinal } else { 0 };
    let (mut listing, mut reply) = ask(guess)?;
    let mut device = listing.choose(system, request, &Field::SM_COUNT)?;
    if let Some(ordinal) = device.ordinal.filter(|ordinal| *ordinal != guess) {
        (listing, reply) = ask(ordinal)?;
        // Through a launcher, the second job may have gone to another node.
        device = listing.choose(system, request, &Field::SM_COUNT)?;
        if device.ordinal != Some(ordinal) {
            return Err(Error::new(Code::NoMatchingDevice, "the GPUs changed between two probes")
                .with_fix("give an ordinal"));
        }
    }
    device.sm_count = reply.records.iter().find_map(|record| match record {
        Record::SmCount { value } => positive(*value),
        _ => None,
    });
    listing.fault_of(&device).filter(|_| device.sm_count.is_none()).map_or(Ok(device), Err)
}

fn live_count(system: &System, request: &Request) -> Result<Device> {
    let through_driver = |arch| {
        let (listing, _) =
            ask_cuda(system, request, &Template::new("sm_count", Needs::HostOnly, arch), &[])?;
        listing.choose(system, request, &Field::SM_COUNT)
    };
    match request.via {
        Via::Nvml | Via::Os => from_inventory(system, request, &Field::SM_COUNT),
        Via::Runtime => count_as_cutlass_does(system, request),
        Via::Auto | Via::Nvcc | Via::Driver => match through_driver(request.arch) {
            // Whoever asks for a pick wants a count, whatever this toolkit can build.
            Err(error) if error.code() == Code::ArchUnsupported && request.pick.is_some() => {
                system.warn(error.to_warning("probing without that target"));
                through_driver(None)
            }
            counted => counted,
        },
    }
}

pub(crate) fn sm_count(system: &System, request: &Request) -> Result<SmCount> {
    let record = recorded::Record::named(system, request)?;
    let is_name = matches!(record, Some(recorded::Record::Gpu(_)));
    let open_arch = request.arch.filter(|_| request.device.is_none() && !is_name);
    if request.pick.is_some() && open_arch.is_none() && !is_name {
        return Err(Error::new(Code::BadParam, "--pick has nothing to pick from")
            .with_fix("use it with --gpu, or with --arch and no --device"));
    }
    let counted = match record {
        None => live_count(system, request),
        Some(record) => {
            record.inventory(system, request).and_then(|Inventory { devices, .. }| {
                let picked = request
                    .pick
                    .filter(|_| is_name)
                    .and_then(|pick| recorded::end(devices.clone(), pick));
                if let Some(device) = picked.as_ref().filter(|_| devices.len() > 1) {
                    let message =
                        format!("the name fits {} GPUs; using {}", devices.len(), device.label());
                    system.warn(Warning::new(Code::CatalogAnswer, message, "name one of them"));
                }
                picked.map_or_else(|| among(system, &devices, &Field::SM_COUNT), Ok)
            })
        }
    };
    let device = match (counted, open_arch) {
        (Err(cause), Some(arch)) => recorded::instead(system, arch, request.pick, cause)?,
        (counted, _) => counted?,
    };
    system.warn_all(catalog::doubt(&device));
    Ok(SmCount {
        sm_count: device.sm_count.ok_or_else(|| unknown(&device, &Field::SM_COUNT))?,
        source: device.source,
        ordinal: device.ordinal,
        name: device.name,
        compute_capability: device.compute_capability,
        warnings: system.take_warnings(),
    })
}

/// Answers from CUDA's static facts alone, which are usually cached, if they hold the value.
fn from_static_facts(system: &System, request: &Request, field: &Field) -> Result<Option<Device>> {
    if matches!(request.via, Via::Nvml | Via::Os)
        || field.needs_other_views()
        || system.launcher.is_some()
    {
        return Ok(None);
    }
    let (listing, _) = ask_cuda(system, request, &inventory_probe(request.via), &["cuda".into()])?;
    match listing.choose(system, request, field) {
        Err(error) if error.code() == Code::ValueUnknown => Ok(None),
        chosen => chosen.map(Some),
    }
}

pub(crate) fn get(system: &System, request: &Request, name: &str) -> Result<Fact> {
    let field = Field::parse(name)?;
    let device = match recorded::Record::named(system, request)? {
        Some(record) => among(system, &record.inventory(system, request)?.devices, &field)?,
        None => from_static_facts(system, request, &field)?
            .map_or_else(|| from_inventory(system, request, &field), Ok)?,
    };
    let is_approximate =
        device.source == Source::Catalog && field == Field::Named("total_memory_bytes");
    system.warn_all(
        catalog::doubt(&device)
            .into_iter()
            .chain(is_approximate.then(|| catalog::memory_caveat(&device))),
    );
    Ok(Fact {
        field: field.to_string(),
        value: field.read(&device),
        source: device.sources.get(&field.to_string()).copied().unwrap_or(device.source),
        ordinal: device.ordinal,
        name: device.name,
        warnings: system.take_warnings(),
    })
}
