//! What all the calls of one build script share: the crate's `cfg`s, its constants and its outputs.

use super::cargo;
use crate::{Code, Config, Device, Error, Format, base::error::Result, host::files};
use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

/// Each configuration so far, with its `$OUT_DIR`.
static CONFIGS: Mutex<Vec<(PathBuf, Config)>> = Mutex::new(Vec::new());
static OUTPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// All the targets, and the facts that hold for every one of `configs`.
fn merged(configs: &[&Config]) -> Config {
    let mut all = configs[0].clone();
    for config in &configs[1..] {
        all.targets.extend(&config.targets);
        all.device = match (&all.device, &config.device) {
            (Some(one), Some(other)) => Some(Device::shared_by([one, other])),
            _ => None,
        };
    }
    all.targets.sort();
    all.targets.dedup();
    all
}

/// Writes the constants and sets the `cfg`s, so that they hold for earlier configurations too.
/// Gives the directory of a `cuprobe.h` for this one alone.
pub(super) fn add(config: &Config, out_dir: &Path) -> Result<PathBuf> {
    let mut configs = CONFIGS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut own: Vec<_> =
        configs.iter().filter(|(dir, _)| dir == out_dir).map(|(_, it)| it).collect();
    let earlier = (!own.is_empty()).then(|| merged(&own));
    own.push(config);
    let all = merged(&own);

    let mut header_dir = out_dir.to_owned();
    if let Some(earlier) = earlier {
        if cargo::reached_by_all(&earlier.targets) != cargo::reached_by_all(&all.targets) {
            let message = "an earlier configure() has set cuprobe_arch_at_least above these targets, and Cargo cannot unset it";
            let fix =
                "configure the lowest targets first, or once, with targets_for() for single files";
            return Err(Error::new(Code::BadArch, message).with_fix(fix));
        }
        header_dir.push(format!("cuprobe-{}", own.len()));
        // If this fails, so does the write, which says why.
        let _ = fs::create_dir(&header_dir);
    }
    configs.push((out_dir.into(), config.clone()));
    all.write(Format::Rust, out_dir.join("cuprobe.rs"))?;
    cargo::set_cfgs(&all.targets);
    config.write(Format::C, header_dir.join("cuprobe.h"))?;
    Ok(header_dir)
}

/// Fails if writing `path` would lose what the script has already written there.
pub(super) fn check_output(path: &Path) -> Result<()> {
    let is_taken =
        OUTPUTS.lock().unwrap_or_else(PoisonError::into_inner).iter().any(|it| it == path);
    if is_taken || path.ends_with("cuprobe.rs") {
        let message = format!("the build script has already written {}", files::name(path));
        return Err(Error::new(Code::BadParam, message).with_fix("give this call another name"));
    }
    Ok(())
}

pub(super) fn note_output(path: PathBuf) {
    OUTPUTS.lock().unwrap_or_else(PoisonError::into_inner).push(path);
}
