//! The points of `--points`.

pub(crate) mod parse;

use crate::{
    Code, Declaration, Error, Param,
    base::error::Result,
    probe::{
        param::{Binding, check_name},
        points::Point,
    },
};
use parse::{Row, RowReader};
use std::path::Path;

/// A points file whose first row has been read.
pub(crate) struct PointsFile {
    file: RowReader,
    first: Option<Row>,
}

impl PointsFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut file = RowReader::open(path)?;
        let Some(first) = file.next_row()? else {
            return Err(Error::new(Code::BadParam, format!("{} holds no point", path.display()))
                .with_fix(
                    "name the parameters in the first row, and give a point in each of the others",
                ));
        };
        for name in &file.names {
            check_name(name)
                .map_err(|error| error.about(&format!("the header of {}", file.path)))?;
        }
        Ok(Self { file, first: Some(first) })
    }

    /// Each parameter with its first value.
    pub(crate) fn columns(&self) -> Vec<(String, Vec<Param>)> {
        let values = self.first.iter().flat_map(|row| &row.values);
        self.file.names.iter().cloned().zip(values.map(|value| vec![value.clone()])).collect()
    }

    /// The next row, with the types that the source declares.
    pub(crate) fn next_point(&mut self, declared: &[Declaration]) -> Result<Option<Point>> {
        let row = match self.first.take() {
            Some(row) => Some(row),
            None => self.file.next_row()?,
        };
        let Some(Row { line, values }) = row else { return Ok(None) };
        let bind = |(name, value): (&String, &Param)| {
            let kind = declared.iter().find(|one| one.name == *name).map(|one| one.kind);
            Binding::new(name, kind, value).map_err(|error| self.file.at_line(line, error))
        };
        self.file.names.iter().zip(&values).map(bind).collect::<Result<_>>().map(Some)
    }
}
