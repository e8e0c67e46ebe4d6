//! Reads what was built: PTX, the compiler's reports, and GPU code inside other files.
//!
//! `walk` finds files in directories and archives. `file` gives each one's *modules*: a module is
//! one fatbin, from which the driver picks one *image*. Nothing that is read is run or loaded.

pub(crate) mod name;
#[cfg(feature = "full")]
pub(crate) mod parameter;
pub(crate) mod ptx;
mod ptx_tokens;
pub(crate) mod resources;

#[cfg(feature = "full")]
pub(crate) mod cubin;
#[cfg(feature = "full")]
pub(crate) mod cubin_kernels;
#[cfg(feature = "full")]
mod fatbin;
#[cfg(feature = "full")]
pub(crate) mod file;
#[cfg(feature = "full")]
mod format;
#[cfg(feature = "full")]
pub(crate) mod image;
#[cfg(feature = "full")]
mod object_file;
#[cfg(feature = "full")]
pub(crate) mod ptx_file;
#[cfg(feature = "full")]
pub(crate) mod short_name;
#[cfg(feature = "full")]
mod span;
#[cfg(feature = "full")]
pub(crate) mod walk;
