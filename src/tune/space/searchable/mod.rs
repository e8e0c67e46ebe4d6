//! A space that may be too large to list, and so can only be searched.

pub(crate) mod lattice;
mod pruning;
#[cfg(test)]
mod tests;

use super::{Space, filter::Filter};
use crate::{
    Shard,
    base::error::Result,
    probe::points::{self, Point, Points},
    tune::Trial,
};
use lattice::Lattice;
use pruning::Mask;
use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

/// Up to so many combinations are all held against conditions that cannot be asked in advance.
const MOST_TO_ASK: usize = 1 << 20;
const EXAMPLES: usize = 5;

/// For each slot, the combinations that may meet the conditions.
#[derive(Clone)]
pub(crate) struct Masks(Arc<[Mask]>);

impl Masks {
    pub(crate) fn new(sweeps: &Points, fixed: &Point, filter: &Filter<'_>) -> Result<Self> {
        let space = Space::empty(sweeps, fixed.clone());
        let of_slot = |slot| {
            let mask = pruning::prune(&space, filter, slot)?;
            if mask.is_exact || mask.count() > MOST_TO_ASK {
                return Ok(mask);
            }
            mask.made_exact(&|point| space.keeps(filter, slot, point))
        };
        (0..filter.devices.len()).map(of_slot).collect::<Result<_>>().map(Self)
    }
}

pub(crate) struct Searchable<'a> {
    pub space: Space<'a>,
    filter: &'a Filter<'a>,
    /// For each slot, if the points are not listed.
    masks: Option<Arc<[Mask]>>,
    shard: Option<Shard>,
}

impl<'a> Searchable<'a> {
    pub(crate) fn listed(space: Space<'a>, filter: &'a Filter<'a>, shard: Option<Shard>) -> Self {
        Self { space, filter, masks: None, shard }
    }

    /// Lists the points if `filter` keeps few enough.
    pub(crate) fn new(
        sweeps: &'a Points,
        fixed: Point,
        filter: &'a Filter<'a>,
        shard: Option<Shard>,
    ) -> Result<Self> {
        let masks = Masks::new(sweeps, &fixed, filter)?;
        Self::with_masks(sweeps, fixed, filter, masks, shard)
    }

    pub(crate) fn with_masks(
        sweeps: &'a Points,
        fixed: Point,
        filter: &'a Filter<'a>,
        Masks(masks): Masks,
        shard: Option<Shard>,
    ) -> Result<Self> {
        let mut space = Space::empty(sweeps, fixed);
        if masks.iter().all(|mask| mask.count() <= points::LIMIT) {
            let all = masks.iter().flat_map(|mask| (0..mask.count()).map(|rank| mask.nth(rank)));
            space.rows.push(Point::new());
            for (point, index) in BTreeSet::from_iter(all).into_iter().enumerate() {
                let slots = (0..masks.len()).filter(|slot| masks[*slot].has(index));
                space.trials.extend(slots.map(|slot| Trial { slot, point }));
                space.chosen.push((0, index));
            }
            return Ok(Self::listed(space, filter, shard));
        }
        if shard.is_some() {
            return Err(points::too_many(points::LIMIT)
                .with_fix("leave out --shard, and give each job a --seed of its own"));
        }
        let lattice = Lattice::lazy(&space, &masks[0], filter, 0);
        let examples = lattice.sample(EXAMPLES, &HashSet::new(), &mut fastrand::Rng::with_seed(0));
        space.examples = Some(examples?);
        Ok(Self { space, filter, masks: Some(masks), shard })
    }

    /// The trials of its shard, if they are listed.
    pub(crate) fn trials(&self) -> Option<Vec<Trial>> {
        let is_own = |trial: &Trial| self.shard.is_none_or(|shard| shard.has(trial.point));
        self.masks.is_none().then(|| self.space.trials.iter().copied().filter(is_own).collect())
    }

    /// How many points of all shards meet the conditions in `slot`, if that is known.
    pub(crate) fn count(&self, slot: usize) -> Option<usize> {
        match &self.masks {
            Some(masks) => masks[slot].is_exact.then(|| masks[slot].count()),
            None => Some(self.space.trials.iter().filter(|trial| trial.slot == slot).count()),
        }
    }

    /// One for each slot.
    pub(crate) fn lattices(&self) -> Vec<Lattice<'_>> {
        let (space, trials) = (&self.space, self.trials().unwrap_or_default());
        let names = Vec::from_iter(space.swept_names());
        let values = |trial: &Trial| {
            let (row, index) = space.chosen[trial.point];
            let values = names.iter().filter_map(|name| space.value(&space.rows[row], index, name));
            (trial.point, values.collect())
        };
        let of_slot = |slot: usize| match &self.masks {
            Some(masks) => Lattice::lazy(space, &masks[slot], self.filter, slot),
            None => Lattice::listed(&names, trials.iter().filter(|it| it.slot == slot).map(values)),
        };
        (0..self.filter.devices.len()).map(of_slot).collect()
    }
}
