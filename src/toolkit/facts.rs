//! What a toolkit says about itself in `nvcc --dryrun` and `nvcc --help`.

use crate::{Arch, Version, host::platform};
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Facts {
    pub version: Version,
    /// The directory of the real nvcc, behind any wrapper.
    pub bin: PathBuf,
    /// Where nvcc looks for its stages and the host compiler.
    pub search_path: Option<String>,
    pub include_dirs: Vec<PathBuf>,
    pub library_dirs: Vec<PathBuf>,
    pub libdevice_dir: Option<PathBuf>,
    pub host_compiler: String,
    pub host_linker: String,
    pub targets: Vec<Arch>,
}

crate::base::json::from_object!(
    Facts,
    or_none {
        version,
        bin,
        search_path,
        include_dirs,
        library_dirs,
        libdevice_dir,
        host_compiler,
        host_linker,
        targets
    }
);

fn steps(dryrun: &str) -> impl DoubleEndedIterator<Item = &str> {
    dryrun.lines().filter_map(|line| line.strip_prefix("#$ "))
}

/// The value of a `-DNAME=value` in the commands.
pub(crate) fn defined<'a>(dryrun: &'a str, name: &str) -> Option<&'a str> {
    dryrun.split(&format!(" -D{name}=")).nth(1)?.split_whitespace().next()
}

impl Facts {
    pub(super) fn to_json(&self) -> Vec<u8> {
        let Self { version, search_path, host_compiler, host_linker, targets, .. } = self;
        // These paths were read from text, so they are UTF-8.
        let Self { bin, include_dirs, library_dirs, libdevice_dir, .. } = self;
        let object = serde_json::json!({
            "version": version, "bin": bin, "search_path": search_path, "targets": targets,
            "include_dirs": include_dirs, "library_dirs": library_dirs, "libdevice_dir": libdevice_dir,
            "host_compiler": host_compiler, "host_linker": host_linker,
        });
        object.to_string().into()
    }

    /// Reads the plan for compiling and linking one file. `targets` is left empty.
    pub(super) fn from_dryrun(dryrun: &str) -> Option<Self> {
        let setting = |name: &str| {
            steps(dryrun).rev().find_map(|step| step.strip_prefix(name)?.strip_prefix('='))
        };
        // nvcc wraps each directory in double quotes and escapes nothing.
        let dirs = |name: &str, flag: &str| -> Vec<PathBuf> {
            let list = setting(name).unwrap_or_default();
            let words: Vec<_> = if list.contains('"') {
                list.split('"').collect()
            } else {
                list.split_whitespace().collect()
            };
            words.iter().filter_map(|word| Some(word.strip_prefix(flag)?.into())).collect()
        };
        let program = |step: &str| match step.strip_prefix('"') {
            Some(quoted) => {
                let (dir, rest) = quoted.split_once('"')?;
                Some(format!("{dir}{}", rest.split(' ').next()?))
            }
            None => Some(step.split(' ').next()?.to_owned()),
        };
        let part = |name: &str| defined(dryrun, &format!("__CUDACC_VER_{name}__"))?.parse().ok();
        Some(Self {
            version: Version { major: part("MAJOR")?, minor: part("MINOR")?, patch: part("BUILD") },
            bin: setting("_HERE_")?.into(),
            search_path: setting("PATH").map(str::to_owned),
            include_dirs: dirs("INCLUDES", "-I"),
            library_dirs: dirs("LIBRARIES", platform::LIBRARY_DIR_FLAG),
            libdevice_dir: setting("NVVMIR_LIBRARY_DIR").map(PathBuf::from),
            host_compiler: program(steps(dryrun).find(|step| step.contains(" -D__CUDACC__"))?)?,
            host_linker: program(steps(dryrun).next_back()?)?,
            targets: Vec::new(),
        })
    }
}

/// The targets among the allowed values in `--help`; `--list-gpu-code` omits `a` and `f` ones.
pub(super) fn targets_from_help(help: &str) -> Vec<Arch> {
    let quoted = help.split("'sm_").skip(1).filter_map(|rest| rest.split_once('\''));
    // Examples in the prose may name targets that this release no longer has.
    let listed = quoted.filter(|(_, after)| {
        after.starts_with('.')
            || after.lines().next().is_some_and(|rest| rest == "," || rest.starts_with(",'"))
    });
    let mut targets: Vec<Arch> = listed.filter_map(|(number, _)| number.parse().ok()).collect();
    targets.sort();
    targets.dedup();
    targets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distribution_s_layout_and_an_unknown_version_are_read() {
        let dryrun = "#$ _HERE_=/usr/lib/nvidia-cuda-toolkit/bin\n\
            #$ LIBRARIES=  -L/usr/lib/x86_64-linux-gnu/stubs -L/usr/lib/x86_64-linux-gnu\n\
            #$ \"/opt/my gcc\"/g++ -E -D__CUDACC__ -D__CUDACC_VER_MAJOR__=27 \
            -D__CUDACC_VER_MINOR__=11 -D__CUDACC_VER_BUILD__=5 p.cu\n\
            #$ g++ p.o\n";
        let facts = Facts::from_dryrun(dryrun).unwrap();
        assert_eq!(facts.version.to_string(), "27.11.5");
        assert_eq!(facts.host_compiler, "/opt/my gcc/g++");
        assert_eq!(facts.library_dirs[1].to_str(), Some("/usr/lib/x86_64-linux-gnu"));
        assert!(facts.include_dirs.is_empty());
    }

    #[test]
    fn only_listed_targets_count() {
        let help = "such as 'sm_50' or 'sm_52', say. Allowed: 'sm_170f','sm_90',\n 'sm_90a'.\n";
        assert_eq!(crate::base::text::join(targets_from_help(help), " "), "sm_90 sm_90a sm_170f");
    }
}
