//! The options of [`Cuprobe`], each declared once: its name, its help and its setter.
//!
//! A command lists the ones that it takes, in `sections`. Python takes them as keywords.

pub(super) mod given;
pub(super) mod sections;

use Setter::{CommandLine, Count, Flag, Path, Seconds, Text};
use cuprobe::{Code, Cuprobe, DeviceId, Error};
use std::{path::PathBuf, time::Duration};

/// The type of an option's value, and the way from that value into the library.
#[derive(Clone, Copy)]
pub enum Setter {
    /// On or off.
    Flag(fn(Cuprobe, bool) -> Cuprobe),
    /// A file or a program.
    Path(fn(Cuprobe, PathBuf) -> Cuprobe),
    /// A command with its arguments, as one string.
    CommandLine(fn(Cuprobe, String) -> Cuprobe),
    /// Text that the library parses. Several values are joined with commas.
    Text(fn(Cuprobe, &str) -> Result<Cuprobe, Error>),
    /// A whole number.
    Count(fn(Cuprobe, usize) -> Cuprobe),
    /// A time, given in seconds.
    Seconds(fn(Cuprobe, Duration) -> Cuprobe),
}

/// An option that the commands and Python share.
#[derive(Clone, Copy)]
pub struct SharedOption {
    /// The flag without its leading dashes. Python's keyword has `_` for `-`.
    pub name: &'static str,
    /// Applies it.
    pub setter: Setter,
    value_name: &'static str,
    help: &'static str,
    short: Option<char>,
    choices: &'static [&'static str],
    default: Option<&'static str>,
    is_repeatable: bool,
    /// Whether `-1` is taken as its value, so that the error is about the value.
    may_be_numeric: bool,
}

impl SharedOption {
    const fn new(name: &'static str, value_name: &'static str, setter: Setter) -> Self {
        Self {
            name,
            setter,
            value_name,
            help: "",
            short: None,
            choices: &[],
            default: None,
            is_repeatable: false,
            may_be_numeric: matches!(setter, Count(_) | Seconds(_)),
        }
    }

    const fn flag(name: &'static str, set: fn(Cuprobe, bool) -> Cuprobe) -> Self {
        Self::new(name, "", Flag(set))
    }

    /// The same option with this help, which a command may word for itself.
    pub(super) const fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }
}

/// Every option by its name. [`ARCH`], [`DEVICE_OR_ALL`] and `GPUS` are other readings of three of
/// these names.
pub const ALL: &[SharedOption] = &[
    TARGETS,
    DEVICE,
    VIA,
    LAUNCHER,
    GPU,
    SNAPSHOT,
    DRIVER,
    PICK,
    COMPILE_ONLY,
    STRICT,
    REQUIRE,
    ONLY,
    EXCLUDE,
    SPECIFIC,
    FALLBACK_ARCH,
    FALLBACK_GPU,
    ALLOW_STALE,
    JOBS,
    NVCC,
    CCBIN,
    TIMEOUT,
    COMPILE_TIMEOUT,
    REFRESH,
    NO_CACHE,
];

/// `arch`, for a question about one kind of GPU.
pub const ARCH: SharedOption =
    SharedOption::new("arch", "ARCH", Text(|cuprobe, text| Ok(cuprobe.arch(text.parse()?))))
        .help("A target such as 90a, sm_90a or 9.0; without --device, it picks a GPU of that kind");

pub(super) const TARGETS: SharedOption =
    SharedOption::new("arch", "LIST", Text(|cuprobe, text| Ok(cuprobe.targets(text.parse()?))))
        .help(r#"Build for these targets, such as "80;90a;12.0+PTX" [default: those of the GPUs]"#);

pub(super) const DEVICE: SharedOption =
    SharedOption { may_be_numeric: true, ..SharedOption::new("device", "ID", Text(set_device)) }
        .help("An ordinal, a UUID or its start, or a PCI id");

/// `device`, for a question that can use every GPU.
pub const DEVICE_OR_ALL: SharedOption = SharedOption { setter: Text(set_device_or_all), ..DEVICE }
    .help("An ordinal, a UUID or its start, a PCI id, or `all`");

pub(super) const VIA: SharedOption = SharedOption {
    choices: &["auto", "nvcc", "driver", "runtime", "nvml", "os"],
    default: Some("auto"),
    ..SharedOption::new("via", "VIA", Text(|cuprobe, text| Ok(cuprobe.via(text.parse()?))))
}
.help("How to reach the GPUs");

pub(super) const LAUNCHER: SharedOption =
    SharedOption::new("launcher", "COMMAND", CommandLine(Cuprobe::launcher))
        .help(r#"Run probes through this command, such as "srun --gpus=1""#);

pub(super) const GPU: SharedOption =
    SharedOption::new("gpu", "NAME", Text(|cuprobe, name| Ok(cuprobe.gpu(name))))
        .help("Answer for this GPU of the catalog, such as h100-sxm");

pub(super) const GPUS: SharedOption =
    SharedOption { value_name: "NAMES", is_repeatable: true, ..GPU }
        .help("Answer for these GPUs of the catalog, such as a100,h100-sxm; it can be repeated");

pub(super) const SNAPSHOT: SharedOption =
    SharedOption::new("snapshot", "FILE", Path(Cuprobe::snapshot))
        .help("Answer for the machine in this snapshot");

pub(super) const DRIVER: SharedOption =
    SharedOption::new("driver", "VERSION", Text(|cuprobe, text| Ok(cuprobe.driver(text.parse()?))))
        .help("Answer for a driver of this CUDA version, such as 12.4, as nvidia-smi shows it");

pub(super) const PICK: SharedOption = SharedOption {
    choices: &["min", "max"],
    ..SharedOption::new("pick", "PICK", Text(|cuprobe, text| Ok(cuprobe.pick(text.parse()?))))
}
.help("If no GPU of --arch is here, or --gpu fits several, take this end of the catalog's range");

pub(super) const COMPILE_ONLY: SharedOption =
    SharedOption::flag("compile-only", Cuprobe::compile_only).help("Run nothing on a GPU");

pub(super) const STRICT: SharedOption =
    SharedOption::flag("strict", Cuprobe::strict).help("Make warnings fail");

pub(super) const REQUIRE: SharedOption =
    SharedOption { choices: &["native"], ..SharedOption::new("require", "WHAT", Text(require)) }
        .help("With native, code that the driver has to compile fails too");

fn require(cuprobe: Cuprobe, what: &str) -> Result<Cuprobe, Error> {
    if what == "native" {
        return Ok(cuprobe.require_native(true));
    }
    Err(Error::new(Code::BadParam, format!("{what:?} cannot be required")).with_fix("give native"))
}

pub(super) const ONLY: SharedOption = SharedOption {
    is_repeatable: true,
    ..SharedOption::new(
        "only",
        "GLOB",
        Text(|it, list| Ok(list.split(',').fold(it, Cuprobe::only))),
    )
}
.help("Read only the built files and members with such a name or path");

pub(super) const EXCLUDE: SharedOption = SharedOption {
    is_repeatable: true,
    ..SharedOption::new(
        "exclude",
        "GLOB",
        Text(|it, list| Ok(list.split(',').fold(it, Cuprobe::exclude))),
    )
}
.help("Leave out the built files and members with such a name or path");

pub(super) const SPECIFIC: SharedOption = SharedOption::flag("specific", Cuprobe::specific)
    .help("Take the `a` target, such as sm_90a, even where a plain one is spelt out");

pub(super) const FALLBACK_ARCH: SharedOption = SharedOption::new(
    "fallback-arch",
    "LIST",
    Text(|cuprobe, text| Ok(cuprobe.fallback_targets(text.parse()?))),
)
.help("Build for these targets if nothing is named and no GPU is found");

pub(super) const FALLBACK_GPU: SharedOption =
    SharedOption::new("fallback-gpu", "NAME", Text(|cuprobe, name| Ok(cuprobe.fallback_gpu(name))))
        .help("Build for this GPU of the catalog if nothing is named and no GPU is found");

pub(super) const ALLOW_STALE: SharedOption =
    SharedOption::flag("allow-stale", Cuprobe::allow_stale)
        .help("Take a point that was tuned for another text of the source");

const JOBS: SharedOption =
    SharedOption { short: Some('j'), ..SharedOption::new("jobs", "N", Count(Cuprobe::jobs)) }
        .help("Compile this many files at once [default: one for each core]");

const NVCC: SharedOption =
    SharedOption::new("nvcc", "PROGRAM", Path(Cuprobe::nvcc)).help("Use this nvcc and no other");

pub(super) const CCBIN: SharedOption = SharedOption::new("ccbin", "PROGRAM", Path(Cuprobe::ccbin))
    .help("Give nvcc this host compiler");

pub(super) const TIMEOUT: SharedOption =
    SharedOption::new("timeout", "SECONDS", Seconds(Cuprobe::timeout))
        .help("Deadline for each child [default: 60 for a run, 300 for a compile]");

const COMPILE_TIMEOUT: SharedOption =
    SharedOption::new("compile-timeout", "SECONDS", Seconds(Cuprobe::compile_timeout))
        .help("Deadline for each compile, whatever --timeout says");

const REFRESH: SharedOption =
    SharedOption::flag("refresh", Cuprobe::refresh).help("Ignore cached results");

const NO_CACHE: SharedOption =
    SharedOption::flag("no-cache", Cuprobe::no_cache).help("Neither read nor write the cache");

fn set_device(cuprobe: Cuprobe, text: &str) -> Result<Cuprobe, Error> {
    Ok(cuprobe.device(text.parse::<DeviceId>()?))
}

fn set_device_or_all(cuprobe: Cuprobe, text: &str) -> Result<Cuprobe, Error> {
    if means_all(text) { Ok(cuprobe.all_devices(true)) } else { set_device(cuprobe, text) }
}

fn means_all(device: &str) -> bool {
    device.eq_ignore_ascii_case("all")
}
