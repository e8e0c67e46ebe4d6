//! The targets and constants of a build.

pub(crate) mod config;
pub(crate) mod devices;
pub(crate) mod emit;
pub(crate) mod torch;
pub(crate) mod tuned;
pub(crate) mod wanted;
