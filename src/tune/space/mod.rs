//! A sweep's points: each combination of the parameters' values that the `filter` keeps.
//!
//! Candidates are judged one at a time, so that only the chosen ones take memory.

pub(crate) mod filter;
#[cfg(feature = "full")]
pub(crate) mod points_file;
#[cfg(feature = "full")]
pub(crate) mod searchable;
#[cfg(test)]
mod tests;
pub(crate) mod unused;

use super::Trial;
use crate::{
    base::error::Result,
    probe::points::{self, Point, Points, at_point},
};
use filter::Filter;
use serde_json::{Map, Value};
use std::collections::BTreeSet;

/// The rows of a points file. Each has values for the first parameters of the sweeps.
pub(crate) type Rows<'a> = &'a mut dyn Iterator<Item = Result<Point>>;

/// The chosen points, which are numbered in their order.
pub(crate) struct Space<'a> {
    /// Every combination of the sweeps. A row replaces its first values.
    sweeps: &'a Points,
    /// The parameters of a probe that runs variants.
    fixed: Point,
    /// The rows that have a chosen point.
    rows: Vec<Point>,
    /// Each point's row, and its index among the sweeps.
    chosen: Vec<(usize, usize)>,
    trials: Vec<Trial>,
    /// If there are too many to list, a few of them. A point's number is then its index among
    /// the sweeps.
    examples: Option<Vec<usize>>,
}

impl<'a> Space<'a> {
    fn empty(sweeps: &'a Points, fixed: Point) -> Self {
        let (rows, chosen, trials) = (Vec::new(), Vec::new(), Vec::new());
        Self { sweeps, fixed, rows, chosen, trials, examples: None }
    }

    pub(crate) fn new(
        sweeps: &'a Points,
        fixed: Point,
        filter: &Filter<'_>,
        rows: Option<Rows<'_>>,
    ) -> Result<Self> {
        let mut space = Self::empty(sweeps, fixed);
        let Some(rows) = rows else {
            space.choose_in_row(filter, Point::new())?;
            return Ok(space);
        };
        let (mut candidates, most) = (0, filter.constraints.most_points());
        for row in rows {
            let row = row?;
            candidates += sweeps.count();
            if candidates > most {
                return Err(points::too_many(most));
            }
            space.choose_in_row(filter, row)?;
        }
        Ok(space)
    }

    fn choose_in_row(&mut self, filter: &Filter<'_>, row: Point) -> Result<()> {
        let chosen_before = self.chosen.len();
        for index in 0..self.sweeps.count() {
            let (point, trials_before) = (self.chosen.len(), self.trials.len());
            for slot in 0..filter.devices.len() {
                if self.keeps_in_row(filter, slot, &row, index)? {
                    self.trials.push(Trial { slot, point });
                }
            }
            if self.trials.len() == trials_before {
                continue;
            }
            if point == points::LIMIT {
                return Err(points::too_many(points::LIMIT));
            }
            self.chosen.push((self.rows.len(), index));
        }
        if self.chosen.len() > chosen_before {
            self.rows.push(row);
        }
        Ok(())
    }

    fn keeps_in_row(
        &self,
        filter: &Filter<'_>,
        slot: usize,
        row: &Point,
        index: usize,
    ) -> Result<bool> {
        filter.system.cancel.check()?;
        let keeps = filter.keeps_point(slot, &|name| self.value(row, index, name));
        keeps.map_err(|error| at_point(error, &points::as_map(&self.combine(row, index))))
    }

    /// Whether that combination of the sweeps meets the constraints.
    fn keeps(&self, filter: &Filter<'_>, slot: usize, index: usize) -> Result<bool> {
        self.keeps_in_row(filter, slot, &Point::new(), index)
    }

    /// One parameter of a candidate, without making the point.
    fn value(&self, row: &Point, index: usize, name: &str) -> Option<Value> {
        let find =
            |point: &Point| point.iter().find(|one| one.name == name).map(|one| one.value.clone());
        find(row).or_else(|| self.sweeps.value(index, name).cloned()).or_else(|| find(&self.fixed))
    }

    fn combine(&self, row: &Point, index: usize) -> Point {
        let mut point = self.sweeps.get(index);
        point[..row.len()].clone_from_slice(row);
        point
    }

    /// Each point in each slot where it meets the constraints, by point and then by slot.
    pub(crate) fn trials(&self) -> &[Trial] {
        &self.trials
    }

    /// The parameters that may differ from one point to the next.
    pub(crate) fn swept_names(&self) -> BTreeSet<&str> {
        let columns = self.rows.first().into_iter().flatten().map(|binding| binding.name.as_str());
        self.sweeps.swept_names().chain(columns).collect()
    }

    /// How many points it has or, if they are not listed, may have.
    pub(crate) fn len(&self) -> usize {
        if self.examples.is_some() { self.sweeps.count() } else { self.chosen.len() }
    }

    /// Some point, even if none was chosen.
    pub(crate) fn any_point(&self) -> Point {
        self.some_points(1).first().map_or_else(|| self.sweeps.get(0), |it| self.point(*it))
    }

    /// The numbers of up to `most` points from its first on, far apart.
    pub(crate) fn some_points(&self, most: usize) -> Vec<usize> {
        match &self.examples {
            Some(examples) => examples.iter().copied().take(most).collect(),
            None => (0..self.len()).step_by(self.len().div_ceil(most).max(1)).collect(),
        }
    }

    /// The macros of the source that is swept.
    pub(crate) fn point(&self, number: usize) -> Point {
        if self.examples.is_some() {
            return self.sweeps.get(number);
        }
        let (row, index) = self.chosen[number];
        self.combine(&self.rows[row], index)
    }

    /// Those, and the probe's own.
    pub(crate) fn params(&self, number: usize) -> Map<String, Value> {
        points::as_map(&[self.fixed.clone(), self.point(number)].concat())
    }
}
