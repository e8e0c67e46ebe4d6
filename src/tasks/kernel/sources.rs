//! Compiles sources at each of their points, for each of their targets.

#[cfg(feature = "full")]
use super::instantiate;
use super::{
    Finding,
    build::{Build, Compiled},
    compile::SourceCompiler,
    request::Request,
    targets::KernelTarget,
};
#[cfg(feature = "full")]
use crate::probe::instances::Instances;
use crate::{
    Probe,
    base::error::Result,
    binary::resources::Resources,
    compile::Compiler,
    host::{parallel::Pool, reporter::Progress, system::System},
    probe::{
        Unit,
        points::{self, Point},
    },
    toolkit::nvcc::Nvcc,
};
use std::{collections::BTreeMap, sync::Arc};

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
    pub(super) fn outcomes(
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
        let unit = Unit::load_up_to(probe, request.expressions.conditions.most_points())?;
        let instances = Instances::new(&unit, &request.options.instantiate)?;
        Ok(Self { input, unit, instances, targets: Vec::new() })
    }

    #[cfg(not(feature = "full"))]
    pub(super) fn load(input: usize, probe: &Probe, _: &Request<'_>) -> Result<Self> {
        Ok(Self { input, unit: Unit::load(probe)?, targets: Vec::new() })
    }
}

/// Points of one build that share a compile.
struct Batch {
    build: usize,
    points: Vec<usize>,
}

impl Batch {
    fn points(&self, builds: &[Build<'_>]) -> Vec<Point> {
        let all = &builds[self.build].source.unit.points;
        self.points.iter().map(|index| all.get(*index)).collect()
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
        let compiled = builds[batch.build].compile_and_compare(&compiler, &batch.points(&builds));
        progress.after(compiled.map(Compiled::without_code))
    })?;

    // These were done before another batch showed that their build needs its `a` target.
    let is_outdated = |at: &usize| compiled[*at].arch != builds[batches[*at].build].arch();
    let outdated: Vec<_> = (0..batches.len()).filter(is_outdated).collect();
    let again = pool.try_map(&outdated, |at| {
        let (batch, build) = (&batches[*at], &builds[batches[*at].build]);
        build.compile(&compiler, &batch.points(&builds), build.arch()).map(Compiled::without_code)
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
