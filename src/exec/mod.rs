//! Runs a program, here or through a launcher, and reads its reply.

pub(crate) mod launcher;
pub(crate) mod machine;
pub(crate) mod protocol;
pub(crate) mod records;
pub(crate) mod run;
pub(crate) mod values;
