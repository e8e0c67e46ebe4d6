//! The only way to compile: a [`Job`] goes to a [`Compiler`], which gives an [`Outcome`].
//!
//! A `Workspace` lays the job out in a temporary directory. To use the cache, the compiler reads
//! nvcc's plan (`dryrun`), and asks the preprocessor and the linker what they would read now
//! (`inputs`). After a failure, `diagnose` finds out whether the toolkit is at fault.
//! `in_place` also says what a project's file read, and `tracker` what a sweep's compiles did.
//! `movable` keeps a project's directories out of its keys. `built_in`, `probe` and `test_kernel`
//! make cuprobe's own jobs.

pub(crate) mod built_in;
mod compiler;
pub(crate) mod diagnose;
pub(crate) mod dryrun;
mod entry;
mod hiding;
#[cfg(feature = "full")]
pub(crate) mod in_parts;
mod in_place;
mod inputs;
mod job;
mod movable;
mod preprocessed;
pub(crate) mod probe;
pub(crate) mod specific;
#[cfg(feature = "full")]
pub(crate) mod test_kernel;
pub(crate) mod tracker;
mod workspace;

pub(crate) use compiler::Compiler;
pub(crate) use job::{Author, Built, InputFile, Job, Outcome, Product, Rejection};
pub(crate) use movable::MovableDirs;
