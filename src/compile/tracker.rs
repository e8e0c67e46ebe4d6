//! Follows the files that a sweep's compiles read, by their contents.
//!
//! The cache knows a file by its path and inode, which differ from one node to the next. These
//! digests are the same wherever the files are, so a log can hold them.

use super::inputs::Seen;
use crate::{
    host::{cache::Key, files, platform},
    toolkit::nvcc::Nvcc,
};
use std::{
    collections::HashMap,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// What one compile read.
#[derive(Default)]
pub(crate) struct JobInputs {
    /// Of the user's headers, libraries and embedded files.
    pub own_digest: u128,
    /// Of the toolkit's and the system's files, and of the host compiler's macros.
    pub tools_digest: u128,
    /// The user's headers, less those that the compiler takes for a system's.
    pub own_headers: Vec<PathBuf>,
    pub other_headers: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Header,
    OwnBinary,
    /// These are large, and the toolkit's version is known, so its size is enough.
    ToolkitBinary,
    /// Each security update changes these, so only their names count.
    SystemBinary,
}

/// A file as it was when it was first read.
struct FileState {
    kind: Kind,
    is_own: bool,
    stamp: String,
    digest: u128,
}

#[derive(Default)]
struct State {
    files: HashMap<PathBuf, FileState>,
    jobs: HashMap<Key, Arc<JobInputs>>,
    /// Most jobs read the same files, and share one entry.
    distinct: HashMap<(u128, u128), Arc<JobInputs>>,
}

#[derive(Default)]
pub(crate) struct InputTracker(Mutex<State>);

fn stamp(path: &Path) -> String {
    path.metadata().map(|meta| platform::stamp(&meta)).unwrap_or_default()
}

fn digest_of(path: &Path, kind: Kind) -> u128 {
    let mut hash = Xxh3::new();
    hash.update(files::name(&files::real(path)).as_bytes());
    match kind {
        Kind::Header => {
            let bytes = fs::read(path).unwrap_or_default();
            // A checkout on Windows may have other line ends.
            let text = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
            text.split(|byte| *byte == b'\r').for_each(|part| hash.update(part));
        }
        Kind::OwnBinary => {
            let (mut file, mut buffer) = (File::open(path), vec![0; 1 << 16]);
            while let Ok(Ok(length @ 1..)) = file.as_mut().map(|file| file.read(&mut buffer)) {
                hash.update(&buffer[..length]);
            }
        }
        Kind::ToolkitBinary => {
            hash.update(&path.metadata().map_or(0, |meta| meta.len()).to_le_bytes())
        }
        Kind::SystemBinary => {}
    }
    hash.digest128()
}

impl FileState {
    fn read(path: &Path, is_header: bool, nvcc: &Nvcc) -> Self {
        let real = files::real(path);
        let is_of_toolkit = nvcc.has_file(path);
        let is_of_system = files::is_of_system(&real);
        let kind = match (is_header, is_of_system, is_of_toolkit) {
            (true, ..) => Kind::Header,
            (_, true, _) => Kind::SystemBinary,
            (_, _, true) => Kind::ToolkitBinary,
            _ => Kind::OwnBinary,
        };
        let (is_own, stamp) = (!is_of_toolkit && !is_of_system, stamp(path));
        Self { kind, is_own, stamp, digest: digest_of(path, kind) }
    }
}

/// The order in which files are read, and how often, depends on their paths.
fn digest_of_set(mut digests: Vec<u128>) -> u128 {
    digests.sort();
    digests.dedup();
    xxh3_128(&digests.into_iter().flat_map(u128::to_le_bytes).collect::<Vec<_>>())
}

impl InputTracker {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get(&self, job: Key) -> Option<Arc<JobInputs>> {
        self.state().jobs.get(&job).cloned()
    }

    pub(super) fn add(&self, job: Key, nvcc: &Nvcc, seen: &Seen) -> Arc<JobInputs> {
        let mut state = self.state();
        let mut inputs = JobInputs::default();
        let mut own = Vec::from_iter(seen.has_stopped.then_some(0));
        let mut tools = vec![xxh3_128(seen.predefined_macros.as_bytes())];
        for path in seen.headers.keys().chain(&seen.binaries) {
            let is_system_header = seen.headers.get(path);
            let read = || FileState::read(path, is_system_header.is_some(), nvcc);
            let file = state.files.entry(path.clone()).or_insert_with(read);
            if file.is_own { &mut own } else { &mut tools }.push(file.digest);
            match is_system_header {
                Some(false) if file.is_own => inputs.own_headers.push(path.clone()),
                Some(_) => inputs.other_headers.push(path.clone()),
                None => {}
            }
        }
        (inputs.own_digest, inputs.tools_digest) = (digest_of_set(own), digest_of_set(tools));
        let shared = state.distinct.entry((inputs.own_digest, inputs.tools_digest));
        let inputs = Arc::clone(shared.or_insert_with(|| Arc::new(inputs)));
        state.jobs.insert(job, Arc::clone(&inputs));
        inputs
    }

    /// One of the user's files whose contents are no longer those that were read first.
    pub(crate) fn changed_file(&self) -> Option<PathBuf> {
        let state = self.state();
        let has_changed = |(path, file): &(&PathBuf, &FileState)| {
            file.is_own && stamp(path) != file.stamp && digest_of(path, file.kind) != file.digest
        };
        state.files.iter().find(has_changed).map(|(path, _)| path.clone())
    }
}
