//! What is known of each compute capability, from `data/archs.csv`.

use crate::{Arch, Capability, Variant, Version, base::table};
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub(crate) struct ArchFacts {
    pub capability: Capability,
    pub family: Option<&'static str>,
    pub fp32_cores_per_sm: Option<u32>,
    pub max_threads_per_sm: Option<u32>,
    pub max_blocks_per_sm: Option<u32>,
    pub registers_per_sm: Option<u32>,
    pub shared_per_sm_bytes: Option<u32>,
    pub shared_optin_bytes: Option<u32>,
    pub first_toolkit: Option<Version>,
    pub last_toolkit: Option<Version>,
    pub specific_from: Option<Version>,
    pub family_from: Option<Version>,
}

const TABLE: &str = table::embedded!("archs");

fn read(row: &table::Row<'_>) -> ArchFacts {
    ArchFacts {
        capability: row.require("cc"),
        family: row.text("family"),
        fp32_cores_per_sm: row.get("fp32_cores_per_sm"),
        max_threads_per_sm: row.get("max_threads_per_sm"),
        max_blocks_per_sm: row.get("max_blocks_per_sm"),
        registers_per_sm: row.get("regs_per_sm"),
        shared_per_sm_bytes: row.get("smem_per_sm_bytes"),
        shared_optin_bytes: row.get("smem_optin_per_block_bytes"),
        first_toolkit: row.get("first_toolkit"),
        last_toolkit: row.get("last_toolkit"),
        specific_from: row.get("a_suffix_from"),
        family_from: row.get("f_suffix_from"),
    }
}

pub(crate) static ARCHS: LazyLock<Vec<ArchFacts>> = LazyLock::new(|| table::load(TABLE, read));

pub(crate) fn row<T>(capability: Capability, read: impl Fn(&table::Row<'_>) -> T) -> Option<T> {
    table::find(TABLE, &capability.to_string(), read)
}

pub(crate) fn facts(capability: Capability) -> Option<ArchFacts> {
    row(capability, read)
}

/// The first toolkit that has `arch`, and the last one if it has been dropped.
pub(crate) fn toolkit_span(arch: Arch) -> Option<(Version, Option<Version>)> {
    let facts = facts(arch.capability())?;
    let first = match arch.variant() {
        Variant::Plain => facts.first_toolkit,
        Variant::Specific => facts.specific_from,
        Variant::Family => facts.family_from,
    };
    Some((first?, facts.last_toolkit))
}
