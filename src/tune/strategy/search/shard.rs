//! One share of the points, so that several jobs can split a sweep.

use crate::{Code, Error, base::error::Result};
use std::str::FromStr;

/// One of N equal shares of a sweep, parsed from `I/N`.
///
/// Shares may be counted from 1 to N or from 0 to N − 1, since `0/N` is `N/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some((index, count)) = text.split_once('/')
            && let (Ok(index), Ok(count @ 1..)) = (index.parse::<usize>(), count.parse::<usize>())
            && index <= count
        {
            return Ok(Self { index: index % count, count });
        }
        Err(Error::new(Code::BadParam, format!("{text:?} is no shard"))
            .with_fix("write I/N with I at most N, such as 2/8"))
    }
}

impl Shard {
    /// Points are dealt out in turn, since neighbours tend to take equally long.
    pub(crate) fn has(self, point: usize) -> bool {
        (point + 1) % self.count == self.index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points_of(shard: &str, count: usize) -> Vec<usize> {
        (0..count).filter(|point| shard.parse::<Shard>().unwrap().has(*point)).collect()
    }

    #[test]
    fn shards_take_each_point_once_however_they_are_counted() {
        assert_eq!(points_of("1/3", 7), [0, 3, 6]);
        for first in [0, 1] {
            let mut all: Vec<_> =
                (first..first + 4).flat_map(|index| points_of(&format!("{index}/4"), 10)).collect();
            all.sort();
            assert_eq!(all, Vec::from_iter(0..10));
        }
    }

    #[test]
    fn what_is_no_share_is_refused() {
        for text in ["3/2", "1/0", "0/0", "2", "-1/2", "a/b", ""] {
            assert_eq!(text.parse::<Shard>().unwrap_err().code(), Code::BadParam, "{text}");
        }
    }
}
