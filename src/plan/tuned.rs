//! Reads a tuned file, and picks a build's point from it. `docs/formats.md` has the format.

use crate::{
    Arch, Code, Config, Error, Param, ParamType, Warning,
    base::{
        error::Result,
        json::{self, from_object, to_object},
        text,
    },
    host::files,
    probe::{
        digest,
        param::{Binding, check_name},
        points::{self, Point},
    },
};
use serde_json::{Map, Value};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub(crate) const FORMAT: u64 = 1;
const SIZE_LIMIT: u64 = 16 << 20;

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

pub(crate) struct Entry {
    gpu: Option<String>,
    sm_count: Option<u32>,
    arch: Arch,
    params: Map<String, Value>,
    type_params: Option<Vec<String>>,
    float_params: Option<Vec<String>>,
    source: Option<String>,
    include_dirs: Option<Vec<String>>,
    source_digest: Option<String>,
    code_digest: Option<String>,
    headers: Option<BTreeMap<String, String>>,
}

from_object!(
    Entry,
    or_none {
        gpu,
        sm_count,
        arch,
        params,
        type_params,
        float_params,
        source,
        include_dirs,
        source_digest,
        code_digest,
        headers
    }
);

pub(crate) struct TunedFile {
    pub entries: Vec<Entry>,
    /// The same, with the fields that a build has no use for.
    pub as_json: Vec<Value>,
}

fn bad(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(Code::BadTuned, format!("{}: {cause}", path.display()))
        .with_fix("name a file that `cuprobe run --save` wrote")
}

fn beside(tuned_file: &Path, name: &str) -> PathBuf {
    tuned_file.with_file_name("").join(name)
}

impl TunedFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = files::read_up_to(path, SIZE_LIMIT).map_err(|cause| bad(path, cause))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let mut file: Value = serde_json::from_str(&text)
            .map_err(|cause| bad(path, format!("it is no JSON: {cause}")))?;
        json::restore_counts(&mut file, &["/tuned_format"]);
        for entry in file.get_mut("entries").and_then(Value::as_array_mut).into_iter().flatten() {
            json::restore_counts(entry, &["/sm_count"]);
        }
        match (file["tuned_format"].as_u64(), file["entries"].as_array()) {
            (Some(FORMAT), Some(entries)) => Ok(Self {
                entries: serde_json::from_value(entries.clone().into())
                    .map_err(|cause| bad(path, cause))?,
                as_json: entries.clone(),
            }),
            (Some(newer), _) if newer > FORMAT => {
                Err(bad(path, format!("it is of format {newer}")).with_fix("upgrade cuprobe"))
            }
            _ => Err(bad(path, "it is no tuned file")),
        }
    }

    /// The sources and headers of its entries, except those that cuprobe writes. `path` is its own.
    pub(crate) fn sources(&self, path: &Path) -> Vec<PathBuf> {
        let mut all = Vec::new();
        for entry in &self.entries {
            let Some(source) = &entry.source else { continue };
            all.extend(digest::files_of(&beside(path, source), &entry.include_dirs(path)));
            all.extend(entry.headers.iter().flatten().map(|(name, _)| beside(path, name)));
        }
        all.retain(|path| !digest::is_generated(path));
        all.sort();
        all.dedup();
        all
    }
}

impl Entry {
    fn label(&self) -> String {
        format!("{} ({})", text::printable(self.gpu.as_deref().unwrap_or("a GPU")), self.arch)
    }

    /// Checks the parameters as those of a command line are checked, since they become code.
    fn point(&self) -> Result<Point> {
        let mut point = Point::new();
        for (name, value) in &self.params {
            check_name(name)?;
            if let Some(twin) = point.iter().find(|one| one.name.eq_ignore_ascii_case(name)) {
                return Err(Error::new(
                    Code::BadParam,
                    format!("{} and {name} would be one constant", twin.name),
                ));
            }
            let param = Param::from_json(value).ok_or_else(|| {
                Error::new(Code::BadParam, format!("{name} is no number, bool or string"))
            })?;
            let is_code = self.type_params.iter().flatten().any(|own| own == name);
            let kind = match &self.float_params {
                _ if is_code => Some(ParamType::Code),
                // A tool may have saved 2 as 2.0, or the reverse.
                Some(floats) if floats.contains(name) => Some(ParamType::Float),
                Some(_) if value.is_number() => Some(ParamType::Int),
                _ => ParamType::of(value),
            };
            point.push(Binding::new(name, kind, &param)?);
        }
        Ok(point)
    }

    fn include_dirs(&self, tuned_file: &Path) -> Vec<PathBuf> {
        self.include_dirs.iter().flatten().map(|dir| beside(tuned_file, dir)).collect()
    }

    /// A file that is no longer as it was tuned, and what has become of it.
    fn changed_file(&self, tuned_file: &Path) -> Option<(PathBuf, &'static str)> {
        let (source, dirs) =
            (beside(tuned_file, self.source.as_ref()?), self.include_dirs(tuned_file));
        let Ok(unit) = digest::load(&source) else {
            return Some((source, "has been moved or removed"));
        };
        // An entry of an early release has only the first digest, in which comments count.
        let is_same = self.source_digest == Some(unit.own_digest(&dirs))
            || self.code_digest == Some(unit.code_digest(&dirs));
        if !is_same {
            return Some((source, "or a header of it has changed"));
        }
        let mut headers =
            self.headers.iter().flatten().map(|(name, old)| (beside(tuned_file, name), old));
        let changed = headers.find(|(path, old)| digest::of_code_in(path).as_ref() != Some(*old));
        changed.map(|(path, _)| (path, "has changed"))
    }

    fn check_source(&self, tuned_file: &Path) -> Result<()> {
        let Some((file, state)) = self.changed_file(tuned_file) else { return Ok(()) };
        let message = format!("{} {state} since it was tuned for {}", file.display(), self.label());
        Err(Error::new(Code::SourceChanged, message).with_fix(
            "tune it again with `cuprobe run --save`, or take the old point with --allow-stale",
        ))
    }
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
    entries: &'a [Entry],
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
    let same_arch = entries
        .iter()
        .filter(|entry| entry.arch.capability().canonical() == arch.capability().canonical());

    let own = name.map_or_else(|| arch.to_string(), |name| format!("{name} ({arch})"));
    let fix = "tune on that GPU, with `cuprobe run --save`, or name a tuned one with --gpu or CUPROBE_GPU";
    let Some(entry) = same_arch.min_by_key(distance) else {
        let tuned = text::excerpt(&text::join(entries.iter().map(Entry::label), ", "));
        return Err(Error::new(
            Code::NotTuned,
            format!("{} has no point for {own}", path.display()),
        )
        .with_evidence(format!("it has: {tuned}"))
        .with_fix(fix));
    };
    if !is_own(entry) {
        let message = format!(
            "the build is for {own}, and takes the point that was tuned for {}",
            entry.label()
        );
        warnings.push(Warning::new(Code::TunedElsewhere, message, fix));
    }
    Ok(entry)
}

impl Config {
    /// Adds the point that a file of `cuprobe run --save` has for this build, which
    /// [`render`](Self::render) then writes as `CUPROBE_TUNED_<NAME>`.
    ///
    /// It warns if the point is that of another GPU of the same arch.
    ///
    /// # Errors
    ///
    /// `bad-tuned` if the file cannot be read; `not-tuned` if it has no point for the arch;
    /// `ambiguous-gpu` if the build is for several archs and names no GPU; `source-changed` if the
    /// source's code is not what was tuned, unless [`allow_stale`](crate::Cuprobe::allow_stale) is set.
    pub fn with_tuned(mut self, file: impl AsRef<Path>) -> Result<Self> {
        let path = file.as_ref();
        let file = TunedFile::read(path)?;
        let entries = &file.entries;
        let mut warnings = Vec::new();
        // On docs.rs there is no target, and any point will do.
        let entry = match entries.first() {
            Some(first) if self.targets.is_empty() => first,
            None => {
                return Err(Error::new(Code::NotTuned, format!("{} has no point", path.display()))
                    .with_fix("add one, with `cuprobe run --save`"));
            }
            Some(_) => pick(path, entries, &self, &mut warnings)?,
        };
        let point = entry.point().map_err(|error| bad(path, error.message()))?;
        if !self.targets.is_empty()
            && let Err(stale) = entry.check_source(path)
        {
            if !self.allows_stale {
                return Err(stale);
            }
            warnings.push(Warning::new(stale.code(), stale.message(), "tune it again"));
        }
        self.warnings.extend(warnings);
        self.inputs.push(path.to_owned());
        self.inputs.extend(file.sources(path));
        let (params, gpu) = (points::as_map(&point), entry.gpu.clone());
        self.tuned = Some(Tuned { params, gpu, arch: entry.arch, point });
        Ok(self)
    }
}
