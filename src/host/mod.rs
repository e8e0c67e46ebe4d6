//! This computer: variables, files, children, the cache and threads.

pub(crate) mod cache;
pub(crate) mod cancel;
pub(crate) mod env;
pub(crate) mod reporter;
pub(crate) mod resource;
pub(crate) mod stopwatch;

pub(crate) mod files;
pub(crate) mod parallel;
pub(crate) mod platform;
pub(crate) mod process;
pub(crate) mod scratch;
pub(crate) mod secrets;
pub(crate) mod system;
