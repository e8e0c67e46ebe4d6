//! From what one kernel needs to its row: its launch, as far as that is known.

use super::{
    Finding, names,
    report::{BlockSource, Kernel, UNKNOWN_SPILLS},
    request::Request,
};
use crate::{
    Code, Device, Error, Launch, Occupancy, Usage, Warning,
    base::error::Result,
    binary::{name, resources::Resources},
    host::system::System,
    occupancy::add_caveats,
    probe::expression::Lookup,
};
use serde_json::json;

/// The most tiles whose count is exact as a real number.
const MOST_TILES: u64 = 1 << 53;

pub(super) struct Row<'a> {
    pub system: &'a System,
    pub request: &'a Request<'a>,
    pub finding: &'a Finding,
    /// The finding's GPU, with its cluster capacity if that matters.
    pub device: Option<&'a Device>,
    pub needs: &'a Resources,
}

impl Row<'_> {
    fn block(&self, lookup: Lookup<'_>) -> Result<(Option<u32>, BlockSource)> {
        let given = match &self.request.block {
            Some(expression) => Some(expression.threads(lookup)?),
            None => self.request.options.launch.block,
        };
        Ok(match (given, self.needs.usage.max_block) {
            (Some(_), _) => (given, BlockSource::Option),
            (None, Some(bounds)) => (Some(bounds), BlockSource::LaunchBounds),
            (None, None) => (None, BlockSource::Recommended),
        })
    }

    fn dynamic_smem_bytes(&self, lookup: Lookup<'_>, block: Option<u32>) -> Result<Option<u32>> {
        let Some(expression) = &self.request.dynamic_smem else {
            let bytes = self.request.options.dynamic_smem_bytes;
            return Ok(if bytes == 0 && self.needs.may_use_dynamic_smem {
                None
            } else {
                Some(bytes)
            });
        };
        let is_block = |name: &str| name == "block" && !self.finding.params.contains_key(name);
        if block.is_none() && expression.names().any(is_block) {
            let message = format!(
                "--dynamic-smem needs the block size, which {} does not fix",
                name::bare(&self.needs.symbol)
            );
            return Err(Error::new(Code::BadParam, message).with_fix("give it with --block"));
        }
        let with_block = |name: &str| if is_block(name) { json!(block) } else { lookup(name) };
        expression.known_count(&with_block).map(Some)
    }

    fn cluster(&self) -> Option<u32> {
        let asked = self.request.options.launch.cluster;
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

    pub(super) fn kernel(&self) -> Result<Kernel> {
        let Self { finding, needs, device, .. } = *self;
        let lookup = |name: &str| {
            let param = finding.params.get(name).cloned();
            let own = param.or_else(|| names::of_needs(needs, &finding.file, finding.arch, name));
            own.unwrap_or_else(|| names::of_device(device, name))
        };
        let (block, block_source) = self.block(&lookup)?;
        let dynamic_smem_bytes = self.dynamic_smem_bytes(&lookup, block)?;
        let mut launch = Launch { block, cluster: self.cluster(), ..self.request.options.launch };
        let mut kernel = Kernel {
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
            spill_bytes: needs.spills.map_or(UNKNOWN_SPILLS, |spills| spills.store_bytes),
            spill_load_bytes: needs.spills.map_or(UNKNOWN_SPILLS, |spills| spills.load_bytes),
            barriers: needs.usage.barriers,
            uses_tensor_memory: needs.uses_tensor_memory,
            max_block: needs.usage.max_block,
            block_source,
            diagnostics: needs.diagnostics.clone(),
            launch: self.occupancy(&launch, dynamic_smem_bytes)?,
        };
        // The tiles come last, since they may depend on the rest of the launch.
        if let Some(tiles) = &self.request.tiles {
            launch.tiles = tiles.count(&|name| names::in_row(&kernel, device, name), MOST_TILES)?;
            kernel.launch = self.occupancy(&launch, dynamic_smem_bytes)?;
        }
        Ok(kernel)
    }
}
