//! The points that one search hands to the next, at another size or on another GPU.

use super::{SMALLEST_ROUND, model::Geometry};
use crate::{base::error::Result, tune::space::searchable::lattice::Lattice};
use serde_json::{Map, Value};

/// The best points of one search, fastest first, by the parameters that vary.
pub(crate) type Starts = Vec<Map<String, Value>>;

/// The very best are often one point with small changes, and another GPU may like none of those.
const MOST_ALIKE: f32 = 0.45;

/// The `winner`, and the best few of the `scored` points that are not like it or each other.
pub(crate) fn distinct(
    lattice: &Lattice<'_>,
    winner: usize,
    mut scored: Vec<(usize, f64)>,
) -> Starts {
    let (geometry, mut kept) = (Geometry::new(&lattice.axes), Vec::new());
    scored.sort_by(|a, b| a.1.total_cmp(&b.1));
    for point in [winner].into_iter().chain(scored.into_iter().map(|(point, _)| point)) {
        let own = geometry.locate(&lattice.place(point));
        if kept.iter().all(|(_, other)| own.similarity(other) < MOST_ALIKE) {
            kept.push((point, own));
        }
        if kept.len() == SMALLEST_ROUND {
            break;
        }
    }
    kept.into_iter().map(|(point, _)| lattice.params(point)).collect()
}

/// A first round from the starts of earlier searches, of which the most alike comes first. Each
/// gives its best before any gives its second. Points that this space lacks are left out.
pub(crate) fn first_round(lattice: &Lattice<'_>, earlier: &[Starts]) -> Result<Vec<usize>> {
    let mut round = Vec::new();
    for rank in 0..SMALLEST_ROUND {
        for params in earlier.iter().filter_map(|starts| starts.get(rank)) {
            round.extend(lattice.point_with(params)?.filter(|point| !round.contains(point)));
            if round.len() == SMALLEST_ROUND {
                return Ok(round);
            }
        }
    }
    Ok(round)
}
