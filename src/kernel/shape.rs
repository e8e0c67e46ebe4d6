//! CUDA's limits on the dimensions of a launch, which are the same on every GPU.

const LARGEST_BLOCK: [u64; 3] = [1024, 1024, 64];
const LARGEST_GRID: [u64; 3] = [(1 << 31) - 1, 65535, 65535];

fn fault_of(what: &str, sizes: [u64; 3], largest: [u64; 3]) -> Option<String> {
    let at = (0..3).find(|at| !(1..=largest[*at]).contains(&sizes[*at]))?;
    let (size, axis, most) = (sizes[at], &"xyz"[at..=at], largest[at]);
    Some(format!("the {what} has {size} in {axis}, where CUDA allows 1 to {most}"))
}

pub(crate) fn fault_of_block(block: [u64; 3]) -> Option<String> {
    fault_of("block", block, LARGEST_BLOCK)
}

pub(crate) fn fault_of_grid(grid: [u64; 3], cluster: [u64; 3]) -> Option<String> {
    if (0..3).any(|at| !grid[at].is_multiple_of(cluster[at])) {
        return Some(format!("the grid {grid:?} is no whole number of clusters of {cluster:?}"));
    }
    fault_of("grid", grid, LARGEST_GRID)
}

/// The same where only the cluster's number of blocks is known.
pub(super) fn fault_of_flat_clusters(grid: [u64; 3], blocks: u64) -> Option<String> {
    if !product(grid).is_multiple_of(blocks) {
        return Some(format!("the grid {grid:?} is no whole number of clusters of {blocks}"));
    }
    fault_of("grid", grid, LARGEST_GRID)
}

pub(crate) fn product(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}
