//! Lets one caller make an entry while the others wait.

use crate::{
    Cancel,
    host::{platform, stopwatch::Stopwatch},
};
use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, SystemTime},
};

/// The holder touches the file this often, to show that it is at work.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// A holder that is silent for this long is suspended, and the others go on without it.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(5);

/// The system frees it if the holder dies.
pub(super) struct Lock {
    file: Arc<File>,
    path: PathBuf,
}

fn open(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

impl Lock {
    /// Waits for the lock for up to `patience`. `None` means going ahead without it.
    pub(super) fn acquire(
        path: &Path,
        patience: Duration,
        cancel: &Cancel,
    ) -> io::Result<Option<Self>> {
        let mut file = open(path)?;
        let (mut waited, mut silence) = (Stopwatch::start(), Stopwatch::start());
        let mut last_beat = None;
        while waited.elapsed() < patience
            && silence.elapsed() < LONGEST_SILENCE
            && cancel.check().is_ok()
        {
            match file.try_lock() {
                Ok(()) if platform::is_same_file(&file, path) => {
                    return Ok(Some(Self::hold(file, path)));
                }
                // The holder removed this file on its way out; the lock is now a new one.
                Ok(()) => file = open(path)?,
                Err(TryLockError::WouldBlock) => thread::sleep(POLL),
                Err(TryLockError::Error(_)) => break,
            }
            let beat = file.metadata().and_then(|meta| meta.modified()).ok();
            if beat != last_beat {
                (last_beat, silence) = (beat, Stopwatch::start());
            }
        }
        Ok(None)
    }

    fn hold(file: File, path: &Path) -> Self {
        let file = Arc::new(file);
        let held = Arc::downgrade(&file);
        let beat = move || loop {
            thread::sleep(HEARTBEAT);
            let Some(file) = held.upgrade() else { return };
            let _ = file.set_modified(SystemTime::now());
        };
        // With no thread to spare, the others only stop waiting early.
        let _ = thread::Builder::new().stack_size(64 << 10).spawn(beat);
        Self { file, path: path.to_owned() }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        let _ = self.file.unlock();
    }
}
