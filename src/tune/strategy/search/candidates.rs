//! The points that the model gets to judge in one round: some from anywhere, and the neighbours of
//! the best so far. Their number does not grow with the space.

use crate::{
    base::error::Result,
    tune::space::searchable::lattice::{Lattice, Place},
};
use fastrand::Rng;
use std::collections::{BTreeSet, HashSet};

/// Of a space with no more points than this, all are judged.
const MOST_FOR_ALL: usize = 3000;
const FROM_ANYWHERE: usize = 1200;
/// Of so many of the best, one value is changed in each way.
const CHANGED_ONCE: usize = 6;
/// A parameter with more values than this gets that many random ones.
const MOST_VALUES: usize = 32;
/// Of so many of the best, two values are changed, in so many random ways.
const CHANGED_TWICE: (usize, usize) = (3, 600);

fn neighbours(lattice: &Lattice<'_>, best: &[usize], random: &mut Rng) -> BTreeSet<Place> {
    let (axes, mut places) = (&lattice.axes, BTreeSet::new());
    for (rank, point) in best.iter().take(CHANGED_ONCE).enumerate() {
        let center = lattice.place(*point);
        for (at, axis) in axes.iter().enumerate() {
            for value in random.choose_multiple(0..axis.values.len() as u32, MOST_VALUES) {
                let mut place = center.clone();
                place[at] = value;
                places.insert(place);
            }
        }
        for _ in (0..CHANGED_TWICE.1).filter(|_| rank < CHANGED_TWICE.0) {
            let mut place = center.clone();
            for at in random.choose_multiple(0..axes.len(), 2) {
                place[at] = random.u32(..axes[at].values.len() as u32);
            }
            places.insert(place);
        }
    }
    places
}

/// None of them is among `asked`, and there are none only if the space has no other point.
pub(super) fn candidates(
    lattice: &Lattice<'_>,
    best: &[usize],
    asked: &HashSet<usize>,
    random: &mut Rng,
) -> Result<Vec<usize>> {
    if lattice.most_points() <= MOST_FOR_ALL + asked.len() {
        return lattice.in_turn(0, usize::MAX, asked);
    }
    let mut points = BTreeSet::from_iter(lattice.sample(FROM_ANYWHERE, asked, random)?);
    for place in neighbours(lattice, best, random) {
        points.extend(lattice.point_at(&place)?.filter(|point| !asked.contains(point)));
    }
    Ok(points.into_iter().collect())
}
