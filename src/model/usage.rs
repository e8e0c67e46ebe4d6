//! What a kernel needs of an SM.

/// What one block of a kernel needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Registers per thread.
    pub registers: u32,
    /// Shared memory that the kernel declares.
    pub static_smem_bytes: u32,
    /// Shared memory that the launch asks for.
    pub dynamic_smem_bytes: u32,
    /// Named barriers. `__syncthreads` is one.
    pub barriers: u32,
    /// The most threads that `__launch_bounds__` allows in a block.
    pub max_block: Option<u32>,
    /// The share of an SM's shared memory that the kernel prefers to L1 cache; all of it if `None`.
    pub carveout_percent: Option<u32>,
}

impl Usage {
    /// A kernel with this many registers per thread, one barrier and no shared memory.
    pub const fn new(registers: u32) -> Self {
        Self {
            registers,
            static_smem_bytes: 0,
            dynamic_smem_bytes: 0,
            barriers: 1,
            max_block: None,
            carveout_percent: None,
        }
    }
}
