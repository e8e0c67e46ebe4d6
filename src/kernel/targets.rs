//! The targets that kernels are reported for, each with the GPU that would run it.

use crate::{
    Arch, Device,
    base::{error::Result, text},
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
    /// Whether `arch` is just that GPU's, so that a built file's images are chosen as by its driver.
    pub follows_gpu: bool,
    /// The older arch that the source is compiled for, if a build asks for one.
    pub virtual_arch: Option<Arch>,
    /// All that the source is compiled for at once, which it sees in `__CUDA_ARCH_LIST__`.
    pub arch_list: Vec<Arch>,
}

impl KernelTarget {
    /// A target that was asked for as it is.
    pub(crate) fn fixed(arch: Arch, device: Option<Device>) -> Self {
        Self {
            arch,
            device,
            gpu: None,
            follows_gpu: false,
            virtual_arch: None,
            arch_list: Vec::new(),
        }
    }

    /// Source that sets `__CUDA_ARCH_LIST__` as a compile for all the targets at once would.
    pub(crate) fn arch_list_definition(&self) -> String {
        let mut archs = self.arch_list.clone();
        archs.sort();
        let mut values: Vec<_> = archs.iter().map(|arch| arch.macro_value()).collect();
        values.dedup();
        if values.len() < 2 {
            return String::new();
        }
        format!(
            "#undef __CUDA_ARCH_LIST__\n#define __CUDA_ARCH_LIST__ {}\n",
            text::join(values, ",")
        )
    }
}

/// The targets that `options` gives for the GPUs of one query.
pub(crate) fn of_query(
    system: &System,
    query: &Query<'_>,
    options: &PlanOptions,
    nvcc: Option<&Nvcc>,
) -> Result<Vec<KernelTarget>> {
    let plan = config::plan(system, query, options, nvcc)?;
    let arch_list = plan.archs();
    let mut targets = Vec::new();
    for (arch, device) in plan.archs_with_devices() {
        // PTX stays plain beside an `a` target that was not spelt out, and is no second set of figures.
        if (options.specific || plan.follows_gpus)
            && arch != arch.specific()
            && arch_list.contains(&arch.specific())
        {
            continue;
        }
        let mut target =
            KernelTarget { arch_list: arch_list.clone(), ..KernelTarget::fixed(arch, device) };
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

pub(crate) fn of_queries(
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
