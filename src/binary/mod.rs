//! Reads what was built: PTX, the compiler's reports, and GPU code inside other files.

#[cfg(feature = "full")]
pub(crate) mod built;
pub(crate) mod name;
pub(crate) mod parameter;
pub(crate) mod ptx;
pub(crate) mod ptx_tokens;
pub(crate) mod resources;
pub(crate) mod short_name;
