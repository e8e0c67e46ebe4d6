//! `run` with no options: a program for each of a probe's points.

use crate::{
    Code, Error, Probe, Rendered, Sweep,
    base::error::Result,
    compile::Compiler,
    gpus::{
        Query,
        slot::{self, Placement},
    },
    host::system::System,
    probe::{
        Unit,
        expression::constraints::Constraints,
        points::{self, Point},
    },
    tune::{
        backend::{
            programs::Programs,
            runner::{self, Runner},
        },
        fingerprint::SourceFingerprint,
        session::Session,
        space::{
            Space,
            filter::Filter,
            unused::{self, SweptSource},
        },
        strategy::all::All,
    },
};
use std::collections::BTreeMap;

pub(crate) fn run(
    system: &System,
    query: &Query<'_>,
    placement: Placement,
    probe: &Probe,
) -> Result<Sweep> {
    let unit = Unit::load(probe)?;
    let nvcc = query.access.tools.select(system)?;
    let slots = slot::choose(system, query, placement, &nvcc.facts.targets)?;
    let devices = slots.iter().map(|slot| slot.facts.as_ref()).collect();
    let filter =
        Filter { system, constraints: &Constraints::default(), devices, has_figures: false };
    let space = Space::new(&unit.points, Point::new(), &filter, None)?;
    let fingerprint = SourceFingerprint::new(vec![&unit], &system.env);
    // A single run cannot be mixed with those of another text.
    let is_sweep = space.trials().len() > 1;
    let compiler =
        Compiler::new(system, &nvcc).tracked_by(is_sweep.then_some(&fingerprint.tracker));
    let source = SweptSource { unit: &unit, arch: slots[0].arch, device: slots[0].facts.as_ref() };
    unused::check(&compiler, &[source], unit.points.swept_names())?;
    let runner = Runner { is_compile_only: placement.compile_only, ..Runner::new(compiler, &unit) };
    let backend = Programs::new(runner, &space, &slots);

    let mut session = Session::new(system, &backend);
    let check_headers = || fingerprint.check_headers();
    if is_sweep {
        session.check_sources = &check_headers;
    }
    let mut outcomes = BTreeMap::new();
    session.run(&mut All::new(space.trials().to_vec()), &mut outcomes)?;

    system.warn_all(fingerprint.warnings());
    let runs = space.trials().iter().filter_map(|trial| outcomes.remove(trial)?.into_run());
    Ok(Sweep { runs: runs.collect(), best: None, left: 0, warnings: system.take_warnings() })
}

/// The source that `run` would compile.
pub(crate) fn render(
    system: &System,
    query: &Query<'_>,
    placement: Placement,
    probe: &Probe,
) -> Result<Rendered> {
    let unit = Unit::load(probe)?;
    let nvcc = query.access.tools.select(system).ok();
    let offered = nvcc.as_ref().map_or(&[][..], |nvcc| &nvcc.facts.targets);
    let slots = slot::choose(system, query, placement, offered)?;
    if unit.points.count() > 1 || slots.len() > 1 {
        return Err(Error::new(Code::BadParam, "only one point can be rendered at a time")
            .with_fix("give each parameter one value, and name one device"));
    }
    let (point, slot) = (unit.points.get(0), &slots[0]);
    // A toolkit may know the arch by another name.
    let named = nvcc.and_then(|nvcc| nvcc.resolve(slot.arch).ok());
    let bytes = runner::source_for(&unit, &point, slot, named.unwrap_or(slot.arch));
    Ok(Rendered {
        source: String::from_utf8_lossy(&bytes).into_owned(),
        bytes,
        params: points::as_map(&point),
        warnings: system.take_warnings(),
    })
}
