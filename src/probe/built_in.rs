//! The embedded probes that can be run by name.

use super::{
    param::Declaration,
    template::{self, Needs, Template},
};
use crate::{
    Arch, Code, Error,
    base::{error::Result, text},
};

/// The probes that report devices, and the argument that each needs for that.
const QUERIES: [(&str, Needs, Option<&str>); 3] = [
    ("inventory", Needs::HostOnly, Some("cuda")),
    ("sm_count", Needs::HostOnly, None),
    ("sm_count_runtime", Needs::Cuda, None),
];

/// A probe that comes with cuprobe.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct BuiltIn {
    /// The name to run it by.
    pub name: String,
    /// What it does, in a sentence.
    pub description: String,
    /// Its parameters.
    pub params: Vec<Declaration>,
}

/// The files that report values, as an author's would, and those that report devices.
fn sources() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    template::SOURCES.iter().filter_map(|&(file, text)| {
        let name = file.strip_suffix(".cu")?;
        let is_query = QUERIES.iter().any(|query| query.0 == name);
        (is_query || text.contains(super::HEADER)).then_some((name, file, text))
    })
}

pub(crate) fn built_ins() -> Result<Vec<BuiltIn>> {
    let describe = |(name, file, text): (&str, &str, &str)| {
        let first = text.lines().next().unwrap_or_default();
        let description = first.trim_matches(['/', '*', ' ']).to_owned();
        Ok(BuiltIn { name: name.into(), description, params: Declaration::all_in(text, file)? })
    };
    sources().map(describe).collect()
}

/// The file's name and its text.
pub(super) fn find(name: &str) -> Result<(&'static str, &'static str)> {
    let found = sources().find(|source| source.0 == name.replace('-', "_"));
    found.map(|(_, file, text)| (file, text)).ok_or_else(|| {
        let names = sources().map(|source| source.0);
        Error::new(Code::BadParam, format!("there is no file or built-in probe {name:?}"))
            .with_fix(text::suggest(name, names, "`cuprobe probes` lists the built-in ones"))
    })
}

/// If `file` is a probe that reports devices: how it is built for the one GPU that it will see,
/// and its argument.
pub(crate) fn query_template(file: &str, arch: Arch) -> Option<(Template, Option<&'static str>)> {
    let &(name, needs, argument) =
        QUERIES.iter().find(|query| file.strip_suffix(".cu") == Some(query.0))?;
    let template = Template::new(name, needs, Some(arch));
    let is_per_device = needs == Needs::Cuda;
    Some((if is_per_device { template.define("CUPROBE_DEVICE", 0) } else { template }, argument))
}
