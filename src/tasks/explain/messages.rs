//! The table `data/messages.csv`: what tools print, what it means, and what to do next.

use super::{known::Known, pattern::Pattern};
use crate::{
    Code,
    base::{
        status::{KnownStatus, STATUSES},
        table::{self, Row},
    },
};
use std::sync::LazyLock;

/// A row whose name has `{library}` stands for one row for each of these.
const LIBRARIES: [&str; 12] = [
    "cublas",
    "cudnn",
    "cufft",
    "curand",
    "cusolver",
    "cusparse",
    "nccl",
    "npp",
    "nvjitlink",
    "nvjpeg",
    "nvml",
    "nvrtc",
];

pub(super) struct Message {
    pub name: String,
    /// The status of that name, which then has the description and the code.
    pub status: Option<&'static KnownStatus>,
    /// What a library such as cuBLAS returns for it.
    pub number: Option<i32>,
    /// Wordings that mean this error wherever they stand.
    pub patterns: Vec<Pattern>,
    /// Wordings that any program might print, such as "out of memory". They count only on a line
    /// that is about the status's API.
    pub weak_patterns: Vec<Pattern>,
    /// Wordings that tell of a failure and not of its cause. They count only in a text that has
    /// no other error.
    pub fallback_patterns: Vec<Pattern>,
    pub code: Option<Code>,
    pub description: String,
    pub fix: Option<String>,
    pub next: Option<String>,
    /// Flags of nvcc that may mend it, the likeliest first, and `none` if nothing else will.
    pub flags: Vec<String>,
}

pub(super) static MESSAGES: LazyLock<Vec<Message>> = LazyLock::new(|| {
    let rows = table::load(table::embedded!("messages"), |row| {
        if row.require::<String>("name").contains("{library}") {
            return Vec::from(LIBRARIES.map(|library| Message::read(row, library)));
        }
        vec![Message::read(row, "")]
    });
    rows.into_iter().flatten().collect()
});

/// The library that a word in lower case names, or names something in.
pub(super) fn library_of(word: &str) -> Option<&'static str> {
    LIBRARIES.into_iter().find(|library| word.starts_with(library))
}

/// What `number` means to one of `LIBRARIES`.
pub(super) fn numbered(library: &str, number: i32) -> Option<Known> {
    let mut rows = MESSAGES.iter().filter(|row| row.number == Some(number));
    rows.find(|row| row.name.to_ascii_lowercase().starts_with(library)).map(Known::Message)
}

impl Message {
    fn read(row: &Row<'_>, library: &str) -> Self {
        let cell = |column| row.text(column).map(|text| text.replace("{library}", library));
        let patterns = |column| match cell(column) {
            Some(list) => list.split(';').map(Pattern::new).collect(),
            None => Vec::new(),
        };
        let code_named = |name| match Code::ALL.iter().find(|code| code.as_str() == name) {
            Some(code) => *code,
            None => panic!("no code {name}"),
        };
        let name = cell("name").unwrap_or_default();
        let flags = cell("flags").unwrap_or_default();
        Self {
            status: STATUSES.iter().find(|status| status.name == name),
            name,
            number: row.get("number"),
            patterns: patterns("patterns"),
            weak_patterns: patterns("weak_patterns"),
            fallback_patterns: patterns("fallback_patterns"),
            code: row.text("code").map(code_named),
            description: cell("description").unwrap_or_default(),
            fix: cell("fix"),
            next: cell("next"),
            flags: flags.split_terminator(';').map(|flag| flag.trim().to_owned()).collect(),
        }
    }

    pub(super) fn known(&'static self) -> Known {
        self.status.map_or(Known::Message(self), Known::Status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_a_status_or_describes_itself() {
        for row in MESSAGES.iter() {
            let name = &row.name;
            let twins = MESSAGES.iter().filter(|other| other.known().is_same(row.known()));
            assert_eq!((twins.count(), Known::look_up(name).len()), (1, 1), "{name}");
            if row.status.is_some() {
                assert!(row.description.is_empty() && row.code.is_none(), "{name}");
            } else {
                assert!(!row.description.is_empty() && row.weak_patterns.is_empty(), "{name}");
                assert!(row.fix.is_some() || row.code.is_some(), "{name}");
            }
        }
    }
}
