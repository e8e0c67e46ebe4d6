//! Hands a sweep's runs to the caller, ranks them, and saves the best.

use super::options::{FinishedRun, RunOptions};
use crate::{
    Code, Warning,
    base::error::Result,
    tune::{
        Trial,
        backend::TrialOutcome,
        best::Ranking,
        session::ResultSink,
        space::Space,
        store::{log::setup::Setup, tuned::Saver},
    },
};

pub(crate) type OnRun<'a> = &'a mut (dyn FnMut(FinishedRun) -> Result<()> + Send);

/// It keeps no run, so it does not grow with what they print.
pub(super) struct RunSink<'a> {
    on_run: OnRun<'a>,
    slots: usize,
    ranking: Option<Ranking>,
    /// How many trials are not finished.
    pub left: usize,
    has_runs: bool,
    has_failures: bool,
}

impl ResultSink<TrialOutcome> for RunSink<'_> {
    fn add(&mut self, trial: Trial, outcome: TrialOutcome, is_from_log: bool) -> Result<()> {
        self.left -= 1;
        let Some(run) = outcome.into_run() else { return Ok(()) };
        let position = trial.position(self.slots);
        self.has_runs = true;
        self.has_failures |= run.error.is_some();
        if let Some(ranking) = &mut self.ranking {
            ranking.add(trial.slot, position, &run);
        }
        (self.on_run)(FinishedRun { position, is_from_log, run })
    }

    fn score(&self, outcome: &TrialOutcome) -> Option<f64> {
        self.ranking.as_ref()?.objective.score(outcome.run()?)
    }
}

impl<'a> RunSink<'a> {
    pub(super) fn new(
        on_run: OnRun<'a>,
        options: &RunOptions,
        slots: usize,
        trials: usize,
    ) -> Self {
        let ranking = options.objective().map(Ranking::new);
        Self { on_run, slots, ranking, left: trials, has_runs: false, has_failures: false }
    }

    /// The position of the best run so far.
    pub(super) fn best(&self) -> Option<usize> {
        Some(self.ranking.as_ref()?.best()?.position)
    }

    pub(super) fn points_left_warning(&self, options: &RunOptions) -> Option<Warning> {
        if self.left == 0 {
            return None;
        }
        let mut message = format!("{} points are left", self.left);
        if options.save.is_some() {
            message += ", so --save records only the best of the others";
        }
        let fix = if options.log.is_some() {
            "run the same command again, on the GPU"
        } else {
            "with --log, the next sweep would run only those"
        };
        Some(Warning::new(Code::PointsLeft, message, fix))
    }

    /// Fails if every run succeeded and none has the value to rank by, whose name must be wrong.
    pub(super) fn check_objective(&self) -> Result<()> {
        match &self.ranking {
            Some(ranking) if ranking.best().is_none() && self.has_runs && !self.has_failures => {
                Err(ranking.never_reported())
            }
            _ => Ok(()),
        }
    }

    /// Saves the best point of each model of GPU. `setups` has one entry for each slot.
    pub(super) fn save(&self, saver: &Saver, space: &Space<'_>, setups: &[Setup]) -> Result<()> {
        let Some(ranking) = &self.ranking else { return Ok(()) };
        for Setup { gpu, toolkit, .. } in setups {
            let best = ranking.best_among(|slot| setups[slot].gpu == *gpu);
            let (Some(model), Some(best)) = (gpu, best) else {
                return Err(ranking.never_reported().about("nothing was saved").with_exit_code(1));
            };
            let point = space.point(best.position / self.slots);
            saver.save(model, &ranking.objective, best, &point, toolkit)?;
        }
        Ok(())
    }
}
