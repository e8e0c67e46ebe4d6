//! Says what became of a variant, from the probe's reply.

use super::{Variants, compile::VariantKernel, list::Listed, replies::Reply};
use crate::{
    Code, Error, Run,
    base::{error::Result, text},
    exec::values::Printed,
    gpus::failure,
    host::process::Output,
    tune::backend::{Measured, TrialOutcome},
};

fn no_such_kernel(name: &str, matches: u64, kernels: &[VariantKernel]) -> Error {
    let all = text::excerpt(&text::join(kernels.iter().map(|kernel| &kernel.needs.name), ", "));
    Error::new(
        Code::BadParam,
        format!("each_variant names {name:?}, and {matches} kernels have that name"),
    )
    .with_fix(format!("name one of these: {all}"))
}

impl Variants<'_> {
    /// Why a variant failed. `output` is the probe's, if the variant was its end.
    fn failure(&self, slot: usize, printed: &Printed, output: Option<&Output>) -> Option<Error> {
        match (&printed.fault, &printed.failure) {
            (Some((kind, message)), _) if kind == "arguments" => Some(
                Error::new(Code::BadParam, message)
                    .with_fix("give launch() arguments of just the kernel's types"),
            ),
            // A kernel that crashes also leaves a wrong result.
            (_, Some(call)) => Some(failure::in_probe(&self.system().env, call)),
            (Some((_, message)), None) => Some(
                Error::new(Code::VariantFailed, message)
                    .with_fix("correct the kernel, or leave the point out with --where"),
            ),
            (None, None) => match output {
                Some(output) if output.succeeded() => Some(
                    Error::new(Code::ProbeFailed, "the probe exited in the middle of a variant")
                        .with_fix("return from the body of each_variant, or call v.fail()"),
                ),
                Some(output) => self.runner.failure(output, printed, &self.slots[slot]),
                None => printed.unreadable.clone(),
            },
        }
    }

    /// What became of a variant. Fails for a mistake in the probe that every variant would meet.
    pub(super) fn outcome(
        &self,
        listed: &Listed<'_>,
        reply: Reply,
        output: Option<&Output>,
    ) -> Result<TrialOutcome> {
        let slot = listed.trial.slot;
        let Reply { start, launch, shared_values, stdout, stderr } = reply;
        let printed = Printed::parse(&stdout);
        if let Some((kind, message)) = &printed.fault
            && kind == "probe"
        {
            return Err(Error::new(Code::BadParam, message)
                .about(&self.runner.unit.name)
                .with_fix("correct the probe"));
        }
        let mut run = self.blank_run(listed.trial, listed.variant);
        let mut admitted_by = None;
        match listed.kernels.get(start.kernel) {
            Some(_) if start.matches == 1 && !listed.may_run[start.kernel] => {
                return Ok(TrialOutcome::RuledOut(vec![listed.figures[start.kernel].clone()]));
            }
            Some(kernel) if start.matches == 1 => {
                // A launch that the driver refused may have no occupancy to speak of.
                let real = self.compilers[slot].figures(listed.variant.arch, kernel, launch);
                run.kernel = Some(real.unwrap_or_else(|_| listed.figures[start.kernel].clone()));
                run.error = self.failure(slot, &printed, output);
                admitted_by = Some(listed.figures[start.kernel].clone());
            }
            _ => run.error = Some(no_such_kernel(&start.name, start.matches, listed.kernels)),
        }
        run.values = shared_values;
        run.values.extend(if run.error.is_some() {
            printed.reported.clone()
        } else {
            printed.values()
        });
        let is_final = !output.is_some_and(Output::was_terminated);
        let run = Run { stdout: printed.stdout, stderr, ..run };
        Ok(Measured { run, is_final, admitted_by }.into())
    }
}
