//! Reads what was built.

pub(crate) mod name;
pub(crate) mod resources;
