//! Where a fact came from.

use std::fmt;

/// Where a fact came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// The driver API, through a probe that nvcc compiled.
    Nvcc,
    /// The driver API, through the prebuilt probe.
    Driver,
    /// The runtime API.
    Runtime,
    /// NVIDIA's management library.
    Nvml,
    /// The operating system.
    Os,
    /// The built-in catalog.
    Catalog,
    /// A snapshot file. A source that only a later release knows is read as this.
    #[default]
    Snapshot,
}

crate::base::json::as_word!(Source {
    Nvcc "nvcc", Driver "driver", Runtime "runtime", Nvml "nvml", Os "os", Catalog "catalog", Snapshot "snapshot"
} otherwise Some(Self::Snapshot));

impl Source {
    pub(crate) fn is_recorded(self) -> bool {
        matches!(self, Self::Catalog | Self::Snapshot)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
