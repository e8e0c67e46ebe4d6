//! Completions, in the real bash, zsh and fish.

use crate::support::*;

#[test]
fn each_shell_takes_its_completions() {
    let machine = Machine::new("");
    machine.shell("for shell in bash zsh fish; do cuprobe completions $shell >$shell; $shell -n ./$shell; done").quietly();
    let bash = r#". ./bash; COMP_WORDS=(cuprobe occupancy --reg) COMP_CWORD=2; _cuprobe cuprobe --reg occupancy; echo $COMPREPLY"#;
    machine.shell(&format!("bash -c '{bash}'")).prints("--registers");
    let fish = machine.shell(r#"fish -c 'source fish; complete -C "cuprobe occupancy --reg"'"#);
    assert!(fish.stdout.starts_with("--registers"), "{fish:#?}");
}
