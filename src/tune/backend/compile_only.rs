//! Compiles each point for the figures of its kernels, and runs nothing.

use super::{Backend, Recorder};
use crate::{
    Warning,
    base::error::Result,
    compile::Compiler,
    kernel::{build::Build, source::PointKernels},
    probe::param::Binding,
    tune::{Trial, space::Space},
};
use std::collections::BTreeMap;

/// One source for one target, and the points that it is compiled at.
pub(crate) struct CompileSlot<'a> {
    pub build: Build<'a>,
    pub space: Space<'a>,
}

pub(crate) struct CompileOnly<'a> {
    pub compiler: Compiler<'a>,
    pub slots: Vec<CompileSlot<'a>>,
}

#[derive(Clone)]
pub(crate) struct CompiledPoint {
    pub kernels: PointKernels,
    /// Of the points that shared a compile, the first has its warning.
    pub warning: Option<Warning>,
}

impl Backend for CompileOnly<'_> {
    type Compiled = CompiledPoint;
    type Outcome = CompiledPoint;

    /// More in one compile would save little, and come closer to its deadline.
    const MOST_IN_COMPILE: usize = 64;
    const RUNS_POINTS: bool = false;

    fn batch_size(&self, _: usize) -> usize {
        usize::MAX
    }

    /// Points share a compile if they differ only in template arguments.
    fn group(&self, slot: usize, points: Vec<usize>) -> Result<Vec<Vec<usize>>> {
        let CompileSlot { build, space } = &self.slots[slot];
        let instances = &build.source.instances;
        if instances.is_empty() {
            return Ok(points.into_iter().map(|point| vec![point]).collect());
        }
        let mut by_macros = BTreeMap::<String, Vec<usize>>::new();
        for number in points {
            let point = space.point(number);
            // A value that is no template argument is refused before anything is compiled.
            instances.at(&point)?;
            let macros = instances.macros(&point).iter().map(Binding::definition).collect();
            by_macros.entry(macros).or_default().push(number);
        }
        Ok(by_macros.into_values().collect())
    }

    fn compile(&self, slot: usize, points: &[usize]) -> Result<Vec<CompiledPoint>> {
        let CompileSlot { build, space } = &self.slots[slot];
        let points: Vec<_> = points.iter().map(|number| space.point(*number)).collect();
        let compiled = build.compile_and_compare(&self.compiler, &points)?;
        let mut warning = compiled.warning;
        let point = |kernels| CompiledPoint { kernels, warning: warning.take() };
        Ok(compiled.outcomes.into_iter().map(point).collect())
    }

    fn measure(
        &self,
        slot: usize,
        batch: &[(usize, CompiledPoint)],
        recorder: &dyn Recorder<CompiledPoint>,
    ) -> Result<()> {
        for (point, compiled) in batch {
            recorder.record(Trial { slot, point: *point }, compiled.clone())?;
        }
        Ok(())
    }
}
