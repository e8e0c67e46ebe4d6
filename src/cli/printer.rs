//! Results go to stdout, as text or as one JSON object; everything else goes to stderr.

use super::progress;
use cuprobe::{Code, Error, Event, Warning};
use serde::Serialize;
use serde_json::json;
use std::{
    fmt::Display,
    io::{self, Write},
    path::{Path, PathBuf},
};

pub(super) struct Printer {
    pub json: bool,
}

#[derive(Serialize)]
struct Document<T> {
    format: u32,
    #[serde(flatten)]
    body: T,
}

/// Writes a line to stderr. There is nowhere to report a failure to do so.
pub(super) fn note(line: impl Display) {
    let _ = progress::suspend(|| io::stderr().write_all(format!("{line}\n").as_bytes()));
}

/// Writes the line that an event has for stderr, if it has one.
pub(super) fn note_event(event: Event<'_>, verbose: bool) {
    match event {
        Event::Command(line) if verbose => note(format!("({line})")),
        Event::Cached(step) if verbose => note(format!("# cached: {step}")),
        Event::Progress(line) => note(line),
        _ => {}
    }
}

pub(super) fn print(text: impl AsRef<[u8]>) -> Result<(), Error> {
    print_with(|stdout| stdout.write_all(text.as_ref()))
}

fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    progress::finish();
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        // A reader such as `head` has all that it wants.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(write_failed(cause)),
        _ => Ok(()),
    }
}

fn write_failed(cause: impl Display) -> Error {
    Error::new(Code::WriteFailed, format!("cannot write the result: {cause}"))
        .with_fix("check where stdout goes")
}

pub(super) fn print_json(body: impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_string_pretty(&Document { format: 1, body }).map_err(write_failed)?;
    print(json + "\n")
}

/// For a body that is too large to hold. Unlike [`print_json`], it may fail halfway.
pub(super) fn stream_json(body: impl Serialize) -> Result<(), Error> {
    print_with(|stdout| {
        serde_json::to_writer_pretty(&mut *stdout, &Document { format: 1, body })?;
        writeln!(stdout)
    })
}

/// The file that an option names, unless that is `-`, which means stdout.
pub(super) fn named_file(option: &Option<PathBuf>) -> Option<&Path> {
    option.as_deref().filter(|path| path.as_os_str() != "-")
}

impl Printer {
    /// Prints `body`, which holds the warnings too, or else the warnings and `text`. Gives the exit
    /// status of a command that has nothing more to do.
    pub(super) fn answer(
        &self,
        body: impl Serialize,
        warnings: &[Warning],
        text: impl FnOnce() -> String,
    ) -> Result<u8, Error> {
        if self.json {
            print_json(body)?;
            return Ok(0);
        }
        warnings.iter().for_each(note);
        let text = text();
        if !text.is_empty() {
            print(format!("{}\n", text.trim_end()))?;
        }
        Ok(0)
    }

    /// Writes a line to stderr, unless the JSON says the same.
    pub(super) fn remark(&self, line: impl Display) {
        if !self.json {
            note(line);
        }
    }

    /// Reports an error, and gives its exit status.
    pub(super) fn fail(&self, error: &Error) -> u8 {
        let body = json!({ "error": error, "warnings": error.warnings() });
        if !self.json || print_json(body).is_err() {
            error.warnings().iter().for_each(note);
            note(error);
        }
        error.exit_code()
    }
}
