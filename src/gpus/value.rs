//! Questions whose answer is one value of one GPU.

use super::{
    Pick, Query, Via, catalog,
    inventory::{self, Memory},
    live::{Listing, ask_cuda, inventory_probe},
    recording::{self, Recording},
    select::{self, Selector},
};
use crate::{
    Capability, Code, Device, DeviceId, Error, Source, Warning,
    base::{error::Result, json::to_object},
    exec::records::Record,
    host::system::System,
    model::device::{attributes::positive, field::Field},
    probe::template::{Needs, Template},
};
use serde_json::Value;

/// How many streaming multiprocessors a GPU has.
#[derive(Clone, Debug, PartialEq)]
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
    /// Whether it is an earlier answer from the cache, and the GPU was not asked now.
    pub cached: bool,
    /// What the caller should know, such as that this GPU cannot run the arch that was named.
    pub warnings: Vec<Warning>,
}

to_object!(SmCount { sm_count, source, ordinal, name, compute_capability, cached, warnings });

/// One field of one GPU.
#[derive(Clone, Debug, PartialEq)]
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
    /// Whether it is an earlier answer from the cache, and the GPU was not asked now.
    pub cached: bool,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

to_object!(Fact { field, value, source, ordinal, name, cached, warnings });

fn unknown(device: &Device, field: &Field) -> Error {
    let message =
        format!("the {} view does not know the {field} of {}", device.source, device.label());
    Error::new(Code::ValueUnknown, message)
        .with_fix("`cuprobe devices --json`, with the same options, shows what is known")
}

impl Listing {
    /// The device that answers for `field`, provided that it knows the value.
    fn choose(&self, system: &System, selector: &Selector, field: &Field) -> Result<Device> {
        let candidates = select::matching(system, selector, &self.devices)
            .map_err(|error| self.fault_behind_miss(selector).unwrap_or(error))?;
        if selector.arch.is_some() && selector.device.is_none() {
            for unread in self.devices.iter().filter(|device| device.arch.is_none()) {
                if let Some(fault) = self.fault_of(unread) {
                    system.warn(fault.to_warning("it may be of that arch too"));
                }
            }
        }
        self.answer(system, &candidates, field)
    }

    /// When nothing matches, the wanted device may be one that could not be read.
    fn fault_behind_miss(&self, selector: &Selector) -> Option<Error> {
        if matches!(selector.device, Some(DeviceId::Ordinal(_))) {
            return None;
        }
        let unread = self.devices.iter().find(|device| device.compute_capability.is_none())?;
        self.fault_of(unread)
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

fn from_inventory(system: &System, query: &Query<'_>, field: &Field) -> Result<Device> {
    let wanted = *field == Field::Named("free_memory_bytes");
    let memory = if wanted { Memory::OfFirst } else { Memory::Unwanted };
    let (inventory, _) = inventory::take(system, query.access, &query.selector, memory)?;
    among(system, &inventory.devices, field)
}

/// `cudaSetDevice`, then the attribute, from a program rendered for that device.
fn count_as_cutlass_does(system: &System, query: &Query<'_>) -> Result<Device> {
    let ask = |ordinal: u32| {
        let probe = Template::new("sm_count_runtime", Needs::Cuda, query.selector.arch);
        let probe = probe.define("CUPROBE_DEVICE", ordinal.min(i32::MAX as u32));
        ask_cuda(system, query.access, &probe, &[])
    };
    // The program lists all devices as well, so a first guess shows which ordinal is meant.
    let guess =
        if let Some(DeviceId::Ordinal(ordinal)) = query.selector.device { ordinal } else { 0 };
    let (mut listing, mut reply) = ask(guess)?;
    let mut device = listing.choose(system, &query.selector, &Field::SM_COUNT)?;
    if let Some(ordinal) = device.ordinal
        && ordinal != guess
    {
        (listing, reply) = ask(ordinal)?;
        // Through a launcher, the second job may have gone to another node.
        device = listing.choose(system, &query.selector, &Field::SM_COUNT)?;
        if device.ordinal != Some(ordinal) {
            return Err(Error::new(Code::NoMatchingDevice, "the GPUs changed between two probes")
                .with_fix("give an ordinal"));
        }
    }
    device.sm_count = reply.records.iter().find_map(|record| match record {
        Record::SmCount { value } => positive(*value),
        _ => None,
    });
    if device.sm_count.is_none()
        && let Some(fault) = listing.fault_of(&device)
    {
        return Err(fault);
    }
    Ok(device)
}

fn live_count(system: &System, query: &Query<'_>, pick: Option<Pick>) -> Result<Device> {
    let through_driver = |arch| {
        let (listing, _) =
            ask_cuda(system, query.access, &Template::new("sm_count", Needs::HostOnly, arch), &[])?;
        listing.choose(system, &query.selector, &Field::SM_COUNT)
    };
    match query.access.via {
        Via::Nvml | Via::Os => from_inventory(system, query, &Field::SM_COUNT),
        Via::Runtime => count_as_cutlass_does(system, query),
        Via::Auto | Via::Nvcc | Via::Driver => match through_driver(query.selector.arch) {
            // Whoever asks for a pick wants a count, whatever this toolkit can build.
            Err(error) if error.code() == Code::ArchUnsupported && pick.is_some() => {
                system.warn(error.to_warning("probing without that target"));
                through_driver(None)
            }
            counted => counted,
        },
    }
}

/// The GPU of a recording that answers. `pick` chooses among the models that a name fits.
fn recorded_count(
    system: &System,
    recording: &Recording,
    selector: &Selector,
    pick: Option<Pick>,
) -> Result<Device> {
    let devices = recording.inventory(system, selector)?.devices;
    if matches!(recording, Recording::Gpu(_))
        && let Some(pick) = pick
        && let Some(device) = recording::pick_from(devices.clone(), pick)
    {
        if devices.len() > 1 {
            let message = format!("the name fits {} GPUs; using {}", devices.len(), device.label());
            system.warn(Warning::new(Code::CatalogAnswer, message, "name one of them"));
        }
        return Ok(device);
    }
    among(system, &devices, &Field::SM_COUNT)
}

pub(crate) fn sm_count(system: &System, query: &Query<'_>, pick: Option<Pick>) -> Result<SmCount> {
    let names_a_model = matches!(query.recording, Some(Recording::Gpu(_)));
    // An arch with no device and no name leaves the GPU open, so the catalog may step in.
    let open_arch =
        if names_a_model || query.selector.device.is_some() { None } else { query.selector.arch };
    if pick.is_some() && open_arch.is_none() && !names_a_model {
        return Err(Error::new(Code::BadParam, "--pick has nothing to pick from")
            .with_fix("use it with --gpu, or with --arch and no --device"));
    }
    let counted = match &query.recording {
        None => live_count(system, query, pick),
        Some(recording) => recorded_count(system, recording, &query.selector, pick),
    };
    let device = match (counted, open_arch) {
        (Err(cause), Some(arch)) => recording::catalog_fallback(system, arch, pick, cause)?,
        (counted, _) => counted?,
    };
    system.warn_all(catalog::doubt(std::slice::from_ref(&device), &[]));
    Ok(SmCount {
        sm_count: device.sm_count.ok_or_else(|| unknown(&device, &Field::SM_COUNT))?,
        source: device.source,
        ordinal: device.ordinal,
        name: device.name,
        compute_capability: device.compute_capability,
        cached: system.reporter.has_used_cached_result(),
        warnings: system.take_warnings(),
    })
}

/// Answers from CUDA's static facts alone, which are usually cached, if they hold the value.
fn from_static_facts(system: &System, query: &Query<'_>, field: &Field) -> Result<Option<Device>> {
    if !query.access.via.uses_cuda() || field.needs_other_views() || system.launcher.is_some() {
        return Ok(None);
    }
    let (listing, _) =
        ask_cuda(system, query.access, &inventory_probe(query.access.via), &["cuda".into()])?;
    match listing.choose(system, &query.selector, field) {
        Err(error) if error.code() == Code::ValueUnknown => Ok(None),
        chosen => chosen.map(Some),
    }
}

pub(crate) fn get(system: &System, query: &Query<'_>, name: &str) -> Result<Fact> {
    let field = Field::parse(name)?;
    let device = match &query.recording {
        Some(recording) => {
            let devices = recording.inventory(system, &query.selector)?.devices;
            let device = among(system, &devices, &field)?;
            system.warn_all(catalog::doubt(&devices, &[&field.to_string()]));
            device
        }
        None => match from_static_facts(system, query, &field)? {
            Some(device) => device,
            None => from_inventory(system, query, &field)?,
        },
    };
    if device.source == Source::Catalog && field == Field::Named("total_memory_bytes") {
        system.warn(catalog::memory_caveat(&device));
    }
    Ok(Fact {
        field: field.to_string(),
        value: field.read(&device),
        source: device.sources.get(&field.to_string()).copied().unwrap_or(device.source),
        ordinal: device.ordinal,
        name: device.name,
        cached: system.reporter.has_used_cached_result(),
        warnings: system.take_warnings(),
    })
}
