//! A spec's launch at one point, held against the GPU's limits.

use super::formula::{Rule, Scope};
use crate::{
    Code, Error, Formula, Kernel, Reference, TuneSpec,
    base::{error::Result, text},
    kernel::shape::{self, product},
    tune::backend::variants::compile::{RealLaunch, VariantKernel},
};

/// How a kernel is launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub grid: [u64; 3],
    pub block: [u64; 3],
    pub dynamic_smem_bytes: u64,
    pub cluster: Option<[u64; 3]>,
    /// Whether it synchronizes its whole grid.
    pub is_cooperative: bool,
}

impl Shape {
    /// For a kernel of cuprobe's own.
    pub(crate) fn plain(grid: u64, block: u64) -> Self {
        let (grid, block) = ([grid, 1, 1], [block, 1, 1]);
        Self { grid, block, dynamic_smem_bytes: 0, cluster: None, is_cooperative: false }
    }
}

pub(crate) struct LaunchRules<'a> {
    /// `None` for a persistent grid.
    grid: Option<Rule<'a>>,
    block: Option<Rule<'a>>,
    dynamic_smem: Option<Rule<'a>>,
    cluster: Option<Rule<'a>>,
}

impl<'a> LaunchRules<'a> {
    fn new(grid: &'a Formula, others: [&'a Option<Formula>; 3], names: &[&str]) -> Result<Self> {
        let is_persistent = grid.text().is_some_and(|text| text.trim() == "persistent");
        Ok(Self {
            grid: (!is_persistent).then(|| Rule::new("grid", grid, names)).transpose()?,
            block: Rule::optional("block", others[0], names)?,
            dynamic_smem: Rule::optional("dynamic_smem", others[1], names)?,
            cluster: Rule::optional("cluster", others[2], names)?,
        })
    }

    /// `names` are those of the size and of the parameters.
    pub(crate) fn of_spec(spec: &'a TuneSpec, names: &[&str]) -> Result<Self> {
        Self::new(&spec.grid, [&spec.block, &spec.dynamic_smem, &spec.cluster], names)
    }

    pub(crate) fn of_reference(
        spec: &'a TuneSpec,
        own: &'a Reference,
        names: &[&str],
    ) -> Result<Self> {
        let or_spec = |own: &'a Option<Formula>, of_spec| if own.is_some() { own } else { of_spec };
        match &own.grid {
            Some(grid) => Self::new(grid, [&own.block, &own.dynamic_smem, &None], names),
            None => {
                let block = or_spec(&own.block, &spec.block);
                let dynamic_smem = or_spec(&own.dynamic_smem, &spec.dynamic_smem);
                Self::new(&spec.grid, [block, dynamic_smem, &spec.cluster], names)
            }
        }
    }

    /// Those of the grid, the block, the dynamic shared memory and the cluster.
    pub(crate) fn each(&self) -> [Option<&Rule<'a>>; 4] {
        [&self.grid, &self.block, &self.dynamic_smem, &self.cluster].map(Option::as_ref)
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = &Rule<'a>> {
        self.each().into_iter().flatten()
    }

    /// The launch of `kernel`, whose grid is yet to be laid out.
    pub(crate) fn without_grid(&self, kernel: &VariantKernel, scope: Scope<'_>) -> Result<Shape> {
        let block = match (&self.block, kernel.needs.usage.max_block) {
            (Some(rule), _) => rule.dimensions(scope)?,
            (None, Some(bound)) => [bound.into(), 1, 1],
            (None, None) => {
                return Err(Error::new(
                    Code::BadParam,
                    "the kernel has no launch bounds that say its block",
                )
                .with_fix("give `block`"));
            }
        };
        let dynamic_smem_bytes =
            self.dynamic_smem.as_ref().map_or(Ok(0), |rule| rule.count(scope))?;
        let asked = self.cluster.as_ref().map(|rule| rule.dimensions(scope)).transpose()?;
        // A cluster of one block is none, which any GPU can do.
        let cluster = asked.filter(|sizes| *sizes != [1; 3]).or(kernel.cluster);
        Ok(Shape {
            grid: [1; 3],
            block,
            dynamic_smem_bytes,
            cluster,
            is_cooperative: kernel.is_cooperative,
        })
    }

    /// Lays out the grid. `row` is for `shape`. The inner error says why the GPU cannot run that launch.
    pub(crate) fn with_grid(
        &self,
        shape: Shape,
        kernel: &VariantKernel,
        row: &Kernel,
        scope: Scope<'_>,
    ) -> Result<Result<Shape, String>> {
        if let Some(why) = fault_of_blocks(&shape, kernel, row) {
            return Ok(Err(why));
        }
        let (resident, cluster) = (row.launch.persistent_grid, shape.cluster.unwrap_or([1; 3]));
        let grid = match &self.grid {
            Some(rule) => rule.dimensions(scope)?,
            // With no GPU named, nothing is run and any grid will do.
            None => [
                resident.map_or(1, |it| it / product(cluster)) * cluster[0],
                cluster[1],
                cluster[2],
            ],
        };
        if let Some(resident) = resident.filter(|it| shape.is_cooperative && product(grid) > *it) {
            return Ok(Err(format!(
                "the kernel synchronizes its grid, and only {resident} blocks run at once"
            )));
        }
        Ok(shape::fault_of_grid(grid, cluster).map_or(Ok(Shape { grid, ..shape }), Err))
    }
}

/// Why the GPU cannot run such blocks, in such clusters.
fn fault_of_blocks(shape: &Shape, kernel: &VariantKernel, row: &Kernel) -> Option<String> {
    if let Some((own, asked)) =
        kernel.cluster.zip(shape.cluster).filter(|(own, asked)| own != asked)
    {
        return Some(format!("the kernel is compiled for clusters of {own:?}, not {asked:?}"));
    }
    if shape.cluster.is_some_and(|sizes| sizes.contains(&0)) {
        return Some("a cluster has no blocks".to_owned());
    }
    let fits = row.launch.blocks_per_sm > 0 && row.launch.persistent_grid != Some(0);
    shape::fault_of_block(shape.block).or((!fits).then(|| {
        format!(
            "a block of {} threads, with {} registers each and {} bytes of shared memory, is past the limit on {}",
            product(shape.block),
            row.registers,
            u64::from(row.static_smem_bytes).saturating_add(shape.dynamic_smem_bytes),
            text::join(&row.launch.limited_by, " and ").replace('_', " "),
        )
    }))
}

impl From<Shape> for RealLaunch {
    fn from(shape: Shape) -> Self {
        // What is past any GPU's limits only has to stay so.
        let count = |sizes| product(sizes).clamp(1, 1 << 16) as u32;
        Self {
            block: count(shape.block),
            dynamic_smem_bytes: shape.dynamic_smem_bytes.min(1 << 28),
            cluster: shape.cluster.map(count),
        }
    }
}
