//! What a compile is asked to build.

use crate::{Arch, Capability, Variant, base::error::Result};
use std::fmt;

/// One thing to build: machine code, written `sm_90`, or PTX, written `compute_90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Target {
    /// What it is built for.
    pub arch: Arch,
    /// Whether it is PTX, which the driver compiles when the program starts.
    pub ptx: bool,
}

impl Target {
    pub(crate) fn machine_code(arch: Arch) -> Self {
        Self { arch, ptx: false }
    }

    /// The flag that makes nvcc build this and nothing else.
    /// `-arch=sm_90a` would build plain compute_90 as well.
    pub fn gencode(self) -> String {
        format!("-gencode=arch=compute_{},code={self}", self.arch.number())
    }

    /// Whether a GPU of `capability` can run it.
    pub fn runs_on(self, capability: Capability) -> bool {
        match (self.ptx, self.arch.variant()) {
            (true, Variant::Plain) => self.arch.capability().canonical() <= capability.canonical(),
            _ => self.arch.runs_on(capability),
        }
    }

    /// The one of `targets` that the driver takes for a GPU: the newest machine code, else PTX.
    pub(crate) fn chosen_for(targets: &[Self], capability: Capability) -> Option<Self> {
        let runnable = targets.iter().copied().filter(|target| target.runs_on(capability));
        runnable.max_by_key(|target| (!target.ptx, target.arch))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", if self.ptx { "compute" } else { "sm" }, self.arch.number())
    }
}

impl serde_core::Serialize for Target {
    fn serialize<S: serde_core::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}
