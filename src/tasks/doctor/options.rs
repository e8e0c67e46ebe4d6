//! What the doctor is asked to prove, beyond the toolchain itself.

use std::path::PathBuf;

/// What [`Cuprobe::doctor_with`](crate::Cuprobe::doctor_with) builds besides its own programs.
///
/// ```no_run
/// let options = cuprobe::DoctorOptions::new().source("kernel.cu").flag("-O3").consumer("cmake");
/// let report = cuprobe::Cuprobe::new().doctor_with(&options)?;
/// # Ok::<(), cuprobe::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DoctorOptions {
    pub(super) sources: Vec<PathBuf>,
    pub(super) flags: Vec<String>,
    pub(super) consumers: Vec<String>,
    pub(super) python: Option<PathBuf>,
}

impl DoctorOptions {
    /// Nothing but the toolchain.
    pub fn new() -> Self {
        Self::default()
    }

    /// Builds this file of yours, together with any that were named before. A C or C++ file goes
    /// to the host compiler, and any other to nvcc. The program is never run.
    pub fn source(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.push(path.into());
        self
    }

    /// Adds one word to the flags that your build has for those files. They are nvcc's, or the
    /// host compiler's if that can build them all.
    pub fn flag(mut self, word: impl Into<String>) -> Self {
        self.flags.push(word.into());
        self
    }

    /// Checks the CUDA packages of this interpreter, or of the environment in this directory. The
    /// consumer `python` does so for the one on `PATH`. Alone, neither needs a toolkit.
    pub fn python(mut self, path: impl Into<PathBuf>) -> Self {
        self.python = Some(path.into());
        self.consumer("python")
    }

    /// Also builds as this consumer of the toolkit would: `pytorch`, `cmake`, `cargo`,
    /// `driver-api`, `shared-runtime`, or a library such as `cublas`.
    pub fn consumer(mut self, name: impl Into<String>) -> Self {
        self.consumers.push(name.into());
        self
    }
}
