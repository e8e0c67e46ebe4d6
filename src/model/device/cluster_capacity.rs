//! How many clusters a GPU can hold.

use crate::{Device, base::json::to_object};

/// The clusters that are resident at once, for a kernel of which so many blocks fit on an SM.
/// It holds for one card as a whole, with the default scheduling policy and any size allowed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterCapacity {
    /// The blocks per SM that this holds for.
    pub blocks_per_sm: u32,
    /// The number of clusters of 1 block, of 2 blocks, and so on up to 16.
    pub clusters: Vec<u32>,
}

to_object!(ClusterCapacity { blocks_per_sm, clusters });

crate::base::json::from_object!(ClusterCapacity, or_none { blocks_per_sm, clusters });

impl Device {
    pub(crate) fn cluster_capacity(&self, blocks_per_sm: u32, size: u32) -> Option<u32> {
        let mut rows = self.cluster_capacities.iter().flatten();
        let row = rows.find(|row| row.blocks_per_sm == blocks_per_sm)?;
        row.clusters.get(size.checked_sub(1)? as usize).copied()
    }
}
