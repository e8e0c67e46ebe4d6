//! Applies `--device` and `--arch` to a list of GPUs.

use crate::{
    Arch, Code, Device, DeviceId, Error, Warning,
    base::{
        error::Result,
        text::{self, join},
    },
    host::system::System,
    model::device::field::{self, Field},
};

/// `--device` and `--arch`. The default picks every GPU.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selector {
    pub device: Option<DeviceId>,
    pub arch: Option<Arch>,
}

impl Selector {
    /// The same device, if one is named, with another arch or none.
    pub(crate) fn with_arch(&self, arch: Option<Arch>) -> Self {
        Self { device: self.device.clone(), arch }
    }
}

fn table(devices: &[&Device]) -> String {
    let line = |device: &&Device| {
        let address =
            device.pci_bus_id.filter(|_| device.ordinal.is_some()).map(|id| id.to_string());
        join([device.label()].iter().chain(&address).chain(&device.uuid), " ")
    };
    join(devices.iter().map(line), "\n")
}

fn no_such_device(id: &DeviceId, all: &[&Device]) -> Error {
    let (message, fix) = match id {
        _ if all.iter().all(|device| device.slug.is_some()) => (
            format!("there is no device {id}: a GPU from the catalog is device 0"),
            "leave out --device".to_owned(),
        ),
        DeviceId::Ordinal(_) if all.iter().all(|device| device.ordinal.is_none()) => (
            "ordinals are CUDA's, and this view does not know them".to_owned(),
            "name the GPU by UUID or PCI id".to_owned(),
        ),
        _ => {
            let spelled = |device: &&Device| match id {
                DeviceId::Ordinal(_) => None,
                DeviceId::Pci(_) => device.pci_bus_id.map(|id| id.to_string()),
                DeviceId::Uuid(start) => {
                    Some(device.uuid.as_ref()?.chars().take(start.len().max(12)).collect())
                }
            };
            let names: Vec<String> = all.iter().filter_map(spelled).collect();
            let fix = text::suggest(
                &id.to_string(),
                names.iter().map(String::as_str),
                "name one of those seen",
            );
            (format!("there is no device {id}"), fix)
        }
    };
    Error::new(Code::NoMatchingDevice, message).with_evidence(table(all)).with_fix(fix)
}

fn by_id<'a>(id: &DeviceId, all: &[&'a Device]) -> Result<&'a Device> {
    let found: Vec<_> = all.iter().copied().filter(|device| id.matches(device)).collect();
    match (&found[..], all) {
        (&[one], _) => Ok(one),
        // In any order, a lone GPU is the first.
        ([], &[only]) if *id == DeviceId::Ordinal(0) && only.ordinal.is_none() => Ok(only),
        ([], _) => Err(no_such_device(id, all)),
        _ => Err(Error::new(Code::AmbiguousGpu, format!("{id} fits {} devices", found.len()))
            .with_evidence(table(&found))
            .with_fix("give an ordinal, or more of the UUID")),
    }
}

pub(crate) fn warn_if_cannot_run(system: &System, arch: Option<Arch>, device: &Device) {
    if let Some((arch, capability)) = arch.zip(device.compute_capability)
        && !arch.runs_on(capability)
    {
        let message = format!("{} cannot run code built for {arch}", device.label());
        let fix = format!("build for {}", Arch::from(capability));
        system.warn(Warning::new(Code::NoKernelImage, message, fix));
    }
}

/// The devices that `selector` picks; never none.
pub(crate) fn matching<'a>(
    system: &System,
    selector: &Selector,
    devices: &'a [Device],
) -> Result<Vec<&'a Device>> {
    let all: Vec<_> = devices.iter().collect();
    match (&selector.device, selector.arch) {
        (Some(id), arch) => {
            let device = by_id(id, &all)?;
            warn_if_cannot_run(system, arch, device);
            Ok(vec![device])
        }
        (None, Some(arch)) => {
            let fits =
                |device: &&Device| device.compute_capability.is_some_and(|c| arch.selects(c));
            let found: Vec<_> = all.iter().copied().filter(fits).collect();
            if found.is_empty() {
                return Err(Error::new(Code::NoMatchingDevice, format!("no device is an {arch}"))
                    .with_evidence(table(&all))
                    .with_fix("leave out --arch, or name a device as well"));
            }
            Ok(found)
        }
        (None, None) => Ok(all),
    }
}

/// What answers for `field`: CUDA's first candidate or, if they have no order, all of them.
pub(crate) fn representative(
    system: &System,
    candidates: &[&Device],
    field: &Field,
) -> Result<Device> {
    let first = candidates[0];
    let value = field.read(first);
    let mut differing = candidates[1..].iter().filter(|other| field.read(other) != value);
    if first.ordinal.is_none() {
        if differing.next().is_none() {
            return Ok(Device::shared_by(candidates.iter().copied()));
        }
        let shown = |device: &&Device| format!("{}: {}", device.label(), field.read(device));
        let how = if first.slug.is_some() { "with --gpu" } else { "by UUID or PCI id" };
        return Err(Error::new(
            Code::AmbiguousGpu,
            format!("the GPUs in question are not known to agree on {field}"),
        )
        .with_evidence(join(candidates.iter().map(shown), "\n"))
        .with_fix(format!("name one of them {how}")));
    }
    if let Some(other) = differing.next().filter(|_| !field::is_incidental(&field.to_string())) {
        let message = format!("this is for {}; {} differs", first.label(), other.label());
        system.warn(Warning::new(Code::DevicesDiffer, message, "choose with --device"));
    }
    Ok(first.clone())
}

pub(crate) fn arch_of(device: &Device) -> Result<Arch> {
    device.arch.ok_or_else(|| {
        Error::new(Code::ValueUnknown, format!("the architecture of {} is unknown", device.label()))
            .with_fix("name it with --arch")
    })
}
