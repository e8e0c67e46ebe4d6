//! Compiles a project's file where it lies, and says which files that read.

use super::{
    Compiler, Job, Outcome, entry, hiding,
    inputs::{Inputs, Seen},
    workspace::Workspace,
};
use crate::{
    base::error::Result,
    host::{
        cache::{Key, Made},
        parallel::Pool,
        platform,
    },
};
use std::{collections::BTreeSet, fs, path::Path, time::SystemTime};

const STEP: &str = "compiling the source";

/// What a compile read.
pub(crate) struct Reads {
    /// The sources and headers and, if they are known, the tools, the headers' directories, and
    /// the places where a new header would hide one that was read.
    pub files: Vec<String>,
    /// [`Key::of_files`] of them as they were read, if the product is known to follow from them alone.
    pub identity: Option<Key>,
}

/// The files after the colon of a rule for Make. nvcc writes each on a line of its own.
fn prerequisites(rule: &str) -> Vec<String> {
    let (_, list) = rule.split_once(" : ").unwrap_or_default();
    let names = list.lines().map(|line| line.trim_end_matches('\\').trim().replace("\\ ", " "));
    names.filter(|name| Path::new(name).is_file()).collect()
}

fn has_changed_since(path: &str, start: SystemTime) -> bool {
    let changed = Path::new(path).metadata().ok().and_then(|meta| platform::change_time(&meta));
    // A time in the future comes from another machine's clock.
    changed.is_some_and(|time| start < time && time <= SystemTime::now())
}

/// What the tools said that a job reads, and the state of those files.
struct Survey {
    inputs: Inputs,
    files: Vec<String>,
    identity: Key,
    /// A time before any of them was read.
    start: SystemTime,
}

impl Survey {
    fn ask(workspace: &Workspace<'_>, start: SystemTime) -> Result<(Option<Self>, Seen)> {
        let (inputs, seen) = Inputs::ask(workspace)?;
        let survey = inputs.map(|inputs| {
            let files = [&inputs.texts[..], &inputs.files].concat();
            Self { inputs, identity: Key::of_files(&files), files, start }
        });
        Ok((survey, seen))
    }

    /// Whether each tool has read the same. The identity alone would miss an edit before it was taken.
    fn is_steady(&self) -> bool {
        !self.inputs.texts.iter().any(|path| has_changed_since(path, self.start))
            && Key::of_files(&self.files) == self.identity
    }

    fn entry(&self, job: &Job<'_>, outcome: &Outcome) -> Option<Vec<u8>> {
        if self.is_steady() { entry::encode(job.dirs, &self.inputs, outcome) } else { None }
    }

    fn reads(self, workspace: &Workspace<'_>, seen: &Seen) -> Reads {
        let mut files = self.files.clone();
        files.extend(hiding::places(workspace, seen));
        let identity = Key::of_files(&files);
        Reads { files, identity: self.is_steady().then_some(identity) }
    }
}

/// For a job that cannot be cached, whose build must still know when to run again.
fn listed_by_nvcc(workspace: &Workspace<'_>, seen: &Seen) -> Result<Reads> {
    let list = workspace.scratch.path().join("headers.d");
    let mut files = BTreeSet::from_iter(hiding::places(workspace, seen));
    files.extend(seen.binaries.iter().map(|path| path.to_string_lossy().into_owned()));
    for target in &workspace.job.targets {
        let command = workspace.nvcc_command(&["-M"], &[*target], &list);
        command.run_tool(workspace.system, &workspace.scratch)?;
        let rule = workspace.read(&list)?.unwrap_or_default();
        files.extend(prerequisites(&String::from_utf8_lossy(&rule)));
    }
    Ok(Reads { files: files.into_iter().collect(), identity: None })
}

impl Compiler<'_> {
    /// Like [`compile`](Self::compile), for a job with `paths`.
    pub(crate) fn compile_in_place(&self, job: &Job<'_>) -> Result<(Outcome, Reads)> {
        let start = SystemTime::now();
        let workspace = self.lay_out(job)?;
        // An empty entry under this key says that the cache has met the source's text before.
        let mut text_key = self.key(job).text("seen");
        for path in &job.paths {
            text_key = text_key.bytes(&fs::read(path).unwrap_or_default());
        }
        let first = self.system.cache.get_or_make(
            text_key,
            STEP,
            |_| Some(None),
            || {
                let made = self.compile_new_text(&workspace, start)?;
                Ok(Made { value: Some(made), entry: Some(Vec::new()) })
            },
        )?;
        match first {
            Some(made) => Ok(made),
            None => self.look_up_or_compile(&workspace, start),
        }
    }

    /// After an edit no entry can fit, so the compile need not wait for the tools' answer.
    fn compile_new_text(
        &self,
        workspace: &Workspace<'_>,
        start: SystemTime,
    ) -> Result<(Outcome, Reads)> {
        let (survey, outcome) =
            Pool::new(self.system).both(|| Survey::ask(workspace, start), || self.run(workspace));
        let ((survey, seen), outcome) = (survey?, outcome?);
        let Some(survey) = survey else { return Ok((outcome, listed_by_nvcc(workspace, &seen)?)) };
        if let Some(entry) = survey.entry(workspace.job, &outcome) {
            self.system.cache.put(self.key(workspace.job).key(survey.inputs.digest), &entry);
        }
        Ok((outcome, survey.reads(workspace, &seen)))
    }

    fn look_up_or_compile(
        &self,
        workspace: &Workspace<'_>,
        start: SystemTime,
    ) -> Result<(Outcome, Reads)> {
        let (survey, seen) = Survey::ask(workspace, start)?;
        let Some(survey) = survey else {
            return Ok((self.run(workspace)?, listed_by_nvcc(workspace, &seen)?));
        };
        Ok((self.outcome_of(workspace, &survey)?, survey.reads(workspace, &seen)))
    }

    fn outcome_of(&self, workspace: &Workspace<'_>, survey: &Survey) -> Result<Outcome> {
        let job = workspace.job;
        let key = self.key(job).key(survey.inputs.digest);
        let decode = |bytes| entry::decode(job.dirs, bytes);
        self.system.cache.get_or_make(key, STEP, decode, || {
            let outcome = self.run(workspace)?;
            Ok(Made { entry: survey.entry(job, &outcome), value: outcome })
        })
    }

    /// The outcome with the sources and headers that it read; `None`, with nothing compiled, for a
    /// job that cannot be cached.
    #[cfg(feature = "full")]
    pub(crate) fn compile_if_cacheable(
        &self,
        job: &Job<'_>,
    ) -> Result<Option<(Outcome, Vec<String>)>> {
        let start = SystemTime::now();
        let workspace = self.lay_out(job)?;
        let (Some(survey), _) = Survey::ask(&workspace, start)? else { return Ok(None) };
        Ok(Some((self.outcome_of(&workspace, &survey)?, survey.inputs.texts)))
    }
}
