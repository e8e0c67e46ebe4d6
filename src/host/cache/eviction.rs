//! Keeps the cache within its size, at a cost for each store that does not grow with the cache.
//!
//! Each store appends one byte to a ledger for each block that it takes, so the ledger's length
//! is the cache's size, with no lock and no scan. Only when that passes the limit are the entries
//! listed, and enough of them go to make room for many more stores.

use super::key;
use crate::host::files;
use std::{
    cmp::Reverse,
    fs::{self, File, Metadata},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

pub(super) const LEDGER: &str = "cuprobe-ledger";
/// Sizes are rounded up to this, which bounds the number of small entries too.
const BLOCK_BYTES: u64 = 16 << 10;
/// The share of the limit that is left in use after an eviction.
const KEPT_PERCENT: u64 = 80;
/// A lock or a half-written entry of this age was left by a killed writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(60 * 60);

fn blocks(bytes: u64) -> u64 {
    bytes.div_ceil(BLOCK_BYTES).max(1)
}

/// Only files named as cuprobe names them: the directory may be one that holds others.
pub(super) fn own_files(dir: &Path) -> Vec<(PathBuf, Metadata)> {
    let mut own = Vec::new();
    for path in files::list(dir, "") {
        let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
        if stem.len() == key::DIGITS
            && stem.iter().all(u8::is_ascii_hexdigit)
            && let Ok(meta) = path.metadata()
            && meta.is_file()
        {
            own.push((path, meta));
        }
    }
    own
}

/// Drops the least recently used entries beyond `most_blocks`, and gives the blocks that are left.
fn evict(dir: &Path, most_blocks: u64) -> u64 {
    let mut own = own_files(dir);
    own.sort_by_key(|(_, meta)| Reverse(meta.modified().ok()));
    let (mut seen, mut kept) = (0, 0);
    for (path, meta) in own {
        let is_entry = path.extension().is_none();
        if is_entry {
            seen += blocks(meta.len());
        }
        let goes = if is_entry { seen > most_blocks } else { files::age(&meta) > ABANDONED_AFTER };
        if goes {
            let _ = fs::remove_file(path);
        } else if is_entry {
            kept += blocks(meta.len());
        }
    }
    kept
}

/// Makes room in `dir` for an entry of `bytes`, and says whether it may be stored at all.
pub(super) fn make_room(dir: &Path, bytes: u64, limit_bytes: u64) -> io::Result<bool> {
    let (needed, limit) = (blocks(bytes), limit_bytes / BLOCK_BYTES);
    if needed > limit {
        return Ok(false);
    }
    let mut ledger = File::options().append(true).create(true).open(dir.join(LEDGER))?;
    let used = ledger.metadata()?.len();
    // An empty ledger is a new one, and there may be entries from before it.
    if used == 0 || used + needed > limit {
        let kept = evict(dir, (limit * KEPT_PERCENT / 100).min(limit - needed));
        // Windows cannot set the length of a file that is open for appending.
        File::options().write(true).open(dir.join(LEDGER))?.set_len(kept)?;
    }
    ledger.write_all(&vec![0; needed as usize])?;
    Ok(true)
}
