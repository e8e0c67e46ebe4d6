//! Keeps a sweep's runs until they are printed, in a temporary file once they are large.

use cuprobe::{Code, Error, Run};
use serde::{Serialize, Serializer, ser::SerializeSeq};
use std::{
    cell::RefCell,
    collections::BTreeMap,
    fmt::Display,
    io::{Read, Seek, SeekFrom, Write},
};
use tempfile::SpooledTempFile;

const MOST_IN_MEMORY: usize = 8 << 20;

pub(super) struct RunBuffer {
    file: RefCell<SpooledTempFile>,
    /// By position, where each run starts and how long it is.
    places: BTreeMap<usize, (u64, usize)>,
}

fn unusable(cause: impl Display) -> Error {
    Error::new(Code::TempDirUnusable, format!("cannot keep the runs in a temporary file: {cause}"))
        .with_fix("make room there, or set TMPDIR (on Windows, TEMP) to another directory")
}

impl RunBuffer {
    pub(super) fn new() -> Self {
        Self { file: RefCell::new(SpooledTempFile::new(MOST_IN_MEMORY)), places: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, position: usize, run: &Run) -> Result<(), Error> {
        let (file, bytes) = (self.file.get_mut(), serde_json::to_vec(run).map_err(unusable)?);
        let start = file.seek(SeekFrom::End(0)).map_err(unusable)?;
        file.write_all(&bytes).map_err(unusable)?;
        self.places.insert(position, (start, bytes.len()));
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    /// How many runs come before the one at `position`, if that one is here.
    pub(super) fn index_of(&self, position: usize) -> Option<usize> {
        self.places.keys().position(|own| *own == position)
    }

    fn read(&self, (start, length): (u64, usize)) -> Result<Run, Error> {
        let (mut file, mut bytes) = (self.file.borrow_mut(), vec![0; length]);
        file.seek(SeekFrom::Start(start))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(unusable)?;
        serde_json::from_slice(&bytes).map_err(unusable)
    }

    pub(super) fn get(&self, index: usize) -> Result<Option<Run>, Error> {
        self.places.values().nth(index).map(|place| self.read(*place)).transpose()
    }

    /// In the order of their positions.
    pub(super) fn runs(&self) -> impl Iterator<Item = Result<Run, Error>> {
        self.places.values().map(|place| self.read(*place))
    }
}

impl Serialize for RunBuffer {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut list = to.serialize_seq(Some(self.len()))?;
        for run in self.runs() {
            list.serialize_element(
                &run.map_err(|error| serde::ser::Error::custom(error.message()))?,
            )?;
        }
        list.end()
    }
}
