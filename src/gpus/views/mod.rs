//! The separate accounts that CUDA, NVML and the OS give of the GPUs, and how they are joined.

pub(crate) mod cuda;
pub(crate) mod join;
pub(crate) mod nvml;
pub(crate) mod os;

use crate::Device;

/// A GPU in NVML's or the OS's view.
#[derive(Clone)]
pub(crate) struct Sighting {
    pub device: Device,
    /// What this view knows that would keep CUDA from listing it.
    pub obstacle: Option<String>,
}
