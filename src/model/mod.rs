//! Plain values, with no I/O.

pub(crate) mod arch;
pub(crate) mod device;
pub(crate) mod version;
