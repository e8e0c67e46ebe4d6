//! Files that are cut, damaged, foreign or too large.

use super::*;
use cuprobe::Code;
use serde_json::json;
const BUILT: [&str; 6] = ["fill.ptx", "fill.cubin", "fill.fatbin", "fill.o", "x.a", "x.whl"];

/// A workshop with the files of `BUILT`.
fn with_built_files() -> Machine {
    let machine = workshop();
    let both = nvcc("sm_80 sm_86 compute_80");
    let concat = if *kit::RELEASE == "13.5" { "--concat" } else { "" };
    sh(
        &machine,
        &format!(
            "nvcc -arch=sm_80 -ptx fill.cu; nvcc -arch=sm_80 -cubin fill.cu
            {both} -fatbin fill.cu -Xfatbin=-compress-all {concat}; {both} -c fill.cu
            ar rc x.a fill.o; {ZIP} x.whl fill.fatbin x.a"
        ),
    );
    machine
}

#[test]
fn a_cut_file_is_an_error_by_name_and_fails_a_directory_or_wheel() {
    let machine = with_built_files();
    machine.file("cut/whole.ptx", PTX);
    for name in BUILT {
        let bytes = bytes_of(&machine, name);
        machine.file(format!("cut/{name}"), &bytes[..bytes.len() - 10]);
        let error = machine.fails(&format!("inspect cut/{name} --arch 80"), "bad-binary", 2);
        assert!(mentions(&error["message"], &format!("cut/{name}: ")), "{error}");
    }
    let error = machine.fails("inspect cut/fill.fatbin", "bad-binary", 2);
    assert!(mentions(&error["message"], "at byte 0: a fatbin is cut off"), "{error}");

    sh(&machine, &format!("{ZIP} cut.whl cut"));
    for (path, whole) in [("cut", "cut/whole.ptx"), ("cut.whl", "cut.whl!cut/whole.ptx")] {
        let answer = inspect(&machine, &format!("{path} --arch 80"));
        assert_eq!(each(&answer["files"], "path"), [whole]);
        assert_eq!(each(&answer["warnings"], "code"), ["bad-binary"; BUILT.len()]);
        assert_eq!(answer["skipped"].as_array().unwrap().len(), BUILT.len());
        assert_eq!(answer["ok"], false);
    }
}

#[test]
fn damage_that_leaves_every_header_sound_is_found_too() {
    let machine = workshop();
    let build = nvcc("sm_80");
    sh(&machine, &format!("{build} -fatbin fill.cu; {build} -c fill.cu main.cu; ar rc x.a *.o"));
    let archive = bytes_of(&machine, "x.a");
    machine.file("cut.a", &archive[..archive.len() - bytes_of(&machine, "main.o").len() - 60]);
    let mut fatbin = bytes_of(&machine, "fill.fatbin");
    fatbin[44] = 90;
    machine.file("relabelled", fatbin);
    for (name, cause) in [("cut.a", "its index names"), ("relabelled", "is marked sm_90")] {
        let error = machine.fails(&format!("inspect {name}"), "bad-binary", 2);
        assert!(mentions(&error["message"], cause), "{error}");
    }
}

#[test]
fn any_damage_gives_an_answer_or_a_named_error() {
    let machine = with_built_files();
    let cuprobe = machine.library().targets("75,80,120".parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(15);
    for name in BUILT {
        let whole = bytes_of(&machine, name);
        let (mut answered, mut refused) = (0, 0);
        for _ in 0..400 {
            let mut bytes = whole.clone();
            for _ in 0..rng.usize(1..6) {
                // Headers and tables are at the two ends.
                let near = rng.usize(..bytes.len().min(600));
                let at = [near, bytes.len() - 1 - near, rng.usize(..bytes.len())][rng.usize(..3)];
                bytes[at] = [0, 0xff, rng.u8(..)][rng.usize(..3)];
            }
            match cuprobe.inspect(&[machine.file(name, bytes)]) {
                Ok(answer) => {
                    let modules: usize = answer.files.iter().map(|file| file.modules).sum();
                    for one in &answer.verdicts {
                        assert_eq!(one.native + one.jit + one.missing + one.empty, modules);
                    }
                    answered += 1;
                }
                Err(error) => {
                    assert!(
                        matches!(error.code(), Code::BadBinary | Code::LimitExceeded),
                        "{error}"
                    );
                    refused += 1;
                }
            }
        }
        assert!(answered > 0 && refused > 0, "{name}: {answered} and {refused}");
    }
}

/// The error for a file, with the command's memory held to 400 MB.
#[track_caller]
fn error_under_a_cap(machine: &Machine, name: &str) -> (String, String) {
    let run = machine.shell(&format!("ulimit -v 400000; cuprobe inspect {name} --arch 80 --json"));
    let error = &run.json()["error"];
    assert_eq!(run.status, 2, "{run:#?}");
    (error["code"].as_str().unwrap().into(), error["message"].as_str().unwrap().into())
}

#[test]
#[ignore = "is slow; .ci/release runs it"]
fn the_limits_hold_under_a_cap_on_memory() {
    let machine = workshop();
    sh(&machine, &format!("{} -fatbin fill.cu -Xfatbin=-compress-all", nvcc("sm_80")));
    let claiming = |name: &str, size: u64| {
        let mut bytes = bytes_of(&machine, "fill.fatbin");
        bytes[72..80].copy_from_slice(&size.to_le_bytes());
        machine.file(name, bytes);
    };
    claiming("large", (1 << 30) + 1);
    claiming("false", 1 << 30);
    machine.file("many", b"\x50\xed\x55\xba\x01\0\x10\0\0\0\0\0\0\0\0\0".repeat(500_001));
    machine.file("sparse.ptx", PTX);
    machine.file(
        "zips.py",
        "import zipfile
with zipfile.ZipFile('huge.zip', 'w') as huge, zipfile.ZipFile('small.zip', 'w') as small:
    for archive, size in (huge, 2**33 + 1), (small, 64):
        archive.write('fill.fatbin')
        archive.filelist[0].file_size = size",
    );
    sh(
        &machine,
        &format!(
            "python3 zips.py; truncate -s 2G sparse.ptx
            ar rc 1.a fill.fatbin; {ZIP} 2.zip 1.a; {ZIP} 3.zip 2.zip; {ZIP} 4.zip 3.zip"
        ),
    );
    for (name, limit) in [
        ("large", "1 GiB"),
        ("sparse.ptx", "1 GiB"),
        ("many", "500000"),
        ("huge.zip", "8 GiB"),
        ("4.zip", "3 deep"),
    ] {
        let (code, message) = error_under_a_cap(&machine, name);
        assert!(code == "limit-exceeded" && message.contains(limit), "{name}: {message}");
    }
    assert_eq!(error_under_a_cap(&machine, "false").0, "bad-binary");
    assert_eq!(inspect(&machine, "small.zip")["skipped"], json!(["small.zip!fill.fatbin"]));
    let deepest = inspect(&machine, "3.zip");
    assert_eq!(each(&deepest["files"], "path"), ["3.zip!2.zip!1.a!fill.fatbin"]);
}

#[test]
fn a_member_larger_than_the_memory_cap_is_read_and_leaves_nothing_behind() {
    let machine = workshop();
    let build = format!("{} -c fill.cu", nvcc("sm_80"));
    sh(&machine, &format!("{build}; truncate -s 450M fill.o; {ZIP} x.whl fill.o; rm fill.o"));
    let run = machine.shell("ulimit -v 400000; cuprobe inspect x.whl --arch 80 --json");
    assert_eq!(run.json()["verdicts"][0]["runs"], "native", "{run:#?}");
    assert!(entries(machine.path("tmp")).is_empty());
}
