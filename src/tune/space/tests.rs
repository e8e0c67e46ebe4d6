use super::*;
use crate::{
    Code, Device, Param,
    probe::{expression::constraints::Constraints, param::Binding},
    tune::backend::fake::{sweeps, system},
};
use serde_json::json;

fn gpu(sm_count: Option<u32>) -> Device {
    Device { sm_count, ..Device::default() }
}

/// The trials that `--where` keeps, each as `slot:A,B`, and the codes of the warnings.
fn chosen(
    points: &Points,
    condition: &str,
    gpus: &[Device],
    has_figures: bool,
    rows: Option<Rows<'_>>,
) -> Result<(Vec<String>, Vec<Code>)> {
    let (system, constraints) = (system(1), Constraints::parse(&[condition.into()])?);
    let devices = gpus.iter().map(Some).collect();
    let filter = Filter { system: &system, constraints: &constraints, devices, has_figures };
    let space = Space::new(points, Point::new(), &filter, rows)?;
    let label = |trial: &Trial| {
        let params = space.params(trial.point);
        format!("{}:{},{}", trial.slot, params["A"], params["B"])
    };
    let warnings = system.take_warnings().iter().map(|warning| warning.code).collect();
    Ok((space.trials().iter().map(label).collect(), warnings))
}

fn two_by_two() -> Points {
    sweeps(&[("A", &[1, 2]), ("B", &[10, 20])])
}

#[test]
fn the_last_parameter_varies_fastest_among_the_points_that_are_kept() {
    let (trials, _) = chosen(&two_by_two(), "A * B != 10", &[gpu(None)], false, None).unwrap();
    assert_eq!(trials, ["0:1,20", "0:2,10", "0:2,20"]);
}

#[test]
fn each_gpu_keeps_the_points_that_suit_it() {
    let gpus = [gpu(Some(10)), gpu(Some(20))];
    let (trials, _) = chosen(&two_by_two(), "A * B <= sm_count", &gpus, false, None).unwrap();
    assert_eq!(trials, ["0:1,10", "1:1,10", "1:1,20", "1:2,10"]);
}

#[test]
fn a_point_that_depends_on_an_unknown_value_is_left_out_with_a_warning() {
    let found = chosen(&two_by_two(), "A == 1 || sm_count > 0", &[gpu(None)], false, None).unwrap();
    assert_eq!(found, (vec!["0:1,10".into(), "0:1,20".into()], vec![Code::ValueUnknown]));
}

#[test]
fn a_point_is_compiled_only_if_its_figures_could_still_let_it_through() {
    let found =
        chosen(&two_by_two(), "B == 10 && registers < 64", &[gpu(None)], true, None).unwrap();
    assert_eq!(found, (vec!["0:1,10".into(), "0:2,10".into()], vec![]));
}

#[test]
fn a_faulty_expression_names_its_point() {
    let error = chosen(&two_by_two(), "B / (2 - A) > 0", &[gpu(None)], false, None).unwrap_err();
    assert!(error.message().starts_with("at A=2 B=10"), "{error}");
}

#[test]
fn the_sweeps_multiply_the_rows_of_a_points_file() {
    let row = |value: i64| Ok(vec![Binding::new("A", None, &Param::from(value))?]);
    let points = sweeps(&[("A", &[7]), ("B", &[10, 20])]);
    let mut rows = [7, 8, 9].into_iter().map(row);
    let (trials, _) = chosen(&points, "A != 8", &[gpu(None)], false, Some(&mut rows)).unwrap();
    assert_eq!(trials, ["0:7,10", "0:7,20", "0:9,10", "0:9,20"]);
}

#[test]
fn too_many_chosen_points_are_refused() {
    let values = Vec::from_iter(0..317);
    let points = sweeps(&[("A", &values), ("B", &values)]);
    let error = chosen(&points, "1", &[gpu(None)], false, None).unwrap_err();
    assert_eq!(error.code(), Code::LimitExceeded);
}

#[test]
fn a_parameter_hides_a_figure_of_the_same_name() {
    let (system, constraints) = (system(1), Constraints::parse(&["block == 64".into()]).unwrap());
    let filter = Filter {
        system: &system,
        constraints: &constraints,
        devices: vec![None],
        has_figures: true,
    };
    let block = |threads: u32| Map::from_iter([("block".to_owned(), json!(threads))]);
    assert!(filter.keeps_kernel(0, &block(64), &block(256)).unwrap());
    assert!(!filter.keeps_kernel(0, &Map::new(), &block(256)).unwrap());
}
