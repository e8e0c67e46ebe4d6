//! Follows what files load, as the loader would, without running anything.

use super::{
    names,
    reading::{ReadFile, Reader},
};
use crate::{
    base::error::Result,
    binary::built::walk::{Members, Notes, file_name, input::Input},
    host::files,
};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

fn is_on_disk(input: &Input, file: &ReadFile) -> bool {
    input.member.is_none() && Path::new(&file.path).is_file()
}

/// The directories that the loader searches for what `file` needs, besides those that it inherits.
fn search_path(file: &ReadFile) -> Vec<PathBuf> {
    let path = Path::new(&file.path);
    let real = if path.is_symlink() { files::real(path) } else { path.to_owned() };
    let origin = real.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    let dir = |text: &String| {
        let after = text.strip_prefix("$ORIGIN").or(text.strip_prefix("${ORIGIN}"));
        match after.map(|rest| rest.trim_start_matches('/')) {
            Some(rest) => Some(origin.join(rest)),
            // Any other starts where the program is run, which is unknown.
            None => Some(PathBuf::from(text)).filter(|dir| dir.is_absolute()),
        }
    };
    file.links.search_path.iter().filter_map(dir).collect()
}

/// Without `lib/../`, where that changes nothing.
fn tidy(path: PathBuf) -> PathBuf {
    let mut short = PathBuf::new();
    for part in path.components() {
        if part.as_os_str() == ".." && short.file_name().is_some() {
            short.pop();
        } else if part.as_os_str() != "." {
            short.push(part);
        }
    }
    if files::is_same(&short, &path) { short } else { path }
}

/// The names under which `files` can be needed.
pub(super) fn offered<'a>(files: impl IntoIterator<Item = &'a ReadFile>) -> HashSet<String> {
    let names = |file: &'a ReadFile| {
        [file_name(&file.path)].into_iter().chain(file.links.soname.as_deref())
    };
    files.into_iter().flat_map(names).map(str::to_lowercase).collect()
}

/// Adds the libraries on disk that `found` load. `seen` has the real paths that are read anyway.
pub(super) fn on_disk(
    reader: &Reader<'_>,
    input: &Input,
    seen: &mut HashSet<PathBuf>,
    found: &mut Vec<ReadFile>,
    notes: &mut Notes,
) -> Result<()> {
    let (mut done, mut inherited) = (0, HashMap::<PathBuf, Vec<PathBuf>>::new());
    while done < found.len() {
        let mut paths = Vec::new();
        for file in found[done..].iter().filter(|file| is_on_disk(input, file)) {
            let from_loaders = inherited.remove(Path::new(&file.path)).unwrap_or_default();
            let (own, is_rpath) = (search_path(file), file.links.is_inherited);
            let dirs = if is_rpath { [own, from_loaders.clone()].concat() } else { own };
            for name in &file.links.needed {
                let mut candidates = dirs.iter().map(|dir| dir.join(name));
                let Some(path) = candidates.find(|path| path.is_file()).map(tidy) else { continue };
                notes.passed_over.insert(name.clone());
                // The machine that is to run it has a driver and a C library of its own.
                let is_of_machine = names::is_of_system(name)
                    || (names::is_driver(name) && files::is_of_system(&path));
                let is_wanted = reader.follows_nvidia || !names::is_nvidia(name);
                if !is_of_machine && is_wanted && seen.insert(files::real(&path)) {
                    inherited.insert(
                        path.clone(),
                        if is_rpath { dirs.clone() } else { from_loaders.clone() },
                    );
                    paths.push(path);
                }
            }
        }
        done = found.len();
        reader.read(input, (&paths, Members::AsNamed), found, notes)?;
    }
    Ok(())
}

/// Adds the libraries of the same archive that one of its members loads.
pub(super) fn in_archive(
    reader: &Reader<'_>,
    input: &Input,
    found: &mut Vec<ReadFile>,
    notes: &mut Notes,
) -> Result<()> {
    let mut asked = BTreeSet::new();
    loop {
        let known = offered(found.iter());
        let needed = found.iter().flat_map(|file| &file.links.needed);
        let is_new = |name: &&String| {
            notes.passed_over.contains(*name) && !known.contains(&name.to_lowercase())
        };
        let wanted: BTreeSet<_> =
            needed.filter(is_new).filter(|it| asked.insert((*it).clone())).cloned().collect();
        if wanted.is_empty() {
            return Ok(());
        }
        reader.read(input, (&input.files, Members::Libraries(&wanted)), found, notes)?;
    }
}
