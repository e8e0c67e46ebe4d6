//! Answers from the catalog or a snapshot, in place of the machine's own GPUs.

use super::{
    Pick, Via, catalog,
    select::{self, Selector},
};
use crate::{
    Arch, Code, Device, DeviceId, Error, Gpu, Inventory, Snapshot, Warning,
    base::{error::Result, text::join},
    host::{env::Env, system::System},
};
use std::path::PathBuf;

/// GPUs that need not be here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Recording {
    /// A name from the catalog.
    Gpu(String),
    Snapshot(PathBuf),
}

fn one_of(
    gpu: Option<String>,
    snapshot: Option<PathBuf>,
    names: &str,
) -> Result<Option<Recording>> {
    if gpu.is_some() && snapshot.is_some() {
        return Err(Error::new(Code::BadParam, format!("{names} are both given"))
            .with_fix("keep one of them"));
    }
    Ok(gpu.map(Recording::Gpu).or(snapshot.map(Recording::Snapshot)))
}

impl Recording {
    /// The one that the options or else the variables name. `--via` asks for the real GPUs.
    pub(crate) fn named(
        env: &Env,
        gpu: Option<String>,
        snapshot: Option<PathBuf>,
        via: Via,
    ) -> Result<Option<Self>> {
        let by_option = one_of(gpu, snapshot, "--gpu and --snapshot")?;
        if via != Via::Auto && by_option.is_some() {
            let message = "--via reaches real GPUs, and --gpu or --snapshot replaces them";
            return Err(Error::new(Code::BadParam, message).with_fix("leave out --via"));
        }
        if via != Via::Auto || by_option.is_some() {
            return Ok(by_option);
        }
        let (gpu, snapshot) = (env.text("CUPROBE_GPU"), env.path("CUPROBE_SNAPSHOT"));
        one_of(gpu, snapshot, "CUPROBE_GPU and CUPROBE_SNAPSHOT")
    }

    /// The devices that `selector` picks. For a name, they are the models that it may mean.
    pub(crate) fn inventory(&self, system: &System, selector: &Selector) -> Result<Inventory> {
        let mut inventory = match self {
            Self::Snapshot(path) => Snapshot::read(path)?.replay(),
            Self::Gpu(name) => {
                let devices = catalog::find(name)?.into_iter().map(Gpu::device).collect();
                Inventory { devices, ..Inventory::default() }
            }
        };
        // Whichever model a name means, it stands for device 0.
        if matches!(self, Self::Gpu(_)) && selector.device == Some(DeviceId::Ordinal(0)) {
            select::warn_if_cannot_run(system, selector.arch, &inventory.devices[0]);
        } else {
            let chosen = select::matching(system, selector, &inventory.devices)?;
            inventory.devices = chosen.into_iter().cloned().collect();
        }
        Ok(inventory)
    }
}

/// The end of `devices` that `pick` names, from the best row that has that count.
pub(super) fn end(devices: Vec<Device>, pick: Pick) -> Option<Device> {
    let sign = if pick == Pick::Min { 1 } else { -1 };
    devices
        .into_iter()
        .min_by_key(|device| (sign * i64::from(device.sm_count.unwrap_or(0)), device.evidence))
}

/// Takes over when no GPU of `arch` is within reach: an arch alone does not fix an SM count.
pub(super) fn instead(
    system: &System,
    arch: Arch,
    pick: Option<Pick>,
    cause: Error,
) -> Result<Device> {
    let gpus = catalog::whole_gpus(arch);
    let is_absence =
        matches!(cause.code(), Code::NoMatchingDevice | Code::NoDriver | Code::NoDevice);
    let is_out_of_reach = is_absence || cause.is_absence();
    if let Some(pick) = pick.filter(|_| is_out_of_reach)
        && let Some(device) = end(gpus.iter().map(|gpu| gpu.device()).collect(), pick)
    {
        let which = if pick == Pick::Min { "smallest" } else { "largest" };
        let message = format!(
            "using the catalog's {which} {arch} GPU, {}, because {}",
            device.label(),
            cause.message()
        );
        system.warn(Warning::new(
            Code::CatalogAnswer,
            message,
            "name the real target with --gpu or --snapshot",
        ));
        return Ok(device);
    }
    if !is_absence {
        return Err(cause);
    }
    let line = |same: &[&Gpu]| {
        format!("{} SMs: {}", same[0].sm_count, join(same.iter().map(|gpu| gpu.slug), ", "))
    };
    let counts = join(gpus.chunk_by(|a, b| a.sm_count == b.sm_count).map(line), "\n");
    let (message, fix) = match gpus.is_empty() {
        true => (
            format!("there is no {arch} GPU here or in the catalog"),
            "take a snapshot where there is one",
        ),
        false => (
            format!("there is no {arch} GPU here, and an arch alone does not fix an SM count"),
            "name a model with --gpu, or take an end of the range with --pick min or --pick max",
        ),
    };
    let seen = cause
        .evidence()
        .filter(|_| cause.code() == Code::NoMatchingDevice)
        .unwrap_or(cause.message());
    Err(Error::new(Code::NoMatchingDevice, message)
        .with_evidence(seen)
        .with_evidence(counts)
        .with_fix(fix))
}
