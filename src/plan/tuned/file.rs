//! Reads a tuned file. `docs/formats.md` has the format.
//!
//! An entry of format 1 is one of format 2 that has no size and no launch.

use super::launch::TunedLaunch;
use crate::{
    Arch, Code, Error, Param, ParamType, Warning,
    base::{
        error::Result,
        json::{self, from_object},
        text,
    },
    host::{env::Env, files},
    probe::{
        digest,
        param::{Binding, check_name},
        points::Point,
    },
    toolkit::{flags, variables},
};
use serde_json::{Map, Value};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

pub(crate) const FORMAT: u64 = 2;
pub(crate) const SIZE_LIMIT: u64 = 64 << 20;

/// These name places, which differ between the machines that share a tuned file.
const PLACE_OPTIONS: [&str; 8] = [
    "-I",
    "-L",
    "-isystem",
    "-ccbin",
    "--include-path",
    "--library-path",
    "--system-include",
    "--compiler-bindir",
];

/// A problem's size, by name.
pub(crate) type Size = BTreeMap<String, i64>;

/// The best point of one kernel, at one size, on one model of GPU.
pub(crate) struct Entry {
    pub kernel: Option<String>,
    pub gpu: Option<String>,
    pub sm_count: Option<u32>,
    pub arch: Option<Arch>,
    size: Option<Size>,
    pub params: Map<String, Value>,
    type_params: Option<Vec<String>>,
    float_params: Option<Vec<String>>,
    /// The next best points that are not like it.
    pub starts: Option<Vec<Map<String, Value>>>,
    pub launch: Option<TunedLaunch>,
    pub source: Option<String>,
    include_dirs: Option<Vec<String>>,
    source_digest: Option<String>,
    code_digest: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    pub set_params: Option<Map<String, Value>>,
    pub toolkit: Option<String>,
    pub flags: Option<String>,
    pub flags_digest: Option<String>,
}

from_object!(
    Entry,
    or_none {
        kernel,
        gpu,
        sm_count,
        arch,
        size,
        params,
        type_params,
        float_params,
        starts,
        launch,
        source,
        include_dirs,
        source_digest,
        code_digest,
        headers,
        set_params,
        toolkit,
        flags,
        flags_digest
    }
);

pub(crate) struct TunedFile {
    pub entries: Vec<Entry>,
    /// The same, with the fields that a build has no use for.
    pub as_json: Vec<Value>,
}

pub(crate) fn bad(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(Code::BadTuned, format!("{}: {cause}", path.display()))
        .with_fix("name a file that --save wrote")
}

pub(crate) fn beside(tuned_file: &Path, name: &str) -> PathBuf {
    tuned_file.with_file_name("").join(name)
}

/// For a tool that has saved each 2 as 2.0.
fn restore_all(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(restore_all),
        Value::Object(fields) => fields.values_mut().for_each(restore_all),
        _ => json::restore_counts(value, &[""]),
    }
}

/// An entry of an early release names no kernel, and is of the one that its source has.
fn with_kernels(mut entries: Vec<Entry>) -> Vec<Entry> {
    for at in 0..entries.len() {
        if entries[at].kernel.is_none() && entries[at].source.is_some() {
            let mut same_source = entries.iter().filter(|other| other.source == entries[at].source);
            entries[at].kernel = same_source.find_map(|other| other.kernel.clone());
        }
    }
    entries
}

/// The flags that bear on the code: the user's `own`, and those that variables add.
pub(crate) fn code_flags(env: &Env, own: &[String]) -> Vec<String> {
    let added: Vec<_> = variables::added_flags(env).collect();
    let added = added.iter().flat_map(|line| flags::words(line));
    let (mut words, mut kept) = (own.iter().map(String::as_str).chain(added), Vec::new());
    while let Some(word) = words.next() {
        if PLACE_OPTIONS.contains(&word) {
            words.next();
        } else if !PLACE_OPTIONS.iter().any(|option| word.starts_with(option)) {
            kept.push(word.to_owned());
        }
    }
    kept
}

/// `m=8,n=4096`, as `--size` takes it.
pub(crate) fn size_text(size: &Size) -> String {
    text::printable(&text::join(size.iter().map(|(name, value)| format!("{name}={value}")), ","))
}

impl TunedFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = files::read_up_to(path, SIZE_LIMIT).map_err(|cause| bad(path, cause))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let mut file: Value = serde_json::from_str(&text)
            .map_err(|cause| bad(path, format!("it is no JSON: {cause}")))?;
        let has_real_counts = file["tuned_format"].is_f64();
        json::restore_counts(&mut file, &["/tuned_format"]);
        for entry in file.get_mut("entries").and_then(Value::as_array_mut).into_iter().flatten() {
            json::restore_counts(entry, &["/sm_count"]);
            for field in ["/size", "/launch"].into_iter().filter(|_| has_real_counts) {
                entry.pointer_mut(field).into_iter().for_each(restore_all);
            }
        }
        match (file["tuned_format"].as_u64(), file["entries"].as_array()) {
            (Some(1..=FORMAT), Some(entries)) => Ok(Self {
                entries: serde_json::from_value(entries.clone().into())
                    .map(with_kernels)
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
        let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
        for entry in &self.entries {
            let Some(source) = &entry.source else { continue };
            if seen.insert((source, &entry.include_dirs)) {
                all.extend(digest::files_of(&beside(path, source), &entry.include_dirs(path)));
            }
            all.extend(entry.headers.iter().flatten().map(|(name, _)| beside(path, name)));
        }
        all.retain(|path| !digest::is_generated(path));
        all.sort();
        all.dedup();
        all
    }
}

impl Entry {
    pub(crate) fn size(&self) -> &Size {
        static NONE: Size = Size::new();
        self.size.as_ref().unwrap_or(&NONE)
    }

    pub(crate) fn gpu_label(&self) -> String {
        let arch = self.arch.map(|arch| format!(" ({arch})")).unwrap_or_default();
        text::printable(self.gpu.as_deref().unwrap_or("a GPU")) + &arch
    }

    /// `matmul at n=4096 on NVIDIA H100 (sm_90)`, less what it lacks.
    pub(crate) fn label(&self) -> String {
        let kernel = self.kernel.as_deref().map(text::printable);
        let size = Some(size_text(self.size())).filter(|size| !size.is_empty());
        let what = text::join([kernel, size].into_iter().flatten(), " at ");
        if what.is_empty() { self.gpu_label() } else { format!("{what} on {}", self.gpu_label()) }
    }

    /// Checks the parameters as those of a command line are checked, since they become code.
    pub(crate) fn point(&self) -> Result<Point> {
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

    pub(crate) fn include_dirs(&self, tuned_file: &Path) -> Vec<PathBuf> {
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

    /// Fails if its source has changed or, with `allows_stale`, gives a warning.
    pub(crate) fn check_source(
        &self,
        tuned_file: &Path,
        allows_stale: bool,
    ) -> Result<Option<Warning>> {
        let Some((file, state)) = self.changed_file(tuned_file) else { return Ok(None) };
        let message = format!("{} {state} since it was tuned for {}", file.display(), self.label());
        if allows_stale {
            return Ok(Some(Warning::new(Code::SourceChanged, message, "tune it again")));
        }
        Err(Error::new(Code::SourceChanged, message).with_fix(
            "tune it again with --save, delete that entry, or take its point with --allow-stale",
        ))
    }
}

/// The error for a choice that none of `entries` meets, or several do.
pub(crate) fn with_entries<'a>(
    error: Error,
    entries: impl IntoIterator<Item = &'a Entry>,
) -> Error {
    let labels = text::join(entries.into_iter().map(Entry::label), "\n");
    error.with_evidence(text::excerpt(&format!("it has:\n{labels}")))
}
