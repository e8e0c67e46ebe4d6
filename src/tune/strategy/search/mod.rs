//! Finds fast points in a space that is too large to try whole.
//!
//! The first round has the `starts` that did well elsewhere, and points that lie far apart. Each
//! later one has those `candidates` of which the `model` expects the most. Nothing here depends on
//! the machine, so the same seed and scores give the same points.

mod candidates;
mod model;
pub(crate) mod shard;
pub(crate) mod starts;
#[cfg(test)]
mod tests;

use super::{Score, Strategy};
use crate::{
    base::error::Result,
    tune::{Trial, space::searchable::lattice::Lattice},
};
use candidates::candidates;
use fastrand::Rng;
use model::{Geometry, Reach};
use std::collections::{HashMap, HashSet};

/// Fewer would not share their compiles well, and more would learn too late.
const SMALLEST_ROUND: usize = 8;
const LARGEST_ROUND: usize = 64;
/// With no limit given, a space of up to so many points is tried whole.
const SMALL_SPACE: usize = 1000;
/// The model's time grows with the square of its points, so it gets only the best and the latest.
const MODELLED: (usize, usize) = (96, 64);
/// With no limit, it ends once so many points, and half of all, have gained less than this.
const PATIENCE: (usize, f64) = (200, 0.01);
/// Each point that is to lie far from the others is the farthest of so many.
const TRIES_TO_SPREAD: usize = 10;

/// Where a search ends.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub evaluations: Option<usize>,
    /// Whether the session has a budget, and so will end it.
    pub has_budget: bool,
    pub seed: u64,
}

impl Limits {
    /// Whether so many points would all be tried anyway.
    pub(crate) fn covers(&self, points: usize) -> bool {
        !self.has_budget && points <= self.evaluations.unwrap_or(SMALL_SPACE)
    }

    pub(crate) fn is_unlimited(&self) -> bool {
        !self.has_budget && self.evaluations.is_none()
    }
}

/// The search in one slot.
pub(crate) struct Search<'a> {
    lattice: &'a Lattice<'a>,
    geometry: Geometry,
    limits: Limits,
    random: Rng,
    /// Points that did well elsewhere.
    starts: Vec<usize>,
    /// Those whose scores come next: at first, those that the store may have.
    awaited: Vec<usize>,
    /// Each with its score, which is infinite if it failed.
    tried: Vec<(usize, f64)>,
    asked: HashSet<usize>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        lattice: &'a Lattice<'a>,
        limits: Limits,
        logged: Vec<usize>,
        starts: Vec<usize>,
    ) -> Self {
        Self {
            geometry: Geometry::new(&lattice.axes),
            lattice,
            limits,
            random: Rng::with_seed(limits.seed),
            starts,
            awaited: logged,
            tried: Vec::new(),
            asked: HashSet::new(),
        }
    }

    fn have_gains_stopped(&self) -> bool {
        let count = self.tried.len();
        let best_of = |count| self.tried[..count].iter().fold(f64::INFINITY, |a, it| it.1.min(a));
        let Some(before) = count.checked_sub(PATIENCE.0.max(count / 2)) else { return false };
        let (earlier, best) = (best_of(before), best_of(count));
        earlier == best || earlier - best <= PATIENCE.1 * best.abs()
    }

    fn round_size(&self) -> usize {
        let count = self.tried.len();
        match self.limits.evaluations {
            None if self.limits.has_budget && self.lattice.most_points() <= SMALL_SPACE => {
                // It may well have time for all, which large rounds get through sooner.
                (count / 2).max(2 * SMALLEST_ROUND)
            }
            None if !self.limits.has_budget && self.have_gains_stopped() => 0,
            limit => {
                let size = (count / 8).clamp(SMALLEST_ROUND, LARGEST_ROUND);
                let left = limit.unwrap_or(usize::MAX).saturating_sub(count);
                if left < size + SMALLEST_ROUND { left } else { size }
            }
        }
    }

    /// Adds points that lie far from each other and from all that were tried, up to `size`.
    fn spread(&mut self, round: &mut Vec<usize>, size: usize) -> Result<()> {
        let locate = |point: usize| self.geometry.locate(&self.lattice.place(point));
        let latest = self.tried.iter().rev().take(MODELLED.1).map(|(point, _)| *point);
        let mut taken: Vec<_> = latest.chain(round.iter().copied()).map(locate).collect();
        while round.len() < size {
            let tries = self.lattice.sample(TRIES_TO_SPREAD, &self.asked, &mut self.random)?;
            let nearness = |point: usize| {
                let own = locate(point);
                (point, taken.iter().map(|other| own.similarity(other)).sum::<f32>())
            };
            let farthest = tries.into_iter().map(nearness).min_by(|a, b| a.1.total_cmp(&b.1));
            let Some((point, _)) = farthest else { break };
            taken.push(locate(point));
            self.asked.insert(point);
            round.push(point);
        }
        Ok(())
    }

    /// The points that the model learns from, the best first.
    fn modelled(&self) -> Vec<(usize, f64)> {
        let (starts, mut all): (Vec<_>, Vec<_>) =
            self.tried.iter().copied().partition(|(point, _)| self.starts.contains(point));
        // Starts that most other points beat have misled, and would crowd the ranks.
        let best_start = starts.iter().fold(f64::INFINITY, |best, (_, score)| score.min(best));
        if 2 * all.iter().filter(|(_, score)| *score < best_start).count() <= all.len() {
            all.splice(..0, starts);
        }
        let latest = all.split_off(all.len().saturating_sub(MODELLED.1));
        all.sort_by(|a, b| a.1.total_cmp(&b.1));
        all.truncate(MODELLED.0);
        all.extend(latest);
        all.sort_by(|a, b| a.1.total_cmp(&b.1));
        all
    }

    fn add_promising(&mut self, round: &mut Vec<usize>, size: usize) -> Result<()> {
        let (points, scores): (Vec<_>, Vec<_>) = self.modelled().into_iter().unzip();
        let candidates = candidates(self.lattice, &points, &self.asked, &mut self.random)?;
        let locate = |points: &[usize]| -> Vec<_> {
            points.iter().map(|point| self.geometry.locate(&self.lattice.place(*point))).collect()
        };
        // Starts are all good, so while they are half of what is known they hide what a parameter does.
        let starts = points.iter().filter(|point| self.starts.contains(point)).count();
        let reach = if 2 * starts >= points.len() { Reach::Near } else { Reach::Far };
        let (known, count) = (locate(&points), size - round.len());
        for at in model::most_promising(&known, &scores, &locate(&candidates), count, reach) {
            self.asked.insert(candidates[at]);
            round.push(candidates[at]);
        }
        Ok(())
    }

    /// The next round's points. `score_of` has those of the round before.
    fn next_points(&mut self, score_of: &dyn Fn(usize) -> Option<f64>) -> Result<&[usize]> {
        for point in std::mem::take(&mut self.awaited) {
            if let Some(score) = score_of(point) {
                self.asked.insert(point);
                self.tried.push((point, score));
            }
        }
        let size = self.round_size();
        let new_starts = self.starts.iter().copied().filter(|point| self.asked.insert(*point));
        let mut round: Vec<_> = new_starts.take(size).collect();
        if self.tried.len() < SMALLEST_ROUND || self.tried.iter().all(|it| it.1.is_infinite()) {
            self.spread(&mut round, size)?;
        } else if round.len() < size {
            self.add_promising(&mut round, size)?;
        }
        self.awaited = round;
        Ok(&self.awaited)
    }
}

/// One search for each slot.
impl Strategy for Vec<Search<'_>> {
    fn recall(&self) -> Vec<Trial> {
        let of_slot = |(slot, search): (usize, &Search<'_>)| {
            Vec::from_iter(search.awaited.iter().map(|point| Trial { slot, point: *point }))
        };
        self.iter().enumerate().flat_map(of_slot).collect()
    }

    fn next_round(&mut self, scores: &[Score]) -> Result<Vec<Trial>> {
        let scores: HashMap<_, _> =
            scores.iter().map(|it| (it.trial, it.value.unwrap_or(f64::INFINITY))).collect();
        let mut trials = Vec::new();
        for (slot, search) in self.iter_mut().enumerate() {
            let points =
                search.next_points(&|point| scores.get(&Trial { slot, point }).copied())?;
            trials.extend(points.iter().map(|point| Trial { slot, point: *point }));
        }
        Ok(trials)
    }
}
