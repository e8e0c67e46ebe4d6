//! Each command's choice of space, strategy, back end and store.

#[cfg(feature = "full")]
mod choice;
pub(crate) mod kernel;
pub(crate) mod run;
#[cfg(feature = "full")]
pub(crate) mod run_with;
#[cfg(feature = "full")]
pub(crate) mod tune;
