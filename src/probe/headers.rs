//! The author's own headers, found by reading the text. This comes before any compile, and takes
//! no account of conditions, so the cache does not rely on it.

use crate::{base::text, host::files};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

const MOST_FILES: usize = 500;

/// What the source and the headers that it reaches in `dirs` say.
#[derive(Default)]
pub(super) struct Reading {
    pub includes_our_header: bool,
    pub mentions_cuda: bool,
}

fn included_names(text: &str) -> impl Iterator<Item = &str> {
    let directives = text.lines().filter(|line| line.trim_start().starts_with('#'));
    directives.flat_map(|line| line.split("include").skip(1)).filter_map(|rest| {
        rest.trim_start_matches([' ', '\t', '(']).strip_prefix(['"', '<'])?.split(['"', '>']).next()
    })
}

fn mentions_cuda(text: &str) -> bool {
    let is_call = |word: &str| {
        let rest = word.strip_prefix("cuda").or(word.strip_prefix("cu"));
        word == "thrust"
            || rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
    };
    text.contains("<<<") || text::words(text).any(is_call)
}

/// Calls `visit` with the source, and with each header that it reaches in `dirs`.
fn each_text(source: &str, dirs: &[PathBuf], visit: &mut dyn FnMut(&str)) {
    let mut read = BTreeSet::new();
    let mut unread: Vec<(Option<PathBuf>, String)> = vec![(None, source.into())];
    while let Some((own_dir, text)) = unread.pop() {
        visit(&text);
        for name in included_names(&text) {
            for path in own_dir.iter().chain(dirs).map(|dir| dir.join(name)) {
                if path.is_file() && read.len() < MOST_FILES && read.insert(files::real(&path)) {
                    let text = files::head(&path, super::unit::SIZE_LIMIT).unwrap_or_default();
                    unread.push((path.parent().map(Into::into), text));
                }
            }
        }
    }
}

impl Reading {
    pub(super) fn of(source: &str, dirs: &[PathBuf]) -> Self {
        let mut reading = Self::default();
        each_text(source, dirs, &mut |text| {
            reading.mentions_cuda |= mentions_cuda(text);
            reading.includes_our_header |= included_names(text).any(|name| name == super::HEADER);
        });
        reading
    }
}

/// The names that the preprocessor's conditions test, directly or through other macros.
pub(super) fn tested_macros(source: &str, dirs: &[PathBuf]) -> BTreeSet<String> {
    let mut pending = Vec::new();
    let mut bodies = BTreeMap::<String, Vec<String>>::new();
    each_text(source, dirs, &mut |text| {
        for line in text.replace("\\\r\n", " ").replace("\\\n", " ").lines() {
            let Some(directive) = line.trim_start().strip_prefix('#') else { continue };
            let without_comment = directive.split("//").next().unwrap_or_default();
            let mut words = text::words(without_comment).map(str::to_owned);
            match words.next().as_deref() {
                Some("if" | "ifdef" | "ifndef" | "elif" | "elifdef" | "elifndef") => {
                    pending.extend(words);
                }
                Some("define") => {
                    let name = words.next().unwrap_or_default();
                    let own = macro_parameters(without_comment, &name);
                    let free = words.filter(|word| !text::words(own).any(|own| own == word));
                    bodies.entry(name).or_default().extend(free);
                }
                _ => {}
            }
        }
    });
    let mut tested = BTreeSet::new();
    while let Some(name) = pending.pop() {
        pending.extend(bodies.remove(&name).unwrap_or_default());
        tested.insert(name);
    }
    tested
}

/// `a, b` in `define NAME(a, b) a + b`.
fn macro_parameters<'a>(directive: &'a str, name: &str) -> &'a str {
    let rest = directive.trim_start().trim_start_matches("define").trim_start();
    let list = rest.strip_prefix(name).and_then(|after| after.strip_prefix('('));
    list.and_then(|list| list.split(')').next()).unwrap_or_default()
}
