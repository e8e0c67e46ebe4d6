//! The options that name a probe, with its parameters and flags.

use super::format::{joined, plain};
use cuprobe::{Code, Error, Param, Probe};
use serde_json::{Map, Value};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// Options of cuprobe that are easily typed after `--` by mistake.
const OWN_OPTIONS: &[&str] = &[
    "--json",
    "--csv",
    "--arch",
    "--gpu",
    "--device",
    "--set",
    "--sweep",
    "--block",
    "--filter",
    "--instantiate",
    "--where",
    "--require",
    "--baseline",
    "--kernel",
    "--points",
    "--log",
    "--shard",
    "--budget",
    "--save",
    "--min",
    "--max",
];

#[derive(clap::Args)]
pub(super) struct ProbeArgs {
    /// A .cu file, or the name of a built-in probe
    #[arg(value_name = "FILE")]
    probe: PathBuf,
    #[command(flatten)]
    pub source: SourceArgs,
}

impl ProbeArgs {
    pub(super) fn probe(&self) -> Result<Probe, Error> {
        self.source.probe(&self.probe)
    }
}

#[derive(clap::Args)]
pub(super) struct SourceArgs {
    /// Define a macro
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Give a macro each value in turn; several sweeps multiply
    #[arg(long, value_name = "NAME=A,B,C")]
    sweep: Vec<String>,
    /// Flags for nvcc
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<OsString>,
}

fn split(text: &str) -> Result<(&str, &str), Error> {
    text.split_once('=').ok_or_else(|| {
        Error::new(Code::BadParam, format!("{text:?} has no value")).with_fix("write NAME=VALUE")
    })
}

impl SourceArgs {
    pub(super) fn probe(&self, file: &Path) -> Result<Probe, Error> {
        if let Some(flag) = self.flags.iter().find(|flag| OWN_OPTIONS.iter().any(|own| flag == own))
        {
            return Err(Error::new(
                Code::BadParam,
                format!("{} is not a flag of nvcc", flag.display()),
            )
            .with_fix("put cuprobe's own options before --"));
        }
        let mut probe = Probe::named(file).flags(&self.flags);
        for text in &self.set {
            let (name, value) = split(text)?;
            probe = probe.set(name, Param::infer(value));
        }
        for text in &self.sweep {
            let (name, list) = split(text)?;
            probe = probe.sweep(name, Param::infer_list(list));
        }
        Ok(probe)
    }

    /// The parameters that vary, in the order given.
    pub(super) fn swept(&self) -> Vec<&str> {
        self.sweep.iter().filter_map(|text| Some(text.split_once('=')?.0)).collect()
    }

    /// `BLOCK=256 UNROLL=4`.
    pub(super) fn label(&self, params: &Map<String, Value>) -> String {
        let pair =
            |name: &str| format!("{name}={}", params.get(name).map(plain).unwrap_or_default());
        joined(self.swept().into_iter().map(pair), " ")
    }
}
