//! GPUs that need not be here, from `data/gpus.csv`.

mod card;
mod name;
mod partition;
mod spelling;

use crate::{
    Arch, Capability, Code, Device, Error, Evidence, Source, Warning,
    base::{error::Result, json::to_object, table, text},
    model::arch,
};
use std::sync::LazyLock;

const TAKE_A_SNAPSHOT: &str = "take a `cuprobe snapshot` on the real machine";

/// One row of the catalog: a GPU model or a MIG profile.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gpu {
    /// cuprobe's name for it, such as `h100-sxm`.
    pub slug: &'static str,
    /// The name that the driver gives it, where that has been seen.
    pub name: Option<&'static str>,
    /// What sets it apart from others of that name.
    pub variant: Option<&'static str>,
    /// Whether it is a MIG profile.
    pub mig: bool,
    /// Its capability.
    pub compute_capability: Capability,
    /// Its streaming multiprocessors.
    pub sm_count: u32,
    /// About how much memory CUDA can use; that varies a little with the driver.
    pub total_memory_bytes: Option<u64>,
    /// The size of its L2 cache.
    pub l2_cache_bytes: Option<u64>,
    /// The width of its memory bus.
    pub memory_bus_bits: Option<u32>,
    /// Its peak SM clock.
    pub clock_mhz: Option<u32>,
    /// Its peak memory clock.
    pub memory_clock_mhz: Option<u32>,
    /// Its theoretical memory bandwidth.
    pub memory_bandwidth_gb_per_s: Option<f64>,
    /// Its PCI vendor and device numbers.
    pub pci_device_id: Option<&'static str>,
    /// How far the row can be trusted.
    pub evidence: Evidence,
    /// The fields that are from a secondary source, in a row whose `evidence` is better.
    pub secondary_fields: Vec<&'static str>,
    /// Doubts, and where sources disagree.
    pub notes: Option<&'static str>,
    /// Where the figures were taken from.
    pub reference: &'static str,
    aliases: &'static str,
    /// Words that sellers add and its names lack: the board, the memory's size and kind.
    sold_as: &'static str,
    /// What stands for it in vGPU profiles, where that is not its own name or fits other boards.
    vgpu_names: &'static str,
}

to_object!(Gpu {
    slug, name, variant, mig, compute_capability, sm_count, total_memory_bytes, l2_cache_bytes,
    memory_bus_bits, clock_mhz, memory_clock_mhz, memory_bandwidth_gb_per_s, pci_device_id,
    evidence, secondary_fields, notes, reference
} skip { aliases, sold_as, vgpu_names });

// No bandwidth is NaN.
impl Eq for Gpu {}

static GPUS: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
    table::load(table::embedded!("gpus"), |row| Gpu {
        slug: row.text("slug").unwrap_or_default(),
        name: row.text("driver_name"),
        variant: row.text("variant").filter(|variant| *variant != "MIG"),
        mig: row.text("variant") == Some("MIG"),
        compute_capability: row.require("cc"),
        sm_count: row.require("sm_count"),
        total_memory_bytes: row.get("memory_mib").map(|mib: u64| mib << 20),
        l2_cache_bytes: row.get("l2_bytes"),
        memory_bus_bits: row.get("bus_width_bits"),
        clock_mhz: row.get("clock_mhz"),
        memory_clock_mhz: row.get("memory_clock_mhz"),
        memory_bandwidth_gb_per_s: row.get("bandwidth_gb_per_s"),
        pci_device_id: row.text("pci_device_id"),
        evidence: match row.text("evidence") {
            Some("measured") => Evidence::Measured,
            Some("reported") => Evidence::Reported,
            _ => Evidence::Secondary,
        },
        secondary_fields: row
            .text("secondary_fields")
            .into_iter()
            .flat_map(str::split_whitespace)
            .collect(),
        notes: row.text("notes"),
        reference: row.text("source").unwrap_or_default(),
        aliases: row.text("aliases").unwrap_or_default(),
        sold_as: row.text("sold_as").unwrap_or_default(),
        vgpu_names: row.text("vgpu_names").unwrap_or_default(),
    })
});

impl Gpu {
    /// This row as a device, with the limits that its architecture fixes.
    pub fn device(&self) -> Device {
        let limits = arch::table::facts(self.compute_capability);
        let mut device = Device {
            name: self.name.or(self.variant).map(Into::into),
            slug: Some(self.slug.into()),
            evidence: Some(self.evidence),
            pci_device_id: self.pci_device_id.map(Into::into),
            mig: Some(self.mig),
            compute_capability: Some(self.compute_capability),
            sm_count: Some(self.sm_count),
            clock_mhz: self.clock_mhz,
            memory_clock_mhz: self.memory_clock_mhz,
            memory_bus_bits: self.memory_bus_bits,
            total_memory_bytes: self.total_memory_bytes,
            l2_cache_bytes: self.l2_cache_bytes,
            max_threads_per_sm: limits.and_then(|limits| limits.max_threads_per_sm),
            max_blocks_per_sm: limits.and_then(|limits| limits.max_blocks_per_sm),
            registers_per_sm: limits.and_then(|limits| limits.registers_per_sm),
            shared_memory_per_sm_bytes: limits.and_then(|limits| limits.shared_per_sm_bytes),
            shared_memory_per_block_optin_bytes: limits
                .and_then(|limits| limits.shared_optin_bytes),
            source: Source::Catalog,
            ..Device::default()
        };
        device.derive_facts();
        device.memory_bandwidth_gb_per_s = self.memory_bandwidth_gb_per_s;
        device
    }

    fn family(&self) -> Option<&'static str> {
        arch::table::facts(self.compute_capability)?.family
    }
}

/// The rows that a name fits; never none.
pub(crate) fn find(wanted: &str) -> Result<Vec<&'static Gpu>> {
    let found = name::fitting(wanted);
    if found.is_empty() {
        let slugs = GPUS.iter().map(|gpu| gpu.slug);
        let fix = text::suggest(&spelling::as_slug(wanted), slugs, "`cuprobe gpus` lists them all");
        return Err(Error::new(Code::UnknownGpu, format!("the catalog has no GPU {wanted:?}"))
            .with_fix(fix));
    }
    Ok(found)
}

/// Whether the catalog knows both names, and for different cards. One card can have several names.
pub(crate) fn are_different_models(first: &str, second: &str) -> bool {
    if first == second {
        return false;
    }
    let [first, second] = [first, second].map(name::fitting);
    let is_in_second = |gpu: &&Gpu| second.iter().any(|other| other.slug == gpu.slug);
    !first.is_empty() && !second.is_empty() && !first.iter().any(is_in_second)
}

/// The rows of an arch, if one is given, that `part` fits or in whose names or family it occurs.
pub(crate) fn filter(part: &str, arch: Option<Arch>) -> Vec<&'static Gpu> {
    let of_arch = |gpu: &&Gpu| arch.is_none_or(|arch| arch.selects(gpu.compute_capability));
    let fitting = if part.is_empty() { Vec::new() } else { name::fitting(part) };
    let listed = |gpu: &'static Gpu| {
        let as_named = fitting.iter().copied().find(|named| named.slug == gpu.slug);
        as_named.or_else(|| name::mentions(gpu, part).then_some(gpu))
    };
    GPUS.iter().filter(of_arch).filter_map(listed).collect()
}

/// The whole GPUs of an arch, from the fewest SMs to the most.
pub(crate) fn whole_gpus(arch: Arch) -> Vec<&'static Gpu> {
    let mut gpus = filter("", Some(arch));
    gpus.retain(|gpu| !gpu.mig);
    gpus.sort_by_key(|gpu| (gpu.sm_count, gpu.evidence));
    gpus
}

/// Whether `device` has `field` from a secondary source.
fn is_second_hand(device: &Device, field: &str) -> bool {
    let Some(slug) = &device.slug else { return false };
    let row = GPUS.iter().find(|gpu| gpu.slug == slug);
    row.is_some_and(|row| {
        row.evidence == Evidence::Secondary || row.secondary_fields.contains(&field)
    })
}

/// What to say of an answer that gives `fields` as `devices` share them, if no card has shown them.
pub(crate) fn doubt(devices: &[Device], fields: &[&str]) -> Option<Warning> {
    if devices.iter().any(|device| device.source != Source::Catalog) {
        return None;
    }
    let shared = Device::shared_by(devices);
    let subject = if shared.evidence == Some(Evidence::Secondary) {
        "the figures".to_owned()
    } else {
        let is_doubtful = |field: &&&str| {
            !shared.field(field).is_null()
                && devices.iter().all(|device| is_second_hand(device, field))
        };
        text::join(fields.iter().filter(is_doubtful), " and ")
    };
    if subject.is_empty() {
        return None;
    }
    let rows = text::join(devices.iter().filter_map(|device| device.slug.as_deref()), ", ");
    let rows = if rows.is_empty() { "the GPUs that the name fits" } else { &rows };
    let message = format!("a secondary source, and not a card, gave {subject} for {rows}");
    Some(Warning::new(Code::SecondarySource, message, TAKE_A_SNAPSHOT))
}

/// Names the row too, since one model can be sold with two sizes of memory.
pub(crate) fn memory_caveat(device: &Device) -> Warning {
    let row = device.slug.as_deref().unwrap_or("these GPUs");
    let message =
        format!("total_memory_bytes is for {row}, and approximate: it varies a little by driver");
    Warning::new(Code::ApproximateValue, message, TAKE_A_SNAPSHOT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bandwidth_agrees_with_the_bus_and_its_clock() {
        let mut compared = 0;
        for gpu in GPUS.iter().filter(|gpu| gpu.memory_clock_mhz.is_some()) {
            let mut device = gpu.device();
            device.derive_facts();
            assert_eq!(device.memory_bandwidth_gb_per_s, gpu.memory_bandwidth_gb_per_s, "{gpu:?}");
            compared += 1;
        }
        assert!(compared >= 2);
    }

    #[test]
    fn a_bandwidth_is_the_bus_width_times_the_data_rate() {
        let rates = table::load(table::embedded!("gpus"), |row| row.get::<f64>("pin_gbit_per_s"));
        let mut compared = 0;
        for (gpu, rate) in GPUS.iter().zip(rates) {
            let Some(rate) = rate else { continue };
            let product = f64::from(gpu.memory_bus_bits.unwrap()) * rate / 8.0;
            // Datasheets round: 4023 GB/s is sold as 4 TB/s.
            let ratio = gpu.memory_bandwidth_gb_per_s.unwrap() / product;
            assert!((0.99..1.01).contains(&ratio), "{product} GB/s for {gpu:?}");
            compared += 1;
        }
        assert!(compared >= 100);
    }

    #[test]
    fn a_mig_profile_is_part_of_a_card() {
        for gpu in GPUS.iter().filter(|gpu| gpu.mig) {
            let (slug, _) = gpu.slug.split_once("-mig-").unwrap();
            let card = GPUS.iter().find(|card| card.slug == slug).unwrap();
            assert_eq!(gpu.compute_capability, card.compute_capability, "{gpu:?}");
            assert!(gpu.sm_count <= card.sm_count, "{gpu:?}");
        }
    }

    #[test]
    fn every_row_is_complete_and_found_by_its_own_names() {
        for gpu in GPUS.iter() {
            assert!(gpu.sm_count > 0 && !gpu.reference.is_empty(), "{gpu:?}");
            assert!(arch::table::facts(gpu.compute_capability).is_some(), "{gpu:?}");
            assert_eq!(find(gpu.slug).unwrap(), [gpu]);
            for name in gpu.name.into_iter().chain(gpu.aliases.split_whitespace()) {
                for spelling in
                    [name.to_owned(), name.replace(' ', "_"), name.to_uppercase().replace(' ', "")]
                {
                    assert!(find(&spelling).unwrap().contains(&gpu), "{spelling}");
                }
            }
        }
        for gpu in GPUS.iter() {
            let device = gpu.device();
            let is_known = |field: &&str| !device.field(field).is_null();
            assert!(gpu.secondary_fields.iter().all(is_known), "{gpu:?}");
        }
        let evidence =
            table::load(table::embedded!("gpus"), |row| row.require::<String>("evidence"));
        assert!(
            evidence.iter().zip(GPUS.iter()).all(|(cell, gpu)| *cell == gpu.evidence.to_string())
        );
    }
}
