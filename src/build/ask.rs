//! Questions that a build script puts to the compiler.

use super::{Cuda, cargo};
use crate::{
    Arch, Error, Probe,
    base::error::Result,
    compile::{Compiler, Outcome, Product, probe},
    features,
    host::system::System,
    probe::{Unit, param::check_name},
    toolkit::{Choice, nvcc::Nvcc},
};

impl Cuda {
    /// Asks with the toolkit that was configured, or with `None` on docs.rs.
    pub(super) fn ask<T>(
        &self,
        question: impl FnOnce(&System, Option<&Nvcc>) -> Result<T>,
    ) -> Result<T> {
        let answer = self.probe.ask(|system| {
            let nvcc = if self.config.targets.is_empty() {
                None
            } else {
                Some(self.nvcc.as_ref().map_err(Error::clone)?)
            };
            let answer = question(system, nvcc)?;
            cargo::warn(&system.take_warnings());
            Ok(answer)
        });
        answer.inspect_err(|error| cargo::warn(error.warnings()))
    }

    /// Runs `step` with a toolkit that builds for Cargo's target, or on docs.rs not at all.
    pub(super) fn ask_for_build(
        &self,
        step: impl FnOnce(&System, &Nvcc) -> Result<()>,
    ) -> Result<()> {
        let patient = Self { probe: self.probe.for_build(&self.out_dir), ..self.clone() };
        patient.ask(|system, nvcc| {
            let Some(nvcc) = nvcc else { return Ok(()) };
            let Some(compiler) = self.cross_compiler(nvcc)? else { return step(system, nvcc) };
            let tools = Choice { nvcc: None, ccbin: Some(compiler) };
            step(system, &tools.inspect(system, nvcc.caller.candidate.clone())?)
        })
    }

    /// Whether every target has a feature of `cuprobe features`, such as `wgmma`. If so, it sets
    /// `cfg(cuprobe_feature = "wgmma")`. A broken toolkit is an error, never `false`.
    pub fn has_feature(&self, name: &str) -> Result<bool> {
        let archs: Vec<Arch> = self.config.targets.iter().map(|target| target.arch).collect();
        let has =
            self.ask(|system, nvcc| features::compiles_for_all(system, nvcc, &archs, name))?;
        cargo::set_cfg("cuprobe_feature", has.then_some(name));
        Ok(has)
    }

    /// Whether CUDA source compiles for every target. A broken toolkit is an error, never `false`.
    ///
    /// ```no_run
    /// # let cuda = cuprobe::build::configure()?;
    /// let has_fp8 = cuda.compiles("#include <cuda_fp8.h>\n__global__ void k(__nv_fp8_e4m3 *) {}")?;
    /// # Ok::<(), cuprobe::Error>(())
    /// ```
    pub fn compiles(&self, snippet: &str) -> Result<bool> {
        self.ask(|system, nvcc| {
            let Some(nvcc) = nvcc else { return Ok(false) };
            let compiler = Compiler::new(system, nvcc);
            let compile = |text: &str| {
                let unit = Unit::load(&Probe::text(text))?;
                let source = unit.text.clone().into_bytes();
                compiler.compile(&probe::job(&unit, source, Product::Object, &self.config.targets))
            };
            // The control comes first.
            compile("__global__ void control() {}\n")?.required()?;
            match compile(snippet)? {
                Outcome::Built(_) => Ok(true),
                Outcome::Rejected(_) => Ok(false),
                Outcome::Unfinished(error) => Err(error),
            }
        })
    }

    /// Like [`compiles`](Self::compiles), and if it does, sets `cfg(cuprobe_compiles = "name")`.
    pub fn compiles_as(&self, name: &str, snippet: &str) -> Result<bool> {
        check_name(name)?;
        let compiles = self.compiles(snippet)?;
        cargo::set_cfg("cuprobe_compiles", compiles.then_some(name));
        Ok(compiles)
    }
}
