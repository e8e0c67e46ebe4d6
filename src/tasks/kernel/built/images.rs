//! Which images of a built file are reported.

use crate::{
    Arch, Target, Variant,
    base::error::Result,
    binary::built::{
        file::{GpuFile, Module},
        image::Image,
    },
    kernel::targets::KernelTarget,
};
use std::{collections::BTreeSet, sync::Arc};

/// Which of a module's images are reported for a target.
#[derive(Clone, Copy)]
pub(super) enum ImageChoice {
    /// The one that a GPU's driver would take.
    AsDriver,
    /// Those for the arch's capability. A plain arch stands for its `a` and `f` targets too.
    OfCapability,
    /// Those for just this arch.
    Exact,
}

impl ImageChoice {
    pub(super) fn images<'a, 'b>(self, module: &'a Module<'b>, arch: Arch) -> Vec<&'a Image<'b>> {
        let offered: Vec<_> = module.images.iter().filter_map(Image::target).collect();
        let fits = |own: &Target| match self {
            Self::AsDriver => Target::chosen_for(&offered, arch.capability()) == Some(*own),
            Self::OfCapability if arch.variant() == Variant::Plain => {
                own.arch.capability().canonical() == arch.capability().canonical()
            }
            Self::OfCapability => own.arch == arch,
            Self::Exact => own.arch == arch && (!own.ptx || offered.iter().all(|other| other.ptx)),
        };
        let mut chosen: Vec<_> = offered.iter().copied().filter(fits).collect();
        if chosen.iter().any(|own| !own.ptx) {
            chosen.retain(|own| !own.ptx);
        }
        let image = |own: &Target| module.images.iter().find(|image| image.target() == Some(*own));
        chosen.iter().filter_map(image).collect()
    }
}

/// Those of `images` that have a kernel, or cannot be looked into.
pub(super) fn with_kernels<'a, 'b>(images: Vec<&'a Image<'b>>) -> Result<Vec<&'a Image<'b>>> {
    let mut kept = Vec::new();
    for image in images {
        if !image.is_readable() || !image.contents()?.kernels.is_empty() {
            kept.push(image);
        }
    }
    Ok(kept)
}

/// Each arch that the file has machine code for, or else PTX.
pub(super) fn own_targets(file: &GpuFile<'_>) -> Vec<Arc<KernelTarget>> {
    let with_code = file.modules.iter().filter(|module| !module.is_empty);
    let mut archs = BTreeSet::new();
    for module in with_code {
        let targets = || module.images.iter().filter_map(Image::target);
        let has_machine_code = targets().any(|target| !target.ptx);
        archs.extend(
            targets().filter(|target| target.ptx != has_machine_code).map(|target| target.arch),
        );
    }
    archs.into_iter().map(|arch| Arc::new(KernelTarget::fixed(arch, None))).collect()
}
