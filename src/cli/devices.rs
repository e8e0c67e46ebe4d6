//! `cuprobe devices`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    format::{joined, shown, size, table},
};
use cuprobe::{Device, Error, Inventory, Versions};
use std::fmt::Display;

#[derive(clap::Args)]
pub(super) struct DevicesCommand {}

impl Runnable for DevicesCommand {
    const OPTIONS: &[Section] = Section::ONE_KIND;

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let inventory = options.cuprobe()?.devices()?;
        out.answer(&inventory, &inventory.warnings, || {
            let gpus = inventory.devices.iter().map(describe_gpu);
            joined(gpus.chain([describe_machine(&inventory)]), "\n")
        })
    }
}

/// `template` with the value in place of `{}`, if the value is known.
fn part(template: &str, value: Option<impl Display>) -> Option<String> {
    value.map(|value| template.replace("{}", &value.to_string()))
}

fn known(parts: &[Option<String>]) -> String {
    joined(parts.iter().flatten(), ", ")
}

/// A table of the rows that have any text.
fn labelled<'a>(indent: &str, rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let rows = rows.into_iter().filter(|(_, text)| !text.is_empty());
    table(rows.map(|(label, text)| [format!("{indent}{label}"), text]))
}

fn pcie_link(generation: Option<u32>, width: Option<u32>) -> Option<String> {
    Some(format!("{}.0 x{}", generation?, width?))
}

fn describe_gpu(gpu: &Device) -> String {
    let rows = [
        (
            "Arch",
            known(&[
                part("{}", gpu.arch),
                part("capability {}", gpu.compute_capability),
                gpu.family.clone(),
            ]),
        ),
        (
            "Compute",
            known(&[
                part("{} SMs", gpu.sm_count),
                part("{} FP32 cores", gpu.fp32_cores),
                part("{} threads", gpu.concurrent_threads),
                part("{} MHz", gpu.clock_mhz),
                part("{} TFLOP/s", gpu.fp32_tflops),
            ]),
        ),
        (
            "Memory",
            known(&[
                part(
                    if gpu.slug.is_some() { "about {}" } else { "{}" },
                    gpu.total_memory_bytes.or(gpu.nvml_total_memory_bytes).map(size),
                ),
                part("{} free", gpu.free_memory_bytes.map(size)),
                part("{} L2", gpu.l2_cache_bytes.map(size)),
                part("{}-bit", gpu.memory_bus_bits),
                part("{} MHz", gpu.memory_clock_mhz),
                part("{} GB/s", gpu.memory_bandwidth_gb_per_s),
            ]),
        ),
        (
            "Per SM",
            known(&[
                part("{} threads", gpu.max_threads_per_sm),
                part("{} blocks", gpu.max_blocks_per_sm),
                part("{} registers", gpu.registers_per_sm),
                part("{} shared", gpu.shared_memory_per_sm_bytes.map(size)),
                part("{} for one block", gpu.shared_memory_per_block_optin_bytes.map(size)),
            ]),
        ),
        (
            "Bus",
            known(&[
                part("{}", gpu.pci_bus_id),
                part("PCIe {}", pcie_link(gpu.pcie_generation, gpu.pcie_width)),
                part("at most {}", pcie_link(gpu.pcie_max_generation, gpu.pcie_max_width)),
            ]),
        ),
        (
            "Near",
            known(&[
                part("NUMA node {}", gpu.numa_node),
                part("CPUs {}", gpu.cpu_affinity.as_ref()),
            ]),
        ),
        ("Peers", joined(gpu.peers.iter().flatten(), ", ")),
        ("UUID", gpu.uuid.clone().unwrap_or_default()),
        (
            "Source",
            known(&[Some(gpu.source.to_string()), gpu.slug.clone(), part("{}", gpu.evidence)]),
        ),
    ];
    let name = shown(gpu.name.as_ref().or(gpu.pci_device_id.as_ref()));
    let title = table([[part("Device {}: ", gpu.ordinal).unwrap_or_default() + &name]]);
    title + &labelled("  ", rows)
}

fn describe_machine(inventory: &Inventory) -> String {
    let versions = &inventory.versions;
    let toolkit = known(&[
        part("nvcc {}", versions.nvcc),
        part("runtime {}", versions.runtime),
        support(versions),
    ]);
    let hidden = inventory.hidden.iter().map(|gpu| ("Hidden", gpu.to_string()));
    labelled("", hidden.chain([("Driver", driver(versions)), ("Toolkit", toolkit)]))
}

pub(super) fn driver(versions: &Versions) -> String {
    known(&[versions.driver_release.clone(), part("CUDA {}", versions.driver_api)])
}

pub(super) fn support(versions: &Versions) -> Option<String> {
    let verdict = match (versions.supported?, versions.ptx_supported) {
        (false, _) => "too new for the driver",
        (true, Some(false)) => "supported by the driver, except for its PTX",
        (true, _) => "supported by the driver",
    };
    Some(verdict.to_owned())
}
