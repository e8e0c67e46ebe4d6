//! All of `kernel`: besides sources it takes a `project` and `built` files, and compares the answer
//! with a `baseline`. Without the feature `full`, `tune/commands/kernel.rs` answers alone.

mod baseline;
mod built;
mod inputs;
mod project;

use crate::{
    Arch, Device, KernelOptions, Kernels, Probe,
    base::error::Result,
    gpus::{Access, Query},
    host::system::System,
    kernel::request::Request,
    plan::config::PlanOptions,
    toolkit::nvcc::Nvcc,
    tune::commands::kernel as of_sources,
};
use baseline::Baseline;
use inputs::Inputs;

/// Every kernel of a build script's source, for that build's own targets.
pub(crate) fn in_build(
    system: &System,
    access: &Access,
    nvcc: &Nvcc,
    probe: &Probe,
    archs: &[(Arch, Option<Device>)],
    options: &KernelOptions,
) -> Result<Kernels> {
    let baseline = Baseline::named_in(options)?;
    let answer = of_sources::in_build(system, access, nvcc, probe, archs, options)?;
    baseline::compare(system, baseline, answer)
}

/// The kernels of `probes` on the GPUs of each of `queries`, of which there must be one.
pub(crate) fn kernels(
    system: &System,
    queries: &[Query<'_>],
    plan_options: &PlanOptions,
    probes: &[Probe],
    options: &KernelOptions,
) -> Result<Kernels> {
    let request = Request::new(options)?;
    let baseline = Baseline::named_in(options)?;
    let inputs = Inputs::load(system, probes, &request)?;
    let examined = inputs.examine(system, queries, plan_options, &request)?;
    let answer = examined.answer(system, queries[0].access, &request, probes)?;
    baseline::compare(system, baseline, answer)
}
