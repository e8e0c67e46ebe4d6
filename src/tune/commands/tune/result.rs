//! What `tune` is asked besides its spec, and what it answers.

use super::page;
use crate::{
    Arch, Code, Error, Shard, Warning,
    base::error::Result,
    host::files,
    tune::{commands::choice, strategy::search::Limits},
};
use serde::Serialize;
use serde_json::{Map, Value};
use std::{fmt, path::PathBuf, time::Duration};

/// Which of a spec's points to try, and what to keep of them. Set the fields that apply; each is
/// the option of `cuprobe tune` with the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TuneOptions {
    /// A file to which each finished point is added. Those that it has are not run again.
    pub log: Option<PathBuf>,
    /// Only this share of the points.
    pub shard: Option<Shard>,
    /// Search, and end after about this long, with all sizes and their finalists.
    pub budget: Option<Duration>,
    /// Search, with this many points for each size and model of GPU.
    pub evaluations: Option<usize>,
    /// Of the search.
    pub seed: u64,
    /// A tuned file, in which each winner is recorded. The search starts from what it holds.
    pub save: Option<PathBuf>,
    /// A file for a report, as [`Tuning::to_html`] gives it.
    pub html: Option<PathBuf>,
}

impl TuneOptions {
    /// Refuses options that contradict each other.
    pub(super) fn check(&self, is_compile_only: bool) -> Result<()> {
        choice::check_evaluations(self.evaluations)?;
        let files: Vec<_> = [&self.log, &self.save, &self.html].into_iter().flatten().collect();
        let has_twin = |at: usize| files[..at].iter().any(|it| files::is_same(it, files[at]));
        let (message, fix) = if is_compile_only && !files.is_empty() {
            ("--compile-only has no results for --log, --save or --html", "leave out one of them")
        } else if self.save.is_some() && self.shard.is_some() {
            (
                "--save would record the best of one shard",
                "give each shard a --log, join them, and save from that log",
            )
        } else if (0..files.len()).any(has_twin) {
            ("two of --log, --save and --html name the same file", "give each a file of its own")
        } else {
            return self.html.as_deref().map_or(Ok(()), page::check_file);
        };
        Err(Error::new(Code::BadParam, message).with_fix(fix))
    }

    pub(super) fn limits(&self) -> Limits {
        Limits { evaluations: self.evaluations, has_budget: self.budget.is_some(), seed: self.seed }
    }
}

/// What tuning a kernel gave.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Tuning {
    /// One for each size and, within a size, for each model of GPU.
    pub results: Vec<TuneResult>,
    /// What stopped the tuning. Only [`tune_each`](crate::Cuprobe::tune_each) leaves one here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

impl Tuning {
    /// Whether nothing failed: no point, and no search for a winner. Otherwise the command exits with 1.
    pub fn passes(&self) -> bool {
        let passes = |result: &TuneResult| {
            result.error.is_none() && result.runs.iter().all(|run| run.error.is_none())
        };
        self.error.is_none() && self.results.iter().all(passes)
    }
}

/// One size on one model of GPU.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TuneResult {
    /// The size, by name.
    pub size: Map<String, Value>,
    /// The GPU's name.
    pub gpu: Option<String>,
    /// What the variants were built for.
    pub arch: Option<Arch>,
    /// How many points passed the conditions before any compile. `None` if they were not counted:
    /// the budget was spent, or a condition depends on over a million combinations.
    pub points: Option<usize>,
    /// How many were neither tried nor ruled out.
    pub left: usize,
    /// In the order tried. A point that a condition ruled out by its kernel's figures has none.
    pub runs: Vec<TuneRun>,
    /// The fastest variant that is right.
    pub best: Option<Finalist>,
    /// The others that cannot be told from it, fastest first.
    pub ties: Vec<Finalist>,
    /// Why there is no winner, although variants were to be run.
    pub error: Option<Error>,
}

/// One point at one size.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TuneRun {
    /// The parameters, defaults included.
    pub params: Map<String, Value>,
    /// The time of a launch; `None` if it failed or was only compiled.
    pub ms: Option<f64>,
    /// Why it failed, if it did.
    pub error: Option<Error>,
    /// Figures such as `registers` and `occupancy`, named as `kernel` names them.
    pub kernel: Option<Map<String, Value>>,
}

/// A variant that is right, and among the fastest.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finalist {
    /// The parameters, defaults included.
    pub params: Map<String, Value>,
    /// The time of a launch: the mean of the middle half of its launches.
    pub ms: f64,
    /// The width of that half, as a share of `ms`.
    pub spread: Option<f64>,
    /// Its blocks in x, y and z.
    pub grid: Option<[u64; 3]>,
    /// Its threads in x, y and z.
    pub block: Option<[u64; 3]>,
    /// Its blocks per cluster, if it has clusters.
    pub cluster: Option<[u64; 3]>,
    /// Shared memory that its launch asks for.
    pub dynamic_smem_bytes: Option<u64>,
    /// How its output is known to be right.
    pub checked_by: Option<CheckedBy>,
    /// Its rate, if the spec has `flops`.
    pub gflop_per_s: Option<f64>,
    /// What the GPU can do at its highest clock, with the kind of arithmetic that the kernel has.
    pub peak_gflop_per_s: Option<f64>,
    /// Its rate, if the spec has `bytes`.
    pub gb_per_s: Option<f64>,
    /// The bandwidth of the GPU's memory.
    pub peak_gb_per_s: Option<f64>,
}

/// What the variants' outputs were held against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CheckedBy {
    /// The outputs that the spec expects.
    Expect,
    /// The output of the spec's reference kernel.
    Reference,
    /// The output that most variants give.
    Agreement,
}

impl fmt::Display for CheckedBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A run, as [`tune_each`](crate::Cuprobe::tune_each) hands it over.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TuneProgress<'a> {
    /// Its size.
    pub size: &'a Map<String, Value>,
    /// Whether an earlier tuning ran it, and it was read from the log.
    pub is_from_log: bool,
    /// The run. It may yet turn out to disagree with most others.
    pub run: &'a TuneRun,
}
