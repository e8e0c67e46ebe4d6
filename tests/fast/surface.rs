//! What programs may rely on, held against the records in `api/`. After an addition, run with
//! `CUPROBE_RECORD=1` to add its lines. A line that is gone is a break, and is never dropped.

use crate::support::*;
use std::{collections::BTreeSet, fs, path::Path};

#[track_caller]
fn assert_recorded(name: &str, found: &BTreeSet<String>) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("api").join(name);
    let text = fs::read_to_string(&path).unwrap_or_default();
    let recorded: BTreeSet<String> = text.lines().map(Into::into).collect();
    let gone: Vec<_> = recorded.difference(found).collect();
    assert!(gone.is_empty(), "users may rely on these, which are gone: {gone:#?}");
    if std::env::var_os("CUPROBE_RECORD").is_some() {
        return fs::write(path, found.iter().map(|line| format!("{line}\n")).collect::<String>())
            .unwrap();
    }
    let new: Vec<_> = found.difference(&recorded).collect();
    assert!(new.is_empty(), "record these with CUPROBE_RECORD=1: {new:#?}");
}

fn is_command(section: &str, word: &str) -> bool {
    let is_name = word.starts_with(char::is_lowercase) && !word.contains(' ');
    is_name && word != "help" && section != "Arguments:"
}

fn add_options(machine: &Machine, command: &str, lines: &mut BTreeSet<String>) {
    let help = machine.run(&format!("{command} -h")).stdout;
    let mut section = "";
    for line in help.lines().filter(|line| !line.is_empty()) {
        let spelling = line.trim().split("  ").next().unwrap();
        if !line.starts_with(' ') {
            section = line;
        } else if is_command(section, spelling) {
            add_options(machine, format!("{command} {spelling}").trim(), lines);
        } else if spelling.starts_with(['-', '<', '[']) {
            let extras = line
                .split('[')
                .filter(|part| part.starts_with("possible") || part.starts_with("alias"));
            let words = extras.flat_map(|part| {
                part.split_once(": ").unwrap().1.split(']').next().unwrap().split(", ")
            });
            lines.extend(
                [""].into_iter()
                    .chain(words)
                    .map(|word| format!("cuprobe {command} {spelling} {word}").trim().into()),
            );
        }
    }
    assert!(
        command.is_empty() || command.starts_with("cache ") || help.contains("Example:"),
        "{command}"
    );
}

#[test]
fn the_commands_and_their_options_are_as_recorded() {
    let mut lines = BTreeSet::new();
    add_options(&Machine::new(""), "", &mut lines);
    assert_recorded("options.txt", &lines);
}

#[test]
fn a_command_parsed_alone_has_the_help_that_the_whole_parser_gives() {
    let machine = Machine::new("");
    let overview = machine.run("--help").stdout;
    let names: Vec<_> =
        overview.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(overview.contains("\nCheck a toolchain:\n  doctor ") && names.contains(&"completions"));
    for name in names.into_iter().filter(|name| is_command("", name)) {
        let [alone, whole, help] = ["NAME --help", "help NAME", "NAME -h"]
            .map(|line| machine.run(&line.replace("NAME", name)).stdout);
        assert_eq!(alone, whole);
        let general = help.split("\n\n").find(|section| section.starts_with("Options:")).unwrap();
        assert!(general.contains("--json") && general.contains("--verbose"), "{help}");
    }
}
