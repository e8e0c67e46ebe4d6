//! Runs a probe at each point of a sweep.
//!
//! `batches` is the loop, and runs `programs` or `variants`. `sweeper` drives it for a sweep with
//! `options`: it chooses the points of a `space`, keeps a `log`, and finds the `best`.

mod batches;
#[cfg(feature = "full")]
mod best;
#[cfg(feature = "full")]
mod log;
#[cfg(feature = "full")]
pub(crate) mod options;
#[cfg(not(feature = "full"))]
mod plain;
mod programs;
mod result;
#[cfg(feature = "full")]
mod resume;
pub(crate) mod runner;
#[cfg(feature = "full")]
mod sources;
#[cfg(feature = "full")]
mod space;
#[cfg(feature = "full")]
pub(crate) mod sweeper;
#[cfg(feature = "full")]
mod variants;

#[cfg(not(feature = "full"))]
pub(crate) use plain::run;
pub use result::{Rendered, Run, Sweep};

use crate::{
    Code, Error, Probe,
    base::error::Result,
    gpus::{
        Query,
        place::{self, Placement},
    },
    host::system::System,
    probe::{Unit, points},
};

pub(crate) fn render(
    system: &System,
    query: &Query<'_>,
    placement: Placement,
    probe: &Probe,
) -> Result<Rendered> {
    let unit = Unit::load(probe)?;
    let places = place::choose(system, query, placement)?;
    if unit.points.count() > 1 || places.len() > 1 {
        return Err(Error::new(Code::BadParam, "only one point can be rendered at a time")
            .with_fix("give each parameter one value, and name one device"));
    }
    let (point, place) = (unit.points.get(0), &places[0]);
    // A toolkit may know the arch by another name.
    let named = query.access.tools.select(system).and_then(|nvcc| nvcc.resolve(place.arch));
    let bytes = runner::source_for(&unit, &point, place, named.unwrap_or(place.arch));
    Ok(Rendered {
        source: String::from_utf8_lossy(&bytes).into_owned(),
        bytes,
        params: points::as_map(&point),
        warnings: system.take_warnings(),
    })
}
