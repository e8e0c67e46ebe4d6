//! Compiles a kernel's variants to cubins that a probe can load.

use crate::{
    Arch, Code, Error, Kernel, KernelOptions, Warning,
    base::{error::Result, text},
    binary::{built::cubin, name, parameter::Parameter, ptx::Ptx, resources::Resources},
    compile::{Compiler, tracker::JobInputs},
    gpus::slot::DeviceSlot,
    host::parallel::lock,
    kernel::{
        Finding,
        build::{Build, Compiled},
        names,
        request::Request,
        row::Row,
        shared::SharedBuild,
        source::Source,
        targets::KernelTarget,
    },
    probe::{
        Unit,
        instances::{self, Instances},
        param::Binding,
        points::Point,
    },
    toolkit::nvcc::Nvcc,
    tune::{
        backend::Figures,
        peak::Rate,
        space::{
            Space,
            unused::{self, SweptSource},
        },
    },
};
use serde_json::Map;
use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, OnceLock},
};

/// The compiles that are remembered for points with the same code take at most this much memory.
const MOST_REMEMBERED_BYTES: usize = 256 << 20;

pub(crate) struct VariantKernel {
    /// What its cubin calls it.
    pub symbol: String,
    pub parameters: Vec<Parameter>,
    pub needs: Resources,
    /// For an instance, the types of its parameters as C++ writes them: `(float*, int)`.
    pub parameter_types: Option<String>,
    /// The cluster that it is compiled for.
    pub cluster: Option<[u64; 3]>,
    /// Whether it synchronizes its whole grid.
    pub is_cooperative: bool,
}

/// One point of the kernel's file.
pub(crate) struct CompiledVariant {
    pub arch: Arch,
    pub cubin: Vec<u8>,
    pub kernels: Result<Vec<VariantKernel>>,
    /// Whether the compiler crashed or was stopped, so that another try might end otherwise.
    pub is_unfinished: bool,
    pub arithmetic: Option<Rate>,
}

impl CompiledVariant {
    /// Of its first kernel.
    pub(crate) fn code_digest(&self) -> Option<u128> {
        cubin::code_digest(&self.cubin, &self.kernels.as_ref().ok()?[0].symbol)
    }
}

/// How a variant was really launched.
#[derive(Clone, Copy)]
pub(crate) struct RealLaunch {
    pub block: u32,
    pub dynamic_smem_bytes: u64,
    pub cluster: Option<u32>,
}

/// The kernel's file, and the GPUs that it is compiled for.
pub(crate) struct VariantSource(Source);

impl VariantSource {
    /// With `instances`, those are the only kernels.
    pub(crate) fn new(unit: Unit, instances: &[String], slots: &[DeviceSlot]) -> Result<Self> {
        let target =
            |slot: &DeviceSlot| Arc::new(KernelTarget::fixed(slot.arch, slot.facts.clone()));
        let (targets, instances) =
            (slots.iter().map(target).collect(), Instances::new(&unit, instances)?);
        Ok(Self(Source { input: 0, unit, instances, targets, gate: None }))
    }

    /// For another kernel in the file of `other`.
    pub(crate) fn in_file_of(mut self, other: &Self) -> Self {
        self.0.instances.spare_arguments_of(&other.0.instances);
        self
    }

    pub(crate) fn unit(&self) -> &Unit {
        &self.0.unit
    }

    /// The names that its instances have.
    pub(crate) fn names_in_instances(&self) -> impl Iterator<Item = &str> {
        self.0.instances.names()
    }

    /// One for each GPU.
    pub(crate) fn builds(&self, nvcc: &Nvcc) -> Vec<Build<'_>> {
        self.0.targets.iter().map(|target| Build::new(&self.0, target, nvcc)).collect()
    }
}

pub(crate) struct VariantCompiler<'a> {
    compiler: &'a Compiler<'a>,
    build: &'a Build<'a>,
    shared: SharedBuild<'a>,
    /// The parameters that vary, and that the code does not use.
    launch_params: BTreeSet<String>,
    /// By the definitions of the other parameters, with their size in all.
    remembered: Mutex<(HashMap<String, Arc<CompiledVariant>>, usize)>,
    warning: OnceLock<Warning>,
}

/// `(float*, int)` of the marker `m<void (float*, int)>(void**)`.
fn parameter_types(marker: &str) -> Option<String> {
    let readable = name::readable(marker);
    let types = name::without_parameters(&readable).split_once("<void ")?.1.strip_suffix('>')?;
    Some(types.trim().to_owned())
}

fn with_signature(needs: Resources, ptx: &Ptx<'_>) -> Option<VariantKernel> {
    let (symbol, parameters) =
        ptx.signatures().find(|(symbol, _)| name::stable(symbol) == needs.symbol)?;
    let mut markers =
        ptx.signatures().map(|(it, _)| it).filter(|it| it.contains(instances::MARKER_START));
    let marker = markers.find(|marker| ptx.address_taken_by(marker) == Some(symbol));
    let parameter_types = marker.and_then(parameter_types);
    let (cluster, is_cooperative) = ptx.launch_needs(symbol)?;
    let symbol = symbol.to_owned();
    Some(VariantKernel { symbol, parameters, needs, parameter_types, cluster, is_cooperative })
}

fn without(point: &Point, names: &BTreeSet<String>) -> Point {
    point.iter().filter(|binding| !names.contains(&binding.name)).cloned().collect()
}

fn key_of(point: &Point) -> String {
    point.iter().map(Binding::definition).collect()
}

impl<'a> VariantCompiler<'a> {
    /// For a sweep of `count` points, which are like `first` and differ in the parameters `swept`.
    pub(crate) fn new(
        compiler: &'a Compiler<'a>,
        build: &'a Build<'a>,
        first: &Point,
        mut swept: BTreeSet<&str>,
        count: usize,
    ) -> Result<Self> {
        let (source, target) = (build.source, build.target);
        let sources =
            [SweptSource { unit: &source.unit, arch: target.arch, device: target.device.as_ref() }];
        let mut launch_params = BTreeSet::new();
        for name in &swept {
            if !source.instances.names().any(|used| used == *name)
                && !unused::is_used(compiler, &sources, name)?
            {
                launch_params.insert((*name).to_owned());
            }
        }
        swept.retain(|name| !launch_params.contains(*name));
        let shared =
            SharedBuild::new(build, compiler, &without(first, &launch_params), &swept, count);
        let (remembered, warning) = (Mutex::default(), OnceLock::new());
        Ok(Self { compiler, build, shared, launch_params, remembered, warning })
    }

    fn code_point(&self, point: &Point) -> Point {
        without(point, &self.launch_params)
    }

    pub(crate) fn inputs(&self, point: &Point) -> Result<Arc<JobInputs>> {
        self.shared.inputs(&self.code_point(point))
    }

    /// Splits `numbers` into groups that may share a compile, with points of the same code together.
    pub(crate) fn group(
        &self,
        mut numbers: Vec<usize>,
        space: &Space<'_>,
    ) -> Result<Vec<Vec<usize>>> {
        let point_of = |number| self.code_point(&space.point(number));
        let mut first_numbers = HashMap::new();
        numbers.sort_by_cached_key(|number| {
            *first_numbers.entry(key_of(&point_of(*number))).or_insert(*number)
        });
        self.shared.group(numbers, &point_of)
    }

    fn variant_of(&self, compiled: Compiled) -> CompiledVariant {
        let Compiled { arch, mut outcomes, warning, code, is_unfinished, .. } = compiled;
        if let Some(warning) = warning {
            self.warning.get_or_init(|| warning);
        }
        let ptx = Ptx::parse(&code.ptx);
        let all: Result<Vec<_>> = outcomes.remove(0).into_iter().collect();
        let mut kernels: Result<Vec<_>> = all.map(|all| {
            all.into_iter().flatten().filter_map(|it| with_signature(it, &ptx)).collect()
        });
        if kernels.as_ref().is_ok_and(Vec::is_empty) {
            let message = format!("{} has no kernel", self.build.source.unit.name);
            kernels = Err(Error::new(Code::BadParam, message).with_fix(
                "define a __global__ function there, or name an instance with --instantiate",
            ));
        }
        let arithmetic = Rate::of_code(&code.ptx);
        CompiledVariant { arch, cubin: code.cubin, kernels, is_unfinished, arithmetic }
    }

    /// Compiles the points of one group. Fails if the toolkit is broken, which stops the sweep.
    pub(crate) fn compile(&self, points: &[Point]) -> Result<Vec<Arc<CompiledVariant>>> {
        let points: Vec<_> = points.iter().map(|point| self.code_point(point)).collect();
        let (mut variants, mut missing) = (HashMap::new(), Vec::new());
        for point in &points {
            match lock(&self.remembered).0.get(&key_of(point)) {
                Some(known) => drop(variants.insert(key_of(point), Arc::clone(known))),
                None if !missing.contains(point) => missing.push(point.clone()),
                None => {}
            }
        }
        for (point, compiled) in missing.iter().zip(self.shared.compile(&missing)?) {
            let compiled = compiled.map_or_else(|| self.shared.alone(point), Ok)?;
            let variant = Arc::new(self.variant_of(compiled));
            let (remembered, bytes) = &mut *lock(&self.remembered);
            if !variant.is_unfinished && *bytes < MOST_REMEMBERED_BYTES {
                *bytes += variant.cubin.len();
                remembered.insert(key_of(point), Arc::clone(&variant));
            }
            variants.insert(key_of(point), variant);
        }
        Ok(points.iter().map(|point| Arc::clone(&variants[&key_of(point)])).collect())
    }

    /// The point with a compile of its own, as a build would give it.
    pub(crate) fn compile_alone(&self, point: &Point) -> Result<CompiledVariant> {
        Ok(self.variant_of(self.shared.alone(&self.code_point(point))?))
    }

    /// What `kernel` would say of it, for the launch that it got or else for its default one.
    pub(crate) fn row(
        &self,
        arch: Arch,
        kernel: &VariantKernel,
        launch: Option<RealLaunch>,
    ) -> Result<Kernel> {
        let mut options = KernelOptions::default();
        if let Some(RealLaunch { block, dynamic_smem_bytes, cluster }) = launch {
            options.cluster = cluster.filter(|_| kernel.cluster.is_none());
            options.block = Some(block.to_string());
            options.dynamic_smem = Some(dynamic_smem_bytes.to_string());
        }
        let (system, target) = (self.compiler.system, self.build.target);
        let finding = Finding {
            input: 0,
            file: self.build.source.unit.name.clone(),
            target: Arc::clone(target),
            arch,
            params: Map::new(),
            outcome: Ok(Vec::new()),
        };
        let (request, device) = (&Request::new(&options)?, target.device.as_ref());
        let row =
            Row { system, request, finding: &finding, device, needs: &kernel.needs }.kernel()?;
        if let Some(message) = row.diagnostics.first() {
            let message = format!("ptxas, of {}: {}", row.short_name, text::excerpt(message));
            self.warning
                .get_or_init(|| Warning::new(Code::CompilerWarning, message, "correct the kernel"));
        }
        Ok(row)
    }

    pub(crate) fn figures_of(row: &Kernel) -> Figures {
        let figure = |name: &&str| Some(((*name).to_owned(), names::of_kernel(row, name)?));
        names::NEEDS.iter().chain(&names::LAUNCH).filter_map(figure).collect()
    }

    pub(crate) fn figures(
        &self,
        arch: Arch,
        kernel: &VariantKernel,
        launch: Option<RealLaunch>,
    ) -> Result<Figures> {
        Ok(Self::figures_of(&self.row(arch, kernel, launch)?))
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = Warning> {
        self.build.specific_code_warning().into_iter().chain(self.warning.get().cloned())
    }
}
