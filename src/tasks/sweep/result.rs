//! What running a probe gives.

use crate::{
    Arch, Code, Error, Warning,
    base::{error::Result, text},
};
use serde_core::de::DeserializeOwned;
use serde_json::{Map, Value};

/// A probe's runs, in the order of its points and, within a point, of the GPUs.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Sweep {
    /// One for each point and GPU, whether or not it failed.
    pub runs: Vec<Run>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

/// A probe at one point, on one GPU.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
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
}

/// The source that nvcc would be given.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Rendered {
    /// Macros, then the probe's own text.
    pub source: String,
    /// The same as the compiler gets it, which differs only if the file is not in UTF-8.
    #[cfg_attr(feature = "full", serde(skip))]
    pub bytes: Vec<u8>,
    /// The parameters, defaults included.
    pub params: Map<String, Value>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

impl Run {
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
        self.extreme(name, 1.0)
    }

    /// The first run with the highest value of this name.
    pub fn max(&self, name: &str) -> Result<&Run> {
        self.extreme(name, -1.0)
    }

    fn extreme(&self, name: &str, sign: f64) -> Result<&Run> {
        let sound = self.runs.iter().filter(|run| run.error.is_none());
        let scored = sound.filter_map(|run| Some((sign * run.values.get(name)?.as_f64()?, run)));
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, run)| run).ok_or_else(|| {
            let names = self.runs.iter().flat_map(|run| run.values.keys()).map(String::as_str);
            Error::new(Code::BadParam, format!("no run reported a number named {name:?}"))
                .with_fix(text::suggest(name, names, "name one of the probe's values"))
        })
    }
}
