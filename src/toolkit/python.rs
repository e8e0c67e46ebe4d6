//! Finds the package directories of the `python3` on `PATH`, where NVIDIA's wheels may be.

use crate::host::{
    env::absolute,
    files, platform,
    process::Command,
    scratch::{Purpose, Scratch},
    system::System,
};
use std::path::{Path, PathBuf};

pub(crate) fn interpreter(system: &System) -> Option<PathBuf> {
    system.env.which("python3").or_else(|| system.env.which("python"))
}

pub(super) fn site_packages(system: &System) -> Vec<PathBuf> {
    let Some(python) = interpreter(system) else { return Vec::new() };
    // Starting Python costs more than a cached answer, so only a shim such as pyenv's is asked.
    if files::is_script(&python) {
        return ask(system, &python).unwrap_or_default();
    }
    let real = files::real(&python);
    let versioned = Some(files::name(&real)).filter(|name| name.starts_with("python3."));
    let prefix_of = |program: &Path| {
        let dir = program.parent().unwrap_or(program);
        dir.parent()
            .filter(|_| dir.ends_with("bin") || dir.ends_with("Scripts"))
            .unwrap_or(dir)
            .to_owned()
    };
    let mut prefixes = vec![prefix_of(&python)];
    if !prefixes[0].join("pyvenv.cfg").exists() {
        let user = platform::home_dir(&system.env).map(|home| home.join(".local"));
        // Debian's pip installs under /usr/local.
        let shared = [prefix_of(&real).join("local"), prefix_of(&real)];
        prefixes = user.into_iter().chain(shared).collect();
    }
    let name = versioned.as_deref().unwrap_or("python3");
    let sites = prefixes.iter().flat_map(|prefix| platform::site_packages(prefix, name));
    system.env.paths("PYTHONPATH").into_iter().chain(sites).collect()
}

fn ask(system: &System, python: &Path) -> Option<Vec<PathBuf>> {
    let scratch = Scratch::new(system, Purpose::Run).ok()?;
    let output = Command::new(python, system.run_deadline)
        .args(["-B", "-c", "import sys; print(*sys.path, sep='\\n')"])
        // pyenv picks a version by directory, and the child runs in another.
        .var("PYENV_DIR", absolute("."))
        .run(system, &scratch)
        .ok()?;
    Some(output.stdout.lines().map(PathBuf::from).filter(|path| path.is_absolute()).collect())
}
