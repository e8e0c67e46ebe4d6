//! Finds the cards that measured worse than others of their model.

use crate::{Measurement, Snapshot};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

const TOLERANCE: f64 = 0.05;

/// A figure in which a card is more than 5% behind the other cards of its name, beyond the spread.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Outlier {
    /// The snapshot.
    #[serde(serialize_with = "crate::base::json::lossy_path")]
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

/// One figure of one card.
struct CardFigure<'a> {
    file: &'a Path,
    device: usize,
    value: f64,
    spread: f64,
}

/// What figures must share in order to be compared.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FigureKind {
    model: String,
    name: String,
    unit: String,
}

/// Every card's figures, by kind.
#[derive(Default)]
pub(super) struct FiguresByKind<'a>(BTreeMap<FigureKind, Vec<CardFigure<'a>>>);

impl<'a> FiguresByKind<'a> {
    pub(super) fn add(&mut self, file: &'a Path, snapshot: &Snapshot) {
        for (device, gpu) in snapshot.devices.iter().enumerate() {
            let Some(model) = &gpu.name else { continue };
            for Measurement { name, unit, value, spread, .. } in gpu.measurements.iter().flatten() {
                let Some(value) = *value else { continue };
                let kind =
                    FigureKind { model: model.clone(), name: name.clone(), unit: unit.clone() };
                let figure = CardFigure { file, device, value, spread: spread.unwrap_or(0.0) };
                self.0.entry(kind).or_default().push(figure);
            }
        }
    }

    pub(super) fn outliers(self) -> Vec<Outlier> {
        let mut outliers = Vec::new();
        for (kind, mut figures) in self.0.into_iter().filter(|(_, figures)| figures.len() > 1) {
            figures.sort_by(|a, b| a.value.total_cmp(&b.value));
            let is_rate = kind.unit.ends_with("/s");
            for (own, &CardFigure { file, device, value, spread }) in figures.iter().enumerate() {
                let [low, high] = middle_of_others(&figures, own);
                let peers = low.value.midpoint(high.value);
                let behind = if is_rate { 1.0 - value / peers } else { value / peers - 1.0 };
                if behind > TOLERANCE + spread.max(low.spread).max(high.spread) {
                    let (name, unit) = (kind.name.clone(), kind.unit.clone());
                    outliers.push(Outlier { file: file.into(), device, name, value, peers, unit });
                }
            }
        }
        outliers.sort_by(|a, b| (&a.file, a.device).cmp(&(&b.file, b.device)));
        outliers
    }
}

/// The two items around the median of `sorted` without the one at `own`. They may be the same.
fn middle_of_others<T>(sorted: &[T], own: usize) -> [&T; 2] {
    let others = sorted.len() - 1;
    [(others - 1) / 2, others / 2].map(|at| &sorted[if at < own { at } else { at + 1 }])
}
