//! A note beside each product of what it was made from, so that an unchanged one costs no process.
//!
//! It holds a checksum, then the files that were read, then an empty line and the warnings. The
//! checksum covers the product too, so whatever a killed build left is made again.
//!
//! Asking the tools takes too long to repeat for every file after each edit. There is no stamp for
//! what cannot be cached, or with an options file or a wrapper around nvcc. With a wrapper around
//! the host compiler, a stamp holds for one `PATH`.

use crate::{Code, Error, base::error::Result, host::cache::Key};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// What is passed on to Cargo, whether or not a product had to be made again.
pub(super) struct Stamp {
    pub files: Vec<String>,
    pub warnings: String,
}

fn path_of(product: &Path) -> PathBuf {
    product.with_extension("stamp")
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).map_err(|cause| cannot_write(path, &cause))
}

pub(super) fn cannot_write(path: &Path, cause: &std::io::Error) -> Error {
    Error::new(Code::WriteFailed, format!("cannot write {}: {cause}", path.display()))
        .with_fix("make room in Cargo's target directory")
}

fn checksum(key: Key, identity: Key, product: &Path, body: &str) -> String {
    key.key(identity).file(product).text(body).to_string()
}

impl Stamp {
    /// The stamp of a product that was made under `key` from files that have not changed since.
    pub(super) fn of_current(product: &Path, key: Key) -> Option<Self> {
        let text = fs::read_to_string(path_of(product)).ok()?;
        let (stored, body) = text.split_once('\n')?;
        let (files, warnings) = body.split_once("\n\n")?;
        let files: Vec<String> = files.lines().map(String::from).collect();
        if stored != checksum(key, Key::of_files(&files), product, body) {
            return None;
        }
        Some(Self { files, warnings: warnings.into() })
    }

    /// Writes the product. It is stamped only with the `identity` that its files had when read.
    pub(super) fn save(
        &self,
        product: &Path,
        bytes: &[u8],
        key: Key,
        identity: Option<Key>,
    ) -> Result<()> {
        write(&path_of(product), b"")?;
        write(product, bytes)?;
        let Some(identity) = identity else { return Ok(()) };
        let body = format!("{}\n\n{}", self.files.join("\n"), self.warnings);
        let text = format!("{}\n{body}", checksum(key, identity, product, &body));
        write(&path_of(product), text.as_bytes())
    }
}
