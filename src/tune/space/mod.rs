//! A sweep's points: each combination of the parameters' values that the `filter` keeps.
//!
//! Candidates are judged one at a time, so that only the chosen ones take memory.

pub(crate) mod filter;
#[cfg(feature = "full")]
pub(crate) mod points_file;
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
}

impl<'a> Space<'a> {
    pub(crate) fn new(
        sweeps: &'a Points,
        fixed: Point,
        filter: &Filter<'_>,
        rows: Option<Rows<'_>>,
    ) -> Result<Self> {
        let mut space =
            Self { sweeps, fixed, rows: Vec::new(), chosen: Vec::new(), trials: Vec::new() };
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
            filter.system.cancel.check()?;
            let (point, trials_before) = (self.chosen.len(), self.trials.len());
            for slot in 0..filter.devices.len() {
                let keeps = filter.keeps_point(slot, &|name| self.value(&row, index, name));
                let params = || points::as_map(&self.combine(&row, index));
                if keeps.map_err(|error| at_point(error, &params()))? {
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

    /// How many points it has.
    pub(crate) fn len(&self) -> usize {
        self.chosen.len()
    }

    /// Some point, even if none was chosen.
    pub(crate) fn any_point(&self) -> Point {
        if self.chosen.is_empty() { self.sweeps.get(0) } else { self.point(0) }
    }

    /// Up to `most` points from its first on, far apart, each with all its parameters.
    pub(crate) fn some_points(
        &self,
        most: usize,
    ) -> impl Iterator<Item = (Point, Map<String, Value>)> {
        let numbers = (0..self.len()).step_by(self.len().div_ceil(most).max(1));
        numbers.map(|number| (self.point(number), self.params(number)))
    }

    /// The macros of the source that is swept.
    pub(crate) fn point(&self, number: usize) -> Point {
        let (row, index) = self.chosen[number];
        self.combine(&self.rows[row], index)
    }

    /// Those, and the probe's own.
    pub(crate) fn params(&self, number: usize) -> Map<String, Value> {
        points::as_map(&[self.fixed.clone(), self.point(number)].concat())
    }
}
