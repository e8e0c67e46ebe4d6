//! Tells Cargo which files and directories a build depends on.

use super::cargo;
use crate::{
    host::{
        cache::Key,
        env::{Env, absolute},
        files::{self, real},
        platform,
    },
    probe::digest,
};
use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Once,
    time::UNIX_EPOCH,
};

/// The usual endings of what a C++ compiler reads.
const SOURCE_EXTENSIONS: [&str; 15] = [
    "c", "cc", "cpp", "cu", "cuh", "cxx", "def", "h", "hh", "hpp", "hxx", "inc", "inl", "ipp",
    "tpp",
];

/// The files in and below `dir`, sorted, except hidden ones and Cargo's output.
pub(super) fn files_below(dir: &Path, out_dir: &Path) -> Vec<PathBuf> {
    let (mut found, mut left) = (Vec::new(), vec![dir.to_owned()]);
    // Links may lead in a circle.
    let mut seen = BTreeSet::new();
    seen.insert(real(dir));
    let out_dir = real(out_dir);
    while let Some(dir) = left.pop() {
        for path in files::list(&dir, "") {
            if files::name(&path).starts_with('.') {
                continue;
            }
            if !path.is_dir() {
                found.push(path);
            } else if !is_output(&path, &out_dir) && seen.insert(real(&path)) {
                left.push(path);
            }
        }
    }
    found.sort();
    found
}

fn is_output(dir: &Path, out_dir: &Path) -> bool {
    out_dir.starts_with(real(dir)) || dir.join("CACHEDIR.TAG").exists()
}

pub(super) fn is_inside(path: &Path, dir: &Path) -> bool {
    absolute(path).starts_with(dir)
}

/// What the script itself writes is newer than its start, and would have it run again.
pub(super) fn files(paths: impl IntoIterator<Item = PathBuf>, out_dir: &Path) {
    for path in paths {
        if !is_inside(&path, out_dir) && path.is_file() {
            cargo::directive("rerun-if-changed", path);
        }
    }
}

/// Has Cargo run the script in every build, as it does while a watched file is missing.
pub(super) fn always(out_dir: &Path) {
    cargo::directive("rerun-if-changed", out_dir.join("cuprobe-always-reruns"));
}

fn make_links(dir: &Path, targets: &BTreeSet<PathBuf>) -> io::Result<()> {
    // It is not there on the first run.
    let _ = fs::remove_dir_all(dir);
    fs::create_dir(dir)?;
    for (number, target) in targets.iter().enumerate() {
        platform::link_dir(&absolute(target), &dir.join(number.to_string()))?;
    }
    File::open(dir)?.set_modified(UNIX_EPOCH)
}

/// Has Cargo run the script again once one of `paths` exists. `owner` tells the callers apart.
///
/// Cargo cannot be given a missing path, since it counts as changed. But in a watched directory
/// Cargo passes over a link until it leads somewhere.
pub(super) fn absent(paths: &BTreeSet<PathBuf>, owner: &Path, out_dir: &Path) {
    // On Windows only an administrator may make links.
    if paths.is_empty() || cfg!(windows) {
        return;
    }
    let dir = out_dir.join(format!(".cuprobe-absent-{}", Key::new("absent").text(owner)));
    match make_links(&dir, paths) {
        Ok(()) => cargo::directive("rerun-if-changed", dir),
        Err(_) => always(out_dir),
    }
}

/// Cargo watches all that is below a directory, so one that holds its output would always change.
/// Of such a one only the other directories are watched, and the answer is `false`.
pub(super) fn directory(dir: &Path, out_dir: &Path) -> bool {
    if is_inside(dir, out_dir) {
        return true;
    }
    let out_dir = real(out_dir);
    if !out_dir.starts_with(real(dir)) {
        cargo::directive("rerun-if-changed", dir);
        return true;
    }
    for path in files::list(dir, "") {
        if path.is_dir() && !files::name(&path).starts_with('.') && !is_output(&path, &out_dir) {
            cargo::directive("rerun-if-changed", path);
        }
    }
    false
}

/// Those of `paths` that the script writes on each run, which would have it run for ever.
/// A user may save a file just as one run starts, so it takes the same text in two runs in a row.
fn rewritten_by_script(paths: &BTreeSet<PathBuf>, out_dir: &Path) -> Vec<PathBuf> {
    let Some(start) = platform::start_time() else { return Vec::new() };
    let list = out_dir.join("cuprobe-rewritten.stamp");
    let before = fs::read_to_string(&list).unwrap_or_default();
    let (mut now, mut twice) = (String::new(), Vec::new());
    for path in paths {
        if path.metadata().and_then(|meta| meta.modified()).is_ok_and(|time| time >= start) {
            let text = fs::read(path).unwrap_or_default();
            let entry = Key::new("rewritten").text(path).bytes(&text).to_string();
            if before.contains(&entry) {
                twice.push(path.clone());
            }
            now += &entry;
        }
    }
    // Without the list, the script only runs more often.
    let _ = fs::write(list, now);
    twice
}

/// Watches for a new header beside one of `sources`, which may hide another of the package's.
/// A directory with `restless` files in or below it is watched name by name.
fn new_headers(sources: &BTreeSet<PathBuf>, restless: &[PathBuf], out_dir: &Path) {
    let (mut dirs, mut names, mut places) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for path in sources {
        dirs.extend(path.parent().map(Path::to_owned));
        names.extend(path.file_name().map(PathBuf::from));
    }
    for dir in dirs {
        if restless.iter().any(|path| path.starts_with(&dir)) || !directory(&dir, out_dir) {
            places.extend(names.iter().map(|name| dir.join(name)).filter(|path| !path.exists()));
        }
    }
    absent(&places, out_dir, out_dir);
}

/// Watches the package's sources and headers, for a compile whose files are not known.
pub(super) fn package(env: &Env, out_dir: &Path) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let mut paths = BTreeSet::new();
        let package_files = files_below(&absolute("."), out_dir);
        for path in &package_files {
            let extension = path.extension().unwrap_or_default();
            if extension == "cu" {
                // It may include files with any ending.
                paths.extend(digest::files_of(path, &[]));
            }
            if SOURCE_EXTENSIONS.iter().any(|known| extension == *known) {
                paths.insert(path.clone());
            }
        }
        let rewritten = rewritten_by_script(&paths, out_dir);
        paths.retain(|path| !rewritten.contains(path));
        // An edit of Rust code should not compile every CUDA file again.
        let mut restless = package_files;
        restless.retain(|path| !paths.contains(path));
        new_headers(&paths, &restless, out_dir);
        files(paths, out_dir);
        for dir in [env.paths("CPATH"), env.paths("CPLUS_INCLUDE_PATH")].concat() {
            if dir.is_dir() {
                directory(&dir, out_dir);
            }
        }
    });
}
