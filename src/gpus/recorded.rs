//! Answers from the catalog or a snapshot, in place of the machine's own GPUs.

use super::{Pick, Request, Via, catalog, select};
use crate::{
    Arch, Code, Device, DeviceId, Error, Gpu, Inventory, Snapshot, Warning,
    base::{error::Result, text::join},
    host::system::System,
};
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Record {
    Gpu(String),
    Snapshot(PathBuf),
}

fn one_of(gpu: Option<String>, snapshot: Option<PathBuf>, names: &str) -> Result<Option<Record>> {
    if gpu.is_some() && snapshot.is_some() {
        return Err(Error::new(Code::BadParam, format!("{names} are both given"))
            .with_fix("keep one of them"));
    }
    Ok(gpu.map(Record::Gpu).or(snapshot.map(Record::Snapshot)))
}

impl Record {
    /// The record that the request or the environment names. `--via` asks for the real GPUs.
    pub(crate) fn named(system: &System, request: &Request) -> Result<Option<Self>> {
        let by_option =
            one_of(request.gpu.clone(), request.snapshot.clone(), "--gpu and --snapshot")?;
        match (by_option, request.via) {
            (None, Via::Auto) => {
                let (gpu, snapshot) =
                    (system.env.text("CUPROBE_GPU"), system.env.path("CUPROBE_SNAPSHOT"));
                one_of(gpu, snapshot, "CUPROBE_GPU and CUPROBE_SNAPSHOT")
            }
            (by_option, Via::Auto) | (by_option @ None, _) => Ok(by_option),
            _ => Err(Error::new(
                Code::BadParam,
                "--via reaches real GPUs, and --gpu or --snapshot replaces them",
            )
            .with_fix("leave out --via")),
        }
    }

    /// The devices that the request covers. For a name, they are the models that it may mean.
    pub(crate) fn inventory(&self, system: &System, request: &Request) -> Result<Inventory> {
        let mut inventory = match self {
            Self::Snapshot(path) => Snapshot::read(path)?.replay(),
            Self::Gpu(name) => {
                let devices = catalog::find(name)?.into_iter().map(Gpu::device).collect();
                Inventory { devices, ..Inventory::default() }
            }
        };
        // Whichever model a name means, it stands for device 0.
        if matches!(self, Self::Gpu(_)) && request.device == Some(DeviceId::Ordinal(0)) {
            select::warn_if_cannot_run(system, request.arch, &inventory.devices[0]);
        } else {
            let chosen = select::matching(system, request, &inventory.devices)?;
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
