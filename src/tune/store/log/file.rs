//! Reads and writes a log: a line of JSON for each finished point. `docs/formats.md` has the format.

use super::setup::Setup;
use crate::{
    Code, Error, Run,
    base::{error::Result, json},
    tune::{backend::Figures, lines},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

const FORMAT: u64 = 1;
/// How each line starts, by which it is found even where `cat` has put it behind a cut one.
const START: &str = "{\"log_format\":";

const COUNTS: [&str; 4] = ["/log_format", "/ordinal", "/setup/gpu/sm_count", "/error/cuda/number"];

/// Digests of all that a point's compile and link read, beside its sources.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct InputDigests {
    /// Of the user's headers and libraries.
    pub own: String,
    /// Of the toolkit's and the system's.
    pub tools: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Line {
    pub log_format: u64,
    #[serde(flatten)]
    pub run: Run,
    /// The figures of the kernels that `--where` ruled out, if the point was not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruled_out: Option<Vec<Figures>>,
    /// The figures by which `--where` let a variant run. Those in the run are of its real launch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admitted_by: Option<Figures>,
    /// The parameters that were code although the source does not declare them as types.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub code_params: Vec<String>,
    pub timeout_s: f64,
    pub inputs: Option<InputDigests>,
    pub setup: Setup,
    /// Whether a tool has saved its whole numbers as reals.
    #[serde(skip)]
    pub has_real_counts: bool,
}

impl Line {
    pub(super) fn new(run: Run, timeout_s: f64, setup: Setup) -> Self {
        let (ruled_out, admitted_by, code_params, inputs) = (None, None, Vec::new(), None);
        Self {
            log_format: FORMAT,
            run,
            ruled_out,
            admitted_by,
            code_params,
            timeout_s,
            inputs,
            setup,
            has_real_counts: false,
        }
    }

    /// Turns back into whole numbers those parameters that are such in `point`.
    pub(super) fn restore_params(&mut self, point: &Map<String, Value>) {
        for (name, value) in &mut self.run.params {
            if self.has_real_counts && point.get(name).is_some_and(|own| !own.is_f64()) {
                json::restore_counts(value, &[""]);
            }
        }
    }

    /// Makes `change` to all the text that a program or a compiler wrote, but for the error.
    pub(super) fn change_output(&mut self, change: &dyn Fn(&str) -> String) {
        let Run { stdout, stderr, values, kernel, .. } = &mut self.run;
        (*stdout, *stderr) = (change(stdout), change(stderr));
        let figures = kernel
            .iter_mut()
            .chain(&mut self.admitted_by)
            .chain(self.ruled_out.iter_mut().flatten());
        let mut unread: Vec<_> = figures.chain([values]).flat_map(Map::values_mut).collect();
        while let Some(value) = unread.pop() {
            match value {
                Value::String(text) => *text = change(text),
                Value::Array(items) => unread.extend(items),
                Value::Object(fields) => unread.extend(fields.values_mut()),
                _ => {}
            }
        }
    }
}

pub(super) struct LogFile {
    pub path: PathBuf,
}

/// Whether this is what is left of a line whose writer was killed. A power cut can leave NULs.
fn is_cut(piece: &str) -> bool {
    let piece = piece.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}');
    START.starts_with(piece) || piece.starts_with(START)
}

/// The whole records in one line of the file, or what is wrong with it.
fn records_in(text: &str) -> Result<Vec<Line>, String> {
    let mut records = Vec::new();
    let mut rest = text.trim_start_matches('\u{feff}').trim();
    while !rest.is_empty() {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Map<String, Value>>();
        if let Some(Ok(record)) = values.next() {
            let mut record = Value::from(record);
            let has_real_counts = record["log_format"].is_f64();
            json::restore_counts(&mut record, &COUNTS);
            match record.get("log_format").and_then(Value::as_u64) {
                Some(FORMAT) => {}
                Some(newer) => {
                    return Err(format!("it is of format {newer}, which needs a newer cuprobe"));
                }
                None => return Err("it is no line of a log".into()),
            }
            let line = serde_json::from_value(record).map_err(|cause| cause.to_string())?;
            records.push(Line { has_real_counts, ..line });
            rest = rest[values.byte_offset()..].trim_start();
            continue;
        }
        let next =
            rest.match_indices(START).map(|(at, _)| at).find(|at| *at > 0).unwrap_or(rest.len());
        if !is_cut(&rest[..next]) {
            return Err("it is no line of a log".into());
        }
        rest = &rest[next..];
    }
    Ok(records)
}

impl LogFile {
    pub(super) fn new(path: &Path) -> Self {
        Self { path: path.to_owned() }
    }

    pub(super) fn bad(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(Code::BadLog, format!("{}: {cause}", self.path.display()))
            .with_fix("name another log; this file has not been changed")
    }

    /// Calls `visit` with each record, until it gives `false`. A log that is not there has none.
    pub(super) fn read(&self, visit: &mut dyn FnMut(Line) -> Result<bool>) -> Result<()> {
        match self.path.metadata() {
            Ok(meta) if meta.is_file() => {}
            Ok(_) => return Err(self.bad("it is not a regular file")),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(cause) => return Err(self.bad(cause)),
        }
        let file = File::open(&self.path).map_err(|cause| self.bad(cause))?;
        let mut reader = BufReader::new(file);
        for number in 1.. {
            let line = lines::next(&mut reader, |cause| self.bad(cause));
            let place = |error: Error| match error.code() {
                Code::LimitExceeded => error.about(&self.path.display().to_string()),
                _ => error,
            };
            let Some(bytes) = line.map_err(place)? else { break };
            if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
                return Err(self.bad("it is in UTF-16").with_fix("save it as UTF-8"));
            }
            let records = records_in(&String::from_utf8_lossy(&bytes));
            for record in records.map_err(|cause| self.bad(format!("line {number}: {cause}")))? {
                if !visit(record)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn write_failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(Code::WriteFailed, format!("cannot write {}: {cause}", self.path.display()))
            .with_fix("name a file that you may write, in a directory that exists and has room")
    }

    /// Opens it for adding, and ends a cut last line.
    pub(super) fn open(&self) -> Result<File> {
        let open = || {
            let mut file = File::options().read(true).append(true).create(true).open(&self.path)?;
            let mut last = [b'\n'];
            if file.seek(SeekFrom::End(-1)).is_ok() {
                file.read_exact(&mut last)?;
            }
            if last != [b'\n'] {
                file.write_all(b"\n")?;
            }
            Ok(file)
        };
        open().map_err(|cause: io::Error| self.write_failed(cause))
    }

    /// One write, so that the lines of two writers do not run into each other.
    pub(super) fn add(&self, mut file: &File, line: &Line) -> Result<()> {
        let text = serde_json::to_string(line).map_err(|cause| self.write_failed(cause))? + "\n";
        // Such a line would keep all the others from being read. Its point is run again instead.
        if text.len() as u64 >= lines::MOST_BYTES {
            return Ok(());
        }
        file.write_all(text.as_bytes()).map_err(|cause| self.write_failed(cause))
    }
}
