//! File systems that are full, read-only or noexec. Each test mounts its own, in a namespace.

use crate::support::{doctor::*, output_files::*, resources::*, *};

#[test]
fn a_read_only_full_or_noexec_cache_costs_only_time() {
    let machine = Machine::new(H100).recognisable();
    let twice = "cuprobe sm-count --via nvcc --refresh; cuprobe sm-count --via nvcc --refresh -v";
    for (options, compiles) in [("ro", 1), ("size=4k", 1), ("noexec", 0)] {
        let run = machine.shell_with_mount("cache", options, twice).prints("132\n132");
        assert_eq!(
            (run.compiles(), run.stderr.contains("cache-unusable")),
            (compiles, compiles > 0)
        );
    }
}

fn healthy() -> Machine {
    Machine::new(H100).with_toolkit(&kit::root("13.5"))
}

#[test]
fn a_noexec_full_or_read_only_temp_dir_is_found_and_the_fix_works() {
    let machine = healthy().with_simulated_runtime();
    machine.system_file("tmp/keep", "");
    // nvcc only writes there.
    for (options, status) in [("noexec", "warn"), ("size=4k", "fail"), ("ro", "fail")] {
        let report = machine.shell_with_mount("tmp", options, "cuprobe doctor --json").json();
        let check = &report["checks"][0];
        assert_eq!([&check["status"], &check["code"]], [status, "temp-dir-unusable"]);
        let cured = format!("{}; cuprobe doctor --json", check["fix"].as_str().unwrap());
        assert_all_pass(&machine.shell_with_mount("tmp", options, &cured).json());
    }
}

#[test]
fn a_noexec_full_or_read_only_temp_dir_is_named() {
    let machine = Machine::new(H100);
    for options in ["noexec", "size=4k", "ro"] {
        let run = |args: &str| {
            machine.shell_with_mount("tmp", options, &format!("cuprobe sm-count {args}"))
        };
        run("--via nvcc").prints("132").warns("temp-dir-unusable");
        assert_eq!(run("--no-cache --json").json()["error"]["code"], "temp-dir-unusable");
    }
}

#[test]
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

#[test]
fn a_temporary_disk_with_too_few_inodes_is_named_or_gets_fewer_jobs() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", PROBE);
    let sweep = "cuprobe run p.cu --arch 80 --sweep N=1,2,3,4,5,6 --jobs 6 --no-cache --json";
    let scarce = machine.shell_with_mount("tmp", "nr_inodes=12", sweep).json();
    assert_eq!(scarce["error"]["code"], "temp-dir-unusable");
    assert!(mentions(&scarce["error"]["evidence"], "inodes"));
    let enough_for_one = machine.shell_with_mount("tmp", "nr_inodes=100", sweep);
    assert!(answers_or_names(&enough_for_one, "inodes"), "{enough_for_one:#?}");
}
