//! The questions about GPUs. They return data and print nothing.

pub(crate) mod catalog;
pub(crate) mod clusters;
pub(crate) mod failure;
pub(crate) mod inventory;
pub(crate) mod live;
pub(crate) mod place;
pub(crate) mod recorded;
pub(crate) mod select;
pub(crate) mod snapshot;
pub(crate) mod value;
pub(crate) mod views;

use crate::{Arch, ArchList, Code, DeviceId, Error, base::text, toolkit::Choice};
use std::{fmt::Debug, path::PathBuf, str::FromStr};

/// How to reach the GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Via {
    /// [`Nvcc`](Self::Nvcc), or [`Driver`](Self::Driver) if there is no working toolkit.
    #[default]
    Auto,
    /// The driver API, through a probe that nvcc compiles.
    Nvcc,
    /// The driver API, through the prebuilt probe.
    Driver,
    /// The runtime API. For the SM count this is the query that CUTLASS makes.
    Runtime,
    /// NVIDIA's management library, which ignores `CUDA_VISIBLE_DEVICES`.
    Nvml,
    /// Linux's sysfs, which needs no driver.
    Os,
}

/// Which end of the catalog's range to take, where an arch or a name leaves the SM count open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pick {
    /// The GPU with the fewest SMs.
    Min,
    /// The GPU with the most.
    Max,
}

fn one_of<T: Copy + Debug>(word: &str, all: &[T]) -> Result<T, Error> {
    let name = |one: &T| format!("{one:?}").to_lowercase();
    all.iter().copied().find(|one| name(one) == word).ok_or_else(|| {
        Error::new(Code::BadParam, format!("{word:?} is not a choice here"))
            .with_fix(format!("write one of {}", text::join(all.iter().map(name), ", ")))
    })
}

impl FromStr for Via {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        one_of(word, &[Self::Auto, Self::Nvcc, Self::Driver, Self::Runtime, Self::Nvml, Self::Os])
    }
}

impl FromStr for Pick {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        one_of(word, &[Self::Min, Self::Max])
    }
}

/// What the caller asked for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    pub device: Option<DeviceId>,
    pub arch: Option<Arch>,
    pub gpu: Option<String>,
    pub snapshot: Option<PathBuf>,
    pub pick: Option<Pick>,
    pub targets: Option<ArchList>,
    pub compile_only: bool,
    pub strict: bool,
    pub specific: bool,
    pub all_devices: bool,
    pub with_measurements: bool,
    pub jobs: Option<usize>,
    pub via: Via,
    pub refresh: bool,
    pub tools: Choice,
}
