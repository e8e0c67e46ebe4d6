//! The limits of a search, which `run` and `tune` share.

use super::options::given::seconds;
use cuprobe::Error;
use std::time::Duration;

#[derive(clap::Args)]
pub(super) struct SearchArgs {
    /// End after about this long, with the best so far
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    budget: Option<f64>,
    /// Search, and try at most this many points for each size and GPU
    #[arg(long, value_name = "N")]
    pub evaluations: Option<usize>,
    /// The same seed and times give the same search
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl SearchArgs {
    pub(super) fn budget(&self) -> Result<Option<Duration>, Error> {
        self.budget.map(|count| seconds("budget", count)).transpose()
    }
}
