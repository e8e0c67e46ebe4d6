//! Saves a sweep's best points to a tuned file, without losing what another sweep has saved there.

use super::log::setup::GpuModel;
use crate::{
    Code, Error, ParamType, Warning,
    base::error::Result,
    host::{
        env::{Env, absolute},
        files,
        secrets::Secrets,
    },
    plan::tuned::{self, TunedFile},
    probe::{
        Unit, digest,
        points::{self, Point},
    },
    toolkit::{flags, variables},
    tune::best::{Best, Objective},
};
use serde_json::{Map, Value, json};
use std::{
    fs::File,
    path::{Component, Path, PathBuf},
};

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

/// The best of a sweep on one model of GPU.
pub(crate) struct Winner<'a> {
    pub gpu: &'a GpuModel,
    pub objective: &'a Objective,
    pub best: &'a Best,
    pub point: &'a Point,
    /// The user's headers that its compile read.
    pub headers: &'a [PathBuf],
    pub toolkit: &'a str,
    /// Whether some points were not tried.
    pub has_points_left: bool,
    /// Whether some failed for a cause that may pass.
    pub has_unsettled: bool,
}

/// Where the best points go.
pub(crate) struct Saver {
    path: PathBuf,
    /// The tuned file's directory, from which the paths in it start.
    dir: PathBuf,
    /// The fields that are known before the sweep, and the same in each of its entries.
    common: Map<String, Value>,
    /// The parameters of some point.
    params: Map<String, Value>,
    /// The headers that are in the digests of `common`.
    digested: Vec<PathBuf>,
    /// Where the project's files are.
    project_dirs: Vec<PathBuf>,
}

/// With slashes, since the file is committed and read on other systems.
fn path_from(dir: &Path, file: &Path) -> String {
    let shared = dir.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    let up = dir.components().skip(shared).map(|_| Component::ParentDir);
    let parts = up.chain(file.components().skip(shared));
    parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// The flags that bear on the code: the user's `own`, and those that variables add.
fn code_flags(env: &Env, own: &[String]) -> Vec<String> {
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

fn model_of(entry: &Value) -> [String; 3] {
    ["arch", "gpu", "sm_count"].map(|field| entry[field].to_string())
}

fn gpu_fields(gpu: &GpuModel) -> Value {
    json!({ "gpu": gpu.name, "sm_count": gpu.sm_count, "arch": gpu.arch })
}

fn has_same_code(old: &Value, new: &Value) -> bool {
    let mut headers = old["headers"].as_object().into_iter().flatten();
    let has_same_headers =
        headers.all(|(name, old)| new["headers"].get(name).is_none_or(|new| new == old));
    has_same_headers && ["source_digest", "code_digest"].iter().any(|it| old[it] == new[it])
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
    /// Fails now if the file could not be saved, and not after the sweep. `flags` are the user's,
    /// `point` is any point of the sweep, and `is_swept` tells which of its parameters vary.
    pub(crate) fn new(
        path: &Path,
        swept: &Unit,
        env: &Env,
        flags: &[String],
        point: &Point,
        is_swept: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let dir = files::real(absolute(path).parent().unwrap_or(path));
        let source = swept.dir.as_ref().map(|own| own.join(files::name(Path::new(&swept.name))));
        let include_dirs = swept.project_include_dirs();
        let real_dirs: Vec<_> =
            include_dirs.iter().map(|own| files::real(&absolute(own))).collect();
        let code_flags = code_flags(env, flags);
        let params = points::as_map(point);
        let mut set_params = params.clone();
        set_params.retain(|name, _| !is_swept(name));
        let common = [
            ("source", json!(source.map(|source| path_from(&dir, &source)))),
            ("include_dirs", real_dirs.iter().map(|own| path_from(&dir, own)).collect()),
            ("source_digest", swept.own_digest(&include_dirs).into()),
            ("code_digest", swept.code_digest(&include_dirs).into()),
            ("flags", Secrets::of(env, flags).mask_flags(&code_flags).unwrap_or_default().into()),
            ("flags_digest", digest::of_words(&code_flags).into()),
            ("set_params", set_params.into()),
        ];
        let here = files::real(&absolute("."));
        let saver = Self {
            path: path.to_owned(),
            common: common.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            params,
            digested: swept.own_headers(&include_dirs),
            project_dirs: [&real_dirs, swept.dir.as_slice(), &[dir.clone(), here]].concat(),
            dir,
        };
        saver.old_entries(None)?;
        let writable = if path.exists() {
            File::options().append(true).open(path)
        } else {
            tempfile::tempfile_in(&saver.dir)
        };
        writable.map_err(|cause| {
            Error::new(Code::WriteFailed, format!("cannot write {}: {cause}", path.display()))
                .with_fix("name a file that you may write, in a directory that exists")
        })?;
        Ok(saver)
    }

    /// Fails now if the file has an entry for this GPU that must not be replaced.
    pub(crate) fn check(&self, gpu: &GpuModel) -> Result<()> {
        self.old_entries(Some(gpu)).map(drop)
    }

    fn holds_another(&self, what: &str) -> Error {
        Error::new(Code::BadTuned, format!("{} holds the point of {what}", self.path.display()))
            .with_fix("give each its own tuned file, or delete that entry")
    }

    /// What `old` was tuned for, if that is another source.
    fn other_source(&self, old: &Value) -> Option<String> {
        // A source that is gone has been renamed.
        if let Some(source) = old["source"].as_str()
            && self.dir.join(source).exists()
        {
            return (old["source"] != self.common["source"]).then(|| source.to_owned());
        }
        let names = old["params"].as_object()?;
        let is_unrelated =
            !names.is_empty() && !names.keys().any(|name| self.params.contains_key(name));
        is_unrelated.then(|| "a source with other parameters".to_owned())
    }

    /// What `old` was tuned with, if that is other flags or another value that was set.
    fn other_settings(&self, old: &Value) -> Option<String> {
        if old.get("flags_digest").is_some_and(|digest| *digest != self.common["flags_digest"]) {
            return Some(format!("other flags ({})", old["flags"]));
        }
        let (before, now) =
            (old["set_params"].as_object()?, self.common["set_params"].as_object()?);
        let is_same_code = old["code_digest"] == self.common["code_digest"];
        let differs = |name: &&String| match (before.get(*name), now.get(*name)) {
            (Some(before), Some(now)) => before != now,
            // The other sweep varies it, or an edit has added or removed it.
            (Some(_), None) => is_same_code && !self.params.contains_key(*name),
            (None, _) => is_same_code && old["params"].get(name).is_none(),
        };
        let name = before.keys().chain(now.keys()).find(differs)?;
        Some(before.get(name).map_or(format!("no {name}"), |value| format!("{name}={value}")))
    }

    /// The file's entries, unless saving for `gpu` would lose one or mix it with another source's.
    fn old_entries(&self, gpu: Option<&GpuModel>) -> Result<Vec<Value>> {
        if self.path.metadata().map_or(true, |meta| meta.is_file() && meta.len() == 0) {
            return Ok(Vec::new());
        }
        let entries = TunedFile::read(&self.path)?.as_json;
        let model = gpu.map(|gpu| model_of(&gpu_fields(gpu)));
        for old in &entries {
            let is_replaced = model == Some(model_of(old));
            let other =
                self.other_source(old).or_else(|| self.other_settings(old).filter(|_| is_replaced));
            if let Some(other) = other {
                return Err(self.holds_another(&other));
            }
        }
        Ok(entries)
    }

    /// The project's headers that only a compile finds, as through a macro, each with its digest.
    fn further_headers(&self, read: &[PathBuf]) -> Map<String, Value> {
        let mut headers = Map::new();
        for path in read.iter().map(|path| files::real(path)) {
            let is_of_project = self.project_dirs.iter().any(|dir| path.starts_with(dir));
            if is_of_project && !self.digested.contains(&path) && !digest::is_generated(&path) {
                headers.insert(path_from(&self.dir, &path), digest::of_code_in(&path).into());
            }
        }
        headers
    }

    fn entry(&self, winner: &Winner<'_>) -> Value {
        let Winner { objective, best, point, .. } = winner;
        let code = point.iter().filter(|one| one.kind.is_code());
        let mut entry = gpu_fields(winner.gpu);
        entry["kernel"] = json!(best.kernel);
        entry["params"] = points::as_map(point).into();
        entry["type_params"] = code.map(|one| &*one.name).collect();
        let floats = point.iter().filter(|one| one.kind == ParamType::Float);
        entry["float_params"] = floats.map(|one| &*one.name).collect();
        entry["best"] =
            json!({ "goal": objective.goal(), "name": objective.name, "value": best.value });
        entry["headers"] = self.further_headers(winner.headers).into();
        entry["toolkit"] = winner.toolkit.into();
        for (field, value) in &self.common {
            entry[field] = value.clone();
        }
        entry
    }

    /// Replaces the entry of this model of GPU, and keeps the others as they are. Gives a warning
    /// instead if a partial sweep has found nothing better.
    pub(crate) fn save(&self, winner: &Winner<'_>) -> Result<Option<Warning>> {
        // Sweeps on several GPUs may end at once.
        let _lock = files::lock_beside(&self.path);
        let (entry, mut entries) = (self.entry(winner), self.old_entries(Some(winner.gpu))?);
        // Only the probe knows which kernel it times.
        let mut kernels = entries.iter().filter_map(|old| old["kernel"].as_str());
        if let Some(other) = kernels.find(|old| entry["kernel"] != *old) {
            return Err(self.holds_another(&format!("the kernel {other}")));
        }
        let is_replaced = |old: &Value| model_of(old) == model_of(&entry);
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
        entries.sort_by_key(model_of);
        let file = json!({ "tuned_format": tuned::FORMAT, "entries": entries });
        files::write_whole(&self.path, &format!("{file:#}\n"))?;
        Ok(None)
    }
}
