//! Other users' files and limits. These tests need root, and a file system with ACLs.

use crate::support::{machine::BINARY, output_files::*, resources::*, *};
use rustix::fs::{XattrFlags, getxattr, setxattr};
use std::os::unix::fs::{MetadataExt, chown};

const NOBODY: u32 = 65534;

#[test]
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
fn too_few_processes_are_named() {
    // The limit counts all of a user's processes, and does not hold for root.
    let user = 3_000_000 + std::process::id();
    let as_user = format!(
        "setpriv --reuid {user} --regid {user} --clear-groups --securebits +no_setuid_fixup \
         --inh-caps +dac_override --ambient-caps +dac_override"
    );
    for command in [
        "sm-count --via nvcc",
        "devices",
        "toolkits",
        "doctor --compile-only --arch 90",
        "features --arch 90 --compile-only",
        "kernel p.cu --arch 90 --sweep N=1,2",
    ] {
        let mut answered = Vec::new();
        for limit in (1..=16).chain([100]) {
            let machine = Machine::new(H100).with_toolkit(&kit::root("13.5"));
            machine.file("p.cu", PROBE);
            let limited = format!("{as_user} prlimit --nproc={limit} '{BINARY}'");
            let run = machine.shell(&format!("exec {limited} {command} --json"));
            answered.push(answers_or_names(&run, &format!("ulimit -u is {limit}")));
        }
        assert_eq!((answered[0], answered[16]), (false, true), "{command}");
    }
}
