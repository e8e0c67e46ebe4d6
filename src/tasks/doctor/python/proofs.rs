//! Has a child import a framework and compute with it, and reads what it found.

use super::environment::python;
use crate::{
    base::error::Result,
    tasks::doctor::setup::{Setup, Workdir},
};
use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

const FILES: [(&str, &str); 2] = [
    ("python_proofs.py", include_str!("../../../../probes/doctor/python_proofs.py")),
    ("triton_kernel.py", include_str!("../../../../probes/doctor/triton_kernel.py")),
];

#[derive(Default, serde::Deserialize)]
pub(super) struct Step {
    /// Completes a sentence that starts with the package's name.
    pub found: String,
    pub error: Option<String>,
    /// The shared libraries in the process when it ended.
    pub loaded: Vec<PathBuf>,
}

/// What to prove.
pub(super) struct Proof<'a> {
    pub interpreter: &'a Path,
    pub module: &'static str,
    pub ordinal: Option<u32>,
    /// Libraries to load and modules to import after PyTorch.
    pub extensions: Vec<String>,
}

pub(super) struct Proven {
    pub own: Step,
    /// What the child printed, where frameworks log the cause of a failure.
    pub log: String,
    pub triton: Option<Step>,
    /// A step that is absent has crashed.
    pub extensions: HashMap<String, Step>,
}

impl Proof<'_> {
    pub(super) fn run(&self, setup: &Setup) -> Result<Proven> {
        let work = Workdir::new(setup, &FILES)?;
        work.scratch.write("extensions.json", serde_json::json!(self.extensions).to_string())?;
        let mut command = python(&work, self.interpreter, FILES[0].0).args([self.module]);
        // What was compiled earlier would hide a compiler that no longer works.
        for cache in ["TRITON_CACHE_DIR", "CUPY_CACHE_DIR"] {
            command = command.var(cache, work.path("cache"));
        }
        // JAX would take most of the GPU's memory.
        command = command.var("XLA_PYTHON_CLIENT_PREALLOCATE", "false");
        command = match self.ordinal {
            Some(ordinal) => command.args([ordinal.to_string()]),
            None => command.var("CUDA_VISIBLE_DEVICES", ""),
        };
        let output = command.run(&setup.system, &work.scratch)?;
        let step = |name: &str| -> Option<Step> {
            serde_json::from_slice(&fs::read(work.path(&format!("{name}.json"))).ok()?).ok()
        };
        let crash = || {
            let failure = output.failure(crate::Code::ConsumerFailed, "Python");
            Step { error: Some(failure.message().to_owned()), ..Step::default() }
        };
        let extensions = self.extensions.iter().enumerate().filter_map(|(index, target)| {
            Some((target.clone(), step(&format!("extension-{index}"))?))
        });
        Ok(Proven {
            own: step(self.module).unwrap_or_else(crash),
            triton: step("triton"),
            extensions: extensions.collect(),
            log: output.stderr.clone(),
        })
    }
}
