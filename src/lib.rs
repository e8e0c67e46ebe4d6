//! Answers questions about a CUDA machine by compiling and running small probes.
//!
//! ```no_run
//! let answer = cuprobe::Cuprobe::new().device(0).sm_count()?;
//! println!("{} SMs, from {}", answer.sm_count, answer.source);
//! # Ok::<(), cuprobe::Error>(())
//! ```
//!
//! All contact with the GPU is in child processes with deadlines. The library never loads CUDA
//! into the caller and installs no signal handler. Only [`build`] prints, and only for Cargo.
//!
//! # How the types relate
//!
//! A [`Cuprobe`] holds the options, such as which GPU, which nvcc and how long to wait. Each of
//! its other methods is a question, and returns plain data. What is unknown is `None`, never 0 or
//! a guess.
//!
//! | Question | Method | Result |
//! |---|---|---|
//! | Which GPUs are there? | [`devices`](Cuprobe::devices) | An [`Inventory`] of [`Device`]s |
//! | What is one value of one GPU? | [`sm_count`](Cuprobe::sm_count), [`get`](Cuprobe::get) | [`SmCount`], [`Fact`] |
//! | Which toolkits are there? | [`toolkits`](Cuprobe::toolkits) | [`Toolkits`] |
//! | What should a build compile for? | [`config`](Cuprobe::config) | [`Config`] |
//! | Which instructions does a target have? | [`features`](Cuprobe::features) | [`Features`] |
//! | What do my kernels need? | [`kernel`](Cuprobe::kernel), [`kernels`](Cuprobe::kernels) | [`Kernels`] |
//! | How does a launch fill the GPU? | [`occupancy`](Cuprobe::occupancy) | [`Occupancies`] |
//! | What does my program report? | [`run`](Cuprobe::run) | A [`Sweep`] of [`Run`]s |
//! | Which variant of my kernel is fastest? | `tune` | `Tuning` |
//! | Does the toolchain work? | `doctor` | `Report` |
//! | What does this error mean? | `explain` | `Explanation`s |
//! | Will this built file run there? | `inspect` | `Inspection` |
//! | What does this card really deliver? | `measure` | `Measurements` |
//!
//! - A [`Device`] is what is known of one GPU. It comes from this machine, from the built-in
//!   catalog ([`Cuprobe::gpu`]) or from a [`Snapshot`] of another machine ([`Cuprobe::snapshot`]),
//!   and its [`Source`] says which. The last two need no GPU or driver.
//! - An [`Arch`] is an architecture as nvcc names it, such as `sm_90a`. A [`Target`] is an `Arch`
//!   as either machine code or PTX. An [`ArchList`] is a request such as `80;90a` or `native`,
//!   which becomes `Target`s once the toolkit and the GPUs are known.
//! - A [`Probe`] is CUDA source with its parameters and flags. `run` compiles and runs it at each
//!   combination of the parameters, and `kernel` only compiles it.
//! - A [`Config`] is a build's targets, its toolkit, and the facts that its GPUs share. It renders
//!   itself in each [`Format`], and [`build`] hands it to Cargo.
//! - An [`Error`] says why there is no answer. A [`Warning`], in a result's `warnings`, qualifies
//!   an answer that still holds. Both have a [`Code`] to match on, a message and usually a fix.
//!
//! # Tuning a kernel
//!
//! See what each block size costs on an H100, which need not be here. Then time each on the local
//! GPU.
//!
//! ```no_run
//! use cuprobe::{Cuprobe, KernelOptions, Probe};
//!
//! // saxpy.cu uses the macro BLOCK, and reports a value named `ms`.
//! let probe = Probe::file("saxpy.cu").sweep("BLOCK", [64, 256, 1024]);
//!
//! let h100 = Cuprobe::new().gpu("h100-sxm");
//! for kernel in h100.kernel(&probe, &KernelOptions::default())?.results {
//!     println!("BLOCK={}: {} registers", kernel.params["BLOCK"], kernel.registers);
//! }
//!
//! let sweep = Cuprobe::new().run(&probe)?;
//! println!("BLOCK={} is fastest", sweep.min("ms")?.params["BLOCK"]);
//! # Ok::<(), cuprobe::Error>(())
//! ```
//!
//! # In a build script
//!
//! Compile for the GPUs that the user names or has, and for `sm_80` and later if there are none.
//! [`build`] has the details.
//!
//! ```no_run
//! use cuprobe::build::Builder;
//!
//! let cuda = Builder::new().fallback_targets("8.0+PTX".parse()?).configure()?;
//! let file = if cuda.has_feature("wgmma")? { "src/hopper.cu" } else { "src/portable.cu" };
//! cuda.sources().file(file).library("kernels")?;
//! # Ok::<(), cuprobe::Error>(())
//! ```
//!
//! # Checking a toolchain
//!
//! List the toolkits. With the feature `full`, prove that the selected one builds a kernel that
//! runs.
//!
//! ```no_run
//! let cuprobe = cuprobe::Cuprobe::new();
//! for toolkit in cuprobe.toolkits()?.toolkits {
//!     println!("{}, found via {}", toolkit.nvcc.display(), toolkit.found_via);
//! }
//!
//! # #[cfg(feature = "full")]
//! for check in cuprobe.doctor()?.checks {
//!     println!("{}: {}: {}", check.status, check.id, check.message);
//!     if let Some(fix) = check.fix {
//!         println!("  fix: {fix}");
//!     }
//! }
//! # Ok::<(), cuprobe::Error>(())
//! ```
//!
//! # Errors
//!
//! Match on [`Error::code`]; a message's wording may change between releases. Any call can give
//! `bad-param`, `cancelled`, `timeout`, `temp-dir-unusable` or `out-of-resources`. Each question
//! lists its other codes, some of them as these groups:
//!
//! | Group | When | Codes |
//! |---|---|---|
//! | Toolkit | nvcc is missing or cannot build | `nvcc-not-found`, `toolkit-broken`, `toolkit-layout`, `toolkit-mixed`, `host-compiler-missing`, `host-compiler-unsupported`, `glibc-conflict`, `flags-override`, `arch-unsupported`, `compile-failed`, `limit-exceeded` |
//! | GPU | The driver or a real GPU does not answer | `no-driver`, `stub-driver`, `driver-too-old`, `driver-mismatch`, `driver-unusable`, `forward-compat-unsupported`, `fabric-not-ready`, `library-missing`, `no-device`, `devices-hidden`, `device-busy`, `out-of-memory`, `no-kernel-image`, `ptx-too-new`, `gpu-disabled` |
//! | GPU | The probe that asks them fails | `not-prebuilt`, `probe-failed`, `bad-output`, `limit-exceeded`; a toolkit code, if the probe has to be compiled |
//! | GPU | A launcher fails | `launcher-failed`, `cache-not-shared`, `cache-unusable` |
//! | Selection | The options name no usable GPU | `no-matching-device`, `ambiguous-gpu`, `unknown-gpu`, `bad-snapshot`, `limit-exceeded` |
//!
//! # Cargo features
//!
//! | Features | What there is |
//! |---|---|
//! | None | What a build script needs, in the least build time |
//! | `full` | Also `tune`, `doctor`, `inspect`, `measure`, `diff`, `explain`, installing toolkits, writing snapshots, `kernel` on projects and built files and against a baseline, `run_with` and `run_each`, and demangled names |
//! | `cli` (default) | Also the command |

// Lean modules have helpers that only `full` ones call. The default build finds real dead code.
#![cfg_attr(not(feature = "full"), allow(dead_code))]

#[cfg(feature = "cli")]
extern crate self as cuprobe;

// Each folder imports only from those before it. `tests/fast/layout.rs` holds them to that.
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

mod features;

mod kernel;

mod tune;

#[cfg(feature = "full")]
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
pub use features::{Feature, Features, Lack, TargetFeatures};
pub use gpus::{
    Pick, Via,
    catalog::Gpu,
    snapshot::{Snapshot, SnapshotToolkit},
    value::{Fact, SmCount},
};
pub use host::{cache::CacheUsage, cancel::Cancel, reporter::Event};
pub use kernel::report::{
    BlockSource, Kernel, KernelChange, KernelFailure, KernelOptions, Kernels, Violation,
};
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
pub use plan::{
    config::Config,
    emit::Format,
    tuned::{Tuned, TunedChoice},
};
pub use probe::{
    BuiltIn, Probe,
    declaration::Declaration,
    param::{Param, ParamType},
};
pub use toolkit::{Toolkit, Toolkits};
pub use tune::{
    dispatch::{Dispatch, DispatchOptions},
    result::{Rendered, Run, Sweep},
};

#[cfg(feature = "full")]
pub use crate::{
    binary::built::image::ImageKind,
    gpus::snapshot::{
        diff::{Diff, DiffGroup, Difference},
        outlier::Outlier,
    },
    tasks::{
        cached_compile::CachedCompile,
        doctor::{
            options::DoctorOptions,
            report::{Check, Coverage, Execution, Report, Status},
        },
        explain::Explanation,
        inspect::report::{
            FamilyCoverage, FileVerdict, InspectedFile, Inspection, MissingLibrary, Role, Runs,
            TargetImages, Verdict,
        },
        install::Installed,
        measure::{LatencyPoint, Measurements},
    },
    tune::{
        commands::{
            run_with::options::{FinishedRun, RunOptions, SweepSummary},
            tune::result::{
                CheckedBy, Finalist, TuneOptions, TuneProgress, TuneResult, TuneRun, Tuning,
            },
        },
        spec::{
            Reference, TuneSpec,
            arg::{Arg, Data, Fill},
            array::Array,
            data_type::DataType,
            formula::Formula,
        },
        strategy::search::shard::Shard,
    },
};
