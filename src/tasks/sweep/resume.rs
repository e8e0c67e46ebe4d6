//! Takes from a log the points that need not be run again.

use super::{
    log::{Line, Log, Setup},
    space::{Filter, Space, leave_out_unknown},
    variants,
};
use crate::{Code, Run, base::error::Result, gpus::place::Place, host::system::System};
use serde_json::{Map, Value};
use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};
use xxhash_rust::xxh3::xxh3_128;

/// On a machine with no GPU, such as a login node, takes the log's GPU for the sweep's.
/// If it does, it gives `true`, and nothing may be run or added.
pub(super) fn adopt_gpu(log: &Log, place: &Place, setup: &mut Setup) -> Result<bool> {
    if place.gpu.is_ok() {
        return Ok(false);
    }
    log.read(&mut |line| {
        let named_count = place.facts.as_ref().and_then(|facts| facts.sm_count);
        setup.gpu =
            line.setup.gpu.filter(|gpu| named_count.is_none() || gpu.sm_count == named_count);
        Ok(false)
    })?;
    Ok(setup.gpu.is_some())
}

fn timed_out(line: &Line) -> bool {
    line.run.error.as_ref().is_some_and(|error| error.code() == Code::Timeout)
}

/// Takes a point's place and number, and its run unless `--where` rules it out.
type OnPoint<'a> = &'a mut dyn FnMut(usize, usize, Option<Run>) -> Result<()>;

pub(super) struct Resume<'a> {
    pub system: &'a System,
    pub log: &'a Log,
    pub space: &'a Space<'a>,
    pub filter: &'a Filter<'a>,
    pub setups: &'a [Setup],
    pub deadline: Duration,
}

impl Resume<'_> {
    /// With several GPUs, each has its own run of a point.
    fn key(&self, params: &Map<String, Value>, ordinal: Option<u32>) -> u128 {
        let ordinal = if self.setups.len() > 1 { ordinal } else { None };
        xxh3_128(serde_json::json!([params, ordinal]).to_string().as_bytes())
    }

    /// Whether the line still says what a run would.
    fn holds(&self, line: &Line, place: usize) -> Result<bool> {
        if line.setup != self.setups[place] {
            return Ok(false);
        }
        for figures in line.ruled_out.iter().flatten() {
            if variants::meets(self.filter, place, &line.run.params, figures)? == Some(true) {
                return Ok(false);
            }
        }
        Ok(!timed_out(line) || line.timeout_s >= self.deadline.as_secs_f64())
    }

    /// The line's run, unless it is ruled out now.
    fn run_in(&self, line: &Line, place: usize) -> Result<Option<Run>> {
        if let Some(figures) = &line.admitted_by {
            let meets = variants::meets(self.filter, place, &line.run.params, figures)?;
            if !meets.unwrap_or_else(|| leave_out_unknown(self.system)) {
                return Ok(None);
            }
        }
        Ok(line.ruled_out.is_none().then(|| line.run.clone()))
    }

    /// Hands over the logged points of `queues`, and removes them from there.
    pub(super) fn replay(&self, queues: &mut [Vec<usize>], on_point: OnPoint<'_>) -> Result<()> {
        // Nothing is handed over from a log that is refused.
        self.log.read(&mut |line| self.log.check_setup(self.setups, &line.setup).map(|()| true))?;

        let mut missing = HashMap::<u128, Vec<(usize, usize)>>::new();
        for (place, queue) in queues.iter().enumerate() {
            for number in queue {
                let key =
                    self.key(&self.space.params(*number), self.filter.places[place].ordinal());
                missing.entry(key).or_default().push((place, *number));
            }
        }
        let mut done = HashSet::new();
        // A timeout counts only if the point was not finished later, under a longer one.
        for takes_timeouts in [false, true] {
            self.log.read(&mut |line| {
                let key = self.key(&line.run.params, line.run.ordinal);
                // A point that is listed twice takes two lines.
                if timed_out(&line) == takes_timeouts
                    && let Some(waiting) = missing.get_mut(&key)
                    && let Some(&(place, number)) = waiting.first()
                    && self.holds(&line, place)?
                {
                    waiting.remove(0);
                    done.insert((place, number));
                    on_point(place, number, self.run_in(&line, place)?)?;
                }
                Ok(true)
            })?;
        }
        for (place, queue) in queues.iter_mut().enumerate() {
            queue.retain(|number| !done.contains(&(place, *number)));
        }
        Ok(())
    }
}
