//! What the built-in probes can say. Numbers are raw: the questions decide which ones are real.

use crate::{Api, ClusterCapacity, base::json::from_object};
use serde_core::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

/// One line of a reply.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Record {
    Failure(Failure),
    Driver(DriverRecord),
    Runtime { version: u32 },
    CudaDevice(CudaDevice),
    SmCount { value: i64 },
    ContextMemory { ordinal: u32, uuid: Option<String>, free_bytes: i64 },
    Nvml { release: Option<String>, api_version: Option<u32> },
    NvmlDevice(Box<NvmlDevice>),
    NvmlInstance(Box<NvmlDevice>),
    Os { hostname: Option<String>, module_version: Option<String> },
    OsDevice(Box<OsDevice>),
    Launch(LaunchRecord),
    Activity { processes: Option<u32>, throttle_reasons: Option<u32> },
    Feature { file: String, status: i32, right: bool },
    Clusters { ordinal: u32, uuid: Option<String>, capacity: ClusterCapacity },
    End { records: usize },
}

impl Record {
    pub(crate) fn parse(line: &str) -> serde_json::Result<Self> {
        fn field<T: DeserializeOwned>(record: &Value, name: &str) -> serde_json::Result<T> {
            T::deserialize(&record[name])
        }
        let record: &Value = &serde_json::from_str(line)?;
        Ok(match record["record"].as_str().unwrap_or_default() {
            "failure" => Self::Failure(Deserialize::deserialize(record)?),
            "driver" => Self::Driver(Deserialize::deserialize(record)?),
            "runtime" => Self::Runtime { version: field(record, "version")? },
            "cuda_device" => Self::CudaDevice(Deserialize::deserialize(record)?),
            "sm_count" => Self::SmCount { value: field(record, "value")? },
            "context_memory" => Self::ContextMemory {
                ordinal: field(record, "ordinal")?,
                uuid: field(record, "uuid")?,
                free_bytes: field(record, "free_bytes")?,
            },
            "nvml" => Self::Nvml {
                release: field(record, "release")?,
                api_version: field(record, "api_version")?,
            },
            "nvml_device" => Self::NvmlDevice(Deserialize::deserialize(record)?),
            "nvml_instance" => Self::NvmlInstance(Deserialize::deserialize(record)?),
            "os" => Self::Os {
                hostname: field(record, "hostname")?,
                module_version: field(record, "module_version")?,
            },
            "os_device" => Self::OsDevice(Deserialize::deserialize(record)?),
            "launch" => Self::Launch(Deserialize::deserialize(record)?),
            "activity" => Self::Activity {
                processes: field(record, "processes")?,
                throttle_reasons: field(record, "throttle_reasons")?,
            },
            "feature" => Self::Feature {
                file: field(record, "file")?,
                status: field(record, "status")?,
                right: field(record, "right")?,
            },
            "clusters" => Self::Clusters {
                ordinal: field(record, "ordinal")?,
                uuid: field(record, "uuid")?,
                capacity: Deserialize::deserialize(record)?,
            },
            "end" => Self::End { records: field(record, "records")? },
            other => {
                return Err(serde_core::de::Error::custom(format!("no record is a {other:?}")));
            }
        })
    }
}

/// A call that failed, or a library or entry point that is missing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub api: Api,
    pub call: String,
    pub status: i32,
    pub detail: Option<String>,
    /// In the numbering of `api`.
    pub device: Option<u32>,
}

from_object!(Failure, or_none { api, call, status, detail, device });

impl Failure {
    pub(crate) const NO_ENTRY_POINT: i32 = -1;
    pub(crate) const NO_LIBRARY: i32 = -2;
}

/// The driver library that the probe loaded.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DriverRecord {
    pub library: Option<String>,
    pub api_version: Option<u32>,
    /// `CUDA_VISIBLE_DEVICES` where the probe ran, which a launcher may have set.
    pub visible_devices: Option<String>,
}

from_object!(DriverRecord, or_none { library, api_version, visible_devices });

/// A GPU as the driver API or the runtime API lists it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CudaDevice {
    pub ordinal: u32,
    pub name: Option<String>,
    pub uuid: Option<String>,
    pub whole_gpu_uuid: Option<String>,
    pub pci_bus_id: Option<String>,
    pub total_memory_bytes: Option<i64>,
    pub attributes: Option<Vec<(u32, i64)>>,
    pub peers: Option<Vec<u32>>,
}

from_object!(
    CudaDevice,
    or_none {
        ordinal,
        name,
        uuid,
        whole_gpu_uuid,
        pci_bus_id,
        total_memory_bytes,
        attributes,
        peers
    }
);

/// A whole GPU, or a MIG instance of the GPU with the same `index`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct NvmlDevice {
    pub index: u32,
    pub split: bool,
    pub name: Option<String>,
    pub uuid: Option<String>,
    pub total_bytes: Option<i64>,
    pub free_bytes: Option<i64>,
    pub sm_count: Option<i64>,
    pub pci_bus_id: Option<String>,
    pub device_and_vendor: Option<u32>,
    pub capability: Option<(i64, i64)>,
    pub clock_mhz: Option<i64>,
    pub memory_clock_mhz: Option<i64>,
    pub cpus: Vec<u32>,
    pub cores: Option<i64>,
    pub memory_bus_bits: Option<i64>,
    pub compute_mode: Option<i64>,
    pub pcie_generation: Option<i64>,
    pub pcie_width: Option<i64>,
    pub pcie_max_generation: Option<i64>,
    pub pcie_max_width: Option<i64>,
}

from_object!(
    NvmlDevice,
    or_default {
        index,
        split,
        name,
        uuid,
        total_bytes,
        free_bytes,
        sm_count,
        pci_bus_id,
        device_and_vendor,
        capability,
        clock_mhz,
        memory_clock_mhz,
        cpus,
        cores,
        memory_bus_bits,
        compute_mode,
        pcie_generation,
        pcie_width,
        pcie_max_generation,
        pcie_max_width
    }
);

/// The text of a GPU's files in sysfs and procfs; a file that is absent is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct OsDevice {
    pub pci_bus_id: String,
    pub device: String,
    pub numa_node: String,
    pub local_cpulist: String,
    pub current_link_speed: String,
    pub current_link_width: String,
    pub max_link_speed: String,
    pub max_link_width: String,
    pub driver_link: String,
    pub information: String,
    /// The GPU's file in `/dev`, if the probe may not open it.
    pub closed_node: Option<String>,
}

from_object!(
    OsDevice,
    or_default {
        pci_bus_id,
        device,
        numa_node,
        local_cpulist,
        current_link_speed,
        current_link_width,
        max_link_speed,
        max_link_width,
        driver_link,
        information,
        closed_node
    }
);

/// The doctor's kernel on one device: either the call that failed, or the results.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LaunchRecord {
    pub ordinal: u32,
    pub from_ptx: bool,
    pub call: Option<String>,
    pub status: Option<i32>,
    pub sum: Option<i64>,
    pub arch: Option<i64>,
}

from_object!(LaunchRecord, or_none { ordinal, from_ptx, call, status, sum, arch });
