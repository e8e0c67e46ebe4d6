//! Sweeps with options.

use crate::{
    Cuprobe, FinishedRun, Probe, RunOptions, Sweep, SweepSummary,
    base::error::Result,
    tasks::sweep::sweeper::{self, SweepRequest},
};
use std::collections::BTreeMap;

/// Sweeps with options, which need the feature `full`.
impl Cuprobe {
    /// Like [`run`](Self::run), with variants, constraints, a log or a best point to save.
    ///
    /// # Errors
    ///
    /// Those of [`run`](Self::run); `bad-log` or `bad-tuned` for a file that is not this sweep's;
    /// `write-failed`; `compile-failed` or `probe-failed` if a probe does not get as far as its
    /// variants. To keep the runs that came before an error, use [`run_each`](Self::run_each).
    pub fn run_with(&self, probe: &Probe, options: &RunOptions) -> Result<Sweep> {
        let mut runs = BTreeMap::new();
        let SweepSummary { best, left, error, warnings } =
            self.run_each(probe, options, |finished| {
                runs.insert(finished.position, finished.run);
                Ok(())
            });
        if let Some(error) = error {
            return Err(error.with_warnings(warnings));
        }
        let best = best.map(|position| runs.range(..position).count());
        Ok(Sweep { runs: runs.into_values().collect(), best, left, warnings })
    }

    /// Like [`run_with`](Self::run_with), but hands each run to `on_run` as it finishes, and keeps
    /// none. An error, even one of `on_run`, ends the sweep and is in the summary.
    ///
    /// ```no_run
    /// # use cuprobe::{Cuprobe, Probe, RunOptions};
    /// let probe = Probe::file("saxpy.cu").sweep("BLOCK", [64, 128, 256]);
    /// let summary = Cuprobe::new().run_each(&probe, &RunOptions::default(), |finished| {
    ///     println!("{:?}: {:?}", finished.run.params, finished.run.values);
    ///     Ok(())
    /// });
    /// if let Some(error) = summary.error {
    ///     eprintln!("{error}\n{} runs are left", summary.left);
    /// }
    /// ```
    pub fn run_each(
        &self,
        probe: &Probe,
        options: &RunOptions,
        mut on_run: impl FnMut(FinishedRun) -> Result<()> + Send,
    ) -> SweepSummary {
        let request = SweepRequest {
            probe,
            options,
            placement: self.placement(),
            deadline: self.run_deadline(),
        };
        let cuprobe = if options.kernel.is_some() { &self.with_usual_deadlines() } else { self };
        let mut summary = SweepSummary::default();
        let ending = cuprobe.ask(|system| {
            sweeper::run(system, &self.query(system)?, &request, &mut on_run, &mut summary)?;
            Ok(system.take_warnings())
        });
        match ending {
            Ok(warnings) => SweepSummary { warnings, ..summary },
            Err(error) => {
                SweepSummary { warnings: error.warnings().to_vec(), error: Some(error), ..summary }
            }
        }
    }
}
