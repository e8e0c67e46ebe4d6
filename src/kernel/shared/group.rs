//! Takes a group of points through a shared compile.
//!
//! As a control, one point of the sweep is also compiled alone. If anything differs, all points are
//! compiled one by one. An error is believed once a compile alone has given it too.

use super::{
    SharedBuild, blame,
    front::{FrontEnd, Stages},
    split::Module,
};
use crate::{
    base::error::Result,
    binary::{built::cubin, name, ptx::Ptx},
    compile::{Job, Outcome},
    host::parallel::{self, lock},
    kernel::build::Compiled,
    probe::points::Point,
};
use std::sync::atomic::Ordering::Relaxed;

/// Whether a point has from a shared compile just what it has alone.
fn is_same(shared: &Compiled, alone: &Compiled) -> bool {
    let kernels = |compiled: &Compiled| {
        let ptx = Ptx::parse(&compiled.code.ptx);
        let mut kernels = Vec::new();
        for needs in compiled.outcomes.iter().flatten().flatten().flatten() {
            let signature = ptx.signatures().find(|(it, _)| name::stable(it) == needs.symbol);
            let code = signature.map(|(symbol, parameters)| {
                (cubin::code_digest(&compiled.code.cubin, symbol), parameters)
            });
            kernels.push((needs.clone(), code));
        }
        kernels
    };
    shared.is_built() && kernels(shared) == kernels(alone)
}

pub(super) struct Group<'a, 'b> {
    pub shared: &'b SharedBuild<'a>,
    pub stages: Stages<'a, 'b>,
    pub points: &'b [Point],
    /// For each point. One that is left without needs a compile of its own.
    pub results: &'b mut [Option<Compiled>],
}

impl<'a> Group<'a, '_> {
    /// The job by which the cache knows a point, whichever others it was compiled with.
    fn part(&self, at: usize) -> Result<Job<'a>> {
        let Stages { build, compiler, family } = self.stages;
        Ok(family.file(compiler, build.target.arch, &[&self.points[at]])?.job)
    }

    fn stop_sharing(&self) {
        self.shared.may_share.store(false, Relaxed);
    }

    pub(super) fn compile(&mut self) -> Result<()> {
        let (shared, stages) = (self.shared, self.stages);
        let mut missing = Vec::new();
        for (at, point) in self.points.iter().enumerate() {
            match stages.compiler.cached_part(&stages.family.inputs, &self.part(at)?) {
                Some(outcome) => self.results[at] = Some(shared.examine(point, outcome)?),
                None => missing.push(at),
            }
        }
        self.compile_together(&missing)
    }

    /// `missing` are positions among the group's points.
    fn compile_together(&mut self, missing: &[usize]) -> Result<()> {
        let (shared, stages) = (self.shared, self.stages);
        let Some(&last) = missing.last().filter(|_| shared.may_share.load(Relaxed)) else {
            return Ok(());
        };
        let points: Vec<_> = missing.iter().map(|at| &self.points[*at]).collect();

        // The first group to come compiles the control meanwhile, since the others wait for it.
        let mut control = shared.control.try_lock().ok().filter(|symbols| symbols.is_none());
        let last_point =
            (control.is_some() && self.results[last].is_none()).then(|| &self.points[last]);
        let (alone, front) = parallel::both(
            || last_point.map(|point| shared.alone(point)).transpose(),
            || stages.front_end(&points),
        );
        self.results[last] = alone?.or(self.results[last].take());
        let mut front = front?;
        let rejected = std::mem::take(&mut front.rejected);
        if let Some(module) = Module::parse(&front.ptx).filter(|_| !front.built.is_empty()) {
            let mut control = control.take().unwrap_or_else(|| lock(&shared.control));
            if control.is_none() && shared.may_share.load(Relaxed) {
                *control = self.run_control((&front, &module), missing)?;
            }
            let symbols = control.clone();
            drop(control);
            if let Some(symbols) = symbols {
                for (number, (at, _)) in front.built.iter().enumerate() {
                    if let Some(outcome) = stages.assemble((&front, &module), number, &symbols)? {
                        self.accept(missing[*at], outcome)?;
                    }
                }
            }
        }
        drop(control);
        for (at, rejection) in rejected {
            self.accept(missing[at], Outcome::Rejected(rejection))?;
        }
        let suspects: Vec<_> = front.suspects.iter().map(|at| missing[*at]).collect();
        if suspects.len() > 1 {
            suspects
                .chunks(suspects.len().div_ceil(2))
                .try_for_each(|half| self.compile_together(half))?;
        }
        Ok(())
    }

    fn alone(&mut self, at: usize) -> Result<&Compiled> {
        let compiled = match self.results[at].take() {
            Some(compiled) => compiled,
            None => self.shared.alone(&self.points[at])?,
        };
        Ok(self.results[at].insert(compiled))
    }

    /// Holds the last point that builds, which all the others could disturb, against its compile
    /// alone. Gives the symbols of its kernels if they are the same.
    fn run_control(
        &mut self,
        built: (&FrontEnd, &Module<'_>),
        missing: &[usize],
    ) -> Result<Option<Vec<String>>> {
        let (shared, stages, points) = (self.shared, self.stages, self.points);
        for (number, (at, _)) in built.0.built.iter().enumerate().rev() {
            let alone = self.alone(missing[*at])?;
            let kernels = alone.outcomes.iter().flatten().flatten().flatten();
            let symbols: Vec<_> = kernels.map(|kernel| kernel.symbol.clone()).collect();
            let point = &points[missing[*at]];
            match stages.assemble(built, number, &symbols)? {
                Some(outcome @ Outcome::Built(_)) => {
                    let shared = shared.examine(point, outcome)?;
                    if alone.is_built() && is_same(&shared, alone) {
                        return Ok(Some(symbols));
                    }
                }
                _ if !alone.is_built() => continue,
                _ => {}
            }
            self.stop_sharing();
            break;
        }
        Ok(None)
    }

    /// Whether a point really has the error in `diagnostics`.
    fn is_believed(&mut self, at: usize, diagnostics: &str) -> Result<bool> {
        let build = self.stages.build;
        // Only a compile alone finds which instance is at fault, or that the `a` target would do.
        if build.specific_arch.is_some() || build.source.instances.at(&self.points[at])?.len() > 1 {
            return Ok(false);
        }
        let without_numbers = |text: &str| text.replace(|c: char| c.is_ascii_hexdigit(), "");
        let line = blame::first_error(diagnostics).unwrap_or(diagnostics);
        let error = without_numbers(line.split_once("error").map_or(line, |(_, what)| what));
        if lock(&self.shared.believed_errors).contains(&error) {
            return Ok(true);
        }
        let outcomes = self.alone(at)?.outcomes.iter().flatten();
        let mut said = outcomes.filter_map(|outcome| outcome.as_ref().err()?.evidence());
        let Some(said) = said.next().map(without_numbers) else {
            self.stop_sharing();
            return Ok(false);
        };
        // A long line has been cut short there.
        let is_same = said.contains(&error.chars().take(100).collect::<String>());
        lock(&self.shared.believed_errors).extend(is_same.then_some(error));
        Ok(is_same)
    }

    fn accept(&mut self, at: usize, outcome: Outcome) -> Result<()> {
        if let Outcome::Rejected(rejection) = &outcome
            && !(self.shared.may_share.load(Relaxed)
                && self.is_believed(at, &rejection.diagnostics)?)
        {
            return Ok(());
        }
        self.stages.compiler.keep_part(&self.stages.family.inputs, &self.part(at)?, &outcome);
        self.results[at] = Some(self.shared.examine(&self.points[at], outcome)?);
        Ok(())
    }
}
