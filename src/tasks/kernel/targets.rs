//! The targets that kernels are reported for, each with the GPU that would run it.

use crate::{
    Arch, Device,
    base::error::Result,
    gpus::{Query, recording::Recording},
    host::system::System,
    plan::config::{self, PlanOptions},
    toolkit::nvcc::Nvcc,
};
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct KernelTarget {
    pub arch: Arch,
    pub device: Option<Device>,
    /// The name by which the caller asked the catalog for `device`.
    pub gpu: Option<String>,
    /// Whether `arch` is just that GPU's, so that its `a` target may take its place.
    pub follows_gpu: bool,
    /// The older arch that the source is compiled for, if a build asks for one.
    pub virtual_arch: Option<Arch>,
}

impl KernelTarget {
    /// A target that was asked for as it is.
    pub(crate) fn fixed(arch: Arch, device: Option<Device>) -> Self {
        Self { arch, device, gpu: None, follows_gpu: false, virtual_arch: None }
    }
}

/// The targets that `options` gives for the GPUs of one query.
pub(super) fn of_query(
    system: &System,
    query: &Query<'_>,
    options: &PlanOptions,
    nvcc: Option<&Nvcc>,
) -> Result<Vec<KernelTarget>> {
    let plan = config::plan(system, query, options, nvcc)?;
    let mut targets = Vec::new();
    for (arch, device) in plan.archs_with_devices() {
        let mut target = KernelTarget::fixed(arch, device);
        if target.device.is_some() {
            target.follows_gpu = plan.follows_gpus;
            if let Some(Recording::Gpu(name)) = &query.recording {
                target.gpu = Some(name.clone());
            }
        }
        targets.push(target);
    }
    Ok(targets)
}

pub(super) fn of_queries(
    system: &System,
    queries: &[Query<'_>],
    options: &PlanOptions,
    nvcc: Option<&Nvcc>,
) -> Result<Vec<Arc<KernelTarget>>> {
    let mut targets = Vec::new();
    for query in queries {
        targets.extend(of_query(system, query, options, nvcc)?.into_iter().map(Arc::new));
    }
    Ok(targets)
}
