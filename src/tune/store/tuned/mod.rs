//! Saves a sweep's best points to a tuned file, without losing what another sweep has saved there.

mod layout;
pub(crate) mod origin;

use super::log::setup::GpuModel;
use crate::{
    Code, Error, ParamType, Warning,
    base::error::Result,
    host::files,
    plan::tuned::{
        file::{Entry, SIZE_LIMIT, TunedFile},
        launch::TunedLaunch,
    },
    probe::points::{self, Point},
    tune::best::Objective,
};
use origin::Origin;
use serde_json::{Map, Value, json};
use std::{
    fs::File,
    path::{Path, PathBuf},
};

/// What an entry is for. A file has one entry for each key.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    /// `None` for a whole program.
    pub kernel: Option<&'a str>,
    pub gpu: &'a GpuModel,
    pub size: &'a Map<String, Value>,
}

/// The best of a sweep.
pub(crate) struct Winner<'a> {
    pub key: Key<'a>,
    pub objective: &'a Objective,
    pub value: Value,
    pub point: &'a Point,
    /// The next best points that are not like it, from which another search can start.
    pub starts: &'a [Map<String, Value>],
    pub launch: Option<TunedLaunch>,
    /// The user's headers that its compile read.
    pub headers: &'a [PathBuf],
    pub toolkit: Option<&'a str>,
    /// Whether some points were not tried.
    pub has_points_left: bool,
    /// Whether some failed for a cause that may pass.
    pub has_unsettled: bool,
}

/// Where the best points go.
pub(crate) struct Saver {
    path: PathBuf,
    pub origin: Origin,
}

impl Key<'_> {
    fn fields(self) -> Value {
        let GpuModel { name, sm_count, arch } = self.gpu;
        json!({
            "kernel": self.kernel, "gpu": name, "sm_count": sm_count, "arch": arch, "size": self.size,
        })
    }
}

/// An entry's key, in the order of the file.
fn key_of(entry: &Value) -> ([String; 4], Vec<(String, Option<i64>)>) {
    let size = entry["size"].as_object().into_iter().flatten();
    (
        ["kernel", "arch", "gpu", "sm_count"].map(|field| entry[field].to_string()),
        size.map(|(name, value)| (name.clone(), value.as_i64())).collect(),
    )
}

/// Whether the old point would still be built and launched as it was.
fn has_same_code(old: &Value, new: &Value) -> bool {
    let mut headers = old["headers"].as_object().into_iter().flatten();
    let has_same_headers =
        headers.all(|(name, old)| new["headers"].get(name).is_none_or(|new| new == old));
    let formulas = |entry: &Value| {
        let launch = &entry["launch"];
        let args = launch["args"].as_array().into_iter().flatten();
        let shape = ["grid", "block", "cluster", "dynamic_smem"].map(|key| &launch[key]);
        let formulas: Vec<_> = shape.into_iter().chain(args).map(|it| &it["formula"]).collect();
        json!([formulas, launch["conditions"], launch["instance"]])
    };
    has_same_headers
        && formulas(old) == formulas(new)
        && ["source_digest", "code_digest"].iter().any(|it| old[it] == new[it])
}

/// Whether the best of `new` is at least as good as that of `old`, if they rank by one value.
fn is_as_good(new: &Value, old: &Value) -> Option<bool> {
    let (new, old) = (&new["best"], &old["best"]);
    if new["goal"] != old["goal"] || new["name"] != old["name"] {
        return None;
    }
    let (new_value, old_value) = (new["value"].as_f64()?, old["value"].as_f64()?);
    Some(if new["goal"] == "min" { new_value <= old_value } else { new_value >= old_value })
}

impl Winner<'_> {
    /// Whether `old` may be a better point, which this sweep has missed. `new` is this one's entry.
    fn may_be_worse(&self, new: &Value, old: &Value) -> bool {
        has_same_code(old, new)
            && match is_as_good(new, old) {
                Some(true) => false,
                Some(false) => self.has_points_left || self.has_unsettled,
                None => self.has_points_left,
            }
    }
}

impl Saver {
    /// Fails now if the file could not be saved, and not after the sweep.
    pub(crate) fn new(path: &Path, origin: Origin) -> Result<Self> {
        let saver = Self { path: path.to_owned(), origin };
        saver.read()?;
        let writable = if path.exists() {
            File::options().append(true).open(path)
        } else {
            tempfile::tempfile_in(&saver.origin.dir)
        };
        writable.map_err(|cause| {
            Error::new(Code::WriteFailed, format!("cannot write {}: {cause}", path.display()))
                .with_fix("name a file that you may write, in a directory that exists")
        })?;
        Ok(saver)
    }

    fn read(&self) -> Result<TunedFile> {
        if self.path.metadata().map_or(true, |meta| meta.is_file() && meta.len() == 0) {
            return Ok(TunedFile { entries: Vec::new(), as_json: Vec::new() });
        }
        TunedFile::read(&self.path)
    }

    pub(crate) fn entries(&self) -> Result<Vec<Entry>> {
        Ok(self.read()?.entries)
    }

    /// The file's entries, unless saving for `key` would lose one or mix it with another source's.
    /// `instance` is that of a template.
    fn old_entries(&self, key: Key<'_>, instance: Option<&str>) -> Result<Vec<Value>> {
        let (entries, own) = (self.read()?.as_json, key.fields());
        let words = |text: &str| text.split_whitespace().collect::<String>();
        for old in entries.iter().filter(|old| old["kernel"] == own["kernel"]) {
            let is_replaced = key_of(old) == key_of(&own);
            let instances = old["launch"]["instance"].as_str().zip(instance);
            let is_same_code = self.origin.fields.get("code_digest") == old.get("code_digest");
            let other_instance =
                instances.filter(|(old, new)| is_same_code && words(old) != words(new));
            let other = (self.origin.other_source(old))
                .or(other_instance.map(|(old, _)| old.to_owned()))
                .or_else(|| self.origin.other_settings(old).filter(|_| is_replaced));
            if let Some(other) = other {
                let message = format!("{} holds the point of {other}", self.path.display());
                return Err(Error::new(Code::BadTuned, message)
                    .with_fix("give each its own tuned file, or delete that entry"));
            }
        }
        Ok(entries)
    }

    /// Fails now if the file has an entry that must not be replaced.
    pub(crate) fn check(&self, key: Key<'_>, instance: Option<&str>) -> Result<()> {
        self.old_entries(key, instance).map(drop)
    }

    fn entry(&self, winner: &Winner<'_>) -> Value {
        let Winner { objective, point, .. } = winner;
        let code = point.iter().filter(|one| one.kind.is_code());
        let mut entry = winner.key.fields();
        entry["params"] = points::as_map(point).into();
        entry["type_params"] = code.map(|one| &*one.name).collect();
        let floats = point.iter().filter(|one| one.kind == ParamType::Float);
        entry["float_params"] = floats.map(|one| &*one.name).collect();
        entry["best"] =
            json!({ "goal": objective.goal(), "name": objective.name, "value": winner.value });
        entry["starts"] = json!(winner.starts);
        entry["launch"] = json!(winner.launch);
        entry["headers"] = self.origin.further_headers(winner.headers).into();
        entry["toolkit"] = winner.toolkit.into();
        for (field, value) in &self.origin.fields {
            entry[field] = value.clone();
        }
        entry
    }

    /// Replaces the entry of the winner's key, and keeps the others as they are. Gives a warning
    /// instead if a partial sweep has found nothing better.
    pub(crate) fn save(&self, winner: &Winner<'_>) -> Result<Option<Warning>> {
        // Sweeps on several GPUs may end at once.
        let _lock = files::lock_beside(&self.path);
        let instance = winner.launch.as_ref().map(|launch| &*launch.instance);
        let (entry, mut entries) = (self.entry(winner), self.old_entries(winner.key, instance)?);
        let key = key_of(&entry);
        if entries.iter().any(|old| key_of(old) == key && winner.may_be_worse(&entry, old)) {
            let message = format!(
                "{} keeps its point, which may be among those that failed or were not tried",
                self.path.display()
            );
            return Ok(Some(Warning::new(
                Code::PointsLeft,
                message,
                "finish the sweep, or delete that entry",
            )));
        }
        entries.retain(|old| key_of(old) != key);
        entries.push(entry);
        entries.sort_by_cached_key(key_of);
        let text = layout::text(entries);
        if text.len() as u64 >= SIZE_LIMIT {
            let message = format!("{} would be larger than 64 MiB", self.path.display());
            return Err(Error::new(Code::LimitExceeded, message).with_fix("save to another file"));
        }
        files::write_whole(&self.path, &text)?;
        Ok(None)
    }
}
