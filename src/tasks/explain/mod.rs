//! What an error means, given its number, its name, its message or a whole log. It needs no CUDA.
//!
//! A text that is one number or name is looked up (`known`). Any other is cut into lines and words
//! (`line`), and searched (`search`) for names, for the `pattern`s of the table of `messages`, and
//! for `numbers`. The doctor reads the same table, through `causes`.

mod causes;
mod explanation;
mod known;
mod line;
mod messages;
mod numbers;
mod pattern;
mod search;

pub(crate) use causes::{Cause, causes};
pub use explanation::Explanation;

use crate::{
    Code, Error,
    base::{error::Result, text},
};
use known::Known;
use std::io::Read;

const MAX_LOG_BYTES: usize = 64 << 20;

/// Fails if `text` holds no error that is known.
pub(crate) fn explain(text: &str) -> Result<Vec<Explanation>> {
    check_size(text.len())?;
    let found = find(text);
    if found.is_empty() {
        return Err(unknown(text.trim()));
    }
    Ok(found)
}

/// A log with no known error gives an empty list.
pub(crate) fn explain_log(log: impl Read) -> Result<Vec<Explanation>> {
    let mut bytes = Vec::new();
    log.take(MAX_LOG_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|cause| {
        Error::new(Code::BadParam, format!("cannot read the log: {cause}"))
            .with_fix("give it a text file, as in `cuprobe explain - < build.log`")
    })?;
    check_size(bytes.len())?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok(find(&text))
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MAX_LOG_BYTES {
        return Ok(());
    }
    let message = format!("the log is over the limit of {} MiB", MAX_LOG_BYTES >> 20);
    Err(Error::new(Code::LimitExceeded, message)
        .with_fix("give it the end: tail -c 60M FILE | cuprobe explain -"))
}

fn find(text: &str) -> Vec<Explanation> {
    let named = Known::look_up(text.trim());
    if named.is_empty() {
        return search::errors_in(text);
    }
    named.into_iter().map(Explanation::of).collect()
}

fn unknown(query: &str) -> Error {
    const FIX: &str = "give a number (209), a CUDA name, a code (no-driver) or a message in quotes; \
                       for a log, run `cuprobe explain - < FILE`";
    if query.len() > 100 || query.contains(char::is_whitespace) {
        return Error::new(Code::BadParam, "the text holds no error that cuprobe knows")
            .with_fix(FIX);
    }
    let names = Known::all().map(Known::name).filter(|name| resembles(query, name));
    Error::new(Code::BadParam, format!("{query:?} is not an error that cuprobe knows"))
        .with_fix(text::suggest(query, names, FIX))
}

/// Whether `query` is `name` with a slip of the hand, or the end of it. The usual measure of
/// likeness would relate any two names that start with `cudaError`.
fn resembles(query: &str, name: &str) -> bool {
    let (query, name) = (query.to_lowercase(), name.to_lowercase());
    let slips = (query.len() / 5).min(2);
    strsim::damerau_levenshtein(&query, &name) <= slips
        || (query.len() >= 8 && name.ends_with(&query))
}
