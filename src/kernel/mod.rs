//! Finds out what the kernels of a source need, with no GPU, and works out their launches.
//!
//! A `source` is compiled for each of its `targets` by a `build`, which gives [`Finding`]s. `answer`
//! makes rows of those. `tune` decides which points are compiled, and when.

pub(crate) mod answer;
pub(crate) mod build;
pub(crate) mod compile;
mod expressions;
mod instantiate;
pub(crate) mod names;
pub(crate) mod report;
pub(crate) mod request;
pub(crate) mod row;
pub(crate) mod shape;
#[cfg(feature = "full")]
pub(crate) mod shared;
pub(crate) mod source;
pub(crate) mod targets;
#[cfg(feature = "full")]
mod tile;

use crate::{Arch, base::error::Result, binary::resources::Resources};
use serde_json::{Map, Value};
use std::sync::Arc;
use targets::KernelTarget;

/// What a file gives at one point, for one target.
pub(crate) struct Finding {
    /// The position of the file that the caller named.
    pub input: usize,
    pub file: String,
    pub target: Arc<KernelTarget>,
    /// What the code is for, which can differ from the target's arch.
    pub arch: Arch,
    pub params: Map<String, Value>,
    pub outcome: Result<Vec<Resources>>,
}

impl Finding {
    pub(crate) fn is_empty(&self) -> bool {
        self.outcome.as_ref().is_ok_and(Vec::is_empty)
    }
}
