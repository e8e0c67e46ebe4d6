//! `inspect`, on PTX and on files with no GPU code.

use crate::support::{
    inspect::{each, *},
    *,
};
use serde_json::{Value, json};

#[test]
fn a_library_whose_start_is_damaged_is_not_taken_for_a_foreign_file() {
    let machine = Machine::without_gpu();
    machine.file("dir/k.ptx", PTX);
    machine.file("dir/a.so", [0; 100]);
    machine.file("dir/b.so.1.2", b"\x7fEL");
    machine.file("dir/c.dll", "version https://git-lfs.github.com/spec/v1\n");
    for sound in ["d.so.1.d/__init__.py", "d.so.stamp"] {
        machine.file(format!("dir/{sound}"), "");
    }
    machine.file("dir/mac.so", b"\xcf\xfa\xed\xfe\x07\0\0\x01");
    machine.file("entry.dll", [&b"\0\0\xff\xff"[..], &[0; 16]].concat());
    machine.file("table.dll", [&b"\x64\x86"[..], &[0; 18]].concat());
    sh(&machine, "ar rcS dir/imports.lib entry.dll table.dll");
    let skipped = &inspect(&machine, "dir --arch 80")["skipped"];
    assert_eq!(*skipped, json!(["dir/a.so", "dir/b.so.1.2", "dir/c.dll"]));
}

#[test]
fn what_is_no_built_file_is_refused_by_name_and_passed_over_in_a_directory() {
    let machine = workshop();
    machine.file("dir/k.ptx", PTX.replace('\n', "\r\n"));
    machine.file("dir/libc.so", "GROUP ( libc.so.6 )");
    machine.file("bom.ptx", format!("\u{feff}{PTX}"));
    machine.file("cr.ptx", format!("//\n{PTX}").replace('\n', "\r"));
    sh(&machine, "mkfifo dir/pipe; : >empty; as /dev/null -o plain.o; ar rcT thin.a plain.o");
    for (path, cause) in [
        ("dir/libc.so", "it is not PTX"),
        ("empty", "it is not PTX"),
        ("dir/pipe", "neither a plain file"),
        ("absent", "No such file"),
        ("bom.ptx", "byte order mark"),
        ("cr.ptx", "CR alone"),
        ("thin.a", "thin archive"),
    ] {
        let error = machine.fails(&format!("inspect {path}"), "bad-binary", 2);
        assert!(mentions(&error["message"], cause), "{error}");
    }
    let answer = inspect(&machine, "dir --arch 80 --strict");
    assert_eq!((&answer["ok"], &answer["warnings"]), (&json!(true), &json!([])));
}

#[test]
fn a_file_with_no_gpu_code_says_so_and_is_never_run() {
    let machine = workshop();
    let source = r#"__attribute__((constructor)) void f() { creat("ran", 0600); } int main() {}"#;
    machine.file("host.c", format!("#include <fcntl.h>\n{source}"));
    sh(&machine, "cc host.c -o host; cc -shared -fPIC host.c -o host.so; mkdir nothing");
    for path in ["host", "host.so", "nothing"] {
        let answer = inspect(&machine, &format!("{path} --gpu h100-sxm"));
        assert_eq!((&answer["files"], &answer["verdicts"][0]["runs"]), (&json!([]), &json!("no")));
        assert_eq!(each(&answer["warnings"], "code"), ["no-gpu-code"]);
    }
    machine.file("k.ptx", PTX);
    for (args, is_ok) in [("k.ptx host --arch 80", true), ("k.ptx host --arch 80 --strict", false)]
    {
        assert_eq!(inspect(&machine, args)["ok"], is_ok, "{args}");
    }
    machine.run("inspect host").prints("No GPU code was found.").warns("no-gpu-code");
    assert!(!machine.path("cwd/ran").exists());
}

#[test]
fn link_loops_end_and_a_file_counts_once_under_its_own_name() {
    let machine = Machine::without_gpu();
    machine.file("dir/sub/z.ptx", PTX);
    sh(
        &machine,
        "cd dir; ln -s sub/z.ptx a.ptx; ln -s .. sub/up; ln -s self self; ln -s gone b.so",
    );
    let answer = inspect(&machine, "dir dir/a.ptx");
    assert_eq!(each(&answer["files"], "path"), ["dir/sub/z.ptx"]);
    assert_eq!(answer["warnings"], json!([]));
}

#[test]
fn a_member_s_name_cannot_steer_the_terminal() {
    let machine = Machine::without_gpu();
    machine.file("dir/a\x1b[2J.ptx", PTX);
    machine.file("dir/b\x1b[2J.cubin", "");
    sh(&machine, &format!("{ZIP} x.whl dir"));
    let run = machine.run("inspect x.whl --arch 75").warns("bad-binary");
    assert!(run.stdout.contains("[2J.ptx") && !(run.stdout + &run.stderr).contains('\x1b'));
}

#[test]
fn a_driver_that_has_dropped_the_gpu_is_pointed_out() {
    let machine = Machine::without_gpu();
    machine.file("k.ptx", ptx("7.0", "sm_70"));
    let warnings = |args: &str| inspect(&machine, &format!("k.ptx {args}"))["warnings"].clone();
    assert_eq!(each(&warnings("--arch 70,75 --driver 13.1"), "code"), ["arch-unsupported"]);
    assert_eq!(warnings("--arch 70 --driver 13.0"), json!([]));
}

#[test]
fn this_machine_and_a_snapshot_give_their_gpus_and_driver_with_no_toolkit() {
    let machine = Machine::new(MIXED).without_toolkit().var("SIM_VERSION", "12080");
    machine.file("old.ptx", ptx("8.0", "sm_90"));
    machine.file("new.ptx", ptx("8.8", "sm_80"));
    assert_eq!(outcomes(&machine, "old.ptx"), "jit no-kernel-image jit");
    assert_eq!(outcomes(&machine, "new.ptx --device 1"), "ptx-too-new");
    assert_eq!(outcomes(&machine, "new.ptx --device 1 --driver 12.9"), "jit");
    machine.run("snapshot -o node.json");
    let elsewhere = machine.var("CUPROBE_DISABLE_GPU", "1");
    let verdicts = &inspect(&elsewhere, "new.ptx --snapshot node.json")["verdicts"];
    assert_eq!(each(verdicts, "driver"), ["12.8"; 3]);
    elsewhere.fails("inspect new.ptx --device 0", "gpu-disabled", 4);
}

#[test]
fn with_no_gpu_it_says_which_families_are_covered() {
    let machine = Machine::without_gpu();
    machine.file("k.ptx", ptx("8.8", "sm_100f"));
    let answer = inspect(&machine, "k.ptx");
    let covered = answer["families"].as_array().unwrap().iter().filter(|one| one["runs"] != "no");
    let covered = Value::from_iter(covered.cloned());
    assert_eq!(each(&covered, "arch")[..2], ["sm_100", "sm_103"]);
    assert!(each(&covered, "arch").iter().all(|arch| arch.starts_with("sm_10")));
    assert_eq!((&answer["verdicts"], &covered[0]["family"]), (&json!([]), &json!("Blackwell")));
}
