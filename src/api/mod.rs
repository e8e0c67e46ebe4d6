//! The library's front end: [`Cuprobe`](crate::Cuprobe), its options and its questions.

#[cfg(feature = "full")]
mod full;
pub(crate) mod hardware_info;
pub(crate) mod options;
pub(crate) mod questions;

// `kernel` is the one question that has a lean form, for sources alone.
#[cfg(feature = "full")]
pub(crate) use crate::tasks::kernel;
#[cfg(not(feature = "full"))]
pub(crate) use crate::tune::commands::kernel;
