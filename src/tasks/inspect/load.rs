//! What the driver does with one module.

use super::gpus::Platform;
use crate::{
    Capability, Code, ImageKind, Target, Version,
    binary::built::{
        file::{GpuFile, Module},
        image::{Compression, Image},
    },
    model::arch::table,
};
use std::cell::OnceCell;

/// nvcc's manual gives this for `--compress-mode`, which brought zstd.
const FIRST_ZSTD_DRIVER: Version = Version::new(12, 4);
/// The release that brought `nvcc --concat`.
const FIRST_CONCAT_DRIVER: Version = Version::new(13, 4);

/// Of the parts of a link, the last in this order decides: the driver finds images for them all,
/// then compiles, and then links.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    Native,
    Jit,
    DriverTooOld,
    PtxTooNew,
    NoImage,
}

impl Outcome {
    /// The cause, if the module does not load.
    pub(super) fn code(self) -> Option<Code> {
        match self {
            Self::Native | Self::Jit => None,
            Self::PtxTooNew => Some(Code::PtxTooNew),
            Self::DriverTooOld => Some(Code::DriverTooOld),
            Self::NoImage => Some(Code::NoKernelImage),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Load {
    pub outcome: Outcome,
    /// The oldest driver that loads it, if any does.
    pub needs_driver: Option<Version>,
}

/// Loads the modules of one file on one GPU, on paper.
pub(super) struct Loader<'a> {
    file: &'a GpuFile<'a>,
    platform: &'a Platform,
    /// The oldest driver that knows the GPU and starts the file's CUDA runtime.
    oldest_driver: Option<Version>,
    linked_again: OnceCell<Load>,
}

/// A driver runs the machine code and the runtime of any release of its own major version.
fn first_of_major(release: Version) -> Version {
    Version::new(release.major, 0)
}

/// The release whose Tile compiler first knew that GPU.
fn first_tile_driver(gpu: Capability) -> Version {
    match gpu.major {
        8 => Version::new(13, 2),
        9 => Version::new(13, 3),
        _ => Version::new(13, 1),
    }
}

/// The release in `libcudart.so.12` or `cudart64_12.dll`.
fn runtime_release(library: &str) -> Option<Version> {
    let (_, rest) = library.split_once("cudart")?;
    let (_, number) = rest.split_once(".so.").or(rest.split_once("64_"))?;
    let major = number.get(..2)?.parse().ok()?;
    (10..30).contains(&major).then(|| Version::new(major, 0))
}

fn oldest_driver_for_runtime(file: &GpuFile<'_>) -> Option<Version> {
    let mut oldest = file.links.needed.iter().filter_map(|name| runtime_release(name)).max();
    if file.uses_runtime {
        // The runtime is at least as new as the nvcc that wrote any of the code.
        let release = file.release.max(file.images().filter_map(|it| it.language_release).max());
        oldest = oldest.max(release.map(first_of_major));
    }
    oldest
}

impl<'a> Loader<'a> {
    pub(super) fn new(file: &'a GpuFile<'a>, platform: &'a Platform) -> Self {
        let gpu = table::facts(platform.arch.capability()).and_then(|facts| facts.first_toolkit);
        let oldest_driver = gpu.max(oldest_driver_for_runtime(file));
        Self { file, platform, oldest_driver, linked_again: OnceCell::new() }
    }

    pub(super) fn load(&self, module: &Module<'_>) -> Load {
        let own = self.pick(module, self.file.release.map(first_of_major));
        if own.outcome == Outcome::NoImage && module.is_linked {
            return *self.linked_again.get_or_init(|| self.link_again());
        }
        own
    }

    /// The driver links the relocatable code itself, and needs every part of it. Its linker takes
    /// no machine code of a later release than its own.
    fn link_again(&self) -> Load {
        let mut linked = Load { outcome: Outcome::Native, needs_driver: None };
        for part in &self.file.relocatable {
            let load = self.pick(part, self.file.release);
            if load.outcome == Outcome::NoImage {
                return load;
            }
            linked.outcome = linked.outcome.max(load.outcome);
            linked.needs_driver = linked.needs_driver.max(load.needs_driver);
        }
        linked
    }

    fn is_older_than(&self, needed: Option<Version>) -> bool {
        self.platform.driver.is_some() && self.platform.driver < needed
    }

    fn best_of<'b>(&self, images: Vec<&'b Image<'b>>) -> Option<&'b Image<'b>> {
        let targets: Vec<_> = images.iter().filter_map(|image| image.target()).collect();
        let chosen = Target::chosen_for(&targets, self.platform.arch.capability())?;
        images.into_iter().find(|image| image.target() == Some(chosen))
    }

    /// The oldest driver that considers `image`. An older one passes over it.
    fn first_to_see(&self, image: &Image<'_>) -> Option<Version> {
        let is_for_another_gpu =
            |target: Target| !target.ptx && target.arch.capability() != Capability::ORIN;
        if image.is_concatenated() {
            Some(FIRST_CONCAT_DRIVER)
        } else if self.platform.arch.capability() == Capability::ORIN
            && image.target().is_some_and(is_for_another_gpu)
        {
            Some(Capability::FIRST_COMMON_ORIN_DRIVER)
        } else {
            None
        }
    }

    /// The driver picks an image by its target alone, and tries no other if it cannot use that one.
    /// `for_machine_code` is the oldest driver that takes this file's machine code.
    fn pick(&self, module: &Module<'_>, for_machine_code: Option<Version>) -> Load {
        let seen =
            module.images.iter().filter(|image| !self.is_older_than(self.first_to_see(image)));
        match self.best_of(seen.collect()).or_else(|| self.best_of(module.images.iter().collect()))
        {
            Some(image) => self.load_image(image, for_machine_code),
            None => Load { outcome: Outcome::NoImage, needs_driver: None },
        }
    }

    fn load_image(&self, image: &Image<'_>, for_machine_code: Option<Version>) -> Load {
        let mut to_compile = image.language_release;
        if image.kind == ImageKind::Tile {
            to_compile = to_compile.max(Some(first_tile_driver(self.platform.arch.capability())));
        }
        let mut to_read = self.oldest_driver.max(self.first_to_see(image));
        if to_compile.is_none() {
            to_read = to_read.max(for_machine_code);
        }
        if image.payload.compression == Compression::Zstd {
            to_read = to_read.max(Some(FIRST_ZSTD_DRIVER));
        }

        let outcome = if self.is_older_than(to_read) {
            Outcome::DriverTooOld
        } else if self.is_older_than(to_compile) {
            Outcome::PtxTooNew
        } else if to_compile.is_some() {
            Outcome::Jit
        } else {
            Outcome::Native
        };
        Load { outcome, needs_driver: to_read.max(to_compile) }
    }
}
