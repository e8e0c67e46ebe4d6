//! The author's own headers, found by reading the text. This comes before any compile, and takes
//! no account of conditions, so the cache does not rely on it.

use crate::{base::text, host::files};
use std::{collections::BTreeSet, path::PathBuf};

/// Enough for a look at what a source uses.
const MOST_FILES: usize = 500;

/// What the source and the headers that it reaches in `dirs` say.
#[derive(Default)]
pub(super) struct Reading {
    pub includes_our_header: bool,
    pub mentions_cuda: bool,
    /// The words that follow a `#pragma unroll`.
    pub in_unroll: BTreeSet<String>,
}

fn included_names(text: &str) -> impl Iterator<Item = &str> {
    let directives = text.lines().filter(|line| line.trim_start().starts_with('#'));
    directives.flat_map(|line| line.split("include").skip(1)).filter_map(|rest| {
        rest.trim_start_matches([' ', '\t', '(']).strip_prefix(['"', '<'])?.split(['"', '>']).next()
    })
}

fn mentions_cuda(text: &str) -> bool {
    let is_call = |word: &str| word == "thrust" || super::mentions::is_cuda_name(word);
    text.contains("<<<") || text::words(text).any(is_call)
}

/// Calls `visit` with the source, and with each header that it reaches in `dirs`.
pub(super) fn each_text(source: &str, dirs: &[PathBuf], visit: &mut dyn FnMut(&str)) {
    each_text_up_to(MOST_FILES, source, dirs, visit);
}

/// Also gives the headers that were read.
pub(super) fn each_text_up_to(
    most: usize,
    source: &str,
    dirs: &[PathBuf],
    visit: &mut dyn FnMut(&str),
) -> BTreeSet<PathBuf> {
    let mut read = BTreeSet::new();
    let mut unread: Vec<(Option<PathBuf>, String)> = vec![(None, source.into())];
    while let Some((own_dir, text)) = unread.pop() {
        visit(&text);
        for name in included_names(&text) {
            for path in own_dir.iter().chain(dirs).map(|dir| dir.join(name)) {
                if path.is_file() && read.len() < most && read.insert(files::real(&path)) {
                    let text = files::head(&path, super::unit::SIZE_LIMIT).unwrap_or_default();
                    unread.push((path.parent().map(Into::into), text));
                }
            }
        }
    }
    read
}

impl Reading {
    pub(super) fn of(source: &str, dirs: &[PathBuf]) -> Self {
        let mut reading = Self::default();
        each_text(source, dirs, &mut |text| {
            reading.mentions_cuda |= mentions_cuda(text);
            for rest in text.split("pragma unroll").skip(1) {
                let line = rest.lines().next().unwrap_or_default();
                reading.in_unroll.extend(text::words(line).map(String::from));
            }
            reading.includes_our_header |= included_names(text).any(|name| name == super::HEADER);
        });
        reading
    }
}
