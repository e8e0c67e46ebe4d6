//! Finds out what kernels need, with no GPU, and works out their launches.
//!
//! `sources` compiles sources, also those of a `project`, and `built` reads built files. Each gives
//! [`Finding`]s, of which `answer` makes rows. `baseline` compares those with an earlier answer.
//! `variants` compiles in the same way for `run --kernel`.

mod answer;
#[cfg(feature = "full")]
mod baseline;
mod build;
#[cfg(feature = "full")]
mod built;
mod compile;
#[cfg(feature = "full")]
pub(super) mod conditions;
#[cfg(feature = "full")]
mod expressions;
mod inputs;
#[cfg(feature = "full")]
mod instantiate;
#[cfg(feature = "full")]
pub(super) mod names;
#[cfg(feature = "full")]
mod project;
pub(crate) mod report;
mod request;
mod row;
mod sources;
mod targets;
#[cfg(feature = "full")]
pub(super) mod variants;

use crate::{
    Arch, Code, Device, Error, KernelOptions, Kernels, Probe, Toolkit, Warning,
    base::{error::Result, text},
    binary::resources::Resources,
    gpus::{Access, Query},
    host::system::System,
    plan::config::PlanOptions,
    toolkit::{self, nvcc::Nvcc},
};
use inputs::Inputs;
use request::Request;
use serde_json::{Map, Value};
use sources::Source;
use std::sync::Arc;
use targets::KernelTarget;

/// What a file gives at one point, for one target.
struct Finding {
    /// The position of the file that the caller named.
    input: usize,
    file: String,
    target: Arc<KernelTarget>,
    /// What the code is for, which can differ from the target's arch.
    arch: Arch,
    params: Map<String, Value>,
    outcome: Result<Vec<Resources>>,
}

impl Finding {
    fn is_empty(&self) -> bool {
        self.outcome.as_ref().is_ok_and(Vec::is_empty)
    }
}

fn no_kernel(source: &Source) -> Error {
    let text = &source.unit.text;
    let (what, fix) = if text.contains("__global__") && text.contains("template") {
        (
            "no kernel, only templates that are never instantiated",
            "name one, as in --instantiate 'name<128, float>'",
        )
    } else {
        ("no kernel", "name a file with a __global__ function, or a template with --instantiate")
    };
    Error::new(Code::BadParam, format!("{} has {what}", source.unit.name)).with_fix(fix)
}

/// The answer for a source that is asked about alone. Each of its points must have a kernel.
fn of_lone_source(
    system: &System,
    access: &Access,
    request: &Request<'_>,
    source: &Source,
    mut findings: Vec<Finding>,
) -> Result<Kernels> {
    for finding in findings.iter_mut().filter(|finding| finding.is_empty()) {
        finding.outcome = Err(no_kernel(source));
    }
    let answer = answer::of(system, access, request, &findings)?;
    // With nothing else to show, a failure is the answer.
    let is_bad_file = |finding: &Finding| match &finding.outcome {
        Ok(_) => false,
        Err(error) => source.unit.points.count() == 1 || error.code() == Code::BadParam,
    };
    match answer.failures.first() {
        Some(first) if findings.iter().all(is_bad_file) => Err(first.error.clone()),
        _ => Ok(answer),
    }
}

/// A file without a kernel is no fault, if another has some.
fn check_for_kernels(
    system: &System,
    probes: &[Probe],
    inputs: &Inputs,
    findings: &[Finding],
) -> Result<()> {
    let empty = (0..probes.len()).filter(|input| inputs.is_empty(*input, findings));
    let empty: Vec<_> = empty.map(|input| probes[input].name()).collect();
    let error =
        Error::new(Code::BadParam, format!("no kernel is in {}", text::excerpt(&empty.join(", "))))
            .with_fix("name a source, a compile_commands.json or a built file that has kernels");
    if empty.len() == probes.len() {
        return Err(error);
    }
    if !empty.is_empty() {
        system.warn(Warning {
            code: Code::NoGpuCode,
            ..error.to_warning("the other files have some")
        });
    }
    Ok(())
}

/// Every kernel of a build script's source, for that build's own targets.
pub(crate) fn in_build(
    system: &System,
    access: &Access,
    nvcc: &Nvcc,
    probe: &Probe,
    archs: &[(Arch, Option<Device>)],
    options: &KernelOptions,
) -> Result<Kernels> {
    let request = Request::new(options)?;
    #[cfg(feature = "full")]
    request.expressions.check_names(&[])?;
    #[cfg(feature = "full")]
    let baseline = baseline::Baseline::named_in(options)?;
    let targets = archs.iter().map(|(arch, device)| KernelTarget {
        arch_list: archs.iter().map(|(arch, _)| *arch).collect(),
        ..KernelTarget::fixed(*arch, device.clone())
    });
    let source =
        Source { targets: targets.map(Arc::new).collect(), ..Source::load(0, probe, &request)? };
    let findings = sources::compile(system, nvcc, &request, std::slice::from_ref(&source))?;
    let answer = of_lone_source(system, access, &request, &source, findings)?;
    #[cfg(feature = "full")]
    let answer = baseline::compare(system, baseline, answer)?;
    Ok(answer)
}

fn flags_of(probes: &[Probe]) -> Vec<String> {
    let mut lists: Vec<_> = probes.iter().map(Probe::nvcc_flags).collect();
    lists.dedup();
    lists.concat().iter().map(|flag| flag.to_string_lossy().into_owned()).collect()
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
    #[cfg(feature = "full")]
    let baseline = baseline::Baseline::named_in(options)?;
    let mut inputs = Inputs::load(system, probes, &request)?;
    #[cfg(feature = "full")]
    request.expressions.check_names(&inputs.param_names(probes))?;

    let (findings, nvcc) = inputs.examine(system, queries, plan_options, &request)?;
    let access = queries[0].access;
    let mut answer = match inputs.lone_source(probes) {
        Some(source) => of_lone_source(system, access, &request, source, findings)?,
        None => {
            check_for_kernels(system, probes, &inputs, &findings)?;
            answer::of(system, access, &request, &findings)?
        }
    };
    answer.toolkit =
        nvcc.map(|nvcc| Toolkit { selected: true, ..toolkit::describe(system, &nvcc) });
    answer.flags = flags_of(probes);
    #[cfg(feature = "full")]
    let answer = baseline::compare(system, baseline, answer)?;
    Ok(Kernels { warnings: system.take_warnings(), ..answer })
}
