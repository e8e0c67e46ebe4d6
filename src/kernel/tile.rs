//! The kernels of CUDA Tile in a source. They have a compiler of their own, which gives no report.

use super::compile::{Attempt, SourceCompiler};
use crate::{
    Code, Error,
    base::error::Result,
    binary::built::cubin_kernels,
    compile::{Outcome, Product},
    probe::{Unit, points::Point},
};

pub(super) fn is_in(unit: &Unit) -> bool {
    unit.has_text(&|text| text.contains("__tile_global__"))
        && unit.flags.iter().any(|flag| flag.to_string_lossy().contains("-tile"))
}

/// Adds them to what the ordinary compile has found.
pub(super) fn add_kernels(
    compiler: &mut SourceCompiler<'_>,
    macros: &Point,
    attempt: Attempt,
) -> Result<Attempt> {
    let Attempt::Built { mut kernels, ptx } = attempt else { return Ok(attempt) };
    if is_in(compiler.unit) {
        let mut job = compiler.job(macros, "", Product::TileCubin);
        job.specific_arch = None;
        let built = match compiler.compiler.compile(&job)? {
            Outcome::Built(built) => built,
            other => return compiler.examine(other),
        };
        match cubin_kernels::of_bytes(&built.bytes) {
            Ok(own) => kernels.extend(own.kernels),
            Err(fault) => {
                let error = Error::new(Code::BadOutput, fault).with_fix("try a newer cuprobe");
                return Ok(Attempt::Failed(error));
            }
        }
    }
    Ok(Attempt::Built { kernels, ptx })
}
