//! What a logged result depends on, and so which sweeps may share a log.

use crate::{
    Arch, Device, Probe,
    base::text,
    gpus::slot::DeviceSlot,
    host::env::Env,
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

/// All that a result depends on, beside its parameters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub source: String,
    pub flags: Vec<String>,
    pub toolkit: String,
    pub target: Arch,
    /// Whether variants stay with that target even if they have code for its `a` form.
    #[serde(default)]
    pub keeps_plain_target: bool,
    pub gpu: Option<GpuModel>,
}

impl Setup {
    /// `source` is the digest of the sources. `keeps_target` says that variants are compiled for
    /// the slot's target even if they have code for its `a` form.
    pub(crate) fn new(
        env: &Env,
        nvcc: &Nvcc,
        probe: &Probe,
        source: &str,
        slot: &DeviceSlot,
        keeps_target: bool,
    ) -> Self {
        let own = probe.nvcc_flags().iter().map(|flag| flag.to_string_lossy().into_owned());
        Self {
            source: source.to_owned(),
            flags: own.chain(variables::added_flags(env)).collect(),
            toolkit: nvcc.facts.version.to_string(),
            target: slot.arch,
            keeps_plain_target: keeps_target && slot.arch.specific() != slot.arch,
            gpu: slot.gpu.as_ref().ok().map(GpuModel::of),
        }
    }

    /// What `logged` was made with, where that differs from this.
    pub(super) fn difference(&self, logged: &Self) -> Option<String> {
        if logged.gpu != self.gpu {
            let Some(gpu) = &logged.gpu else { return Some("no GPU".into()) };
            let (name, sms) = (gpu.name.as_deref().unwrap_or("unnamed"), gpu.sm_count.unwrap_or(0));
            Some(format!("another GPU model ({name}, {sms} SMs)"))
        } else if logged.flags != self.flags {
            Some(format!("other flags ({:?})", text::excerpt(&logged.flags.join(" "))))
        } else if logged.source != self.source {
            Some("another source, or another text of it".into())
        } else if logged.toolkit != self.toolkit {
            Some(format!("another toolkit ({})", logged.toolkit))
        } else if logged.target != self.target {
            Some(format!("another target ({})", logged.target))
        } else if logged.keeps_plain_target != self.keeps_plain_target {
            let choice = if logged.keeps_plain_target { "with" } else { "without" };
            Some(format!("a sweep {choice} --arch, which may have had another target"))
        } else {
            None
        }
    }
}
