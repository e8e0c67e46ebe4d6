//! Which libraries of a package must run, what they load, and which of them are read.

use super::*;
use serde_json::{Value, json};

/// With an object `NAME.o` for each name and its targets.
fn with_objects(objects: &[(&str, &str)]) -> Machine {
    let machine = workshop();
    for (name, targets) in objects {
        machine.file(format!("{name}.cu"), format!("static __global__ void {name}(float *x) {{ *x = 1; }}\nstatic void *__attribute__((used)) own = (void *){name};"));
        sh(&machine, &format!("{} -c -Xcompiler=-fPIC {name}.cu", nvcc(targets)));
    }
    machine
}

fn old_and_new() -> Machine {
    with_objects(&[("old", "sm_75"), ("young", "sm_90")])
}

fn passes(machine: &Machine, args: &str) -> Value {
    let answer = inspect(machine, args);
    answer["verdicts"].as_array().unwrap().iter().map(|verdict| verdict["ok"].clone()).collect()
}

#[test]
fn a_library_needs_its_usual_modules_and_not_its_special_ones() {
    let objects = [
        ("usual", "sm_75 sm_90"),
        ("hopper", "sm_90a"),
        ("helper", "compute_75"),
        ("later", "sm_90"),
    ];
    let machine = with_objects(&objects);
    sh(&machine, "ar qc ops.a usual.o usual.o usual.o hopper.o helper.o");
    assert_eq!(passes(&machine, "ops.a --arch 75,90,120"), json!([true, true, false]));
    let file = &inspect(&machine, "ops.a --arch 75")["verdicts"][0]["files"][0];
    let expected = json!({ "path": "ops.a", "role": "own", "ok": true, "fails_verdict": false, "runs": "partly",
        "code": null, "native": 3, "jit": 1, "missing": 1, "special": 1 });
    assert_eq!(*file, expected);
    assert_eq!(passes(&machine, "ops.a --arch 75,90 --strict"), json!([false, true]));
    assert_eq!(passes(&machine, "ops.a usual.o --arch 90 --require native"), json!([false]));

    // Modules for `a` targets outvote the others only if they are most.
    sh(
        &machine,
        "ar qc few.a usual.o usual.o later.o hopper.o hopper.o; ar qc most.a usual.o hopper.o hopper.o",
    );
    sh(&machine, "ar qc later.a usual.o later.o later.o");
    let on_turing = ["few.a", "most.a", "later.a"]
        .map(|it| passes(&machine, &format!("{it} --arch 75"))[0].clone());
    assert_eq!(on_turing, [true, false, false]);
}

#[test]
fn each_own_library_must_run_one_alternative_and_nvidia_s_only_if_named() {
    let machine = old_and_new();
    let packages = format!(
        "mkdir p q; cp old.o p/libops_cuda118.so; cp young.o p/libops_cuda128.so; cp young.o p/libcublas.so.12
        cp old.o q/a_cu118.o; cp young.o q/a_cu128.o; cd q; for v in 118 128; do {ZIP} x_cu$v.whl a_cu$v.o; done; rm *.o"
    );
    sh(&machine, &packages);
    assert_eq!(passes(&machine, "p --arch 75,90,120"), json!([true, true, false]));
    let files = &inspect(&machine, "p --arch 75")["verdicts"][0]["files"];
    assert_eq!(each(files, "role"), ["alternative", "alternative", "nvidia"]);
    for failing in
        ["p/libcublas.so.12", "p --only 'libcublas*'", "q", "p young.o", "p --exclude '*118*'"]
    {
        assert_eq!(passes(&machine, &format!("{failing} --arch 75")), json!([false]), "{failing}");
    }
    let text = machine.run("inspect p young.o --arch 90,75").stdout;
    assert_eq!(
        Vec::from_iter(text.lines().nth(1).unwrap().split_whitespace()),
        ["young.o", "native", "FAILS"]
    );
}

#[test]
fn what_a_file_loads_is_judged_as_far_as_the_loader_finds_it() {
    let machine = old_and_new();
    let link = "c++ -shared -Lp/deep -Wl,--no-as-needed";
    sh(
        &machine,
        &format!(
            "mkdir -p p/deep; {link} young.o -o p/deep/libleaf.so; {link} old.o -lleaf -o p/deep/libmiddle.so
            {link} old.o -lmiddle -Wl,--disable-new-dtags,-rpath,'$ORIGIN/deep' -o p/rpath.so
            {link} old.o -lmiddle -Wl,--enable-new-dtags,-rpath,'$ORIGIN/../p/deep' -o p/runpath.so
            {ZIP} x.whl p; tar czf x.tar.gz p"
        ),
    );
    let found = |path: &str| {
        let answer = inspect(&machine, &format!("'{path}' --arch 75"));
        json!([
            answer["ok"],
            answer["files"].as_array().unwrap().len(),
            each(&answer["missing_libraries"], "name")
        ])
    };
    // A RUNPATH does not serve the libraries that come later.
    assert_eq!(found("p/runpath.so"), json!([true, 2, ["libleaf.so"]]));
    for path in ["p/rpath.so", "x.whl!p/rpath.so", "x.tar.gz!p/runpath.so"] {
        assert_eq!(found(path), json!([false, 3, []]), "{path}");
    }
    let failing = &inspect(&machine, "p/rpath.so --arch 75")["verdicts"][0]["failing_files"];
    assert_eq!(*failing, json!(["p/deep/libleaf.so"]));
    for options in ["--exclude libleaf.so", "--only rpath.so", "--exclude p/deep"] {
        let answer = inspect(&machine, &format!("x.whl p/rpath.so --arch 75 {options}"));
        assert_eq!(
            (&answer["ok"], &answer["missing_libraries"]),
            (&json!(true), &json!([])),
            "{options}"
        );
    }
    assert!(machine.run("inspect p/runpath.so --arch 75").stdout.contains("not here:  libleaf.so"));
    machine.fails("inspect 'x.whl!p/none.so'", "bad-binary", 2);
    let kernels = machine.json("kernel 'x.whl!p/deep' --exclude '*middle*'");
    assert_eq!(each(&kernels["results"], "file"), ["x.whl!p/deep/libleaf.so"]);
}

#[test]
fn a_copy_of_the_driver_fails_under_any_name_unlike_a_library_that_calls_it() {
    let machine = old_and_new();
    machine.file("driver.c", "int cuInit() { return 34; }\nint cuLaunchKernel() { return 34; }");
    machine.file("own.c", "int launch() { return 0; }");
    sh(
        &machine,
        "mkdir -p p/stubs; cp old.o p; cc -shared driver.c -o p/stubs/libcuda.so; cc -shared driver.c own.c -o p/libjit.so",
    );
    assert_eq!(passes(&machine, "p --arch 75"), json!([true]));
    sh(&machine, &format!("cp p/stubs/libcuda.so p/libhelper.so; {ZIP} x.whl p"));
    let answer = inspect(&machine, "x.whl --arch 75");
    assert_eq!(answer["driver_copies"], json!(["x.whl!p/libhelper.so"]));
    assert_eq!(
        (&answer["ok"], &answer["verdicts"][0]["code"]),
        (&json!(false), &json!("driver-mismatch"))
    );
    assert_eq!(machine.run("inspect x.whl").status, 1);
}

#[test]
fn tar_files_and_conda_packages_are_read_and_a_cut_one_fails() {
    let machine = old_and_new();
    machine.file(
        "pack.py",
        r#"import tarfile, zipfile
for packing in ["", "gz", "bz2", "xz"]:
    with tarfile.open(f"x.tar.{packing}".strip("."), f"w:{packing}") as file:
        file.add("old.o", "./lib/old.o"), file.add("young.o", "lib/" + "y" * 200 + ".o")
# One frame of zstd, whose one block is not compressed.
tar = open("x.tar", "rb").read()
frame = b"\x28\xb5\x2f\xfd\x00\x58" + (len(tar) << 3 | 1).to_bytes(3, "little") + tar
open("x.tar.zst", "wb").write(frame)
with zipfile.ZipFile("x.conda", "w") as file:
    file.writestr("info-x.tar.zst", b"unread"), file.writestr("pkg-x.tar.zst", frame)"#,
    );
    sh(&machine, "python3 pack.py; mkdir cut");
    for name in ["x.tar", "x.tar.gz", "x.tar.bz2", "x.tar.xz", "x.tar.zst", "x.conda"] {
        let answer = inspect(&machine, &format!("{name} --arch 75"));
        let paths = [format!("{name}!lib/old.o"), format!("{name}!lib/{}.o", "y".repeat(200))];
        assert_eq!(
            (each(&answer["files"], "path"), &answer["ok"]),
            (paths.iter().map(String::as_str).collect(), &json!(false))
        );
        assert_eq!(passes(&machine, &format!("{name} --arch 75 --only 'lib/o*'")), json!([true]));
        let bytes = fs::read(machine.path("cwd").join(name)).unwrap();
        machine.file(format!("cut/{name}"), &bytes[..bytes.len() / 2]);
        machine.fails(&format!("inspect cut/{name}"), "bad-binary", 2);
    }
    let answer = inspect(&machine, "cut old.o --arch 75");
    assert_eq!(
        (&answer["ok"], &answer["verdicts"][0]["code"]),
        (&json!(false), &json!("bad-binary"))
    );
}

#[test]
fn what_one_small_path_may_unpack_is_limited() {
    let machine = Machine::without_gpu();
    let script = "import tarfile; h = tarfile.TarInfo('x'); h.size = 5 << 30; open('x.tar', 'wb').write(h.tobuf() + bytes(9999))";
    machine.file("pack.py", script);
    sh(&machine, "python3 pack.py");
    assert!(mentions(&machine.fails("inspect x.tar", "limit-exceeded", 2)["message"], "4 GiB"));
}
