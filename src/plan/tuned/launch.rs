//! What an entry of `tune` records besides its point, so that its winner can be built and launched.

use crate::{
    Arch,
    base::json::{from_object, to_object},
};
use serde_json::{Map, Value};

/// A value of the launch, and how it came about.
#[derive(Clone)]
pub(crate) struct Derived {
    pub value: Vec<u32>,
    /// `None` for a function, a persistent grid, or what the kernel itself says.
    pub formula: Option<String>,
}

to_object!(Derived { value, formula });
from_object!(Derived, or_none { value, formula });

/// One of the kernel's parameters.
#[derive(Clone)]
pub(crate) struct TunedArg {
    pub name: String,
    /// `buffer`, `input` for one that is only read, `struct`, `scalar`, or `tuned` for a scalar
    /// that depends on the point.
    pub kind: String,
    /// Of a scalar, or of a buffer's elements.
    pub data_type: Option<String>,
    pub bytes: u32,
    /// A scalar's, unless it is a function.
    pub formula: Option<String>,
    /// A tuned scalar's, in hexadecimal.
    pub bits: Option<String>,
}

to_object!(TunedArg { name, kind, data_type, bytes, formula, bits });
from_object!(TunedArg, or_none { name, kind, data_type, bytes, formula, bits });

pub(crate) struct TunedLaunch {
    /// The kernel as the spec names it.
    pub instance: String,
    pub target: Arch,
    /// The source, if it was no file.
    pub text: Option<String>,
    /// Where the paths in the flags start.
    pub working_dir: Option<String>,
    /// Those of `-I` that are not the project's.
    pub other_include_dirs: Vec<String>,
    pub args: Vec<TunedArg>,
    pub constants: Vec<String>,
    pub constant_symbols: Vec<String>,
    pub grid: Derived,
    pub block: Derived,
    pub cluster: Option<Derived>,
    pub dynamic_smem: Derived,
    /// For a kernel that synchronizes its grid, how many blocks run at once.
    pub cooperative_blocks: Option<u64>,
    pub conditions: Vec<String>,
    /// The fields of the GPU and the figures of the kernel that the formulas and the source name.
    pub names: Map<String, Value>,
    /// Not if a function, which the file cannot hold, depends on the size.
    pub serves_other_sizes: bool,
}

macro_rules! both_ways {
    ($($field:ident),*) => {
        to_object!(TunedLaunch { $($field),* });
        from_object!(TunedLaunch, or_none { $($field),* });
    };
}

both_ways!(
    instance,
    target,
    text,
    working_dir,
    other_include_dirs,
    args,
    constants,
    constant_symbols,
    grid,
    block,
    cluster,
    dynamic_smem,
    cooperative_blocks,
    conditions,
    names,
    serves_other_sizes
);
