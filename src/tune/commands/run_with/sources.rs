//! A sweep's one or two sources, and which parameters each gets.

use crate::{
    Code, Declaration, Error, Param, Probe,
    base::error::Result,
    probe::{
        Unit,
        points::{self, Points},
    },
};
use std::path::Path;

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
