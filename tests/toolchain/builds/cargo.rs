//! Crates that the real Cargo builds, links and runs.

use crate::support::{builds::*, *};

/// How many `.cu` files were compiled since the last call.
fn compiles(machine: &Machine) -> usize {
    let log = std::fs::read_to_string(machine.path("commands")).unwrap_or_default();
    write(machine.path("commands"), "");
    log.lines().filter(|line| is_compile(line) && line.contains(" src/")).count()
}

#[track_caller]
fn assert_fresh(machine: &Machine) {
    let said = ok(machine.shell("cargo build -v")).stderr;
    assert!(!said.contains("Compiling"), "{said}");
}

fn edits_are_seen(machine: &Machine) {
    set_base(machine, 100);
    machine.file("src/a.cu", ANSWER);
    ok(machine.shell("cargo run")).prints("135");
    assert_fresh(machine);
    set_base(machine, 200);
    ok(machine.shell("cargo run")).prints("235");
    machine.file("src/a.cu", ANSWER.replace("BASE", "BASE + 1"));
    ok(machine.shell("cargo run")).prints("236");
}

#[test]
fn a_library_and_modules_follow_their_sources_and_share_a_constant_array() {
    let script = r#"cuda.sources().dir("src").library("kernels")?;
        cuda.sources().file("src/b.cu").modules("modules")?;"#;
    let main = r#"unsafe extern "C" { safe fn answer() -> i32; }
        include!(concat!(env!("OUT_DIR"), "/modules.rs"));
        fn main() {
            assert!(B.starts_with(&[0x50, 0xed, 0x55, 0xba]) && B.as_ptr().addr() % 16 == 0);
            println!("{}", answer());
        }"#;
    let machine = package("follows", script, main);
    machine.file(
        "src/b.cu",
        "#include \"../common/table.inc\"\n__global__ void b(int *p) { *p = table[*p]; }",
    );
    edits_are_seen(&machine);
    compiles(&machine);
    machine.file("src/new/c.cu", "__global__ void c() {}");
    // GNU ld, unlike rustc's own default, depends on the order of libraries.
    ok(machine.shell("cargo rustc -- -C link-arg=-fuse-ld=bfd"));
    assert_eq!(compiles(&machine), 1);
}

#[test]
#[ignore = "builds the crate once more; .ci/release runs it"]
fn a_script_that_uses_cc_rebuilds_for_a_source_or_a_header() {
    let script = r#"let mut build = cc::Build::new();
        cuda.set_up(&mut build)?.file("src/a.cu").compile("a");"#;
    edits_are_seen(&package("with-cc", script, CALLS_ANSWER));
}

fn own_writes_settle(set_up: impl Fn(Machine) -> Machine) {
    let script = r#"let generated = std::env::var("OUT_DIR").unwrap() + "/g.cu";
        std::fs::write(&generated, "__global__ void g() {}").unwrap();
        std::fs::write("api.h", "").unwrap();
        cuda.set_up(&mut cc::Build::new())?;
        // Now OUT_DIR is below the working directory, as with Cargo's default.
        std::env::set_current_dir("/").unwrap();
        cuda.sources().file(generated).ptx("ptx")?;"#;
    let machine = set_up(package("writes", script, "fn main() {}"));
    machine.file("mine.h", "");
    ok(machine.shell("cargo build -q; cargo build -q"));
    assert_fresh(&machine);
    // A header that the user saves before each run stays watched.
    for _ in 0..3 {
        let said = ok(machine.shell("touch mine.h; sleep 0.1; cargo build")).stderr;
        assert!(said.contains("Compiling"), "{said}");
    }
}

#[test]
fn what_the_script_itself_writes_does_not_have_it_run_for_ever() {
    own_writes_settle(|machine| machine);
}

#[test]
#[ignore = "installs another Rust; .ci/release runs it"]
fn the_newest_cargo_works_with_its_next_layout() {
    let target = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("newest");
    let newest = |machine: Machine| {
        machine
            .prepend("PATH", kit::install("rust-newest").join("bin"))
            .var("CARGO_TARGET_DIR", target.join("target"))
            .var("RUSTC_BOOTSTRAP", "1")
            .var("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true")
    };
    own_writes_settle(newest);
    own_writes_settle(|machine| newest(machine).var("CARGO_BUILD_BUILD_DIR", target.join("build")));
    let script =
        r#"cuda.sources().dir("src").runtime(cuprobe::build::Runtime::Shared).library("a")?;"#;
    let machine = newest(package("newest", script, CALLS_ANSWER));
    edits_are_seen(&machine);
    compiles(&machine);
    ok(machine.shell("cargo clean -p newest; cargo run")).prints("236");
    assert_eq!(compiles(&machine), 0);
}

#[test]
fn an_empty_directory_on_path_costs_no_compile() {
    let machine = package("paths", r#"cuda.sources().dir("src").library("a")?;"#, "fn main() {}");
    machine.file("src/k.cu", "__global__ void k(float *x) { *x = 1; }");
    ok(machine.shell("cargo build"));
    assert_eq!(compiles(&machine), 1);
    let again = ok(machine.shell("mkdir empty; PATH=$PATH:$PWD/empty cargo build"));
    assert!(again.stderr.contains("Compiling paths"), "{again:#?}");
    assert_eq!(compiles(&machine), 0);
}

#[test]
fn the_manual_s_recipe_takes_headers_from_a_dependency() {
    let page = include_str!("../../../docs/build-scripts.md");
    let recipe =
        page.split("```rust\n").find(|block| block.contains("DEP_CUTLASS_INCLUDE")).unwrap();
    let machine = package("headers", recipe.split("```").next().unwrap(), CALLS_ANSWER);
    let manifest = std::fs::read_to_string(machine.path("cwd/Cargo.toml")).unwrap();
    machine.file("Cargo.toml", manifest + "[dependencies]\ncutlass = { path = 'cutlass' }\n");
    machine.file(
        "cutlass/Cargo.toml",
        "[package]\nname = 'cutlass'\nedition = '2024'\nlinks = 'cutlass'",
    );
    machine.file("cutlass/src/lib.rs", "");
    machine.file(
        "cutlass/build.rs",
        r#"fn main() { println!("cargo:include={}/include", env!("CARGO_MANIFEST_DIR")); }"#,
    );
    machine
        .file("src/flash_fwd.cu", "#include <cute/n.h>\nextern \"C\" int answer() { return N; }");
    for value in ["1", "2"] {
        machine.file("cutlass/include/cute/n.h", format!("#define N {value}"));
        ok(machine.shell("cargo run")).prints(value);
    }
}

#[test]
fn cc_gets_two_files_and_the_user_s_flags_past_gnu_ld() {
    let script =
        r#"cuda.set_up(&mut cc::Build::new())?.files(["src/a.cu", "src/b.cu"]).compile("a");"#;
    let machine = package("two-with-cc", script, CALLS_ANSWER).var("CUPROBE_GPU", "a100");
    set_base(&machine, 100);
    machine.file("src/a.cu", ANSWER);
    machine.file(
        "src/b.cu",
        "#include \"cuprobe.h\"\nstatic_assert(CUPROBE_SM_COUNT == 108 && FROM_CXXFLAGS, \"\");\n\
        #ifdef __CUDACC_DEBUG__\n#error\n#endif\n__global__ void second() {}\n",
    );
    let flagged = machine.var("CXXFLAGS", "-O2 -fstack-protector-strong -DFROM_CXXFLAGS=1");
    let link = "cargo rustc -- -C link-arg=-fuse-ld=bfd; \"$CARGO_TARGET_DIR\"/debug/two-with-cc";
    ok(flagged.shell(link)).prints("135");
}

#[test]
fn launch_constants_follow_a_header() {
    let script = r#"let mut build = cc::Build::new();
        build.cuda(true).debug(false);
        cuda.write_launch(&build, "src/k.cu", &Default::default())?;"#;
    let main = r#"include!(concat!(env!("OUT_DIR"), "/k_launch.rs")); fn main() { println!("{K_BLOCK}"); }"#;
    let machine = package("launch", script, main);
    machine.file(
        "src/k.cu",
        "#include \"block.txt\"\n__global__ void __launch_bounds__(BLOCK) k() {}",
    );
    for block in ["64", "128"] {
        machine.file("src/block.txt", format!("#define BLOCK {block}\n"));
        ok(machine.shell("cargo run")).prints(block);
    }
}

#[test]
fn relocatable_code_links_across_files_with_the_shared_runtime() {
    let script = r#"let sources = cuda.sources().dir("src").relocatable(true);
        sources.runtime(cuprobe::build::Runtime::Shared).library("kernels")?;"#;
    let machine = package("relocatable", script, CALLS_ANSWER);
    machine.file(
        "src/a.cu",
        "__device__ int far();\n__global__ void k(int *p) { *p = far(); }\n\
        extern \"C\" int answer() { k<<<1, 1>>>(0); return cudaGetLastError(); }",
    );
    machine.file("src/b.cu", "");
    let undefined = machine.shell("cargo build").stderr;
    assert!(undefined.contains("the device link") && undefined.contains("_Z3farv"), "{undefined}");
    machine.file(
        "src/b.cu",
        "__global__ void child() {}\n__device__ int far() { child<<<1, 1>>>(); return 1; }",
    );
    ok(machine.shell("cargo run")).prints("35");
    machine.file("src/main.rs", format!("{CALLS_ANSWER}\n#[test]\nfn starts() {{ main() }}"));
    assert!(ok(machine.shell("cargo test")).stdout.contains("1 passed"));
    let needs = ok(machine.shell("readelf -d \"$CARGO_TARGET_DIR\"/debug/relocatable")).stdout;
    assert!(needs.contains("[libcudart.so.1"), "{needs}");
}

#[test]
#[ignore = "builds the crate once more; .ci/release runs it"]
fn cargo_clean_a_release_build_and_clippy_cost_no_compile() {
    let machine = package("profiles", r#"cuda.sources().dir("src").library("a")?;"#, CALLS_ANSWER);
    // As users do, it calls them all through rustup if that is there.
    let machine =
        machine.prepend("PATH", ok(machine.shell("printf %s \"$CARGO_HOME/bin\"")).stdout);
    set_base(&machine, 100);
    machine.file("src/a.cu", format!("#include \"cuprobe.h\"\n{ANSWER}"));
    ok(machine.shell("cargo run")).prints("135");
    assert_eq!(compiles(&machine), 1);
    let others = "cargo clean -p profiles; cargo clippy; cargo clean -p profiles; cargo build; cargo run --release";
    ok(machine.shell(others)).prints("135");
    assert_eq!(compiles(&machine), 0);
}

#[test]
fn a_new_header_that_hides_another_has_the_script_run_again() {
    let script = r#"let sources = cuda.sources().file("src/a.cu");
        sources.include("first").include("second").flag("-isystem=later,last").library("a")?;"#;
    let machine = package("hidden", script, CALLS_ANSWER);
    machine.file("src/a.cu", "#include \"sub/a.h\"\nextern \"C\" int answer() { return A; }");
    machine.file("first/other.h", "");
    machine.file("second/other.h", "");
    for (dir, value) in
        [("last", "1"), ("later", "2"), ("second", "3"), ("first", "4"), ("src", "5")]
    {
        machine.file(format!("{dir}/sub/a.h"), format!("#define A {value}"));
        ok(machine.shell("cargo run")).prints(value);
        assert_fresh(&machine);
    }
}

#[test]
fn a_swapped_card_or_another_machine_has_the_script_run_again() {
    let main = r#"include!(concat!(env!("OUT_DIR"), "/cuprobe.rs"));
        fn main() { println!("{}", SM_COUNT.unwrap()); }"#;
    let machine = package("swapped", "drop(cuda);", main).unset("CUPROBE_ARCH").recognisable();
    let machine = machine.var("LD_LIBRARY_PATH", &*sim::LIBRARIES);
    let sms = |count: &str| {
        ok(machine.var("SIM_GPUS", format!("GPU,sms={count}")).shell("cargo run")).prints(count)
    };
    machine.system_file("dev/shm/other", "");
    sms("132");
    assert!(!sms("132").stderr.contains("Compiling"));
    std::fs::remove_file(machine.path("root/dev/nvidia1")).unwrap();
    machine.plug(2, "nvidia");
    sms("114");
    machine.system_file("proc/sys/kernel/hostname", "node2\n");
    std::fs::remove_dir_all(machine.path("root/dev/shm")).unwrap();
    sms("78");
}
