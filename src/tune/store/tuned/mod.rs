//! Saves a sweep's best points to a tuned file, without losing what another sweep has saved there.

mod layout;
pub(crate) mod origin;

use super::log::setup::GpuModel;
use crate::{
    Code, Error, ParamType, Warning,
    base::error::Result,
    host::files,
    plan::tuned::{
        file::{SIZE_LIMIT, TunedFile},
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
    /// Whether the sweep has found out what a point does now.
    pub is_settled: &'a dyn Fn(&Map<String, Value>) -> bool,
}

/// Where the best points go.
pub(crate) struct Saver {
    path: PathBuf,
    pub origin: Origin,
    /// As it was before the sweep.
    pub before: TunedFile,
}

impl Key<'_> {
    fn fields(self) -> Value {
        let GpuModel { name, sm_count, arch } = self.gpu;
        json!({
            "kernel": self.kernel, "gpu": name, "sm_count": sm_count, "arch": arch, "size": self.size,
        })
    }
}

/// A model of GPU, and a size.
type Place = ([String; 3], Vec<(String, Option<i64>)>);

/// An entry's kernel and place, in the order of the file.
fn key_of(entry: &Value) -> (Option<String>, Place) {
    let size = entry["size"].as_object().into_iter().flatten();
    let size = size.map(|(name, value)| (name.clone(), value.as_i64())).collect();
    let model = ["arch", "gpu", "sm_count"].map(|field| entry[field].to_string());
    (entry["kernel"].as_str().map(String::from), (model, size))
}

fn read(path: &Path) -> Result<TunedFile> {
    if path.metadata().map_or(true, |meta| meta.is_file() && meta.len() == 0) {
        return Ok(TunedFile { entries: Vec::new(), as_json: Vec::new() });
    }
    TunedFile::read(path)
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
            && !old["params"].as_object().is_some_and(self.is_settled)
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
        let saver = Self { path: path.to_owned(), origin, before: read(path)? };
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

    /// An entry that names no kernel is of the one that its source has.
    fn has_kernel(&self, old: &Value, key: Key<'_>) -> bool {
        match old["kernel"].as_str() {
            None => key.kernel.is_none() || self.origin.other_source(old).is_none(),
            own => own == key.kernel,
        }
    }

    /// Fails if saving for `key` would lose one of `entries`, or mix it with another source's.
    /// `instance` is that of a template.
    fn check_among(&self, entries: &[Value], key: Key<'_>, instance: Option<&str>) -> Result<()> {
        let own = key_of(&key.fields());
        let words = |text: &str| text.split_whitespace().collect::<String>();
        for old in entries.iter().filter(|old| self.has_kernel(old, key)) {
            let is_replaced = key_of(old).1 == own.1;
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
        Ok(())
    }

    /// Fails now if the file has an entry that must not be replaced.
    pub(crate) fn check(&self, key: Key<'_>, instance: Option<&str>) -> Result<()> {
        self.check_among(&self.before.as_json, key, instance)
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
        let (entry, mut entries) = (self.entry(winner), read(&self.path)?.as_json);
        self.check_among(&entries, winner.key, instance)?;
        let (_, place) = key_of(&entry);
        let is_replaced = |old: &Value| key_of(old).1 == place && self.has_kernel(old, winner.key);
        if entries.iter().any(|old| is_replaced(old) && winner.may_be_worse(&entry, old)) {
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
        entries.retain(|old| !is_replaced(old));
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
