//! One installed package's own libraries, for the doctor. NVIDIA's never decide, and are not read.

use super::{
    follow,
    gpus::Platform,
    library::{Demands, Library},
    missing_libraries, names,
    reading::Reader,
    report::{MissingLibrary, Verdict},
    verdict::Findings,
};
use crate::{
    Version,
    base::error::Result,
    binary::built::walk::{self, Members, Notes, input::Input},
    host::{files, system::System},
};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(crate) struct Survey {
    /// The package's files, and those that they load.
    pub files: Vec<SurveyedFile>,
    /// One for each platform, if there is GPU code.
    pub verdicts: Vec<Verdict>,
    pub unreadable: Vec<String>,
    pub missing: Vec<MissingLibrary>,
}

pub(crate) struct SurveyedFile {
    pub path: String,
    pub needed: Vec<String>,
    pub has_code: bool,
    pub release: Option<Version>,
}

pub(crate) fn survey(system: &System, platforms: &[Platform], paths: &[PathBuf]) -> Result<Survey> {
    let own = paths.iter().filter(|path| !names::is_nvidia(&path.to_string_lossy()));
    let input = Input::of_files(own.cloned().collect());
    let reader = Reader { system, platforms, names_kernels: false, follows_nvidia: false };
    let (mut found, mut notes) = (Vec::new(), Notes::default());
    reader.read(&input, (&input.files, Members::AsNamed), &mut found, &mut notes)?;
    let mut seen = input.files.iter().map(|path| files::real(path)).collect();
    follow::on_disk(&reader, &input, &mut seen, &mut found, &mut notes)?;

    let present = notes.passed_over.iter().map(|name| name.to_lowercase()).collect();
    let missing = missing_libraries(&found, &present);
    let findings =
        Findings { libraries: Library::all_of("", &found), files: found, ..Findings::default() };
    let demands = Demands { strict: false, requires_native: false };
    let judged = platforms.iter().enumerate().filter(|_| !findings.libraries.is_empty());
    let verdicts = judged.map(|(at, platform)| findings.verdict(at, platform, demands)).collect();
    let files = findings.files.into_iter().map(|file| SurveyedFile {
        has_code: findings.libraries.iter().any(|library| library.path == file.path),
        release: file.summary.and_then(|summary| summary.release),
        needed: file.links.needed,
        path: file.path,
    });
    let is_own = |path: &String| input.files.iter().any(|own| own == Path::new(path));
    let unreadable = notes.skipped.into_iter().map(|(path, _)| path).filter(is_own).collect();
    Ok(Survey { files: files.collect(), verdicts, unreadable, missing })
}

/// Whether the headers of a library, which may be NVIDIA's, are cut off or damaged.
pub(crate) fn is_unreadable(system: &System, library: &Path) -> bool {
    let input = Input::of_files(vec![library.to_owned()]);
    let notes = walk::read(system, &input, library, Members::AsNamed, &mut |_, _| {});
    notes.is_ok_and(|notes| !notes.skipped.is_empty())
}
