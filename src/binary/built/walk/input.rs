//! A path that the user named, and the files on disk that it stands for.

use super::{Notes, blame};
use crate::{
    Code, Error,
    base::error::Result,
    binary::built::span::{bad_binary, unreadable},
    host::{files, system::System},
};
use glob::Pattern;
use std::{
    collections::{HashSet, VecDeque},
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

const GIB: u64 = 1 << 30;

/// The real paths that one question has come across, so that none counts twice and link loops end.
#[derive(Default)]
pub(crate) struct Trail(HashSet<(PathBuf, Option<String>)>);

pub(crate) struct Input {
    /// A file or a directory.
    pub path: PathBuf,
    /// For `x.whl!lib/y.so`, what follows the first `!`.
    pub member: Option<String>,
    /// Those that no earlier input had.
    pub files: Vec<PathBuf>,
    /// Whether an earlier input had all of it.
    pub is_repeated: bool,
    /// What could not be listed.
    pub notes: Notes,
    only: Vec<Pattern>,
    exclude: Vec<Pattern>,
    most_bytes: u64,
    unpacked_bytes: AtomicU64,
}

/// `x.whl` and `lib/y.so` of `x.whl!lib/y.so`, unless there is a file with just that name.
pub(super) fn split_member(path: &Path) -> (PathBuf, Option<String>) {
    let text = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
    let mut ends = text.match_indices('!').map(|(at, _)| at);
    match ends.find(|at| Path::new(&text[..*at]).is_file()) {
        Some(at) => (text[..at].into(), Some(text[at + 1..].to_owned())),
        None => (path.to_owned(), None),
    }
}

fn patterns(texts: &[String]) -> Result<Vec<Pattern>> {
    let pattern = |text: &String| {
        let own = Pattern::new(text.trim_start_matches("./").trim_end_matches('/')).ok();
        own.filter(|_| !text.is_empty()).ok_or_else(|| {
            Error::new(Code::BadParam, format!("{text:?} is no pattern"))
                .with_fix("write it like 'libtorch_*.so' or 'torch/lib'")
        })
    };
    texts.iter().map(pattern).collect()
}

impl Input {
    /// Files that no one path stands for. A fault in any of them is a note.
    pub(crate) fn of_files(files: Vec<PathBuf>) -> Self {
        Self {
            path: PathBuf::new(),
            member: None,
            files,
            is_repeated: false,
            notes: Notes::default(),
            only: Vec::new(),
            exclude: Vec::new(),
            most_bytes: 4 * GIB,
            unpacked_bytes: AtomicU64::new(0),
        }
    }

    /// Only faults further inside the path are notes.
    pub(crate) fn new(system: &System, trail: &mut Trail, named: &Path) -> Result<Self> {
        let ((path, member), name) = (split_member(named), named.to_string_lossy());
        let metadata = fs::metadata(&path)
            .map_err(|cause| blame(&name, unreadable(cause)).with_fix("check the path"))?;
        // Opening a pipe could wait for ever, and the tables of a file are at its end.
        if !metadata.is_file() && !metadata.is_dir() {
            let error = bad_binary("it is neither a plain file nor a directory");
            return Err(blame(&name, error).with_fix("save it to a file, and name that"));
        }
        let mut input = Self {
            is_repeated: trail.0.contains(&(files::real(&path), member.clone())),
            path,
            member,
            files: Vec::new(),
            notes: Notes::default(),
            only: patterns(&system.only)?,
            exclude: patterns(&system.exclude)?,
            most_bytes: 0,
            unpacked_bytes: AtomicU64::new(0),
        };
        let mut paths = VecDeque::new();
        let mut size = input.add(trail, &input.path.clone(), &mut paths)?;
        while let Some(path) = paths.pop_front() {
            system.cancel.check()?;
            let result = input.add(trail, &path, &mut paths).map(|own| size += own);
            input.notes.go_on(&path.to_string_lossy(), result, &[Code::BadBinary])?;
        }
        input.most_bytes = size.saturating_mul(1000).clamp(4 * GIB, 64 * GIB);
        Ok(input)
    }

    /// Keeps a file and gives its size, or adds a directory's entries to `paths`.
    fn add(
        &mut self,
        trail: &mut Trail,
        path: &Path,
        paths: &mut VecDeque<PathBuf>,
    ) -> Result<u64> {
        let name = path.to_string_lossy();
        let failed = |cause| blame(&name, unreadable(cause));
        // A link that leads nowhere, or to itself, has nothing to read.
        if path.is_symlink() && !path.exists() {
            return Ok(0);
        }
        let is_new =
            !self.excludes(&name) && trail.0.insert((files::real(path), self.member.clone()));
        if !is_new {
            self.notes.pass_over(&name);
            return Ok(0);
        }
        let metadata = fs::metadata(path).map_err(failed)?;
        if metadata.is_file() {
            self.files.push(path.to_owned());
            return Ok(metadata.len());
        }
        let mut children = Vec::new();
        for child in metadata
            .is_dir()
            .then(|| fs::read_dir(path))
            .transpose()
            .map_err(failed)?
            .into_iter()
            .flatten()
        {
            children.push(child.map_err(failed)?.path());
        }
        children.sort_unstable();
        // Links go last, so that a library is listed under its own name.
        let (links, others): (Vec<_>, _) = children.into_iter().partition(|c| c.is_symlink());
        paths.extend(links);
        for child in others.into_iter().rev() {
            paths.push_front(child);
        }
        Ok(0)
    }

    /// Whether some names in a row of `path` match. The directories above this input do not count
    /// by themselves.
    fn matches(&self, patterns: &[Pattern], path: &str) -> bool {
        if patterns.is_empty() {
            return false;
        }
        let [own, path] = [&*self.path.to_string_lossy(), path].map(|it| it.replace('\\', "/"));
        let shared =
            own.trim_end_matches('/').bytes().zip(path.bytes()).take_while(|(a, b)| a == b).count();
        let cuts = || path.match_indices(['/', '!']).map(|(at, _)| at);
        let above = cuts().take_while(|at| *at < shared).last().unwrap_or(0);
        let fits = |text: &str| {
            // With no separator of its own, a pattern is for one name.
            let has_separator = |text: &str| text.contains(['/', '!']);
            let mut alike =
                patterns.iter().filter(|it| has_separator(it.as_str()) || !has_separator(text));
            alike.any(|pattern| pattern.matches(text))
        };
        cuts().filter(|end| *end > above).chain([path.len()]).any(|end| {
            let starts = cuts().take_while(|at| *at < end).map(|at| at + 1);
            starts.chain([0]).any(|start| fits(&path[start..end]))
        })
    }

    pub(crate) fn excludes(&self, path: &str) -> bool {
        self.matches(&self.exclude, path)
    }

    /// Whether `--only` leaves it in.
    pub(crate) fn includes(&self, path: &str) -> bool {
        self.only.is_empty() || self.matches(&self.only, path)
    }

    /// Counts bytes that are about to be unpacked.
    pub(super) fn spend(&self, bytes: u64) -> Result<()> {
        let bytes = bytes.min(self.most_bytes + 1);
        if self.unpacked_bytes.fetch_add(bytes, Relaxed) + bytes <= self.most_bytes {
            return Ok(());
        }
        let message = format!(
            "the limit on what one path of that size unpacks to is {:.0} GiB",
            self.most_bytes as f64 / GIB as f64
        );
        Err(Error::new(Code::LimitExceeded, message).with_fix("unpack it, and name what it holds"))
    }
}
