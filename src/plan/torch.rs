//! `TORCH_CUDA_ARCH_LIST`, as PyTorch's `torch.utils.cpp_extension` reads it.
//!
//! Each release takes other entries. They are read from the text of the installed one, since
//! importing it takes seconds.

use crate::{
    Arch, Code, Error, Target, Variant, Warning,
    base::{
        error::Result,
        text::{join, quote},
    },
    host::{files, system::System},
    toolkit::python,
};
use std::path::Path;

const BUILDER: &str = "utils/cpp_extension.py";

/// The release that stands in where none is installed.
const NEWEST: &str = "2.16";
const NEWEST_ARCHS: &str = "3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0 9.0a \
    10.0 10.0a 10.3 10.3a 10.7 10.7a 11.0 11.0a 12.0 12.0a 12.1 12.1a";
const NEWEST_NAMES: [(&str, &str); 15] = [
    ("kepler+tesla", "3.7"),
    ("kepler", "3.5+PTX"),
    ("maxwell+tegra", "5.3"),
    ("maxwell", "5.0;5.2+PTX"),
    ("pascal", "6.0;6.1+PTX"),
    ("volta+tegra", "7.2"),
    ("volta", "7.0+PTX"),
    ("turing", "7.5+PTX"),
    ("ampere+tegra", "8.7"),
    ("ampere", "8.0;8.6+PTX"),
    ("ada", "8.9+PTX"),
    ("hopper", "9.0+PTX"),
    ("blackwell+tegra", "11.0"),
    ("blackwell", "10.0;10.3;12.0;12.1+PTX"),
    ("rubin", "10.7+PTX"),
];

/// What one release of PyTorch takes.
pub(super) struct Torch {
    /// Such as `PyTorch 2.5.1`.
    label: String,
    archs: Vec<String>,
    /// What it builds for each name. A name comes before any other that it starts with.
    names: Vec<(String, String)>,
}

/// The strings in the first Python list after `start`.
fn strings_after<'a>(source: &'a str, start: &str) -> Option<Vec<&'a str>> {
    let list = source.split_once(start)?.1.split_once('[')?.1.split_once(']')?.0;
    let lines = list.lines().map(|line| line.split('#').next().unwrap_or_default());
    Some(lines.flat_map(|line| line.split(['\'', '"']).skip(1).step_by(2)).collect())
}

impl Torch {
    fn newest() -> Self {
        Self {
            label: format!("PyTorch {NEWEST}"),
            archs: NEWEST_ARCHS.split(' ').map(String::from).collect(),
            names: NEWEST_NAMES.map(|(name, list)| (name.into(), list.into())).into(),
        }
    }

    fn read(package: &Path) -> Option<Self> {
        let source = files::head(&package.join(BUILDER), 1 << 22)?;
        let archs = strings_after(&source, "supported_arches =")?;
        let names = strings_after(&source, "named_arches =")?;
        let about = files::head(&package.join("version.py"), 1 << 12).unwrap_or_default();
        let line = about.lines().find(|line| line.starts_with("__version__")).unwrap_or_default();
        let label = match line.split(['\'', '"']).nth(1) {
            Some(version) => format!("PyTorch {version}"),
            None => "PyTorch".into(),
        };
        let is_sound = !archs.is_empty() && archs.iter().all(|arch| arch.parse::<Arch>().is_ok());
        is_sound.then(|| Self {
            label,
            archs: archs.into_iter().map(String::from).collect(),
            names: names.chunks_exact(2).map(|it| (it[0].to_lowercase(), it[1].into())).collect(),
        })
    }

    /// The release whose `torch` package is this directory.
    pub(super) fn in_dir(package: &Path, warnings: &mut Vec<Warning>) -> Self {
        Self::read(package).unwrap_or_else(|| {
            let message = format!(
                "{} does not say which targets it takes, so those of PyTorch {NEWEST} stand in",
                quote(package.join(BUILDER))
            );
            let fix = "if PyTorch refuses the list, name other targets";
            warnings.push(Warning::new(Code::ValueUnknown, message, fix));
            Self::newest()
        })
    }

    /// The release that the `python3` on `PATH` has, or else the newest that cuprobe knows.
    pub(super) fn installed(system: Option<&System>, warnings: &mut Vec<Warning>) -> Self {
        let sites = system.map(python::site_packages).unwrap_or_default();
        let mut packages = sites.iter().map(|site| site.join("torch"));
        match packages.find(|package| package.join(BUILDER).is_file()) {
            Some(package) => Self::in_dir(&package, warnings),
            None => Self::newest(),
        }
    }

    fn takes(&self, arch: Arch) -> bool {
        self.archs.contains(&entry(arch))
    }

    /// The targets that it takes. Fails if they would not do all that `targets` do. With a toolkit,
    /// `targets` have the only names that its nvcc takes.
    pub(super) fn accepted(
        &self,
        targets: &[Target],
        has_toolkit: bool,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Target>> {
        let (mut kept, mut refused) = (Vec::new(), Vec::new());
        for &target in targets {
            match target.arch.renamed().filter(|name| self.takes(*name)) {
                _ if self.takes(target.arch) => kept.push(target),
                Some(arch) if !has_toolkit => kept.push(Target { arch, ..target }),
                _ => refused.push(target),
            }
        }
        kept.sort();
        kept.dedup();
        for target in refused {
            warnings.push(self.leave_out(target, &kept)?);
        }
        Ok(kept)
    }

    /// Fails unless one of `kept` does for the GPUs of `target` what that would.
    fn leave_out(&self, target: Target, kept: &[Target]) -> Result<Warning> {
        let message = format!("{} does not take {}", self.label, entry(target.arch));
        if let Some(other) = Target::chosen_for(kept, target.arch.capability())
            && target.arch.variant() == Variant::Plain
            && (other.ptx || !target.ptx)
        {
            let message = format!("{message}, so those GPUs get {other}");
            return Ok(Warning::new(Code::ArchUnsupported, message, "leave it out of the targets"));
        }
        let fix = match target.arch.renamed().filter(|name| self.takes(*name)) {
            Some(name) => format!("it calls those GPUs {}, so use a toolkit that has {name}", entry(name)),
            None => "name a target that it takes, or give the extension's nvcc the flags of `cuprobe emit --format nvcc`".into(),
        };
        Err(Error::new(Code::ArchUnsupported, message).with_fix(fix))
    }
}

/// The list with PyTorch's numbers in place of its names.
pub(super) fn without_names(system: &System, list: &str) -> String {
    let mut list = list.to_lowercase();
    // Finding the installed release may start Python.
    if list.split([' ', ';']).any(|entry| entry.starts_with(char::is_alphabetic)) {
        let mut warnings = Vec::new();
        let installed = Torch::installed(Some(system), &mut warnings);
        system.warn_all(warnings);
        for (name, numbers) in [installed.names, Torch::newest().names].concat() {
            list = list.replace(&name, &numbers);
        }
    }
    list.replace("+PTX+ptx", "+PTX")
}

fn entry(arch: Arch) -> String {
    format!("{}{}", arch.capability(), arch.suffix())
}

/// PyTorch cannot ask for PTX alone, so such a target gets its machine code too.
pub(crate) fn list(targets: &[Target]) -> String {
    let with_ptx = |same: &[Target]| {
        let ptx = if same.iter().any(|target| target.ptx) { "+PTX" } else { "" };
        entry(same[0].arch) + ptx
    };
    join(targets.chunk_by(|a, b| a.arch == b.arch).map(with_ptx), ";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_not_given_a_name_that_the_toolkit_lacks() {
        let thor = [Target::machine_code("101".parse().unwrap())];
        let accepted = |has_toolkit| Torch::newest().accepted(&thor, has_toolkit, &mut Vec::new());
        assert_eq!(list(&accepted(false).unwrap()), "11.0");
        assert!(accepted(true).unwrap_err().to_string().contains("a toolkit that has sm_110"));
    }
}
