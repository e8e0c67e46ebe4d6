//! The facts of a GPU that builds and probes get as constants.

use crate::{Device, base::text::c_string};

/// The value of a constant, or `None` if it is unknown.
pub(crate) enum Constant {
    Count(Option<u32>),
    Bytes(Option<u64>),
    Text(Option<String>),
}

impl Constant {
    pub(crate) fn text(&self) -> Option<String> {
        match self {
            Self::Count(count) => count.map(|count| count.to_string()),
            Self::Bytes(bytes) => bytes.map(|bytes| bytes.to_string()),
            // Neither a shell, nor Make, nor CMake can hold a NUL.
            Self::Text(text) => text.as_ref().map(|text| text.replace('\0', "\u{fffd}")),
        }
    }

    /// The `#define` for `CUPROBE_<name>`, if the value is known.
    pub(crate) fn c_definition(&self, name: &str) -> Option<String> {
        let value = match self {
            Self::Text(_) => c_string(&self.text()?),
            Self::Count(_) | Self::Bytes(_) => self.text()?,
        };
        Some(format!("#define CUPROBE_{name} {value}"))
    }
}

impl Device {
    /// Each constant's name, meaning and value.
    pub(crate) fn constants(&self) -> Vec<(&'static str, &'static str, Constant)> {
        use Constant::{Bytes, Count, Text};
        let capability =
            self.compute_capability.map(|capability| capability.major * 10 + capability.minor);
        vec![
            ("GPU_NAME", "The GPU's name.", Text(self.name.clone())),
            ("COMPUTE_CAPABILITY", "The GPU's capability: 90 for 9.0.", Count(capability)),
            ("SM_COUNT", "Streaming multiprocessors.", Count(self.sm_count)),
            ("FP32_CORES", "FP32 lanes over all SMs.", Count(self.fp32_cores)),
            (
                "CONCURRENT_THREADS",
                "Threads that can be resident at once.",
                Count(self.concurrent_threads),
            ),
            ("MAX_THREADS_PER_SM", "Resident threads per SM.", Count(self.max_threads_per_sm)),
            ("MAX_BLOCKS_PER_SM", "Resident blocks per SM.", Count(self.max_blocks_per_sm)),
            ("REGISTERS_PER_SM", "32-bit registers per SM.", Count(self.registers_per_sm)),
            (
                "SHARED_MEMORY_PER_SM_BYTES",
                "Shared memory per SM.",
                Count(self.shared_memory_per_sm_bytes),
            ),
            (
                "SHARED_MEMORY_PER_BLOCK_OPTIN_BYTES",
                "Shared memory for a block that opts in.",
                Count(self.shared_memory_per_block_optin_bytes),
            ),
            ("L2_CACHE_BYTES", "The size of the L2 cache.", Bytes(self.l2_cache_bytes)),
            (
                "TOTAL_MEMORY_BYTES",
                "Usable memory, which varies a little by driver.",
                Bytes(self.total_memory_bytes),
            ),
        ]
    }

    /// The known constants as macros, one to a line.
    pub(crate) fn macros(&self) -> String {
        let constants = self.constants();
        let definitions = constants.iter().filter_map(|(name, _, value)| value.c_definition(name));
        definitions.map(|definition| definition + "\n").collect()
    }
}
