//! What a sweep can be asked, and what it gives while it runs.

use crate::{
    Code, Error, Run, Shard, Warning,
    base::error::Result,
    host::files,
    tune::{best::Objective, commands::choice},
};
use std::{path::PathBuf, time::Duration};

/// Which of a probe's points to run, and what to keep of them. Set the fields that apply; each is
/// the option of `cuprobe run` with the same name.
///
/// ```no_run
/// # use cuprobe::{Cuprobe, Probe, RunOptions};
/// let probe = Probe::file("bench.cu").sweep("ROWS", [2, 4, 8]);
/// let mut options = RunOptions::default();
/// options.kernel = Some("matmul.cu".into());
/// options.r#where = vec!["spill_bytes == 0".into()];
/// options.min = Some("ms".into());
/// options.save = Some("tuned.json".into());
/// let sweep = Cuprobe::new().run_with(&probe, &options)?;
/// # Ok::<(), cuprobe::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunOptions {
    /// A file whose kernel is compiled at each point, for the probe's `each_variant`.
    pub kernel: Option<PathBuf>,
    /// Instances of that file's templates, such as `gemm<BM, BN>`. They are then its only kernels.
    pub instantiate: Vec<String>,
    /// Conditions, as C expressions. A point that fails one is left out.
    pub r#where: Vec<String>,
    /// A file of points: CSV with a header, or JSON Lines. The probe's sweeps multiply them.
    pub points: Option<PathBuf>,
    /// A file to which each finished point is added. Those that it has are not run again.
    pub log: Option<PathBuf>,
    /// Only this share of the points.
    pub shard: Option<Shard>,
    /// It ends after about this long. With `min` or `max`, the points are then searched.
    pub budget: Option<Duration>,
    /// Search for the best, with this many points on each GPU.
    pub evaluations: Option<usize>,
    /// Of the search.
    pub seed: u64,
    /// The best run is the one with the lowest value of this name.
    pub min: Option<String>,
    /// The best run is the one with the highest value of this name.
    pub max: Option<String>,
    /// A tuned file, in which each GPU's best point is recorded. Other GPUs' entries stay, and
    /// so does a better point if the sweep is cut short.
    pub save: Option<PathBuf>,
}

impl RunOptions {
    /// Refuses options that contradict each other.
    pub(super) fn check(&self, is_compile_only: bool) -> Result<()> {
        choice::check_evaluations(self.evaluations)?;
        let (has_min, has_max, saves) =
            (self.min.is_some(), self.max.is_some(), self.save.is_some());
        let (message, fix) = if has_min && has_max {
            ("--min and --max exclude each other", "give one of them")
        } else if is_compile_only && (has_min || has_max || self.log.is_some()) {
            ("--compile-only has no results for --min, --max or --log", "leave out one of them")
        } else if !self.instantiate.is_empty() && self.kernel.is_none() {
            ("--instantiate needs a file of kernels", "name it with --kernel")
        } else if saves && !has_min && !has_max {
            ("--save needs to know which point is the best", "add --min NAME or --max NAME")
        } else if self.evaluations.is_some() && !has_min && !has_max {
            ("--evaluations needs to know what to search for", "add --min NAME or --max NAME")
        } else if saves && self.shard.is_some() {
            (
                "--save would record the best of one shard",
                "give each shard a --log, join them, and save from that log",
            )
        } else if self
            .save
            .as_ref()
            .zip(self.log.as_ref())
            .is_some_and(|(save, log)| files::is_same(save, log))
        {
            ("--save and --log name the same file", "give each a file of its own")
        } else {
            return Ok(());
        };
        Err(Error::new(Code::BadParam, message).with_fix(fix))
    }

    pub(super) fn objective(&self) -> Option<Objective> {
        let min = self.min.as_deref().map(Objective::min);
        min.or(self.max.as_deref().map(Objective::max))
    }
}

/// A run, as [`run_each`](crate::Cuprobe::run_each) hands it over.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FinishedRun {
    /// Sorts the runs by point and then by GPU. Not every position has a run.
    pub position: usize,
    /// Whether an earlier sweep ran it, and it was read from the log.
    pub is_from_log: bool,
    /// The run.
    pub run: Run,
}

/// How a sweep ended.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[must_use = "it holds the error, if there was one"]
#[non_exhaustive]
pub struct SweepSummary {
    /// The [position](FinishedRun::position) of the run that `min` or `max` found.
    pub best: Option<usize>,
    /// How many points were neither run nor ruled out, because of a limit or of the error.
    pub left: usize,
    /// What stopped the sweep, or kept it from naming or saving the best. The runs still hold.
    pub error: Option<Error>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}
