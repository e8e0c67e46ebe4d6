//! Errors, codes, text, JSON and the embedded tables.

pub(crate) mod code;
pub(crate) mod error;
pub(crate) mod json;
pub(crate) mod status;
pub(crate) mod table;
pub(crate) mod text;

/// `collect`, for an ordered map or set. That sorts first, and so compiles a sort for each caller,
/// which every build script that depends on this crate would wait for.
pub(crate) fn map_of<T, M: Default + Extend<T>>(items: impl IntoIterator<Item = T>) -> M {
    let mut map = M::default();
    map.extend(items);
    map
}
