//! The embedded probes that can be run by name.

use super::{
    declaration::Declaration,
    template::{self, Needs, Template},
};
use crate::{
    Arch, Code, Error,
    base::{error::Result, json::to_object, text},
};

/// A built-in probe that reports devices, in place of values.
pub(crate) struct DeviceProbe {
    name: &'static str,
    needs: Needs,
    /// What it is run with.
    pub args: &'static [&'static str],
}

const DEVICE_PROBES: [DeviceProbe; 3] = [
    DeviceProbe { name: "inventory", needs: Needs::HostOnly, args: &["cuda"] },
    DeviceProbe { name: "sm_count", needs: Needs::HostOnly, args: &[] },
    DeviceProbe { name: "sm_count_runtime", needs: Needs::Cuda, args: &[] },
];

impl DeviceProbe {
    /// It will see one GPU, as device 0.
    pub(super) fn template(&self, arch: Arch) -> Template {
        let template = Template::new(self.name, self.needs, Some(arch));
        if self.needs == Needs::Cuda { template.define("CUPROBE_DEVICE", 0) } else { template }
    }
}

pub(super) fn device_probe(file: &str) -> Option<&'static DeviceProbe> {
    DEVICE_PROBES.iter().find(|probe| file.strip_suffix(".cu") == Some(probe.name))
}

/// A probe that comes with cuprobe.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BuiltIn {
    /// The name to run it by.
    pub name: String,
    /// What it does, in a sentence.
    pub description: String,
    /// Its parameters.
    pub params: Vec<Declaration>,
}

to_object!(BuiltIn { name, description, params });

/// The files that report values, as an author's would, and those that report devices.
fn sources() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    template::SOURCES.iter().filter_map(|&(file, text)| {
        let name = file.strip_suffix(".cu")?;
        (device_probe(file).is_some() || text.contains(super::HEADER)).then_some((name, file, text))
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
