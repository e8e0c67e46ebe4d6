//! Each folder of `src/` imports only from those before it.
//!
//! The check reads tokens, so it sees into macros and into code for other platforms and features.
//! Comments are not tokens, and doc comments are only strings.

use crate::support::*;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::{collections::BTreeMap, fs, path::Path, process::Command};

const ORDER: [&str; 15] = [
    "base",
    "model",
    "host",
    "toolkit",
    "probe",
    "compile",
    "exec",
    "binary",
    "gpus",
    "plan",
    "occupancy",
    "tasks",
    "api",
    "build",
    "cli",
];

const CRATE_ROOTS: [&str; 2] = ["lib.rs", "main.rs"];

fn rank(folder: &str) -> Option<usize> {
    ORDER.iter().position(|known| *known == folder)
}

enum Token {
    /// An identifier, a literal or one punctuation character.
    Word(String),
    Group(Delimiter, Vec<Token>),
}

fn tokenize(source: &str) -> Vec<Token> {
    fn convert(stream: TokenStream) -> Vec<Token> {
        let token = |tree| match tree {
            TokenTree::Group(group) => Token::Group(group.delimiter(), convert(group.stream())),
            other => Token::Word(other.to_string()),
        };
        stream.into_iter().map(token).collect()
    }
    convert(source.parse().expect("the source is Rust"))
}

/// The word at `index`, or "" for a group or past the end.
fn word(tokens: &[Token], index: usize) -> &str {
    match tokens.get(index) {
        Some(Token::Word(word)) => word,
        _ => "",
    }
}

fn is_separator(tokens: &[Token], index: usize) -> bool {
    word(tokens, index) == ":" && word(tokens, index + 1) == ":"
}

/// A path in an expression, or one leaf of a `use` tree.
struct Import {
    segments: Vec<String>,
    alias: Option<String>,
}

/// Adds each leaf of the path that `tokens` start with, and gives the number of tokens in it.
fn read_path(tokens: &[Token], prefix: &[String], imports: &mut Vec<Import>) -> usize {
    let mut segments = prefix.to_vec();
    let mut index = 0;
    loop {
        if let Some(Token::Group(Delimiter::Brace, list)) = tokens.get(index) {
            let branches = list.split(|token| matches!(token, Token::Word(word) if word == ","));
            for branch in branches.filter(|branch| !branch.is_empty()) {
                read_path(branch, &segments, imports);
            }
            return index + 1;
        }
        segments.push(word(tokens, index).to_owned());
        index += 1;
        if !is_separator(tokens, index) {
            break;
        }
        index += 2;
    }
    let alias = (word(tokens, index) == "as").then(|| word(tokens, index + 1).to_owned());
    imports.push(Import { segments, alias });
    index
}

/// The path from the crate's root that `segments` mean in `module`. `None` if it leaves the crate.
fn from_root(module: &[String], segments: &[String]) -> Option<Vec<String>> {
    let mut path = module.to_vec();
    for (index, segment) in segments.iter().enumerate() {
        match segment.as_str() {
            "crate" | "cuprobe" if index == 0 => path.clear(),
            "self" => {}
            "super" => drop(path.pop()?),
            _ => path.push(segment.clone()),
        }
    }
    Some(path)
}

/// Only a path that starts in one of these ways can leave its folder.
fn starts_path(tokens: &[Token]) -> bool {
    match word(tokens, 0) {
        "crate" | "super" => true,
        "cuprobe" => is_separator(tokens, 1) || word(tokens, 1) == "as",
        "self" => is_separator(tokens, 1),
        _ => false,
    }
}

/// Whether `tokens` start with `pub(crate)` or the like, which imports nothing.
fn starts_visibility(tokens: &[Token]) -> bool {
    let [Token::Word(keyword), Token::Group(Delimiter::Parenthesis, scope), ..] = tokens else {
        return false;
    };
    keyword == "pub" && (scope.len() == 1 || word(scope, 0) == "in")
}

/// The path in `serialize_with = "crate::..."`, which a derive macro turns into code.
fn quoted_path(tokens: &[Token]) -> Option<&str> {
    if word(tokens, 0) == "doc" || word(tokens, 1) != "=" {
        return None;
    }
    let text = word(tokens, 2).strip_prefix('"')?.strip_suffix('"')?;
    let is_path = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == ':');
    (is_path && text.contains("::")).then_some(text)
}

/// The folder behind each name in the crate's root.
struct Layout(BTreeMap<String, String>);

impl Layout {
    fn of(lib_rs: &str) -> Self {
        let tokens = tokenize(lib_rs);
        let mut imports = Vec::new();
        for index in (0..tokens.len()).filter(|index| word(&tokens, *index) == "use") {
            read_path(&tokens[index + 1..], &[], &mut imports);
        }
        let mut folders = BTreeMap::from(ORDER.map(|folder| (folder.into(), folder.into())));
        for import in imports {
            let path = from_root(&[], &import.segments).expect("lib.rs has no parent");
            let name = import.alias.unwrap_or_else(|| path[path.len() - 1].clone());
            // A glob hides which names it brings, so they stay unresolved.
            if name != "*" {
                folders.insert(name, path[0].clone());
            }
        }
        Self(folders)
    }

    /// What is wrong with `file`, a path below `src/`.
    fn violations(&self, file: &str, source: &str) -> Vec<String> {
        let mut module: Vec<_> =
            file.trim_end_matches(".rs").split('/').map(String::from).collect();
        module.pop_if(|name| name == "mod");
        let mut violations = Vec::new();
        self.scan(&tokenize(source), &module, &mut violations);
        violations.iter().map(|violation| format!("src/{file}: {violation}")).collect()
    }

    fn scan(&self, mut tokens: &[Token], module: &[String], violations: &mut Vec<String>) {
        while !tokens.is_empty() {
            let mut length = 1;
            if starts_visibility(tokens) {
                length = 2;
            } else if starts_path(tokens) {
                let mut imports = Vec::new();
                length = read_path(tokens, &[], &mut imports);
                violations.extend(imports.iter().filter_map(|one| self.judge(module, one)));
            } else if let Some(path) = quoted_path(tokens) {
                self.scan(&tokenize(path), module, violations);
            } else if word(tokens, 0) == "mod"
                && let Some(Token::Group(Delimiter::Brace, body)) = tokens.get(2)
            {
                self.scan(body, &[module, &[word(tokens, 1).into()]].concat(), violations);
                length = 3;
            } else if let Token::Group(delimiter, inner) = &tokens[0] {
                if (*delimiter, word(inner, 0), word(inner, 1)) == (Delimiter::Bracket, "path", "=")
                {
                    violations.push("#[path] hides which folder a module is in".into());
                }
                self.scan(inner, module, violations);
            }
            tokens = tokens.get(length..).unwrap_or_default();
        }
    }

    fn judge(&self, module: &[String], import: &Import) -> Option<String> {
        let written = import.segments.join("::");
        let path = from_root(module, &import.segments).unwrap_or_default();
        // A glob or an alias of the root ends here too: either would hide what is used.
        let Some(folder) = path.first().and_then(|name| self.0.get(name)) else {
            return Some(format!("cannot resolve `{written}`"));
        };
        match rank(folder) {
            None => Some(format!("cannot resolve `{written}`")),
            later if later > rank(&module[0]) => {
                Some(format!("`{written}` is in {folder}, which comes after {}", module[0]))
            }
            Some(_) => None,
        }
    }
}

/// The names in `dir`, sorted.
fn entries(dir: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let mut names: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| name(entry).unwrap()).collect();
    names.sort();
    names
}

fn violations_in(src: &Path) -> Vec<String> {
    let read = |file: &str| fs::read_to_string(src.join(file)).unwrap();
    let layout = Layout::of(&read("lib.rs"));
    let (mut violations, mut pending) = (Vec::new(), Vec::new());
    for name in entries(src) {
        if rank(&name).is_some() {
            pending.push(name);
        } else if !CRATE_ROOTS.contains(&name.as_str()) {
            violations.push(format!("src/{name} is not in the order"));
        }
    }
    while let Some(path) = pending.pop() {
        let full = src.join(&path);
        if full.is_dir() {
            pending.extend(entries(&full).iter().map(|name| format!("{path}/{name}")));
        } else if path.ends_with(".rs") {
            violations.extend(layout.violations(&path, &read(&path)));
        }
    }
    violations
}

#[test]
fn each_folder_imports_only_from_those_before_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let violations = violations_in(&src);
    assert!(violations.is_empty(), "{}", violations.join("\n"));
    for folder in ORDER {
        assert!(src.join(folder).is_dir(), "src/{folder} is in the order, but does not exist");
    }
}

const SAMPLE_LIB: &str = r#"
    pub use base::error::Error;
    #[cfg(feature = "full")]
    pub use crate::tasks::{sweep::{Run, Sweep as Runs}, kernel::{self}};
    pub use api::*;
    pub use serde_json::Value;
"#;

/// Checks that `source`, as the file `host/cache/key.rs`, has one violation that says `expected`.
#[track_caller]
fn assert_caught(source: &str, expected: &str) {
    let found = Layout::of(SAMPLE_LIB).violations("host/cache/key.rs", source);
    assert!(matches!(&found[..], [one] if one.contains(expected)), "{source}: {found:?}");
}

#[test]
fn an_import_against_the_order_is_caught_in_every_form() {
    for source in [
        "use crate::tasks::sweep;",
        "pub(crate) use crate::{base::text, tasks::{sweep::Run as R}};",
        "use {std::fs, crate::tasks};",
        "use crate::tasks::*;",
        "use crate :: /* spaced out */ tasks;",
        "fn f() { crate::tasks::sweep::run::<u8>(); }",
        "fn f() -> Vec<::cuprobe::tasks::Run> {}",
        "fn f() { crate::base::make::<crate::tasks::Run>(); }",
        "struct Pair(pub (crate::tasks::Run, u8));",
        "use super::super::super::tasks;",
        "use self::super::{super::{super::tasks}};",
        "#[cfg(test)] mod tests { use super::super::super::super::tasks; }",
        r#"fn f() { println!("{}", crate::tasks::NAME); }"#,
        "macro_rules! m { () => { $crate::tasks::run() }; }",
        r#"struct S { #[serde(serialize_with = "crate::tasks::write")] field: u8 }"#,
        r#"const QUOTE: char = '"'; const URL: &str = "//"; use crate::tasks;"#,
        // These come through lib.rs.
        "use crate::{Error, Run};",
        "use cuprobe::Runs;",
        "fn f() { crate::kernel::kernels(); }",
        "fn f(run: super::super::super::Run) {}",
    ] {
        assert_caught(source, "is in tasks, which comes after host");
    }
}

#[test]
fn what_cannot_be_resolved_is_caught() {
    for source in [
        "use crate::Unknown;",
        "use crate::Cuprobe;",
        "use crate::Value;",
        "use crate::*;",
        "use super::super::super::*;",
        "use crate as root;",
        "use cuprobe as root;",
        "use crate::{self as root};",
        "extern crate self as root;",
        "use super::super::super::super::base;",
        "macro_rules! m { ($folder:ident) => { crate::$folder::run() }; }",
    ] {
        assert_caught(source, "cannot resolve");
    }
    assert_caught(r#"#[path = "../../tasks/mod.rs"] mod tasks;"#, "#[path]");
}

#[test]
fn earlier_folders_comments_and_text_are_allowed() {
    let source = r#"
        //! See [`Run`](crate::Run).
        use crate::{Error, base::text::*, host::env};
        use super::super::files;
        ///crate::tasks
        pub(crate) fn f(&self) { self.say("crate::tasks::run"); } // crate::tasks
        pub(super) struct S(pub(in crate::host) u8);
        mod tests { use super::super::super::*; }
    "#;
    assert_eq!(Layout::of(SAMPLE_LIB).violations("host/cache/key.rs", source), [""; 0]);
}

#[test]
fn stray_entries_and_nested_files_are_found() {
    let src = tempfile::tempdir().unwrap();
    for (file, source) in [
        ("lib.rs", SAMPLE_LIB),
        ("main.rs", ""),
        ("misc/mod.rs", ""),
        ("util.rs", ""),
        ("host/cache/mod.rs", "use super::super::Run;"),
    ] {
        let path = src.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, source).unwrap();
    }
    let expected = [
        "src/misc is not in the order",
        "src/util.rs is not in the order",
        "src/host/cache/mod.rs: `super::super::Run` is in tasks, which comes after host",
    ];
    assert_eq!(violations_in(src.path()), expected);
}

#[test]
fn a_build_dependency_stays_light() {
    let args = [
        "tree",
        "--offline",
        "--no-default-features",
        "-e",
        "normal,build",
        "--prefix",
        "none",
        "--format",
        "{p}",
    ];
    let tree =
        succeed(Command::new(env!("CARGO")).args(args).current_dir(env!("CARGO_MANIFEST_DIR")));
    let crates: std::collections::BTreeSet<_> =
        tree.lines().skip(1).map(|line| line.trim_end_matches(" (*)")).collect();
    assert!((10..=30).contains(&crates.len()) && !tree.contains("clap"), "{crates:#?}");
}
