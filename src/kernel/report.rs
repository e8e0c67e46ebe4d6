//! What `kernel` is asked, and what it answers.

use crate::{Arch, Error, Occupancy, Toolkit, Version, Warning, base::json::to_object};
use serde_json::{Map, Value};
use std::fmt;

/// Which kernels to report, how they are launched, and what they must meet. Set the fields that
/// apply.
///
/// The strings for the launch and the conditions are C expressions, as the command's options of
/// the same names take them. They can name a point's parameters, the fields of a
/// [`Device`](crate::Device) and those of a [`Kernel`]. A kernel's own launch bounds and cluster
/// size fill in what these options leave open.
///
/// ```no_run
/// # use cuprobe::{Cuprobe, KernelOptions, Probe};
/// let probe = Probe::file("gemm.cu").sweep("BM", [64, 128]).sweep("BN", [64, 128]);
/// let mut options = KernelOptions::default();
/// options.instantiate = vec!["gemm<BM, BN>".into()];
/// options.block = Some("BM * BN / 64".into());
/// options.require = vec!["spill_bytes == 0".into()];
/// let kernels = Cuprobe::new().gpu("h100-sxm").kernel(&probe, &options)?;
/// assert!(kernels.passes());
/// # Ok::<(), cuprobe::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelOptions {
    /// Keeps the kernels with this in their name, or whose mangled name starts so. The name
    /// includes its template arguments and, if this has a `(`, its parameter types.
    pub filter: Option<String>,
    /// Threads per block, such as `256`, `32x8` or `BX,BY`.
    pub block: Option<String>,
    /// Shared memory that the launch asks for, such as `96KiB` or `block * 4`.
    pub dynamic_smem: Option<String>,
    /// Blocks of work in all, for counting waves.
    pub tiles: Option<String>,
    /// Blocks in up to three dimensions. They count as the tiles, unless those are given. A grid
    /// that CUDA would refuse is among the [`violations`](Kernels::violations).
    pub grid: Option<String>,
    /// Blocks per cluster.
    pub cluster: Option<u32>,
    /// SMs to leave free, as for communication kernels.
    pub sm_margin: u32,
    /// As in [`Usage`](crate::Usage).
    pub carveout_percent: Option<u32>,
    /// Instances of templates, such as `gemm<BM, BN>`. If there are any, only they are reported.
    pub instantiate: Vec<String>,
    /// Conditions. A point or a kernel that fails one is left out.
    pub r#where: Vec<String>,
    /// Conditions. A kernel that fails one is among the [`violations`](Kernels::violations).
    pub require: Vec<String>,
    /// A file with an earlier answer as JSON, to compare with. It needs the feature `full`.
    #[cfg(feature = "full")]
    pub baseline: Option<std::path::PathBuf>,
}

impl KernelOptions {
    /// Whether the answer is a verdict.
    pub(crate) fn is_gate(&self) -> bool {
        #[cfg(feature = "full")]
        if self.baseline.is_some() {
            return true;
        }
        !self.require.is_empty()
    }
}

/// Kernels by file, then GPU, then target, then point, then place in the file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Kernels {
    /// Those whose needs are known.
    pub results: Vec<Kernel>,
    /// The files, points and targets that gave none.
    pub failures: Vec<KernelFailure>,
    /// What fails a requirement, or is worse than in the baseline.
    pub violations: Vec<Violation>,
    /// What differs from the baseline, for better or worse.
    pub changes: Vec<KernelChange>,
    /// The toolkit, if anything was compiled.
    pub toolkit: Option<Toolkit>,
    /// The caller's flags for nvcc, each once if all the probes have the same. Since a report may
    /// become a baseline, a macro's value that could be a secret is masked.
    pub flags: Vec<String>,
    /// A digest of those flags, values included.
    pub flags_digest: String,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

to_object!(Kernels {
    results,
    failures,
    violations,
    changes,
    toolkit,
    flags,
    flags_digest,
    warnings
});

impl Kernels {
    /// Whether there is neither a failure nor a violation. Otherwise the command exits with 1.
    pub fn passes(&self) -> bool {
        self.failures.is_empty() && self.violations.is_empty()
    }
}

/// One kernel, compiled for one target at one point.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name as C++ writes it; without the feature `full`, the function's bare name.
    pub kernel: String,
    /// A name of at most 40 characters that no other kernel of the answer has.
    pub short_name: String,
    /// Its mangled name. For a source, it lacks the hashes that nvcc puts into private names.
    pub symbol: String,
    /// The source or built file. A member of an archive is `x.whl!lib/y.so`.
    pub file: String,
    /// The GPU's name as the caller gave it, if the catalog was asked.
    pub gpu: Option<String>,
    /// The CUDA release that built it.
    pub release: Option<Version>,
    /// The parameters, defaults included.
    pub params: Map<String, Value>,
    /// Registers per thread.
    pub registers: u32,
    /// Shared memory that it declares.
    pub static_smem_bytes: u32,
    /// Shared memory that its launch asks for; `None` if it may use some, and none was given.
    pub dynamic_smem_bytes: Option<u32>,
    /// Local memory per thread, spills included; `None` if recursion or `alloca` leaves it open.
    pub stack_bytes: Option<u32>,
    /// The bytes that its spill instructions store; `None` for a built file, which does not say.
    pub spill_bytes: Option<u32>,
    /// The bytes that they load, in the same way.
    pub spill_load_bytes: Option<u32>,
    /// The named barriers that it uses.
    pub barriers: u32,
    /// Whether it allocates tensor memory, which can keep further blocks waiting.
    pub uses_tensor_memory: bool,
    /// The most threads that its `__launch_bounds__` allows.
    pub max_block: Option<u32>,
    /// Where the block size of `launch` is from.
    pub block_source: BlockSource,
    /// What ptxas warned of.
    pub diagnostics: Vec<String>,
    /// How it fills the GPU. In JSON these fields are the kernel's own.
    pub launch: Occupancy,
}

to_object!(Kernel {
    kernel, short_name, symbol, file, gpu, release, params, registers, static_smem_bytes,
    dynamic_smem_bytes, stack_bytes, spill_bytes, spill_load_bytes, barriers, uses_tensor_memory,
    max_block, block_source, diagnostics
} flatten { launch });

impl Kernel {
    pub(crate) fn violation(&self, message: String) -> Violation {
        Violation {
            kernel: self.kernel.clone(),
            short_name: self.short_name.clone(),
            file: self.file.clone(),
            arch: self.launch.arch,
            params: self.params.clone(),
            message,
        }
    }
}

/// Where a kernel's block size is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BlockSource {
    /// The caller gave it.
    Option,
    /// The kernel's `__launch_bounds__` or `__block_size__`.
    LaunchBounds,
    /// Nothing gave it, so it is a size with the highest occupancy. The kernel may need another.
    Recommended,
}

crate::base::json::as_word!(BlockSource {
    Option "option", LaunchBounds "launch_bounds", Recommended "recommended"
} otherwise None);

impl fmt::Display for BlockSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

/// A file, point and target that gave no figures.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelFailure {
    /// The source or built file.
    pub file: String,
    /// The parameters.
    pub params: Map<String, Value>,
    /// The target.
    pub arch: Arch,
    /// Why.
    pub error: Error,
}

to_object!(KernelFailure { file, params, arch, error });

/// A kernel that fails a requirement, or is worse than in the baseline.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Violation {
    /// As in [`Kernel`].
    pub kernel: String,
    /// As in [`Kernel`].
    pub short_name: String,
    /// The source or built file.
    pub file: String,
    /// The target.
    pub arch: Arch,
    /// The parameters.
    pub params: Map<String, Value>,
    /// What is wrong, with the figures.
    pub message: String,
}

to_object!(Violation { kernel, short_name, file, arch, params, message });

/// One figure of one kernel that differs from the baseline.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KernelChange {
    /// As in [`Kernel`].
    pub kernel: String,
    /// As in [`Kernel`].
    pub short_name: String,
    /// The source or built file.
    pub file: String,
    /// The target.
    pub arch: Arch,
    /// The parameters.
    pub params: Map<String, Value>,
    /// The figure's name in JSON, or `present` for a kernel that is new or gone.
    pub field: String,
    /// Its value in the baseline.
    pub before: Value,
    /// Its value now.
    pub after: Value,
}

to_object!(KernelChange { kernel, short_name, file, arch, params, field, before, after });
