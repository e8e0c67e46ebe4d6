//! Reads the GPU code in built files: cubins, fatbins, and the programs and archives that hold them.
//!
//! `walk` finds files in directories and archives. `file` gives each one's *modules*: a module is
//! one fatbin, from which the driver picks one *image*. Nothing that is read is run or loaded.

pub(crate) mod cubin;
pub(crate) mod cubin_kernels;
mod fatbin;
pub(crate) mod file;
mod format;
pub(crate) mod image;
pub(crate) mod links;
mod object_file;
pub(crate) mod ptx_file;
mod sections;
mod span;
pub(crate) mod walk;
