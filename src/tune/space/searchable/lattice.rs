//! The points of one slot as a search sees them: by where each value stands in its parameter's list.

use super::{Filter, Space, pruning::Mask};
use crate::base::error::Result;
use fastrand::Rng;
use serde_json::{Map, Value};
use std::collections::{HashMap, HashSet};

/// In a space that is not listed, one point that is wanted may take so many random ones.
const DRAWS: usize = 20;

/// For each axis, the number of its value.
pub(crate) type Place = Vec<u32>;

/// A parameter that varies.
#[derive(Default)]
pub(crate) struct Axis {
    pub name: String,
    pub values: Vec<Value>,
    numbers: HashMap<String, u32>,
}

/// A tool may have saved 2 as 2.0.
fn key_of(value: &Value) -> String {
    value.as_f64().map_or_else(|| value.to_string(), |real| real.to_string())
}

impl Axis {
    fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    fn add(&mut self, value: Value) -> u32 {
        let number = self.values.len() as u32;
        self.numbers.entry(key_of(&value)).or_insert(number);
        self.values.push(value);
        number
    }

    fn number_of(&self, value: &Value) -> Option<u32> {
        self.numbers.get(&key_of(value)).copied()
    }
}

enum Members<'a> {
    Listed {
        points: Vec<usize>,
        places: HashMap<usize, Place>,
        by_place: HashMap<Place, Vec<usize>>,
    },
    /// Those combinations of the axes that `mask` has, and that `filter` then keeps.
    Lazy { space: &'a Space<'a>, mask: &'a Mask, filter: &'a Filter<'a>, slot: usize },
}

pub(crate) struct Lattice<'a> {
    pub axes: Vec<Axis>,
    members: Members<'a>,
}

impl<'a> Lattice<'a> {
    /// Each point has its number, and a value for each of `names`.
    pub(crate) fn listed(names: &[&str], all: impl Iterator<Item = (usize, Vec<Value>)>) -> Self {
        let mut axes: Vec<_> = names.iter().map(|name| Axis::named(name)).collect();
        let (mut points, mut places, mut by_place) = (Vec::new(), HashMap::new(), HashMap::new());
        let number = |(axis, value): (&mut Axis, Value)| {
            axis.number_of(&value).unwrap_or_else(|| axis.add(value))
        };
        let all: Vec<(_, Place)> = all
            .map(|(point, values)| (point, axes.iter_mut().zip(values).map(number).collect()))
            .collect();
        for (point, place) in all {
            let varying = place.into_iter().zip(&axes).filter(|(_, axis)| axis.values.len() > 1);
            let place: Place = varying.map(|(number, _)| number).collect();
            points.push(point);
            by_place.entry(place.clone()).or_insert_with(Vec::new).push(point);
            places.insert(point, place);
        }
        axes.retain(|axis| axis.values.len() > 1);
        Self { axes, members: Members::Listed { points, places, by_place } }
    }

    pub(super) fn lazy(
        space: &'a Space<'a>,
        mask: &'a Mask,
        filter: &'a Filter<'a>,
        slot: usize,
    ) -> Self {
        let mut axes = Vec::new();
        for bindings in space.sweeps.axes().iter().filter(|bindings| bindings.len() > 1) {
            let mut axis = Axis::named(&bindings[0].name);
            for binding in bindings {
                axis.add(binding.value.clone());
            }
            axes.push(axis);
        }
        Self { axes, members: Members::Lazy { space, mask, filter, slot } }
    }

    /// It has fewer if some conditions are asked only when a point is wanted.
    pub(crate) fn most_points(&self) -> usize {
        match &self.members {
            Members::Listed { points, .. } => points.len(),
            Members::Lazy { mask, .. } => mask.count(),
        }
    }

    /// The point that is `rank` among those, unless a condition rules it out.
    fn nth(&self, rank: usize) -> Result<Option<usize>> {
        match &self.members {
            Members::Listed { points, .. } => Ok(Some(points[rank])),
            Members::Lazy { mask, .. } => self.if_kept(mask.nth(rank)),
        }
    }

    fn if_kept(&self, point: usize) -> Result<Option<usize>> {
        let Members::Lazy { space, mask, filter, slot } = &self.members else {
            return Ok(Some(point));
        };
        let is_kept = mask.has(point) && (mask.is_exact || space.keeps(filter, *slot, point)?);
        Ok(is_kept.then_some(point))
    }

    pub(crate) fn place(&self, mut point: usize) -> Place {
        if let Members::Listed { places, .. } = &self.members {
            return places[&point].clone();
        }
        let mut place = vec![0; self.axes.len()];
        for (number, axis) in place.iter_mut().zip(&self.axes).rev() {
            *number = (point % axis.values.len()) as u32;
            point /= axis.values.len();
        }
        place
    }

    /// Its values for the parameters that vary.
    pub(crate) fn params(&self, point: usize) -> Map<String, Value> {
        let value =
            |(axis, at): (&Axis, u32)| (axis.name.clone(), axis.values[at as usize].clone());
        self.axes.iter().zip(self.place(point)).map(value).collect()
    }

    pub(crate) fn point_at(&self, place: &Place) -> Result<Option<usize>> {
        if let Members::Listed { by_place, .. } = &self.members {
            return Ok(by_place.get(place).map(|points| points[0]));
        }
        let numbers = self.axes.iter().zip(place);
        self.if_kept(numbers.fold(0, |point, (axis, at)| point * axis.values.len() + *at as usize))
    }

    /// The point that has these values for the parameters that vary.
    pub(crate) fn point_with(&self, params: &Map<String, Value>) -> Result<Option<usize>> {
        let number = |axis: &Axis| axis.number_of(params.get(&axis.name)?);
        let place = self.axes.iter().map(number).collect::<Option<_>>();
        place.map_or(Ok(None), |place| self.point_at(&place))
    }

    /// It, and the points of a file that have the same values.
    pub(crate) fn with_twins(&self, point: usize) -> Vec<usize> {
        match &self.members {
            Members::Listed { places, by_place, .. } => by_place[&places[&point]].clone(),
            Members::Lazy { .. } => vec![point],
        }
    }

    /// Up to `most` points that are not among `asked`, from the one of rank `first` on and around.
    pub(crate) fn in_turn(
        &self,
        first: usize,
        most: usize,
        asked: &HashSet<usize>,
    ) -> Result<Vec<usize>> {
        let all = (first..self.most_points()).chain(0..first).map(|rank| self.nth(rank));
        let is_new = |point: &Result<usize>| !point.as_ref().is_ok_and(|it| asked.contains(it));
        all.filter_map(Result::transpose).filter(is_new).take(most).collect()
    }

    /// Up to `most` random points that are not among `asked`; none only if there is no other.
    pub(crate) fn sample(
        &self,
        most: usize,
        asked: &HashSet<usize>,
        random: &mut Rng,
    ) -> Result<Vec<usize>> {
        let (count, mut points) = (self.most_points() as u64, Vec::new());
        if count == 0 {
            return Ok(points);
        }
        for _ in 0..DRAWS * most {
            let drawn = self.nth(random.u64(..count) as usize)?;
            points.extend(drawn.filter(|point| !asked.contains(point)));
            if points.len() == most {
                break;
            }
        }
        if points.is_empty() {
            self.in_turn(random.u64(..count) as usize, 1, asked)
        } else {
            Ok(points)
        }
    }
}
