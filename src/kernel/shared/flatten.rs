//! Makes the text of one variant: the source, with those of its headers written into it that
//! differ from one variant to the next.

use crate::{
    base::text,
    host::files,
    probe::{Unit, tokens},
};
use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    path::{Path, PathBuf},
};

/// Stands before each file's name, where a variant puts its tag.
pub(super) const TAG_PLACE: &str = "cuprobe_tag_place";

/// Headers that include each other can multiply the text.
const MOST_BYTES: usize = 4 << 20;

/// With one of these, a copy of the text could differ from the text compiled alone.
const TELLING_WORDS: [&str; 6] =
    ["include_next", "__has_include", "__COUNTER__", "__DATE__", "__TIME__", "__TIMESTAMP__"];
/// These outlast the variant that has them.
const LASTING_PRAGMAS: [&str; 3] = ["pack", "push_macro", "pop_macro"];

/// Joins continued lines. Their line breaks follow the joined line, so that no later line moves.
fn joined_in_place(source: &str) -> String {
    let plain = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let (mut joined, mut breaks) = (String::new(), 1);
    for line in plain.lines() {
        if let Some(start) = line.strip_suffix('\\') {
            joined += start;
            breaks += 1;
        } else {
            joined += line;
            joined += &"\n".repeat(std::mem::replace(&mut breaks, 1));
        }
    }
    joined
}

/// Where the tokens from `first` to `last` lie in `text`, of which they are slices.
pub(super) fn span(text: &str, first: &str, last: &str) -> Range<usize> {
    let offset = |token: &str| token.as_ptr() as usize - text.as_ptr() as usize;
    offset(first)..offset(last) + last.len()
}

/// The file that an `#include` names, and whether it is in quotes. `None` if a macro names it.
fn included_name<'a>(text: &'a str, words: &[&'a str]) -> Option<(&'a str, bool)> {
    let written = &text[span(text, words.first()?, words.last()?)];
    let name = written.strip_prefix(['"', '<'])?.strip_suffix(['"', '>'])?;
    Some((name, written.starts_with('"')))
}

fn has_guard(all: &[&str]) -> bool {
    all.starts_with(&["#", "ifndef"])
        || all.starts_with(&["#", "if", "!", "defined"])
        || tokens::directives(all).any(|words| words == ["pragma", "once"])
}

/// Reads the author's headers once, however often the text is flattened.
pub(super) struct Flattener<'a> {
    unit: &'a Unit,
    headers: HashMap<PathBuf, Header>,
}

struct Header {
    text: String,
    is_guarded: bool,
    /// The author's headers that it includes.
    includes: Vec<PathBuf>,
}

impl<'a> Flattener<'a> {
    pub(super) fn new(unit: &'a Unit) -> Self {
        let mut flattener = Self { unit, headers: HashMap::new() };
        let mut unread = flattener.own_includes(&joined_in_place(&unit.text), None);
        while let Some(path) = unread.pop() {
            if !flattener.headers.contains_key(&path) {
                let text = joined_in_place(&files::head(&path, u64::MAX).unwrap_or_default());
                let includes = flattener.own_includes(&text, path.parent());
                unread.extend(includes.clone());
                let is_guarded = has_guard(&tokens::split(&text));
                flattener.headers.insert(path, Header { text, is_guarded, includes });
            }
        }
        flattener
    }

    /// The author's header that an `#include` of a file in `dir` names, if it names one.
    fn find(&self, text: &str, words: &[&str], dir: Option<&Path>) -> Option<PathBuf> {
        let (name, is_quoted) = included_name(text, words)?;
        let dirs = self.unit.include_dirs.iter().map(PathBuf::as_path);
        let mut paths = dir.filter(|_| is_quoted).into_iter().chain(dirs).map(|dir| dir.join(name));
        paths.find(|path| path.is_file()).map(|path| files::real(&path))
    }

    fn own_includes(&self, text: &str, dir: Option<&Path>) -> Vec<PathBuf> {
        let all = tokens::split(text);
        let includes = tokens::directives(&all).filter_map(|it| it.strip_prefix(&["include"]));
        includes.filter_map(|words| self.find(text, words, dir)).collect()
    }

    /// The headers whose code has one of `varying`, and those that include such a one.
    fn varying_headers(&self, varying: &BTreeSet<String>) -> BTreeSet<&Path> {
        let mentions = |header: &Header| {
            varying.iter().any(|name| header.text.contains(name))
                && tokens::split(&header.text).iter().any(|token| varying.contains(*token))
        };
        let direct = self.headers.iter().filter(|(_, header)| mentions(header));
        let mut found: BTreeSet<_> = direct.map(|(path, _)| path.as_path()).collect();
        loop {
            let count = found.len();
            for (path, header) in &self.headers {
                if header.includes.iter().any(|included| found.contains(included.as_path())) {
                    found.insert(path);
                }
            }
            if found.len() == count {
                return found;
            }
        }
    }

    /// `None` if the text cannot stand beside copies of itself. `varying` are the macros that
    /// depend on a parameter, and the functions that each variant declares.
    pub(super) fn flatten(&self, varying: &BTreeSet<String>) -> Option<String> {
        let mut writer = Writer {
            flattener: self,
            varying_headers: self.varying_headers(varying),
            open_headers: Vec::new(),
            flat: String::new(),
        };
        writer.write(&joined_in_place(&self.unit.text), &self.unit.name, None)?;
        Some(writer.flat)
    }
}

struct Writer<'a> {
    flattener: &'a Flattener<'a>,
    varying_headers: BTreeSet<&'a Path>,
    /// Those that are being written, each from within the one before.
    open_headers: Vec<PathBuf>,
    flat: String,
}

impl Writer<'_> {
    fn mark_line(&mut self, line: usize, name: &str) {
        self.flat += &format!("\n#line {line} {}\n", text::c_string(&format!("{TAG_PLACE}{name}")));
    }

    fn write(&mut self, text: &str, name: &str, dir: Option<&Path>) -> Option<()> {
        let all = tokens::split(text);
        // A byte that is no UTF-8 has been lost.
        let is_telling = |token: &&str| TELLING_WORDS.contains(token) || token.contains('\u{fffd}');
        if all.iter().any(is_telling) || self.flat.len() > MOST_BYTES {
            return None;
        }
        self.mark_line(1, name);
        let mut copied = 0;
        for (at, token) in all.iter().enumerate() {
            let rest = &all[at..];
            // A namespace does not keep C names apart. They are given back in the PTX.
            if let ["extern", linkage @ "\"C\"", ..] = rest {
                let place = span(text, linkage, linkage);
                self.flat += &text[copied..place.start];
                self.flat += "\"C++\"";
                copied = place.end;
            }
            if *token != "#" {
                continue;
            }
            let words = rest.split(|token| *token == tokens::END_OF_DIRECTIVE).next()?;
            let place = span(text, token, words.last()?);
            match &words[1..] {
                ["pragma", kind, ..] if LASTING_PRAGMAS.contains(kind) => return None,
                ["pragma", "once"] => self.flat += &text[copied..place.start],
                ["include", named @ ..] => {
                    included_name(text, named)?;
                    let Some(path) = self.flattener.find(text, named, dir) else { continue };
                    self.flat += &text[copied..place.start];
                    self.write_header(path)?;
                    self.mark_line(text[..place.end].lines().count(), name);
                }
                _ => continue,
            }
            copied = place.end;
        }
        self.flat += &text[copied..];
        Some(())
    }

    fn write_header(&mut self, path: PathBuf) -> Option<()> {
        let header = self.flattener.headers.get(&path)?;
        let name = path.to_str()?.to_owned();
        if header.is_guarded && !self.varying_headers.contains(path.as_path()) {
            // By its whole path, since the file that included it is no longer beside it.
            self.flat += &format!("#include \"{name}\"");
            return (!name.contains(['"', '\n'])).then_some(());
        }
        if self.open_headers.contains(&path) {
            return header.is_guarded.then_some(());
        }
        let is_once = header.text.contains("#pragma once");
        if is_once {
            let guard = format!("cuprobe_once_{:x}", xxhash_rust::xxh3::xxh3_64(name.as_bytes()));
            self.flat += &format!("#ifndef {guard}\n#define {guard}");
        }
        self.open_headers.push(path.clone());
        self.write(&header.text, &name, path.parent())?;
        self.open_headers.pop();
        if is_once {
            self.flat += "\n#endif";
        }
        Some(())
    }
}
