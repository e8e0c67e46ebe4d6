//! The GPU code of one file, in the same form whatever the file's format.

use super::{
    cubin,
    fatbin::{self, Fatbin},
    image::{self, Compression, Image, ImageKind, Payload},
    links::Links,
    object_file, ptx_file,
    span::Span,
};
use crate::{Arch, Variant, Version, base::error::Result};
use std::collections::BTreeSet;

/// Images up to this size are unpacked and checked. Doing so for all would take seconds.
const SMALL_BYTES: u64 = 64 << 10;
/// So many of the modules in a file's data are looked into. cuFFT has 17,000, all small.
const MOST_EXAMINED_IN_DATA: usize = 256;

/// What the driver loads as a whole, by picking one of its images.
pub(crate) struct Module<'a> {
    pub images: Vec<Image<'a>>,
    /// Whether it is known to define nothing. nvcc's link step adds such a module to a program.
    pub is_empty: bool,
    /// Whether nvlink made it of the file's relocatable modules.
    pub is_linked: bool,
}

#[derive(Default)]
pub(crate) struct GpuFile<'a> {
    pub modules: Vec<Module<'a>>,
    /// The inputs of the linked modules, which the driver links again if no linked image fits.
    pub relocatable: Vec<Module<'a>>,
    /// How many of `modules` are in its ordinary data.
    pub data_modules: usize,
    /// The fatbins in its ordinary data that are not among `modules`.
    pub unlisted_modules: usize,
    /// Whether nvcc put the modules there, so that they go with a CUDA runtime of their release.
    pub uses_runtime: bool,
    /// The newest CUDA release that is named in the images that were looked into.
    pub release: Option<Version>,
    pub links: Links,
    /// Whether it is PTX and nothing else.
    pub is_ptx_file: bool,
}

impl<'a> Module<'a> {
    /// The image that is cheapest to look into.
    pub(crate) fn smallest_image(&self) -> Option<&Image<'a>> {
        let readable = self.images.iter().filter(|image| image.is_readable());
        readable.min_by_key(|image| image.payload.unpacked_bytes)
    }
}

impl<'a> GpuFile<'a> {
    /// The images of its modules, the relocatable ones too.
    pub(crate) fn images(&self) -> impl Iterator<Item = &Image<'a>> {
        self.modules.iter().chain(&self.relocatable).flat_map(|module| &module.images)
    }

    pub(super) fn of_ptx(whole: Span<'a>) -> Result<Self> {
        image::check_size(whole.len)?;
        let header = ptx_file::header(&whole.contents()?);
        let (version, arch) = header.map_err(|fault| whole.damaged(fault))?;
        let image = Image {
            language_release: Some(ptx_file::first_release(version)),
            ..bare(whole, ImageKind::Ptx, arch)
        };
        Ok(Self { is_ptx_file: true, ..Self::of_image(image)? })
    }

    pub(super) fn of_cubin(whole: Span<'a>) -> Result<Self> {
        image::check_size(whole.len)?;
        let arch = cubin::arch(&whole.contents()?).map_err(|fault| whole.damaged(fault))?;
        Self::of_image(bare(whole, ImageKind::Sass, arch))
    }

    fn of_image(image: Image<'a>) -> Result<Self> {
        let contents = image.contents()?;
        let module = Module { images: vec![image], is_empty: !contents.has_code, is_linked: false };
        Ok(Self { modules: vec![module], release: contents.release, ..Self::default() })
    }

    pub(super) fn of_fatbins(whole: Span<'a>) -> Result<Self> {
        let mut file = Self::default();
        file.modules = file.examine(fatbin::Reader::default().all(whole)?, &BTreeSet::new())?;
        file.find_release()?;
        Ok(file)
    }

    pub(super) fn of_object(whole: Span<'a>) -> Result<Self> {
        let mut object = object_file::read(whole)?;
        let mut file = Self {
            uses_runtime: !object.registered.is_empty() || !object.relocatable.is_empty(),
            links: object.links,
            ..Self::default()
        };
        let mut modules = file.examine(object.registered, &object.linked_places)?;
        let relocatable = file.examine(object.relocatable, &BTreeSet::new())?;
        if modules.iter().any(|module| module.is_linked) {
            file.relocatable = relocatable;
        } else {
            modules.extend(relocatable);
        }
        // Beside real modules, those in the data are extras that a library picks for some GPUs.
        if modules.iter().all(|module| module.is_empty) {
            file.data_modules = object.in_data.len();
            let rest = object.in_data.split_off(file.data_modules.min(MOST_EXAMINED_IN_DATA));
            modules.extend(file.examine(object.in_data, &BTreeSet::new())?);
            let unseen =
                |it: Fatbin<'a>| Module { images: it.images, is_empty: false, is_linked: false };
            modules.extend(rest.into_iter().map(unseen));
        } else {
            file.unlisted_modules = object.in_data.len();
        }
        file.modules = modules;
        file.find_release()?;
        Ok(file)
    }

    /// Makes modules of `fatbins`, and looks into their small images.
    fn examine(
        &mut self,
        fatbins: Vec<Fatbin<'a>>,
        linked: &BTreeSet<u64>,
    ) -> Result<Vec<Module<'a>>> {
        let mut modules = Vec::new();
        for Fatbin { span, mut images } in fatbins {
            let is_linked = linked.contains(&span.place);
            // With only PTX to link, nvlink leaves all the work to the driver.
            let mut is_empty = !(is_linked && images.is_empty());
            for image in &mut images {
                if image.is_readable() && image.payload.unpacked_bytes <= SMALL_BYTES {
                    let contents = image.contents()?;
                    self.release = self.release.max(contents.release);
                    is_empty &= !contents.has_code;
                    if contents.arch.is_some_and(|own| own.variant() == Variant::Specific) {
                        image.arch = image.arch.map(Arch::specific);
                    }
                } else {
                    is_empty = false;
                }
            }
            modules.push(Module { images, is_empty, is_linked });
        }
        Ok(modules)
    }

    /// Looks into the smallest cubin, if no small image named a release.
    fn find_release(&mut self) -> Result<()> {
        let cubins =
            self.images().filter(|image| image.kind == ImageKind::Sass && image.is_readable());
        let smallest = cubins.min_by_key(|image| image.payload.unpacked_bytes);
        if self.release.is_none()
            && let Some(smallest) = smallest
        {
            self.release = smallest.contents()?.release;
        }
        Ok(())
    }
}

/// A file that is one image and nothing else.
fn bare(whole: Span<'_>, kind: ImageKind, arch: Arch) -> Image<'_> {
    let payload =
        Payload { stored: whole, compression: Compression::None, unpacked_bytes: whole.len };
    Image { kind, arch: Some(arch), language_release: None, payload, part: None }
}
