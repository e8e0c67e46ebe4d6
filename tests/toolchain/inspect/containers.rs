//! What is found in each kind of file, held against cuobjdump.

use super::{cuobjdump::Counts, *};
use serde_json::json;
use std::path::Path;

fn theirs(flags: &[&str], file: &Path) -> Counts {
    // The newest cuobjdump refuses 12.0's cubins for sm_90.
    let name = if *kit::RELEASE == "12.0" { "cuobjdump-12.1" } else { "cuobjdump" };
    cuobjdump::counts(&kit::root(name).join("bin/cuobjdump"), flags, file)
}

fn ours(answer: &Value, lists: &[&str]) -> Counts {
    cuobjdump::inspected(answer["files"].as_array().unwrap(), lists)
}

/// Plain, `a` and `f` targets, on both sides of the change of ABI.
fn targets() -> &'static str {
    match kit::RELEASE.as_str() {
        "12.0" => "sm_52 sm_80 compute_80 sm_90a compute_90a",
        _ => "sm_80 compute_80 sm_90a sm_100f compute_100f sm_120a",
    }
}

#[test]
fn every_container_has_the_images_that_cuobjdump_finds() {
    let machine = workshop();
    let (all, few) = (nvcc(targets()), nvcc("sm_80 compute_80"));
    sh(
        &machine,
        &format!(
            "{all} -fatbin fill.cu -o plain.fatbin
            {all} -c fill.cu -Xfatbin=-compress-all
            {few} -c main.cu
            {few} -fatbin -G fill.cu -o debug.fatbin
            {few} -dc fill.cu -gencode=arch=compute_80,code=lto_80 -o relocatable.o
            {few} -dlink relocatable.o -o linked.o
            {few} fill.o main.o -o program
            {few} -shared fill.o -o libfill.so
            {few} relocatable.o main.o -o rdc-program
            ar rc libboth.a fill.o main.o relocatable.o linked.o
            {ZIP} x.whl fill.cu libboth.a libfill.so"
        ),
    );
    let mut names = vec!["plain.fatbin", "debug.fatbin", "fill.o", "relocatable.o", "linked.o"];
    names.extend(["program", "libfill.so", "rdc-program"]);
    if *kit::RELEASE != "12.0" {
        let both = "-fatbin fill.cu -Xfatbin=-compress-all -compress-mode";
        sh(&machine, &format!("{few} {both}=size -o zstd; {few} {both}=speed -o lz4"));
        names.extend(["zstd", "lz4"]);
    }
    if *kit::RELEASE == "13.5" {
        let flags = "-fatbin fill.cu -Xfatbin=-compress-all --concat";
        let several = nvcc("sm_80 sm_86 compute_80 compute_90");
        sh(&machine, &format!("{all} {flags} -o concat; {several} {flags} -G -o concat-debug"));
        sh(
            &machine,
            &format!("{several} {flags} -rdc=true -Xptxas=-O1,-warn-spills -o concat-rdc"),
        );
        names.extend(["concat", "concat-debug", "concat-rdc"]);
    }
    let path = |name: &str| machine.path("cwd").join(name);
    for name in names {
        let answer = inspect(&machine, name);
        assert!(!ours(&answer, &["targets"]).is_empty(), "{name}");
        assert_eq!(ours(&answer, &["targets"]), theirs(&[], &path(name)), "{name}");
        let with_relocatable = ours(&answer, &["targets", "relocatable_targets"]);
        assert_eq!(with_relocatable, theirs(&["-all"], &path(name)), "{name}");
        assert_eq!(answer["files"][0]["release"], *kit::RELEASE, "{name}");
    }

    let archive = ours(&inspect(&machine, "libboth.a"), &["targets"]);
    assert_eq!(archive, theirs(&[], &path("libboth.a")));
    let wheel = inspect(&machine, "x.whl");
    let members = ["fill.o", "main.o", "relocatable.o", "linked.o"];
    let mut paths = members.map(|name| format!("x.whl!libboth.a!{name}")).to_vec();
    paths.push("x.whl!libfill.so".into());
    assert_eq!(each(&wheel["files"], "path"), paths);
    let unpacked = inspect(&machine, "libboth.a libfill.so");
    assert_eq!(ours(&wheel, &["targets"]), ours(&unpacked, &["targets"]));

    // cuobjdump for Linux reads no PE or COFF, so these are held against the file they are made of.
    sh(
        &machine,
        "objcopy -O binary -j .nv_fatbin program images
        objcopy -I binary -B i386:x86-64 -O pe-x86-64 --rename-section .data=.nv_fatbin images x.obj
        objcopy -O pei-x86-64 -j .nv_fatbin program x.exe
        ar rc x.lib x.obj",
    );
    for name in ["x.obj", "x.exe", "x.lib"] {
        let answer = inspect(&machine, name);
        assert_eq!(ours(&answer, &["targets"]), theirs(&[], &path("program")), "{name}");
        assert_eq!(answer["files"][0]["data_modules"], 0, "{name}");
    }
}

#[test]
fn a_cubin_or_ptx_file_names_its_target_and_release() {
    let machine = workshop();
    for target in targets().split(' ') {
        let (flag, kind) =
            if target.starts_with("sm") { ("cubin", "sass") } else { ("ptx", "ptx") };
        sh(&machine, &format!("{} -{flag} fill.cu -o built", nvcc(target)));
        let file = &inspect(&machine, "built")["files"][0];
        let size = bytes_of(&machine, "built").len();
        let arch = target.replace("compute", "sm");
        let expected =
            json!({"arch": arch, "kind": kind, "images": 1, "bytes": size, "unpacked_bytes": size});
        assert_eq!(file["targets"], json!([expected]));
        assert_eq!((&file["modules"], &file["release"]), (&json!(1), &json!(*kit::RELEASE)));
    }
}

#[test]
fn a_library_names_the_cuda_libraries_that_it_links() {
    let machine = workshop();
    sh(
        &machine,
        &format!(
            "for name in libcublas.so.12 libcudart.so.14 libcurl.so.4; do
                cc -shared -xc /dev/null -Wl,-soname,$name -o $name
            done
            {} -c fill.cu
            cc -shared fill.o -Wl,--no-as-needed ./libcu* -o libfill.so",
            nvcc("sm_90")
        ),
    );
    let answer = inspect(&machine, "libfill.so --arch 90");
    assert_eq!(answer["files"][0]["needs"], json!(["libcublas.so.12", "libcudart.so.14"]));
    assert_eq!(answer["verdicts"][0]["needs_driver"], "14.0");
}

#[test]
fn fatbins_in_ordinary_data_are_judged_only_if_there_are_no_others() {
    let machine = workshop();
    // A false start, then a fatbin that lies across two of the pieces that are searched.
    let data = r#".section .rodata; .quad 0x100001ba55ed50, 99; .space 262124; .incbin "a.fatbin""#;
    machine.file("data.s", format!("{data}\n"));
    let (old, new) = (nvcc("sm_80"), nvcc("sm_90"));
    sh(
        &machine,
        &format!("{old} -fatbin fill.cu -o a.fatbin; {new} -c fill.cu; as data.s -o data.o"),
    );
    machine.file("host.cu", "int main() {}");
    sh(&machine, &format!("ld -r data.o fill.o -o both.o; {new} host.cu data.o -o host"));
    for (name, counts, runs) in [
        ("data.o", [1, 1, 0], ["native", "no"]),
        ("host", [3, 1, 0], ["native", "no"]),
        ("both.o", [1, 0, 1], ["no", "native"]),
    ] {
        let answer = inspect(&machine, &format!("{name} --arch 80,90"));
        let fields = ["modules", "data_modules", "unlisted_modules"];
        assert_eq!(fields.map(|field| &answer["files"][0][field]), counts, "{name}");
        assert_eq!(each(&answer["verdicts"], "runs"), runs);
    }
}

#[test]
fn a_section_with_a_very_long_name_is_no_damage() {
    let machine = workshop();
    let name = "k".repeat(5000);
    machine.file("long.cu", format!("__global__ void {name}() {{}}"));
    let flags = "-Xcompiler=-ffunction-sections,-fdata-sections";
    sh(&machine, &format!("{} -c long.cu {flags}", nvcc("sm_90")));
    assert_eq!(
        each(&inspect(&machine, "long.o --arch 90,80")["verdicts"], "runs"),
        ["native", "no"]
    );
}

#[test]
fn an_image_of_an_unknown_kind_is_listed_as_that() {
    let machine = workshop();
    sh(&machine, &format!("{} -fatbin fill.cu", nvcc("sm_90")));
    let mut bytes = bytes_of(&machine, "fill.fatbin");
    bytes[16] = 77;
    machine.file("fill.fatbin", bytes);
    let answer = inspect(&machine, "fill.fatbin --arch 90");
    assert_eq!(ours(&answer, &["targets"]), [("unknown-77 sm_90".into(), 1)].into());
    assert_eq!(each(&answer["warnings"], "code"), ["value-unknown"]);
    assert_eq!(answer["ok"], false);
}

#[test]
#[ignore = "downloads 550 MB; .ci/release runs it"]
fn nvidia_s_wheels_have_the_images_that_cuobjdump_finds() {
    let machine = workshop();
    let wheels = kit::install("library-wheels");
    let wheel = |start: &str, end: &str| {
        let mut names = entries(&wheels).into_iter().map(|path| path.display().to_string());
        names.find(|name| name.contains(start) && name.ends_with(end)).unwrap()
    };
    let mut curand = Counts::new();
    for (name, libraries) in [("nvidia_cublas", 2), ("nvidia_curand", 1)] {
        let path = wheel(name, "x86_64.whl");
        sh(&machine, &format!("python3 -m zipfile -e '{path}' {name}"));
        let answer = inspect(&machine, &format!("'{path}' --gpu h100-sxm"));
        let files = answer["files"].as_array().unwrap();
        assert_eq!((files.len(), &answer["ok"]), (libraries, &json!(true)));
        for file in files {
            let (_, member) = file["path"].as_str().unwrap().split_once('!').unwrap();
            let expected = theirs(&[], &machine.path("cwd").join(name).join(member));
            assert_eq!(cuobjdump::inspected([file], &["targets"]), expected, "{member}");
            curand = expected;
        }
    }
    // The same release for Windows is built for the same targets.
    let windows = inspect(&machine, &format!("'{}'", wheel("nvidia_curand", "win_amd64.whl")));
    assert_eq!(ours(&windows, &["targets"]), curand);
}
