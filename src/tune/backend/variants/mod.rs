//! Runs the points of a sweep as variants: cubins that one run of the probe loads in turn.
//!
//! `compile` makes the cubins, and `list` tells the probe what to load. `replies` follows the probe
//! from one variant to the next, and `outcome` says what became of each.

pub(crate) mod compile;
pub(crate) mod compile_shared;
mod list;
mod outcome;
mod replies;

use super::{Backend, Measured, Recorder, TrialOutcome, runner::Runner};
use crate::{
    Code, Error, Run, Warning,
    base::error::Result,
    compile::{Outcome, probe, tracker::JobInputs},
    exec::{
        run::{self, Invocation},
        values::Printed,
    },
    gpus::slot::DeviceSlot,
    host::{parallel, process::Output, system::System},
    kernel::{build::Build, shared},
    tune::{
        Trial,
        space::{Space, filter::Filter},
    },
};
use compile::{CompiledVariant, VariantCompiler};
use list::Listed;
use replies::Replies;
use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

/// The probe, for one slot.
#[derive(Default)]
struct Program {
    bytes: OnceLock<Vec<u8>>,
    compiling: Mutex<()>,
    inputs: OnceLock<Result<Arc<JobInputs>>>,
}

pub(crate) struct Variants<'a> {
    /// Builds and runs the probe.
    runner: &'a Runner<'a>,
    space: &'a Space<'a>,
    filter: &'a Filter<'a>,
    slots: &'a [DeviceSlot],
    /// Of each variant.
    deadline: Duration,
    /// For each slot, as are the programs.
    compilers: Vec<VariantCompiler<'a>>,
    programs: Vec<Program>,
}

impl<'a> Variants<'a> {
    pub(crate) fn new(
        runner: &'a Runner<'a>,
        builds: &'a [Build<'a>],
        space: &'a Space<'a>,
        filter: &'a Filter<'a>,
        slots: &'a [DeviceSlot],
        deadline: Duration,
    ) -> Result<Self> {
        let compilers = builds.iter().map(|build| {
            VariantCompiler::new(
                &runner.compiler,
                build,
                &space.any_point(),
                space.swept_names(),
                space.len(),
            )
        });
        let compilers = compilers.collect::<Result<_>>()?;
        let programs = slots.iter().map(|_| Program::default()).collect();
        Ok(Self { runner, space, filter, slots, deadline, compilers, programs })
    }

    fn system(&self) -> &System {
        self.runner.compiler.system
    }

    fn compile_probe(&self, slot: usize) -> Result<()> {
        let (host, point) = (self.runner.unit, self.runner.unit.points.get(0));
        match self.runner.build(&point, &self.slots[slot])? {
            Outcome::Built(built) => {
                self.system().warn_all(probe::warning(&built.diagnostics));
                self.programs[slot].bytes.get_or_init(|| built.bytes);
                Ok(())
            }
            Outcome::Rejected(rejection) => {
                let error = probe::rejected(host, &host.name, &point, &rejection.diagnostics);
                let usual = "correct the probe; with --kernel, its only macros are the parameters that it declares";
                let remedy = crate::toolkit::packages::remedy(&rejection.diagnostics);
                Err(error.with_fix(remedy.as_deref().unwrap_or(usual)))
            }
            Outcome::Unfinished(error) => Err(error),
        }
    }

    fn blank_run(&self, trial: Trial, variant: &CompiledVariant) -> Run {
        Run::new(self.space.params(trial.point), variant.arch, self.slots[trial.slot].ordinal())
    }

    /// Records the variants that need no GPU, and lists the others.
    fn list_runnable<'b>(
        &self,
        slot: usize,
        batch: &'b [(usize, Arc<CompiledVariant>)],
        recorder: &dyn Recorder<TrialOutcome>,
    ) -> Result<Vec<Listed<'b>>> {
        let mut listed = Vec::new();
        for (point, variant) in batch {
            let trial = Trial { slot, point: *point };
            let run = self.blank_run(trial, variant);
            let kernels = match &variant.kernels {
                Ok(kernels) => kernels,
                Err(error) => {
                    let failed = Run { error: Some(error.clone()), ..run };
                    recorder.record(trial, Measured::new(failed, !variant.is_unfinished).into())?;
                    continue;
                }
            };
            let (mut figures, mut may_run) = (Vec::new(), Vec::new());
            for kernel in kernels {
                let own = self.compilers[slot].figures(variant.arch, kernel, None)?;
                may_run.push(self.filter.keeps_kernel(slot, &run.params, &own)?);
                figures.push(own);
            }
            let first = may_run.iter().position(|may_run| *may_run);
            if let Some(first) = first.filter(|_| self.runner.is_compile_only) {
                // Of several kernels, only a run of the probe would show which it wants.
                let kernel = (kernels.len() == 1).then(|| figures.swap_remove(first));
                recorder.record(trial, Measured::new(Run { kernel, ..run }, false).into())?;
            } else if first.is_some() {
                listed.push(Listed {
                    trial,
                    variant,
                    kernels,
                    params: run.params,
                    figures,
                    may_run,
                });
            } else {
                recorder.record(trial, TrialOutcome::RuledOut(figures))?;
            }
        }
        Ok(listed)
    }

    /// Starts the probe on `listed`, and says how many of them it got through.
    fn run_probe(
        &self,
        slot: usize,
        listed: &[Listed<'_>],
        recorder: &dyn Recorder<TrialOutcome>,
    ) -> Result<usize> {
        let (system, here) = (self.system(), &self.slots[slot]);
        let record = |index: usize, reply, output: Option<&Output>| {
            recorder.record(listed[index].trial, self.outcome(&listed[index], reply, output)?)
        };
        let on_reply = |index, reply| record(index, reply, None);
        let has_time = || recorder.has_time();
        let mut replies =
            Replies::new(listed.len(), self.deadline, system.run_deadline, &on_reply, &has_time);
        let program = self.programs[slot].bytes.get().map_or(&[][..], Vec::as_slice);
        let invocation = Invocation {
            program,
            args: &[],
            visible: here.visible.as_deref(),
            files: &list::files(listed),
        };
        let output = run::execute_watched(system, &invocation, Some(&mut replies));
        let done = replies.hand_over_the_rest()?;
        let mut output = output?;

        if replies.was_stopped {
            return Ok(done);
        }
        if let Some(reply) = replies.unfinished(&mut output) {
            record(done, reply, Some(&output))?;
            return Ok(done + 1);
        }
        // It ended outside any variant.
        let printed = Printed::parse(&output.stdout);
        if let Some((_, message)) = &printed.fault {
            return Err(Error::new(Code::BadParam, message)
                .about(&self.runner.unit.name)
                .with_fix("correct the probe"));
        }
        let failure = self.runner.failure(&output, &printed, here);
        if done == 0 {
            let message =
                format!("{} ended without calling cuprobe::each_variant", self.runner.unit.name);
            let silent =
                Error::new(Code::ProbeFailed, message).with_fix("call it, or leave out --kernel");
            return Err(failure.map_or(silent, |error| error.about("before the first variant")));
        }
        if done == listed.len() && !replies.last_has_ended_probe {
            system
                .warn_all(failure.map(|error| error.to_warning("that was after the last variant")));
        }
        Ok(done)
    }
}

impl Backend for Variants<'_> {
    type Compiled = Arc<CompiledVariant>;
    type Outcome = TrialOutcome;

    const MOST_IN_COMPILE: usize = shared::MOST_POINTS;

    fn batch_size(&self, _: usize) -> usize {
        1024
    }

    fn group(&self, slot: usize, points: Vec<usize>) -> Result<Vec<Vec<usize>>> {
        self.compilers[slot].group(points, self.space)
    }

    fn compile(&self, slot: usize, points: &[usize]) -> Result<Vec<Arc<CompiledVariant>>> {
        let points: Vec<_> = points.iter().map(|number| self.space.point(*number)).collect();
        let (program, compile) = (&self.programs[slot], || self.compilers[slot].compile(&points));
        // The probe takes longer than any group, so the first to come compiles it alongside.
        if program.bytes.get().is_none()
            && let Ok(_first) = program.compiling.try_lock()
        {
            let (probe, variants) = parallel::both(|| self.compile_probe(slot), compile);
            return probe.and(variants);
        }
        compile()
    }

    fn measure(
        &self,
        slot: usize,
        batch: &[(usize, Arc<CompiledVariant>)],
        recorder: &dyn Recorder<TrialOutcome>,
    ) -> Result<()> {
        let listed = self.list_runnable(slot, batch, recorder)?;
        let mut done = 0;
        while done < listed.len() && recorder.has_time() {
            done += self.run_probe(slot, &listed[done..], recorder)?;
        }
        Ok(())
    }

    fn inputs(&self, Trial { slot, point }: Trial) -> Result<Vec<Arc<JobInputs>>> {
        let ask = || self.runner.inputs(&self.runner.unit.points.get(0), &self.slots[slot]);
        let of_probe = self.programs[slot].inputs.get_or_init(ask).clone()?;
        Ok(vec![of_probe, self.compilers[slot].inputs(&self.space.point(point))?])
    }

    fn warnings(&self) -> Vec<Warning> {
        self.compilers.iter().flat_map(VariantCompiler::warnings).collect()
    }
}
