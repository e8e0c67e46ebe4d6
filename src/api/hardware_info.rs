//! The call that CUTLASS users know.

use crate::{Cuprobe, Error};

/// A device and its SM count, in the shape that CUTLASS's kernels take.
///
/// ```no_run
/// use cuprobe::KernelHardwareInfo;
///
/// let sm_count = KernelHardwareInfo::query_device_multiprocessor_count(0, "90a")?;
/// let info = KernelHardwareInfo { device_id: 0, sm_count };
/// # Ok::<(), cuprobe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelHardwareInfo {
    /// CUDA's ordinal.
    pub device_id: u32,
    /// The number of streaming multiprocessors.
    pub sm_count: u32,
}

impl KernelHardwareInfo {
    /// The SM count of a device, from a probe compiled for `arch`.
    ///
    /// It answers even if the device cannot run `arch`. [`Cuprobe::sm_count`] warns of that.
    /// As everywhere, `CUPROBE_GPU` or `CUPROBE_SNAPSHOT` takes the place of the real GPUs.
    ///
    /// # Errors
    ///
    /// `bad-arch` if `arch` is malformed, and those of [`Cuprobe::sm_count`].
    pub fn query_device_multiprocessor_count(device_id: u32, arch: &str) -> Result<u32, Error> {
        Ok(Cuprobe::new().device(device_id).arch(arch.parse()?).sm_count()?.sm_count)
    }
}
