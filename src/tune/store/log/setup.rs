//! What a logged result depends on, and so which sweeps may share a log.

use crate::{
    Arch, Device,
    base::text,
    gpus::slot::DeviceSlot,
    host::{env::Env, secrets::Secrets},
    probe::digest,
    toolkit::{nvcc::Nvcc, variables},
};
use serde::{Deserialize, Serialize};

/// A model of GPU. Two cards of one model give the same results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct GpuModel {
    pub name: Option<String>,
    pub sm_count: Option<u32>,
    pub arch: Option<Arch>,
}

impl GpuModel {
    pub(crate) fn of(device: &Device) -> Self {
        Self { name: device.name.clone(), sm_count: device.sm_count, arch: device.arch }
    }
}

/// What all the lines of a log have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    /// A digest of the sources, the inputs that the flags name, and the headers that a plain
    /// `#include` finds beside the sources or through `-I` and `CPATH`.
    pub source: String,
    /// With their macros' values masked, unless there is no digest.
    pub flags: Vec<String>,
    pub flags_digest: Option<String>,
    pub toolkit: String,
    pub target: Arch,
    /// Whether variants are compiled for a plain target that has an `a` form.
    #[serde(default)]
    pub keeps_plain_target: bool,
    pub gpu: Option<GpuModel>,
}

impl Setup {
    /// `source` is the digest of the sources, and `flags` are the user's own.
    pub(crate) fn new(
        env: &Env,
        nvcc: &Nvcc,
        flags: &[String],
        source: &str,
        slot: &DeviceSlot,
        runs_variants: bool,
    ) -> Self {
        let (added, secrets) =
            (Vec::from_iter(variables::added_flags(env)), Secrets::of(env, flags));
        let masked = added.iter().map(|line| secrets.mask(line));
        Self {
            source: source.to_owned(),
            flags: secrets.mask_flags(flags).into_iter().chain(masked).collect(),
            flags_digest: Some(digest::of_words(&[flags, &added].concat())),
            toolkit: nvcc.facts.version.to_string(),
            target: slot.arch,
            keeps_plain_target: runs_variants && slot.arch.specific() != slot.arch,
            gpu: slot.gpu.as_ref().ok().map(GpuModel::of),
        }
    }

    fn digest_of_flags(&self) -> String {
        self.flags_digest.clone().unwrap_or_else(|| digest::of_words(&self.flags))
    }

    /// What `logged` was made with, where that differs from this. `target` is what its code is for.
    pub(super) fn difference(&self, logged: &Self, target: Arch) -> Option<String> {
        if logged.gpu != self.gpu {
            let Some(gpu) = &logged.gpu else { return Some("no GPU".into()) };
            let (name, sms) = (gpu.name.as_deref().unwrap_or("unnamed"), gpu.sm_count.unwrap_or(0));
            Some(format!("another GPU model ({name}, {sms} SMs)"))
        } else if logged.digest_of_flags() != self.digest_of_flags() {
            Some(format!("other flags ({:?})", text::excerpt(&logged.flags.join(" "))))
        } else if logged.source != self.source {
            Some("another source, or another text of it".into())
        } else if logged.toolkit != self.toolkit {
            Some(format!("another toolkit ({})", logged.toolkit))
        } else if target != self.target {
            Some(format!("another target ({target}); --arch {} resumes it", target.number()))
        } else {
            None
        }
    }
}
