//! Runs each point of a sweep as a program of its own.

use super::{Backend, Recorder, TrialOutcome, runner::Runner};
use crate::{
    Warning,
    base::error::Result,
    compile::{self, Outcome, tracker::JobInputs},
    gpus::slot::{self, DeviceSlot},
    tune::{Trial, space::Space},
};
use std::sync::{Arc, OnceLock};

pub(crate) struct Programs<'a> {
    runner: Runner<'a>,
    space: &'a Space<'a>,
    slots: &'a [DeviceSlot],
    first_warning: OnceLock<Warning>,
}

impl<'a> Programs<'a> {
    pub(crate) fn new(runner: Runner<'a>, space: &'a Space<'a>, slots: &'a [DeviceSlot]) -> Self {
        Self { runner, space, slots, first_warning: OnceLock::new() }
    }
}

impl Backend for Programs<'_> {
    type Compiled = Outcome;
    type Outcome = TrialOutcome;

    fn batch_size(&self, threads: usize) -> usize {
        32 * threads
    }

    fn prepare(&self) -> Result<()> {
        if self.runner.unit.mentions_cuda() && !self.runner.is_compile_only {
            slot::check_without_gpu(self.runner.compiler.system, self.slots)?;
        }
        Ok(())
    }

    fn compile(&self, slot: usize, points: &[usize]) -> Result<Vec<Outcome>> {
        let build = |point: &usize| self.runner.build(&self.space.point(*point), &self.slots[slot]);
        points.iter().map(build).collect()
    }

    fn measure(
        &self,
        slot: usize,
        batch: &[(usize, Outcome)],
        recorder: &dyn Recorder<TrialOutcome>,
    ) -> Result<()> {
        for (point, program) in batch.iter().take_while(|_| recorder.has_time()) {
            if let Outcome::Built(built) = program
                && let Some(warning) = compile::probe::warning(&built.diagnostics)
            {
                self.first_warning.get_or_init(|| warning);
            }
            let measured =
                self.runner.run(&self.space.point(*point), &self.slots[slot], program, &[])?;
            recorder.record(Trial { slot, point: *point }, measured.into())?;
        }
        Ok(())
    }

    fn inputs(&self, trial: Trial) -> Result<Vec<Arc<JobInputs>>> {
        Ok(vec![self.runner.inputs(&self.space.point(trial.point), &self.slots[trial.slot])?])
    }

    fn warnings(&self) -> Vec<Warning> {
        self.first_warning.get().into_iter().cloned().collect()
    }
}
