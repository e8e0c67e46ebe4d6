//! Shows on stderr what the library is doing.
//!
//! A progress-bar crate would link the maths library, which costs a tenth of a cached answer.

use super::printer::note;
use cuprobe::Event;
use std::io::{IsTerminal, Write, stderr};

pub(super) fn show(event: Event<'_>, verbose: bool) {
    match event {
        Event::Command(line) if verbose => note(format!("({line})")),
        Event::Cached(step) if verbose => note(format!("# cached: {step}")),
        Event::Progress(line) => note(line),
        Event::Step { verb, done, total, .. } if total > 1 => show_count(verb, done, total),
        _ => {}
    }
}

/// Counts in place on a terminal, and elsewhere in a few lines.
fn show_count(verb: &str, done: usize, total: usize) {
    let line = format!("{verb} {done} of {total}");
    if stderr().is_terminal() {
        let text = if done == total { " ".repeat(line.len()) } else { line };
        let _ = stderr().write_all((text + "\r").as_bytes());
    } else if done == total || done.is_multiple_of(total.div_ceil(10).max(8)) {
        note(line);
    }
}

/// Shows a finished run, over the count that a terminal may have on that line.
pub(super) fn show_row(row: &str) {
    let width = if stderr().is_terminal() { "compiled 100000 of 100000".len() } else { 0 };
    note(format!("{row:width$}"));
}
