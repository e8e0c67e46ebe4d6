//! What `tune` is given: a kernel, its arguments and its launch.
//!
//! A [`TuneSpec`] is built in code or read by `file`. `problem` works out its arguments at one
//! size, `launch` its launch at one point, and `signature` holds the arguments against the kernel.

pub(crate) mod arg;
pub(crate) mod array;
pub(crate) mod data_type;
mod file;
pub(crate) mod formula;
pub(crate) mod launch;
pub(crate) mod problem;
pub(crate) mod signature;

use crate::{Arg, Formula, Probe};
use serde_json::{Map, Value};
use std::path::PathBuf;

/// A kernel to tune. Each field is the key of a spec file with the same name.
///
/// ```no_run
/// # use cuprobe::{Arg, Cuprobe, DataType, Probe, TuneOptions, TuneSpec};
/// let probe = Probe::file("saxpy.cu").sweep("BLOCK", [64, 256, 1024]);
/// let mut spec = TuneSpec::new(probe, "saxpy", "ceil_div(1000000, BLOCK)");
/// spec.block = Some("BLOCK".into());
/// spec.args = vec![
///     Arg::scalar("1000000"),
///     Arg::scalar("2.5"),
///     Arg::buffer(DataType::Float, "1000000"),
///     Arg::buffer(DataType::Float, "1000000"),
/// ];
/// let tuning = Cuprobe::new().tune(&spec, &TuneOptions::default())?;
/// if let Some(best) = &tuning.results[0].best {
///     println!("{} ms at {:?}", best.ms, best.params);
/// }
/// # Ok::<(), cuprobe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TuneSpec {
    /// The source and its flags. Its sweeps are the space.
    pub probe: Probe,
    /// The kernel's name, or an instance of a template such as `gemm<BM, BN>`.
    pub kernel: String,
    /// One for each of the kernel's parameters.
    pub args: Vec<Arg>,
    /// The contents of `__constant__` and `__device__` variables, each by its name.
    pub constants: Vec<Arg>,
    /// Blocks in up to three dimensions, or `persistent` for as many as the GPU holds at once.
    pub grid: Formula,
    /// Threads in up to three dimensions. Without it, the kernel's launch bounds say.
    pub block: Option<Formula>,
    /// Bytes of shared memory that the launch asks for.
    pub dynamic_smem: Option<Formula>,
    /// Blocks per cluster, in up to three dimensions.
    pub cluster: Option<Formula>,
    /// Conditions. A point that fails one is left out.
    pub r#where: Vec<Formula>,
    /// The problem sizes, each with whole numbers that formulas can name. They are no macros.
    pub sizes: Vec<Map<String, Value>>,
    /// The operations of one launch, for its GFLOP/s.
    pub flops: Option<Formula>,
    /// The bytes that one launch moves, for its GB/s.
    pub bytes: Option<Formula>,
    /// A kernel whose output is the right one.
    pub reference: Option<Reference>,
    /// The error that is allowed, as a share of the right value. By default it goes by the type.
    pub rtol: Option<f64>,
    /// The error that is allowed besides. By default it goes by how large the right values are.
    pub atol: Option<f64>,
    /// Whether L2 keeps the data from one launch to the next, in place of being emptied.
    pub warm_l2: bool,
}

/// A kernel that takes the same arguments as the tuned one, and gives the right output.
///
/// It is compiled and launched at the first point of the space, or at a later one if it fails there.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reference {
    /// Its name, or an instance of a template.
    pub kernel: String,
    /// Its file, if that is not the tuned kernel's.
    pub source: Option<PathBuf>,
    /// With a grid of its own, it takes no part of its launch from the tuned kernel's.
    pub grid: Option<Formula>,
    /// As in [`TuneSpec`].
    pub block: Option<Formula>,
    /// As in [`TuneSpec`].
    pub dynamic_smem: Option<Formula>,
}

impl Reference {
    /// The kernel of this name, in the tuned kernel's file and with its launch.
    pub fn new(kernel: impl Into<String>) -> Self {
        Self { kernel: kernel.into(), ..Self::default() }
    }
}

impl TuneSpec {
    /// A spec with no arguments and one size, which has no names.
    pub fn new(probe: Probe, kernel: impl Into<String>, grid: impl Into<Formula>) -> Self {
        Self {
            probe,
            kernel: kernel.into(),
            args: Vec::new(),
            constants: Vec::new(),
            grid: grid.into(),
            block: None,
            dynamic_smem: None,
            cluster: None,
            r#where: Vec::new(),
            sizes: vec![Map::new()],
            flops: None,
            bytes: None,
            reference: None,
            rtol: None,
            atol: None,
            warm_l2: false,
        }
    }
}

/// `error`, with the line of the spec file that it is about, if there is one.
pub(crate) fn at_place(place: &Option<String>, error: crate::Error) -> crate::Error {
    match place {
        Some(place) => error.about(place),
        None => error,
    }
}
