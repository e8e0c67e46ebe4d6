//! What `scripts/release` makes.

use super::*;
use std::fs;

fn wheel(arch: &str) -> PathBuf {
    released(&format!("-cp310-abi3-manylinux2014_{arch}.manylinux_2_17_{arch}.whl"))
}

#[test]
fn the_wheel_installs_and_answers_with_no_compiler() {
    let machine = Machine::new(H100).with_only(&[]);
    let (wheel, venv) = (wheel("x86_64"), machine.path("venv"));
    succeed(Command::new("python3").args(["-m", "venv"]).arg(&venv));
    succeed(machine.command(venv.join("bin/pip")).args(["install", "--no-index"]).arg(wheel));

    let command = venv.join("bin/cuprobe");
    assert!(fs::read(&command).unwrap().starts_with(b"\x7fELF"));
    let installed = machine.with_program(&command);
    installed.run("sm-count --device 0 --arch 90a").prints("132").quietly();
    installed.run("sm-count --gpu l4").prints("58");
    let python = machine.with_program(&venv.join("bin/python"));
    python.run("-c 'import cuprobe; print(cuprobe.sm_count())'").prints("132");
    python.run("-m cuprobe sm-count").prints("132");
    assert!(venv.join("share/cmake/cuprobe/cuprobe-config.cmake").is_file());
}

#[test]
fn nothing_in_it_needs_a_newer_glibc_than_its_name_says() {
    for arch in ["x86_64", "aarch64"] {
        let (wheel, machine) = (wheel(arch), Machine::new(""));
        let auditwheel = format!("{PROJECT}/target/release-tools/bin/auditwheel");
        let shown = succeed(Command::new(auditwheel).arg("show").arg(&wheel));
        let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(shown.contains(&format!("platform tag: \"manylinux_2_17_{arch}\"")), "{shown}");

        // auditwheel cannot see the probes that are embedded in the command and in the module.
        let files = machine.path("wheel");
        succeed(Command::new("python3").args(["-m", "zipfile", "-e"]).arg(wheel).arg(&files));
        let mut grep = Command::new("grep");
        grep.args(["-rhaoP", r"GLIBC_2\.\K\d+"])
            .arg(files)
            .arg(unpacked(&machine, arch).join("bin"));
        let versions = succeed(&mut grep);
        assert!(versions.lines().all(|minor| minor.parse::<u32>().unwrap() <= 17), "{versions}");
    }
}

#[test]
fn the_archive_has_the_command_and_its_completions() {
    let machine = Machine::new(H100).with_only(&[]);
    let dir = unpacked(&machine, "x86_64");
    machine.with_program(&dir.join("bin/cuprobe")).run("sm-count").prints("132");
    for (shell, file) in [
        ("bash", "bash-completion/completions/cuprobe"),
        ("zsh", "zsh/site-functions/_cuprobe"),
        ("fish", "fish/vendor_completions.d/cuprobe.fish"),
    ] {
        let packed = fs::read_to_string(dir.join("share").join(file)).unwrap();
        assert_eq!(packed, machine.run(&format!("completions {shell}")).stdout);
    }
    let checked =
        succeed(Command::new("sha256sum").args(["-c", "SHA256SUMS"]).current_dir(&*RELEASE));
    assert_eq!(checked.lines().count(), 5);
}
