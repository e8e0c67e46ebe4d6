//! The variables through which flags reach nvcc and its stages without being on its command line.

use super::flags;
use crate::host::env::Env;

/// `nvcc.profile` adds to these, so a value that is already there counts.
const PROFILE_VARIABLES: [&str; 5] =
    ["INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES", "CUDAFE_FLAGS", "PTXAS_FLAGS"];

/// The host compiler and the linker read these themselves, so nvcc's plan does not show them.
const HOST_VARIABLES: [&str; 2] = ["GCC_EXEC_PREFIX", "LD_RUN_PATH"];

/// The variables that change a compile, beside the search paths and `NVCC_*`.
pub(super) fn others() -> Vec<&'static str> {
    [&PROFILE_VARIABLES[..], &HOST_VARIABLES].concat()
}

pub(crate) fn added_flags(env: &Env) -> impl Iterator<Item = String> {
    flags::VARIABLES.into_iter().chain(PROFILE_VARIABLES).filter_map(|name| env.text(name))
}

/// Whether any of them adds a flag, which may hold a relative path.
pub(crate) fn has_added_flags(env: &Env) -> bool {
    added_flags(env).next().is_some()
}

/// Whether one of those flags names a file of more flags, which can change while it does not.
pub(crate) fn has_options_file(env: &Env) -> bool {
    added_flags(env)
        .any(|flags| ["-optf", "--options-file", "@"].iter().any(|option| flags.contains(option)))
}
