//! Each folder of `src/` imports only from those that `src/lib.rs` declares before it.

use crate::support::entries;
use std::{fs, path::Path};

const LIB: &str = include_str!("../../src/lib.rs");

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// A folder's place among the `mod` lines. A type that `lib.rs` exports has that of its folder.
fn rank(name: &str) -> Option<usize> {
    let exports = LIB.split("\npub use ").skip(1).filter_map(|rest| rest.split(';').next());
    let mut exports = exports.filter(|export| words(export).any(|word| word == name));
    let folder =
        if name.starts_with(char::is_uppercase) { words(exports.next()?).next()? } else { name };
    let modules =
        LIB.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    modules.map(|rest| rest.trim_end_matches(';')).position(|module| module == folder)
}

/// The first name of a path, or of each path in a list: `a` and `D` in `{a::{b, c}, D}`.
fn first_names(path: &str) -> Vec<&str> {
    let (mut starts, mut depth) = (vec![0], 0);
    for (index, c) in path.char_indices() {
        depth += i32::from(c == '{') - i32::from(c == '}');
        if depth <= 0 {
            break;
        } else if c == ',' && depth == 1 && !path[index + 1..].trim_start().starts_with('}') {
            starts.push(index);
        }
    }
    starts.into_iter().filter_map(|start| words(&path[start..]).next()).collect()
}

/// The names that `file`, a path below `src/`, takes from folders after its own.
fn late_imports(file: &str, source: &str) -> Vec<String> {
    let code: String = source.lines().filter(|line| !line.trim().starts_with("//")).collect();
    let module: Vec<_> = words(file).filter(|word| !["mod", "rs"].contains(word)).collect();
    let own = rank(module[0]).unwrap_or_else(|| panic!("lib.rs does not declare {}", module[0]));
    let roots = ["crate::".to_owned(), "super::".repeat(module.len())];
    let names = roots.iter().flat_map(|root| code.split(root).skip(1)).flat_map(first_names);
    names.filter(|name| rank(name) > Some(own)).map(Into::into).collect()
}

fn check_folder(dir: &Path, src: &Path) {
    for path in entries(dir) {
        let file = path.strip_prefix(src).unwrap().to_str().unwrap();
        if path.is_dir() {
            check_folder(&path, src);
        } else if file.ends_with(".rs") && !["lib.rs", "main.rs"].contains(&file) {
            let late = late_imports(file, &fs::read_to_string(&path).unwrap());
            assert!(late.is_empty(), "src/{file} imports {late:?} from a later folder");
        }
    }
}

#[test]
fn each_folder_imports_only_from_those_before_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    check_folder(&src, &src);
}

#[test]
fn an_import_against_the_order_is_caught() {
    let source = "/// crate::cli\nuse crate::{Error, base::{a, cli}, Cuprobe,\n};\n\
        fn api() { crate::tasks::f(); super::super::build::f(); super::plan() }";
    assert_eq!(late_imports("host/cache/mod.rs", source), ["Cuprobe", "tasks", "build"]);
}
