//! Reads the preprocessor's output: which files it read, and which macros it defined.

use crate::probe::{param::Binding, tokens};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

/// The file and the flags in a marker such as `# 1 "/usr/include/stdio.h" 1 3`, if it starts a file.
fn started_file(line: &str) -> Option<(String, &str)> {
    let (name, flags) = line.strip_prefix("# 1 \"")?.rsplit_once('"')?;
    let is_file = flags.starts_with(" 1") && !name.starts_with('<');
    is_file.then(|| (name.replace("\\\"", "\"").replace("\\\\", "\\"), flags))
}

/// Each file that was included, and whether the compiler takes it for a system header.
pub(super) fn included_files(text: &str) -> BTreeMap<String, bool> {
    let mut files = BTreeMap::new();
    for (name, flags) in text.lines().filter_map(started_file) {
        files.insert(name, flags.contains('3'));
    }
    files
}

/// The macros of the compiler and of its flags, which come before any file.
pub(super) fn predefined_macros(text: &str) -> String {
    let start = text.lines().take_while(|line| started_file(line).is_none());
    start.filter(|line| line.starts_with("#define ")).collect()
}

/// The names after `.incbin` and `.include` in inline assembly. Macros must have been expanded.
pub(super) fn assembler_files(text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for directive in [".incbin", ".include"] {
        for rest in text.split(directive).skip(1) {
            let mut parts = rest.splitn(3, "\\\"");
            let (Some(before), Some(name)) = (parts.next(), parts.next()) else { continue };
            if before.chars().all(|c| c.is_whitespace() || c == '"') {
                // The name may be put together from several literals.
                names.insert(name.split('"').step_by(2).collect());
            }
        }
    }
    names
}

/// The first of `params` that gets another value after ours, and the file in which it does.
pub(super) fn redefinition(text: &str, params: &[Binding]) -> Option<(String, String)> {
    let is_defined_twice = |param: &&Binding| {
        let start = format!("#define {}", param.name);
        let is_whole = |(at, _): &(usize, &str)| {
            !text[at + start.len()..].starts_with(crate::base::text::is_word)
        };
        text.match_indices(&start).filter(is_whole).count() > 1
    };
    let suspects: Vec<_> = params.iter().filter(is_defined_twice).collect();
    if suspects.is_empty() {
        return None;
    }
    // The output keeps comments and raw strings, in which a definition does not count.
    let all = tokens::split(text);
    for param in suspects {
        let (code, mut file, mut is_defined) = (param.code(), "", false);
        let ours = tokens::split(&code);
        for directive in tokens::directives(&all) {
            match directive {
                ["define", name, value @ ..] if name.trim_end_matches('(') == param.name => {
                    if is_defined && value != ours {
                        return Some((param.name.clone(), file.trim_matches('"').to_owned()));
                    }
                    is_defined |= !file.starts_with("\"<");
                }
                [line, name, ..] if line.parse::<u32>().is_ok() => file = name,
                _ => {}
            }
        }
    }
    None
}

/// The headers that `-H` lists in a compiler's messages, even when it then fails.
pub(super) fn listed_headers(messages: &str) -> impl Iterator<Item = &str> {
    let lines = messages.lines().filter(|line| line.starts_with('.'));
    lines.filter_map(|line| line.trim_start_matches('.').strip_prefix(' '))
}

/// The program, such as cc1plus, that `-v` shows the compiler's driver to start.
pub(super) fn compiler_proper(messages: &str) -> Option<PathBuf> {
    let command = messages.lines().find(|line| line.starts_with(' ') && line.contains(" -E "))?;
    let program = PathBuf::from(shlex::Shlex::new(command).next()?);
    program.is_file().then_some(program)
}

/// Where `-v` shows that gcc looks for its assembler and linker before `PATH`, as under `-B`.
pub(super) fn own_binutils(messages: &str) -> Vec<PathBuf> {
    let list = messages.lines().find_map(|line| line.strip_prefix("COMPILER_PATH="));
    let dirs = list.into_iter().flat_map(std::env::split_paths);
    dirs.flat_map(|dir| [dir.join("as"), dir.join("ld")]).collect()
}

/// The directories in which `-v` says that headers are searched, or would be if they existed.
pub(super) fn search_dirs(messages: &str) -> Vec<PathBuf> {
    let absent = messages.lines().filter_map(|line| {
        line.strip_prefix("ignoring nonexistent directory \"")?.strip_suffix('"')
    });
    let list = messages.lines().skip_while(|line| !line.ends_with("search starts here:"));
    let list = list.take_while(|line| *line != "End of search list.");
    list.filter_map(|line| line.strip_prefix(' ')).chain(absent).map(PathBuf::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_live_definition_with_another_value_is_a_redefinition() {
        let params = [Binding::new("N", None, &4.into()).unwrap()];
        let after = |rest: &str| {
            let start =
                "# 0 \"<command-line>\"\n#define N 9\n# 1 \"p.cu\"\n#define N 4\n# 1 \"a.h\" 1\n";
            redefinition(&format!("{start}{rest}\n"), &params).map(|(_, file)| file)
        };
        for rest in ["#define N 16", "#undef N\n#define N 5", "#define N(x) 4"] {
            assert_eq!(after(rest).as_deref(), Some("a.h"), "{rest}");
        }
        for rest in [
            "#define N 4",
            "#define NX 1",
            "#undef N",
            "/*\n#define N 1\n*/",
            "R\"(\n#define N 1\n)\"",
        ] {
            assert_eq!(after(rest), None, "{rest}");
        }
    }

    #[test]
    fn an_embedded_file_is_found_even_if_a_macro_made_its_name() {
        let text = r#"asm(".incbin \"a b.bin\"\n"); asm(".incbin " "\"" "dir/" "c" "\""); x.include("\"d\"");"#;
        assert_eq!(Vec::from_iter(assembler_files(text)), ["a b.bin", "dir/c"]);
    }
}
