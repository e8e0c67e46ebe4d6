//! Notices a source or header that is edited during a sweep.

use crate::{
    Code, Error, Warning,
    base::error::Result,
    compile::tracker::InputTracker,
    host::{env::Env, files},
    probe::{Unit, digest},
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// The sources as they were when the sweep began.
pub(crate) struct SourceFingerprint<'a> {
    units: Vec<&'a Unit>,
    env: &'a Env,
    /// Of the text alone, which takes no account of macros and conditions.
    pub digest: String,
    /// The headers in that digest.
    headers: BTreeSet<PathBuf>,
    /// What the compiles really read.
    pub tracker: InputTracker,
    /// Each source that is a file, with its own digest.
    files: Vec<(PathBuf, String)>,
}

impl<'a> SourceFingerprint<'a> {
    pub(super) fn new(units: Vec<&'a Unit>, env: &'a Env) -> Self {
        // A pipe cannot be read again.
        let on_disk =
            units.iter().filter(|unit| unit.dir.is_some() && Path::new(&unit.name).is_file());
        let files = on_disk.map(|unit| (PathBuf::from(&unit.name), unit.own_digest(&[]))).collect();
        let (digest, headers) = digest::with_flags(&units, env);
        Self { digest, headers, tracker: InputTracker::default(), units, env, files }
    }

    /// [`digest`](Self::digest), for a sweep whose results also depend on these `words`.
    pub(super) fn digest_with(&self, words: &[String]) -> String {
        if words.is_empty() {
            return self.digest.clone();
        }
        digest::of_words(&[std::slice::from_ref(&self.digest), words].concat())
    }

    /// The sources themselves were read once, but each compile reads their headers anew.
    pub(super) fn check_headers(&self) -> Result<()> {
        let changed = match self.tracker.changed_file() {
            Some(path) => path.display().to_string(),
            None if digest::with_flags(&self.units, self.env).0 == self.digest => return Ok(()),
            None => "a header, or a file that the flags name,".to_owned(),
        };
        let message = format!("{changed} was changed during the sweep");
        Err(Error::new(Code::SourceChanged, message)
            .with_fix("the finished runs are of the old text; run the sweep again"))
    }

    /// Whether [`digest`](Self::digest) would have changed with this header.
    pub(super) fn covers(&self, header: &Path) -> bool {
        self.headers.contains(&files::real(header))
    }

    /// Whether `test` holds for one of the sources, their headers or their flags.
    pub(super) fn has_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        self.units.iter().any(|unit| unit.has_text(test))
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = Warning> {
        let changed = self
            .files
            .iter()
            .filter(|(path, old)| digest::of_file(path, &[]).ok().as_ref() != Some(old));
        changed.map(|(path, _)| {
            let message = format!(
                "{} or a header of it was changed during the sweep, so the runs may be of the old text",
                path.display()
            );
            Warning::new(Code::SourceChanged, message, "run the sweep again")
        })
    }
}
