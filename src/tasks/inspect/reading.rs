//! Reads an input's files on all cores, and keeps of each only what the verdicts need.

use super::{
    gpus::Platform,
    names,
    report::{InspectedFile, TargetImages},
    stats::LoadStats,
};
use crate::{
    Code, Event, ImageKind, Target, Warning,
    base::{error::Result, text::printable},
    binary::built::{
        file::{GpuFile, Module},
        image::Image,
        links::Links,
        walk::{self, Found, Members, Notes, input::Input},
    },
    host::{parallel::Pool, system::System},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

/// The modules that are built for the same targets: how many have code, and how each GPU loads them.
pub(super) type ModulesByTargets = BTreeMap<BTreeSet<Target>, (usize, Vec<LoadStats>)>;

/// A built file, with or without GPU code.
pub(super) struct ReadFile {
    pub path: String,
    /// The static archive that it is an object of, or else `path`.
    pub library: String,
    pub links: Links,
    /// `None` if it has no module.
    pub summary: Option<InspectedFile>,
    pub modules: ModulesByTargets,
    pub warnings: Vec<Warning>,
}

pub(super) struct Reader<'a> {
    pub system: &'a System,
    pub platforms: &'a [Platform],
    /// Whether the kernels that do not load are to be named, which takes unpacking.
    pub names_kernels: bool,
    /// Whether NVIDIA's libraries are read when a file loads them.
    pub follows_nvidia: bool,
}

fn targets(modules: &[Module<'_>]) -> Vec<TargetImages> {
    let mut totals = BTreeMap::new();
    for image in modules.iter().flat_map(|module| &module.images) {
        let (arch, kind) = (image.arch, image.kind);
        let none = TargetImages { arch, kind, images: 0, bytes: 0, unpacked_bytes: 0 };
        let total = totals.entry((kind, arch)).or_insert(none);
        total.images += 1;
        total.bytes += image.stored_bytes();
        total.unpacked_bytes += image.unpacked_bytes();
    }
    totals.into_values().collect()
}

fn summary(path: &str, file: &GpuFile<'_>) -> InspectedFile {
    let needed = file.links.needed.iter().cloned();
    InspectedFile {
        path: path.to_owned(),
        modules: file.modules.len(),
        targets: targets(&file.modules),
        relocatable_targets: targets(&file.relocatable),
        data_modules: file.data_modules,
        unlisted_modules: file.unlisted_modules,
        release: file.release,
        needs: needed.filter(|name| names::is_nvidia(name) || names::is_driver(name)).collect(),
    }
}

fn is_only_lto(module: &Module<'_>) -> bool {
    !module.images.is_empty() && module.images.iter().all(|image| image.kind == ImageKind::Lto)
}

fn unjudged_images(path: &str, file: &GpuFile<'_>) -> Vec<Warning> {
    let warning = |what: &str, fix| {
        Warning::new(Code::ValueUnknown, format!("{}: {what}", printable(path)), fix)
    };
    let has_unknown = file.images().any(|image| matches!(image.kind, ImageKind::Unknown(_)));
    let unknown = has_unknown.then(|| {
        warning("the verdicts leave out its images of an unknown kind", "try a newer cuprobe")
    });
    let lto = file.modules.iter().any(is_only_lto).then(|| {
        let what = "modules of LTO code alone count as missing, since the driver cannot load them";
        warning(what, "inspect what is linked from them")
    });
    unknown.into_iter().chain(lto).collect()
}

impl Reader<'_> {
    fn condense(&self, Found { path, library }: Found<'_>, file: &GpuFile<'_>) -> ReadFile {
        let mut groups = BTreeMap::<BTreeSet<_>, Vec<_>>::new();
        for module in &file.modules {
            groups
                .entry(module.images.iter().filter_map(Image::target).collect())
                .or_default()
                .push(module);
        }
        let names_kernels = self.names_kernels && !names::is_nvidia(library);
        // Naming kernels is worth unpacking only so many images of a file.
        let mut images_for_names = vec![if names_kernels { 8 } else { 0 }; self.platforms.len()];
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(_, modules)| std::cmp::Reverse(modules.len()));
        let load = |(targets, modules): (_, Vec<&Module<'_>>)| {
            let each = self.platforms.iter().zip(&mut images_for_names);
            let stats = each.map(|(platform, room)| LoadStats::of(platform, file, &modules, room));
            (targets, (modules.iter().filter(|module| !module.is_empty).count(), stats.collect()))
        };
        ReadFile {
            path: path.to_owned(),
            library: library.to_owned(),
            links: file.links.clone(),
            summary: (!file.modules.is_empty()).then(|| summary(path, file)),
            modules: groups.into_iter().map(load).collect(),
            warnings: if names::is_nvidia(library) {
                Vec::new()
            } else {
                unjudged_images(path, file)
            },
        }
    }

    /// Adds what `paths` hold to `files`, and what was not read to `notes`.
    pub(super) fn read(
        &self,
        input: &Input,
        (paths, members): (&[PathBuf], Members<'_>),
        files: &mut Vec<ReadFile>,
        notes: &mut Notes,
    ) -> Result<()> {
        let read = |path: &PathBuf| {
            let mut own = Vec::new();
            let notes = walk::read(self.system, input, path, members, &mut |found, file| {
                let has_links = !file.links.needed.is_empty() || found.path == found.library;
                if !file.modules.is_empty() {
                    self.system.tell(Event::Activity(&printable(found.path)));
                }
                own.extend(
                    (has_links || !file.modules.is_empty()).then(|| self.condense(found, file)),
                );
            });
            Ok((own, notes?))
        };
        for (own, own_notes) in Pool::new(self.system).try_map(paths, read)? {
            files.extend(own);
            notes.skipped.extend(own_notes.skipped);
            notes.passed_over.extend(own_notes.passed_over);
        }
        Ok(())
    }
}
