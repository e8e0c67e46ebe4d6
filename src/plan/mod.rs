//! The targets and constants of a build.

pub(crate) mod config;
pub(crate) mod emit;
pub(crate) mod wanted;
