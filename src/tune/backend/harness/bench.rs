//! One GPU with its harness: runs a variant, checks it and times it.

use super::{
    answer::{self, Answer},
    memory::{self, Memory},
    plan::Runnable,
    process::{Garbage, Harness, HarnessCode, Helper, MAX_DYNAMIC_SMEM},
    timing::{self, Timing},
};
use crate::{
    Code, Error,
    base::error::Result,
    gpus::slot::DeviceSlot,
    host::system::System,
    tune::spec::{problem::Problem, signature::Passed},
};
use std::time::Duration;

const ANY_CLUSTER_SIZE: u64 = 14;
/// How long the host takes to queue one timed launch, with room to spare, in the GPU's cycles.
const QUEUEING_CYCLES: u64 = 60_000;
/// Enough for an idle GPU to raise its clock.
const WARM_UP_CYCLES: u64 = 20_000_000;
/// Of the outputs that variants have given, so many are kept for the next to agree with.
const MOST_ANSWERS: usize = 4;

/// What the variants are run on and held against.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub code: &'a HarnessCode,
    pub problem: &'a Problem<'a>,
    /// A kernel whose output is right, and the words for that: `the reference gives`.
    pub standard: Option<(&'a Runnable, &'static str)>,
    /// Of each launch of a variant.
    pub deadline: Duration,
}

/// A variant that has run, and is not known to be wrong.
#[derive(Clone, Copy)]
pub(super) struct Tried {
    pub timing: Timing,
    /// If there is no right output to hold it against, the checksum of the first that it agrees with.
    pub answer: Option<u64>,
    /// Whether more variants have given another output.
    pub is_outvoted: bool,
}

/// A variant whose module is loaded.
struct Loaded<'a> {
    runnable: &'a Runnable,
    module: u64,
    kernel: u64,
    args: Vec<Vec<u8>>,
}

/// A harness, with the arguments of one size.
struct Ready<'a> {
    harness: Harness<'a>,
    /// Where to read from to empty L2, and how many bytes.
    zeros: (u64, u64),
    memory: Memory,
    right: Answer,
    /// The size and the standard that those are of.
    purpose: (String, Option<u128>),
    /// With no right answer, those that variants gave, each with how many did.
    answers: Vec<(Answer, usize)>,
}

pub(crate) struct Bench<'a> {
    system: &'a System,
    slot: &'a DeviceSlot,
    ready: Option<Ready<'a>>,
}

impl<'a> Ready<'a> {
    fn load<'b>(&mut self, problem: &Problem<'_>, runnable: &'b Runnable) -> Result<Loaded<'b>> {
        let (harness, shape) = (&mut self.harness, &runnable.shape);
        harness.has_variant = true;
        let module = harness.load(&runnable.variant.cubin)?;
        harness.order("kernel", &[module]);
        harness.add_bytes(runnable.symbol.as_bytes());
        let kernel = harness.value()?;
        if shape.dynamic_smem_bytes > 0 {
            harness.order("attribute", &[kernel, MAX_DYNAMIC_SMEM, shape.dynamic_smem_bytes]);
        }
        if shape.cluster.is_some() {
            harness.order("attribute", &[kernel, ANY_CLUSTER_SIZE, 1]);
        }
        for ((symbol, buffer), from) in runnable
            .constants
            .iter()
            .zip(&problem.constants)
            .map(|(symbol, (_, buffer))| (symbol, buffer))
            .zip(&self.memory.constants)
        {
            let Some(symbol) = symbol else { continue };
            harness.order("variable", &[module]);
            harness.add_bytes(symbol.as_bytes());
            let [to, room] = harness.finish()?.values[..] else { continue };
            if room < buffer.size() {
                let message =
                    format!("{symbol} has {room} bytes, and its constant has {}", buffer.size());
                return Err(Error::new(Code::BadParam, message).with_fix("shorten the constant"));
            }
            harness.order("copy", &[to, *from, buffer.size()]);
        }
        let arg = |(at, passed): (usize, &Passed)| match passed {
            Passed::Bytes(bytes) => bytes.clone(),
            Passed::Buffer => self.memory.buffers[&at].data().to_le_bytes().to_vec(),
        };
        Ok(Loaded {
            runnable,
            module,
            kernel,
            args: runnable.passed.iter().enumerate().map(arg).collect(),
        })
    }

    /// Launches each of `variants` in turn on fresh inputs, `rounds` times over. Gives each one's times.
    fn time(
        &mut self,
        task: Task<'_>,
        variants: &[&Loaded<'_>],
        rounds: usize,
        garbage: Option<Garbage>,
    ) -> Result<Vec<Vec<f64>>> {
        let (harness, count) = (&mut self.harness, variants.len());
        harness.run(Helper::Hold, &[QUEUEING_CYCLES * (rounds * count) as u64]);
        // Each round starts with another, so that none always follows the same one.
        let order = (0..rounds * count).map(|step| (step + step / count) % count);
        for Loaded { runnable, kernel, args, .. } in order.clone().map(|at| variants[at]) {
            self.memory.restore(harness);
            if !task.problem.spec.warm_l2 {
                harness.run(Helper::EmptyL2, &[self.zeros.0, self.zeros.1 / 16]);
            }
            // Last, since another kernel may use the same memory as its L1.
            if let Some(garbage) = garbage {
                harness.fill_shared(garbage);
            }
            harness.order("mark", &[]);
            harness.launch(*kernel, &runnable.shape, args);
            harness.order("mark", &[]);
        }
        let launches = u32::try_from(rounds * count).unwrap_or(u32::MAX);
        let usual =
            std::mem::replace(&mut harness.deadline, task.deadline.saturating_mul(launches));
        let mut times = vec![Vec::new(); count];
        for (at, ms) in order.zip(harness.finish()?.ms) {
            times[at].push(ms);
        }
        harness.deadline = usual;
        Ok(times)
    }

    /// Launches a variant for a check of its output. Gives its time.
    fn launch_once(
        &mut self,
        task: Task<'_>,
        loaded: &Loaded<'_>,
        garbage: Garbage,
    ) -> Result<f64> {
        Ok(self.time(task, &[loaded], 1, Some(garbage))?[0][0])
    }

    /// Finds what the last launch changed. The inner error is the variant's.
    fn check_bounds(&mut self, runnable: &Runnable) -> Result<Result<()>> {
        let changes = self.memory.changes(&mut self.harness)?;
        if !self.memory.is_intact(&mut self.harness)? {
            self.harness.has_ended = true;
            return Err(Error::new(Code::OutOfBounds, "it wrote far outside its buffers")
                .with_fix("run the point under compute-sanitizer, which finds the line"));
        }
        let error =
            answer::out_of_bounds(&mut self.harness, &self.memory, &changes, &runnable.parameters)?;
        Ok(error.map_or(Ok(()), Err))
    }

    /// Holds the last launch's output against those of earlier variants, and keeps it if it is new.
    fn classify(&mut self, problem: &Problem<'_>) -> Result<Result<u64>> {
        let Self { harness, memory, answers, .. } = self;
        answers.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        for (answer, count) in answers.iter_mut() {
            if answer.difference(harness, memory)?.is_none() {
                *count += 1;
                return Ok(Ok(answer.checksum));
            }
        }
        harness.order("memory", &[]);
        let needed: u64 = memory.dirty.iter().map(|at| memory.buffers[at].size).sum();
        if (harness.value()? < 2 * needed || answers.len() == MOST_ANSWERS)
            && let Some((rarest, _)) = answers.pop()
        {
            rarest.discard(harness, memory);
        }
        let mut answer = Answer::default();
        answer.take_outputs(harness, memory, problem)?;
        let (checksum, emptiness) = (answer.checksum, answer.emptiness());
        match emptiness {
            Some(_) => answer.discard(harness, memory),
            None => answers.push((answer, 1)),
        }
        Ok(emptiness.map_or(Ok(checksum), Err))
    }

    fn is_outvoted(&self, checksum: Option<u64>) -> bool {
        let own = self.answers.iter().find(|(answer, _)| Some(answer.checksum) == checksum);
        // Each variant is checked twice, and one vote ahead is no lead yet.
        own.is_some_and(|(_, own)| self.answers.iter().any(|(_, count)| *count > own + 2))
    }

    /// Checks the last launch. The inner error is the variant's; the value is that of [`Tried::answer`].
    fn check(&mut self, task: Task<'_>, runnable: &Runnable) -> Result<Result<Option<u64>>> {
        if let Err(error) = self.check_bounds(runnable)? {
            return Ok(Err(error));
        }
        if self.right.is_empty() {
            return Ok(self.classify(task.problem)?.map(Some));
        }
        let source = task.standard.map_or("should be", |(_, words)| words);
        let error =
            self.right.mismatch(&mut self.harness, &self.memory, &runnable.parameters, source)?;
        Ok(error.map_or(Ok(None), Err))
    }

    fn check_and_time(
        &mut self,
        task: Task<'_>,
        loaded: &Loaded<'_>,
        best_ms: f64,
    ) -> Result<Result<Tried>> {
        let first_ms = self.launch_once(task, loaded, Garbage::Nan)?;
        let answer = match self.check(task, loaded.runnable)? {
            Ok(answer) => answer,
            Err(error) => return Ok(Err(error)),
        };
        let mut has_run_again = false;
        let timing = timing::time_variant(first_ms, best_ms, &mut |count| {
            has_run_again = true;
            Ok(self.time(task, &[loaded], count, None)?.concat())
        })?;
        // A race, or a variable that outlasts a launch, may show only now.
        let again = if has_run_again { self.check(task, loaded.runnable)? } else { Ok(answer) };
        Ok(again.and_then(|again| match again == answer {
            true => Ok(Tried { timing, answer, is_outvoted: self.is_outvoted(answer) }),
            false => {
                Err(Error::new(Code::WrongResult, "its output differs from one launch to the next")
                    .with_fix("look for a race; if that is only rounding, raise rtol or atol"))
            }
        }))
    }

    /// Fails if a kernel that does nothing, or nothing right, would give what is expected.
    fn check_expected(&mut self) -> Result<()> {
        self.memory.restore(&mut self.harness);
        let is_there_already = self.right.difference(&mut self.harness, &self.memory)?.is_none();
        let message = match self.right.emptiness() {
            Some(_) => "what is expected is all NaN or infinite",
            None if is_there_already => "the buffers hold what is expected before any launch",
            None => return Ok(()),
        };
        Err(Error::new(Code::BadParam, message)
            .with_fix("give inputs with which a wrong kernel would show"))
    }

    fn take_standard(&mut self, task: Task<'_>, runnable: &Runnable) -> Result<()> {
        let loaded = self.load(task.problem, runnable)?;
        self.launch_once(task, &loaded, Garbage::Nan)?;
        self.check_bounds(runnable)??;
        self.right.take_outputs(&mut self.harness, &mut self.memory, task.problem)?;
        self.harness.order("unload", &[loaded.module]);
        self.right.emptiness().map_or(Ok(()), Err)
    }
}

impl<'a> Bench<'a> {
    pub(crate) fn new(system: &'a System, slot: &'a DeviceSlot) -> Self {
        Self { system, slot, ready: None }
    }

    fn start(&self, code: &HarnessCode) -> Result<(Harness<'a>, (u64, u64))> {
        let mut harness = Harness::start(self.system, code, self.slot)?;
        let l2_bytes = self.slot.facts.as_ref().and_then(|gpu| gpu.l2_cache_bytes);
        // A cache does not always drop its oldest line, so reading just its size would leave some.
        let size = 2 * l2_bytes.unwrap_or(128 << 20);
        let zeros = memory::allocate(&mut harness, size)?;
        harness.order("set", &[zeros, 0, size]);
        Ok((harness, (zeros, size)))
    }

    /// Starts the harness if none runs, and gives it the task's arguments and right answer.
    fn ready(&mut self, task: Task<'_>) -> Result<&mut Ready<'a>> {
        let size = serde_json::json!(task.problem.size).to_string();
        let purpose = (size, task.standard.map(|(runnable, _)| runnable.digest));
        let (mut harness, zeros) = match self.ready.take().filter(|it| !it.harness.has_ended) {
            Some(ready) if ready.purpose == purpose => return Ok(self.ready.insert(ready)),
            Some(Ready { mut harness, zeros, memory, .. }) => {
                memory.release(&mut harness);
                (harness, zeros)
            }
            None => self.start(task.code)?,
        };
        harness.has_variant = false;
        let mut memory = Memory::new(&mut harness, task.problem)?;
        let right = Answer::expected(&mut harness, &mut memory, task.problem)?;
        harness.run(Helper::Hold, &[WARM_UP_CYCLES]);
        let mut ready = Ready { harness, zeros, memory, right, purpose, answers: Vec::new() };
        match task.standard {
            Some((runnable, _)) => {
                ready.take_standard(task, runnable).map_err(|error| error.about("the reference"))?
            }
            None if ready.right.is_empty() => {}
            None => ready.check_expected()?,
        }
        Ok(self.ready.insert(ready))
    }

    pub(super) fn prepare(&mut self, task: Task<'_>) -> Result<()> {
        self.ready(task).map(drop)
    }

    /// Does `work` with `runnables` loaded. The inner error is theirs: a wrong result, or whatever
    /// ended the harness.
    fn with_loaded<T>(
        &mut self,
        task: Task<'_>,
        runnables: &[&Runnable],
        work: impl FnOnce(&mut Ready<'a>, &[Loaded<'_>]) -> Result<Result<T>>,
    ) -> Result<Result<T>> {
        let ready = self.ready(task)?;
        let loaded: Result<Vec<_>> =
            runnables.iter().map(|it| ready.load(task.problem, it)).collect();
        let outcome = loaded.and_then(|loaded| {
            let outcome = work(ready, &loaded)?;
            loaded.iter().for_each(|one| ready.harness.order("unload", &[one.module]));
            Ok(outcome)
        });
        match outcome {
            Err(error) if ready.harness.has_ended && error.code() != Code::Cancelled => {
                Ok(Err(error))
            }
            outcome => outcome,
        }
    }

    /// `best_ms` is the best time so far.
    pub(super) fn try_variant(
        &mut self,
        task: Task<'_>,
        runnable: &Runnable,
        best_ms: f64,
    ) -> Result<Result<Tried>> {
        self.with_loaded(task, &[runnable], |ready, loaded| {
            ready.check_and_time(task, &loaded[0], best_ms)
        })
    }

    /// Runs it once. The inner error says why it is wrong.
    pub(super) fn check_variant(
        &mut self,
        task: Task<'_>,
        runnable: &Runnable,
    ) -> Result<Result<()>> {
        self.with_loaded(task, &[runnable], |ready, loaded| {
            ready.launch_once(task, &loaded[0], Garbage::Nan)?;
            Ok(ready.check(task, runnable)?.map(drop))
        })
    }

    /// Times finalists that took about `first_ms` against each other, for about `most_ms`.
    pub(super) fn race(
        &mut self,
        task: Task<'_>,
        finalists: &[&Runnable],
        first_ms: &[f64],
        most_ms: f64,
    ) -> Result<Result<Vec<Timing>>> {
        self.with_loaded(task, finalists, |ready, loaded| {
            // What any of them changes is restored before each.
            let mut dirty = Vec::new();
            for one in loaded {
                ready.launch_once(task, one, Garbage::Huge)?;
                if let Err(error) = ready.check(task, one.runnable)? {
                    return Ok(Err(error));
                }
                dirty.extend(
                    ready
                        .memory
                        .dirty
                        .iter()
                        .filter(|at| !dirty.contains(*at))
                        .copied()
                        .collect::<Vec<_>>(),
                );
            }
            ready.memory.dirty = dirty;
            let timings = timing::race(first_ms, most_ms, &mut |running, rounds| {
                let running: Vec<_> = running.iter().map(|at| &loaded[*at]).collect();
                ready.time(task, &running, rounds, None)
            })?;
            Ok(ready.check_bounds(finalists[0])?.map(|()| timings))
        })
    }
}
