//! Finds the source files, and has Cargo watch the directories that are searched.

use super::Sources;
use crate::{
    Code, Error,
    base::{error::Result, text::quote},
    build::watch,
    host::{cache::Key, env::absolute, files, scratch::shell_hazard},
};
use std::{
    collections::BTreeSet,
    path::{Component, Path, PathBuf},
};

fn bad(message: String, fix: &str) -> Error {
    Error::new(Code::BadParam, message).with_fix(fix)
}

/// Whether `name` is `pattern`, with any text for each `*`.
fn name_matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let Some(name) = name.strip_prefix(first) else { return false };
    (0..=name.len()).filter_map(|start| name.get(start..)).any(|end| name_matches(rest, end))
}

fn names_in(path: &Path) -> Vec<String> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts.map(|part| part.as_os_str().to_string_lossy().into_owned()).collect()
}

/// Whether the pattern's names match some names in a row of `path`.
pub(super) fn matches(pattern: &str, path: &Path) -> bool {
    let (wanted, names) = (names_in(&in_package(pattern.as_ref())), names_in(path));
    let fits = |row: &[String]| wanted.iter().zip(row).all(|(one, name)| name_matches(one, name));
    !wanted.is_empty() && names.windows(wanted.len()).any(fits)
}

/// Relative to the package if it lies there, so that no pattern matches a directory above that.
pub(super) fn in_package(path: &Path) -> PathBuf {
    match path.strip_prefix(absolute(".")) {
        Ok(inner) if inner.as_os_str().is_empty() => ".".into(),
        Ok(inner) => inner.to_owned(),
        Err(_) => path.to_owned(),
    }
}

/// Refuses a path that nvcc's shell would act on.
pub(super) fn check_path(path: &Path) -> Result<()> {
    let Some(hazard) = shell_hazard(path).or_else(|| shell_hazard(&files::real(path))) else {
        return Ok(());
    };
    let message =
        format!("nvcc's shell would misread the {hazard:?} in {}", quote(files::real(path)));
    Err(bad(message, "rename it, or move it to a plainer path"))
}

fn check_source(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Err(bad(format!("{} is a directory", quote(path)), "add it with dir()"));
    }
    let start = files::read_up_to(path, 2).map_err(|cause| {
        let message = format!("cannot read {}: {cause}", quote(path));
        bad(message, "name it from the package's root, where Cargo.toml is")
    })?;
    // Two bytes are a whole byte-order mark only in UTF-16, which MSVC alone reads.
    if cfg!(unix) && encoding_rs::Encoding::for_bom(&start).is_some() {
        return Err(bad(format!("{} is in UTF-16", quote(path)), "save it as UTF-8"));
    }
    if files::name(path).contains(',') {
        return Err(bad(
            format!("nvcc would split the name {} at its comma", quote(path)),
            "rename it",
        ));
    }
    check_path(path)
}

fn search(sources: &Sources<'_>, dir: &Path) -> Result<Vec<PathBuf>> {
    if let Err(cause) = std::fs::read_dir(dir) {
        let message = format!("cannot search {}: {cause}", quote(dir));
        return Err(bad(message, "name a directory, from the package's root"));
    }
    if !watch::directory(dir, &sources.cuda.out_dir) {
        // Only a listing can show a new file right there.
        watch::always(&sources.cuda.out_dir);
    }
    let mut found = watch::files_below(dir, &sources.cuda.out_dir);
    found.retain(|path| path.extension().is_some_and(|end| end == "cu"));
    if found.is_empty() {
        return Err(bad(
            format!("there is no .cu file in {}", quote(dir)),
            "name another directory",
        ));
    }
    found.retain(|path| !sources.excluded.iter().any(|pattern| matches(pattern, path)));
    Ok(found)
}

/// Each file once: those named, then those of each directory in the order of their names.
pub(super) fn find(sources: &Sources<'_>) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = sources.files.iter().map(|path| in_package(path)).collect();
    for dir in &sources.dirs {
        let dir = in_package(dir);
        paths
            .extend(search(sources, if dir.as_os_str().is_empty() { ".".as_ref() } else { &dir })?);
    }
    if paths.is_empty() {
        let fix = "add some with file() or dir(), or exclude fewer";
        return Err(bad("there is no source to compile".into(), fix));
    }
    let mut seen = BTreeSet::new();
    paths.retain(|path| seen.insert(files::real(path)));
    for path in &mut paths {
        check_source(path)?;
        // The cache knows `$OUT_DIR` by its full name, and so serves each profile.
        if watch::is_inside(path, &sources.cuda.out_dir) {
            *path = absolute(&*path);
        }
        // nvcc would take it for an option.
        if path.as_os_str().as_encoded_bytes().starts_with(b"-") {
            *path = Path::new(".").join(&*path);
        }
    }
    let for_targets = sources.other_targets.iter().map(|(pattern, _)| ("targets_for", pattern));
    let for_flags = sources.file_flags.iter().map(|(pattern, _)| ("flags_for", pattern));
    for (call, pattern) in for_targets.chain(for_flags) {
        if !paths.iter().any(|path| matches(pattern, path)) {
            let message = format!("{call} names {pattern:?}, which matches none of the sources");
            return Err(bad(message, "correct the pattern, or add the file"));
        }
    }
    Ok(paths)
}

/// A plain name for a source's product. The hash keeps `a/k.cu` apart from `b/k.cu`.
pub(super) fn output_name(source: &Path, extension: &str) -> String {
    let stem = source.file_stem().unwrap_or_default().to_string_lossy();
    let plain: String = stem.chars().filter(|c| crate::base::text::is_word(*c)).take(64).collect();
    let hash = Key::new("output").text(source).to_string();
    format!("{plain}-{}.{extension}", &hash[..16])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_pattern_matches_whole_names_in_a_row() {
        let matches = |pattern| super::matches(pattern, "./src/moe/moe_é.cu".as_ref());
        let matching =
            ["moe_*.cu", "moe", "moe/", "src/*/*.cu", "*", "./src/moe/moe_é.cu", "m*e*u"];
        assert_eq!(matching.map(matches), [true; 7]);
        assert_eq!(["", "mo", "*.cuh", "src/*.cu", "oe_*"].map(matches), [false; 5]);
    }
}
