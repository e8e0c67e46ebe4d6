//! A machine's GPUs, and the software that drives them.

use crate::{Device, PciId, Version, Warning, base::json::to_object, base::text};

/// The GPUs of a machine, and the software that drives them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Inventory {
    /// The GPUs that the request covers.
    pub devices: Vec<Device>,
    /// GPUs that exist but that CUDA does not list.
    pub hidden: Vec<HiddenGpu>,
    /// The driver and the toolkit.
    pub versions: Versions,
    /// The machine's name.
    pub hostname: Option<String>,
    /// Whether CUDA's static facts are earlier ones from the cache. Free memory never is.
    pub cached: bool,
    /// What is missing, and why.
    pub warnings: Vec<Warning>,
}

to_object!(Inventory { devices, hidden, versions, hostname, cached, warnings });

/// A GPU that NVML or the OS shows and CUDA does not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HiddenGpu {
    /// Its name.
    pub name: Option<String>,
    /// Its UUID.
    pub uuid: Option<String>,
    /// Its address on the bus.
    pub pci_bus_id: Option<PciId>,
    /// The PCI vendor and device numbers of the model.
    pub pci_device_id: Option<String>,
    /// Why CUDA does not list it, in a phrase.
    pub reason: String,
}

to_object!(HiddenGpu { name, uuid, pci_bus_id, pci_device_id, reason });

crate::base::json::from_object!(
    HiddenGpu,
    or_default { name, uuid, pci_bus_id, pci_device_id, reason }
);

impl HiddenGpu {
    pub(crate) fn new(device: Device, reason: String) -> Self {
        let Device { name, uuid, pci_bus_id, pci_device_id, .. } = device;
        Self { name, uuid, pci_bus_id, pci_device_id, reason }
    }
}

impl std::fmt::Display for HiddenGpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let address = self.pci_bus_id.map(|id| id.to_string());
        let model = self.name.as_ref().or(self.pci_device_id.as_ref());
        write!(f, "{}: {}", text::join(model.into_iter().chain(&address), " at "), self.reason)
    }
}

/// The versions of the driver and the toolkit, and whether they go together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Versions {
    /// Such as `580.178.04`.
    pub driver_release: Option<String>,
    /// The newest CUDA version that the driver implements.
    pub driver_api: Option<Version>,
    /// The file that was loaded as the driver.
    pub driver_library: Option<String>,
    /// The version of the toolkit's runtime.
    pub runtime: Option<Version>,
    /// The version of nvcc.
    pub nvcc: Option<Version>,
    /// Whether the driver runs this toolkit's programs: its major version is not behind.
    pub supported: Option<bool>,
    /// Whether the driver can also compile this toolkit's PTX: its minor version is not behind.
    pub ptx_supported: Option<bool>,
}

to_object!(Versions {
    driver_release,
    driver_api,
    driver_library,
    runtime,
    nvcc,
    supported,
    ptx_supported
});

crate::base::json::from_object!(
    Versions,
    or_default {
        driver_release,
        driver_api,
        driver_library,
        runtime,
        nvcc,
        supported,
        ptx_supported
    }
);
