//! From what one kernel needs to its row: its launch, as far as that is known.

use super::{
    Finding,
    report::{BlockSource, Kernel},
    request::Request,
};
use crate::{
    Code, Device, Launch, Occupancy, Usage, Warning,
    base::error::Result,
    binary::{name, resources::Resources},
    host::system::System,
    occupancy::add_caveats,
};

/// What the caller says of one launch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Given {
    pub block: Option<u32>,
    pub dynamic_smem_bytes: Option<u32>,
}

pub(crate) struct Row<'a> {
    pub system: &'a System,
    pub request: &'a Request<'a>,
    pub finding: &'a Finding,
    /// The finding's GPU, with its cluster capacity if that matters.
    pub device: Option<&'a Device>,
    pub needs: &'a Resources,
}

impl Row<'_> {
    fn cluster(&self) -> Option<u32> {
        let asked = self.request.options.cluster;
        if let Some((own, asked)) = self.needs.cluster.zip(asked)
            && own != asked
        {
            let message = format!(
                "{} is compiled for clusters of {own}, not {asked}",
                name::bare(&self.needs.symbol)
            );
            self.system.warn(Warning::new(Code::BadParam, message, "leave out --cluster"));
        }
        self.needs.cluster.or(asked)
    }

    fn occupancy(&self, launch: &Launch, dynamic_smem_bytes: Option<u32>) -> Result<Occupancy> {
        let Self { needs, device, .. } = *self;
        let is_forbidden =
            needs.required_block.zip(launch.block).is_some_and(|(own, asked)| own != asked)
                || needs.max_cluster.zip(launch.cluster).is_some_and(|(most, asked)| asked > most);
        let usage = Usage {
            dynamic_smem_bytes: dynamic_smem_bytes.unwrap_or(0),
            carveout_percent: self.request.options.carveout_percent,
            max_block: if is_forbidden { Some(0) } else { needs.usage.max_block },
            ..needs.usage
        };
        let mut occupancy = Occupancy::of(self.finding.arch, device, &usage, launch)?;
        add_caveats(self.system, &occupancy, device);
        let is_open = dynamic_smem_bytes.is_none() || needs.uses_tensor_memory;
        occupancy.upper_bound |= is_open && occupancy.blocks_per_sm > 0;
        Ok(occupancy)
    }

    pub(crate) fn kernel(&self) -> Result<Kernel> {
        let Self { finding, needs, .. } = *self;
        let given = self.request.expressions.launch(self)?;

        let block_source = match (given.block, needs.usage.max_block) {
            (Some(_), _) => BlockSource::Option,
            (None, Some(_)) => BlockSource::LaunchBounds,
            (None, None) => BlockSource::Recommended,
        };
        let dynamic_smem_bytes = match given.dynamic_smem_bytes {
            None if !needs.may_use_dynamic_smem => Some(0),
            bytes => bytes,
        };
        let block = given.block.or(needs.usage.max_block);
        let sm_margin = self.request.options.sm_margin;
        let launch = Launch { block, tiles: None, sm_margin, cluster: self.cluster() };
        let kernel = Kernel {
            kernel: needs.name.clone(),
            short_name: name::bare(&needs.symbol).to_owned(),
            symbol: needs.symbol.clone(),
            file: finding.file.clone(),
            gpu: finding.target.gpu.clone(),
            release: needs.release,
            params: finding.params.clone(),
            registers: needs.usage.registers,
            static_smem_bytes: needs.usage.static_smem_bytes,
            dynamic_smem_bytes,
            stack_bytes: needs.stack_bytes,
            spill_bytes: needs.spills.map(|spills| spills.store_bytes),
            spill_load_bytes: needs.spills.map(|spills| spills.load_bytes),
            barriers: needs.usage.barriers,
            uses_tensor_memory: needs.uses_tensor_memory,
            max_block: needs.usage.max_block,
            block_source,
            diagnostics: needs.diagnostics.clone(),
            launch: self.occupancy(&launch, dynamic_smem_bytes)?,
        };
        if let Some(tiles) = self.request.expressions.tiles(&kernel, self.device)? {
            let launch = Launch { tiles: Some(tiles), ..launch };
            return Ok(Kernel { launch: self.occupancy(&launch, dynamic_smem_bytes)?, ..kernel });
        }
        Ok(kernel)
    }
}
