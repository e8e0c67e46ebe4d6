//! A buffer's elements, in memory or in a `.npy` file.

use crate::{Code, DataType, Error, base::error::Result};
use npyz::{DType, NpyHeader, Order};
use std::{
    fmt,
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::Arc,
};

const CHUNK_BYTES: u64 = 4 << 20;
/// NumPy's own headers have a few hundred bytes.
const MOST_HEADER_BYTES: u64 = 64 << 10;

/// The elements of a buffer. Clones share them.
#[derive(Clone)]
pub struct Array {
    pub(crate) r#type: DataType,
    pub(crate) len: u64,
    storage: Storage,
}

#[derive(Clone)]
enum Storage {
    Memory(Arc<Vec<u8>>),
    /// With the offset of the first element.
    File(PathBuf, u64),
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.len, self.r#type)
    }
}

fn bad_file(path: &Path, cause: impl fmt::Display) -> Error {
    Error::new(Code::BadParam, format!("{}: {cause}", path.display()))
        .with_fix("write it with numpy.save(file, numpy.ascontiguousarray(array))")
}

/// NumPy has no bfloat16. It is saved as bare bytes or as integers, which `wanted` then explains.
fn type_of(dtype: &DType, wanted: Option<DataType>) -> Option<DataType> {
    let DType::Plain(name) = dtype else { return None };
    let name = name.to_string();
    let code = name.strip_prefix(['<', '|'])?;
    if wanted == Some(DataType::Bfloat16) && ["V2", "u2", "i2"].contains(&code) {
        return wanted;
    }
    DataType::named(code)
}

impl Array {
    /// Elements in little-endian order.
    ///
    /// # Errors
    ///
    /// `bad-param` if the bytes are no whole number of elements.
    pub fn new(r#type: DataType, bytes: Vec<u8>) -> Result<Self> {
        if !(bytes.len() as u64).is_multiple_of(r#type.size()) {
            let message = format!("{} bytes are no whole number of {type}", bytes.len());
            return Err(Error::new(Code::BadParam, message).with_fix("give the array's own type"));
        }
        let len = bytes.len() as u64 / r#type.size();
        Ok(Self { r#type, len, storage: Storage::Memory(Arc::new(bytes)) })
    }

    /// Reads the header of a `.npy` file. `wanted` is the type of the buffer that it is for.
    pub(super) fn open(path: &Path, wanted: Option<DataType>) -> Result<Self> {
        let unreadable = |cause| bad_file(path, cause);
        let size =
            path.metadata().map_err(|cause| unreadable(cause).with_fix("name a .npy file"))?.len();
        // It is read more than once, which a pipe does not allow.
        if !path.is_file() {
            return Err(bad_file(path, "it is not a regular file"));
        }
        let mut file = File::open(path).map_err(unreadable)?;
        let header = NpyHeader::from_reader((&file).take(MOST_HEADER_BYTES))
            .map_err(|cause| bad_file(path, format!("it is no .npy file: {cause}")))?;
        let start = file.stream_position().map_err(unreadable)?;
        let Some(r#type) = type_of(&header.dtype(), wanted) else {
            let error = bad_file(path, format!("it has elements of {}", header.dtype().descr()));
            return Err(error.with_fix(
                "save little-endian integers or reals; for structs, view them as uint8",
            ));
        };
        if header.order() == Order::Fortran && header.shape().iter().filter(|n| **n > 1).count() > 1
        {
            return Err(bad_file(path, "it is in Fortran's order"));
        }
        let bytes = header.shape().iter().try_fold(r#type.size(), |bytes, n| bytes.checked_mul(*n));
        if bytes != Some(size - start) {
            return Err(bad_file(path, "it is cut off, or has more than its header says"));
        }
        Ok(Self { r#type, len: header.len(), storage: Storage::File(path.to_owned(), start) })
    }

    pub(crate) fn size(&self) -> u64 {
        self.len * self.r#type.size()
    }

    /// Calls `visit` with its bytes, a few MiB at a time.
    pub(crate) fn each_chunk(&self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (path, start) = match &self.storage {
            Storage::Memory(bytes) => {
                return bytes.chunks(CHUNK_BYTES as usize).try_for_each(visit);
            }
            Storage::File(path, start) => (path, *start),
        };
        let unreadable = |cause| bad_file(path, cause);
        let mut file = File::open(path).map_err(unreadable)?;
        file.seek(SeekFrom::Start(start)).map_err(unreadable)?;
        for done in (0..self.size()).step_by(CHUNK_BYTES as usize) {
            let mut chunk = vec![0; CHUNK_BYTES.min(self.size() - done) as usize];
            file.read_exact(&mut chunk).map_err(unreadable)?;
            visit(&chunk)?;
        }
        Ok(())
    }
}
