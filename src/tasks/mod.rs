//! One folder for each question that users ask. They return data and print nothing.

#[cfg(feature = "full")]
pub(crate) mod doctor;
#[cfg(feature = "full")]
pub(crate) mod explain;
pub(crate) mod features;
#[cfg(feature = "full")]
pub(crate) mod inspect;
#[cfg(feature = "full")]
pub(crate) mod install;
pub(crate) mod kernel;
#[cfg(feature = "full")]
pub(crate) mod measure;
pub(crate) mod sweep;
