//! Compiles sources at each of their points, for each of their targets.
//!
//! A source may have code that only an `a` target gets, such as a body in `#ifdef`. The plain
//! target would then give the figures of a stub. So where the two might differ, both are compiled.

#[cfg(feature = "full")]
use super::instantiate;
use super::{Finding, compile::SourceCompiler, request::Request, targets::KernelTarget};
#[cfg(feature = "full")]
use crate::probe::instances::Instances;
use crate::{
    Arch, Code, Probe, Variant, Warning,
    base::{error::Result, text},
    binary::{name, resources::Resources},
    compile::Compiler,
    host::{parallel::Pool, reporter::Progress, system::System},
    probe::{
        Unit,
        points::{self, Point},
    },
    toolkit::nvcc::Nvcc,
};
use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

/// For each point, and each of its instances, that kernel or why there is none.
pub(super) type PointOutcomes = Vec<Vec<Result<Vec<Resources>>>>;

pub(super) struct Source {
    /// The position of the file that the caller named.
    pub input: usize,
    pub unit: Unit,
    #[cfg(feature = "full")]
    pub instances: Instances,
    pub targets: Vec<Arc<KernelTarget>>,
}

impl Source {
    /// Compiles `points`, of which there are several only if there are instances.
    fn outcomes(
        &self,
        compiler: &mut SourceCompiler<'_>,
        points: &[Point],
    ) -> Result<PointOutcomes> {
        #[cfg(feature = "full")]
        if !self.instances.is_empty() {
            let macros = self.instances.macros(&points[0]);
            return instantiate::compile(compiler, &self.instances, points, &macros);
        }
        let attempt = compiler.attempt(&points[0])?;
        Ok(vec![vec![compiler.conclude(attempt, &points[0])]])
    }

    /// It has no targets yet.
    #[cfg(feature = "full")]
    pub(super) fn load(input: usize, probe: &Probe, request: &Request<'_>) -> Result<Self> {
        let unit = Unit::load_up_to(probe, request.expressions.most_points())?;
        let instances = Instances::new(&unit, &request.options.instantiate)?;
        Ok(Self { input, unit, instances, targets: Vec::new() })
    }

    #[cfg(not(feature = "full"))]
    pub(super) fn load(input: usize, probe: &Probe, _: &Request<'_>) -> Result<Self> {
        Ok(Self { input, unit: Unit::load(probe)?, targets: Vec::new() })
    }
}

/// One source for one target.
struct Build<'a> {
    source: &'a Source,
    target: &'a Arc<KernelTarget>,
    /// The `a` target of the same capability, if that is another one and the toolkit has it.
    specific_arch: Option<Arch>,
    /// Set once code for that target is found, with the error that the plain one gave if it did.
    specific_code: OnceLock<Option<String>>,
}

/// Points of one build that share a compile.
struct Batch {
    build: usize,
    points: Vec<usize>,
}

struct Compiled {
    arch: Arch,
    outcomes: PointOutcomes,
    may_differ: bool,
    digests: Vec<u64>,
    warning: Option<Warning>,
}

impl Compiled {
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
}

impl<'a> Build<'a> {
    fn new(source: &'a Source, target: &'a Arc<KernelTarget>, nvcc: &Nvcc) -> Self {
        let specific = Arch::from(target.arch.capability()).specific();
        let is_choice = specific.variant() == Variant::Specific
            && specific != target.arch
            && target.virtual_arch.is_none()
            && nvcc.facts.targets.contains(&specific);
        Self {
            source,
            target,
            specific_arch: is_choice.then_some(specific),
            specific_code: OnceLock::new(),
        }
    }

    /// The arch to report, as far as is known by now. All points get the same.
    fn arch(&self) -> Arch {
        match self.specific_arch {
            Some(specific) if self.target.follows_gpu && self.specific_code.get().is_some() => {
                specific
            }
            _ => self.target.arch,
        }
    }

    fn source_compiler(&self, compiler: &'a Compiler<'a>, arch: Arch) -> SourceCompiler<'a> {
        SourceCompiler {
            compiler,
            unit: &self.source.unit,
            target: self.target,
            arch,
            specific_arch: self.specific_arch.filter(|specific| *specific != arch),
            may_differ: false,
            digests: Vec::new(),
            warning: None,
        }
    }

    fn points(&self, indexes: &[usize]) -> Vec<Point> {
        indexes.iter().map(|index| self.source.unit.points.get(*index)).collect()
    }

    fn compile(
        &self,
        compiler: &'a Compiler<'a>,
        points: &[usize],
        arch: Arch,
    ) -> Result<Compiled> {
        let (mut compiler, points) = (self.source_compiler(compiler, arch), self.points(points));
        let outcomes = self.source.outcomes(&mut compiler, &points)?;
        let SourceCompiler { may_differ, digests, warning, .. } = compiler;
        Ok(Compiled { arch, outcomes, may_differ, digests, warning })
    }

    /// Compiles a batch, and finds out whether it has code that only the `a` target gets.
    fn compile_and_compare(
        &self,
        compiler: &'a Compiler<'a>,
        points: &[usize],
    ) -> Result<Compiled> {
        let first = self.compile(compiler, points, self.arch())?;
        let Some(specific_arch) = self.specific_arch else { return Ok(first) };
        if !first.may_differ || self.specific_code.get().is_some() {
            return Ok(first);
        }
        // Instances get their PTX in a step of its own, so comparing just that wastes nothing.
        #[cfg(feature = "full")]
        if !self.source.instances.is_empty() && first.outcomes.iter().flatten().all(Result::is_ok) {
            let compiler = self.source_compiler(compiler, specific_arch);
            let digest =
                instantiate::digest(&compiler, &self.source.instances, &self.points(points))?;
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
        }
        Ok(if self.arch() == specific_arch { specific } else { first })
    }

    fn specific_code_warning(&self) -> Option<Warning> {
        let (specific, plain_error) = (self.specific_arch?, self.specific_code.get()?);
        let (name, plain) = (&self.source.unit.name, self.target.arch);
        let (consequence, fix) = if self.target.follows_gpu {
            (
                "so it is compiled for that".to_owned(),
                format!("build it for {specific} too; with --specific, it is compiled only once"),
            )
        } else {
            (
                format!("and the figures for {plain} are without it"),
                format!("make the target {specific}, as --specific does"),
            )
        };
        let mut message = format!("{name} has code that only {specific} gets, {consequence}");
        if let Some(error) = plain_error {
            message += &format!("; for {plain}, {error}");
        }
        Some(Warning::new(Code::ArchSpecificCode, message, fix))
    }
}

/// Leaves out what `--where` does, and shares compiles as far as that keeps every thread busy.
#[cfg(feature = "full")]
fn batches(system: &System, request: &Request<'_>, builds: &[Build<'_>]) -> Result<Vec<Batch>> {
    /// More in one compile would save little, and come closer to its deadline.
    const MOST_POINTS: usize = 64;
    let mut groups = Vec::new();
    for (build, Build { source, target, .. }) in builds.iter().enumerate() {
        let Source { unit, instances, .. } = source;
        let chosen =
            request.expressions.chosen_points(system, &unit.points, target.device.as_ref())?;
        let own = match instances.is_empty() {
            true => chosen.into_iter().map(|index| vec![index]).collect(),
            false => instantiate::groups(&unit.points, instances, chosen)?,
        };
        groups.extend(own.into_iter().map(|points| Batch { build, points }));
    }
    let pieces = Pool::new(system).size.div_ceil(groups.len().max(1));
    let mut batches = Vec::new();
    for Batch { build, points } in groups {
        let size = points.len().div_ceil(pieces).min(MOST_POINTS);
        batches.extend(points.chunks(size).map(|points| Batch { build, points: points.to_vec() }));
    }
    Ok(batches)
}

#[cfg(not(feature = "full"))]
fn batches(_: &System, _: &Request<'_>, builds: &[Build<'_>]) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    for (build, Build { source, .. }) in builds.iter().enumerate() {
        for index in 0..source.unit.points.count() {
            batches.push(Batch { build, points: vec![index] });
        }
    }
    Ok(batches)
}

/// What each source gives, by target and then point.
pub(super) fn compile(
    system: &System,
    nvcc: &Nvcc,
    request: &Request<'_>,
    sources: &[Source],
) -> Result<Vec<Finding>> {
    let (compiler, pool) = (Compiler::new(system, nvcc), Pool::new(system));
    let mut builds = Vec::new();
    for source in sources {
        builds.extend(source.targets.iter().map(|target| Build::new(source, target, nvcc)));
    }
    let batches = batches(system, request, &builds)?;
    let progress = Progress::new(&system.reporter, "compiled", batches.len());
    let mut compiled = pool.try_map(&batches, |batch| {
        progress.after(builds[batch.build].compile_and_compare(&compiler, &batch.points))
    })?;

    // These were done before another batch showed that their build needs its `a` target.
    let is_outdated = |at: &usize| compiled[*at].arch != builds[batches[*at].build].arch();
    let outdated: Vec<_> = (0..batches.len()).filter(is_outdated).collect();
    let again = pool.try_map(&outdated, |at| {
        let Batch { build, points } = &batches[*at];
        builds[*build].compile(&compiler, points, builds[*build].arch())
    })?;
    for (at, batch) in outdated.into_iter().zip(again) {
        compiled[at] = batch;
    }
    system.warn_all(builds.iter().filter_map(Build::specific_code_warning));
    system.warn_all(compiled.iter().find_map(|batch| batch.warning.clone()));

    let mut by_point = BTreeMap::new();
    for (batch, compiled) in batches.iter().zip(compiled) {
        by_point
            .extend(batch.points.iter().map(|index| (batch.build, *index)).zip(compiled.outcomes));
    }
    let mut findings = Vec::new();
    for ((build, index), outcomes) in by_point {
        let build = &builds[build];
        findings.extend(outcomes.into_iter().map(|outcome| Finding {
            input: build.source.input,
            file: build.source.unit.name.clone(),
            target: Arc::clone(build.target),
            arch: build.arch(),
            params: points::as_map(&build.source.unit.points.get(index)),
            outcome,
        }));
    }
    Ok(findings)
}
