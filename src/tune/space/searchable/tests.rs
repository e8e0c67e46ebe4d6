use super::*;
use crate::{
    Code,
    probe::expression::constraints::{Constraints, Function},
    tune::backend::fake::{sweeps, system},
};
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

const NAMES: [&str; 8] = ["A", "B", "C", "D", "E", "F", "G", "H"];

fn with_filter<T>(constraints: &Constraints, work: impl FnOnce(&Filter<'_>) -> T) -> T {
    work(&Filter { system: &system(1), constraints, devices: vec![None], has_figures: true })
}

fn hundred_million() -> Points {
    let values = Vec::from_iter(0..10);
    sweeps(&NAMES.map(|name| (name, &values[..])))
}

#[test]
fn pruning_keeps_just_the_points_that_asking_each_would() {
    let conditions = [
        "A != 0",
        "A == 0 || B % A == 0",
        "C < D",
        "B + D != 3",
        "registers < A",
        "1",
        "D > 9",
        "C * B >= 2",
    ];
    let mut random = fastrand::Rng::with_seed(30);
    for _ in 0..200 {
        let values: Vec<Vec<_>> = (0..4).map(|_| (0..random.i64(1..6)).collect()).collect();
        let points =
            sweeps(&Vec::from_iter(NAMES.into_iter().zip(values.iter().map(Vec::as_slice))));
        let count = random.usize(..4);
        let chosen = random.choose_multiple(conditions.map(String::from), count);
        with_filter(&Constraints::parse(&chosen).unwrap(), |filter| {
            let all = |space: &Space<'_>| {
                Vec::from_iter(space.trials.iter().map(|it| space.point(it.point)))
            };
            let pruned = Searchable::new(&points, Point::new(), filter, None).unwrap();
            let asked = Space::new(&points, Point::new(), filter, None).unwrap();
            assert_eq!(all(&pruned.space), all(&asked), "{chosen:?}");
        });
    }
}

#[test]
fn a_fault_counts_only_where_no_other_condition_guards_against_it() {
    let points = sweeps(&[("A", &[0, 2]), ("B", &[0, 1])]);
    let count = |conditions: &[&str]| {
        let constraints =
            Constraints::parse(&Vec::from_iter(conditions.iter().map(ToString::to_string)));
        with_filter(&constraints.unwrap(), |filter| {
            Searchable::new(&points, Point::new(), filter, None).map(|it| it.count(0))
        })
    };
    assert_eq!(count(&["A * B != 0", "4 / A == 2"]).unwrap(), Some(1));
    assert!(count(&["4 / A == 2"]).unwrap_err().message().starts_with("at A=0"));
}

#[test]
fn a_hundred_million_points_are_counted_and_sampled_without_a_list() {
    let (points, constraints) =
        (hundred_million(), Constraints::parse(&["A < B && C != 3".into()]).unwrap());
    with_filter(&constraints, |filter| {
        let space = Searchable::new(&points, Point::new(), filter, None).unwrap();
        assert_eq!((space.count(0), space.trials()), (Some(45 * 9 * 100_000), None));
        let lattice = space.lattices().remove(0);
        for point in lattice.sample(200, &HashSet::new(), &mut fastrand::Rng::with_seed(1)).unwrap()
        {
            let params = space.space.params(point);
            assert!(params["A"].as_i64() < params["B"].as_i64() && params["C"] != 3, "{params:?}");
            assert_eq!(
                (&lattice.params(point), lattice.point_with(&params).unwrap()),
                (&params, Some(point))
            );
        }
        let shard = Searchable::new(&points, Point::new(), filter, "1/2".parse().ok());
        assert_eq!(shard.err().unwrap().code(), Code::LimitExceeded);
    });
}

#[test]
fn a_condition_on_all_parameters_is_asked_only_of_the_points_that_come_up() {
    let (points, calls) = (hundred_million(), Arc::new(AtomicUsize::new(0)));
    let (mut constraints, counted) = (Constraints::default(), Arc::clone(&calls));
    constraints.functions.push(Function {
        names: NAMES.map(String::from).into(),
        holds: Box::new(move |lookup| {
            counted.fetch_add(1, Relaxed);
            Ok(lookup("H") == 7)
        }),
    });
    with_filter(&constraints, |filter| {
        let space = Searchable::new(&points, Point::new(), filter, None).unwrap();
        let sample =
            space.lattices()[0].sample(20, &HashSet::new(), &mut fastrand::Rng::with_seed(1));
        let last_values =
            sample.unwrap().into_iter().map(|point| space.space.params(point)["H"].clone());
        assert_eq!((space.count(0), Vec::from_iter(last_values)), (None, vec![7.into(); 20]));
        assert!(calls.load(Relaxed) < 1000);
    });
}
