//! Which GPUs there are: live, from the catalog or from a snapshot.

pub(crate) mod catalog;
pub(crate) mod clusters;
pub(crate) mod failure;
pub(crate) mod inventory;
pub(crate) mod live;
pub(crate) mod recording;
pub(crate) mod select;
pub(crate) mod slot;
pub(crate) mod snapshot;
pub(crate) mod value;
pub(crate) mod views;

use crate::{
    Code, Device, Error,
    base::{error::Result, text},
    host::system::System,
    toolkit::Choice,
};
use recording::Recording;
use select::Selector;
use std::{fmt::Debug, str::FromStr};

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

/// The variant whose name, in lower case, is `word`.
fn one_of<T: Copy + Debug>(word: &str, all: &[T]) -> Result<T, Error> {
    let name = |one: &T| format!("{one:?}").to_lowercase();
    all.iter().copied().find(|one| name(one) == word).ok_or_else(|| {
        Error::new(Code::BadParam, format!("{word:?} is not a choice here"))
            .with_fix(format!("write one of {}", text::join(all.iter().map(name), ", ")))
    })
}

impl Via {
    /// Whether this view is CUDA's own, with its ordinals and attributes.
    pub(crate) fn uses_cuda(self) -> bool {
        !matches!(self, Self::Nvml | Self::Os)
    }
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

/// How to reach the real GPUs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Access {
    pub via: Via,
    /// Whether cached results are ignored.
    pub refresh: bool,
    /// The toolkit that compiles the probes.
    pub tools: Choice,
}

impl Access {
    pub(crate) fn through(&self, via: Via) -> Self {
        Self { via, ..self.clone() }
    }
}

/// The GPUs that a question is about.
pub(crate) struct Query<'a> {
    /// The catalog name or snapshot that takes the place of the real GPUs.
    pub recording: Option<Recording>,
    pub selector: Selector,
    pub access: &'a Access,
}

impl Query<'_> {
    /// The GPUs that `selector` picks, recorded or real, with their static facts; never none.
    pub(crate) fn devices(&self, system: &System, selector: &Selector) -> Result<Vec<Device>> {
        match &self.recording {
            Some(recording) => Ok(recording.inventory(system, selector)?.devices),
            None => inventory::static_devices(system, self.access, selector),
        }
    }
}
