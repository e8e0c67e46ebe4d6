//! Reads a file of points a row at a time: CSV with a header, or JSON Lines.

use crate::{
    Code, Error, Param,
    base::{error::Result, text},
    tune::lines,
};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::{Map, Value};
use std::{
    fs::File,
    io::{BufReader, Cursor, Read, Take},
    path::Path,
};

/// The header is looked for in this much of the file.
const HEAD_BYTES: u64 = 64 << 10;
const SEPARATORS: &[u8] = b",;\t|";

/// One point, with its values in the order of [`RowReader::names`].
pub(super) struct Row {
    pub line: u64,
    pub values: Vec<Param>,
}

enum Format {
    /// With whether each column has a name.
    Csv(csv::Reader<Take<Box<dyn Read>>>, Vec<bool>),
    /// With the number of lines that have been read.
    JsonLines(BufReader<Box<dyn Read>>, u64),
}

pub(crate) struct RowReader {
    pub path: String,
    /// Empty until the first row has been read.
    pub names: Vec<String>,
    format: Format,
}

fn bad(message: impl Into<String>) -> Error {
    Error::new(Code::BadParam, message)
        .with_fix("give CSV whose first row names the parameters, or a JSON object on each line")
}

fn not_utf8() -> Error {
    bad("it is not text in UTF-8").with_fix("save it as CSV in UTF-8")
}

/// Names hold no separator, so the first one in the header is the file's.
fn separator_in(head: &[u8]) -> u8 {
    let mut header = head.iter().take_while(|byte| !b"\r\n".contains(byte));
    header.find(|byte| SEPARATORS.contains(byte)).copied().unwrap_or(b',')
}

pub(crate) fn param_of_cell(name: &str, cell: &str) -> Result<Param> {
    let digits = cell.strip_prefix('-').unwrap_or(cell);
    if cell.is_empty() {
        return Err(
            bad(format!("{name} has no value")).with_fix("fill the cell, or remove the row")
        );
    }
    // It may be 1.5 or 1500.
    if digits.split_once(',').is_some_and(|(whole, part)| {
        [whole, part]
            .iter()
            .all(|side| !side.is_empty() && side.bytes().all(|byte| byte.is_ascii_digit()))
    }) {
        return Err(bad(format!("{name} is {cell:?}, a number with a comma"))
            .with_fix("write numbers with a decimal point, and with no separator of thousands"));
    }
    Ok(Param::infer(cell))
}

/// The next row that is not blank.
fn next_record(reader: &mut csv::Reader<Take<Box<dyn Read>>>) -> Result<Option<csv::StringRecord>> {
    let mut record = csv::StringRecord::new();
    loop {
        reader.get_mut().set_limit(lines::MOST_BYTES);
        let read = reader.read_record(&mut record);
        if reader.get_ref().limit() == 0 {
            return Err(lines::too_long());
        }
        match read {
            Ok(true) if record.iter().all(|cell| cell.trim().is_empty()) => {}
            Ok(true) => return Ok(Some(record)),
            Ok(false) => return Ok(None),
            Err(cause) if cause.is_io_error() => return Err(bad(cause.to_string())),
            Err(_) => return Err(not_utf8()),
        }
    }
}

/// Those of the columns that have a name.
fn cells_of_record(record: &csv::StringRecord, is_named: &[bool]) -> Result<Vec<String>> {
    let mut cells = Vec::new();
    for column in 0..record.len().max(is_named.len()) {
        let cell = record.get(column).unwrap_or_default().trim();
        if is_named.get(column) == Some(&true) {
            cells.push(cell.to_owned());
        } else if !cell.is_empty() {
            let cell = text::excerpt(cell);
            return Err(bad(format!("column {} holds {cell:?}, and has no name", column + 1)));
        }
    }
    Ok(cells)
}

fn values_of_object(line: &str, names: &mut Vec<String>) -> Result<Vec<Param>> {
    let object: Map<String, Value> = serde_json::from_str(line)
        .map_err(|cause| bad(format!("it is no whole JSON object: {cause}")))?;
    if names.is_empty() {
        names.extend(object.keys().cloned());
    }
    if object.is_empty() || !object.keys().eq(names.iter()) {
        let own = text::excerpt(&text::join(object.keys(), ", "));
        return Err(bad(format!(
            "it names {{{own}}}, and each line must name the same parameters"
        )));
    }
    let param = |(name, value): (&String, &Value)| {
        Param::from_json(value).ok_or_else(|| bad(format!("{name} is no number, bool or string")))
    };
    object.iter().map(param).collect()
}

impl RowReader {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let shown = path.display().to_string();
        Self::start(path, shown.clone()).map_err(|error| error.about(&shown))
    }

    fn start(path: &Path, shown: String) -> Result<Self> {
        let file = File::open(path).map_err(|cause| bad(cause.to_string()))?;
        let mut rest =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let mut head = Vec::new();
        rest.by_ref()
            .take(HEAD_BYTES)
            .read_to_end(&mut head)
            .map_err(|cause| bad(cause.to_string()))?;
        if head.contains(&0) {
            return Err(bad(
                "it is a workbook, other binary data, or UTF-16 with no byte-order mark",
            )
            .with_fix("save it as CSV in UTF-8"));
        }
        let first = head.trim_ascii_start().first().copied();
        let separator = separator_in(head.trim_ascii_start());
        let whole: Box<dyn Read> = Box::new(Cursor::new(head).chain(rest));
        if first == Some(b'[') {
            return Err(bad("it is a JSON list")
                .with_fix("put each object on a line of its own, as `jq -c '.[]'` does"));
        }
        if first == Some(b'{') {
            return Ok(Self {
                path: shown,
                names: Vec::new(),
                format: Format::JsonLines(BufReader::new(whole), 0),
            });
        }

        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .from_reader(whole.take(0));
        let mut header = next_record(&mut reader)?.unwrap_or_default();
        // Excel's hint at the separator.
        if header.get(0) == Some("sep=") {
            header = next_record(&mut reader)?.unwrap_or_default();
        }
        let cells = || header.iter().map(str::trim);
        let names = cells().filter(|name| !name.is_empty()).map(String::from).collect();
        let is_named = cells().map(|name| !name.is_empty()).collect();
        Ok(Self { path: shown, names, format: Format::Csv(reader, is_named) })
    }

    pub(crate) fn at_line(&self, line: u64, error: Error) -> Error {
        error.about(&format!("{}, line {line}", self.path))
    }

    /// The next row of CSV as text, with its line.
    pub(crate) fn next_cells(&mut self) -> Result<Option<(u64, Vec<String>)>> {
        let Format::Csv(reader, is_named) = &mut self.format else {
            return Err(bad("it is no CSV").about(&self.path).with_fix("write it with --csv"));
        };
        let Some(record) = next_record(reader).map_err(|error| error.about(&self.path))? else {
            return Ok(None);
        };
        let line = record.position().map_or(0, csv::Position::line);
        let cells = cells_of_record(&record, is_named);
        Ok(Some((line, cells.map_err(|error| self.at_line(line, error))?)))
    }

    pub(super) fn next_row(&mut self) -> Result<Option<Row>> {
        let (line, values) = match &mut self.format {
            Format::Csv(..) => {
                let Some((line, cells)) = self.next_cells()? else { return Ok(None) };
                let named = self.names.iter().zip(&cells);
                (line, named.map(|(name, cell)| param_of_cell(name, cell)).collect())
            }
            Format::JsonLines(reader, count) => {
                let mut text = String::new();
                while text.trim().is_empty() {
                    *count += 1;
                    let line = lines::next(reader, |cause| bad(cause.to_string()));
                    let Some(bytes) = line.map_err(|error| error.about(&self.path))? else {
                        return Ok(None);
                    };
                    text = String::from_utf8(bytes).map_err(|_| not_utf8().about(&self.path))?;
                }
                (*count, values_of_object(&text, &mut self.names))
            }
        };
        Ok(Some(Row { line, values: values.map_err(|error| self.at_line(line, error))? }))
    }
}
