//! Saves a sweep's best points to a tuned file.

use super::log::setup::GpuModel;
use crate::{
    Code, Error, ParamType,
    base::error::Result,
    host::{env::absolute, files},
    plan::tuned::{self, TunedFile},
    probe::{Unit, points::Point},
    tune::best::{Best, Objective},
};
use serde_json::{Value, json};
use std::{
    fs::File,
    path::{Component, Path, PathBuf},
};

/// Where the best points go.
pub(crate) struct Saver {
    path: PathBuf,
    /// The swept source, as seen from the tuned file's directory.
    source: Option<String>,
    /// The project's directories of headers, seen from there too.
    include_dirs: Vec<String>,
    digest: String,
}

fn directory_of(file: &Path) -> PathBuf {
    files::real(absolute(file).parent().unwrap_or(file))
}

/// With slashes, since the file is committed and read on other systems.
fn path_from(dir: &Path, file: &Path) -> String {
    let shared = dir.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    let up = dir.components().skip(shared).map(|_| Component::ParentDir);
    let parts = up.chain(file.components().skip(shared));
    parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

impl Saver {
    /// Fails now if the file could not be saved, and not after the sweep.
    pub(crate) fn new(path: &Path, swept: &Unit) -> Result<Self> {
        let dir = directory_of(path);
        let source = swept
            .dir
            .as_ref()
            .map(|own| path_from(&dir, &own.join(files::name(Path::new(&swept.name)))));
        let own_dirs = swept.project_include_dirs();
        let include_dirs =
            own_dirs.iter().map(|own| path_from(&dir, &files::real(&absolute(own)))).collect();
        let saver = Self {
            path: path.to_owned(),
            source,
            include_dirs,
            digest: swept.own_digest(&own_dirs),
        };
        saver.old_entries()?;
        let writable = if path.exists() {
            File::options().append(true).open(path)
        } else {
            tempfile::tempfile_in(&dir)
        };
        writable.map_err(|cause| {
            Error::new(Code::WriteFailed, format!("cannot write {}: {cause}", path.display()))
                .with_fix("name a file that you may write, in a directory that exists")
        })?;
        Ok(saver)
    }

    fn old_entries(&self) -> Result<Vec<Value>> {
        if self.path.metadata().map_or(true, |meta| meta.is_file() && meta.len() == 0) {
            return Ok(Vec::new());
        }
        let old = TunedFile::read(&self.path)?;
        // A source that is gone has been renamed.
        let dir = directory_of(&self.path);
        let is_other =
            |source: &&String| Some(*source) != self.source.as_ref() && dir.join(source).exists();
        if let Some(other) =
            old.entries.iter().filter_map(|entry| entry.source.as_ref()).find(is_other)
        {
            return Err(Error::new(
                Code::BadTuned,
                format!("{} holds the points of {other}", self.path.display()),
            )
            .with_fix("give each source a tuned file of its own"));
        }
        Ok(old.as_json)
    }

    /// Replaces the entry of this model of GPU, and keeps the others as they are.
    pub(crate) fn save(
        &self,
        gpu: &GpuModel,
        objective: &Objective,
        best: &Best,
        point: &Point,
        toolkit: &str,
    ) -> Result<()> {
        // Sweeps on several GPUs may end at once. Not every system can lock a directory.
        let _lock = File::open(directory_of(&self.path)).and_then(|dir| dir.lock().map(|()| dir));
        let types = point.iter().filter(|one| one.kind == ParamType::Type);
        let entry = json!({
            "gpu": gpu.name, "sm_count": gpu.sm_count, "arch": gpu.arch,
            "params": crate::probe::points::as_map(point),
            "type_params": types.map(|one| &one.name).collect::<Vec<_>>(),
            "best": { "goal": if objective.is_min { "min" } else { "max" }, "name": objective.name, "value": best.value },
            "source": self.source, "include_dirs": self.include_dirs, "source_digest": self.digest, "toolkit": toolkit,
        });
        let model =
            |entry: &Value| ["arch", "gpu", "sm_count"].map(|field| entry[field].to_string());
        let mut entries = self.old_entries()?;
        entries.retain(|old| model(old) != model(&entry));
        entries.push(entry);
        entries.sort_by_key(model);
        files::write_whole(
            &self.path,
            &format!("{:#}\n", json!({ "tuned_format": tuned::FORMAT, "entries": entries })),
        )
    }
}
