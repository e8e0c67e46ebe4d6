//! What a sweep's points were tuned for: a source, its flags, and the parameters that were set.

use crate::{
    host::{
        env::{Env, absolute},
        files,
        secrets::Secrets,
    },
    plan::tuned::file::code_flags,
    probe::{Unit, digest},
};
use serde_json::{Map, Value, json};
use std::path::{Component, Path, PathBuf};

#[derive(Default)]
pub(crate) struct Origin {
    /// The tuned file's directory, from which the paths in it start.
    pub(super) dir: PathBuf,
    /// The fields that are known before the sweep, and the same in each of its entries.
    pub(super) fields: Map<String, Value>,
    /// The parameters of some point.
    params: Map<String, Value>,
    /// The headers that are in the digests of `fields`.
    digested: Vec<PathBuf>,
    /// Where the project's files are.
    project_dirs: Vec<PathBuf>,
}

impl Origin {
    /// Of points that have no source. `path` is the tuned file, and `params` are those of any point.
    pub(crate) fn of_recording(path: &Path, params: Map<String, Value>) -> Self {
        let dir = files::real(absolute(path).parent().unwrap_or(path));
        Self { dir, params, ..Self::default() }
    }

    /// `flags` are the user's, and `is_swept` tells which of `params` vary.
    pub(crate) fn new(
        path: &Path,
        swept: &Unit,
        env: &Env,
        flags: &[String],
        params: Map<String, Value>,
        is_swept: impl Fn(&str) -> bool,
    ) -> Self {
        let mut set_params = params.clone();
        set_params.retain(|name, _| !is_swept(name));
        let mut origin = Self::of_recording(path, params);
        let source = swept.dir.as_ref().map(|own| own.join(files::name(Path::new(&swept.name))));
        let include_dirs = swept.project_include_dirs();
        let real_dirs: Vec<_> =
            include_dirs.iter().map(|own| files::real(&absolute(own))).collect();
        let code_flags = code_flags(env, flags);
        let fields = [
            ("source", json!(source.map(|source| origin.path_to(&source)))),
            ("include_dirs", real_dirs.iter().map(|own| origin.path_to(own)).collect()),
            ("source_digest", swept.own_digest(&include_dirs).into()),
            ("code_digest", swept.code_digest(&include_dirs).into()),
            ("flags", Secrets::of(env, flags).mask_flags(&code_flags).unwrap_or_default().into()),
            ("flags_digest", digest::of_words(&code_flags).into()),
            ("set_params", set_params.into()),
        ];
        let here = files::real(&absolute("."));
        origin.fields.extend(fields.map(|(name, value)| (name.to_owned(), value)));
        origin.digested = swept.own_headers(&include_dirs);
        origin.project_dirs =
            [&real_dirs, swept.dir.as_slice(), &[origin.dir.clone(), here]].concat();
        origin
    }

    /// From the tuned file, and with slashes, since that is committed and read on other systems.
    pub(crate) fn path_to(&self, file: &Path) -> String {
        let dir = &self.dir;
        let shared = dir.components().zip(file.components()).take_while(|(a, b)| a == b).count();
        let up = dir.components().skip(shared).map(|_| Component::ParentDir);
        let parts = up.chain(file.components().skip(shared));
        parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
    }

    fn field(&self, name: &str) -> &Value {
        self.fields.get(name).unwrap_or(&Value::Null)
    }

    /// What `old` was tuned for, if that is another source.
    pub(super) fn other_source(&self, old: &Value) -> Option<String> {
        // A source that is gone has been renamed.
        if let Some(source) = old["source"].as_str()
            && self.dir.join(source).exists()
        {
            return (old["source"] != *self.field("source")).then(|| source.to_owned());
        }
        let names = old["params"].as_object()?;
        let is_unrelated =
            !names.is_empty() && !names.keys().any(|name| self.params.contains_key(name));
        is_unrelated.then(|| "a source with other parameters".to_owned())
    }

    /// What `old` was tuned with, if that is other flags or another value that was set.
    pub(super) fn other_settings(&self, old: &Value) -> Option<String> {
        if old.get("flags_digest").is_some_and(|digest| *digest != *self.field("flags_digest")) {
            return Some(format!("other flags ({})", old["flags"]));
        }
        let (before, now) = (old["set_params"].as_object()?, self.field("set_params").as_object()?);
        let is_same_code = old["code_digest"] == *self.field("code_digest");
        let differs = |name: &&String| match (before.get(*name), now.get(*name)) {
            (Some(before), Some(now)) => before != now,
            // The other sweep varies it, or an edit has added or removed it.
            (Some(_), None) => is_same_code && !self.params.contains_key(*name),
            (None, _) => is_same_code && old["params"].get(name).is_none(),
        };
        let name = before.keys().chain(now.keys()).find(differs)?;
        Some(before.get(name).map_or(format!("no {name}"), |value| format!("{name}={value}")))
    }

    /// The project's headers that only a compile finds, as through a macro, each with its digest.
    pub(super) fn further_headers(&self, read: &[PathBuf]) -> Map<String, Value> {
        let mut headers = Map::new();
        for path in read.iter().map(|path| files::real(path)) {
            let is_of_project = self.project_dirs.iter().any(|dir| path.starts_with(dir));
            if is_of_project && !self.digested.contains(&path) && !digest::is_generated(&path) {
                headers.insert(self.path_to(&path), digest::of_code_in(&path).into());
            }
        }
        headers
    }
}
