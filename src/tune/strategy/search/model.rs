//! Predicts which points are worth trying, with a Gaussian process that has nothing to fit.
//!
//! Near points have like scores. Each parameter also has an effect of its own, which lets a few
//! points say something about far ones. The model sees only the ranks of the scores, so one very
//! slow point does not drown the rest, and a failed one is just the worst.

use crate::tune::space::searchable::lattice::{Axis, Place};
use nalgebra::{DMatrix, DVector};
use serde_json::Value;

/// How far apart two values of a parameter are: for any difference, for the whole of its range,
/// and if only one of them is a power of two, which hardware tends to favour.
const ANY_DIFFERENCE: f32 = 0.03;
const WHOLE_RANGE: f32 = 0.5;
const POWER_OF_TWO: f32 = 0.2;
/// The same for values that have no order, such as types.
const OTHER_WORD: f32 = 0.3;
/// The parts of a score's variance, beside 1 for what only near points share: the effects of the
/// parameters one by one, and what says nothing about other points.
const OWN_EFFECTS: f32 = 1.5;
const NOISE: f32 = 0.05;
/// Only a gain past this counts, in standard deviations, or small sure gains would fill each round.
const LEAST_GAIN: f32 = 0.3;

/// One value of one parameter.
#[derive(Clone, Copy)]
struct Coordinate {
    number: u32,
    /// From 0 to 1.
    position: f32,
    power_of_two: f32,
    /// The least distance to any other value.
    step: f32,
}

pub(super) struct Coordinates(Vec<Coordinate>);

impl Coordinates {
    fn distance(&self, other: &Self) -> f32 {
        let mut distance = 0.0;
        for (a, b) in self.0.iter().zip(&other.0) {
            distance += f32::from(a.number != b.number) * a.step
                + WHOLE_RANGE * (a.position - b.position).abs()
                + POWER_OF_TWO * (a.power_of_two - b.power_of_two).abs();
        }
        distance
    }

    /// 1 for the same point, and toward 0 for far ones.
    pub(super) fn similarity(&self, other: &Self) -> f32 {
        libm::expf(-self.distance(other))
    }

    /// Besides their similarity, each parameter in which the two are near counts by itself.
    fn with_own_effects(&self, other: &Self) -> f32 {
        let distance = self.distance(other);
        let farthest = self.0.len().max(1) as f32 * (ANY_DIFFERENCE + WHOLE_RANGE + POWER_OF_TWO);
        libm::expf(-distance) + OWN_EFFECTS * (1.0 - distance / farthest)
    }
}

fn coordinates_of(values: &[Value]) -> Vec<Coordinate> {
    let blank = |number, step| Coordinate { number, position: 0.0, power_of_two: 0.0, step };
    let as_real = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from));
    let Some(reals) = values.iter().map(as_real).collect::<Option<Vec<_>>>() else {
        return (0..values.len() as u32).map(|number| blank(number, OTHER_WORD)).collect();
    };
    let mut sorted = reals.clone();
    sorted.sort_by(f64::total_cmp);
    let (least, most) = (sorted[0], sorted[sorted.len() - 1]);
    let coordinate = |(real, number): (&f64, u32)| {
        // Sizes act by their ratios. Other numbers, such as modes from 0 on, only have an order.
        if least <= 0.0 || least == most {
            let position =
                sorted.partition_point(|it| it < real) as f32 / (sorted.len() - 1) as f32;
            return Coordinate { position, ..blank(number, ANY_DIFFERENCE) };
        }
        Coordinate {
            position: ((libm::log(*real) - libm::log(least))
                / (libm::log(most) - libm::log(least)).max(1e-300)) as f32,
            power_of_two: f32::from(libm::frexp(*real).0 == 0.5),
            ..blank(number, ANY_DIFFERENCE)
        }
    };
    reals.iter().zip(0..).map(coordinate).collect()
}

/// Where each value of each parameter lies.
pub(super) struct Geometry(Vec<Vec<Coordinate>>);

impl Geometry {
    pub(super) fn new(axes: &[Axis]) -> Self {
        Self(axes.iter().map(|axis| coordinates_of(&axis.values)).collect())
    }

    pub(super) fn locate(&self, place: &Place) -> Coordinates {
        Coordinates(self.0.iter().zip(place).map(|(axis, at)| axis[*at as usize]).collect())
    }
}

fn normal_cdf(z: f32) -> f32 {
    0.5 * libm::erfcf(-z / std::f32::consts::SQRT_2)
}

fn normal_quantile(share: f32) -> f32 {
    let (mut low, mut high) = (-8.0, 8.0);
    for _ in 0..24 {
        let middle = f32::midpoint(low, high);
        *(if normal_cdf(middle) < share { &mut low } else { &mut high }) = middle;
    }
    low
}

/// The normal scores of their ranks, with a mean of 0 and a variance of 1. Higher is better.
fn merits(scores: &[f64]) -> DVector<f32> {
    let count = scores.len() as f32;
    let merit = |score: &f64| {
        let better = scores.iter().filter(|other| *other < score).count() as f32;
        let equal = scores.iter().filter(|other| *other == score).count() as f32;
        -normal_quantile((better + equal / 2.0) / count)
    };
    let merits = DVector::from_iterator(scores.len(), scores.iter().map(merit));
    merits.add_scalar(-merits.mean()) / merits.variance().sqrt().max(1e-6)
}

fn expected_improvement(gain: f32, deviation: f32) -> f32 {
    let z = gain / deviation;
    let density = libm::expf(-z * z / 2.0) / std::f32::consts::TAU.sqrt();
    deviation * (z * normal_cdf(z) + density)
}

/// Where the next points may lie.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    /// Around those that did well.
    Near,
    /// Also wherever the parameters' own effects lead.
    Far,
}

/// The positions of up to `count` of the `candidates`, the most promising first. `known` has a
/// point for each of the `scores`, of which lower is better.
pub(super) fn most_promising(
    known: &[Coordinates],
    scores: &[f64],
    candidates: &[Coordinates],
    count: usize,
    reach: Reach,
) -> Vec<usize> {
    let (covariance, least_gain): (fn(&_, &_) -> f32, _) = match reach {
        Reach::Near => (Coordinates::similarity, 0.0),
        Reach::Far => (Coordinates::with_own_effects, LEAST_GAIN),
    };
    let among_known = DMatrix::from_fn(known.len(), known.len(), |row, column| {
        covariance(&known[row], &known[column]) + if row == column { NOISE } else { 0.0 }
    });
    let factor = among_known.cholesky().expect("the noise makes it positive definite").unpack();
    let merits = merits(scores);
    let whitened = factor.solve_lower_triangular_unchecked(&merits);
    let amplitude = (whitened.norm_squared() / known.len() as f32).sqrt().max(1e-3);

    let mut explained = DMatrix::from_fn(known.len(), candidates.len(), |row, column| {
        covariance(&known[row], &candidates[column])
    });
    factor.solve_lower_triangular_unchecked_mut(&mut explained);
    let means = explained.tr_mul(&whitened);
    let variance = |(at, point): (usize, &Coordinates)| {
        covariance(point, point) - explained.column(at).norm_squared()
    };
    let mut variances: Vec<_> = candidates.iter().enumerate().map(variance).collect();

    // Each pick is assumed to turn out as predicted, so that the next one goes elsewhere.
    let (mut picks, mut best) = (Vec::new(), merits.max());
    let mut explained_by_picks: Vec<DVector<f32>> = Vec::new();
    let mut open: Vec<_> = (0..candidates.len()).collect();
    while picks.len() < count {
        let promise = |at: usize| {
            expected_improvement(
                means[at] - best - least_gain,
                amplitude * variances[at].max(1e-9).sqrt(),
            )
        };
        let promises = open.iter().map(|at| promise(*at)).enumerate();
        let Some((position, _)) = promises.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        let pick = open.swap_remove(position);
        let mut shared = -explained.tr_mul(&explained.column(pick));
        for earlier in &explained_by_picks {
            shared.axpy(-earlier[pick], earlier, 1.0);
        }
        let deviation = (variances[pick].max(0.0) + 1e-3).sqrt();
        for (at, candidate) in candidates.iter().enumerate() {
            shared[at] = (shared[at] + covariance(candidate, &candidates[pick])) / deviation;
            variances[at] -= shared[at] * shared[at];
        }
        explained_by_picks.push(shared);
        best = best.max(means[pick]);
        picks.push(pick);
    }
    picks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_parameter_does_carries_to_points_far_from_all_known_ones() {
        // With so many switches, opposite corners share nothing by their similarity.
        const SWITCHES: usize = 40;
        let values = coordinates_of(&[false.into(), true.into()]);
        let point = |first: bool, others: bool| {
            let is_on = |switch| if switch == 0 { first } else { others };
            Coordinates((0..SWITCHES).map(|switch| values[usize::from(is_on(switch))]).collect())
        };
        let known = [point(false, false), point(true, false)];
        let candidates = [point(false, true), point(true, true)];

        assert_eq!(most_promising(&known, &[1.0, 2.0], &candidates, 1, Reach::Far), [0]);
        assert_eq!(most_promising(&known, &[2.0, 1.0], &candidates, 1, Reach::Far), [1]);
    }
}
