//! Reads the lines of a log or a points file, up to the limit on their length.

use crate::{Code, Error, base::error::Result};
use std::io::{self, BufRead, Read};

pub(super) const MOST_BYTES: u64 = 128 << 20;

pub(super) fn too_long() -> Error {
    Error::new(Code::LimitExceeded, "a line is longer than 128 MiB")
        .with_fix("check that this is the right file")
}

/// The next line, with its end; `None` after the last.
pub(super) fn next(
    reader: &mut impl BufRead,
    unreadable: impl FnOnce(io::Error) -> Error,
) -> Result<Option<Vec<u8>>> {
    let (mut line, mut limited) = (Vec::new(), reader.take(MOST_BYTES));
    limited.read_until(b'\n', &mut line).map_err(unreadable)?;
    if limited.limit() == 0 {
        return Err(too_long());
    }
    Ok(Some(line).filter(|line| !line.is_empty()))
}
