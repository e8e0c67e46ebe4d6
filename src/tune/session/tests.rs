use super::*;
use crate::{
    Code, Error, Event,
    host::reporter::Reporter,
    tune::{
        backend::{
            Measured, TrialOutcome,
            fake::{Call, Fake, run_with_ms, system, trials},
        },
        best::Objective,
        strategy::{Score, all::All},
    },
};
use serde_json::json;
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Notes each trial as it comes, and scores it by `ms`.
#[derive(Default)]
struct Received {
    fresh: Vec<Trial>,
    from_store: Vec<Trial>,
    refuses: Option<usize>,
}

impl ResultSink<TrialOutcome> for Received {
    fn add(&mut self, trial: Trial, _: TrialOutcome, is_from_store: bool) -> Result<()> {
        if self.refuses == Some(trial.point) {
            return Err(Error::new(Code::WriteFailed, "the pipe is closed"));
        }
        if is_from_store { &mut self.from_store } else { &mut self.fresh }.push(trial);
        Ok(())
    }

    fn has_best(&self) -> bool {
        !self.fresh.is_empty()
    }

    fn score(&self, outcome: &TrialOutcome) -> Option<f64> {
        Objective::min("ms").score(outcome.run()?)
    }
}

/// Remembers the trials, and has room for `capacity` of them.
struct MemoryStore {
    trials: Mutex<Vec<Trial>>,
    capacity: usize,
}

impl MemoryStore {
    fn with(trials: Vec<Trial>) -> Self {
        Self { trials: Mutex::new(trials), capacity: usize::MAX }
    }
}

impl Store<TrialOutcome> for MemoryStore {
    fn replay(
        &self,
        trials: &[Trial],
        on_outcome: &mut dyn FnMut(Trial, TrialOutcome) -> Result<()>,
    ) -> Result<Vec<Trial>> {
        for trial in self.trials.lock().unwrap().iter().filter(|trial| trials.contains(trial)) {
            on_outcome(*trial, Measured::new(run_with_ms(json!(trial.point)), true).into())?;
        }
        Ok(Vec::new())
    }

    fn open(&self) -> Result<()> {
        if self.capacity == 0 { Err(Error::new(Code::WriteFailed, "read-only")) } else { Ok(()) }
    }

    fn add(&self, trial: Trial, _: &TrialOutcome) -> Result<()> {
        let mut trials = self.trials.lock().unwrap();
        if trials.len() == self.capacity {
            return Err(Error::new(Code::WriteFailed, "the disk is full"));
        }
        trials.push(trial);
        Ok(())
    }
}

/// A sweep of all of `wanted`, on the fake's clock.
struct Sweep<'a> {
    wanted: Vec<Trial>,
    jobs: usize,
    limit: Duration,
    store: Option<&'a dyn Store<TrialOutcome>>,
}

impl Sweep<'_> {
    fn of(slots: usize, points: usize) -> Self {
        Self { wanted: trials(slots, points), jobs: 1, limit: Duration::MAX, store: None }
    }

    fn run<const RUNS: bool>(self, fake: &Fake<'_, RUNS>) -> (Received, Result<()>) {
        let (system, mut received) = (system(self.jobs), Received::default());
        let budget = Budget { limit: self.limit, elapsed: &|| fake.elapsed(), ..Budget::UNLIMITED };
        let session = Session { store: self.store, budget, ..Session::new(&system, fake) };
        let ending = session.run(&mut All::new(self.wanted), &mut received);
        (received, ending)
    }
}

fn points(trials: &[Trial]) -> Vec<usize> {
    trials.iter().map(|trial| trial.point).collect()
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

mod scheduling {
    use super::*;

    #[test]
    fn each_trial_is_compiled_and_measured_once_however_the_work_is_cut() {
        let mut random = fastrand::Rng::with_seed(27);
        for _ in 0..200 {
            let mut wanted = trials(random.usize(1..4), random.usize(0..30));
            wanted.retain(|_| random.u8(0..4) > 0);
            let fake: Fake = Fake {
                batch_size: random.usize(1..20),
                groups: random.usize(1..4),
                compile_time: seconds(random.u64(0..40)),
                ..Fake::default()
            };
            let sweep =
                Sweep { wanted: wanted.clone(), jobs: random.usize(1..5), ..Sweep::of(0, 0) };
            let (received, ending) = sweep.run(&fake);
            ending.unwrap();
            assert_eq!(sorted(fake.compiles().concat()), sorted(points(&wanted)));
            assert_eq!(sorted(received.fresh), sorted(wanted));
            for compile in fake.compiles() {
                assert!(compile.len() <= 4);
                assert!(
                    compile.iter().all(|point| point % fake.groups == compile[0] % fake.groups)
                );
            }
        }
    }

    #[test]
    fn a_batch_is_measured_in_order_before_the_next_one_is_compiled() {
        let fake: Fake = Fake { batch_size: 2, ..Fake::default() };
        Sweep::of(1, 3).run(&fake).1.unwrap();
        let compile = |points: &[usize]| Call::Compile { slot: 0, points: points.to_vec() };
        let measure = |point| Call::Measure(Trial { slot: 0, point });
        let expected =
            [Call::Prepare, compile(&[0, 1]), measure(0), measure(1), compile(&[2]), measure(2)];
        assert_eq!(fake.calls(), expected);
    }

    #[test]
    fn a_group_is_cut_so_that_every_thread_has_a_compile() {
        let fake: Fake = Fake::default();
        Sweep { jobs: 3, ..Sweep::of(1, 6) }.run(&fake).1.unwrap();
        assert_eq!(sorted(fake.compiles()), [[0, 1], [2, 3], [4, 5]]);
        assert_eq!(fake.measured(), [0, 1, 2, 3, 4, 5]);
    }

    /// The slots of the compiles that came before the first point was measured.
    fn first_batch(calls: &[Call]) -> Vec<usize> {
        let before = calls.iter().take_while(|call| !matches!(call, Call::Measure(_)));
        before
            .filter_map(
                |call| if let Call::Compile { slot, .. } = call { Some(*slot) } else { None },
            )
            .collect()
    }

    #[test]
    fn slow_compiles_pause_after_half_a_minute_and_each_slot_has_had_its_turns() {
        let fake: Fake = Fake { compile_time: seconds(8), ..Fake::default() };
        let (received, _) = Sweep::of(2, 40).run(&fake);
        assert_eq!(first_batch(&fake.calls()), [0, 1, 0, 1]);
        let on_first_gpu: Vec<_> =
            received.fresh.into_iter().filter(|trial| trial.slot == 0).collect();
        assert_eq!(points(&on_first_gpu), Vec::from_iter(0..40));
    }

    #[test]
    fn compiles_never_pause_if_nothing_is_run() {
        let fake: Fake<false> = Fake { compile_time: seconds(60), ..Fake::default() };
        Sweep::of(1, 40).run(&fake).1.unwrap();
        assert_eq!(first_batch(&fake.calls()).len(), 10);
    }

    #[test]
    fn progress_counts_the_points_that_the_store_lacks() {
        let steps = Arc::new(Mutex::new(Vec::new()));
        let noted = Arc::clone(&steps);
        let listener = move |event: Event<'_>| {
            if let Event::Step { verb, done: done @ 1.., total } = event {
                noted.lock().unwrap().push(format!("{verb} {done}/{total}"));
            }
        };
        let system = System { reporter: Reporter::new(Some(Arc::new(listener))), ..system(1) };
        let (fake, store): (Fake, _) = (Fake::default(), MemoryStore::with(trials(1, 3)));
        let session = Session { store: Some(&store), ..Session::new(&system, &fake) };
        session.run(&mut All::new(trials(1, 5)), &mut Received::default()).unwrap();
        assert_eq!(*steps.lock().unwrap(), ["compiled 1/2", "compiled 2/2", "ran 1/2", "ran 2/2"]);
    }
}

mod budget {
    use super::*;

    #[test]
    fn no_point_starts_once_it_is_spent() {
        let fake: Fake = Fake { run_time: seconds(3), ..Fake::default() };
        let (received, ending) = Sweep { limit: seconds(10), ..Sweep::of(1, 100) }.run(&fake);
        ending.unwrap();
        assert_eq!(points(&received.fresh), [0, 1, 2, 3]);
    }

    #[test]
    fn batches_start_small_and_double() {
        let fake: Fake = Fake { compile_time: seconds(1), ..Fake::default() };
        Sweep { limit: seconds(100), ..Sweep::of(1, 16) }.run(&fake).1.unwrap();
        let calls = fake.calls();
        let batches = calls.split(|call| !matches!(call, Call::Measure(_))).map(<[_]>::len);
        assert_eq!(Vec::from_iter(batches.filter(|size| *size > 0)), [2, 2, 4, 8]);
    }

    #[test]
    fn one_point_is_run_even_if_its_compile_has_taken_all_of_it() {
        let fake: Fake = Fake { compile_time: seconds(19), ..Fake::default() };
        let (received, _) = Sweep { limit: seconds(5), ..Sweep::of(1, 100) }.run(&fake);
        assert_eq!((fake.compiles().len(), points(&received.fresh)), (1, vec![0]));
    }

    #[test]
    fn what_is_reserved_is_not_spent() {
        let (system, fake): (_, Fake) =
            (system(1), Fake { run_time: seconds(1), ..Fake::default() });
        let budget =
            Budget { limit: seconds(10), elapsed: &|| fake.elapsed(), reserve: &|| seconds(3) };
        let session = Session { budget, ..Session::new(&system, &fake) };
        session.run(&mut All::new(trials(1, 100)), &mut Received::default()).unwrap();
        assert_eq!(fake.measured().len(), 7);
    }

    #[test]
    fn with_none_the_store_is_only_read() {
        let (fake, store): (Fake, _) = (Fake::default(), MemoryStore::with(trials(1, 2)));
        let store = MemoryStore { capacity: 0, ..store };
        let sweep = Sweep { limit: Duration::ZERO, store: Some(&store), ..Sweep::of(1, 5) };
        let (received, ending) = sweep.run(&fake);
        ending.unwrap();
        assert_eq!((points(&received.from_store), fake.calls()), (vec![0, 1], vec![]));
    }
}

mod resuming {
    use super::*;

    #[test]
    fn sweeps_that_are_cut_short_add_up_to_one_whole_sweep() {
        let (store, mut measured) = (MemoryStore::with(Vec::new()), Vec::new());
        for _ in 0..4 {
            let fake: Fake = Fake { run_time: seconds(1), ..Fake::default() };
            let sweep = Sweep { limit: seconds(3), store: Some(&store), ..Sweep::of(1, 10) };
            let (received, _) = sweep.run(&fake);
            assert_eq!(points(&received.from_store), measured);
            measured.extend(fake.measured());
        }
        assert_eq!(measured, Vec::from_iter(0..10));
    }

    #[test]
    fn a_store_that_has_everything_spares_the_back_end() {
        let (fake, store): (Fake, _) = (Fake::default(), MemoryStore::with(trials(2, 5)));
        let (received, _) = Sweep { store: Some(&store), ..Sweep::of(2, 3) }.run(&fake);
        assert_eq!((received.from_store, fake.calls()), (trials(2, 3), vec![]));
    }

    #[test]
    fn a_store_that_cannot_be_written_fails_before_any_compile() {
        let fake: Fake = Fake::default();
        let store = MemoryStore { capacity: 0, ..MemoryStore::with(Vec::new()) };
        let (_, ending) = Sweep { store: Some(&store), ..Sweep::of(1, 3) }.run(&fake);
        assert_eq!((ending.unwrap_err().code(), fake.calls()), (Code::WriteFailed, vec![]));
    }

    #[test]
    fn a_full_disk_ends_the_sweep_but_costs_no_outcome() {
        let fake: Fake = Fake::default();
        let store = MemoryStore { capacity: 2, ..MemoryStore::with(Vec::new()) };
        let (received, ending) = Sweep { store: Some(&store), ..Sweep::of(1, 9) }.run(&fake);
        assert_eq!(ending.unwrap_err().code(), Code::WriteFailed);
        assert_eq!((points(&received.fresh), fake.measured()), (vec![0, 1, 2], vec![0, 1, 2]));
    }
}

mod stopping {
    use super::*;

    #[test]
    fn a_broken_toolkit_keeps_the_earlier_batches_and_the_warnings() {
        let fake: Fake = Fake { batch_size: 2, broken_at: Some(3), ..Fake::default() };
        let (system, mut received) = (system(1), Received::default());
        let ending = Session::new(&system, &fake).run(&mut All::new(trials(1, 9)), &mut received);
        assert_eq!(ending.unwrap_err().code(), Code::ToolkitBroken);
        assert_eq!(points(&received.fresh), [0, 1]);
        assert_eq!(system.take_warnings(), fake.warnings());
    }

    #[test]
    fn an_interrupt_starts_no_further_batch() {
        let (system, mut received) = (system(1), Received::default());
        let outcome_of = Box::new(|_| {
            system.cancel.cancel();
            Ok(TrialOutcome::RuledOut(Vec::new()))
        });
        let fake: Fake = Fake { batch_size: 1, outcome_of, ..Fake::default() };
        let ending = Session::new(&system, &fake).run(&mut All::new(trials(1, 9)), &mut received);
        assert_eq!((ending.unwrap_err().code(), fake.compiles()), (Code::Cancelled, vec![vec![0]]));
    }

    #[test]
    fn an_error_of_the_caller_s_ends_it_with_that_outcome_stored() {
        let (system, fake, store): (_, Fake, _) =
            (system(1), Fake::default(), MemoryStore::with(Vec::new()));
        let mut received = Received { refuses: Some(1), ..Received::default() };
        let session = Session { store: Some(&store), ..Session::new(&system, &fake) };
        assert!(session.run(&mut All::new(trials(1, 9)), &mut received).is_err());
        assert_eq!(*store.trials.lock().unwrap(), trials(1, 2));
    }

    #[test]
    fn a_batch_that_may_be_of_an_edited_header_is_not_measured() {
        let (system, fake): (_, Fake) = (system(1), Fake { batch_size: 2, ..Fake::default() });
        let check_sources = &|| match fake.compiles().len() {
            1 => Ok(()),
            _ => Err(Error::new(Code::SourceChanged, "a header was changed")),
        };
        let session = Session { check_sources, ..Session::new(&system, &fake) };
        let ending = session.run(&mut All::new(trials(1, 9)), &mut Received::default());
        assert_eq!(
            (ending.unwrap_err().code(), fake.measured()),
            (Code::SourceChanged, vec![0, 1])
        );
    }
}

mod rounds {
    use super::*;

    /// Starts at point 6, and moves to the better neighbour while there is one.
    #[derive(Default)]
    struct Descent {
        seen: Vec<Score>,
    }

    impl Strategy for Descent {
        fn recall(&self) -> Vec<Trial> {
            vec![Trial { slot: 0, point: 5 }]
        }

        fn next_round(&mut self, scores: &[Score]) -> Result<Vec<Trial>> {
            self.seen.extend(scores);
            let scored = self.seen.iter().filter_map(|one| Some((one.value?, one.trial.point)));
            let best = scored.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(6, |(_, point)| point);
            let around = (best.saturating_sub(1)..=best + 1).map(|point| Trial { slot: 0, point });
            Ok(around.filter(|trial| self.seen.iter().all(|one| one.trial != *trial)).collect())
        }
    }

    #[test]
    fn a_strategy_sees_the_scores_that_it_asked_for_whether_stored_new_or_failed() {
        let outcome_of = Box::new(|trial: Trial| {
            let mut run = run_with_ms(json!(trial.point));
            run.error = (trial.point == 2).then(|| Error::new(Code::ProbeFailed, "it crashed"));
            Ok(Measured::new(run, true).into())
        });
        let (system, fake): (_, Fake) = (system(1), Fake { outcome_of, ..Fake::default() });
        let store = MemoryStore::with([0, 5].map(|point| Trial { slot: 0, point }).to_vec());
        let mut descent = Descent::default();
        let session = Session { store: Some(&store), ..Session::new(&system, &fake) };
        session.run(&mut descent, &mut Received::default()).unwrap();

        let seen: Vec<_> = descent.seen.iter().map(|one| (one.trial.point, one.value)).collect();
        let succeeded = [5, 4, 6, 3].map(|point| (point, Some(point as f64)));
        assert_eq!(seen, [&succeeded[..], &[(2, None)]].concat());
        assert_eq!(fake.measured(), [4, 6, 3, 2]);
    }

    #[test]
    fn a_round_that_the_budget_cuts_short_is_the_last() {
        let (system, fake): (_, Fake) =
            (system(1), Fake { run_time: seconds(1), ..Fake::default() });
        let (budget, mut descent) = (
            Budget { limit: seconds(2), elapsed: &|| fake.elapsed(), ..Budget::UNLIMITED },
            Descent::default(),
        );
        let session = Session { budget, ..Session::new(&system, &fake) };
        session.run(&mut descent, &mut Received::default()).unwrap();
        assert_eq!((fake.measured(), descent.seen), (vec![5, 6], vec![]));
    }
}
