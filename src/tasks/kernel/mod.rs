//! Compiles a file with no GPU, and works out each kernel's launch.

mod compile;

use crate::{
    Arch, Code, Device, Error, Launch, Occupancy, Probe, Usage, Warning,
    base::{error::Result, text},
    binary::{name, resources::Resources},
    compile::Compiler,
    gpus::{Access, Query, clusters},
    host::{parallel::Pool, reporter::Progress, system::System},
    occupancy::{add_caveats, grid},
    plan::config::{self, PlanOptions},
    probe::{
        Unit,
        points::{self, Point},
    },
    toolkit::nvcc::Nvcc,
};
use compile::{PointReport, compile_point};
use serde_json::{Map, Value};
use std::collections::BTreeSet;

/// Which kernels of a file to report, and how they are launched. Set the fields that apply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelOptions {
    /// Keeps the kernels with this in their name, or whose mangled name starts so.
    pub filter: Option<String>,
    /// Shared memory that the launch asks for.
    pub dynamic_smem_bytes: u32,
    /// As in [`Usage`].
    pub carveout_percent: Option<u32>,
    /// The launch. A kernel's own bounds and cluster size fill in what this leaves open.
    pub launch: Launch,
}

impl KernelOptions {
    fn keeps(&self, symbol: &str) -> bool {
        let Some(part) = &self.filter else { return true };
        name::readable(symbol).contains(part) || symbol.starts_with(part)
    }
}

/// The kernels of a file: by GPU, then target, then point, then place in the file.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Kernels {
    /// Those that compiled.
    pub results: Vec<Kernel>,
    /// The points and targets that did not.
    pub failures: Vec<KernelFailure>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

/// One kernel, compiled for one target at one point.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Kernel {
    /// Its name as C++ writes it; without the feature `full`, the function's bare name.
    pub kernel: String,
    /// Its mangled name.
    pub symbol: String,
    /// The parameters, defaults included.
    pub params: Map<String, Value>,
    /// Registers per thread.
    pub registers: u32,
    /// Shared memory that it declares.
    pub static_smem_bytes: u32,
    /// Local memory per thread, spills included; `None` if recursion leaves it open.
    pub stack_bytes: Option<u32>,
    /// The bytes that its spill instructions store.
    pub spill_bytes: u32,
    /// The bytes that they load.
    pub spill_load_bytes: u32,
    /// The named barriers that it uses.
    pub barriers: u32,
    /// The most threads that its `__launch_bounds__` allows.
    pub max_block: Option<u32>,
    /// How it fills the GPU. In JSON these fields are the kernel's own.
    #[cfg_attr(feature = "full", serde(flatten))]
    pub launch: Occupancy,
}

/// A point and target at which a file did not compile.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct KernelFailure {
    /// The parameters.
    pub params: Map<String, Value>,
    /// The target.
    pub arch: Arch,
    /// Why.
    pub error: Error,
}

fn describe(
    system: &System,
    found: Resources,
    point: &Point,
    arch: Arch,
    device: Option<&Device>,
    options: &KernelOptions,
) -> Result<Kernel> {
    let KernelOptions { dynamic_smem_bytes, carveout_percent, launch, .. } = *options;
    let usage = Usage { dynamic_smem_bytes, carveout_percent, ..found.usage };
    if let Some((own, asked)) =
        found.cluster.zip(launch.cluster).filter(|(own, asked)| own != asked)
    {
        let message =
            format!("{} is compiled for clusters of {own}, not {asked}", name::bare(&found.symbol));
        system.warn(Warning::new(Code::BadParam, message, "leave out --cluster"));
    }
    let launch = Launch { cluster: found.cluster.or(launch.cluster), ..launch };
    let is_forbidden =
        found.required_block.zip(launch.block).is_some_and(|(own, asked)| own != asked)
            || found.max_cluster.zip(launch.cluster).is_some_and(|(most, asked)| asked > most);
    let bounded =
        Usage { max_block: if is_forbidden { Some(0) } else { usage.max_block }, ..usage };
    let launch = Launch { block: launch.block.or(usage.max_block), ..launch };
    let launch = Occupancy::of(arch, device, &bounded, &launch)?;
    add_caveats(system, &launch, device);
    Ok(Kernel {
        kernel: name::readable(&found.symbol),
        symbol: found.symbol,
        params: points::as_map(point),
        registers: usage.registers,
        static_smem_bytes: usage.static_smem_bytes,
        stack_bytes: found.stack_bytes,
        spill_bytes: found.spill_store_bytes,
        spill_load_bytes: found.spill_load_bytes,
        barriers: usage.barriers,
        max_block: usage.max_block,
        launch,
    })
}

/// Every kernel of `unit` for each arch, with the GPU that will run that arch if one is known.
pub(crate) fn in_unit(
    system: &System,
    access: &Access,
    nvcc: &Nvcc,
    unit: &Unit,
    mut targets: Vec<(Arch, Option<Device>)>,
    options: &KernelOptions,
) -> Result<Kernels> {
    let (compiler, count) = (Compiler::new(system, nvcc), unit.points.count());
    let jobs: Vec<_> = (0..targets.len())
        .flat_map(|target| (0..count).map(move |point| (target, point)))
        .collect();
    let progress = Progress::new(&system.reporter, "compiled", jobs.len());
    let reports = Pool::new(system).try_map(&jobs, |&(target, point)| {
        let (arch, device) = &targets[target];
        progress.after(compile_point(
            &compiler,
            unit,
            &unit.points.get(point),
            *arch,
            device.as_ref(),
        ))
    })?;
    if options.launch.cluster.is_some() || reports.iter().any(PointReport::has_clusters) {
        for device in targets.iter_mut().filter_map(|(_, device)| device.as_mut()) {
            clusters::add_capacities(system, access, std::slice::from_mut(device))?;
        }
    }

    let mut answer = Kernels { results: Vec::new(), failures: Vec::new(), warnings: Vec::new() };
    let (mut names, mut first_warning) = (BTreeSet::new(), None);
    for ((target, point), report) in jobs.into_iter().zip(reports) {
        let (point, (arch, device)) = (unit.points.get(point), &targets[target]);
        match report {
            PointReport::Compiled { kernels, warning } => {
                first_warning = first_warning.or(warning);
                names.extend(kernels.iter().map(|one| name::bare(&one.symbol).to_owned()));
                for one in kernels.into_iter().filter(|one| options.keeps(&one.symbol)) {
                    answer.results.push(describe(
                        system,
                        one,
                        &point,
                        *arch,
                        device.as_ref(),
                        options,
                    )?);
                }
            }
            PointReport::Failed(error) => {
                let params = points::as_map(&point);
                answer.failures.push(KernelFailure { params, arch: *arch, error });
            }
        }
    }
    system.warn_all(first_warning);

    let is_bad_file =
        |failure: &KernelFailure| count == 1 || failure.error.code() == Code::BadParam;
    match (&answer.results[..], &answer.failures[..], &options.filter) {
        ([], [], Some(filter)) => {
            let message = format!("no kernel in {} has {filter:?} in its name", unit.name);
            Err(Error::new(Code::BadParam, message)
                .with_fix(format!("name one of {}", text::excerpt(&text::join(names, ", ")))))
        }
        // With nothing else to show, a failure is the answer.
        ([], [first, ..], _) if answer.failures.iter().all(is_bad_file) => Err(first.error.clone()),
        _ => Ok(answer),
    }
}

/// The kernels of `probe` on the GPUs of each of `queries`, of which there must be one.
pub(crate) fn kernels(
    system: &System,
    queries: &[Query<'_>],
    plan_options: &PlanOptions,
    probe: &Probe,
    options: &KernelOptions,
) -> Result<Kernels> {
    let KernelOptions { dynamic_smem_bytes, carveout_percent, .. } = *options;
    grid::check(&Usage { dynamic_smem_bytes, carveout_percent, ..Usage::new(1) }, &options.launch)?;
    let unit = Unit::load(probe)?;
    let access = queries[0].access;
    let nvcc = access.tools.select(system)?;
    let mut targets = Vec::new();
    for query in queries {
        targets
            .extend(config::plan(system, query, plan_options, Some(&nvcc))?.archs_with_devices());
    }
    let kernels = in_unit(system, access, &nvcc, &unit, targets, options)?;
    Ok(Kernels { warnings: system.take_warnings(), ..kernels })
}
