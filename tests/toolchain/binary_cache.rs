use crate::support::*;
use cuprobe::Event;
use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::SystemTime,
};

#[track_caller]
fn compiles(machine: &Machine, args: &str) -> usize {
    machine.run(&format!("sm-count --via nvcc -v {args}")).prints("132").compiles()
}

/// Warms the cache, shows that it is hit, makes the change, and shows that it is missed.
#[track_caller]
fn misses_after(machine: &Machine, args: &str, change: impl FnOnce()) {
    compiles(machine, args);
    assert_eq!(compiles(machine, args), 0);
    change();
    assert_eq!(compiles(machine, args), 1);
}

#[test]
fn another_arch_misses_the_cache() {
    let machine = Machine::new(H100);
    let counts = ["90", "90a", "80", "sm_90"]
        .map(|arch| compiles(&machine, &format!("--device 0 --arch {arch}")));
    assert_eq!(counts, [1, 1, 1, 0]);
}

#[test]
fn each_variable_that_changes_the_build_misses_the_cache() {
    let machine = Machine::new(H100);
    assert_eq!(compiles(&machine, ""), 1);
    for name in ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "COMPILER_PATH", "LIBRARY_PATH"] {
        assert_eq!(compiles(&machine.var(name, "/elsewhere"), ""), 1, "{name}");
    }
    for name in ["PATH", "LD_LIBRARY_PATH"] {
        assert_eq!(compiles(&machine.prepend(name, "/elsewhere"), ""), 0, "{name}");
    }
    for (name, value) in [
        ("NVCC_APPEND_FLAGS", "-arch=sm_80"),
        ("NVCC_PREPEND_FLAGS", "-O2"),
        ("NVCC_CCBIN", "g++"),
        ("CUDAHOSTCXX", "g++"),
    ] {
        assert_eq!(compiles(&machine.var(name, value), ""), 1, "{name}");
    }
    assert_eq!(compiles(&machine.var("UNRELATED", "1"), ""), 0);
}

#[test]
fn a_changed_nvcc_profile_stage_or_runtime_misses_the_cache() {
    let machine = Machine::new(H100);
    let root = machine.path("kit");
    let original = kit::root("13.0");
    kit::clone_of(&original, &root);
    for dir in ["nvvm", "lib"] {
        fs::remove_file(root.join(dir)).unwrap();
    }
    for file in ["nvvm/bin/cicc", "lib/libcudart_static.a"] {
        link(original.join(file), root.join(file));
    }
    let machine = machine.with_toolkit(&root);
    let programs = ["nvcc", "nvcc.profile", "cudafe++", "ptxas", "fatbinary", "nvlink"]
        .map(|name| format!("bin/{name}"));
    for file in
        programs.iter().map(String::as_str).chain(["nvvm/bin/cicc", "lib/libcudart_static.a"])
    {
        misses_after(&machine, "", || kit::replace(&root.join(file)));
    }
}

#[test]
fn a_changed_host_compiler_or_linker_misses_the_cache() {
    let machine = Machine::new(H100);
    let machine = machine.prepend("PATH", machine.path("bin"));
    for name in ["gcc", "g++", "as", "ld"] {
        let install = || {
            drop(script(machine.path("bin").join(name), &format!("exec /usr/bin/{name} \"$@\"")))
        };
        misses_after(&machine, "", install);
        misses_after(&machine, "", install);
    }
}

#[test]
fn a_changed_header_outside_the_toolkit_misses_the_cache() {
    let machine = Machine::new(H100);
    let header = write(machine.path("my headers/stdio.h"), "#include_next <stdio.h>\n");
    let machine = machine.var("CPATH", header.parent().unwrap());
    misses_after(&machine, "", || drop(write(&header, "#include_next <stdio.h> \n")));
}

#[test]
fn a_wrapper_that_switches_toolkits_misses_the_cache() {
    let machine = Machine::new(H100);
    let choice = write(machine.path("choice"), kit::nvcc().to_str().unwrap());
    let wrapper =
        script(machine.path("wrap/nvcc"), &format!("exec \"$(cat {})\" \"$@\"", choice.display()));
    let other = kit::clone_of(&kit::ROOT, &machine.path("other"));
    misses_after(&machine.var("NVCC", wrapper), "", || {
        drop(write(&choice, other.to_str().unwrap()))
    });
}

#[test]
fn no_cache_neither_reads_nor_writes_and_refresh_keeps_binaries() {
    let machine = Machine::new(H100);
    assert_eq!(compiles(&machine, "--no-cache"), 1);
    assert!(!machine.path("cache").exists());
    assert_eq!(["", "--no-cache", "--refresh"].map(|args| compiles(&machine, args)), [1, 1, 0]);
}

#[test]
fn sixty_four_cold_processes_share_one_compile() {
    let machine = Machine::new(H100).recognisable();
    let start = |_| {
        machine
            .cuprobe("sm-count -v")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let callers: Vec<_> = (0..64).map(start).collect();
    let runs = callers
        .into_iter()
        .map(|caller| Run::from(caller.wait_with_output().unwrap()).prints("132"));
    assert_eq!(runs.map(|run| run.compiles()).sum::<usize>(), 1);
}

#[test]
fn sixty_four_cold_threads_share_one_compile() {
    let (machine, count) = (Machine::new(MIXED), Arc::new(AtomicUsize::new(0)));
    let counter = count.clone();
    let probe = machine.library().on_event(move |event| {
        if matches!(event, Event::Command(line) if is_compile(line)) {
            counter.fetch_add(1, Ordering::Relaxed);
        }
    });
    std::thread::scope(|scope| {
        for (ordinal, expected) in [(0, 114), (1, 48), (2, 170)].into_iter().cycle().take(64) {
            let probe = probe.clone().device(ordinal);
            scope.spawn(move || assert_eq!(probe.sm_count().unwrap().sm_count, expected));
        }
    });
    assert_eq!(count.load(Ordering::Relaxed), 1);
}

#[test]
fn damaged_entries_are_rebuilt() {
    let machine = Machine::new(H100).recognisable();
    let damages: [fn(&mut Vec<u8>); 3] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| {
            bytes.iter_mut().skip(32).filter(|byte| **byte == b'2').for_each(|byte| *byte = b'3')
        },
    ];
    for damage in damages {
        misses_after(&machine, "", || {
            for entry in entries(machine.path("cache/entries")) {
                let mut bytes = fs::read(&entry).unwrap();
                damage(&mut bytes);
                fs::write(entry, bytes).unwrap();
            }
        });
    }
}

#[test]
fn what_another_user_could_write_is_not_executed() {
    let machine = Machine::new(H100);
    let open_up = |path| fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
    misses_after(&machine, "", || {
        entries(machine.path("cache/entries")).into_iter().for_each(open_up)
    });
    misses_after(&machine, "", || open_up(machine.path("cache")));
    machine.run("sm-count").prints("132").warns("cache-unusable");
}

#[test]
fn a_cache_that_cannot_exist_costs_only_time() {
    let machine = Machine::new(H100).recognisable();
    let in_the_way = machine.var("CUPROBE_CACHE_DIR", write(machine.path("file"), "mine"));
    for machine in [in_the_way, machine.unset("CUPROBE_CACHE_DIR").unset("HOME")] {
        machine.run("sm-count --via nvcc").prints("132").warns("cache-unusable");
    }
}

/// An entry of this size that was last used long ago, put there behind cuprobe's back.
fn old_entry(machine: &Machine, number: u32, bytes: u64) -> PathBuf {
    let path = machine.path("cache/entries").join(format!("{number:032x}"));
    let file = File::create(&path).unwrap();
    file.set_len(bytes).and_then(|()| file.set_modified(SystemTime::UNIX_EPOCH)).unwrap();
    path
}

#[test]
fn the_least_recently_used_entries_go_when_the_cache_is_too_large() {
    let machine = Machine::new(H100);
    compiles(&machine, "");
    // A cache that an earlier release filled has no ledger.
    let old = old_entry(&machine, 0, 600 << 20);
    fs::remove_file(machine.path("cache/entries/cuprobe-ledger")).unwrap();
    compiles(&machine, "--arch 90");
    assert_eq!((old.exists(), compiles(&machine, "")), (false, 0));
}

#[test]
fn a_store_looks_at_no_other_entry_until_the_cache_is_full() {
    let machine = Machine::new(H100);
    compiles(&machine, "");
    // Any scan would evict this one.
    let unseen = old_entry(&machine, 0, 600 << 20);
    assert_eq!((compiles(&machine, "--arch 90"), unseen.exists()), (1, true));
}

#[test]
fn the_cache_stays_within_the_size_that_is_set() {
    let machine = Machine::new(H100).var("CUPROBE_CACHE_SIZE", "0.125MiB");
    for arch in ["75", "80", "86", "87", "89", "90", "90a"] {
        let args = format!("--device 0 --arch {arch}");
        assert_eq!([compiles(&machine, &args), compiles(&machine, &args)], [1, 0]);
        assert!(machine.json("cache size")["size_bytes"].as_u64().unwrap() <= 128 << 10);
    }
    assert_eq!(compiles(&machine, "--device 0 --arch 75"), 1);

    let nothing = Machine::new(H100).var("CUPROBE_CACHE_SIZE", "0");
    assert_eq!([compiles(&nothing, ""), compiles(&nothing, "")], [1, 1]);
    for size in ["4GB", "-1", "lots", "1,5GiB"] {
        let error = machine.var("CUPROBE_CACHE_SIZE", size).fails("sm-count", "bad-param", 2);
        assert!(mentions(&error["message"], "CUPROBE_CACHE_SIZE"));
    }
}

#[test]
fn cleaning_removes_only_cuprobe_s_own_files() {
    let machine = Machine::new(H100).unset("CUPROBE_CACHE_DIR");
    let dir = machine.path("home/.cache/cuprobe");
    machine.run("cache dir").prints(dir.to_str().unwrap());
    compiles(&machine, "");
    let mine = [write(dir.join("notes"), "x"), write(dir.join("entries/notes"), "x")];
    assert!(machine.json("cache size")["size_bytes"].as_u64() > Some(10_000));
    assert_eq!(machine.json("cache clean")["entries"], 2);
    machine.run("cache size").prints("0");
    assert!(mine.iter().all(|file| file.exists()));
}
