//! The names that expressions can use, and their values.

use super::report::Kernel;
use crate::{Arch, Device, binary::resources::Resources};
use serde_json::{Value, json};

/// Known once a kernel is compiled.
pub(crate) const NEEDS: [&str; 12] = [
    "kernel",
    "symbol",
    "file",
    "arch",
    "registers",
    "static_smem_bytes",
    "stack_bytes",
    "spill_bytes",
    "spill_load_bytes",
    "barriers",
    "uses_tensor_memory",
    "max_block",
];
/// Known once its launch is worked out.
pub(crate) const LAUNCH: [&str; 9] = [
    "block",
    "block_source",
    "dynamic_smem_bytes",
    "cluster",
    "needs_opt_in",
    "upper_bound",
    "blocks_per_sm",
    "occupancy",
    "persistent_grid",
];
/// Known once its tiles are.
pub(crate) const WAVES: [&str; 2] = ["waves", "last_wave_fill"];
/// What an upper bound leaves open.
pub(crate) const BOUNDED: [&str; 5] =
    ["blocks_per_sm", "occupancy", "persistent_grid", "waves", "last_wave_fill"];

pub(crate) fn is_figure(name: &str) -> bool {
    NEEDS.contains(&name) || LAUNCH.contains(&name) || WAVES.contains(&name)
}

pub(crate) fn of_device(device: Option<&Device>, name: &str) -> Value {
    let Some(device) = device else { return Value::Null };
    match device.compute_capability {
        // As a number, it can be compared by size.
        Some(own) if name == "compute_capability" => {
            json!(f64::from(own.major * 10 + own.minor) / 10.0)
        }
        _ => device.field(name),
    }
}

pub(crate) fn of_needs(needs: &Resources, file: &str, arch: Arch, name: &str) -> Option<Value> {
    Some(match name {
        "kernel" => json!(needs.name),
        "symbol" => json!(needs.symbol),
        "file" => json!(file),
        "arch" => json!(arch),
        "registers" => json!(needs.usage.registers),
        "static_smem_bytes" => json!(needs.usage.static_smem_bytes),
        "stack_bytes" => json!(needs.stack_bytes),
        "spill_bytes" => json!(needs.spills.map(|spills| spills.store_bytes)),
        "spill_load_bytes" => json!(needs.spills.map(|spills| spills.load_bytes)),
        "barriers" => json!(needs.usage.barriers),
        "uses_tensor_memory" => json!(needs.uses_tensor_memory),
        "max_block" => json!(needs.usage.max_block),
        _ => return None,
    })
}

pub(crate) fn of_kernel(kernel: &Kernel, name: &str) -> Option<Value> {
    let launch = &kernel.launch;
    Some(match name {
        "kernel" => json!(kernel.kernel),
        "symbol" => json!(kernel.symbol),
        "file" => json!(kernel.file),
        "arch" => json!(launch.arch),
        "registers" => json!(kernel.registers),
        "static_smem_bytes" => json!(kernel.static_smem_bytes),
        "stack_bytes" => json!(kernel.stack_bytes),
        "spill_bytes" => json!(kernel.spill_bytes),
        "spill_load_bytes" => json!(kernel.spill_load_bytes),
        "barriers" => json!(kernel.barriers),
        "uses_tensor_memory" => json!(kernel.uses_tensor_memory),
        "max_block" => json!(kernel.max_block),
        "block" => json!(launch.block),
        "block_source" => json!(kernel.block_source),
        "dynamic_smem_bytes" => json!(kernel.dynamic_smem_bytes),
        "cluster" => json!(launch.cluster),
        "needs_opt_in" => json!(launch.needs_opt_in),
        "upper_bound" => json!(launch.upper_bound),
        "blocks_per_sm" => json!(launch.blocks_per_sm),
        "occupancy" => json!(launch.occupancy),
        "persistent_grid" => json!(launch.persistent_grid),
        "waves" => json!(launch.waves),
        "last_wave_fill" => json!(launch.last_wave_fill),
        _ => return None,
    })
}

/// A name's value in a finished row. A parameter hides a figure, and a figure a field of the GPU.
pub(crate) fn in_row(kernel: &Kernel, device: Option<&Device>, name: &str) -> Value {
    let own = kernel.params.get(name).cloned().or_else(|| of_kernel(kernel, name));
    own.unwrap_or_else(|| of_device(device, name))
}
