//! The library's front end: [`Cuprobe`](crate::Cuprobe), its options and its questions.

pub(crate) mod hardware_info;
pub(crate) mod options;
pub(crate) mod questions;
#[cfg(feature = "full")]
mod sweeps;
