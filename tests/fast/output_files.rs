//! `-o` does what a shell's `>` would, and never leaves half a file.

use crate::support::{output_files::*, *};
use std::{
    fs::{self},
    io::read_to_string,
    os::{fd::OwnedFd, unix::net::UnixStream},
};

#[test]
fn an_open_descriptor_is_written_where_the_shell_left_it() {
    let machine = machine();
    link("/dev/stdout", machine.path("cwd/link"));
    link("/dev/fd", machine.path("cwd/descriptors"));
    let names = ["/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/7", "/proc/self/fd/7"];
    for name in names.into_iter().chain(["/proc/thread-self/fd/7", "link", "descriptors/7"]) {
        let group = format!("{{ echo a; cuprobe {SHORT} -o {name}; echo b; }}");
        machine.shell(&format!("{group} >log 2>&1 7>&1; cat log")).prints("a\n8.9\nb");
    }
    let twice = format!("cuprobe {SHORT} -o link; cuprobe {SHORT} -o link");
    machine.shell(&format!("{{ {twice}; }} >log; cat log")).prints("8.9\n8.9");
    assert_refused(machine.shell(&format!("cuprobe {SHORT} -o /dev/fd/7 7>&-")), "/dev/fd/7");
}

#[test]
fn stdout_may_be_a_socket_which_cannot_be_opened_by_name() {
    let (ours, theirs) = UnixStream::pair().unwrap();
    let args = format!("{SHORT} -o /dev/stdout");
    assert!(machine().cuprobe(&args).stdout(OwnedFd::from(theirs)).status().unwrap().success());
    assert_eq!(read_to_string(ours).unwrap(), "8.9\n");
}

#[test]
fn hard_links_stay_one_file() {
    let machine = machine();
    let file = machine.file("out", "contents that are longer than the new ones");
    fs::hard_link(&file, machine.path("twin")).unwrap();
    machine.json(&format!("{SHORT} -o out"));
    assert_eq!(contents(machine.path("twin")), "8.9\n");
    machine.json(&format!("{LONG} -o out"));
    machine.run("sm-count --snapshot ../twin").prints("132");
    assert_eq!(entries(machine.path("cwd")), [file]);
}

#[test]
fn a_read_only_file_is_refused() {
    let machine = machine();
    let file = machine.file("out", "old");
    set_mode(&file, 0o444);
    assert_refused(unprivileged(&machine, &format!("{SHORT} -o out")), "Permission denied");
    assert_eq!(contents(file), "old");
}

#[test]
fn a_writable_file_needs_no_writable_directory() {
    let machine = machine();
    let file = machine.file("shut/out", "old");
    set_mode(machine.path("cwd/shut"), 0o555);
    let run = unprivileged(&machine, &format!("{SHORT} -o shut/out"));
    set_mode(machine.path("cwd/shut"), 0o755);
    assert_eq!((run.status, &*contents(file)), (0, "8.9\n"), "{run:#?}");
}

#[test]
fn a_loop_of_links_and_a_directory_are_refused() {
    let machine = machine();
    let looped = link("loop", machine.path("cwd/loop"));
    for name in ["loop", ".", "new/"] {
        machine.fails(&format!("{SHORT} -o {name}"), "write-failed", 1);
    }
    assert!(looped.is_symlink());
    assert_eq!(entries(machine.path("cwd")), [looped]);
}

#[test]
fn a_limit_on_file_size_leaves_the_old_contents_and_no_litter() {
    let machine = machine();
    let files = ["linked", "plain"].map(|name| machine.file(name, "old"));
    fs::hard_link(&files[0], machine.path("twin")).unwrap();
    for name in ["linked", "plain", "new"] {
        let line = format!("ulimit -f 1; cuprobe emit --gpu l4 --format c -o {name}");
        assert_refused(machine.shell(&line), "ulimit -f");
    }
    assert_eq!(files.map(contents), ["old", "old"]);
    assert_eq!(entries(machine.path("cwd")).len(), 2);
}
