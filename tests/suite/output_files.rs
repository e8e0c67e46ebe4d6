//! `-o` does what a shell's `>` would, and never leaves half a file.

use crate::support::{machine::BINARY, *};
use rustix::fs::{XattrFlags, getxattr, setxattr};
use std::{
    fs::{self, Permissions},
    io::read_to_string,
    os::{
        fd::OwnedFd,
        unix::{
            fs::{MetadataExt, PermissionsExt, chown},
            net::UnixStream,
        },
    },
    path::Path,
};

/// Prints `8.9`.
const SHORT: &str = "emit --gpu l4 --format torch";
/// Prints more than a page of 4 KiB.
const LONG: &str = "snapshot --via driver";
const NOBODY: u32 = 65534;

fn machine() -> Machine {
    Machine::new(H100).without_toolkit().prepend("PATH", "/usr/bin")
}

fn contents(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Runs the command as its user, less root's right to override permissions.
fn unprivileged(machine: &Machine, args: &str) -> Run {
    if !rustix::process::geteuid().is_root() {
        return machine.run(args);
    }
    machine.shell(&format!("setpriv --bounding-set=-all --inh-caps=-all '{BINARY}' {args}"))
}

#[track_caller]
fn assert_refused(run: Run, cause: &str) {
    let is_named = run.stderr.contains("error[write-failed]") && run.stderr.contains(cause);
    assert!(run.status == 1 && is_named, "{run:#?}");
}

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

#[test]
#[ignore = "needs a file system with ACLs; .ci/run includes it"]
fn an_acl_is_neither_lost_nor_gained() {
    // The kernel's form of user::rw-, user:nobody:rw-, group::r--, mask::rw- and other::---.
    let mut acl = 2u32.to_le_bytes().to_vec();
    for (tag, rights, id) in
        [(1u16, 6u16, !0), (2, 6, NOBODY), (4, 4, !0), (16, 6, !0), (32, 0, !0)]
    {
        acl.extend([&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    }
    let machine = machine();
    let [with, without] = ["with", "inheriting/without"].map(|name| machine.file(name, "old"));
    let (own, inherited) = ("system.posix_acl_access", "system.posix_acl_default");
    setxattr(&with, own, &acl, XattrFlags::empty()).unwrap();
    setxattr(without.parent().unwrap(), inherited, &acl, XattrFlags::empty()).unwrap();

    for (file, length) in [(with, Some(acl.len())), (without, None)] {
        machine.json(&format!("{SHORT} -o {}", file.display()));
        assert_eq!(getxattr(&file, own, &mut [0u8; 256][..]).ok(), length);
        assert_eq!(contents(file), "8.9\n");
    }
}

#[test]
#[ignore = "needs root; .ci/run includes it"]
fn another_user_s_file_stays_theirs_or_is_refused() {
    let machine = machine();
    let file = machine.file("out", "old");
    chown(&file, Some(NOBODY), Some(NOBODY)).unwrap();
    set_mode(&file, 0o644);
    let identity = || file.metadata().map(|meta| (meta.ino(), meta.uid(), meta.gid())).unwrap();
    let before = identity();
    assert_refused(unprivileged(&machine, &format!("{SHORT} -o out")), "Permission denied");
    machine.json(&format!("{SHORT} -o out"));
    assert_eq!((identity(), &*contents(&file)), (before, "8.9\n"));
}

#[test]
#[ignore = "needs mounts; .ci/run includes it"]
fn a_bind_mounted_file_is_written_through() {
    let machine = machine();
    for source in ["../same-file-system", "../other/file"] {
        let script = format!(
            "echo old >{source}; touch out; mount --bind {source} out
             cuprobe {SHORT} -o out; cat {source}; ls -A"
        );
        machine.shell_with_mount("other", "size=64k", &script).prints("8.9\nout");
    }
}

#[test]
#[ignore = "needs mounts; .ci/run includes it"]
fn a_full_disk_leaves_the_old_contents() {
    let script = format!(
        "cd ../small; echo old >plain; echo old >linked; ln linked twin; touch -d @1 linked
         cat /dev/zero >filler || true
         for name in plain linked new; do cuprobe {LONG} -o $name || echo $?; done
         cat plain linked; stat -c %Y linked; ls -A | wc -l"
    );
    let run = machine().shell_with_mount("small", "size=64k", &script);
    run.prints("1\n1\n1\nold\nold\n1\n4");
}
