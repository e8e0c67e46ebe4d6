//! Reads what was built.

pub(crate) mod name;
mod ptx;
pub(crate) mod resources;
