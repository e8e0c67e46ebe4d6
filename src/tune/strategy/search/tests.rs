use super::*;
use serde_json::{Value, json};

const SIDE: usize = 6;

/// Four parameters, each with the first powers of two.
fn lattice(points: usize) -> Lattice<'static> {
    let values = |point| exponents(point).map(|exponent| Value::from(1 << exponent)).into();
    Lattice::listed(&["A", "B", "C", "D"], (0..points).map(|point| (point, values(point))))
}

fn exponents(point: usize) -> [usize; 4] {
    [0, 1, 2, 3].map(|at| point / SIDE.pow(at) % SIDE)
}

/// 1 at one point, and more the farther from it.
fn bowl(point: usize) -> Option<f64> {
    let steps =
        exponents(point).into_iter().zip([4, 1, 3, 2]).map(|(own, best)| own.abs_diff(best));
    Some(1.0 + steps.sum::<usize>() as f64)
}

fn limits(evaluations: Option<usize>, seed: u64) -> Limits {
    Limits { evaluations, has_budget: false, seed }
}

fn rounds(search: Search<'_>, score: &dyn Fn(usize) -> Option<f64>) -> Vec<Vec<usize>> {
    let (mut strategy, mut rounds) = (vec![search], Vec::new());
    let mut trials = strategy.recall();
    loop {
        let scores = trials.iter().map(|trial| Score { trial: *trial, value: score(trial.point) });
        trials = strategy.next_round(&Vec::from_iter(scores)).unwrap();
        if trials.is_empty() {
            return rounds;
        }
        rounds.push(trials.iter().map(|trial| trial.point).collect());
    }
}

fn search(points: usize, limits: Limits, score: &dyn Fn(usize) -> Option<f64>) -> Vec<Vec<usize>> {
    rounds(Search::new(&lattice(points), limits, Vec::new(), Vec::new()), score)
}

#[test]
fn it_finds_the_one_best_of_1296_points_in_50_and_repeats_itself_for_a_seed() {
    let [first, again, other] = [1, 1, 2].map(|seed| search(1296, limits(Some(50), seed), &bowl));
    assert!(first == again && first != other);
    for rounds in [first, other] {
        assert_eq!(Vec::from_iter(rounds.iter().map(Vec::len)), [8, 8, 8, 8, 8, 10]);
        assert_eq!(HashSet::<_>::from_iter(rounds.concat()).len(), 50);
        assert!(rounds.concat().into_iter().any(|point| bowl(point) == Some(1.0)));
    }
}

#[test]
fn it_learns_to_avoid_the_points_that_fail() {
    let score = |point| bowl(point).filter(|_| exponents(point)[0] >= 4);
    let later = search(1296, limits(Some(40), 0), &score)[2..].concat();
    // Two of three fail.
    assert!(4 * later.iter().filter(|point| score(**point).is_none()).count() < later.len());
}

#[test]
fn on_a_budget_it_goes_on_until_each_point_was_tried_once_whatever_the_scores() {
    for points in [0, 1, 7, 9, 70] {
        for score in [&bowl as &dyn Fn(usize) -> Option<f64>, &|_| None, &|_| Some(-1.0)] {
            let mut all =
                search(points, Limits { has_budget: true, ..limits(None, 0) }, score).concat();
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(0..points));
        }
    }
}

#[test]
fn with_no_limit_it_ends_once_gains_stop() {
    let lattice = lattice(1296);
    let has_ended = |scores: Vec<f64>| {
        let tried = scores.into_iter().enumerate().collect();
        Search { tried, ..Search::new(&lattice, limits(None, 0), vec![], vec![]) }.round_size() == 0
    };
    let gain_at =
        |at, count, score| (0..count).map(|own| if own == at { score } else { 2.0 }).collect();
    assert!(!has_ended(vec![2.0; 200]) && has_ended(vec![2.0; 201]));
    assert!(!has_ended(gain_at(150, 300, 1.9)) && has_ended(gain_at(150, 351, 1.9)));
    assert!(has_ended(gain_at(150, 300, 1.99)) && has_ended(vec![f64::INFINITY; 200]));
}

#[test]
fn logged_points_count_and_starts_come_first() {
    let lattice = lattice(1296);
    let search = Search::new(&lattice, limits(Some(20), 0), (100..112).collect(), vec![5, 100, 6]);
    let asked = rounds(search, &bowl).concat();
    assert_eq!((asked.len(), &asked[..2]), (8, &[5, 6][..]));
    assert!(asked.iter().all(|point| !(100..112).contains(point)));
}

#[test]
fn starts_are_unlike_each_other_and_each_search_gives_its_best_first() {
    let lattice = lattice(1296);
    let scored = (0..1296).map(|point| (point, point as f64)).collect();
    let own = starts::distinct(&lattice, 1, scored);
    assert_eq!((own.len(), &own[0]), (8, &lattice.params(1)));
    assert!(![0, 2, 7].iter().any(|near| own.contains(&lattice.params(*near))));

    let point =
        |a: f64| json!({ "A": a, "B": 1, "C": 1, "D": 1, "GONE": 3 }).as_object().unwrap().clone();
    let earlier = [vec![point(2.0), point(4.0)], vec![point(3.0), point(2.0)], vec![point(8.0)]];
    assert_eq!(starts::first_round(&lattice, &earlier).unwrap(), [1, 3, 2]);
}
