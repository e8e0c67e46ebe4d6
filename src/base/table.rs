//! Reads the tables in `data/`.
//!
//! The build script has checked each file and undone its CSV quoting, which at run time would cost
//! as much as the rest of a cached answer.

use std::str::FromStr;

/// The table made of `data/<name>.csv`, as lines of tab-separated cells.
macro_rules! embedded {
    ($name:literal) => {
        include_str!(concat!(env!("OUT_DIR"), "/", $name, ".tsv"))
    };
}
pub(crate) use embedded;

/// One line of a table, with its cells reached by column name.
pub(crate) struct Row<'a> {
    header: &'a [&'static str],
    cells: &'a [&'static str],
}

impl Row<'_> {
    /// The cell's text; an empty cell is unknown.
    pub(crate) fn text(&self, column: &str) -> Option<&'static str> {
        let Some(index) = self.header.iter().position(|name| *name == column) else {
            panic!("no column {column}")
        };
        Some(self.cells[index]).filter(|cell| !cell.is_empty())
    }

    /// The tables are part of the program and tests load each one, so a bad cell is a panic there.
    pub(crate) fn get<T: FromStr>(&self, column: &str) -> Option<T> {
        match self.text(column)?.parse() {
            Ok(value) => Some(value),
            Err(_) => panic!("bad {column}: {:?}", self.cells),
        }
    }

    pub(crate) fn require<T: FromStr>(&self, column: &str) -> T {
        self.get(column).unwrap_or_else(|| panic!("{column} is empty: {:?}", self.cells))
    }
}

fn build_from<T>(
    table: &'static str,
    is_wanted: impl Fn(&str) -> bool,
    build: impl Fn(&Row<'_>) -> T,
) -> impl Iterator<Item = T> {
    let mut lines = table.lines();
    let header: Vec<_> = lines.next().unwrap_or_default().split('\t').collect();
    let mut cells = Vec::with_capacity(header.len());
    lines.filter(move |line| is_wanted(line)).map(move |line| {
        cells.clear();
        cells.extend(line.split('\t'));
        build(&Row { header: &header, cells: &cells })
    })
}

/// Builds one value from each line after the header.
pub(crate) fn load<T>(table: &'static str, build: impl Fn(&Row<'_>) -> T) -> Vec<T> {
    build_from(table, |_| true, build).collect()
}

/// Builds a value from the line whose first cell is `key`, without parsing the others.
pub(crate) fn find<T>(table: &'static str, key: &str, build: impl Fn(&Row<'_>) -> T) -> Option<T> {
    let has_key = |line: &str| line.strip_prefix(key).is_some_and(|rest| rest.starts_with('\t'));
    build_from(table, has_key, build).next()
}
