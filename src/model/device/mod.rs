//! What is known about one GPU.

pub(crate) mod attributes;
pub(crate) mod cluster_capacity;
pub(crate) mod constants;
pub(crate) mod field;
pub(crate) mod id;
pub(crate) mod measurement;

use super::arch::table;
use crate::{Arch, Capability, ClusterCapacity, Evidence, Measurement, Source};
use id::PciId;
use serde_json::{Value, json};
use std::collections::BTreeMap;

macro_rules! device {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)*) => {
        /// One GPU or MIG instance. `None` means unknown; nothing here is guessed.
        #[derive(Clone, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct Device {
            $($(#[$doc])* pub $field: Option<$type>,)*
            /// Every attribute that the driver offers, named as in `cuda.h` without
            /// `CU_DEVICE_ATTRIBUTE_`. One that is newer than cuprobe is named `ATTRIBUTE_<id>`.
            pub attributes: BTreeMap<String, i64>,
            /// For each number of blocks per SM, the clusters that fit. Only snapshots have it.
            pub cluster_capacities: Option<Vec<ClusterCapacity>>,
            /// What it delivered. Only snapshots that were asked to measure have it.
            pub measurements: Option<Vec<Measurement>>,
            /// The view that listed this device.
            pub source: Source,
            /// The fields that were taken from another view.
            pub sources: BTreeMap<String, Source>,
        }

        crate::base::json::to_object!(Device {
            $($field,)* attributes, cluster_capacities, measurements, source, sources
        });
        crate::base::json::from_object!(Device, or_default {
            $($field,)* attributes, cluster_capacities, measurements, source, sources
        });

        impl Device {
            /// The names of the fields that hold one fact each.
            pub(crate) const FACTS: &[&str] = &[$(stringify!($field),)*];

            pub(crate) fn field(&self, name: &str) -> Value {
                match name {
                    $(stringify!($field) => json!(self.$field),)*
                    "attributes" => json!(self.attributes),
                    "source" => json!(self.source),
                    "sources" => json!(self.sources),
                    _ => Value::Null,
                }
            }

            /// Forgets each fact on which `other` disagrees.
            pub(crate) fn keep_shared(&mut self, other: &Self) {
                let best_evidence = self.evidence.min(other.evidence);
                $(if self.$field != other.$field {
                    self.$field = None;
                })*
                self.evidence = best_evidence;
                if self.measurements != other.measurements {
                    self.measurements = None;
                }
                if self.cluster_capacities != other.cluster_capacities {
                    self.cluster_capacities = None;
                }
                for (name, value) in std::mem::take(&mut self.attributes) {
                    if other.attributes.get(&name) == Some(&value) {
                        self.attributes.insert(name, value);
                    }
                }
            }

            /// Takes from `other` each fact that is unknown here and that `wanted` names.
            pub(crate) fn fill_from(&mut self, other: &Self, wanted: &dyn Fn(&str) -> bool) {
                $(if self.$field.is_none() && other.$field.is_some() && wanted(stringify!($field)) {
                    self.$field.clone_from(&other.$field);
                    if other.source != self.source {
                        self.sources.insert(stringify!($field).to_owned(), other.source);
                    }
                })*
            }
        }
    };
}

device! {
    /// CUDA's number for it in this process. NVML and the OS order GPUs differently and give none.
    ordinal: u32,
    /// The driver's name for it.
    name: String,
    /// The name of its row, if it is from the catalog.
    slug: String,
    /// How far that row can be trusted.
    evidence: Evidence,
    /// `GPU-…`, or `MIG-…` for an instance.
    uuid: String,
    /// Its address on the bus. MIG instances share their parent's.
    pci_bus_id: PciId,
    /// The PCI vendor and device numbers of the model, such as `10de:2330`.
    pci_device_id: String,
    /// Whether it is a MIG instance.
    mig: bool,
    /// Such as `9.0`.
    compute_capability: Capability,
    /// The plain target for it, such as `sm_90`.
    arch: Arch,
    /// Such as `Hopper`.
    family: String,
    /// Streaming multiprocessors.
    sm_count: u32,
    /// FP32 lanes over all SMs: the "CUDA cores".
    fp32_cores: u32,
    /// Threads that can be resident at once.
    concurrent_threads: u32,
    /// The SM clock that CUDA reports as the peak.
    clock_mhz: u32,
    /// The peak memory clock.
    memory_clock_mhz: u32,
    /// The width of the memory bus.
    memory_bus_bits: u32,
    /// Theoretical bandwidth: two transfers per memory clock across the bus. An integrated GPU
    /// reports neither truly, so only the catalog has its bandwidth.
    memory_bandwidth_gb_per_s: f64,
    /// Theoretical FP32 rate: one fused multiply-add per core and clock.
    fp32_tflops: f64,
    /// The memory that CUDA can use.
    total_memory_bytes: u64,
    /// NVML's total, which includes what the driver reserves.
    nvml_total_memory_bytes: u64,
    /// The memory that is free now. It is never cached.
    free_memory_bytes: u64,
    /// The size of the L2 cache.
    l2_cache_bytes: u64,
    /// Resident threads per SM.
    max_threads_per_sm: u32,
    /// Resident blocks per SM.
    max_blocks_per_sm: u32,
    /// 32-bit registers per SM.
    registers_per_sm: u32,
    /// Shared memory per SM.
    shared_memory_per_sm_bytes: u32,
    /// Shared memory per block, for a kernel that opts in to more than 48 KiB.
    shared_memory_per_block_optin_bytes: u32,
    /// The NUMA node that it is attached to.
    numa_node: u32,
    /// The CPUs nearest to it, in the form that `taskset -c` takes.
    cpu_affinity: String,
    /// The PCIe generation in use now; an idle GPU may lower it.
    pcie_generation: u32,
    /// The PCIe lanes in use now.
    pcie_width: u32,
    /// The highest PCIe generation that the GPU supports.
    pcie_max_generation: u32,
    /// The most PCIe lanes that the GPU supports. NVML, the source where there is no sysfs, counts
    /// only those that the slot has too.
    pcie_max_width: u32,
    /// The ordinals of the GPUs whose memory it can access directly.
    peers: Vec<u32>,
}

impl Device {
    /// Works out the facts that follow from others and from the architecture table.
    pub(crate) fn derive_facts(&mut self) {
        let facts = self.compute_capability.and_then(table::facts);
        let times_sms = |per_sm: Option<u32>| self.sm_count?.checked_mul(per_sm?);
        let per_clock =
            |units: Option<u32>, mhz: Option<u32>| Some(2.0 * f64::from(units?) * f64::from(mhz?));
        let tenths = |value: f64| (value * 10.0).round() / 10.0;

        self.arch = self.compute_capability.map(Arch::from);
        self.family = facts.and_then(|facts| facts.family.map(Into::into));
        self.concurrent_threads = times_sms(self.max_threads_per_sm);
        self.fp32_cores = self.fp32_cores.or(times_sms(facts.and_then(|f| f.fp32_cores_per_sm)));
        self.fp32_tflops = per_clock(self.fp32_cores, self.clock_mhz).map(|m| tenths(m / 1e6));
        self.memory_bandwidth_gb_per_s = if self.is_integrated() {
            None
        } else {
            per_clock(self.memory_bus_bits, self.memory_clock_mhz).map(|m| tenths(m / 8e3))
        };
    }

    /// Whether it has the host's memory and none of its own. NVML does not give the attribute.
    fn is_integrated(&self) -> bool {
        self.attributes.get("INTEGRATED") == Some(&1)
            || self.compute_capability.is_some_and(Capability::is_integrated)
    }

    /// Whether MIG or MPS may give it another size at any time.
    pub(crate) fn is_shared(&self) -> bool {
        self.mig == Some(true) || self.attributes.get("MPS_ENABLED") == Some(&1)
    }

    /// What all of `devices` agree on.
    pub(crate) fn shared_by<'a>(devices: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut devices = devices.into_iter();
        let mut shared = devices.next().cloned().unwrap_or_default();
        for other in devices {
            shared.keep_shared(other);
        }
        shared
    }

    /// How messages refer to it: `device 1 (NVIDIA L4, sm_89)`.
    pub(crate) fn label(&self) -> String {
        let arch = self.arch.map(|arch| arch.to_string());
        let model = crate::base::text::join(self.name.iter().chain(&arch), ", ");
        let place = (self.ordinal.map(|ordinal| format!("device {ordinal}")))
            .or_else(|| self.pci_bus_id.map(|id| id.to_string()))
            .or_else(|| self.slug.clone());
        match place {
            Some(place) if model.is_empty() => place,
            Some(place) => format!("{place} ({model})"),
            None => model,
        }
    }
}
