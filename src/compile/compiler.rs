//! Takes a job's outcome from the cache, or runs the compiler.

use super::{
    Author, Job, Outcome, Product, Rejection, diagnose, entry,
    inputs::Inputs,
    tracker::{InputTracker, JobInputs},
    workspace::Workspace,
};
use crate::{
    Code, Error,
    base::error::Result,
    host::{
        cache::{Key, Made},
        parallel,
        process::{Ending, Output},
        resource::Resource,
        system::System,
    },
    toolkit::{nvcc::Nvcc, variables},
};
use std::{
    ffi::OsStr,
    sync::{Arc, Mutex, Once, PoisonError},
};

const STEP: &str = "compiling the probe";

/// Compiles any number of jobs with one toolkit, from any number of threads.
pub(crate) struct Compiler<'a> {
    pub system: &'a System,
    pub nvcc: &'a Nvcc,
    toolchain: Key,
    /// Finding out whether a failure is the toolkit's takes several compiles, so it is done once.
    diagnosis: Mutex<Diagnosis>,
    has_swept: Once,
    pub(super) tracker: Option<&'a InputTracker>,
}

enum Diagnosis {
    NotMade,
    Sound,
    Broken(Error),
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(system: &'a System, nvcc: &'a Nvcc) -> Self {
        Self {
            system,
            nvcc,
            toolchain: nvcc.identity(system),
            diagnosis: Mutex::new(Diagnosis::NotMade),
            has_swept: Once::new(),
            tracker: None,
        }
    }

    /// Has `tracker` learn what each of the user's jobs reads.
    pub(crate) fn tracked_by(self, tracker: Option<&'a InputTracker>) -> Self {
        Self { tracker, ..self }
    }

    /// What the job read when it was compiled, or else what it would read now.
    pub(crate) fn inputs_of(&self, job: &Job<'_>) -> Result<Arc<JobInputs>> {
        let untracked = InputTracker::default();
        let (tracker, key) = (self.tracker.unwrap_or(&untracked), self.key(job));
        if let Some(known) = tracker.get(key) {
            return Ok(known);
        }
        let (_, seen) = Inputs::ask(&self.lay_out(job)?)?;
        Ok(tracker.add(key, self.nvcc, &seen))
    }

    /// Fails if the toolkit is broken, the machine is out of resources, or the source defines a
    /// parameter again. A source that does not compile is `Rejected`.
    pub(crate) fn compile(&self, job: &Job<'_>) -> Result<Outcome> {
        // Only the tools can say what an options file holds.
        let is_own =
            matches!(job.author, Author::Cuprobe) && !variables::has_options_file(&self.system.env);
        let needs_survey = !is_own && (self.tracker.is_some() || !job.params.is_empty());
        if !needs_survey && !self.system.cache.is_usable() {
            self.compile_uncached(job)
        } else if is_own {
            self.compile_own(job)
        } else {
            self.compile_asking_first(job)
        }
    }

    /// Asks the tools what the job would read now, and looks for an outcome made from just that.
    fn compile_asking_first(&self, job: &Job<'_>) -> Result<Outcome> {
        let workspace = self.lay_out(job)?;
        let (inputs, seen) = Inputs::ask(&workspace)?;
        if let Some((name, file)) = &seen.redefinition {
            let message =
                format!("{file} defines {name} again, so the value that it is given would be lost");
            return Err(Error::new(Code::BadParam, message)
                .with_fix(format!("put that definition between `#ifndef {name}` and `#endif`")));
        }
        if let Some(tracker) = self.tracker {
            tracker.add(self.key(job), self.nvcc, &seen);
        }
        let Some(inputs) = inputs.filter(|_| self.system.cache.is_usable()) else {
            return self.run(&workspace);
        };
        let key = self.key(job).key(inputs.digest);
        let decode = |bytes| entry::decode(job.dirs, bytes);
        self.system.cache.get_or_make(key, STEP, decode, || {
            let outcome = self.run(&workspace)?;
            Ok(Made { entry: entry::encode(job.dirs, &inputs, &outcome), value: outcome })
        })
    }

    /// Our own probes say what the driver says, whichever headers they are built with. So a
    /// cached one holds while the files that it read do, and no process is started to see that.
    fn compile_own(&self, job: &Job<'_>) -> Result<Outcome> {
        let decode = |bytes| entry::decode(job.dirs, bytes);
        self.system.cache.get_or_make(self.key(job), STEP, decode, || {
            let workspace = self.lay_out(job)?;
            let (inputs, outcome) =
                parallel::both(|| Inputs::ask(&workspace), || self.run(&workspace));
            let (outcome, (inputs, _)) = (outcome?, inputs?);
            // nvcc may have missed a header or library, and no list of files shows one arriving.
            let may_keep =
                matches!(outcome, Outcome::Built(_)) || job.product == Product::AssembledCubin;
            let entry = match inputs {
                Some(inputs) if may_keep => entry::encode(job.dirs, &inputs, &outcome),
                _ => None,
            };
            Ok(Made { value: outcome, entry })
        })
    }

    /// A key for all that is known before any tool is asked.
    pub(crate) fn key(&self, job: &Job<'_>) -> Key {
        let words = job
            .flags
            .iter()
            .map(AsRef::as_ref)
            .chain(job.paths.iter().map(|path| path.as_os_str()));
        let words = words.map(|word: &OsStr| match word.to_str() {
            Some(text) => job.dirs.hide(text.to_owned()).into(),
            None => word.to_owned(),
        });
        let mut key = Key::new("compile")
            .key(self.toolchain)
            .text(format!("{:?} {:?} {:?}", job.product, job.author, job.specific_arch))
            .texts(job.targets.iter().map(ToString::to_string))
            .texts(words)
            .texts(job.headers.iter().flat_map(|(name, text)| [name, text]));
        for file in &job.files {
            key = key.text(&file.name).bytes(&file.bytes);
        }
        key
    }

    pub(super) fn lay_out<'b>(&'b self, job: &'b Job<'b>) -> Result<Workspace<'b>> {
        let workspace = Workspace::new(self.system, self.nvcc, job)?;
        self.has_swept.call_once(|| workspace.scratch.sweep_stale_siblings());
        Ok(workspace)
    }

    /// For a job that is quicker to do than to look up, such as an archive.
    pub(crate) fn compile_uncached(&self, job: &Job<'_>) -> Result<Outcome> {
        self.run(&self.lay_out(job)?)
    }

    pub(super) fn run(&self, workspace: &Workspace<'_>) -> Result<Outcome> {
        let output = workspace.command()?.run_patiently(self.system, &workspace.scratch)?;
        if output.succeeded() {
            return workspace.collect(&output);
        }
        if let Some(resource) = output.lacked() {
            let error = resource.error().with_evidence(output.evidence());
            // One point of a sweep can need more memory than there is, while the others fit.
            if resource == Resource::Memory {
                return Ok(Outcome::Unfinished(error));
            }
            return Err(self.system.trouble.note(error));
        }
        let unfinished = || output.failure(Code::CompileFailed, "the compiler");
        if output.was_stopped() {
            let fix = "raise --timeout or --compile-timeout, or name another nvcc or host compiler";
            return Ok(Outcome::Unfinished(unfinished().with_fix(fix)));
        }
        self.check_toolkit(workspace, &output)?;

        let diagnostics = workspace.diagnostics(&output);
        let has_exited = matches!(output.ending, Ending::Exited(_));
        if !has_exited || output.has_crashed() || output.failed_silently() {
            return Ok(Outcome::Unfinished(unfinished()));
        }
        Ok(Outcome::Rejected(Rejection { command: output.command, diagnostics }))
    }

    /// Fails if the toolkit is the cause of the failure in `output`.
    fn check_toolkit(&self, workspace: &Workspace<'_>, output: &Output) -> Result<()> {
        // The other stages have no part in what ptxas alone refuses.
        if workspace.job.product == Product::AssembledCubin {
            return Ok(());
        }
        let mut diagnosis = self.diagnosis.lock().unwrap_or_else(PoisonError::into_inner);
        if let Diagnosis::NotMade = *diagnosis {
            let fault = diagnose::failed_job(workspace, output)?;
            *diagnosis = fault.map_or(Diagnosis::Sound, Diagnosis::Broken);
        }
        match &*diagnosis {
            Diagnosis::Broken(fault) => Err(fault.clone()),
            Diagnosis::NotMade | Diagnosis::Sound => Ok(()),
        }
    }
}
