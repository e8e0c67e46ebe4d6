//! The names and meanings of the status numbers that CUDA's libraries return.

use crate::base::json::to_object;

use super::table;
use std::{fmt, sync::LazyLock};

/// Which library a status number belongs to. The same number can differ between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// The driver API, `cu*`.
    Driver,
    /// The runtime API, `cuda*`.
    Runtime,
    /// The management library, `nvml*`.
    Nvml,
}

crate::base::json::as_word!(Api {
    Driver "driver", Runtime "runtime", Nvml "nvml"
} otherwise None);

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Driver => "driver",
            Self::Runtime => "runtime",
            Self::Nvml => "NVML",
        })
    }
}

/// A status that the embedded tables list.
pub(crate) struct KnownStatus {
    pub api: Api,
    pub number: i32,
    pub name: String,
    pub description: String,
}

pub(crate) static STATUSES: LazyLock<Vec<KnownStatus>> = LazyLock::new(|| {
    // A number that only the other API has leaves its name empty.
    let status = |row: &table::Row<'_>, api, column| {
        let (number, description) = (row.require("number"), row.require("description"));
        Some(KnownStatus { api, number, name: row.get(column)?, description })
    };
    let cuda = table::load(table::embedded!("cuda_errors"), |row| {
        [status(row, Api::Driver, "driver_name"), status(row, Api::Runtime, "runtime_name")]
    });
    let nvml = table::load(table::embedded!("nvml_errors"), |row| status(row, Api::Nvml, "name"));
    cuda.into_iter().flatten().chain(nvml).flatten().collect()
});

/// A call into CUDA or NVML that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CudaFailure {
    /// The library that was called.
    pub api: Api,
    /// The function, such as `cuInit`.
    pub call: String,
    /// The status that it returned.
    pub number: i32,
    /// That status's symbolic name, unless it is newer than cuprobe.
    pub name: Option<String>,
    /// What the status means.
    pub description: Option<String>,
}

to_object!(CudaFailure { api, call, number, name, description });

impl CudaFailure {
    pub(crate) fn new(api: Api, call: &str, number: i32) -> Self {
        let known = STATUSES.iter().find(|status| (status.api, status.number) == (api, number));
        let name = known.map(|status| status.name.clone());
        let description = known.map(|status| status.description.clone());
        Self { api, call: call.to_owned(), number, name, description }
    }
}

impl fmt::Display for CudaFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} returned {} error {}", self.call, self.api, self.number)?;
        match (&self.name, &self.description) {
            (Some(name), Some(description)) => write!(f, " ({name}): {description}"),
            _ => write!(f, ", which cuprobe does not know"),
        }
    }
}
