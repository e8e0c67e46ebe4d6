//! Applies conditions to up to 100 million combinations, without asking about each.
//!
//! A condition names few parameters, so it is asked once for each combination of those. And once it
//! fails, so do all the combinations of the parameters that come later.

use super::{Filter, Space};
use crate::{base::error::Result, probe::points::Point};

/// A condition on more combinations than this is not worth asking in advance.
const MOST_ANSWERS: usize = 1 << 20;

/// A bit for each combination of the sweeps.
pub(super) struct Mask {
    words: Vec<u64>,
    /// For each word, how many bits it and those before it have.
    counts: Vec<u32>,
    /// Whether all of its points are known to meet all conditions.
    pub is_exact: bool,
}

impl Mask {
    fn new(words: Vec<u64>, is_exact: bool) -> Self {
        let add = |count: &mut u32, word: &u64| {
            *count += word.count_ones();
            Some(*count)
        };
        Self { counts: words.iter().scan(0, add).collect(), words, is_exact }
    }

    pub(super) fn count(&self) -> usize {
        self.counts.last().map_or(0, |count| *count as usize)
    }

    pub(super) fn has(&self, point: usize) -> bool {
        self.words[point / 64] >> (point % 64) & 1 == 1
    }

    /// Its point that has `rank` others before it.
    pub(super) fn nth(&self, rank: usize) -> usize {
        let at = self.counts.partition_point(|count| *count as usize <= rank);
        let mut word = self.words[at];
        for _ in self.counts[at] as usize - word.count_ones() as usize..rank {
            word &= word - 1;
        }
        64 * at + word.trailing_zeros() as usize
    }

    /// Only the points that `keeps`, which asks all conditions.
    pub(super) fn made_exact(&self, keeps: &dyn Fn(usize) -> Result<bool>) -> Result<Self> {
        let mut words = vec![0; self.words.len()];
        for point in (0..self.count()).map(|rank| self.nth(rank)) {
            words[point / 64] |= u64::from(keeps(point)?) << (point % 64);
        }
        Ok(Self::new(words, true))
    }
}

/// What one condition has said.
struct Answers {
    condition: usize,
    /// The axes that it names.
    axes: Vec<usize>,
    /// For each combination of those, whether it may hold.
    known: Vec<Option<bool>>,
}

struct Walk<'a> {
    space: &'a Space<'a>,
    filter: &'a Filter<'a>,
    slot: usize,
    lengths: Vec<usize>,
    /// For each number of axes, the conditions that can be asked once that many have a value.
    answers: Vec<Vec<Answers>>,
    place: Vec<usize>,
    words: Vec<u64>,
    is_exact: bool,
}

impl Walk<'_> {
    /// Whether the conditions of `depth` may hold. `first` is any combination with these values.
    fn may_hold(&mut self, depth: usize, first: usize) -> Result<bool> {
        for Answers { condition, axes, known } in &mut self.answers[depth] {
            let at = axes.iter().fold(0, |at, axis| at * self.lengths[*axis] + self.place[*axis]);
            if known[at].is_none() {
                self.filter.system.cancel.check()?;
                let param = |name: &str| self.space.value(&Point::new(), first, name);
                let verdict = self.filter.keeps_by(*condition, self.slot, &param);
                // Another condition may guard this one, so its fault counts only at a whole point.
                self.is_exact &= verdict.is_some();
                known[at] = Some(verdict != Some(false));
            }
            if known[at] == Some(false) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn keep(&mut self, mut first: usize, end: usize) {
        while first < end {
            let count = (end - first).min(64 - first % 64);
            self.words[first / 64] |= u64::MAX >> (64 - count) << (first % 64);
            first += count;
        }
    }

    /// Visits the `count` combinations from `first` on, which agree on the first `depth` axes.
    fn visit(&mut self, depth: usize, first: usize, count: usize) -> Result<()> {
        if !self.may_hold(depth, first)? {
            return Ok(());
        }
        if depth + 1 == self.answers.len() {
            self.keep(first, first + count);
            return Ok(());
        }
        let each = count / self.lengths[depth];
        for value in 0..self.lengths[depth] {
            self.place[depth] = value;
            self.visit(depth + 1, first + value * each, each)?;
        }
        Ok(())
    }
}

/// The combinations that may meet the conditions in `slot`.
pub(super) fn prune(space: &Space<'_>, filter: &Filter<'_>, slot: usize) -> Result<Mask> {
    let (axes, count) = (space.sweeps.axes(), space.sweeps.count());
    let lengths: Vec<_> = axes.iter().map(Vec::len).collect();
    let (mut answers, mut is_exact) = (vec![Vec::new()], true);
    for condition in 0..filter.constraints.len() {
        let is_named = |at: &usize| {
            lengths[*at] > 1 && filter.constraints.may_use(condition, &axes[*at][0].name)
        };
        let named: Vec<_> = (0..axes.len()).filter(is_named).collect();
        let combinations = named.iter().map(|at| lengths[*at]).product();
        if combinations > MOST_ANSWERS {
            is_exact = false;
            continue;
        }
        let depth = named.last().map_or(0, |last| last + 1);
        answers.resize_with(answers.len().max(depth + 1), Vec::new);
        answers[depth].push(Answers { condition, axes: named, known: vec![None; combinations] });
    }
    let (place, words) = (vec![0; axes.len()], vec![0; count.div_ceil(64)]);
    let mut walk = Walk { space, filter, slot, lengths, answers, place, words, is_exact };
    walk.visit(0, 0, count)?;
    Ok(Mask::new(walk.words, walk.is_exact))
}
