//! Whether a built program, library or package runs on a GPU.
//!
//! `reading` condenses each file, and `follow` adds what those load. `load` knows what the driver
//! does with one module, `library` which modules must load, and `verdict` which libraries must.

mod follow;
pub(crate) mod gpus;
mod library;
mod load;
pub(crate) mod names;
mod reading;
pub(crate) mod report;
mod stats;
pub(crate) mod survey;
mod verdict;

use crate::{
    ArchList, Code, Error, Event, Version, Warning,
    base::{error::Result, text::printable},
    binary::built::walk::{
        Members, file_name,
        input::{Input, Trail},
    },
    gpus::Query,
    host::{files, reporter::Progress, system::System},
    model::arch::table::{self, ARCHS},
};
use gpus::Platform;
use library::{Demands, Library};
use reading::{ReadFile, Reader};
use report::{FamilyCoverage, Inspection, MissingLibrary, Verdict};
use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
};
use verdict::Findings;

pub(crate) struct InspectOptions {
    /// GPUs that are named by their arch alone.
    pub archs: Option<ArchList>,
    /// The CUDA version of the driver, in place of the one that a machine or snapshot has.
    pub driver: Option<Version>,
    pub strict: bool,
    pub requires_native: bool,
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

fn coverage(Verdict { arch, ok, runs, .. }: Verdict) -> Option<FamilyCoverage> {
    let family = table::facts(arch.capability())?.family?;
    Some(FamilyCoverage { family: family.to_owned(), arch, ok, runs })
}

/// Refuses a driver's own number, such as 550.54, by which every file would pass.
pub(crate) fn check_driver(version: Version) -> Result<()> {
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
        "name the library that holds the kernels",
    ));
}

/// A toolkit keeps stand-ins for the driver where only a linker, or a user who means to, finds them.
fn is_driver_copy(input: &Input, file: &ReadFile) -> bool {
    let is_aside = file.path.split(['/', '\\', '!']).any(|dir| dir == "stubs" || dir == "compat");
    let is_named =
        Path::new(&file.path) == input.path || files::is_of_system(Path::new(&file.path));
    let has_driver_name = file.links.soname.as_deref().is_some_and(names::is_driver)
        || (file.library == file.path && names::is_driver(&file.path));
    (file.links.acts_as_driver || has_driver_name) && !is_aside && !is_named
}

/// What `files` need, and neither they nor any machine has. `present` are further names.
fn missing_libraries(files: &[ReadFile], present: &HashSet<String>) -> Vec<MissingLibrary> {
    let (offered, mut missing) = (follow::offered(files), BTreeMap::<_, Vec<_>>::new());
    for file in files.iter().filter(|file| !names::is_nvidia(&file.path)) {
        for name in &file.links.needed {
            let lower = file_name(name).to_lowercase();
            let is_of_machine = names::is_of_system(name) || names::is_driver(name);
            if !is_of_machine && !offered.contains(&lower) && !present.contains(&lower) {
                missing.entry(name.clone()).or_default().push(file.path.clone());
            }
        }
    }
    missing.into_iter().map(|(name, needed_by)| MissingLibrary { name, needed_by }).collect()
}

/// Also gives the libraries that are missing, and whether each path has GPU code.
fn find(reader: &Reader<'_>, paths: &[&Path]) -> Result<(Findings, Vec<MissingLibrary>, bool)> {
    let (system, mut trail) = (reader.system, Trail::default());
    let inputs = paths.iter().map(|path| Input::new(system, &mut trail, path));
    let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
    let mut seen = inputs.iter().flat_map(|input| &input.files).map(|it| files::real(it)).collect();
    let (mut findings, mut present, mut all_have_code) =
        (Findings::default(), HashSet::new(), true);
    let reading = Progress::new(&system.reporter, "read", paths.len());
    for (input, path) in inputs.iter_mut().zip(paths) {
        let named = path.to_string_lossy();
        system.tell(Event::Activity(&printable(&named)));
        let (mut found, mut notes) = (Vec::new(), std::mem::take(&mut input.notes));
        reading.after(reader.read(
            input,
            (&input.files, Members::AsNamed),
            &mut found,
            &mut notes,
        ))?;
        match input.member {
            Some(_) => follow::in_archive(reader, input, &mut found, &mut notes)?,
            None => follow::on_disk(reader, input, &mut seen, &mut found, &mut notes)?,
        }
        let libraries = Library::all_of(&named, &found);
        if libraries.is_empty() && !input.is_repeated {
            warn_of_no_code(system, path);
            all_have_code = false;
        }
        for (path, error) in notes.skipped {
            system.warn(error.to_warning("it is left out"));
            findings.skipped.push(path);
        }
        system.warn_all(found.iter_mut().flat_map(|file| file.warnings.drain(..)));
        present.extend(notes.passed_over.iter().map(|name| name.to_lowercase()));
        let copies = found.iter().filter(|file| is_driver_copy(input, file));
        findings.driver_copies.extend(copies.map(|file| file.path.clone()));
        findings.libraries.extend(libraries);
        findings.files.extend(found);
    }
    let missing = missing_libraries(&findings.files, &present);
    Ok((findings, missing, all_have_code))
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
    for platform in &mut platforms {
        platform.driver = options.driver.map(Version::release).or(platform.driver);
        if has_gpus {
            gpus::warn_if_driver_dropped_gpu(system, platform);
        }
    }

    let reader =
        Reader { system, platforms: &platforms, names_kernels: has_gpus, follows_nvidia: true };
    let (findings, missing_libraries, all_have_code) = find(&reader, paths)?;
    let demands = Demands { strict: options.strict, requires_native: options.requires_native };
    let all = platforms.iter().enumerate().map(|(at, it)| findings.verdict(at, it, demands));
    let (verdicts, families): (Vec<_>, _) = match has_gpus {
        true => (all.collect(), Vec::new()),
        false => (Vec::new(), all.filter_map(coverage).collect()),
    };
    let ok = verdicts.iter().all(|verdict| verdict.ok)
        && findings.fault().is_none()
        && (all_have_code || !options.strict);
    let Findings { files, skipped, driver_copies, .. } = findings;
    Ok(Inspection {
        ok,
        files: files.into_iter().filter_map(|file| file.summary).collect(),
        verdicts,
        families,
        skipped,
        driver_copies,
        missing_libraries,
        warnings: system.take_warnings(),
    })
}
