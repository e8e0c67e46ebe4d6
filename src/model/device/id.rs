//! The ways to name one GPU.

use crate::{Code, Device, Error, model::version::digits};
use std::{fmt, str::FromStr};

/// A PCI address. It reads CUDA's `0000:3B:00.0`, nvidia-smi's `00000000:3B:00.0` and lspci's
/// `3b:00.0`, and prints as Linux does: `0000:3b:00.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciId {
    domain: u32,
    bus: u8,
    slot: u8,
    function: u8,
}

fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn hex(text: &str) -> Option<u32> {
    if is_hex(text) { u32::from_str_radix(text, 16).ok() } else { None }
}

impl PciId {
    fn parse(text: &str) -> Option<Self> {
        let (address, function) = text.split_once('.').unwrap_or((text, "0"));
        let (domain, bus, slot) = match address.split(':').collect::<Vec<_>>()[..] {
            [bus, slot] => ("0", bus, slot),
            [domain, bus, slot] => (domain, bus, slot),
            _ => return None,
        };
        let up_to = |most: u8, part: &str| u8::try_from(hex(part)?).ok().filter(|n| *n <= most);
        Some(Self {
            domain: hex(domain)?,
            bus: up_to(255, bus)?,
            slot: up_to(31, slot)?,
            function: up_to(7, function)?,
        })
    }
}

impl FromStr for PciId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text).ok_or_else(|| bad_device(text))
    }
}

impl fmt::Display for PciId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.{}", self.domain, self.bus, self.slot, self.function)
    }
}

crate::base::json::as_text!(PciId);

/// The hex digits of a UUID in any spelling, for comparing.
pub(crate) fn uuid_digits(uuid: &str) -> String {
    let lower = uuid.to_ascii_lowercase();
    lower.trim_start_matches("gpu-").trim_start_matches("mig-").replace('-', "")
}

/// Writes 32 hex digits as nvidia-smi does. All zeros means that the driver has no UUID.
pub(crate) fn format_uuid(hex: &str, mig: bool) -> Option<String> {
    if hex.len() != 32 || !is_hex(hex) || hex.bytes().all(|digit| digit == b'0') {
        return None;
    }
    let groups = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]];
    Some(format!("{}-{}", if mig { "MIG" } else { "GPU" }, groups.join("-")))
}

/// Names one GPU: by CUDA ordinal, by UUID or a prefix of one, or by PCI address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceId {
    /// CUDA's number, which `CUDA_VISIBLE_DEVICES` affects.
    Ordinal(u32),
    /// A GPU's or MIG instance's UUID, or the start of one.
    Uuid(String),
    /// An address on the bus.
    Pci(PciId),
}

impl DeviceId {
    pub(crate) fn matches(&self, device: &Device) -> bool {
        match self {
            Self::Ordinal(ordinal) => device.ordinal == Some(*ordinal),
            Self::Pci(id) => device.pci_bus_id == Some(*id),
            Self::Uuid(prefix) => (device.uuid.as_deref())
                .is_some_and(|uuid| uuid_digits(uuid).starts_with(&uuid_digits(prefix))),
        }
    }
}

fn bad_device(text: &str) -> Error {
    Error::new(Code::BadParam, format!("{text:?} does not name a device")).with_fix(
        "give an ordinal (0), a UUID or its start (GPU-e809) or a PCI id (0000:3b:00.0); \
         `cuprobe devices` lists them",
    )
}

impl FromStr for DeviceId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let ordinal = text.strip_prefix("cuda:").unwrap_or(text);
        if ordinal.bytes().all(|byte| byte.is_ascii_digit()) {
            // Digits alone are never a UUID prefix: a mistyped ordinal must not pick a GPU.
            digits(ordinal).map(Self::Ordinal).ok_or_else(|| bad_device(text))
        } else if text.contains(':') {
            text.parse().map(Self::Pci)
        } else if is_hex(&uuid_digits(text)) && !text.starts_with('-') {
            Ok(Self::Uuid(text.to_owned()))
        } else {
            Err(bad_device(text))
        }
    }
}

impl From<u32> for DeviceId {
    fn from(ordinal: u32) -> Self {
        Self::Ordinal(ordinal)
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ordinal(ordinal) => ordinal.fmt(f),
            Self::Uuid(uuid) => uuid.fmt(f),
            Self::Pci(id) => id.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_s_pci_spelling_is_one_address() {
        for text in ["0000:3B:00.0", "00000000:3B:00.0", "3b:00.0", "0000:3b:00"] {
            assert_eq!(text.parse::<DeviceId>().unwrap().to_string(), "0000:3b:00.0");
        }
        assert_eq!("0001A2B3:01:00.0".parse::<PciId>().unwrap().to_string(), "1a2b3:01:00.0");
    }

    #[test]
    fn malformed_ids_are_refused() {
        for text in ["", "-1", "+1", "0,1", "99999999999", "GPU-", "GPU-xyz", "1:2:3:4", "3b:20.0"]
        {
            assert_eq!(text.parse::<DeviceId>().unwrap_err().code(), Code::BadParam, "{text}");
        }
    }
}
