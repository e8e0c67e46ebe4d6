//! Which run is the best.

use crate::{Code, Error, Run, base::text, binary::name};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// Only so many of the values' names are kept, for a suggestion.
const MOST_NAMES: usize = 1000;

/// The value by which runs are ranked.
pub(crate) struct Objective {
    pub name: String,
    pub is_min: bool,
}

impl Objective {
    pub(crate) fn min(name: &str) -> Self {
        Self { name: name.to_owned(), is_min: true }
    }

    pub(crate) fn max(name: &str) -> Self {
        Self { name: name.to_owned(), is_min: false }
    }

    pub(crate) fn goal(&self) -> &'static str {
        if self.is_min { "min" } else { "max" }
    }

    /// Lower is better. A run that failed has no score, whatever it reported.
    pub(crate) fn score(&self, run: &Run) -> Option<f64> {
        if run.error.is_some() {
            return None;
        }
        let value = run.values.get(&self.name)?.as_f64()?;
        Some(if self.is_min { value } else { -value })
    }
}

pub(crate) struct Best {
    score: f64,
    /// The run's position in the answer.
    pub position: usize,
    /// As the probe reported it.
    pub value: Value,
    /// For a variant, its kernel's bare name.
    pub kernel: Option<String>,
}

impl Best {
    /// Of equal runs, the first is the best, in whichever order they finished.
    fn beats(&self, other: &Self) -> bool {
        self.score.total_cmp(&other.score).then(self.position.cmp(&other.position)).is_lt()
    }
}

/// The best run so far in each slot. It does not grow with the number of runs.
pub(crate) struct Ranking {
    pub objective: Objective,
    bests: BTreeMap<usize, Best>,
    reported_names: BTreeSet<String>,
}

impl Ranking {
    pub(crate) fn new(objective: Objective) -> Self {
        Self { objective, bests: BTreeMap::new(), reported_names: BTreeSet::new() }
    }

    pub(crate) fn add(&mut self, slot: usize, position: usize, run: &Run) {
        let room = MOST_NAMES - self.reported_names.len();
        self.reported_names.extend(run.values.keys().take(room).cloned());
        let Some(score) = self.objective.score(run) else { return };
        let symbol = run.kernel.as_ref().and_then(|figures| figures.get("symbol")?.as_str());
        let kernel = symbol.map(|symbol| name::bare(symbol).to_owned());
        let new = Best { score, position, value: run.values[&self.objective.name].clone(), kernel };
        if self.bests.get(&slot).is_none_or(|old| new.beats(old)) {
            self.bests.insert(slot, new);
        }
    }

    pub(crate) fn best(&self) -> Option<&Best> {
        self.best_among(|_| true)
    }

    /// The best in those slots for which `counts` holds.
    pub(crate) fn best_among(&self, counts: impl Fn(usize) -> bool) -> Option<&Best> {
        let bests = self.bests.iter().filter(|(slot, _)| counts(**slot)).map(|(_, best)| best);
        bests.reduce(|first, second| if second.beats(first) { second } else { first })
    }

    /// The error for when there is no best run.
    pub(crate) fn never_reported(&self) -> Error {
        let (name, known) = (&self.objective.name, self.reported_names.iter().map(String::as_str));
        Error::new(Code::BadParam, format!("no run reported a number named {name:?}"))
            .with_fix(text::suggest(name, known, "name one of the probe's values"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tune::backend::fake::run_with_ms;
    use serde_json::json;

    /// The best of `(slot, position, ms)`, which finish in that order.
    fn best_of(objective: Objective, runs: &[(usize, usize, Value)]) -> Option<usize> {
        let mut ranking = Ranking::new(objective);
        for (slot, position, ms) in runs {
            ranking.add(*slot, *position, &run_with_ms(ms.clone()));
        }
        ranking.best().map(|best| best.position)
    }

    #[test]
    fn the_first_of_equal_runs_wins_in_whichever_order_they_finish() {
        let mut runs: Vec<_> =
            [5, 2, 9, 2, 9, 2].iter().enumerate().map(|(at, ms)| (at % 3, at, json!(ms))).collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            random.shuffle(&mut runs);
            assert_eq!(best_of(Objective::min("ms"), &runs), Some(1));
            assert_eq!(best_of(Objective::max("ms"), &runs), Some(2));
        }
    }

    #[test]
    fn only_a_number_from_a_run_that_succeeded_can_win() {
        let mut ranking = Ranking::new(Objective::min("ms"));
        let error = Some(Error::new(Code::VariantFailed, "wrong result"));
        ranking.add(0, 0, &Run { error, ..run_with_ms(json!(0.1)) });
        for (position, ms) in [json!("0.2"), json!(null), json!(false)].into_iter().enumerate() {
            ranking.add(0, position + 1, &run_with_ms(ms));
        }
        assert!(ranking.best().is_none());
        ranking.add(0, 9, &run_with_ms(json!(7)));
        assert_eq!(ranking.best().map(|best| (best.position, &best.value)), Some((9, &json!(7))));
    }

    #[test]
    fn each_slot_has_its_own_best() {
        let mut ranking = Ranking::new(Objective::min("ms"));
        for (position, ms) in [3, 8, 1, 6].into_iter().enumerate() {
            ranking.add(position % 2, position, &run_with_ms(json!(ms)));
        }
        let position = |slot| ranking.best_among(|own| own == slot).map(|best| best.position);
        assert_eq!([position(0), position(1), position(2)], [Some(2), Some(3), None]);
    }

    #[test]
    fn a_misspelt_name_gets_a_suggestion() {
        let mut ranking = Ranking::new(Objective::min("mss"));
        ranking.add(0, 0, &run_with_ms(json!(1)));
        assert!(ranking.best().is_none());
        assert!(ranking.never_reported().fix().unwrap().contains("ms"));
    }
}
