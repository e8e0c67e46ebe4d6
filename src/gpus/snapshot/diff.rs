//! How machines differ.
//!
//! Devices are compared in order. What can differ between healthy machines is ignored: host names,
//! paths, UUIDs, PCI addresses, free memory, cluster capacities, and the current PCIe generation,
//! which drops on an idle GPU.

use super::{
    Snapshot,
    outlier::{FiguresByKind, Outlier},
};
use crate::{
    Code, Device, Error, Warning, base::error::Result, host::cache::Key, model::device::field,
};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

/// Snapshots, sorted into groups of equal machines.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// Whether all the machines are alike, and no card is behind.
    pub same: bool,
    /// The largest group comes first, and the others are compared with it.
    pub groups: Vec<DiffGroup>,
    /// The figures in which a card is behind the others of its model.
    pub laggards: Vec<Outlier>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

/// Machines that are alike.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct DiffGroup {
    /// Their files, in the order given.
    #[serde(serialize_with = "crate::base::json::lossy_paths")]
    pub files: Vec<PathBuf>,
    /// How they differ from the first group.
    pub differences: Vec<Difference>,
}

/// One fact that differs.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Such as `sm_count` or `versions.driver_release`.
    pub field: String,
    /// The positions in `devices` at which it differs so; empty for a fact of the whole machine.
    pub devices: Vec<usize>,
    /// The first group's value.
    pub expected: Value,
    /// This group's value.
    pub found: Value,
}

type FieldValues = BTreeMap<String, Value>;

/// The machine's own facts, then each device's.
fn comparable(snapshot: &Snapshot) -> Vec<FieldValues> {
    let versions = &snapshot.versions;
    let nvcc = versions.nvcc.or(snapshot.toolkit.as_ref().and_then(|toolkit| toolkit.version));
    let machine = [
        ("device_count", json!(snapshot.devices.len())),
        ("hidden_count", json!(snapshot.hidden.len())),
        ("versions.driver_release", json!(versions.driver_release)),
        ("versions.driver_api", json!(versions.driver_api)),
        ("versions.runtime", json!(versions.runtime)),
        ("versions.nvcc", json!(nvcc)),
    ];
    let of_device = |device: &Device| {
        let fields = Device::FACTS.iter().map(|name| ((*name).to_owned(), device.field(name)));
        let attributes = device
            .attributes
            .iter()
            .map(|(name, value)| (format!("attributes.{name}"), json!(value)));
        fields.chain(attributes).filter(|(name, _)| !field::is_incidental(name)).collect()
    };
    let machine = machine.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    std::iter::once(machine).chain(snapshot.devices.iter().map(of_device)).collect()
}

/// A missing device shows in the count alone, and one change on many devices is listed once.
fn differences(usual: &[FieldValues], odd: &[FieldValues]) -> Vec<Difference> {
    let mut all: Vec<Difference> = Vec::new();
    let mut indices: HashMap<String, usize> = HashMap::new();
    for (position, (usual, odd)) in usual.iter().zip(odd).enumerate() {
        for field in usual.keys().chain(odd.keys()).collect::<BTreeSet<_>>() {
            let expected = usual.get(field).unwrap_or(&Value::Null);
            let found = odd.get(field).unwrap_or(&Value::Null);
            if expected == found {
                continue;
            }
            let change = json!([field, expected, found]).to_string();
            let index = *indices.entry(change).or_insert(all.len());
            if index == all.len() {
                all.push(Difference {
                    field: field.clone(),
                    devices: Vec::new(),
                    expected: expected.clone(),
                    found: found.clone(),
                });
            }
            // The machine's own facts come before the first device's.
            if position > 0 {
                all[index].devices.push(position - 1);
            }
        }
    }
    all.sort_by_key(|difference| difference.field.starts_with("attributes."));
    all
}

pub(crate) fn diff(paths: &[&Path]) -> Result<Diff> {
    if paths.len() < 2 {
        return Err(Error::new(Code::BadParam, "a diff needs at least two snapshots")
            .with_fix("take one on each machine with `cuprobe snapshot -o FILE`"));
    }
    let mut groups: Vec<(Vec<FieldValues>, Vec<PathBuf>)> = Vec::new();
    let mut by_content = HashMap::new();
    let mut figures = FiguresByKind::default();
    for path in paths {
        let snapshot = Snapshot::read(path)?;
        figures.add(path, &snapshot);
        let facts = comparable(&snapshot);
        let content = Key::new("machine").bytes(&serde_json::to_vec(&facts).unwrap_or_default());
        let index = *by_content.entry(content).or_insert(groups.len());
        if index == groups.len() {
            groups.push((facts, Vec::new()));
        }
        groups[index].1.push(path.into());
    }
    groups.sort_by_key(|(_, files)| std::cmp::Reverse(files.len()));
    let describe = |(facts, files): &(Vec<FieldValues>, Vec<PathBuf>)| DiffGroup {
        files: files.clone(),
        differences: differences(&groups[0].0, facts),
    };
    let laggards = figures.outliers();
    Ok(Diff {
        same: groups.len() == 1 && laggards.is_empty(),
        laggards,
        groups: groups.iter().map(describe).collect(),
        warnings: Vec::new(),
    })
}
