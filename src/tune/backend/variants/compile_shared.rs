//! Compiles variants only for their figures: `compile_only`, with compiles that they share.

use crate::{
    base::error::Result,
    kernel::{
        build::Compiled,
        shared::{self, SharedBuild},
    },
    tune::{
        Trial,
        backend::{
            Backend, Recorder,
            compile_only::{CompileOnly, CompileSlot, CompiledPoint},
        },
        session::Session,
        strategy::all::All,
    },
};
use std::collections::{BTreeMap, HashMap};

struct CompileShared<'a> {
    /// For the slots in which no macro varies, or whose source cannot be shared.
    plain: &'a CompileOnly<'a>,
    /// For each slot.
    builds: Vec<Option<SharedBuild<'a>>>,
}

pub(crate) fn run_trials(
    plain: &CompileOnly<'_>,
    trials: Vec<Trial>,
) -> Result<BTreeMap<Trial, CompiledPoint>> {
    let mut builds = Vec::new();
    for CompileSlot { build, space } in &plain.slots {
        let (first, swept) = (space.any_point(), space.swept_names());
        let shared = SharedBuild::new(build, &plain.compiler, &first, &swept, space.len());
        builds.push(Some(shared).filter(SharedBuild::has_namespaces));
    }
    let (backend, mut compiled) = (CompileShared { plain, builds }, BTreeMap::new());
    Session::new(plain.compiler.system, &backend).run(&mut All::new(trials), &mut compiled)?;
    Ok(compiled)
}

impl Backend for CompileShared<'_> {
    type Compiled = CompiledPoint;
    type Outcome = CompiledPoint;

    const MOST_IN_COMPILE: usize = shared::MOST_POINTS;
    const RUNS_POINTS: bool = false;

    fn batch_size(&self, threads: usize) -> usize {
        self.plain.batch_size(threads)
    }

    fn group(&self, slot: usize, points: Vec<usize>) -> Result<Vec<Vec<usize>>> {
        match &self.builds[slot] {
            Some(shared) => {
                shared.group(points, &|number| self.plain.slots[slot].space.point(number))
            }
            None => self.plain.group(slot, points),
        }
    }

    fn compile(&self, slot: usize, points: &[usize]) -> Result<Vec<CompiledPoint>> {
        let Some(shared) = &self.builds[slot] else { return self.plain.compile(slot, points) };
        let space = &self.plain.slots[slot].space;
        let values: Vec<_> = points.iter().map(|number| space.point(*number)).collect();
        let (mut compiled, mut left) = (HashMap::new(), Vec::new());
        for (number, result) in points.iter().zip(shared.compile(&values)?) {
            match result {
                Some(Compiled { mut outcomes, warning, .. }) => {
                    compiled
                        .insert(*number, CompiledPoint { kernels: outcomes.remove(0), warning });
                }
                None => left.push(*number),
            }
        }
        for group in self.plain.group(slot, left)? {
            compiled.extend(group.iter().copied().zip(self.plain.compile(slot, &group)?));
        }
        Ok(points.iter().filter_map(|number| compiled.remove(number)).collect())
    }

    fn measure(
        &self,
        slot: usize,
        batch: &[(usize, CompiledPoint)],
        recorder: &dyn Recorder<CompiledPoint>,
    ) -> Result<()> {
        self.plain.measure(slot, batch, recorder)
    }
}
