//! The table `data/python_builds.csv`: which published builds run on which GPUs and drivers.

use crate::{Capability, Target, Version, base::table, tasks::inspect::gpus::Platform};

/// The CUDA version of conda-forge's last builds for CUDA 12, which has every GPU up to Blackwell.
pub(super) const LAST_OF_12: Version = Version::new(12, 9);

/// What a build has to run on.
pub(crate) struct Machine {
    pub gpus: Vec<Platform>,
    pub driver: Option<Version>,
}

pub(super) struct Build {
    pub version: Version,
    pub major: u32,
    /// The name of PyTorch's own index that has it, unless it is on PyPI.
    pub index: Option<&'static str>,
    targets: Vec<Target>,
    pythons: [Version; 2],
}

/// `90+PTX` stands for the PTX alone.
fn target(word: &str) -> Option<Target> {
    let arch = word.trim_end_matches("+PTX");
    Some(Target { arch: arch.parse().ok()?, ptx: arch != word })
}

impl Machine {
    fn capabilities(&self) -> impl Iterator<Item = Capability> {
        self.gpus.iter().map(|gpu| gpu.arch.capability())
    }

    /// Whether the driver runs programs of this major version of CUDA, and it can build for the GPUs.
    pub(super) fn suits(&self, major: u32) -> bool {
        let has_arch = |capability: Capability| {
            crate::model::arch::table::toolkit_span(capability.into()).is_none_or(
                |(first, last)| first.major <= major && last.is_none_or(|last| major <= last.major),
            )
        };
        self.driver.is_none_or(|driver| major <= driver.major) && self.capabilities().all(has_arch)
    }

    /// The newest that suits it. An unknown driver is likelier to run an old one.
    pub(super) fn best_major(&self) -> Option<u32> {
        let order = if self.driver.is_some() { [13, 12, 11] } else { [12, 13, 11] };
        order.into_iter().find(|major| self.suits(*major))
    }

    /// The builds of `package` that run there with this Python, the newest first.
    pub(super) fn builds_of(&self, package: &str, python: Version) -> Vec<Build> {
        let rows = table::load(table::embedded!("python_builds"), |row| {
            let is_wanted = row.text("package") == Some(package)
                && row.text("cpu") == Some(std::env::consts::ARCH);
            let archs = row.text("archs").unwrap_or_default().split(' ');
            is_wanted.then(|| Build {
                version: row.require("version"),
                major: row.require("cuda_major"),
                index: row.text("index"),
                targets: archs.filter_map(target).collect(),
                pythons: [row.require("first_python"), row.require("last_python")],
            })
        });
        let runs = |build: &Build| {
            self.suits(build.major)
                && self.capabilities().all(|own| Target::chosen_for(&build.targets, own).is_some())
                && (build.pythons[0]..=build.pythons[1]).contains(&python)
        };
        let mut builds: Vec<_> = rows.into_iter().flatten().filter(runs).collect();
        builds.sort_by_key(|build| (std::cmp::Reverse(build.version), build.index.is_some()));
        builds
    }
}
