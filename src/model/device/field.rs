//! Picks one fact out of a device by name.

use super::attributes::NAMES;
use crate::{
    Code, Device, Error,
    base::{error::Result, text},
};
use serde_json::Value;
use std::fmt;

/// Identifiers, and values that change from moment to moment.
/// An idle GPU lowers its link's speed, but not its width.
const INCIDENTAL: &[&str] = &[
    "ordinal",
    "uuid",
    "pci_bus_id",
    "free_memory_bytes",
    "pcie_generation",
    "attributes.PCI_BUS_ID",
    "attributes.PCI_DEVICE_ID",
    "attributes.PCI_DOMAIN_ID",
    "attributes.MULTI_GPU_BOARD_GROUP_ID",
];

/// Whether two equal GPUs are expected to differ in this field.
pub(crate) fn is_incidental(field: &str) -> bool {
    INCIDENTAL.contains(&field)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Named(&'static str),
    Attribute(String),
}

impl Field {
    pub(crate) const SM_COUNT: Self = Self::Named("sm_count");

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase().replace('-', "_");
        let named = || Device::FACTS.iter().copied().chain(["attributes", "source", "sources"]);
        if let Some(name) = named().find(|name| *name == lower) {
            return Ok(Self::Named(name));
        }
        let upper = lower.trim_start_matches("attributes.").to_uppercase();
        let name = upper.trim_start_matches("CU_DEVICE_ATTRIBUTE_");
        let numbered = name.strip_prefix("ATTRIBUTE_").and_then(crate::model::version::digits);
        if let Some((_, known)) = NAMES.iter().find(|(id, n)| *n == name || Some(*id) == numbered) {
            return Ok(Self::Attribute((*known).to_owned()));
        }
        if numbered.is_some() {
            return Ok(Self::Attribute(name.to_owned()));
        }
        let attributes = NAMES.iter().map(|(_, name)| *name);
        let all = named().map(|name| name as &str).chain(attributes);
        let fix = text::suggest(name, all, "`cuprobe devices --json` shows every field");
        Err(Error::new(Code::BadParam, format!("a device has no field {text:?}")).with_fix(fix))
    }

    /// Whether CUDA's cached facts lack the field, or may have it out of date.
    pub(crate) fn needs_other_views(&self) -> bool {
        let starts =
            ["free_", "nvml_", "numa_", "cpu_", "pcie_", "pci_device", "sources", "attributes"];
        match self {
            Self::Named(name) => starts.iter().any(|start| name.starts_with(start)),
            Self::Attribute(name) => name == "COMPUTE_MODE",
        }
    }

    /// The field's value in `device`; null if it is unknown.
    pub(crate) fn read(&self, device: &Device) -> Value {
        match self {
            Self::Attribute(name) => device.attributes.get(name).copied().into(),
            Self::Named(name) => device.field(name),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Attribute(name) => write!(f, "attributes.{name}"),
        }
    }
}
