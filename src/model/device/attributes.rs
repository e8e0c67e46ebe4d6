//! The driver's device attributes, from `data/attributes.csv`.

use crate::{Capability, Device, base::table};
use std::{collections::BTreeMap, sync::LazyLock};

pub(crate) const MPS_ENABLED: u32 = 133;

/// Pairs of id and name. A few ids have two names.
pub(crate) static NAMES: LazyLock<Vec<(u32, &str)>> = LazyLock::new(|| {
    // Every cached answer reads this table, so its two columns are split without a search by name.
    let pair = |line: &'static str| {
        line.split_once('\t').and_then(|(id, name)| Some((id.parse().ok()?, name)))
    };
    table::embedded!("attributes").lines().filter_map(pair).collect()
});

/// Drivers report 0 or -1 for a size that they do not know.
pub(crate) fn positive<T: TryFrom<i64>>(value: i64) -> Option<T> {
    if value > 0 { T::try_from(value).ok() } else { None }
}

fn by_name(by_id: &BTreeMap<u32, i64>) -> BTreeMap<String, i64> {
    let mut named = BTreeMap::new();
    for (id, name) in NAMES.iter() {
        named.extend(by_id.get(id).map(|value| ((*name).to_owned(), *value)));
    }
    let newest = NAMES.iter().map(|(id, _)| *id).max().unwrap_or(0);
    for (id, value) in by_id.range(newest + 1..) {
        named.insert(format!("ATTRIBUTE_{id}"), *value);
    }
    named
}

impl Device {
    /// Sets `attributes`, and the fields that restate one of them.
    pub(crate) fn set_attributes(&mut self, by_id: &BTreeMap<u32, i64>) {
        let attributes = by_name(by_id);
        let raw = |name: &str| u32::try_from(*attributes.get(name)?).ok();
        let size = |name: &str| raw(name).filter(|value| *value > 0);
        let mhz = |name: &str| size(name).map(|khz| (khz + 500) / 1000);

        self.compute_capability = raw("COMPUTE_CAPABILITY_MAJOR")
            .and_then(|major| Capability::checked(major, raw("COMPUTE_CAPABILITY_MINOR")?));
        self.sm_count = size("MULTIPROCESSOR_COUNT");
        self.clock_mhz = mhz("CLOCK_RATE");
        self.memory_clock_mhz = mhz("MEMORY_CLOCK_RATE");
        self.memory_bus_bits = size("GLOBAL_MEMORY_BUS_WIDTH");
        self.l2_cache_bytes = size("L2_CACHE_SIZE").map(u64::from);
        self.max_threads_per_sm = size("MAX_THREADS_PER_MULTIPROCESSOR");
        self.max_blocks_per_sm = size("MAX_BLOCKS_PER_MULTIPROCESSOR");
        self.registers_per_sm = size("MAX_REGISTERS_PER_MULTIPROCESSOR");
        self.shared_memory_per_sm_bytes = size("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR");
        self.shared_memory_per_block_optin_bytes = size("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN");
        self.attributes = attributes;
    }
}
