//! Decides what to compile for.

use super::torch;
use crate::{
    Arch, ArchList, Code, Device, Error, Target, Variant, Warning, base::error::Result,
    gpus::recording::Recording, host::system::System, toolkit::nvcc::Nvcc,
};

/// Other tools' variables, which give way to a named GPU.
pub(crate) const FOREIGN_VARIABLES: [&str; 3] =
    ["CUDA_COMPUTE_CAP", "CUDAARCHS", "TORCH_CUDA_ARCH_LIST"];

/// What the options and the environment say about targets.
pub(crate) struct Wanted {
    /// A list, and the option or variable that gave it.
    pub list: Option<(ArchList, &'static str)>,
    pub recording: Option<Recording>,
}

/// Such a value tells CMake to pass no targets at all.
fn is_false_to_cmake(value: &str) -> bool {
    let value = value.trim().to_uppercase();
    ["0", "OFF", "NO", "FALSE", "N", "IGNORE"].contains(&&*value) || value.ends_with("NOTFOUND")
}

/// The list in the first variable that is set, with that variable's name.
fn from_variables(
    system: &System,
    has_recording: bool,
) -> Result<Option<(ArchList, &'static str)>> {
    let foreign: &[&str] = if has_recording { &[] } else { &FOREIGN_VARIABLES };
    for &name in ["CUPROBE_ARCH"].iter().chain(foreign) {
        let Some(text) = system.env.text(name) else { continue };
        let list = match name {
            "CUDAARCHS" if is_false_to_cmake(&text) => continue,
            "CUDAARCHS" => ArchList::parse(&text, true),
            "TORCH_CUDA_ARCH_LIST" => ArchList::parse(&torch::without_names(system, &text), false),
            _ => ArchList::parse(&text, false),
        };
        return Ok(Some((list.map_err(|error| error.about(name))?, name)));
    }
    Ok(None)
}

impl Wanted {
    pub(crate) fn new(
        system: &System,
        by_option: Option<ArchList>,
        recording: Option<Recording>,
    ) -> Result<Self> {
        let list = match by_option {
            Some(list) => Some((list, "--arch")),
            None => from_variables(system, recording.is_some())?,
        };
        Ok(Self { list, recording })
    }

    /// Whether the targets follow from GPUs, recorded or real.
    pub(crate) fn needs_devices(&self) -> bool {
        self.list.as_ref().is_none_or(|(list, _)| list.needs_devices())
    }

    pub(crate) fn origin(&self) -> &'static str {
        match (&self.list, &self.recording) {
            (Some((_, origin)), _) => origin,
            (None, Some(Recording::Gpu(_))) => "the catalog",
            (None, Some(Recording::Snapshot(_))) => "the snapshot",
            (None, None) => "the GPUs",
        }
    }

    /// The targets, as far as the toolkit's list of them shapes that. [`check`] comes after.
    pub(crate) fn targets(
        &self,
        system: &System,
        offered: &[Arch],
        devices: &[Device],
    ) -> Result<Vec<Target>> {
        let mut native = Vec::new();
        if self.needs_devices() {
            for device in devices {
                native.push(for_device(system, offered, device)?);
            }
        }
        native.sort();
        native.dedup();
        match &self.list {
            // That variable describes a GPU, where the other lists spell out targets.
            Some((list, "CUDA_COMPUTE_CAP")) => {
                Ok(made_specific(list.expand(offered, &native), offered))
            }
            Some((list, _)) => Ok(list.expand(offered, &native)),
            None => Ok(native),
        }
    }
}

/// `targets` with the `a` target in place of each plain one that is machine code.
pub(super) fn made_specific(mut targets: Vec<Target>, offered: &[Arch]) -> Vec<Target> {
    for target in targets.iter_mut().filter(|target| !target.ptx) {
        target.arch = target.arch.specific_among(offered);
    }
    targets.sort();
    targets.dedup();
    targets
}

/// A GPU's own target or, if the toolkit is older than the GPU, the newest PTX that it can run.
/// From sm_90 on that is the `a` target, without which many kernels are empty stubs.
fn for_device(system: &System, offered: &[Arch], device: &Device) -> Result<Target> {
    let own = device.arch.ok_or_else(|| {
        Error::new(Code::ValueUnknown, format!("the architecture of {} is unknown", device.label()))
            .with_fix("name the targets with --arch or CUPROBE_ARCH")
    })?;
    if offered.contains(&own) || own.renamed().is_some_and(|name| offered.contains(&name)) {
        return Ok(Target::machine_code(own.specific_among(offered)));
    }
    let plain = offered.iter().filter(|arch| arch.variant() == Variant::Plain);
    let mut as_ptx = plain.map(|&arch| Target { arch, ptx: true });
    let Some(ptx) = as_ptx.rfind(|ptx| ptx.runs_on(own.capability())) else {
        return Ok(Target::machine_code(own.specific_among(offered)));
    };
    let message = format!(
        "the toolkit is older than {}, which gets {ptx} to compile at start-up",
        device.label()
    );
    system.warn(Warning::new(
        Code::ArchUnsupported,
        message,
        format!("use a toolkit that has {own}"),
    ));
    Ok(ptx)
}

/// The targets under the names that this toolkit has for them, or why it lacks one.
pub(crate) fn check(nvcc: &Nvcc, targets: &[Target]) -> Result<Vec<Target>> {
    let rename = |target: &Target| Ok(Target { arch: nvcc.resolve(target.arch)?, ..*target });
    let mut named = targets.iter().map(rename).collect::<Result<Vec<_>>>()?;
    named.sort();
    named.dedup();
    Ok(named)
}

/// Fails if one call of nvcc cannot build all of `targets`.
pub(crate) fn check_together(targets: &[Target]) -> Result<()> {
    for family in targets.iter().filter(|one| !one.ptx && one.arch.variant() == Variant::Family) {
        let plain = Target::machine_code(family.arch.capability().into());
        if targets.contains(&plain) {
            let message =
                format!("nvcc cannot build both {plain} and {family}, which are for the same GPUs");
            let fix = format!("keep {family}, which has all the instructions of {plain}");
            return Err(Error::new(Code::BadArch, message).with_fix(fix));
        }
    }
    Ok(())
}
