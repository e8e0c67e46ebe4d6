//! Has Cargo run the script again when a card is swapped, or the target directory changes machines.

use super::{cargo, watch};
use crate::{
    exec::machine,
    host::{env::Env, platform},
};
use std::{
    fs::File,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

/// An empty file that only this boot of this host has. Cargo takes a missing file for a changed one.
fn boot_marker(env: &Env) -> Option<PathBuf> {
    let name = format!("cuprobe-boot-{}", machine::boot(env)?);
    let path = env.system_path("/dev/shm").join(name);
    // It must be older than this run. Another build, even another user's, may have made it.
    if let Ok(file) = File::create_new(&path) {
        file.set_modified(UNIX_EPOCH).ok()?;
    }
    path.is_file().then_some(path)
}

/// For a build whose targets or constants came from this machine's GPUs, or from its lack of any.
pub(super) fn watch(env: &Env, has_gpus: bool, out_dir: &Path) {
    let mut paths = machine::driver_files(env);
    if cfg!(windows) {
        // Windows keeps the driver's library here, and writes it again for each new card.
        env.note_read("COMPUTERNAME");
        let system_dir = env.path("SystemRoot").unwrap_or_default().join("System32");
        paths.extend(Some(system_dir.join(platform::DRIVER_LIBRARY)).filter(|path| path.exists()));
    } else {
        match boot_marker(env) {
            // A GPU that leaves no trace here can change unseen.
            _ if has_gpus && paths.is_empty() => watch::always(out_dir),
            Some(marker) => paths.push(marker),
            None if has_gpus => watch::always(out_dir),
            None => {}
        }
    }
    for path in paths {
        cargo::directive("rerun-if-changed", path);
    }
}
