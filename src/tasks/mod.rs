//! The larger questions, which build scripts do not ask. They return data and print nothing.

pub(crate) mod cached_compile;
pub(crate) mod doctor;
pub(crate) mod explain;
pub(crate) mod inspect;
pub(crate) mod install;
pub(crate) mod kernel;
pub(crate) mod measure;
