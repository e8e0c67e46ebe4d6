//! Finds the places where a new header would hide one that a compile has read.

use super::{inputs::Seen, workspace::Workspace};
use crate::host::{env::absolute, files};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// The first part of `dir/name` that does not exist, if there is one.
fn first_missing(dir: &Path, name: &Path) -> Option<PathBuf> {
    let path = dir.join(name);
    path.ancestors().take_while(|part| !part.exists()).last().map(Path::to_owned)
}

/// The headers' directories, which a new file changes, and paths at which no file is yet.
pub(super) fn places(workspace: &Workspace<'_>, seen: &Seen) -> Vec<String> {
    let Workspace { job, nvcc, .. } = workspace;
    let is_generated = |dir: &Path| job.dirs.output.is_some_and(|out_dir| dir.starts_with(out_dir));
    let holds_output =
        |dir: &Path| job.dirs.output.is_some_and(|out_dir| out_dir.starts_with(files::real(dir)));

    // A quoted name is first looked for beside the file that includes it.
    let mut searched: BTreeSet<_> =
        job.paths.iter().map(|source| absolute(source).with_file_name("")).collect();
    let mut places = BTreeSet::new();
    let header_dirs: BTreeSet<_> =
        seen.headers.keys().filter_map(|path| Some(path.parent()?.to_owned())).collect();
    for dir in header_dirs.into_iter().map(absolute) {
        // Such a directory changes all the time, so its names are watched one by one.
        if searched.contains(&dir) || holds_output(&dir) {
            searched.insert(dir);
        } else if !is_generated(&dir) {
            places.insert(dir);
        }
    }

    let mut names = BTreeSet::new();
    for dir in &seen.search_dirs {
        names.extend(
            seen.headers
                .keys()
                .filter_map(|header| Some(header.strip_prefix(dir).ok()?.to_owned())),
        );
        if nvcc.has_file(dir) || files::is_of_system(&files::real(dir)) {
            // Only an installer writes here, and each new header changes the directory.
            places.insert(dir.clone());
        } else {
            searched.insert(absolute(dir));
        }
    }
    for dir in searched.iter().filter(|dir| !is_generated(dir)) {
        places.extend(names.iter().filter_map(|name| first_missing(dir, name)));
    }
    places.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}
