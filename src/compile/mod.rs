//! The only way to compile with nvcc and ptxas.

pub(crate) mod depfile;
pub(crate) mod includes;
pub(crate) mod source;
pub(crate) mod template;
#[cfg(feature = "full")]
pub(crate) mod test_kernel;
