//! Hands a sweep's runs to the caller, ranks them, and saves the best.

use super::options::{FinishedRun, RunOptions};
use crate::{
    Code, Warning,
    base::error::Result,
    probe::points,
    tune::{
        Trial,
        backend::TrialOutcome,
        best::Ranking,
        session::ResultSink,
        space::{Space, searchable::lattice::Lattice},
        store::{
            log::validity::{self, Current},
            tuned::{Key, Saver, Winner},
        },
        strategy::search::starts,
    },
};

use serde_json::Map;

pub(crate) type OnRun<'a> = &'a mut (dyn FnMut(FinishedRun) -> Result<()> + Send);

/// It keeps no run, so it does not grow with what they print.
pub(super) struct RunSink<'a> {
    on_run: OnRun<'a>,
    slots: usize,
    ranking: Option<Ranking>,
    /// How many trials are not finished.
    pub left: usize,
    /// Of the runs that have one.
    scores: Vec<(Trial, f64)>,
    has_runs: bool,
    has_failures: bool,
    /// Whether a point failed that may well be the best, as on a GPU that was full.
    has_unsettled: bool,
    /// The other trials.
    settled: Vec<Trial>,
    uses_gpu: bool,
}

impl ResultSink<TrialOutcome> for RunSink<'_> {
    fn add(&mut self, trial: Trial, outcome: TrialOutcome, is_from_log: bool) -> Result<()> {
        self.left -= 1;
        let is_final = !matches!(&outcome, TrialOutcome::Ran(measured) if !measured.is_final);
        if is_final && !outcome.run().is_some_and(|run| validity::is_unsettled(run, self.uses_gpu))
        {
            self.settled.push(trial);
        } else {
            self.has_unsettled = true;
        }
        let Some(run) = outcome.into_run() else { return Ok(()) };
        let position = trial.position(self.slots);
        self.has_runs = true;
        self.has_failures |= run.error.is_some();
        if let Some(ranking) = &mut self.ranking {
            ranking.add(trial.slot, position, &run);
            self.scores.extend(ranking.objective.score(&run).map(|score| (trial, score)));
        }
        (self.on_run)(FinishedRun { position, is_from_log, run })
    }

    fn score(&self, outcome: &TrialOutcome) -> Option<f64> {
        self.ranking.as_ref()?.objective.score(outcome.run()?)
    }

    fn has_best(&self) -> bool {
        self.ranking.is_none() || !self.scores.is_empty()
    }
}

impl<'a> RunSink<'a> {
    pub(super) fn new(
        on_run: OnRun<'a>,
        options: &RunOptions,
        slots: usize,
        trials: usize,
        uses_gpu: bool,
    ) -> Self {
        let ranking = options.objective().map(Ranking::new);
        Self {
            on_run,
            slots,
            ranking,
            left: trials,
            scores: Vec::new(),
            has_runs: false,
            has_failures: false,
            has_unsettled: false,
            settled: Vec::new(),
            uses_gpu,
        }
    }

    /// The position of the best run so far.
    pub(super) fn best(&self) -> Option<usize> {
        Some(self.ranking.as_ref()?.best()?.position)
    }

    pub(super) fn points_left_warning(&self, options: &RunOptions) -> Option<Warning> {
        if self.left == 0 || options.evaluations.is_some() {
            return None;
        }
        let message = format!("{} points are left", self.left);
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

    /// Saves the best point of each model of GPU.
    pub(super) fn save(
        &self,
        saver: &Saver,
        space: &Space<'_>,
        lattices: &[Lattice<'_>],
        current: &Current<'_>,
    ) -> Result<Vec<Warning>> {
        let (Some(ranking), mut warnings) = (&self.ranking, Vec::new()) else {
            return Ok(Vec::new());
        };
        for setup in current.setups {
            let best = ranking.best_among(|slot| current.setups[slot].gpu == setup.gpu);
            let (Some(gpu), Some(best)) = (&setup.gpu, best) else {
                return Err(ranking.never_reported().about("nothing was saved").with_exit_code(1));
            };
            let trial =
                Trial { slot: best.position % self.slots, point: best.position / self.slots };
            let inputs = (current.inputs_of)(trial)?.pop().unwrap_or_default();
            // Some of those headers are digested only now.
            current.sources.check_headers()?;
            let scored = self.scores.iter().filter(|(own, _)| own.slot == trial.slot);
            let scored = scored.map(|(own, score)| (own.point, *score)).collect();
            let starts = starts::distinct(&lattices[trial.slot], trial.point, scored);
            warnings.extend(saver.save(&Winner {
                key: Key { kernel: best.kernel.as_deref(), gpu, size: &Map::new() },
                objective: &ranking.objective,
                value: best.value.clone(),
                point: &space.point(trial.point),
                starts: &starts[1..],
                launch: None,
                headers: &inputs.own_headers,
                toolkit: Some(&setup.toolkit),
                has_points_left: self.left > 0,
                has_unsettled: self.has_unsettled,
                is_settled: &|params| {
                    let mut own = self.settled.iter().filter(|own| own.slot == trial.slot);
                    own.any(|own| points::as_map(&space.point(own.point)) == *params)
                },
            })?);
        }
        Ok(warnings)
    }
}
