//! Tries a failed step under other setups, until one passes or the time is up.

use super::{
    alternatives,
    change::Change,
    env_settings::{self, EnvSetting},
    flags,
    missing_files::{self, Missing},
    named::ErrorLines,
};
use crate::{
    Code, Event, Version,
    base::text::join,
    host::scratch::{Purpose, Scratch},
    tasks::doctor::setup::{Failure, Outcome, Setup, Step},
};
use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

/// No trial starts once the trials of one check have taken this long.
pub(crate) const BUDGET: Duration = Duration::from_secs(120);
/// How many missing files are followed from one to the next.
const MOST_MISSING_FILES: usize = 8;

#[derive(Clone)]
pub(crate) struct Experiment {
    pub change: Change,
    /// Completes "it passes", as in `without CPATH`.
    pub condition: String,
    /// What was wrong, if the step then passes.
    pub cause: Option<(Code, String)>,
}

impl Experiment {
    pub(crate) fn new(change: Change, condition: String) -> Self {
        Self { change, condition, cause: None }
    }

    pub(crate) fn showing(self, code: Code, cause: String) -> Self {
        Self { cause: Some((code, cause)), ..self }
    }
}

/// The experiments that have passed in one run of the doctor. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Proven(Arc<Mutex<Vec<Experiment>>>);

impl Proven {
    pub(crate) fn add(&self, passed: Experiment) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(passed);
    }

    fn all(&self) -> Vec<Experiment> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// The search for the smallest change under which one step passes.
pub(crate) struct Search<'a> {
    id: &'a str,
    setup: &'a Setup,
    step: Step<'a>,
    failure: &'a Failure,
    end: Instant,
    pub tried: Vec<Change>,
    /// A missing part of CUDA, met on the way, that is nowhere on this machine.
    pub absent: Option<Missing>,
    /// The paths that lead to the missing files, and how the step fails once it has those.
    pub further: Option<(Experiment, Failure)>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(id: &'a str, setup: &'a Setup, step: Step<'a>, failure: &'a Failure) -> Self {
        Self {
            id,
            setup,
            step,
            failure,
            end: Instant::now() + BUDGET,
            tried: Vec::new(),
            absent: None,
            further: None,
        }
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        Instant::now() > self.end || self.setup.system.cancel.check().is_err()
    }

    /// Runs the step with `change`, and gives the setup that it ran under. `None` if it did not run.
    fn run(&mut self, change: &Change, condition: &str) -> Option<(Setup, Outcome)> {
        if self.is_out_of_time() || self.tried.contains(change) {
            return None;
        }
        self.tried.push(change.clone());
        let system = &self.setup.system;
        system.tell(Event::Progress(&format!("{}: trying {condition}", self.id)));
        let links = Scratch::new(system, Purpose::Compile).ok()?;
        let changed = change.applied_to(self.setup, &links).ok()?;
        let outcome = (self.step)(&changed);
        Some((changed, outcome))
    }

    /// Tries one experiment. Where that gets further and then misses a file, the file is sought.
    fn attempt(&mut self, mut experiment: Experiment) -> Option<Experiment> {
        let mut seen = Vec::from_iter(Missing::in_output(&self.failure.said));
        let only_adds_paths = experiment.change.is_empty();
        let mut findings = Vec::new();
        let (mut setup, mut outcome) = if only_adds_paths {
            seen.clear();
            (self.setup.clone(), Err(self.failure.clone()))
        } else {
            self.run(&experiment.change, &experiment.condition)?
        };
        while let Err(failure) = outcome {
            let Some(missing) = Missing::in_output(&failure.said) else {
                if only_adds_paths && !findings.is_empty() {
                    let paths = experiment.showing(Code::NotOnPath, findings.join("; "));
                    self.further = Some((paths, failure));
                }
                return None;
            };
            if seen.contains(&missing) || seen.len() > MOST_MISSING_FILES {
                return None;
            }
            let Some(found) = missing_files::find(&setup, &missing) else {
                if only_adds_paths {
                    self.absent = Some(missing);
                }
                return None;
            };
            // The trial may be a whole build of a minute, and the user need not wait for the cause.
            self.setup.system.tell(Event::Progress(&format!("{}: {}", self.id, found.finding)));
            experiment.change.include(found.change);
            findings.push(found.finding);
            let condition = format!("with the directory of {}", missing.file());
            (setup, outcome) = self.run(&experiment.change, &condition)?;
            seen.push(missing);
        }
        if only_adds_paths {
            return Some(experiment.showing(Code::NotOnPath, findings.join("; ")));
        }
        if !findings.is_empty() {
            experiment.condition += ", and the paths that the fix adds";
        }
        Some(experiment)
    }

    fn first_of(
        &mut self,
        experiments: impl IntoIterator<Item = Experiment>,
    ) -> Option<Experiment> {
        experiments.into_iter().find_map(|experiment| self.attempt(experiment))
    }

    fn without(&self, settings: &[EnvSetting]) -> Experiment {
        let env = &self.setup.system.env;
        let edits = settings.iter().flat_map(|setting| setting.removal(env).0);
        let labels = join(settings.iter().map(EnvSetting::label), " and ");
        let (code, cause) = match settings {
            [only] => only.verdict(env, &self.failure.said),
            _ => (Code::BadVariable, format!("{labels} are the cause")),
        };
        let condition = match settings.len() {
            0..4 => format!("without {labels}"),
            count => format!("without {count} variables"),
        };
        Experiment::new(Change(edits.collect()), condition).showing(code, cause)
    }

    fn passes_without(&mut self, settings: &[EnvSetting]) -> bool {
        let Experiment { change, condition, .. } = self.without(settings);
        !settings.is_empty() && self.run(&change, &condition).is_some_and(|(_, it)| it.is_ok())
    }

    /// Removes all variables at once, and then puts back as many as it can, in ever smaller groups.
    fn among_all_variables(&mut self) -> Option<Experiment> {
        let mut removed = env_settings::variables(&self.setup.system.env);
        if !self.passes_without(&removed) {
            return None;
        }
        let mut size = removed.len();
        while size > 1 {
            size = size.div_ceil(2);
            for group in removed.clone().chunks(size) {
                let rest: Vec<_> =
                    removed.iter().filter(|it| !group.contains(it)).cloned().collect();
                if self.passes_without(&rest) {
                    removed = rest;
                }
            }
        }
        // A search that was cut short would have the user unset `USER` and `LANG`.
        (removed.len() == 1 || !self.is_out_of_time()).then(|| self.without(&removed))
    }

    fn among_variables(&mut self) -> Option<Experiment> {
        let likely = env_settings::likely(&self.setup.system.env);
        let singly: Vec<_> = likely.chunks(1).map(|one| self.without(one)).collect();
        self.first_of(singly).or_else(|| self.among_all_variables())
    }

    /// The changes that the lines of `failure` point to, the likeliest first.
    fn leads(&self, failure: &Failure) -> Vec<Experiment> {
        let (setup, lines) = (self.setup, ErrorLines::of(failure));
        let mut leads = flags::asked_for(setup, failure);
        for (name, change) in lines.arch_lists(setup) {
            let cause = format!("{name} has an arch that the toolkit has dropped");
            let experiment = Experiment::new(change, format!("without that arch in {name}"));
            leads.push(experiment.showing(Code::BadVariable, cause));
        }
        leads.extend(flags::dropping(setup, failure, |flag| lines.have_flag(flag)));
        leads.extend(lines.settings(&setup.system.env).chunks(1).map(|one| self.without(one)));
        leads
    }

    /// Follows the leads of the error that the missing files were hiding.
    fn beyond_missing_files(&mut self) -> Option<Experiment> {
        let (paths, failure) = self.further.clone()?;
        let (code, first_cause) = paths.cause?;
        let with_paths = |mut lead: Experiment| {
            lead.change.include(paths.change.clone());
            lead.condition += ", and the paths that the fix adds";
            let second_cause = lead.cause.take().map(|(_, cause)| cause).unwrap_or_default();
            lead.showing(code, format!("{first_cause}; {second_cause}"))
        };
        self.first_of(self.leads(&failure).into_iter().map(with_paths))
    }

    /// Whether a file is missing that no variable, flag or compiler would bring.
    fn lacks_an_install(&self) -> bool {
        let is_users = self.setup.builder.is_some();
        match &self.absent {
            None | Some(Missing::ToLoad(_)) => false,
            // A header with no extension is the C++ library's, and so depends on the compiler.
            Some(missing) => missing.is_of_cuda() || (is_users && missing.file().contains('.')),
        }
    }

    /// Tries the kinds of change from the smallest to the largest, with no lead to follow.
    fn blindly(&mut self, driver: Option<Version>) -> Option<Experiment> {
        let (setup, failure) = (self.setup, self.failure);
        self.first_of(alternatives::same_toolkit(setup))
            .or_else(|| self.among_variables())
            .or_else(|| self.first_of(alternatives::preferred_files(setup, failure)))
            .or_else(|| self.first_of(flags::usual(setup, failure)))
            .or_else(|| self.first_of(flags::dropping(setup, failure, |_| true)))
            .or_else(|| self.first_of(alternatives::compilers(setup)))
            .or_else(|| self.first_of(alternatives::toolkits(setup, driver)))
    }

    /// For a failure whose code does not say what to try: reads the error, and guesses only then.
    fn by_reading(&mut self, driver: Option<Version>) -> Option<Experiment> {
        let (setup, failure) = (self.setup, self.failure);
        let paths = Experiment::new(Change::default(), "with the fix".into());
        let read = self
            .first_of(self.further.is_none().then_some(paths))
            .or_else(|| self.beyond_missing_files())
            .or_else(|| self.first_of(self.leads(failure)));
        if read.is_some() || (self.further.is_some() && setup.builder.is_some()) {
            return read;
        }
        if self.lacks_an_install() {
            // Another toolkit may have it.
            self.absent.as_ref().filter(|missing| missing.is_of_cuda())?;
            let same = alternatives::same_toolkit(setup).filter(|_| setup.builder.is_none());
            return self
                .first_of(same)
                .or_else(|| self.first_of(alternatives::toolkits(setup, driver)));
        }
        let blames_compiler =
            failure.causes().iter().any(|it| it.code == Some(Code::HostCompilerUnsupported));
        let compilers = if blames_compiler { alternatives::compilers(setup) } else { Vec::new() };
        self.first_of(compilers).or_else(|| self.blindly(driver))
    }

    /// A fix of an earlier check under which this step passes too. One that only brings the missing
    /// file is kept, to go on from.
    fn among_proven(&mut self) -> Option<Experiment> {
        let misses_a_file = |failure: &Failure| Missing::in_output(&failure.said).is_some();
        for earlier in self.setup.proven.all() {
            match self.run(&earlier.change, &earlier.condition) {
                Some((_, Ok(_))) => return Some(earlier),
                Some((_, Err(next)))
                    if self.setup.builder.is_some()
                        && misses_a_file(self.failure)
                        && !misses_a_file(&next) =>
                {
                    self.further = Some((earlier, next));
                }
                _ => {}
            }
        }
        None
    }

    /// The first change under which the step passes. `driver` rules out toolkits.
    pub(crate) fn find(&mut self, driver: Option<Version>) -> Option<Experiment> {
        let (setup, failure) = (self.setup, self.failure);
        if setup.builder.is_some() && failure.causes().iter().any(|cause| cause.is_in_source) {
            return self.first_of(flags::asked_for(setup, failure));
        }
        let hint = failure.hint.clone().map(|it| Experiment::new(it, "with the fix".into()));
        if let Some(passed) = self.first_of(hint).or_else(|| self.among_proven()) {
            return Some(passed);
        }
        let compilers = |search: &mut Self| search.first_of(alternatives::compilers(setup));
        let toolkits = |search: &mut Self| search.first_of(alternatives::toolkits(setup, driver));
        match failure.error.code() {
            Code::HostCompilerMissing => self
                .first_of(self.leads(failure))
                .or_else(|| self.among_variables())
                .or_else(|| compilers(self)),
            Code::HostCompilerUnsupported | Code::GlibcConflict => {
                compilers(self).or_else(|| self.among_variables()).or_else(|| toolkits(self))
            }
            Code::NvccNotFound | Code::ArchUnsupported | Code::DriverTooOld => toolkits(self),
            Code::PytorchMismatch | Code::ToolkitConflict => {
                self.first_of(alternatives::same_toolkit(setup)).or_else(|| toolkits(self))
            }
            // The step has named the cause, and its hint was all that could be tried.
            Code::PackageMissing | Code::OutOfResources => None,
            _ => self.by_reading(driver),
        }
    }
}
