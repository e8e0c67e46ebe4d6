//! The part of a walk that goes through tar files, which conda's packages also are.

use super::{Walk, blame};
use crate::{
    base::error::Result,
    binary::built::{
        format::Packing,
        span::{bad_binary, unreadable},
    },
};
use std::io::{self, BufReader, Read};

/// That of conda's packages, which are packed at the highest level.
const MOST_WINDOW_BYTES: u64 = 128 << 20;
/// The library keeps a member's long name in memory, so its headers may take only this much.
const MOST_HEADER_BYTES: u64 = 1 << 20;

/// Gives no more bytes than it has been allowed.
struct Metered<'a, R>(R, &'a std::cell::Cell<u64>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.1.get() == 0 {
            return Err(io::Error::other("a member's headers take over 1 MiB"));
        }
        let count = (&mut self.0).take(self.1.get()).read(into)?;
        self.1.set(self.1.get() - count as u64);
        Ok(count)
    }
}

fn unpacked<'a>(packing: Packing, packed: &'a mut dyn Read) -> io::Result<Box<dyn Read + 'a>> {
    let packed = BufReader::with_capacity(1 << 16, packed);
    Ok(match packing {
        Packing::None => Box::new(packed),
        Packing::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
        Packing::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
        Packing::Xz => Box::new(lzma_rust2::XzReader::new(packed, true)),
        Packing::Zstd => {
            let mut decoder = ruzstd::decoding::FrameDecoder::new();
            decoder.set_max_window_size(MOST_WINDOW_BYTES);
            let stream = ruzstd::decoding::StreamingDecoder::new_with_decoder(packed, decoder);
            Box::new(stream.map_err(io::Error::other)?)
        }
    })
}

impl Walk<'_> {
    /// Its members are named as those of `path`.
    pub(super) fn tar(
        &mut self,
        path: &str,
        packing: Packing,
        packed: &mut dyn Read,
        depth: u32,
    ) -> Result<()> {
        let failed = |cause| blame(path, unreadable(cause));
        let allowed = std::cell::Cell::new(MOST_HEADER_BYTES);
        let mut archive =
            tar::Archive::new(Metered(unpacked(packing, packed).map_err(failed)?, &allowed));
        for entry in archive.entries().map_err(failed)? {
            self.system.cancel.check()?;
            let mut entry = entry.map_err(failed)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let (member, len) = (format!("{path}!{}", name.trim_start_matches("./")), entry.size());
            // Even a member that is passed over has to be unpacked, as have its headers.
            let headers = MOST_HEADER_BYTES.saturating_sub(allowed.get());
            self.input.spend(len.saturating_add(headers)).map_err(|error| blame(path, error))?;
            allowed.set(u64::MAX);
            if entry.header().entry_type().is_file() || entry.header().entry_type().is_gnu_sparse()
            {
                let result = self.member(&member, len, &mut entry, depth + 1, true);
                self.go_on(&member, result)?;
            } else {
                self.notes.pass_over(&member);
            }
            io::copy(&mut entry, &mut io::sink()).map_err(failed)?;
            allowed.set(MOST_HEADER_BYTES);
        }
        // Only the zeros at its end show a cut between two members, and any checksum follows them.
        let mut rest = archive.into_inner().0.take(MOST_HEADER_BYTES);
        match io::copy(&mut rest, &mut io::sink()).map_err(failed)? {
            0 => Err(blame(path, bad_binary("the tar file is cut off"))),
            _ => Ok(()),
        }
    }
}
