//! Reads recorded points and their times from CSV.
//!
//! With a column `error` after `ms`, the file is as `tune --csv` writes it: the parameters come
//! before those two, and the size after `gpu`. Otherwise each column but `ms` is a parameter.

use crate::{
    Code, Error,
    base::{error::Result, text},
    probe::{
        param::{Binding, check_name},
        points::Point,
    },
    tune::space::points_file::parse::{RowReader, param_of_cell},
};
use serde_json::{Map, Value};
use std::{collections::HashMap, path::Path};

const MOST_ROWS: usize = 1_000_000;
const MOST_SIZES: usize = 1000;

/// The rows of one size on one GPU.
pub(super) struct Recording {
    pub size: Map<String, Value>,
    pub gpu: Option<String>,
    /// For each parameter, the values that it takes.
    columns: Vec<Vec<Binding>>,
    /// For each row, the number of each of its values.
    rows: Vec<Vec<u32>>,
    /// For each row, its time or why it failed.
    pub outcomes: Vec<Result<f64, Code>>,
}

/// Which columns hold what.
struct Columns {
    params: Vec<usize>,
    ms: usize,
    error: Option<usize>,
    gpu: Option<usize>,
    size: Vec<usize>,
}

fn bad(message: impl Into<String>) -> Error {
    Error::new(Code::BadParam, message).with_fix(
        "give CSV with a column for each parameter and one named ms, as `tune --csv` writes",
    )
}

impl Columns {
    fn of(names: &[String]) -> Result<Self> {
        let (count, after) =
            (names.len(), |at: usize, name| (at..names.len()).find(|own| names[*own] == name));
        let columns = match names.windows(2).rposition(|pair| pair == ["ms", "error"]) {
            Some(ms) => {
                let gpu = after(ms, "gpu");
                let size = (gpu.map_or(count, |gpu| gpu + 1)..count).collect();
                Self { params: (0..ms).collect(), ms, error: Some(ms + 1), gpu, size }
            }
            None => {
                let ms = after(0, "ms").ok_or_else(|| bad("it has no column named ms"))?;
                let params = (0..count).filter(|at| *at != ms).collect();
                Self { params, ms, error: None, gpu: None, size: Vec::new() }
            }
        };
        for (done, at) in columns.params.iter().enumerate() {
            check_name(&names[*at])?;
            if columns.params[..done].iter().any(|other| names[*other] == names[*at]) {
                return Err(bad(format!("it has two columns named {}", names[*at])));
            }
        }
        Ok(columns)
    }

    fn outcome(&self, cells: &[String]) -> Result<Result<f64, Code>> {
        let (ms, error) = (&cells[self.ms], self.error.map_or("", |at| &cells[at]));
        // A decimal comma must not pass for a failure.
        if !ms.is_empty() {
            param_of_cell("ms", ms)?;
        }
        let ms = ms.parse().ok().filter(|ms: &f64| ms.is_normal() && *ms > 0.0 && error.is_empty());
        let code = || {
            *Code::ALL.iter().find(|code| code.as_str() == error).unwrap_or(&Code::VariantFailed)
        };
        Ok(ms.ok_or_else(code))
    }

    fn size(&self, names: &[String], cells: &[String]) -> Result<Map<String, Value>> {
        let value = |at: &usize| match cells[*at].trim_end_matches(".0").parse::<i64>() {
            Ok(whole) => Ok((names[*at].clone(), whole.into())),
            Err(_) => Err(bad(format!(
                "{} comes after gpu, and so must be a size, but is no whole number",
                text::printable(&names[*at])
            ))),
        };
        self.size.iter().map(value).collect()
    }
}

impl Recording {
    pub(super) fn point(&self, row: usize) -> Point {
        let values = self.columns.iter().zip(&self.rows[row]);
        values.map(|(column, at)| column[*at as usize].clone()).collect()
    }

    /// In the order of the file.
    pub(super) fn read_all(path: &Path) -> Result<Vec<Self>> {
        let mut file = RowReader::open(path)?;
        let (mut next, names) = (file.next_cells()?, file.names.clone());
        let columns = Columns::of(&names).map_err(|error| error.about(&file.path))?;
        let (mut all, mut positions) = (Vec::<Self>::new(), HashMap::new());
        // Each text is parsed once.
        let mut numbers = HashMap::new();
        for count in 1.. {
            let Some((line, mut cells)) = next else { break };
            let here = |error| file.at_line(line, error);
            let size = columns.size(&names, &cells).map_err(here)?;
            let gpu = columns.gpu.map(|at| cells[at].clone()).filter(|name| !name.is_empty());
            let position = *positions.entry((size.clone(), gpu.clone())).or_insert(all.len());
            if count > MOST_ROWS || position == MOST_SIZES {
                let message = format!("{} has over a million rows or 1,000 sizes", file.path);
                return Err(
                    Error::new(Code::LimitExceeded, message).with_fix("replay a part of it")
                );
            }
            if position == all.len() {
                let columns = vec![Vec::new(); columns.params.len()];
                all.push(Self { size, gpu, columns, rows: Vec::new(), outcomes: Vec::new() });
            }
            let (recording, mut row) = (&mut all[position], Vec::new());
            recording.outcomes.push(columns.outcome(&cells).map_err(here)?);
            for (column, at) in recording.columns.iter_mut().zip(&columns.params) {
                let key = (position, *at, std::mem::take(&mut cells[*at]));
                if !numbers.contains_key(&key) {
                    column.push(binding(&names[*at], &key.2).map_err(here)?);
                    numbers.insert(key.clone(), column.len() as u32 - 1);
                }
                row.push(numbers[&key]);
            }
            recording.rows.push(row);
            next = file.next_cells()?;
        }
        if all.is_empty() { Err(bad("it holds no point").about(&file.path)) } else { Ok(all) }
    }
}

/// Text that is no code is a string, since `--csv` writes those without their quotes.
fn binding(name: &str, cell: &str) -> Result<Binding> {
    let param = param_of_cell(name, cell)?;
    Binding::new(name, None, &param)
        .or_else(|_| Binding::new(name, Some(crate::ParamType::String), &param))
}
