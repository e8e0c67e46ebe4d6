//! Picks a build's point from a tuned file.

pub(crate) mod file;
pub(crate) mod launch;

use crate::{
    Arch, Code, Config, Error, Warning,
    base::{error::Result, json::to_object, text},
    probe::points::{self, Point},
};
use file::{Entry, TunedFile, bad, size_text, with_entries};
use serde_json::{Map, Value};
use std::{collections::BTreeMap, path::Path};

/// The point that a tuned file has for a build.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tuned {
    /// The parameters.
    pub params: Map<String, Value>,
    /// The GPU on which they were the best.
    pub gpu: Option<String>,
    /// That GPU's arch.
    pub arch: Arch,
    pub(crate) point: Point,
}

to_object!(Tuned { params, gpu, arch } skip { point });

/// Which of a tuned file's entries is meant, where it has several for one GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TunedChoice {
    /// The kernel's name.
    pub kernel: Option<String>,
    /// The size, or enough of its names to tell it from the others.
    pub size: BTreeMap<String, i64>,
}

impl TunedChoice {
    /// The entries of this kernel.
    #[must_use]
    pub fn kernel(self, name: impl Into<String>) -> Self {
        Self { kernel: Some(name.into()), ..self }
    }

    /// Those whose size has this value for `name`.
    #[must_use]
    pub fn size(mut self, name: impl Into<String>, value: i64) -> Self {
        self.size.insert(name.into(), value);
        self
    }

    /// The entries that it names, of which there is at least one. `path` is their file.
    pub(crate) fn among<'a>(&self, path: &Path, all: &'a [Entry]) -> Result<Vec<&'a Entry>> {
        let is_named = |entry: &&Entry| {
            (self.kernel.is_none() || self.kernel == entry.kernel)
                && self.size.iter().all(|(name, value)| entry.size().get(name) == Some(value))
        };
        let entries: Vec<_> = all.iter().filter(is_named).collect();
        if !entries.is_empty() {
            return Ok(entries);
        }
        let error = |what: &str| {
            Error::new(Code::NotTuned, format!("{} has no point{what}", path.display()))
        };
        if all.is_empty() {
            return Err(error("").with_fix("add one, with `cuprobe tune --save`"));
        }
        let size = Some(size_text(&self.size)).filter(|size| !size.is_empty());
        let what = text::join([self.kernel.clone(), size].into_iter().flatten(), " at ");
        let error = error(&format!(" for {}", text::printable(&what)));
        Err(with_entries(error, all).with_fix("name one that it has, or tune this one"))
    }
}

/// Fails unless `entries` are all of one kernel and size.
fn check_settled(path: &Path, entries: &[&Entry]) -> Result<()> {
    let (what, fix) = if entries.iter().any(|entry| entry.kernel != entries[0].kernel) {
        ("kernels", "choose one with --kernel NAME")
    } else if entries.iter().any(|entry| entry.size() != entries[0].size()) {
        ("sizes", "choose one with --size NAME=VALUE, or take them all with --format dispatch")
    } else {
        return Ok(());
    };
    let error = Error::new(Code::BadParam, format!("{} has several {what}", path.display()));
    Err(with_entries(error, entries.iter().copied()).with_fix(fix))
}

/// The one arch that a build is for. PTX is for later GPUs, and counts only if it is all there is.
fn arch_of(config: &Config) -> Result<Arch> {
    let has_machine_code = config.targets.iter().any(|target| !target.ptx);
    let targets = config.targets.iter().filter(|target| !target.ptx || !has_machine_code);
    let mut archs: Vec<_> = targets.map(|target| Arch::from(target.arch.capability())).collect();
    archs.dedup();
    match (config.device.as_ref().and_then(|device| device.arch), &archs[..]) {
        (Some(arch), _) | (None, &[arch]) => Ok(arch),
        _ => Err(Error::new(
            Code::AmbiguousGpu,
            format!("the build is for {}, and takes one tuned point", text::join(&archs, ", ")),
        )
        .with_fix("name the GPU that matters most, with --gpu or CUPROBE_GPU")),
    }
}

/// The entry of the build's own GPU, or else that of the most similar one of its arch.
fn pick<'a>(
    path: &Path,
    entries: &[&'a Entry],
    config: &Config,
    warnings: &mut Vec<Warning>,
) -> Result<&'a Entry> {
    let arch = arch_of(config)?;
    let (name, sm_count) =
        config.device.as_ref().map_or((None, None), |gpu| (gpu.name.as_ref(), gpu.sm_count));
    let is_own = |entry: &Entry| {
        name.is_some()
            && entry.gpu.as_ref() == name
            && (sm_count.is_none() || entry.sm_count == sm_count)
    };
    let distance = |entry: &&Entry| {
        (!is_own(entry), entry.sm_count.unwrap_or(0).abs_diff(sm_count.unwrap_or(u32::MAX)))
    };
    let capability = |arch: Arch| arch.capability().canonical();
    let same_arch = entries
        .iter()
        .copied()
        .filter(|entry| entry.arch.map(capability) == Some(capability(arch)));

    let own = name.map_or_else(|| arch.to_string(), |name| format!("{name} ({arch})"));
    let fix = "tune on that GPU, with --save, or name a tuned one with --gpu or CUPROBE_GPU";
    let Some(entry) = same_arch.min_by_key(distance) else {
        let message = format!("{} has no point for {own}", path.display());
        let error = Error::new(Code::NotTuned, message).with_fix(fix);
        return Err(with_entries(error, entries.iter().copied()));
    };
    if !is_own(entry) {
        let message = format!(
            "the build is for {own}, and takes the point that was tuned for {}",
            entry.gpu_label()
        );
        warnings.push(Warning::new(Code::TunedElsewhere, message, fix));
    }
    Ok(entry)
}

impl Config {
    /// Adds the point that a tuned file has for this build, which
    /// [`render`](Self::render) then writes as `CUPROBE_TUNED_<NAME>`.
    ///
    /// It warns if the point is that of another GPU of the same arch.
    ///
    /// # Errors
    ///
    /// `bad-tuned` if the file cannot be read; `not-tuned` if it has no point for the arch;
    /// `bad-param` if it has several kernels or sizes; `ambiguous-gpu` if the build is for several archs
    /// and names no GPU; `source-changed` if the source's code is not what was tuned, unless
    /// [`allow_stale`](crate::Cuprobe::allow_stale) is set.
    pub fn with_tuned(self, file: impl AsRef<Path>) -> Result<Self> {
        self.with_tuned_for(file, &TunedChoice::default())
    }

    /// Like [`with_tuned`](Self::with_tuned), for one kernel and size of a file that has several.
    pub fn with_tuned_for(mut self, file: impl AsRef<Path>, choice: &TunedChoice) -> Result<Self> {
        let path = file.as_ref();
        let file = TunedFile::read(path)?;
        let mut entries = choice.among(path, &file.entries)?;
        // Those of a replay are only for a search to start from.
        if entries.iter().any(|entry| entry.arch.is_some()) {
            entries.retain(|entry| entry.arch.is_some());
        }
        check_settled(path, &entries)?;
        let mut warnings = Vec::new();
        // On docs.rs there is no target, and any point will do.
        let mut entry = entries[0];
        if !self.targets.is_empty() {
            entry = pick(path, &entries, &self, &mut warnings)?;
        }
        let point = entry.point().map_err(|error| bad(path, error.message()))?;
        let arch = entry.arch.ok_or_else(|| bad(path, "an entry has no arch"))?;
        if !self.targets.is_empty() {
            warnings.extend(entry.check_source(path, self.allows_stale)?);
        }
        self.warnings.extend(warnings);
        self.inputs.push(path.to_owned());
        self.inputs.extend(file.sources(path));
        let (params, gpu) = (points::as_map(&point), entry.gpu.clone());
        self.tuned = Some(Tuned { params, gpu, arch, point });
        Ok(self)
    }
}
