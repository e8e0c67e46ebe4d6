//! The command's help.

use crate::support::*;

/// The commands that a page of help lists.
fn commands_in(help: &str) -> Vec<&str> {
    let lists = help.split("\n\n").filter(|section| !section.starts_with("Arguments:"));
    let rows = lists.flat_map(str::lines).filter_map(|line| line.strip_prefix("  "));
    let names = rows.filter_map(|row| row.split("  ").next());
    let is_name = |word: &&str| word.starts_with(char::is_lowercase) && !word.contains(' ');
    names.filter(is_name).filter(|name| *name != "help").collect()
}

#[test]
fn each_command_s_help_has_an_example() {
    let machine = Machine::new("");
    let overview = machine.run("-h").stdout;
    let mut pending: Vec<String> = commands_in(&overview).into_iter().map(Into::into).collect();
    assert!(pending.contains(&"toolkits".into()), "{overview}");
    while let Some(command) = pending.pop() {
        let help = machine.run(&format!("{command} -h")).stdout;
        assert!(command.starts_with("cache ") || help.contains("Example:"), "{command}: {help}");
        pending.extend(commands_in(&help).iter().map(|name| format!("{command} {name}")));
    }
}

#[test]
fn a_command_parsed_alone_has_the_help_that_the_whole_parser_gives() {
    let machine = Machine::new("");
    let overview = machine.run("--help").stdout;
    let names = commands_in(&overview);
    assert!(overview.contains("\nCheck a toolchain:\n  doctor ") && names.contains(&"completions"));
    for name in names {
        let [alone, whole, help] = ["NAME --help", "help NAME", "NAME -h"]
            .map(|line| machine.run(&line.replace("NAME", name)).stdout);
        assert_eq!(alone, whole);
        let general = help.split("\n\n").find(|section| section.starts_with("Options:")).unwrap();
        assert!(general.contains("--json") && general.contains("--verbose"), "{help}");
    }
}
