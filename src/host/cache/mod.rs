//! A private, bounded store of checksummed entries. Trouble with it costs time, never the answer.
//!
//! Programs are copied out of it to run, so eviction, cleaning and `noexec` cannot break a run.

mod eviction;
mod key;
mod lock;

pub(crate) use key::Key;

use super::{env::Env, files, platform, reporter::Reporter};
use crate::{
    Cancel, Code, Error, Event, Warning,
    base::{error::Result, json::to_object, text},
};
use lock::Lock;
use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

const DEFAULT_LIMIT_BYTES: u64 = 512 << 20;
/// A use of an entry is recorded at most this often, which spares most hits a write.
const USE_RECORDED_EVERY: Duration = Duration::from_secs(60);

/// What the cache holds, or what cleaning removed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// The cache directory.
    pub dir: PathBuf,
    /// The number of entries.
    pub entries: u64,
    /// Their total size.
    pub size_bytes: u64,
}

to_object!(CacheUsage { dir: dir.to_string_lossy(), entries, size_bytes });

#[derive(Clone)]
pub(crate) struct Cache {
    dir: Option<PathBuf>,
    is_enabled: bool,
    limit_bytes: u64,
    reporter: Reporter,
    cancel: Cancel,
    /// How long to wait for another caller who is making the same entry.
    patience: Duration,
}

/// A value that was just made, and the entry for it if it may be kept.
pub(crate) struct Made<T> {
    pub value: T,
    pub entry: Option<Vec<u8>>,
}

pub(crate) fn location(env: &Env) -> Option<PathBuf> {
    env.path("CUPROBE_CACHE_DIR").or_else(|| platform::cache_dir(env))
}

fn limit_bytes(env: &Env) -> Result<u64> {
    let Some(size) = env.text("CUPROBE_CACHE_SIZE") else { return Ok(DEFAULT_LIMIT_BYTES) };
    text::parse_size(&size).map(|bytes| bytes as u64).ok_or_else(|| {
        Error::new(Code::BadParam, format!("CUPROBE_CACHE_SIZE is {size:?}, which is no size"))
            .with_fix("write bytes, or a size such as 512MiB or 4GiB")
    })
}

/// Makes the directory if need be, and checks that nobody else can write there.
fn prepare_dir(dir: &Path) -> io::Result<()> {
    let meta = match dir.metadata() {
        Ok(meta) if meta.is_dir() => meta,
        _ => {
            platform::create_private_dirs(dir)?;
            dir.metadata()?
        }
    };
    if !platform::is_private(&meta) {
        return Err(io::Error::other("another user can write to it"));
    }
    Ok(())
}

impl Cache {
    pub(crate) fn new(
        env: &Env,
        reporter: Reporter,
        cancel: Cancel,
        patience: Duration,
    ) -> Result<Self> {
        let limit_bytes = limit_bytes(env)?;
        Ok(Self { dir: location(env), is_enabled: true, limit_bytes, reporter, cancel, patience })
    }

    /// The same directory, with nothing read from it or stored in it.
    pub(crate) fn disabled(&self) -> Self {
        Self { is_enabled: false, ..self.clone() }
    }

    pub(crate) fn dir(&self) -> Result<&Path> {
        self.dir.as_deref().ok_or_else(|| {
            Error::new(Code::CacheUnusable, "there is no home directory to keep a cache in")
                .with_fix("set CUPROBE_CACHE_DIR")
        })
    }

    /// The directory of entries, once it is known to exist and to be private.
    pub(crate) fn prepare(&self) -> io::Result<PathBuf> {
        let dir = self.dir().map_err(|error| io::Error::other(error.message()))?;
        let entries = dir.join("entries");
        prepare_dir(dir)?;
        prepare_dir(&entries)?;
        Ok(entries)
    }

    pub(crate) fn usable_dir(&self) -> Option<PathBuf> {
        if self.is_enabled { self.prepare().ok() } else { None }
    }

    /// Runs `action` on the directory of entries, turning a failure into a warning.
    fn write_with<T>(&self, action: impl FnOnce(&Path) -> io::Result<T>) -> Option<T> {
        if !self.is_enabled {
            return None;
        }
        let cause = match self.prepare().and_then(|entries| action(&entries)) {
            Ok(value) => return Some(value),
            Err(cause) => cause,
        };
        // That passes, and is no fault of the directory.
        if platform::is_out_of_descriptors(&cause) {
            return None;
        }
        let place = self.dir.as_ref().map(|dir| format!(" in {}", dir.display()));
        let message = format!("cannot cache{}: {}", place.unwrap_or_default(), plain(&cause));
        let fix = "set CUPROBE_CACHE_DIR to a directory of your own, or pass --no-cache";
        self.reporter.warn(Warning::new(Code::CacheUnusable, message, fix));
        None
    }

    /// Whether anything can be stored. If the directory is at fault, it warns.
    pub(crate) fn is_usable(&self) -> bool {
        self.limit_bytes > 0 && self.write_with(|_| Ok(())).is_some()
    }

    /// The entry's contents, unless it is absent, damaged or somebody else's.
    pub(crate) fn get(&self, key: Key) -> Option<Vec<u8>> {
        let path = self.usable_dir()?.join(key.to_string());
        // Opening a pipe of that name would block.
        if !path.is_file() {
            return None;
        }
        let mut file = File::open(path).ok()?;
        let meta = file.metadata().ok()?;
        if !platform::is_private(&meta) || meta.len() > self.limit_bytes {
            return None;
        }
        let (mut checksum, mut contents) = ([0; key::DIGITS], Vec::new());
        file.read_exact(&mut checksum).ok()?;
        file.read_to_end(&mut contents).ok()?;
        if files::age(&meta) > USE_RECORDED_EVERY {
            let _ = file.set_modified(SystemTime::now());
        }
        (checksum == key.bytes(&contents).to_string().as_bytes()).then_some(contents)
    }

    pub(crate) fn put(&self, key: Key, contents: &[u8]) {
        self.write_with(|entries| {
            let bytes = (key::DIGITS + contents.len()) as u64;
            if eviction::make_room(entries, bytes, self.limit_bytes)? {
                let mut file = tempfile::NamedTempFile::with_prefix_in(format!("{key}."), entries)?;
                file.write_all(key.bytes(contents).to_string().as_bytes())?;
                file.write_all(contents)?;
                file.persist(entries.join(key.to_string()))?;
            }
            Ok(())
        });
    }

    pub(crate) fn remove(&self, key: Key) {
        if let Some(entries) = self.usable_dir() {
            let _ = fs::remove_file(entries.join(key.to_string()));
        }
    }

    /// Reads an entry with `decode`, or else has one of the parallel callers `make` it.
    /// `step` names the work that a hit saves.
    pub(crate) fn get_or_make<T>(
        &self,
        key: Key,
        step: &str,
        decode: impl Fn(Vec<u8>) -> Option<T>,
        make: impl FnOnce() -> Result<Made<T>>,
    ) -> Result<T> {
        let look_up = || {
            let value = decode(self.get(key)?)?;
            self.reporter.tell(Event::Cached(step));
            Some(value)
        };
        if let Some(value) = look_up() {
            return Ok(value);
        }
        let _lock = self.write_with(|entries| {
            Lock::acquire(&entries.join(format!("{key}.lock")), self.patience, &self.cancel)
        });
        if let Some(value) = look_up() {
            return Ok(value);
        }
        let Made { value, entry } = make()?;
        if let Some(entry) = entry {
            self.put(key, &entry);
        }
        Ok(value)
    }

    pub(crate) fn usage(&self) -> Result<CacheUsage> {
        let dir = self.dir()?.to_owned();
        let files = eviction::own_files(&dir.join("entries"));
        let entries = files.iter().filter(|(path, _)| path.extension().is_none()).count() as u64;
        let size_bytes = files.iter().map(|(_, meta)| meta.len()).sum();
        Ok(CacheUsage { dir, entries, size_bytes })
    }

    pub(crate) fn clean(&self) -> Result<CacheUsage> {
        let before = self.usage()?;
        let entries = before.dir.join("entries");
        for (path, _) in eviction::own_files(&entries) {
            if let Err(cause) = fs::remove_file(&path)
                && cause.kind() != io::ErrorKind::NotFound
            {
                let message = format!("cannot remove {}: {cause}", path.display());
                let fix = "run this as the user who owns the cache, on a writable file system";
                return Err(Error::new(Code::CacheUnusable, message).with_fix(fix));
            }
        }
        let _ = fs::remove_file(entries.join(eviction::LEDGER));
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
