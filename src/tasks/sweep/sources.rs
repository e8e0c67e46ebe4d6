//! A sweep's one or two sources: which parameters each gets, and whether they are still the same.

use crate::{
    Code, Declaration, Error, Param, Probe, Warning,
    base::error::Result,
    host::env::Env,
    probe::{
        Unit, digest,
        points::{self, Points},
    },
};
use std::path::{Path, PathBuf};

type Given = (String, Vec<Param>);

pub(super) struct Sources {
    /// The source that is compiled at each point: the kernel's file, or else the probe.
    pub swept: Unit,
    /// What that source declares.
    pub declared: Vec<Declaration>,
    /// The probe, if it is compiled once and runs variants.
    pub host: Option<Unit>,
}

fn declares(declared: &[Declaration], name: &str) -> bool {
    declared.iter().any(|one| one.name == name)
}

/// The probe of a sweep of variants gets just the parameters that it declares.
fn load_host(probe: &Probe, given: &[Given], columns: &[Given]) -> Result<Unit> {
    Unit::load_with(probe, &mut |declared| {
        let own: Vec<_> =
            given.iter().filter(|(name, _)| declares(declared, name)).cloned().collect();
        let varies = |(name, values): &&Given| {
            values.len() > 1 || columns.iter().any(|column| column.0 == *name)
        };
        if let Some((name, _)) = own.iter().find(varies) {
            let message =
                format!("{name} cannot vary: the probe declares it, and is compiled only once");
            return Err(Error::new(Code::BadParam, message).with_fix(format!(
                "remove the declaration, and read it with v.param(\"{name}\")"
            )));
        }
        Points::new(declared, &own, points::LIMIT)
    })
}

impl Sources {
    /// `columns` are the parameters of a points file, each with a value that stands in for all.
    pub(super) fn load(
        probe: &Probe,
        kernel: Option<&Path>,
        columns: &[Given],
        most_points: usize,
    ) -> Result<Self> {
        let given = [columns, probe.params()].concat();
        let host = kernel.map(|_| load_host(probe, &given, columns)).transpose()?;
        let swept_probe = kernel.map_or_else(|| probe.clone(), |path| probe.with_path(path));
        let mut kept = Vec::new();
        let swept = Unit::load_with(&swept_probe, &mut |declared| {
            kept = declared.to_vec();
            let is_own = |(name, _): &&Given| {
                let is_of_host = host.as_ref().is_some_and(|host| host.points.has(name));
                !is_of_host || declared.is_empty() || declares(declared, name)
            };
            Points::new(
                declared,
                &given.iter().filter(is_own).cloned().collect::<Vec<_>>(),
                most_points,
            )
        })?;
        Ok(Self { swept, declared: kept, host })
    }
}

/// The sources as they were when the sweep began.
pub(super) struct Originals<'a> {
    units: Vec<&'a Unit>,
    env: &'a Env,
    pub digest: String,
    /// Each source that is a file, with its own digest.
    files: Vec<(PathBuf, String)>,
}

impl<'a> Originals<'a> {
    pub(super) fn new(units: Vec<&'a Unit>, env: &'a Env) -> Self {
        // A pipe cannot be read again.
        let on_disk =
            units.iter().filter(|unit| unit.dir.is_some() && Path::new(&unit.name).is_file());
        let files = on_disk.map(|unit| (PathBuf::from(&unit.name), unit.own_digest(&[]))).collect();
        Self { digest: digest::with_flags(&units, env), units, env, files }
    }

    /// The sources themselves were read once, but each compile reads their headers anew.
    pub(super) fn check_headers(&self) -> Result<()> {
        if digest::with_flags(&self.units, self.env) == self.digest {
            return Ok(());
        }
        let message = "a header, or a file that the flags name, was changed during the sweep";
        Err(Error::new(Code::SourceChanged, message)
            .with_fix("the finished runs are of the old text; run the sweep again"))
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = Warning> {
        let changed = self
            .files
            .iter()
            .filter(|(path, old)| digest::of_file(path, &[]).ok().as_ref() != Some(old));
        changed.map(|(path, _)| {
            let message = format!(
                "{} or a header of it was changed during the sweep, so the runs may be of the old text",
                path.display()
            );
            Warning::new(Code::SourceChanged, message, "run the sweep again")
        })
    }
}
