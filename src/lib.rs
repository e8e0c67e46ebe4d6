//! Answers questions about a CUDA machine by compiling and running small probes.
//!
//! ```no_run
//! use cuprobe::Cuprobe;
//!
//! let answer = Cuprobe::new().device(0).arch("90a".parse()?).sm_count()?;
//! println!("{} SMs, from {}", answer.sm_count, answer.source);
//!
//! for device in Cuprobe::new().devices()?.devices {
//!     println!("{:?} has {:?} bytes free", device.name, device.free_memory_bytes);
//! }
//! # Ok::<(), cuprobe::Error>(())
//! ```
//!
//! [`Cuprobe`] holds the options and asks the questions. Every failure is an [`Error`] with a
//! [`Code`] to match on and a fix. What is unknown is `None`, never 0 or a guess.
//!
//! All contact with the GPU is in child processes with deadlines. The library never loads CUDA
//! into the caller, installs no signal handler, and prints nothing.
//!
//! For Cargo build scripts, see [`build`].
//!
//! | Features | What there is |
//! |---|---|
//! | None | What a build script needs, in the least build time |
//! | `full` | Also `doctor`, `measure`, `diff`, `explain`, installing toolkits, writing snapshots, demangled names, and `Serialize` for every result |
//! | `cli` (default) | Also the command |

#![cfg_attr(not(feature = "full"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
extern crate self as cuprobe;

// Each folder imports only from those before it. `tests/suite/layout.rs` holds them to that.
mod base;

mod model;

mod host;

mod toolkit;

mod probe;

mod compile;

mod exec;

mod binary;

mod gpus;

mod plan;

mod occupancy;

mod tasks;

mod api;

pub mod build;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use api::{hardware_info::KernelHardwareInfo, options::Cuprobe};
pub use base::{
    code::Code,
    error::{Error, Warning},
    status::{Api, CudaFailure},
};
pub use gpus::{
    Pick, Via,
    catalog::Gpu,
    snapshot::{Snapshot, SnapshotToolkit},
    value::{Fact, SmCount},
};
pub use host::{cache::CacheUsage, cancel::Cancel, reporter::Event};
pub use model::{
    arch::{Arch, Capability, Variant, list::ArchList},
    device::{
        Device,
        cluster_capacity::ClusterCapacity,
        id::{DeviceId, PciId},
        measurement::Measurement,
    },
    evidence::Evidence,
    inventory::{HiddenGpu, Inventory, Versions},
    source::Source,
    target::Target,
    usage::Usage,
    version::Version,
};
pub use occupancy::{
    Occupancies,
    grid::{BlockSize, Launch, Occupancy},
    sm::{Fit, Limit, Sm},
};
pub use plan::{config::Config, emit::Format};
pub use probe::{
    BuiltIn, Probe,
    declaration::Declaration,
    param::{Param, ParamType},
};
pub use tasks::{
    features::{Feature, Features, Lack, TargetFeatures},
    kernel::{Kernel, KernelFailure, KernelOptions, Kernels},
    sweep::{Rendered, Run, Sweep},
};
pub use toolkit::{Toolkit, Toolkits};

#[cfg(feature = "full")]
pub use gpus::snapshot::{
    diff::{Diff, DiffGroup, Difference},
    laggard::Laggard,
};
#[cfg(feature = "full")]
pub use tasks::{
    doctor::report::{Check, Coverage, Execution, Report, Status},
    explain::Explanation,
    install::Installed,
    measure::{LatencyPoint, Measurements},
};
