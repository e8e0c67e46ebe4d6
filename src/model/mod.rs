//! Plain values, with no I/O.

pub(crate) mod arch;
pub(crate) mod device;
pub(crate) mod evidence;
pub(crate) mod inventory;
pub(crate) mod source;
pub(crate) mod target;
pub(crate) mod usage;
pub(crate) mod version;
