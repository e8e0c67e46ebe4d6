//! How many launches a variant gets, and what their times say.

use crate::base::error::Result;

/// A variant that takes this many times as long as the best so far cannot win.
const CLEARLY_SLOW: f64 = 1.3;
/// A first launch also pays for loading code and for growing local memory. Beside this, that is little.
const LONG_MS: f64 = 200.0;
/// What restoring the inputs and emptying L2 add to a launch, roughly.
const OVERHEAD_MS: f64 = 0.1;
/// Closer times than this say nothing about another day.
const LEAST_DIFFERENCE: f64 = 0.005;

pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}

/// Keeps five digits, which is more than any figure here is good for.
pub(crate) fn rounded(value: f64) -> f64 {
    format!("{value:.4e}").parse().unwrap_or(value)
}

/// What some launches took.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Timing {
    /// The mean of their middle half. Unlike a median, it is finer than the clock's ticks.
    pub ms: f64,
    /// The width of that half, as a share of `ms`.
    pub spread: f64,
    pub launches: usize,
}

impl Timing {
    pub(crate) fn of(samples: &[f64]) -> Self {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let cut = (sorted.len() + 1) / 4;
        let middle = &sorted[cut..sorted.len() - cut];
        let ms = middle.iter().sum::<f64>() / middle.len() as f64;
        let width = quantile(&sorted, 0.75) - quantile(&sorted, 0.25);
        Self {
            ms: rounded(ms),
            spread: rounded(width / ms.max(f64::MIN_POSITIVE)),
            launches: sorted.len(),
        }
    }

    /// The standard error of `ms`, were the times spread normally.
    fn error_ms(&self) -> f64 {
        0.8 * self.spread * self.ms / (self.launches as f64).sqrt()
    }

    /// Whether it is slower than `best` by more than noise explains.
    pub(crate) fn is_slower_than(&self, best: &Self) -> bool {
        let noise = 3.0 * self.error_ms().hypot(best.error_ms());
        self.ms - best.ms > noise.max(LEAST_DIFFERENCE * best.ms)
    }
}

/// Times a variant whose check took `first_ms`. `launch` gives the times of so many more launches.
pub(super) fn time_variant(
    first_ms: f64,
    best_ms: f64,
    launch: &mut dyn FnMut(usize) -> Result<Vec<f64>>,
) -> Result<Timing> {
    let seems_slow = first_ms > CLEARLY_SLOW * best_ms;
    if seems_slow && first_ms > LONG_MS {
        return Ok(Timing::of(&[first_ms]));
    }
    let is_long = first_ms > LONG_MS || (seems_slow && first_ms > 1.0);
    let mut samples = launch(if is_long { 1 } else { 3 })?;
    let ms = Timing::of(&samples).ms;
    if ms < CLEARLY_SLOW * best_ms && ms < 1.0 {
        samples.extend(launch(6)?);
    }
    Ok(Timing::of(&samples))
}

/// Launches each of some finalists in turn, so many times over, and gives each one's times.
pub(crate) type Interleave<'a> = &'a mut dyn FnMut(&[usize], usize) -> Result<Vec<Vec<f64>>>;

/// Times finalists that took about `first_ms` again, until one is ahead or `most_ms` are spent.
/// Those that fall behind are launched no more.
pub(crate) fn race(
    first_ms: &[f64],
    most_ms: f64,
    interleave: Interleave<'_>,
) -> Result<Vec<Timing>> {
    const ROUNDS: usize = 12;
    const CLOSE: f64 = 1.04;
    const MOST_LAUNCHES: usize = 20 * ROUNDS;
    let mut samples = vec![Vec::new(); first_ms.len()];
    let (mut running, mut spent_ms): (Vec<_>, _) = ((0..first_ms.len()).collect(), 0.0);
    loop {
        let round_ms: f64 = running.iter().map(|at| first_ms[*at] + OVERHEAD_MS).sum();
        // Long launches vary little, and get fewer.
        let rounds = ((4.0 * most_ms / round_ms) as usize).clamp(3, ROUNDS);
        for (at, times) in running.iter().zip(interleave(&running, rounds)?) {
            samples[*at].extend(times);
        }
        spent_ms += rounds as f64 * round_ms;
        let timings: Vec<_> = samples.iter().map(|times| Timing::of(times)).collect();
        let best = running.iter().map(|at| timings[*at]).min_by(|a, b| a.ms.total_cmp(&b.ms));
        let Some(best) = best else { return Ok(timings) };
        running
            .retain(|at| timings[*at].ms < CLOSE * best.ms || !timings[*at].is_slower_than(&best));
        let is_settled =
            running.iter().all(|at| timings[*at].error_ms() < LEAST_DIFFERENCE / 5.0 * best.ms);
        if is_settled || spent_ms >= most_ms || best.launches >= MOST_LAUNCHES {
            return Ok(timings);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_does_not_move_the_time() {
        let timing = Timing::of(&[1.0, 50.0, 1.02, 0.98, 1.0, 1.0, 1.01, 0.99]);
        assert_eq!((timing.ms, timing.launches), (1.0025, 8));
        assert_eq!(Timing::of(&[3.0, 1.0, 2.0]).ms, 2.0);
    }

    #[test]
    fn a_slow_variant_gets_few_launches() {
        let launches = |ms: f64, best_ms| {
            let mut count = 0;
            let mut launch = |more| {
                count += more;
                Ok(vec![ms; more])
            };
            assert_eq!(time_variant(ms, best_ms, &mut launch).unwrap().ms, ms);
            count
        };
        assert_eq!([launches(0.1, 0.1), launches(0.2, 0.1), launches(50.0, 10.0)], [9, 3, 1]);
        assert_eq!(launches(500.0, 10.0), 0);
        let mut after_loading = |count| Ok(vec![0.5; count]);
        assert_eq!(time_variant(3.5, 1.0, &mut after_loading).unwrap().ms, 0.5);
        assert_eq!([launches(0.1, f64::INFINITY), launches(500.0, f64::INFINITY)], [9, 1]);
    }

    #[test]
    fn a_race_finds_the_fastest_despite_noise_and_drift_and_drops_the_slow() {
        let true_ms = [0.102, 0.1, 0.1001, 0.109];
        for seed in 0..20 {
            let (mut random, mut drift) = (fastrand::Rng::with_seed(seed), 1.0);
            let mut interleave = |running: &[usize], rounds| {
                let mut times = vec![Vec::new(); running.len()];
                for _ in 0..rounds {
                    drift *= 1.00002;
                    for (own, at) in times.iter_mut().zip(running) {
                        own.push(true_ms[*at] * drift * (0.98 + 0.04 * random.f64()));
                    }
                }
                Ok(times)
            };
            let timings = race(&[0.09, 0.1, 0.1, 0.1], 200.0, &mut interleave).unwrap();
            let slower = timings.iter().map(|timing| timing.is_slower_than(&timings[1]));
            assert_eq!(Vec::from_iter(slower), [true, false, false, true], "{timings:?}");
            assert!(timings[3].launches < timings[1].launches);
        }
    }
}
