//! Finds the cause of a failed step and a fix for it, without changing the machine.

pub(crate) mod alternatives;
pub(crate) mod change;
pub(crate) mod env_settings;
pub(crate) mod experiments;
mod flags;
pub(crate) mod installs;
mod missing_files;
pub(crate) mod named;

use super::{
    report::Check,
    setup::{Failure, Outcome, Setup, Step},
};
use crate::{
    Arch, Code, Error, Target, Version,
    base::text,
    compile::{
        probe::first_error,
        test_kernel::{self, TestKernel},
    },
    plan::wanted,
};
use experiments::{BUDGET, Experiment, Search};
use installs::Installs;

/// Turns the outcome of a step into a check, and seeks the cause and a fix if it failed.
#[derive(Clone, Copy)]
pub(crate) struct Diagnoser<'a> {
    pub setup: &'a Setup,
    /// What a fix has to build; if empty, any target will do.
    pub targets: &'a [Target],
    /// The CUDA version of the driver that has to run its programs.
    pub driver: Option<Version>,
}

/// Whether the code only says where a step failed, or blames a toolkit that a fix then clears.
fn is_guess(code: Code) -> bool {
    use Code::{CompileFailed, ConsumerFailed, ProbeFailed, ToolkitBroken, ToolkitLayout};
    matches!(code, CompileFailed | ConsumerFailed | ProbeFailed | ToolkitBroken | ToolkitLayout)
}

fn with_proven_fix(check: Check, error: &Error, passed: Experiment) -> Check {
    let mut check =
        check.proven(passed.change.to_string(), format!("it passes {}", passed.condition));
    let Some((code, cause)) = passed.cause else { return check };
    let blames_a_variable = matches!(code, Code::BadVariable | Code::WrongFile);
    if is_guess(error.code()) || (blames_a_variable && error.code() == Code::ToolkitMixed) {
        check.code = Some(code);
        check.message = match error.code() {
            Code::ToolkitLayout | Code::ToolkitMixed => format!("the build fails: {cause}"),
            _ => format!("{}: {cause}", error.message()),
        };
    } else if blames_a_variable {
        check.message += &format!(": {cause}");
    }
    check
}

/// The check for a step that gets further with `paths`, and then meets the `next` failure.
fn with_partial_fix(check: Check, error: &Error, paths: Experiment, next: &Failure) -> Check {
    let line = text::excerpt(first_error(&next.said).unwrap_or(next.error.message()));
    let tried = Some(format!("that alone is not enough: {line}"));
    Check { tried, ..with_proven_fix(check, error, paths) }
}

impl Diagnoser<'_> {
    pub(crate) fn builds_test_kernel(&self, setup: &Setup) -> Outcome {
        let nvcc = setup.nvcc()?;
        let mut targets = wanted::check(nvcc, self.targets)?;
        if targets.is_empty() {
            targets.extend(test_kernel::default_target(nvcc));
        }
        TestKernel::compile(&setup.system, nvcc, &targets, None)?
            .link(nvcc.missing_library_flag())?;
        // Parts of two releases can get through this small kernel.
        let parts = crate::toolkit::diagnose::declared_parts(nvcc);
        match crate::toolkit::diagnose::mixed(nvcc, &parts) {
            Some(mixed) => Err(mixed.into()),
            None => Ok(String::new()),
        }
    }

    /// The check for a `fault` that keeps the test kernel from being built.
    pub(crate) fn for_toolchain(&self, id: &'static str, fault: &Error) -> Check {
        self.for_toolchain_with(id, fault, &[])
    }

    /// The same, where a toolkit that is to be installed must have `archs` too.
    pub(crate) fn for_toolchain_with(
        &self,
        id: &'static str,
        fault: &Error,
        archs: &[Arch],
    ) -> Check {
        // These are about what was asked for, or have a fix that needs no trial.
        let is_known = matches!(
            fault.code(),
            Code::FlagsOverride | Code::NoKernelImage | Code::BadArch | Code::BadParam
        );
        if is_known {
            return Check::fail(id, fault);
        }
        let mut failure = Failure::from(fault.clone());
        if fault.code() == Code::CompileFailed {
            let error = Error::new(Code::CompileFailed, format!("a small kernel does not {id}"));
            failure.error = error.with_evidence(&failure.said);
        }
        let mut targets = self.targets.to_vec();
        targets.extend(archs.iter().copied().map(Target::machine_code));
        let step = |setup: &Setup| self.builds_test_kernel(setup);
        Diagnoser { targets: &targets, ..*self }.judge(id, Err(failure), &step)
    }

    pub(crate) fn check(&self, id: &'static str, step: Step<'_>) -> Check {
        self.judge(id, step(self.setup), step)
    }

    /// The check for a `step` that has had this `outcome` under the user's own setup.
    pub(crate) fn judge(&self, id: &'static str, outcome: Outcome, step: Step<'_>) -> Check {
        let failure = match outcome {
            Ok(found) => return Check::pass(id, found),
            Err(failure) => failure,
        };
        let check = self.failed(id, &failure, step);
        if failure.is_mild { check.softened() } else { check }
    }

    fn failed(&self, id: &'static str, failure: &Failure, step: Step<'_>) -> Check {
        let mut check = Check::fail(id, &failure.error);
        if failure.is_final {
            return check;
        }
        let mut search = Search::new(id, self.setup, step, failure);
        if let Some(passed) = search.find(self.driver) {
            if !passed.change.is_of_own_flags() {
                self.setup.proven.add(passed.clone());
            }
            return with_proven_fix(check, &failure.error, passed);
        }

        let installs = Installs { setup: self.setup, targets: self.targets, driver: self.driver };
        if let Some(missing) = search.absent.as_ref().filter(|_| is_guess(failure.error.code()))
            && let Some((message, fix)) = installs.for_missing(missing)
        {
            check = Check { code: Some(Code::PackageMissing), message, fix: Some(fix), ..check };
        } else if let Some(fix) = installs.for_failure(failure) {
            check.fix = Some(fix);
        } else if let Some((paths, next)) = search.further.take()
            && self.setup.builder.is_some()
        {
            check = with_partial_fix(check, &failure.error, paths, &next);
        } else if check.lacks_fix() {
            check.explain(failure.causes());
        }
        if search.is_out_of_time() {
            check.add_evidence(&format!("the trials were stopped after {} s", BUDGET.as_secs()));
        } else if !search.tried.is_empty() {
            check.add_evidence(&format!("other setups tried in vain: {}", search.tried.len()));
        }
        check
    }
}
