//! What `kernel` is asked, and what it answers.

use crate::{Arch, Error, Launch, Occupancy, Toolkit, Version, Warning};
use serde_json::{Map, Value};
use std::fmt;

/// Which kernels to report, how they are launched, and what they must meet. Set the fields that
/// apply.
///
/// The fields from `block` on need the feature `full`. Their strings are C expressions, as the
/// command's options of the same names take them. They can name
/// a point's parameters, the fields of a [`Device`](crate::Device) and those of a [`Kernel`].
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
    /// Keeps the kernels with this in their name, or whose mangled name starts so.
    pub filter: Option<String>,
    /// Shared memory that the launch asks for. 0 means that it is not given; to say that there is
    /// none, use `dynamic_smem`.
    pub dynamic_smem_bytes: u32,
    /// As in [`Usage`](crate::Usage).
    pub carveout_percent: Option<u32>,
    /// The launch. A kernel's own bounds and cluster size fill in what this leaves open.
    pub launch: Launch,
    /// Takes the place of `launch.block`. It may have dimensions, as in `32x8` or `BX,BY`.
    #[cfg(feature = "full")]
    pub block: Option<String>,
    /// Takes the place of `dynamic_smem_bytes`.
    #[cfg(feature = "full")]
    pub dynamic_smem: Option<String>,
    /// Takes the place of `launch.tiles`.
    #[cfg(feature = "full")]
    pub tiles: Option<String>,
    /// Instances of templates, such as `gemm<BM, BN>`. If there are any, only they are reported.
    #[cfg(feature = "full")]
    pub instantiate: Vec<String>,
    /// Conditions. A point or a kernel that fails one is left out.
    #[cfg(feature = "full")]
    pub r#where: Vec<String>,
    /// Conditions. A kernel that fails one is among the [`violations`](Kernels::violations).
    #[cfg(feature = "full")]
    pub require: Vec<String>,
    /// A file with an earlier answer as JSON, to compare with.
    #[cfg(feature = "full")]
    pub baseline: Option<std::path::PathBuf>,
}

/// Kernels by file, then GPU, then target, then point, then place in the file.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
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
    /// The caller's flags for nvcc, each once if all the probes have the same.
    pub flags: Vec<String>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

impl Kernels {
    /// Whether there is neither a failure nor a violation. Otherwise the command exits with 1.
    pub fn passes(&self) -> bool {
        self.failures.is_empty() && self.violations.is_empty()
    }
}

/// One kernel, compiled for one target at one point.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Kernel {
    /// Its name as C++ writes it; without the feature `full`, the function's bare name.
    pub kernel: String,
    /// A name of at most 40 characters that no other kernel of the answer has; without the feature
    /// `full`, the function's bare name.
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
    /// The bytes that its spill instructions store. A built file does not record them: then this
    /// is `u32::MAX`, and null in JSON. See [`known_spill_bytes`](Self::known_spill_bytes).
    #[cfg_attr(feature = "full", serde(serialize_with = "null_if_unknown"))]
    pub spill_bytes: u32,
    /// The bytes that they load, in the same way.
    #[cfg_attr(feature = "full", serde(serialize_with = "null_if_unknown"))]
    pub spill_load_bytes: u32,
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
    #[cfg_attr(feature = "full", serde(flatten))]
    pub launch: Occupancy,
}

pub(super) const UNKNOWN_SPILLS: u32 = u32::MAX;

pub(super) fn known(spill_bytes: u32) -> Option<u32> {
    if spill_bytes == UNKNOWN_SPILLS { None } else { Some(spill_bytes) }
}

#[cfg(feature = "full")]
fn null_if_unknown<S: serde::Serializer>(bytes: &u32, to: S) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&known(*bytes), to)
}

impl Kernel {
    /// The bytes that its spill instructions store, or `None` for a kernel of a built file.
    pub fn known_spill_bytes(&self) -> Option<u32> {
        known(self.spill_bytes)
    }

    #[cfg(feature = "full")]
    pub(super) fn violation(&self, message: String) -> Violation {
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
#[cfg_attr(feature = "full", derive(serde::Serialize))]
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

/// A kernel that fails a requirement, or is worse than in the baseline.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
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

/// One figure of one kernel that differs from the baseline.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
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
