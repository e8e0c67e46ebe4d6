//! Compiles one source for one target, and finds the code that a plain target loses.
//!
//! A source may have code that only an `a` target gets, such as a body in `#ifdef`. A plain target
//! then gives the figures of a stub. So where the two might differ, both are compiled.

use super::{
    compile::{MachineCode, SourceCompiler},
    instantiate,
    request::Gate,
    source::{PointKernels, Source},
    targets::KernelTarget,
};
use crate::{
    Arch, Code, Error, Variant, Warning,
    base::{error::Result, text},
    binary::name,
    compile::Compiler,
    probe::points::Point,
    toolkit::nvcc::Nvcc,
};
use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, OnceLock},
};

/// One source for one target.
pub(crate) struct Build<'a> {
    pub source: &'a Source,
    pub target: &'a Arc<KernelTarget>,
    /// The `a` target of the same capability, if that is another one and the toolkit has it.
    pub(super) specific_arch: Option<Arch>,
    /// Set once code for that target is found, with the error that the plain one gave if it did.
    specific_code: OnceLock<Option<String>>,
}

pub(crate) struct Compiled {
    pub arch: Arch,
    pub outcomes: Vec<PointKernels>,
    may_differ: bool,
    digests: Vec<u64>,
    kernel_digests: HashMap<String, u64>,
    pub warning: Option<Warning>,
    pub code: MachineCode,
    pub is_unfinished: bool,
}

impl Compiled {
    pub(super) fn new(compiler: SourceCompiler<'_>, outcomes: Vec<PointKernels>) -> Self {
        let SourceCompiler { arch, may_differ, digests, warning, code, is_unfinished, .. } =
            compiler;
        let kernel_digests = compiler.kernel_digests.unwrap_or_default();
        Self { arch, outcomes, may_differ, digests, kernel_digests, warning, code, is_unfinished }
    }

    pub(super) fn is_built(&self) -> bool {
        self.outcomes.iter().flatten().all(Result::is_ok)
    }

    /// The errors in a form that is the same for a plain target and its `a` target.
    fn errors(&self) -> Vec<Option<String>> {
        let arch = self.arch.to_string();
        let errors = self.outcomes.iter().flatten().map(|outcome| outcome.as_ref().err());
        // A symbol can change from one compile to the next, and a limit with the target.
        let words = |message: &str| {
            let text = message.replace(&arch, "");
            text::words(&text).filter(|word| !word.starts_with("0x")).map(name::stable).collect()
        };
        errors.map(|error| error.map(|error| words(error.message()))).collect()
    }

    fn has_same_code(&self, other: &Self) -> bool {
        self.digests == other.digests && self.errors() == other.errors()
    }

    /// Adds a failure to each point at which a kernel of the gate has other code in `specific`.
    fn fail_lost_kernels(&mut self, specific: &Self, gate: &Gate) {
        for (outcomes, theirs) in self.outcomes.iter_mut().zip(&specific.outcomes) {
            let mut lost = BTreeSet::new();
            for kernel in theirs.iter().flatten().flatten().filter(|kernel| gate.covers(kernel)) {
                let symbol = &kernel.symbol;
                if self.kernel_digests.get(symbol) != specific.kernel_digests.get(symbol) {
                    lost.insert(name::bare(symbol));
                }
            }
            if lost.is_empty() || outcomes.iter().all(Result::is_err) {
                continue;
            }
            let message = format!(
                "{} has code that only {} gets, so its figures for {} cannot pass a gate",
                text::excerpt(&text::join(lost, ", ")),
                specific.arch,
                self.arch
            );
            let fix = format!("make the target {}, as --specific does", specific.arch);
            outcomes.push(Err(Error::new(Code::ArchSpecificCode, message).with_fix(fix)));
        }
    }
}

impl<'a> Build<'a> {
    pub(crate) fn new(source: &'a Source, target: &'a Arc<KernelTarget>, nvcc: &Nvcc) -> Self {
        let specific = Arch::from(target.arch.capability()).specific();
        let is_choice = specific.variant() == Variant::Specific
            && specific != target.arch
            // The GPU would take that one.
            && !target.arch_list.contains(&specific)
            && target.virtual_arch.is_none()
            && nvcc.facts.targets.contains(&specific);
        Self {
            source,
            target,
            specific_arch: is_choice.then_some(specific),
            specific_code: OnceLock::new(),
        }
    }

    /// The gate, if there is one that a stub could pass.
    fn gate(&self) -> Option<&Gate> {
        self.specific_arch.and(self.source.gate.as_ref())
    }

    pub(crate) fn source_compiler(
        &self,
        compiler: &'a Compiler<'a>,
        arch: Arch,
    ) -> SourceCompiler<'a> {
        SourceCompiler {
            compiler,
            unit: &self.source.unit,
            target: self.target,
            arch,
            specific_arch: self.specific_arch.filter(|specific| *specific != arch),
            may_differ: false,
            digests: Vec::new(),
            kernel_digests: self.gate().map(|_| HashMap::new()),
            warning: None,
            code: MachineCode::default(),
            is_unfinished: false,
        }
    }

    fn compile(
        &self,
        compiler: &'a Compiler<'a>,
        points: &[Point],
        arch: Arch,
    ) -> Result<Compiled> {
        let mut compiler = self.source_compiler(compiler, arch);
        let outcomes = self.source.outcomes(&mut compiler, points)?;
        Ok(Compiled::new(compiler, outcomes))
    }

    /// Compiles a batch, and finds out whether it has code that only the `a` target gets.
    pub(crate) fn compile_and_compare(
        &self,
        compiler: &'a Compiler<'a>,
        points: &[Point],
    ) -> Result<Compiled> {
        let mut first = self.compile(compiler, points, self.target.arch)?;
        let Some(specific_arch) = self.specific_arch else { return Ok(first) };
        // One point is enough for the warning, but a gate judges each.
        if !first.may_differ || (self.specific_code.get().is_some() && self.gate().is_none()) {
            return Ok(first);
        }
        // Instances get their PTX in a step of its own, so comparing just that wastes nothing.
        if !self.source.instances.is_empty() && first.is_built() {
            let compiler = self.source_compiler(compiler, specific_arch);
            let digest = instantiate::digest(&compiler, &self.source.instances, points)?;
            if first.digests == digest.as_slice() {
                return Ok(first);
            }
        }
        let specific = self.compile(compiler, points, specific_arch)?;
        if !first.has_same_code(&specific) {
            let mut pairs = first.outcomes.iter().flatten().zip(specific.outcomes.iter().flatten());
            let mended = pairs
                .find_map(|(plain, specific)| specific.as_ref().ok().and(plain.as_ref().err()));
            self.specific_code.get_or_init(|| mended.map(|error| error.message().to_owned()));
            if let Some(gate) = self.gate() {
                first.fail_lost_kernels(&specific, gate);
            }
        }
        Ok(first)
    }

    pub(crate) fn specific_code_warning(&self) -> Option<Warning> {
        let (specific, plain_error) = (self.specific_arch?, self.specific_code.get()?);
        let (name, plain) = (&self.source.unit.name, self.target.arch);
        let mut message = format!(
            "{name} has code that only {specific} gets, and the figures for {plain} are without it"
        );
        if let Some(error) = plain_error {
            message += &format!("; for {plain}, {error}");
        }
        let fix = format!("make the target {specific}, as --specific does");
        Some(Warning::new(Code::ArchSpecificCode, message, fix))
    }
}
