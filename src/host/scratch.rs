//! Private temporary directories that outlive neither their owner nor its process.

use super::{
    files,
    platform::{self, Janitor},
    resource::Resource,
    system::{System, Trouble},
};
use crate::{
    Code, Error, Warning,
    base::{error::Result, shell},
};
use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

const PREFIX: &str = "cuprobe-scratch-";
pub(crate) const MAKE_ROOM: &str = if cfg!(windows) {
    "make room in the temporary directory, or set TEMP to another"
} else {
    "make room in the temporary directory, or set TMPDIR to another"
};
const STALE_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Compile,
    Run,
    /// Holding a member of an archive while it is read.
    Unpack,
}

pub(crate) struct Scratch {
    path: PathBuf,
    janitor: Janitor,
    trouble: Trouble,
}

/// nvcc puts paths in double quotes and hands them to a shell, where these keep their meaning.
pub(crate) fn shell_hazard(path: &Path) -> Option<char> {
    let hazard = |c: &char| "$`\"\n".contains(*c) || (*c == '\\' && !std::path::is_separator(*c));
    path.to_string_lossy().chars().find(hazard)
}

/// Says why `base` cannot serve `purpose`, short of trying to write there.
pub(crate) fn check_base(base: &Path, purpose: Purpose) -> io::Result<()> {
    let refuse = |fault: &str| Err(io::Error::other(fault));
    let real = base.canonicalize()?;
    let volume = platform::volume(&real)?;
    let (needed_mib, needed_inodes) = if purpose == Purpose::Compile { (16, 64) } else { (2, 4) };
    if volume.free_bytes.is_some_and(|free| free < needed_mib << 20) {
        return refuse(&format!("it has less than {needed_mib} MiB free"));
    }
    if volume.free_inodes.is_some_and(|free| free < needed_inodes) {
        return refuse(&format!("it has fewer than {needed_inodes} inodes free"));
    }
    if purpose == Purpose::Run && volume.noexec {
        return refuse("it is mounted noexec");
    }
    if purpose != Purpose::Compile {
        return Ok(());
    }
    // In `-I`, nvcc garbles these too.
    let garbled = || real.to_string_lossy().chars().find(|c| "'[".contains(*c));
    if let Some(hazard) = shell_hazard(&real).or_else(garbled) {
        return refuse(&format!("nvcc cannot take the {hazard:?} in its name"));
    }
    match real.to_str() {
        None => refuse("its name is not UTF-8"),
        Some(name) if name.contains(',') => {
            refuse("nvcc splits its temporary paths at the comma in its name")
        }
        Some(_) => Ok(()),
    }
}

impl Scratch {
    /// Makes a directory under the first temporary directory that can serve `purpose`.
    pub(crate) fn new(system: &System, purpose: Purpose) -> Result<Self> {
        let fix = || shell::set(platform::TEMP_VARIABLE, "/a/plain/directory/that/allows/programs");
        let bases = platform::temp_dirs(&system.env).into_iter();
        let mut faults = Vec::new();
        for base in bases.chain(std::iter::once_with(|| system.cache.usable_dir()).flatten()) {
            // The compilers print real paths.
            match check_base(&base, purpose).and_then(|()| Self::under(system, &files::real(&base)))
            {
                Ok(scratch) => {
                    if let Some(fault) = faults.first() {
                        let message = format!("cannot use {fault}; using {}", base.display());
                        system.warn(Warning::new(Code::TempDirUnusable, message, fix()));
                    }
                    return Ok(scratch);
                }
                Err(cause) => faults.push(format!("{}: {cause}", base.display())),
            }
        }
        Err(Error::new(Code::TempDirUnusable, "no temporary directory can be used")
            .with_evidence(faults.join("\n"))
            .with_fix(fix()))
    }

    pub(crate) fn under(system: &System, base: &Path) -> io::Result<Self> {
        let make = |path: &Path| {
            // The janitor comes first, so that there is no moment when a kill leaves the directory.
            let janitor = Janitor::start(&system.env, path);
            platform::create_private_dir(path)?;
            Ok(Self { path: path.to_owned(), janitor, trouble: system.trouble.clone() })
        };
        let mut names = tempfile::Builder::new();
        names.prefix(PREFIX).rand_bytes(12).disable_cleanup(true);
        Ok(names.make_in(base, make)?.into_file())
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn janitor(&self) -> &Janitor {
        &self.janitor
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path.join(name);
        fs::write(&path, contents).map_err(|cause| self.unusable(&cause))?;
        Ok(path)
    }

    pub(crate) fn write_program(&self, name: &str, contents: &[u8]) -> Result<PathBuf> {
        let path = self.write(&format!("{name}{}", std::env::consts::EXE_SUFFIX), contents)?;
        platform::make_executable(&path).map_err(|cause| self.unusable(&cause))?;
        Ok(path)
    }

    pub(crate) fn unusable(&self, cause: &io::Error) -> Error {
        if let Some(resource) = Resource::lacked_by(cause) {
            let seen = format!("{}: {cause}", self.path.display());
            return self.trouble.note(resource.error().with_evidence(seen));
        }
        let base = self.path.parent().unwrap_or(&self.path).display();
        Error::new(Code::TempDirUnusable, format!("cannot use {base}: {cause}")).with_fix(MAKE_ROOM)
    }

    /// Removes neighbours whose janitor died with them, as in a power cut.
    pub(crate) fn sweep_stale_siblings(&self) {
        for path in self.path.parent().map(|base| files::list(base, PREFIX)).unwrap_or_default() {
            let Ok(meta) = fs::symlink_metadata(&path) else { continue };
            if meta.is_dir() && platform::is_private(&meta) && files::age(&meta) > STALE_AFTER {
                let _ = fs::remove_dir_all(path);
            }
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A child that was just killed may still finish creating a file.
        for _ in 0..5 {
            match fs::remove_dir_all(&self.path) {
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {
                    std::thread::sleep(Duration::from_millis(20));
                }
                Err(error) if platform::is_out_of_descriptors(&error) => {
                    return self.janitor.clean_up_now();
                }
                _ => return,
            }
        }
    }
}
