//! Finds the files with GPU code under a path: in directories, wheels and static archives.

mod archives;

use super::{
    file::GpuFile,
    format::{self, Format, HEAD_BYTES},
    span::{Span, bad_binary, unreadable},
};
use crate::{
    Code, Error,
    base::{error::Result, text::printable},
    host::{files, scratch::Scratch, system::System},
};
use std::{
    cell::RefCell,
    collections::{HashSet, VecDeque},
    fs::{self, File},
    path::{Path, PathBuf},
};

/// Takes a file's path, in which a member is `x.whl!lib/y.so`, and its GPU code.
type Visitor<'a> = &'a mut dyn FnMut(&str, &GpuFile<'_>);

/// What the walks of one question have come across.
#[derive(Default)]
pub(crate) struct Trail {
    /// The real paths that have been read, so that none counts twice and link loops end.
    seen: HashSet<PathBuf>,
    /// The files and members that were left out with a warning.
    pub skipped: Vec<String>,
}

impl Trail {
    pub(crate) fn has_seen(&self, path: &Path) -> bool {
        self.seen.contains(&files::real(path))
    }
}

struct Walk<'a> {
    system: &'a System,
    trail: &'a mut Trail,
    visit: Visitor<'a>,
    scratch: Option<Scratch>,
}

/// Reads a path that the user named. Only faults further inside it are warnings.
pub(crate) fn walk(
    system: &System,
    trail: &mut Trail,
    path: &Path,
    visit: Visitor<'_>,
) -> Result<()> {
    Walk { system, trail, visit, scratch: None }.named(path)
}

/// Whether `path` is for [`walk`] to read, soundly or not, and is thus no source.
pub(crate) fn is_built(path: &Path) -> bool {
    // Looking into a pipe would use it up.
    if !path.is_file() {
        return path.is_dir();
    }
    let Ok(head) = files::read_up_to(path, HEAD_BYTES) else { return false };
    !matches!(format::identify(&path.to_string_lossy(), &head), Ok(None))
        || format::is_named_as_built(&path.to_string_lossy())
}

/// Puts the path before the message, if the fault is the file's and not this machine's.
pub(crate) fn blame(path: &str, error: Error) -> Error {
    match error.code() {
        Code::BadBinary | Code::LimitExceeded => error.about(&printable(path)),
        _ => error,
    }
}

impl Walk<'_> {
    fn named(&mut self, path: &Path) -> Result<()> {
        let name = path.to_string_lossy();
        let metadata = fs::metadata(path)
            .map_err(|cause| blame(&name, unreadable(cause)).with_fix("check the path"))?;
        if metadata.is_dir() {
            return self.directory(path);
        }
        // Opening a pipe could wait for ever, and the tables of a file are at its end.
        if !metadata.is_file() {
            let error = bad_binary("it is neither a plain file nor a directory");
            return Err(blame(&name, error).with_fix("save it to a file, and name that"));
        }
        if self.is_new(path) && !self.file(path)? {
            return Err(blame(&name, format::foreign()));
        }
        Ok(())
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.trail.seen.insert(files::real(path))
    }

    /// Turns a failure with one of `codes` into a warning.
    fn go_on(&mut self, path: &str, result: Result<()>, codes: &[Code]) -> Result<()> {
        match result {
            Err(error) if codes.contains(&error.code()) => {
                self.system.warn(error.to_warning("it is left out"));
                self.trail.skipped.push(path.to_owned());
                Ok(())
            }
            other => other,
        }
    }

    fn directory(&mut self, root: &Path) -> Result<()> {
        let mut paths = VecDeque::new();
        self.entry(root, &mut paths)?;
        while let Some(path) = paths.pop_front() {
            self.system.cancel.check()?;
            let result = self.entry(&path, &mut paths);
            self.go_on(&path.to_string_lossy(), result, &[Code::BadBinary, Code::LimitExceeded])?;
        }
        Ok(())
    }

    /// Reads a file, or adds a directory's entries to `paths`.
    fn entry(&mut self, path: &Path, paths: &mut VecDeque<PathBuf>) -> Result<()> {
        let failed = |cause| blame(&path.to_string_lossy(), unreadable(cause));
        // A link that leads nowhere, or to itself, has nothing to read.
        if path.is_symlink() && !path.exists() {
            return Ok(());
        }
        let metadata = fs::metadata(path).map_err(failed)?;
        if metadata.is_file() && self.is_new(path) {
            self.file(path)?;
        } else if metadata.is_dir() && self.is_new(path) {
            let mut children = Vec::new();
            for child in fs::read_dir(path).map_err(failed)? {
                children.push(child.map_err(failed)?.path());
            }
            children.sort_unstable();
            // Links go last, so that a library is listed under its own name.
            let (links, others): (Vec<_>, _) = children.into_iter().partition(|c| c.is_symlink());
            paths.extend(links);
            for child in others.into_iter().rev() {
                paths.push_front(child);
            }
        }
        Ok(())
    }

    /// Says whether the file is of a format that can hold GPU code.
    fn file(&mut self, path: &Path) -> Result<bool> {
        let name = path.to_string_lossy();
        let failed = |cause| blame(&name, unreadable(cause));
        let file = File::open(path).map_err(failed)?;
        let len = file.metadata().map_err(failed)?.len();
        self.contents(&name, Span::whole(&RefCell::new(file), len), 0)
    }

    /// Like [`file`](Self::file), for bytes that are inside `depth` archives.
    fn contents(&mut self, path: &str, whole: Span<'_>, depth: u32) -> Result<bool> {
        self.system.cancel.check()?;
        let format = whole.head(HEAD_BYTES).and_then(|head| format::identify(path, &head));
        let Some(format) = format.map_err(|error| blame(path, error))? else { return Ok(false) };
        let file = match format {
            Format::Ptx => GpuFile::of_ptx(whole),
            Format::Cubin => GpuFile::of_cubin(whole),
            Format::Fatbin => GpuFile::of_fatbins(whole),
            Format::Object => GpuFile::of_object(whole),
            Format::StaticArchive | Format::Zip => {
                self.archive(path, format, whole, depth)?;
                return Ok(true);
            }
        };
        let file = file.map_err(|error| blame(path, error))?;
        if !file.modules.is_empty() {
            (self.visit)(path, &file);
        }
        Ok(true)
    }
}
