//! Chooses between trying all points and searching.

use crate::{
    Code, Error,
    base::error::Result,
    plan::tuned::file::Entry,
    tune::{
        Trial,
        space::searchable::lattice::Lattice,
        store::{
            log::Log,
            tuned::{Key, Saver},
        },
        strategy::{
            Strategy,
            all::All,
            search::{
                Limits, Search,
                starts::{self, Starts},
            },
        },
    },
};
use serde_json::{Map, Value};

/// A first round has room for only so many winners, and some are the same.
pub(crate) const MOST_SOURCES: usize = 32;

/// What a tuned file knows of the kernel of `key`: the nearest size first and, for each size, the
/// GPU itself before the others.
pub(crate) fn saved_starts(saver: Option<&Saver>, key: Key<'_>) -> Vec<Starts> {
    let mut entries: Vec<_> = saver.into_iter().flat_map(|it| &it.before.entries).collect();
    entries.retain(|entry| entry.kernel.as_deref().zip(key.kernel).is_none_or(|(a, b)| a == b));
    let rank = |entry: &&Entry| {
        let size = entry.size().iter().map(|(name, value)| (name.clone(), (*value).into()));
        (distance(&size.collect(), key.size), entry.gpu != key.gpu.name, entry.arch != key.gpu.arch)
    };
    entries.sort_by_cached_key(rank);
    let starts = |entry: &Entry| {
        [&entry.params].into_iter().chain(entry.starts.iter().flatten()).cloned().collect()
    };
    entries.into_iter().take(MOST_SOURCES).map(starts).collect()
}

/// How far apart two sizes are, by the ratios of their values. Only its order means anything.
pub(crate) fn distance(a: &Map<String, Value>, b: &Map<String, Value>) -> u64 {
    let ratio = |(name, value): (&String, &Value)| {
        let (a, b) = (value.as_f64()?, b.get(name)?.as_f64()?);
        Some(1.0 + (a - b).abs() / a.abs().min(b.abs()).max(1.0))
    };
    a.iter().filter_map(ratio).product::<f64>().to_bits()
}

pub(crate) fn check_evaluations(evaluations: Option<usize>) -> Result<()> {
    if evaluations == Some(0) {
        return Err(Error::new(Code::BadParam, "--evaluations is 0").with_fix("allow at least one"));
    }
    Ok(())
}

pub(crate) struct Choice<'a> {
    /// One for each slot.
    pub lattices: &'a [Lattice<'a>],
    /// All trials, if they are listed.
    pub trials: Option<Vec<Trial>>,
    pub limits: Limits,
    /// Whether those are all wanted however many they are, unless there is a limit.
    pub wants_all: bool,
}

impl<'a> Choice<'a> {
    /// `earlier` gives what other searches have found, for each slot and the most alike first.
    pub(crate) fn strategy(
        self,
        log: Option<&Log<'_>>,
        earlier: &dyn Fn(usize) -> Vec<Starts>,
    ) -> Result<Box<dyn Strategy + 'a>> {
        let Self { lattices, trials, limits, wants_all } = self;
        let is_whole = (wants_all && limits.is_unlimited())
            || lattices.iter().all(|lattice| limits.covers(lattice.most_points()));
        if let Some(trials) = trials.filter(|_| is_whole) {
            return Ok(Box::new(All::new(trials)));
        }
        let mut searches = Vec::new();
        for (slot, lattice) in lattices.iter().enumerate() {
            let logged = log.map_or(Ok(Vec::new()), |log| log.points_in(lattice))?;
            let starts = starts::first_round(lattice, &earlier(slot))?;
            searches.push(Search::new(lattice, limits, logged, starts));
        }
        Ok(Box::new(searches))
    }
}
