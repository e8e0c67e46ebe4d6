//! Compiles a kernel's variants to cubins that a probe can load.
//!
//! Points share a compile only if the source has nothing but kernels. As a check, the last of them,
//! which all the others could disturb, is also compiled alone. If its machine code differs, the
//! whole group is compiled one by one.

use crate::{
    Arch, Code, Error, KernelOptions, Warning,
    base::{error::Result, text},
    binary::{built::cubin, name, parameter::Parameter, ptx::Ptx, resources::Resources},
    compile::{Compiler, Product, tracker::JobInputs},
    gpus::slot::DeviceSlot,
    kernel::{
        Finding,
        build::{Build, Compiled},
        compile::Attempt,
        names,
        request::Request,
        row::Row,
        source::Source,
        targets::KernelTarget,
    },
    probe::{Unit, instances::Instances, points::Point, side_by_side},
    tune::backend::Figures,
};
use serde_json::Map;
use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

/// With fewer, the compile that checks a shared one would cost more than is saved.
const FEWEST_TO_SHARE: usize = 3;

pub(crate) struct VariantKernel {
    /// What its cubin calls it.
    pub symbol: String,
    pub parameters: Vec<Parameter>,
    pub needs: Resources,
}

/// One point of the kernel's file.
pub(crate) struct CompiledVariant {
    pub arch: Arch,
    /// Variants that shared a compile share this too.
    pub cubin: Arc<Vec<u8>>,
    pub kernels: Result<Vec<VariantKernel>>,
    /// Whether the compiler crashed or was stopped, so that another try might end otherwise.
    pub is_unfinished: bool,
}

/// How a variant was really launched.
#[derive(Clone, Copy)]
pub(crate) struct RealLaunch {
    pub block: u32,
    pub dynamic_smem_bytes: u64,
}

/// The kernel's file, and the GPUs that it is compiled for.
pub(crate) struct VariantSource(Source);

impl VariantSource {
    pub(crate) fn new(unit: Unit, slots: &[DeviceSlot]) -> Self {
        let target =
            |slot: &DeviceSlot| Arc::new(KernelTarget::fixed(slot.arch, slot.facts.clone()));
        let targets = slots.iter().map(target).collect();
        Self(Source { input: 0, unit, instances: Instances::default(), targets, gate: None })
    }

    pub(crate) fn unit(&self) -> &Unit {
        &self.0.unit
    }

    /// One for each GPU.
    pub(crate) fn compilers<'a>(&'a self, compiler: &'a Compiler<'a>) -> Vec<VariantCompiler<'a>> {
        let has_no_includes = self.0.unit.can_stand_side_by_side();
        let for_target = |target| VariantCompiler {
            compiler,
            build: Build::new(&self.0, target, compiler.nvcc),
            may_share: AtomicBool::new(has_no_includes),
            lone_point: has_no_includes.then(OnceLock::new),
            warning: OnceLock::new(),
        };
        self.0.targets.iter().map(for_target).collect()
    }
}

pub(crate) struct VariantCompiler<'a> {
    compiler: &'a Compiler<'a>,
    build: Build<'a>,
    /// Cleared once the source has shown that its points cannot share a compile.
    may_share: AtomicBool,
    /// If every point reads the same files, one that has had a compile of its own.
    lone_point: Option<OnceLock<Point>>,
    warning: OnceLock<Warning>,
}

fn with_signatures(kernels: Vec<Resources>, ptx: &Ptx<'_>) -> Vec<VariantKernel> {
    let with_signature = |needs: Resources| {
        let mut signatures = ptx.signatures();
        let (symbol, parameters) =
            signatures.find(|(symbol, _)| name::stable(symbol) == needs.symbol)?;
        Some(VariantKernel { symbol: symbol.to_owned(), parameters, needs })
    };
    kernels.into_iter().filter_map(with_signature).collect()
}

/// The kernels of a shared compile by point, if each point has just those that `alone` has.
fn by_point(
    all: Vec<VariantKernel>,
    count: usize,
    alone: &[VariantKernel],
) -> Option<Vec<Vec<VariantKernel>>> {
    let mut lists: Vec<Vec<VariantKernel>> = (0..count).map(|_| Vec::new()).collect();
    for mut kernel in all {
        let (number, own_name) = side_by_side::split_name(&kernel.needs.name)?;
        let list = lists.get_mut(number)?;
        let twin = alone.get(list.len()).filter(|twin| twin.needs.name == own_name)?;
        kernel.needs.name = own_name;
        kernel.needs.symbol.clone_from(&twin.needs.symbol);
        list.push(kernel);
    }
    lists.iter().all(|list| list.len() == alone.len()).then_some(lists)
}

impl VariantCompiler<'_> {
    pub(crate) fn may_share(&self) -> bool {
        self.may_share.load(Relaxed)
    }

    pub(crate) fn inputs(&self, point: &Point) -> Result<Arc<JobInputs>> {
        let point = self.lone_point.as_ref().and_then(OnceLock::get).unwrap_or(point);
        let compiler = self.build.source_compiler(self.compiler, self.build.target.arch);
        self.compiler.inputs_of(&compiler.job(point, "", Product::Cubin))
    }

    /// Fails if the toolkit is broken, which stops the sweep.
    pub(crate) fn compile(&self, points: &[Point]) -> Result<Vec<CompiledVariant>> {
        let Some((last, others)) = points.split_last() else { return Ok(Vec::new()) };
        let (control, is_plain) = self.compile_alone(last)?;
        if points.len() >= FEWEST_TO_SHARE
            && is_plain
            && self.may_share()
            && let Some(shared) = self.compile_shared(points, &control)?
        {
            return Ok(shared);
        }
        let mut variants = Vec::new();
        for point in others {
            variants.push(self.compile_alone(point)?.0);
        }
        variants.push(control);
        Ok(variants)
    }

    /// Also says whether the code is plain: nothing but kernels, and the same for the `a` target.
    fn compile_alone(&self, point: &Point) -> Result<(CompiledVariant, bool)> {
        let Compiled { arch, mut outcomes, may_differ, warning, code, is_unfinished, .. } =
            self.build.compile_and_compare(self.compiler, std::slice::from_ref(point))?;
        if let Some(warning) = warning {
            self.warning.get_or_init(|| warning);
        }
        if let Some(lone_point) = &self.lone_point {
            lone_point.get_or_init(|| point.clone());
        }
        let ptx = Ptx::parse(&code.ptx);
        let mut kernels =
            outcomes.remove(0).remove(0).map(|kernels| with_signatures(kernels, &ptx));
        if kernels.as_ref().is_ok_and(Vec::is_empty) {
            let message = format!("{} has no kernel", self.build.source.unit.name);
            kernels = Err(Error::new(Code::BadParam, message)
                .with_fix("define a __global__ function there, or instantiate its template"));
        }
        let is_plain = !ptx.has_more_than_kernels && !may_differ;
        Ok((
            CompiledVariant { arch, cubin: Arc::new(code.cubin), kernels, is_unfinished },
            is_plain,
        ))
    }

    /// `None` if the points must be compiled one by one after all. `control` is the last, alone.
    fn compile_shared(
        &self,
        points: &[Point],
        control: &CompiledVariant,
    ) -> Result<Option<Vec<CompiledVariant>>> {
        let Ok(alone) = &control.kernels else { return Ok(None) };
        let (arch, device) = (control.arch, self.build.target.device.as_ref());
        let c_names: Vec<_> = alone
            .iter()
            .map(|kernel| &*kernel.symbol)
            .filter(|symbol| !symbol.starts_with("_Z"))
            .collect();
        let mut compiler = self.build.source_compiler(self.compiler, arch);
        let mut job = compiler.job(&Point::new(), "", Product::Cubin);
        job.files[0].bytes =
            self.build.source.unit.render_side_by_side(points, &c_names, arch, device);
        // One point that does not compile fails them all, and says nothing of the next group.
        let Attempt::Built { kernels, ptx } = compiler.examine(self.compiler.compile(&job)?)?
        else {
            return Ok(None);
        };

        let (ptx, cubin) = (Ptx::parse(&ptx), Arc::new(compiler.code.cubin));
        let is_same = |(shared, alone): (&VariantKernel, &VariantKernel)| {
            let code = cubin::machine_code(&cubin, &shared.symbol);
            code.is_some()
                && code == cubin::machine_code(&control.cubin, &alone.symbol)
                && (&shared.needs.usage, &shared.parameters)
                    == (&alone.needs.usage, &alone.parameters)
        };
        let lists = by_point(with_signatures(kernels, &ptx), points.len(), alone);
        let Some(lists) = lists.filter(|lists| {
            !ptx.has_more_than_kernels
                && !compiler.may_differ
                && !compiler.warning.as_ref().is_some_and(|it| it.message.contains("redefined"))
                && lists[points.len() - 1].iter().zip(alone).all(is_same)
        }) else {
            self.may_share.store(false, Relaxed);
            return Ok(None);
        };
        if let Some(warning) = compiler.warning {
            self.warning.get_or_init(|| warning);
        }
        let variant = |kernels| CompiledVariant {
            arch,
            cubin: Arc::clone(&cubin),
            kernels: Ok(kernels),
            is_unfinished: false,
        };
        Ok(Some(lists.into_iter().map(variant).collect()))
    }

    /// What `kernel` would say of it, for the launch that it got or else for its default one.
    pub(crate) fn figures(
        &self,
        arch: Arch,
        kernel: &VariantKernel,
        launch: Option<RealLaunch>,
    ) -> Result<Figures> {
        let mut options = KernelOptions::default();
        if let Some(RealLaunch { block, dynamic_smem_bytes }) = launch {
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
        let figure = |name: &&str| Some(((*name).to_owned(), names::of_kernel(&row, name)?));
        Ok(names::NEEDS.iter().chain(&names::LAUNCH).filter_map(figure).collect())
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = Warning> {
        self.build.specific_code_warning().into_iter().chain(self.warning.get().cloned())
    }
}
