//! Errors, codes, text, JSON and the embedded tables.

pub(crate) mod code;
pub(crate) mod error;
pub(crate) mod json;
#[cfg(feature = "full")]
pub(crate) mod page;
pub(crate) mod shell;
pub(crate) mod status;
pub(crate) mod table;
pub(crate) mod text;
