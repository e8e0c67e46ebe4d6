use super::{setup::Setup, *};
use crate::{
    Api, CudaFailure, Error, Probe,
    compile::tracker::JobInputs,
    probe::{Unit, expression::constraints::Constraints, points::Point},
    tune::{
        backend::fake::{Fake, run_with_ms, sweeps, system},
        fingerprint::SourceFingerprint,
        session::Session,
        strategy::all::All,
    },
};
use serde_json::json;
use std::{collections::BTreeMap, fs, path::PathBuf, sync::Arc};

/// A sweep of `N` with a real log and the fake back end. A variant has `10 * N` registers.
#[derive(Clone)]
struct Sweep {
    log: PathBuf,
    values: Vec<i64>,
    gpus: u32,
    condition: &'static str,
    deadline: Duration,
    toolkit: &'static str,
    /// How the point with `N` = 2 fails, and whether that is its own doing.
    failure: Option<(Code, bool)>,
    /// CUDA's status in that failure.
    status: Option<i32>,
    /// The digest of a header that only the point with `N` = 3 reads.
    header: u128,
    has_time: bool,
}

/// The values of `N` that were measured, and those that have a run in the end.
type Ran = (Vec<i64>, Vec<i64>);

impl Sweep {
    fn new(dir: &tempfile::TempDir) -> Self {
        Self {
            log: dir.path().join("log.jsonl"),
            values: vec![1, 2, 3],
            gpus: 1,
            condition: "1",
            deadline: Duration::from_secs(5),
            toolkit: "13.0.88",
            failure: None,
            status: None,
            header: 1,
            has_time: true,
        }
    }

    fn outcome(
        &self,
        filter: &Filter<'_>,
        trial: Trial,
        params: Map<String, Value>,
    ) -> Result<TrialOutcome> {
        let n = params["N"].as_i64().unwrap();
        let figures = Map::from_iter([("registers".to_owned(), json!(10 * n))]);
        if !filter.keeps_kernel(trial.slot, &params, &figures)? {
            return Ok(TrialOutcome::RuledOut(vec![figures]));
        }
        let failure = self.failure.filter(|_| n == 2);
        let mut error = failure.map(|(code, _)| Error::new(code, "it failed"));
        if let Some(status) = self.status {
            error = error.map(|it| it.with_cuda(CudaFailure::new(Api::Runtime, "call", status)));
        }
        let run = Run { params, error, ordinal: Some(trial.slot as u32), ..run_with_ms(json!(n)) };
        let is_final = failure.is_none_or(|(_, is_final)| is_final);
        Ok(Measured { run, is_final, admitted_by: Some(figures) }.into())
    }

    fn run(&self) -> Result<Ran> {
        let (system, arch) = (system(1), "90".parse()?);
        let gpu =
            |ordinal| Device { ordinal: Some(ordinal), sm_count: Some(132), ..Device::default() };
        let slots: Vec<_> =
            (0..self.gpus).map(|at| DeviceSlot::on(&system, arch, gpu(at))).collect();
        let setup = Setup {
            source: "digest".into(),
            flags: Vec::new(),
            flags_digest: None,
            toolkit: self.toolkit.into(),
            target: arch,
            keeps_plain_target: false,
            gpu: Some(GpuModel::of(&gpu(0))),
        };
        let setups = vec![setup; slots.len()];
        let constraints = Constraints::parse(&[self.condition.into()])?;
        let devices = vec![None; slots.len()];
        let filter =
            Filter { system: &system, constraints: &constraints, devices, has_figures: true };
        let points = sweeps(&[("N", &self.values)]);
        let space = Space::new(&points, Point::new(), &filter, None)?;

        let unit = Unit::load(&Probe::text(""))?;
        let sources = SourceFingerprint::new(vec![&unit], &system.env);
        let inputs_of = |trial: Trial| {
            let own_digest = if space.params(trial.point)["N"] == 3 { self.header } else { 0 };
            Ok(vec![Arc::new(JobInputs { own_digest, ..JobInputs::default() })])
        };
        let current = Current {
            slots: &slots,
            setups: &setups,
            sources: &sources,
            inputs_of: &inputs_of,
            runs_variants: false,
        };
        let running = Running { deadline: self.deadline, has_time: self.has_time, uses_gpu: true };
        let secrets = Secrets::default();
        let log = Log::new(&self.log, &space, &filter, current, &secrets, running);
        let outcome_of =
            Box::new(|trial: Trial| self.outcome(&filter, trial, space.params(trial.point)));
        let (fake, mut outcomes): (Fake, _) =
            (Fake { outcome_of, ..Fake::default() }, BTreeMap::new());
        let session = Session { store: Some(&log), ..Session::new(&system, &fake) };
        session.run(&mut All::new(space.trials().to_vec()), &mut outcomes)?;

        let n = |params: &Map<String, Value>| params["N"].as_i64().unwrap();
        let mut measured: Vec<_> =
            fake.measured().iter().map(|point| n(&space.params(*point))).collect();
        if self.gpus > 1 {
            measured.sort();
        }
        Ok((measured, outcomes.values().filter_map(|one| Some(n(&one.run()?.params))).collect()))
    }

    fn measured(&self) -> Vec<i64> {
        self.run().unwrap().0
    }
}

const NONE: [i64; 0] = [];

#[test]
fn points_are_found_by_their_values_when_the_sweeps_change() {
    let dir = tempfile::tempdir().unwrap();
    assert_eq!(Sweep::new(&dir).measured(), [1, 2, 3]);
    let wider = Sweep { values: vec![4, 3, 1], ..Sweep::new(&dir) };
    assert_eq!(wider.run().unwrap(), (vec![4], vec![4, 3, 1]));
}

#[test]
fn a_point_that_is_listed_twice_takes_two_lines() {
    let dir = tempfile::tempdir().unwrap();
    Sweep::new(&dir).measured();
    let twice = Sweep { values: vec![2, 2], ..Sweep::new(&dir) };
    assert_eq!((twice.measured(), twice.measured()), (vec![2], vec![]));
}

#[test]
fn each_of_several_gpus_has_its_own_line() {
    let dir = tempfile::tempdir().unwrap();
    Sweep { values: vec![1], ..Sweep::new(&dir) }.measured();
    let both = Sweep { values: vec![1, 2], gpus: 2, ..Sweep::new(&dir) };
    assert_eq!((both.measured(), both.measured()), (vec![1, 2, 2], vec![]));
}

#[test]
fn a_failure_is_run_again_only_if_it_was_not_the_point_s_own() {
    for (is_final, again) in [(true, vec![]), (false, vec![2])] {
        let dir = tempfile::tempdir().unwrap();
        Sweep { failure: Some((Code::VariantFailed, is_final)), ..Sweep::new(&dir) }.measured();
        assert_eq!(Sweep::new(&dir).measured(), again);
    }
}

#[test]
fn a_failure_that_may_pass_is_run_again_after_the_new_points() {
    let (full, lost, bad_address) = (Some(2), Some(999), Some(700));
    for (status, again) in
        [(full, vec![4, 2]), (lost, vec![4, 2]), (None, vec![4, 2]), (bad_address, vec![4])]
    {
        let dir = tempfile::tempdir().unwrap();
        Sweep { failure: Some((Code::ProbeFailed, true)), status, ..Sweep::new(&dir) }.measured();
        let only_read = Sweep { has_time: false, ..Sweep::new(&dir) };
        assert_eq!(only_read.run().unwrap(), (vec![], vec![1, 2, 3]));
        let wider = Sweep { values: vec![1, 2, 3, 4], ..Sweep::new(&dir) };
        assert_eq!((wider.measured(), wider.measured()), (again, vec![]), "{status:?}");
    }
}

#[test]
fn only_the_points_that_read_a_changed_header_are_run_again() {
    let dir = tempfile::tempdir().unwrap();
    let with = |header| Sweep { header, ..Sweep::new(&dir) }.measured();
    assert_eq!([with(1), with(2), with(2), with(1)], [vec![1, 2, 3], vec![3], vec![], vec![]]);
}

#[test]
fn counts_that_a_tool_saved_as_reals_are_read() {
    let dir = tempfile::tempdir().unwrap();
    let sweep = Sweep::new(&dir);
    sweep.measured();
    let mut text = fs::read_to_string(&sweep.log).unwrap();
    for count in ["\"log_format\":1", "\"ordinal\":0", "\"sm_count\":132"] {
        assert!(text.contains(count));
        text = text.replace(count, &format!("{count}.0"));
    }
    fs::write(&sweep.log, text).unwrap();
    assert_eq!(sweep.measured(), NONE);
}

#[test]
fn a_timeout_is_run_again_only_under_a_longer_deadline() {
    let dir = tempfile::tempdir().unwrap();
    let short = Sweep { failure: Some((Code::Timeout, true)), ..Sweep::new(&dir) };
    assert_eq!((short.measured(), short.measured()), (vec![1, 2, 3], vec![]));
    let long = Sweep { deadline: Duration::from_secs(6), ..Sweep::new(&dir) };
    assert_eq!((long.measured(), long.measured()), (vec![2], vec![]));
}

#[test]
fn logged_figures_are_judged_by_the_present_constraints() {
    let dir = tempfile::tempdir().unwrap();
    let with = |condition| Sweep { condition, ..Sweep::new(&dir) }.run().unwrap();
    assert_eq!(with("registers <= 20"), (vec![1, 2, 3], vec![1, 2]));
    assert_eq!(with("registers <= 10"), (vec![], vec![1]));
    assert_eq!(with("registers <= 30"), (vec![3], vec![1, 2, 3]));
}

#[test]
fn a_log_that_is_cut_at_any_byte_costs_only_the_cut_lines() {
    let dir = tempfile::tempdir().unwrap();
    let sweep = Sweep { values: vec![1, 2], ..Sweep::new(&dir) };
    sweep.measured();
    let whole = fs::read_to_string(&sweep.log).unwrap();
    let ends: Vec<_> = whole.match_indices('\n').map(|(at, _)| at).collect();
    for length in 0..whole.len() {
        fs::write(&sweep.log, &whole[..length]).unwrap();
        let kept = ends.iter().filter(|end| **end <= length).count();
        assert_eq!(sweep.measured(), [1, 2][kept..], "cut at {length}");
        assert_eq!(sweep.measured(), NONE, "cut at {length}");
    }
}

#[test]
fn a_log_of_another_setup_is_refused_and_left_unchanged() {
    let dir = tempfile::tempdir().unwrap();
    let first = Sweep::new(&dir);
    first.measured();
    let before = fs::read(&first.log).unwrap();
    let error = Sweep { toolkit: "12.9.86", ..first.clone() }.run().unwrap_err();
    assert!(error.code() == Code::BadLog && error.message().contains("13.0.88"), "{error}");
    assert_eq!(fs::read(&first.log).unwrap(), before);
}
