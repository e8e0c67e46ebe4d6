//! A source whose kernels are asked about.

use super::{
    compile::SourceCompiler,
    instantiate,
    request::{Gate, Request},
    targets::KernelTarget,
};
use crate::{
    Probe,
    base::error::Result,
    binary::resources::Resources,
    probe::{Unit, instances::Instances, points::Point},
};
use std::sync::Arc;

/// What one point gives: for each instance, or for the whole file, its kernels or why it has none.
pub(crate) type PointKernels = Vec<Result<Vec<Resources>>>;

pub(crate) struct Source {
    /// The position of the file that the caller named.
    pub input: usize,
    pub unit: Unit,
    pub instances: Instances,
    pub targets: Vec<Arc<KernelTarget>>,
    pub gate: Option<Gate>,
}

impl Source {
    /// It has no targets yet.
    pub(crate) fn load(input: usize, probe: &Probe, request: &Request<'_>) -> Result<Self> {
        let unit = Unit::load_up_to(probe, request.expressions.constraints.most_points())?;
        let instances = Instances::new(&unit, &request.options.instantiate)?;
        Ok(Self { input, unit, instances, targets: Vec::new(), gate: request.gate() })
    }

    /// Compiles `points`, of which there are several only if there are instances.
    pub(super) fn outcomes(
        &self,
        compiler: &mut SourceCompiler<'_>,
        points: &[Point],
    ) -> Result<Vec<PointKernels>> {
        if !self.instances.is_empty() {
            let macros = self.instances.macros(&points[0]);
            return instantiate::compile(compiler, &self.instances, points, &macros);
        }
        let attempt = compiler.attempt(&points[0])?;
        Ok(vec![vec![compiler.conclude(attempt, &points[0])]])
    }
}
