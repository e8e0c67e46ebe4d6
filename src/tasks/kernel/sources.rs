//! Compiles sources at each of their points, for each of their targets.
//!
//! A source may have code that only an `a` target gets, such as a body in `#ifdef`. The plain
//! target would then give the figures of a stub. So where the two might differ, both are compiled.

use super::{
    Finding,
    compile::SourceCompiler,
    instantiate::{self, PointOutcomes},
    request::Request,
    targets::KernelTarget,
};
use crate::{
    Arch, Code, Probe, Variant, Warning,
    base::{error::Result, text},
    binary::name,
    compile::Compiler,
    host::{parallel::Pool, reporter::Progress, system::System},
    probe::{Unit, instances::Instances, param::Binding, points},
    toolkit::nvcc::Nvcc,
};
use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

/// More in one compile would save little, and come closer to its deadline.
const MOST_POINTS_IN_BATCH: usize = 64;

pub(super) struct Source {
    /// The position of the file that the caller named.
    pub input: usize,
    pub unit: Unit,
    pub instances: Instances,
    pub targets: Vec<Arc<KernelTarget>>,
}

impl Source {
    /// It has no targets yet.
    pub(super) fn load(input: usize, probe: &Probe, request: &Request<'_>) -> Result<Self> {
        let unit = Unit::load_up_to(probe, request.most_points())?;
        let instances = Instances::new(&unit, &request.options.instantiate)?;
        Ok(Self { input, unit, instances, targets: Vec::new() })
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

    fn compile(&self, compiler: &Compiler<'_>, points: &[usize], arch: Arch) -> Result<Compiled> {
        let Source { unit, instances, .. } = self.source;
        let mut compiler = SourceCompiler {
            compiler,
            unit,
            target: self.target,
            arch,
            specific_arch: self.specific_arch.filter(|specific| *specific != arch),
            may_differ: false,
            digests: Vec::new(),
            warning: None,
        };
        let points: Vec<_> = points.iter().map(|index| unit.points.get(*index)).collect();
        let macros = instances.macros(&points[0]);
        let outcomes = if instances.is_empty() {
            let attempt = compiler.attempt(&macros)?;
            vec![vec![compiler.conclude(attempt, &macros)]]
        } else {
            instantiate::compile(&mut compiler, instances, &points, &macros)?
        };
        let SourceCompiler { may_differ, digests, warning, .. } = compiler;
        Ok(Compiled { arch, outcomes, may_differ, digests, warning })
    }

    /// Compiles a batch, and finds out whether it has code that only the `a` target gets.
    fn compile_and_compare(&self, compiler: &Compiler<'_>, points: &[usize]) -> Result<Compiled> {
        let first = self.compile(compiler, points, self.arch())?;
        let Some(specific_arch) = self.specific_arch else { return Ok(first) };
        if !first.may_differ || self.specific_code.get().is_some() {
            return Ok(first);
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

/// Puts together the points that differ only in template arguments, but keeps every thread busy.
fn batches(
    system: &System,
    request: &Request<'_>,
    builds: &[Build<'_>],
    threads: usize,
) -> Result<Vec<Batch>> {
    let mut groups = Vec::new();
    for (build, Build { source, target, .. }) in builds.iter().enumerate() {
        let Source { unit, instances, .. } = source;
        let chosen = request.chosen_points(system, &unit.points, target.device.as_ref())?;
        if instances.is_empty() {
            groups.extend(chosen.into_iter().map(|index| Batch { build, points: vec![index] }));
            continue;
        }
        let mut by_macros = BTreeMap::<String, Vec<usize>>::new();
        for index in chosen {
            let point = unit.points.get(index);
            // A value that is no template argument is refused before anything is compiled.
            instances.at(&point)?;
            let macros = instances.macros(&point).iter().map(Binding::definition).collect();
            by_macros.entry(macros).or_default().push(index);
        }
        groups.extend(by_macros.into_values().map(|points| Batch { build, points }));
    }
    let pieces = threads.div_ceil(groups.len().max(1));
    let mut batches = Vec::new();
    for Batch { build, points } in groups {
        let size = points.len().div_ceil(pieces).min(MOST_POINTS_IN_BATCH);
        batches.extend(points.chunks(size).map(|points| Batch { build, points: points.to_vec() }));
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
    let batches = batches(system, request, &builds, pool.size)?;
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
