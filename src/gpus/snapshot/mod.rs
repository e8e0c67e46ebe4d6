//! A machine as a file.

#[cfg(feature = "full")]
pub(crate) mod diff;
mod limits;
#[cfg(feature = "full")]
pub(crate) mod outlier;
mod read;
mod scan;
mod validate;

use crate::{
    Arch, Device, HiddenGpu, Inventory, Source, Toolkit, Version, Versions, Warning,
    base::error::Result, base::json::to_object,
};
use std::path::Path;

/// The newest format that this release reads, and the one that it writes.
const FORMAT: u32 = 1;

/// A machine's GPUs, driver and toolkit. `docs/snapshot.schema.json` describes the file.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The version of the file's format.
    pub snapshot_format: u32,
    /// The release that took it.
    pub cuprobe_version: Option<String>,
    /// The machine's name.
    pub hostname: Option<String>,
    /// The driver and the toolkit.
    pub versions: Versions,
    /// The toolkit that was selected.
    pub toolkit: Option<SnapshotToolkit>,
    /// The visible GPUs.
    pub devices: Vec<Device>,
    /// GPUs that existed but that CUDA did not list.
    pub hidden: Vec<HiddenGpu>,
    /// What was missing when it was taken. Reading a file leaves this empty.
    pub warnings: Vec<Warning>,
}

to_object!(Snapshot {
    snapshot_format,
    cuprobe_version,
    hostname,
    versions,
    toolkit,
    devices,
    hidden,
    warnings
});

crate::base::json::from_object!(Snapshot, or_default {
    snapshot_format, cuprobe_version, hostname, versions, toolkit, devices, hidden; warnings
});

/// What a snapshot keeps of a [`Toolkit`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SnapshotToolkit {
    /// The path of nvcc.
    pub nvcc: Option<String>,
    /// nvcc's version.
    pub version: Option<Version>,
    /// What it could build for.
    pub targets: Vec<Arch>,
}

to_object!(SnapshotToolkit { nvcc, version, targets });

crate::base::json::from_object!(SnapshotToolkit, or_default { nvcc, version, targets });

impl Snapshot {
    pub(crate) fn new(inventory: Inventory, toolkit: Option<Toolkit>) -> Self {
        let Inventory { devices, hidden, versions, hostname, warnings, .. } = inventory;
        let toolkit = toolkit.map(|Toolkit { nvcc, version, targets, .. }| SnapshotToolkit {
            nvcc: Some(nvcc.display().to_string()),
            version,
            targets,
        });
        let cuprobe_version = Some(env!("CARGO_PKG_VERSION").into());
        Self {
            snapshot_format: FORMAT,
            cuprobe_version,
            hostname,
            versions,
            toolkit,
            devices,
            hidden,
            warnings,
        }
    }

    /// Reads a file in UTF-8, or in UTF-16 with a byte-order mark. Unknown fields are ignored.
    ///
    /// # Errors
    ///
    /// `bad-snapshot` for a file that is unreadable, of a newer format or cannot be true, and
    /// `limit-exceeded` for one of more than 16 MiB or 4,096 devices.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        read::read(path.as_ref())
    }

    /// Writes the file whole or not at all. It needs the feature `full`.
    #[cfg(feature = "full")]
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        #[derive(serde::Serialize)]
        struct SnapshotFile<'a> {
            format: u32,
            #[serde(flatten)]
            snapshot: &'a Snapshot,
        }
        let json = serde_json::to_string_pretty(&SnapshotFile { format: 1, snapshot: self });
        let json =
            json.map_err(|cause| crate::Error::new(crate::Code::WriteFailed, cause.to_string()))?;
        crate::host::files::write_whole(path.as_ref(), &(json + "\n"))
    }

    /// The recorded machine as the answer to `devices`.
    pub(crate) fn replay(self) -> Inventory {
        let Self { mut devices, hidden, versions, hostname, .. } = self;
        for device in &mut devices {
            device.source = Source::Snapshot;
            device.sources.clear();
        }
        Inventory { devices, hidden, versions, hostname, ..Inventory::default() }
    }
}
