//! A private, bounded store of checksummed entries. Trouble with it costs time, never the answer.
//!
//! Programs are copied out of it to run, so eviction, cleaning and `noexec` cannot break a run.

mod key;

pub(crate) use key::Key;

use super::{env::Env, files, platform, system::System};
use crate::{Code, Error, Warning, base::error::Result};
use std::{
    fs::{self, File, Metadata, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

const SIZE_LIMIT: u64 = 512 << 20;
/// Charging small entries this much bounds their number too.
const LEAST_CHARGE: u64 = 64 << 10;
const HOUR: Duration = Duration::from_secs(60 * 60);
const CHECKSUM_DIGITS: usize = 32;

/// What the cache holds, or what cleaning removed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct CacheUsage {
    /// The cache directory.
    #[cfg_attr(feature = "full", serde(serialize_with = "crate::base::json::lossy::path"))]
    pub dir: PathBuf,
    /// The number of entries.
    pub entries: u64,
    /// Their total size.
    pub size_bytes: u64,
}

#[derive(Clone)]
pub(crate) struct Cache {
    dir: Option<PathBuf>,
    enabled: bool,
}

/// Lets one caller make an entry while the others wait. The system frees it if the holder dies.
pub(crate) struct Lock(File, PathBuf);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.1);
        let _ = self.0.unlock();
    }
}

impl Cache {
    pub(crate) fn new(env: &Env, enabled: bool) -> Self {
        Self { dir: env.path("CUPROBE_CACHE_DIR").or_else(|| platform::cache_dir(env)), enabled }
    }

    pub(crate) fn dir(&self) -> Result<&Path> {
        self.dir.as_deref().ok_or_else(|| {
            Error::new(Code::CacheUnusable, "there is no home directory to keep a cache in")
                .with_fix("set CUPROBE_CACHE_DIR")
        })
    }

    /// The directory of entries, made if need be, once it is known that nobody else can write there.
    pub(crate) fn prepare(&self) -> io::Result<PathBuf> {
        let dir = self.dir().map_err(|error| io::Error::other(error.message()))?;
        let entries = dir.join("entries");
        for path in [dir, &entries] {
            let make = || platform::create_private_dirs(path).and_then(|()| path.metadata());
            if !platform::is_private(
                &path.metadata().ok().filter(Metadata::is_dir).map_or_else(make, Ok)?,
            ) {
                return Err(io::Error::other("another user can write to it"));
            }
        }
        Ok(entries)
    }

    pub(crate) fn usable_dir(&self) -> Option<PathBuf> {
        self.enabled.then(|| self.prepare().ok())?
    }

    /// Runs `action` on the path for `key`, turning a failure into a warning.
    fn at<T>(
        &self,
        system: &System,
        key: Key,
        action: impl FnOnce(PathBuf) -> io::Result<T>,
    ) -> Option<T> {
        let outcome = self.enabled.then(|| action(self.prepare()?.join(key.to_string())))?;
        let warn = |cause: &io::Error| {
            let place = self.dir.as_ref().map(|dir| format!(" in {}", dir.display()));
            let message = format!("cannot cache{}: {}", place.unwrap_or_default(), plain(cause));
            let fix = "set CUPROBE_CACHE_DIR to a directory of your own, or pass --no-cache";
            system.warn(Warning::new(Code::CacheUnusable, message, fix));
        };
        outcome.inspect_err(warn).ok()
    }

    /// The entry's contents, unless it is absent, damaged or somebody else's.
    pub(crate) fn get(&self, key: Key) -> Option<Vec<u8>> {
        let path = self.usable_dir()?.join(key.to_string());
        path.is_file().then_some(())?;
        let file = File::open(path).ok()?;
        let meta = file.metadata().ok().filter(platform::is_private)?;
        let mut checksum = Vec::with_capacity(meta.len().min(SIZE_LIMIT) as usize + 1);
        (&file).take(SIZE_LIMIT).read_to_end(&mut checksum).ok()?;
        let contents = checksum.split_off(CHECKSUM_DIGITS.min(checksum.len()));
        if files::age(&meta) > HOUR {
            let _ = file.set_modified(SystemTime::now());
        }
        (checksum == key.bytes(&contents).to_string().as_bytes()).then_some(contents)
    }

    pub(crate) fn put(&self, system: &System, key: Key, contents: &[u8]) {
        self.at(system, key, |path| {
            let entries = path.parent().unwrap_or(&path);
            let mut file = tempfile::NamedTempFile::with_prefix_in(format!("{key}."), entries)?;
            file.write_all(key.bytes(contents).to_string().as_bytes())?;
            file.write_all(contents)?;
            file.persist(&path)?;
            self.evict();
            Ok(())
        });
    }

    pub(crate) fn remove(&self, key: Key) {
        if let Some(entries) = self.usable_dir() {
            let _ = fs::remove_file(entries.join(key.to_string()));
        }
    }

    /// Waits for the right to make `key`'s entry. `None` means going ahead without it.
    fn lock(&self, system: &System, key: Key) -> Option<Lock> {
        let open = |path: PathBuf| {
            let path = path.with_extension("lock");
            Ok((File::options().append(true).create(true).open(&path)?, path))
        };
        let (mut file, path) = self.at(system, key, open)?;
        let started = Instant::now();
        while started.elapsed() < system.compile_deadline && system.cancel.check().is_ok() {
            match file.try_lock() {
                Ok(()) if platform::is_same_file(&file, &path) => return Some(Lock(file, path)),
                // The holder removed this file on its way out; the lock is now a new one.
                Ok(()) => file = open(path.clone()).ok()?.0,
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::Error(_)) => break,
            }
        }
        None
    }

    /// Reads an entry with `decode`, or else has one of the parallel callers `make` it.
    /// `make` gives the value and, if it may be kept, its encoding.
    pub(crate) fn get_or_make<T>(
        &self,
        system: &System,
        (key, step): (Key, &str),
        decode: impl Fn(Vec<u8>) -> Option<T>,
        make: impl FnOnce() -> Result<(T, Option<Vec<u8>>)>,
    ) -> Result<T> {
        let lookup =
            || self.get(key).and_then(&decode).inspect(|_| system.tell(crate::Event::Cached(step)));
        if let Some(value) = lookup() {
            return Ok(value);
        }
        let _lock = self.lock(system, key);
        if let Some(value) = lookup() {
            return Ok(value);
        }
        let (value, encoded) = make()?;
        if let Some(encoded) = encoded {
            self.put(system, key, &encoded);
        }
        Ok(value)
    }

    /// Only files named as cuprobe names them: the directory may be one that holds others.
    fn files(&self) -> Vec<(PathBuf, Metadata)> {
        let is_ours = |path: &PathBuf| {
            let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
            stem.len() == CHECKSUM_DIGITS && stem.iter().all(u8::is_ascii_hexdigit)
        };
        let paths = self.dir.iter().flat_map(|dir| files::list(&dir.join("entries"), ""));
        let described = paths.filter(is_ours).filter_map(|p| Some((p.clone(), p.metadata().ok()?)));
        described.filter(|(_, meta)| meta.is_file()).collect()
    }

    /// Drops the least recently used entries, and what killed writers left behind.
    fn evict(&self) {
        let mut files = self.files();
        files.sort_by_key(|(_, meta)| std::cmp::Reverse(meta.modified().ok()));
        let mut total = 0;
        for (path, meta) in files {
            total += meta.len().max(LEAST_CHARGE);
            if total > SIZE_LIMIT || (path.extension().is_some() && files::age(&meta) > HOUR) {
                let _ = fs::remove_file(path);
            }
        }
    }

    pub(crate) fn usage(&self) -> Result<CacheUsage> {
        let files = self.files();
        let entries = files.iter().filter(|(path, _)| path.extension().is_none()).count() as u64;
        let size_bytes = files.iter().map(|(_, meta)| meta.len()).sum();
        Ok(CacheUsage { dir: self.dir()?.to_owned(), entries, size_bytes })
    }

    pub(crate) fn clean(&self) -> Result<CacheUsage> {
        let before = self.usage()?;
        for (path, _) in self.files() {
            if let Err(cause) = fs::remove_file(&path)
                && cause.kind() != io::ErrorKind::NotFound
            {
                let message = format!("cannot remove {}: {cause}", path.display());
                let fix = "run this as the user who owns the cache, on a writable file system";
                return Err(Error::new(Code::CacheUnusable, message).with_fix(fix));
            }
        }
        Ok(before)
    }
}

/// The cause without tempfile's random path, so that repeats of one fault give one warning.
fn plain(cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::Other => cause.to_string(),
        kind => kind.to_string(),
    }
}
