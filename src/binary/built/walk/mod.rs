//! Finds the built files under a path: in directories, wheels, tar files and static archives.

mod archives;
pub(crate) mod input;
mod tar_file;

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
use input::Input;
use std::{cell::RefCell, collections::BTreeSet, fs::File, path::Path};

/// Where a built file is.
pub(crate) struct Found<'a> {
    /// A member is `x.whl!lib/y.so`.
    pub path: &'a str,
    /// The static archive that it is an object of, or else `path`.
    pub library: &'a str,
}

type Visitor<'a> = &'a mut dyn FnMut(Found<'_>, &GpuFile<'_>);

/// What a walk has not read.
#[derive(Default)]
pub(crate) struct Notes {
    /// The files and members that could not be read.
    pub skipped: Vec<(String, Error)>,
    /// The names of the libraries that were not wanted, or are only links.
    pub passed_over: BTreeSet<String>,
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\', '!']).next().unwrap_or_default()
}

impl Notes {
    /// Keeps a failure with one of `codes`, and goes on.
    fn go_on(&mut self, path: &str, result: Result<()>, codes: &[Code]) -> Result<()> {
        match result {
            Err(error) if codes.contains(&error.code()) => {
                self.skipped.push((path.to_owned(), error))
            }
            other => other?,
        }
        Ok(())
    }

    fn pass_over(&mut self, path: &str) {
        if format::is_named_as_built(path) {
            self.passed_over.insert(file_name(path).to_owned());
        }
    }
}

/// Which members of an archive are wanted, besides what the patterns say.
#[derive(Clone, Copy)]
pub(crate) enum Members<'a> {
    /// The one that the input names, or else all.
    AsNamed,
    /// Those with one of these names, in any of its folders.
    Libraries(&'a BTreeSet<String>),
}

struct Walk<'a> {
    system: &'a System,
    input: &'a Input,
    members: Members<'a>,
    visit: Visitor<'a>,
    scratch: Option<Scratch>,
    notes: Notes,
    /// The static archive that is being read.
    library: Option<String>,
    /// Whether the member that the input names has been met.
    has_member: bool,
}

/// Whether `path` is for a walk to read, soundly or not, and is thus no source.
pub(crate) fn is_built(path: &Path) -> bool {
    // Looking into a pipe would use it up.
    if !path.is_file() {
        return path.is_dir() || input::split_member(path).1.is_some();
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

/// Reads one file on disk for `input`. Its faults are errors only if it is the one that was named.
pub(crate) fn read(
    system: &System,
    input: &Input,
    path: &Path,
    members: Members<'_>,
    visit: Visitor<'_>,
) -> Result<Notes> {
    let (name, notes) = (path.to_string_lossy(), Notes::default());
    let mut walk = Walk {
        system,
        input,
        members,
        visit,
        scratch: None,
        notes,
        library: None,
        has_member: false,
    };
    let result = walk.file(path);
    if path != input.path {
        walk.notes.go_on(&name, result.map(drop), &[Code::BadBinary, Code::LimitExceeded])?;
    } else if !result? {
        return Err(blame(&name, format::foreign()));
    } else if let (Some(member), Members::AsNamed, false) =
        (&input.member, members, walk.has_member)
    {
        let error = bad_binary(format!("it has no member {member}"));
        return Err(blame(&name, error).with_fix("`cuprobe inspect` lists those with GPU code"));
    }
    Ok(walk.notes)
}

impl Walk<'_> {
    /// Says whether the file is of a format that can hold GPU code.
    fn file(&mut self, path: &Path) -> Result<bool> {
        let name = path.to_string_lossy();
        let failed = |cause| blame(&name, unreadable(cause));
        let file = match File::open(path) {
            Err(_) if !self.is_wanted(&name, false) => return Ok(true),
            file => file.map_err(failed)?,
        };
        let len = file.metadata().map_err(failed)?.len();
        self.contents(&name, Span::whole(&RefCell::new(file), len), 0)
    }

    /// An archive is wanted for what it may hold.
    fn is_wanted(&mut self, path: &str, is_archive: bool) -> bool {
        let inside = path.strip_prefix(&*self.input.path.to_string_lossy());
        let is_within = |inner: &str, outer: &str| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['!', '/']))
        };
        let is_member = match (inside.and_then(|it| it.strip_prefix('!')), self.members) {
            (None, _) => true,
            (Some(_), Members::Libraries(names)) => names.contains(file_name(path)),
            (Some(own), Members::AsNamed) => self.input.member.as_ref().is_none_or(|member| {
                self.has_member |= is_within(own, member.trim_end_matches('/'));
                is_within(own, member.trim_end_matches('/')) || is_within(member, own)
            }),
        };
        let is_wanted =
            is_member && !self.input.excludes(path) && (is_archive || self.input.includes(path));
        if !is_wanted {
            self.notes.pass_over(path);
        }
        is_wanted
    }

    /// `None` if it is of no such format, or not wanted.
    fn wanted_format(&mut self, path: &str, head: &[u8]) -> Result<Option<Format>> {
        let format = format::identify(path, head);
        let is_archive = matches!(format, Ok(Some(own)) if own.is_archive());
        if matches!(format, Ok(None)) {
            // A zip stores a link as its target's name.
            self.notes.pass_over(path);
        } else if !self.is_wanted(path, is_archive) {
            return Ok(None);
        }
        format.map_err(|error| blame(path, error))
    }

    /// Like [`file`](Self::file), for bytes that are inside `depth` archives.
    fn contents(&mut self, path: &str, whole: Span<'_>, depth: u32) -> Result<bool> {
        self.system.cancel.check()?;
        let head = whole.head(HEAD_BYTES).map_err(|error| blame(path, error))?;
        let Some(format) = self.wanted_format(path, &head)? else {
            return Ok(!self.is_wanted(path, false));
        };
        let file = match format {
            Format::Ptx => GpuFile::of_ptx(whole),
            Format::Cubin => GpuFile::of_cubin(whole),
            Format::Fatbin => GpuFile::of_fatbins(whole),
            Format::Object => GpuFile::of_object(whole),
            Format::StaticArchive | Format::Zip | Format::Tar(_) => {
                self.archive(path, format, whole, depth)?;
                return Ok(true);
            }
        };
        let found = Found { path, library: self.library.as_deref().unwrap_or(path) };
        (self.visit)(found, &file.map_err(|error| blame(path, error))?);
        Ok(true)
    }
}
