//! Cache keys.

use crate::host::{env::Env, platform};
use std::{ffi::OsStr, fmt, path::Path};
use xxhash_rust::xxh3::xxh3_128;

/// The length of a key as text.
pub(super) const DIGITS: usize = 32;
/// Raised when entries are made or read in a new way, so that older ones are passed over.
const ENTRY_FORMAT: &str = "3";

/// A hash of everything that an entry depends on, built one ingredient at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(u128);

impl Key {
    pub(crate) fn new(kind: &str) -> Self {
        Self::for_release(env!("CARGO_PKG_VERSION"), kind)
    }

    fn for_release(release: &str, kind: &str) -> Self {
        Self(0).text(ENTRY_FORMAT).text(release).text(kind)
    }

    /// Chaining the hashes keeps "ab", "c" apart from "a", "bc".
    pub(crate) fn bytes(self, bytes: &[u8]) -> Self {
        Self(xxh3_128([self.0, xxh3_128(bytes)].map(u128::to_le_bytes).as_flattened()))
    }

    pub(crate) fn text(self, text: impl AsRef<OsStr>) -> Self {
        self.bytes(text.as_ref().as_encoded_bytes())
    }

    pub(crate) fn texts(self, texts: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let mut all = Self(0);
        for text in texts {
            all = all.text(text);
        }
        self.key(all)
    }

    pub(crate) fn key(self, other: Self) -> Self {
        self.bytes(&other.0.to_le_bytes())
    }

    /// Adds a file's identity, or the fact that it is absent.
    pub(crate) fn file(self, path: impl AsRef<Path>) -> Self {
        let stamp = path.as_ref().metadata().ok().map(|meta| platform::stamp(&meta));
        self.text(path.as_ref()).texts(stamp)
    }

    pub(crate) fn files(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.key(paths.into_iter().fold(Self(0), Self::file))
    }

    /// The identity of these files alone.
    pub(crate) fn of_files(paths: &[String]) -> Self {
        // One hash for all, since a build script is not optimised and has thousands.
        let mut text = String::new();
        for path in paths {
            text += path;
            text += &std::fs::metadata(path).map(|meta| platform::stamp(&meta)).unwrap_or_default();
            text.push('\0');
        }
        Self::new("inputs").text(text)
    }

    pub(crate) fn vars(self, env: &Env, names: &[&str]) -> Self {
        names.iter().fold(self, |key, name| key.texts(env.raw(name)))
    }

    pub(crate) fn vars_with_prefix(self, env: &Env, prefix: &str) -> Self {
        self.texts(env.with_prefix(prefix).flat_map(|(name, value)| [name, value]))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_release_of_cuprobe_misses_the_cache() {
        assert_eq!(Key::new("binary"), Key::for_release(env!("CARGO_PKG_VERSION"), "binary"));
        assert_ne!(Key::new("binary"), Key::for_release("0.0.1", "binary"));
    }

    #[test]
    fn ingredients_do_not_run_together() {
        let key = Key::new("test");
        assert_ne!(key.text("ab").text("c"), key.text("a").text("bc"));
        assert_ne!(key.texts(["a"]).texts([""; 0]), key.texts([""; 0]).texts(["a"]));
        assert_ne!(key.texts([""]), key.texts([""; 0]));
    }
}
