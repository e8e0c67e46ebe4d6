//! Finds the cards that measured worse than others of their model.

use crate::Snapshot;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

const TOLERANCE: f64 = 0.05;

/// A figure in which a card is more than 5% behind the other cards of its name, beyond the spread.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Laggard {
    /// The snapshot.
    #[cfg_attr(feature = "full", serde(serialize_with = "crate::base::json::lossy::path"))]
    pub file: PathBuf,
    /// The card's position in its `devices`.
    pub device: usize,
    /// Such as `memory_read`.
    pub name: String,
    /// What this card measured.
    pub value: f64,
    /// The median of the other cards.
    pub peers: f64,
    /// The unit of both.
    pub unit: String,
}

struct Entry<'a> {
    file: &'a Path,
    device: usize,
    value: f64,
    spread: f64,
}

/// Every card's figures, by model, name and unit.
#[derive(Default)]
pub(super) struct Field<'a>(BTreeMap<(String, String, String), Vec<Entry<'a>>>);

impl<'a> Field<'a> {
    pub(super) fn add(&mut self, file: &'a Path, snapshot: &Snapshot) {
        for (device, gpu) in snapshot.devices.iter().enumerate() {
            for one in gpu.measurements.iter().flatten() {
                if let Some((model, value)) = gpu.name.clone().zip(one.value) {
                    let entry = Entry { file, device, value, spread: one.spread.unwrap_or(0.0) };
                    self.0
                        .entry((model, one.name.clone(), one.unit.clone()))
                        .or_default()
                        .push(entry);
                }
            }
        }
    }

    pub(super) fn laggards(self) -> Vec<Laggard> {
        let mut laggards = Vec::new();
        for ((_, name, unit), mut entries) in self.0.into_iter().filter(|(_, all)| all.len() > 1) {
            entries.sort_by(|a, b| a.value.total_cmp(&b.value));
            let others = entries.len() - 1;
            for (own, entry) in entries.iter().enumerate() {
                let middle =
                    [(others - 1) / 2, others / 2].map(|at| &entries[at + usize::from(at >= own)]);
                let peers = middle[0].value.midpoint(middle[1].value);
                let is_rate = unit.ends_with("/s");
                let behind =
                    if is_rate { 1.0 - entry.value / peers } else { entry.value / peers - 1.0 };
                if behind > TOLERANCE + entry.spread.max(middle[0].spread).max(middle[1].spread) {
                    let Entry { file, device, value, .. } = *entry;
                    laggards.push(Laggard {
                        file: file.into(),
                        device,
                        name: name.clone(),
                        value,
                        peers,
                        unit: unit.clone(),
                    });
                }
            }
        }
        laggards.sort_by(|a, b| (&a.file, a.device).cmp(&(&b.file, b.device)));
        laggards
    }
}
