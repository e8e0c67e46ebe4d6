//! Whether a built program, library or wheel runs on a GPU.

mod gpus;
mod load;
pub(crate) mod report;
mod stats;

use crate::{
    ArchList, Code, Error, Event, ImageKind, Version, Warning,
    base::{error::Result, text::printable},
    binary::built::{
        file::{GpuFile, Module},
        walk::{self, Trail},
    },
    gpus::Query,
    host::{reporter::Progress, system::System},
    model::arch::table::{self, ARCHS},
};
use gpus::Platform;
use report::{FamilyCoverage, InspectedFile, Inspection, Runs, TargetImages};
use stats::LoadStats;
use std::{collections::BTreeMap, path::Path};

pub(crate) struct InspectOptions {
    /// GPUs that are named by their arch alone.
    pub archs: Option<ArchList>,
    /// The CUDA version of the driver, in place of the one that a machine or snapshot has.
    pub driver: Option<Version>,
    pub strict: bool,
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
    InspectedFile {
        path: path.to_owned(),
        modules: file.modules.len(),
        targets: targets(&file.modules),
        relocatable_targets: targets(&file.relocatable),
        data_modules: file.data_modules,
        unlisted_modules: file.unlisted_modules,
        release: file.release,
        needs: file.cuda_libraries.clone(),
    }
}

/// Every arch that a toolkit has had, under its present name.
fn known_archs() -> Vec<Platform> {
    let mut platforms = Vec::new();
    for facts in ARCHS.iter() {
        if facts.first_toolkit.is_some() && facts.capability == facts.capability.canonical() {
            platforms.push(Platform::of_arch(facts.capability.into()));
        }
    }
    platforms
}

fn coverage(stats: &LoadStats) -> Option<FamilyCoverage> {
    let arch = stats.platform.arch;
    let family = table::facts(arch.capability())?.family?;
    Some(FamilyCoverage { family: family.to_owned(), arch, runs: stats.runs() })
}

fn is_only_lto(module: &Module<'_>) -> bool {
    !module.images.is_empty() && module.images.iter().all(|image| image.kind == ImageKind::Lto)
}

fn warn_of_unjudged_images(system: &System, path: &str, file: &GpuFile<'_>) {
    let warn = |what: &str, fix| {
        let message = format!("{}: {what}", printable(path));
        system.warn(Warning::new(Code::ValueUnknown, message, fix));
    };
    if file.images().any(|image| matches!(image.kind, ImageKind::Unknown(_))) {
        warn("the verdicts leave out its images of an unknown kind", "try a newer cuprobe");
    }
    if file.modules.iter().any(is_only_lto) {
        warn(
            "modules of LTO code alone count as missing, since the driver cannot load them",
            "inspect what is linked from them",
        );
    }
}

/// Refuses a driver's own number, such as 550.54, by which every file would pass.
fn check_driver(version: Version) -> Result<()> {
    if (1..100).contains(&version.major) && version.minor < 100 {
        return Ok(());
    }
    Err(Error::new(Code::BadParam, format!("--driver {version} is not a CUDA version"))
        .with_fix("give what nvidia-smi shows as \"CUDA Version\", such as 12.4"))
}

fn warn_of_no_code(system: &System, path: &Path) {
    system.warn(Warning::new(
        Code::NoGpuCode,
        format!("{}: no GPU code was found", path.display()),
        "name the library that holds the kernels; unpack tar files and conda packages first",
    ));
}

pub(crate) fn inspect(
    system: &System,
    queries: &[Query<'_>],
    options: &InspectOptions,
    paths: &[&Path],
) -> Result<Inspection> {
    if paths.is_empty() {
        return Err(Error::new(Code::BadParam, "there is nothing to inspect")
            .with_fix("name a program, library, wheel or directory"));
    }
    if let Some(driver) = options.driver {
        check_driver(driver)?;
    }
    let mut platforms = gpus::platforms(system, queries, options.archs.as_ref())?;
    let has_gpus = !platforms.is_empty();
    if !has_gpus {
        platforms = known_archs();
    }
    let mut stats_by_gpu = Vec::new();
    for platform in platforms {
        let driver = options.driver.map(Version::release).or(platform.driver);
        let platform = Platform { driver, ..platform };
        if has_gpus {
            gpus::warn_if_driver_dropped_gpu(system, &platform);
        }
        stats_by_gpu.push(LoadStats::new(platform));
    }

    let mut files = Vec::new();
    let mut trail = Trail::default();
    let mut all_have_code = true;
    let reading = Progress::new(&system.reporter, "read", paths.len());
    for path in paths {
        system.tell(Event::Activity(&printable(&path.to_string_lossy())));
        let mut has_code = trail.has_seen(path);
        let walked = walk::walk(system, &mut trail, path, &mut |name, file| {
            system.tell(Event::Activity(&printable(name)));
            has_code |= file.modules.iter().any(|module| !module.is_empty);
            files.push(summary(name, file));
            warn_of_unjudged_images(system, name, file);
            for stats in &mut stats_by_gpu {
                let failing = stats.add(name, file);
                if has_gpus {
                    stats.name_kernels(&failing);
                }
            }
        });
        reading.after(walked)?;
        if !has_code {
            warn_of_no_code(system, path);
            all_have_code = false;
        }
    }

    let (mut verdicts, mut families) = (Vec::new(), Vec::new());
    if has_gpus {
        verdicts.extend(stats_by_gpu.into_iter().map(LoadStats::into_verdict));
    } else {
        families.extend(stats_by_gpu.iter().filter_map(coverage));
    }
    let has = |runs| verdicts.iter().any(|verdict| verdict.runs == runs);
    let is_doubtful = has(Runs::Partly) || !trail.skipped.is_empty() || !all_have_code;
    let ok = !(has(Runs::No) || (options.strict && is_doubtful));
    let warnings = system.take_warnings();
    Ok(Inspection { ok, files, verdicts, families, skipped: trail.skipped, warnings })
}
