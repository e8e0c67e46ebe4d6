//! What running a probe gives.

use super::best::{Objective, Ranking};
use crate::{
    Arch, Code, Error, Warning,
    base::{
        error::Result,
        json::{from_object, to_object},
        text,
    },
};
use serde_core::de::DeserializeOwned;
use serde_json::{Map, Value};

/// A probe's runs, in the order of its points and, within a point, of the GPUs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sweep {
    /// One for each point and GPU, whether or not it failed.
    pub runs: Vec<Run>,
    /// The index of the run that the option `min` or `max` found.
    pub best: Option<usize>,
    /// How many runs a budget has left undone.
    pub left: usize,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

to_object!(Sweep { runs, best, left, warnings });

/// A probe at one point, on one GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The parameters, defaults included.
    pub params: Map<String, Value>,
    /// Its values. If it failed, only those that it had reported through `cuprobe.cuh`.
    pub values: Map<String, Value>,
    /// What it printed, without the records of `cuprobe.cuh`.
    pub stdout: String,
    /// What it wrote to stderr.
    pub stderr: String,
    /// Why it failed, if it did.
    pub error: Option<Error>,
    /// What it was built for.
    pub arch: Arch,
    /// CUDA's number for the GPU, if it had one.
    pub ordinal: Option<u32>,
    /// For a variant, figures such as `registers` and `occupancy`, named as `kernel` names them.
    pub kernel: Option<Map<String, Value>>,
}

to_object!(Run { params, values, stdout, stderr, error, arch, ordinal, kernel });
from_object!(Run, or_none { params, values, stdout, stderr, error, arch, ordinal, kernel });

/// The source that nvcc would be given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rendered {
    /// Macros, then the probe's own text.
    pub source: String,
    /// The same as the compiler gets it, which differs only if the file is not in UTF-8.
    pub bytes: Vec<u8>,
    /// The parameters, defaults included.
    pub params: Map<String, Value>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

to_object!(Rendered { source, params, warnings } skip { bytes });

impl Run {
    /// A run that has yet to give anything.
    pub(super) fn new(params: Map<String, Value>, arch: Arch, ordinal: Option<u32>) -> Self {
        let (stdout, stderr) = (String::new(), String::new());
        Self {
            params,
            values: Map::new(),
            stdout,
            stderr,
            error: None,
            arch,
            ordinal,
            kernel: None,
        }
    }

    /// The values as the caller's own type, or the run's error. A lone value also reads as itself:
    /// a program that prints `132` gives a `u32`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        let read = T::deserialize(&self.values);
        if read.is_err()
            && let [lone] = self.values.values().collect::<Vec<_>>()[..]
            && let Ok(value) = T::deserialize(lone)
        {
            return Ok(value);
        }
        read.map_err(|cause| {
            Error::new(Code::BadOutput, format!("the probe's values do not fit the type: {cause}"))
                .with_evidence(text::excerpt(&Value::from(self.values.clone()).to_string()))
                .with_fix("have the probe report each field of the type")
        })
    }
}

impl Sweep {
    /// The first run with the lowest value of this name.
    pub fn min(&self, name: &str) -> Result<&Run> {
        self.best_by(Objective::min(name))
    }

    /// The first run with the highest value of this name.
    pub fn max(&self, name: &str) -> Result<&Run> {
        self.best_by(Objective::max(name))
    }

    fn best_by(&self, objective: Objective) -> Result<&Run> {
        let mut ranking = Ranking::new(objective);
        for (position, run) in self.runs.iter().enumerate() {
            ranking.add(0, position, run);
        }
        let best = ranking.best().ok_or_else(|| ranking.never_reported())?;
        Ok(&self.runs[best.position])
    }
}
