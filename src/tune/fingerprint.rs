//! Notices a source or header that is edited during a sweep.

use crate::{
    Code, Error, Warning,
    base::error::Result,
    host::env::Env,
    probe::{Unit, digest},
};
use std::path::{Path, PathBuf};

/// The sources as they were when the sweep began.
pub(super) struct SourceFingerprint<'a> {
    units: Vec<&'a Unit>,
    env: &'a Env,
    pub digest: String,
    /// Each source that is a file, with its own digest.
    files: Vec<(PathBuf, String)>,
}

impl<'a> SourceFingerprint<'a> {
    pub(super) fn new(units: Vec<&'a Unit>, env: &'a Env) -> Self {
        // A pipe cannot be read again.
        let on_disk =
            units.iter().filter(|unit| unit.dir.is_some() && Path::new(&unit.name).is_file());
        let files = on_disk.map(|unit| (PathBuf::from(&unit.name), unit.own_digest(&[]))).collect();
        Self { digest: digest::with_flags(&units, env), units, env, files }
    }

    /// The sources themselves were read once, but each compile reads their headers anew.
    pub(super) fn check_headers(&self) -> Result<()> {
        if digest::with_flags(&self.units, self.env) == self.digest {
            return Ok(());
        }
        let message = "a header, or a file that the flags name, was changed during the sweep";
        Err(Error::new(Code::SourceChanged, message)
            .with_fix("the finished runs are of the old text; run the sweep again"))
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
