//! `sources()`, with this program run again as the build script.

use crate::support::{
    builds::{ok, targets_in},
    *,
};
use cuprobe::{Cuprobe, Event, build::Builder};
use std::fs;

/// The script is words: each is a call, with its arguments after `=`.
fn act_as_build_script(script: &str) -> Result<(), cuprobe::Error> {
    let probe = Cuprobe::new().on_event(|event| match event {
        Event::Command(line) if is_compile(line) && !line.contains("probe.cu") => {
            println!("COMPILE {line}")
        }
        Event::Command(line) if line.contains("--dryrun") && !line.contains("probe.cu") => {
            println!("ASK")
        }
        _ => {}
    });
    if script == "toolkit" {
        let toolkit = cuprobe::build::toolkit()?;
        println!("{}", serde_json::json!(toolkit));
        return Ok(());
    }
    let cuda = Builder::new().probe(probe.clone()).configure()?;
    let mut sources = cuda.sources();
    for word in shlex::split(script).unwrap() {
        let (call, argument) = word.split_once('=').unwrap_or((&word, ""));
        let (first, second) = argument.split_once('=').unwrap_or_default();
        match call {
            "file" => sources = sources.file(argument),
            "dir" => sources = sources.dir(argument),
            "exclude" => sources = sources.exclude(argument),
            "flag" => sources = sources.flag(argument),
            "flags_for" => sources = sources.flags_for(first, second.split(' ')),
            "include" => sources = sources.include(argument),
            "define" => sources = sources.define(first, second),
            "targets" => sources = sources.targets_for(first, second),
            "relocatable" => sources = sources.relocatable(true),
            "library" => sources.library(argument)?,
            "modules" => sources.modules(argument)?,
            "ptx" => sources.ptx(argument)?,
            "launch" => println!("{:?}", sources.write_launch(argument, &Default::default())?),
            "again" => {
                drop(Builder::new().probe(probe.clone().targets(argument.parse()?)).configure()?)
            }
            _ => panic!("{word}"),
        }
    }
    Ok(())
}

#[test]
fn as_a_build_script() {
    let Ok(script) = std::env::var("ACT_AS_BUILD_SCRIPT") else {
        return assert!(cuprobe::build::configure().is_err(), "there is no OUT_DIR");
    };
    println!();
    act_as_build_script(&script).unwrap_or_else(|error| println!("{error:?}"));
}

fn in_out_dir(machine: &Machine, name: &str) -> Machine {
    fs::create_dir_all(machine.path(name)).unwrap();
    machine.var("OUT_DIR", machine.path(name))
}

fn package() -> Machine {
    let machine = Machine::without_gpu().var("CUPROBE_ARCH", "80");
    machine
        .file("src/a.cu", "#include \"a.h\"\nextern \"C\" __global__ void a(int *p) { *p = A; }\n");
    machine.file("src/a.h", "#define A 1001\n");
    machine.file("src/b.cu", "extern \"C\" __global__ void b(int *p) { *p = 2002; }\n");
    in_out_dir(&machine, "out")
}

fn command(machine: &Machine, script: &str) -> std::process::Command {
    let mut command = machine.command(std::env::current_exe().unwrap());
    command.args(["sources::as_a_build_script", "--nocapture"]).env("ACT_AS_BUILD_SCRIPT", script);
    command
}

fn run(machine: &Machine, script: &str) -> String {
    succeed(&mut command(machine, script))
}

/// The sources that a script which succeeds has compiled.
#[track_caller]
fn compiled(machine: &Machine, script: &str) -> Vec<String> {
    let said = run(machine, script);
    assert!(!said.contains("error["), "{said}");
    let compiles = said.lines().filter(|line| line.starts_with("COMPILE"));
    let source = |line: &str| line.split(' ').find(|word| word.ends_with(".cu")).map(String::from);
    let mut sources: Vec<_> = compiles.filter_map(source).collect();
    sources.sort();
    sources
}

/// The file that a constant of `out/<module>.rs` embeds.
fn embedded(machine: &Machine, module: &str, name: &str) -> String {
    let text = fs::read_to_string(machine.path(format!("out/{module}.rs"))).unwrap();
    let after =
        text.split_once(&format!("pub const {name}:")).unwrap_or_else(|| panic!("{text}")).1;
    after.split('"').nth(1).unwrap().into()
}

fn ptx(machine: &Machine, name: &str) -> String {
    fs::read_to_string(embedded(machine, "ptx", name)).unwrap()
}

const NONE: [&str; 0] = [];
const PTX: &str = "dir=src ptx=ptx";

#[test]
fn only_what_changed_is_compiled_and_the_cache_serves_another_profile() {
    let machine = package();
    machine.file("src/b.cu", "#include \"cuprobe.h\"\nconst char *b = CUPROBE_TARGETS;\n");
    let script = "dir=src define='TEXT=\"a, b\"' ptx=ptx";
    assert_eq!(compiled(&machine, script), ["src/a.cu", "src/b.cu"]);
    let unchanged = run(&machine, script);
    assert!(!unchanged.contains("ASK") && !unchanged.contains("COMPILE "), "{unchanged}");
    for path in ["src", "src/a.cu", "src/a.h", "/usr/include/stdio.h"] {
        assert!(unchanged.contains(&format!("rerun-if-changed={path}\n")), "{path}: {unchanged}");
    }
    assert!(!unchanged.contains("cuprobe.h\n"), "{unchanged}");

    machine.file("src/a.h", "#define A 3003\n");
    assert_eq!(compiled(&machine, script), ["src/a.cu"]);
    assert!(ptx(&machine, "A").contains("3003"));
    machine.file("src/a.h", "#define A 1001\n");
    assert_eq!(compiled(&machine, script), NONE);
    assert!(ptx(&machine, "A").contains("1001"));

    assert_eq!(compiled(&in_out_dir(&machine, "release/out"), script), NONE);
    assert_eq!(compiled(&machine, &script.replace("a, b", "a, c")).len(), 2);
}

#[test]
fn another_path_costs_nothing_unless_it_leads_to_another_tool() {
    let machine = package();
    let script = "file=src/b.cu library=k";
    compiled(&machine, script);
    let editor = machine.var("PATH", "/bin:/elsewhere").prepend("PATH", kit::ROOT.join("bin"));
    let said = run(&editor.prepend("LD_LIBRARY_PATH", "/usr/lib/x86_64-linux-gnu"), script);
    assert!(
        said.contains("link-lib") && !said.contains("ASK") && !said.contains("COMPILE "),
        "{said}"
    );

    ok(machine.shell("mkdir tools; cp /usr/bin/as tools"));
    assert_eq!(compiled(&machine.prepend("PATH", machine.path("cwd/tools")), script), ["src/b.cu"]);
}

#[test]
fn a_stamp_does_not_trust_a_wrapper_with_another_path() {
    let machine = package();
    machine.file("src/a.h", "#ifndef A\n#define A 1001\n#endif\n");
    let machine = machine.var("CUDAHOSTCXX", script(machine.path("wrap/g++"), "exec c++ \"$@\""));
    script(machine.path("other/c++"), "exec /usr/bin/c++ -DA=3003 \"$@\"");
    compiled(&machine, "file=src/a.cu ptx=ptx");
    compiled(&machine.prepend("PATH", machine.path("other")), "file=src/a.cu ptx=ptx");
    assert!(ptx(&machine, "A").contains("3003"));
}

/// Builds `k.cu` in two checkouts, with `$ROOT` in `script` for each one's path. Gives whether the
/// second was compiled, once its PTX is seen to be what it would be with no cache.
#[track_caller]
fn second_checkout_compiles(code: &str, script: &str) -> bool {
    let first = package();
    let second = package().var("CUPROBE_CACHE_DIR", first.path("cache"));
    let build = |machine: &Machine| {
        machine.file("k.cu", format!("#include \"cuprobe.h\"\n#include <assert.h>\n{code}\n"));
        machine.file("inc/check.h", "__global__ void check(int *p) { assert(p); }\n");
        fs::copy(machine.path("cwd/inc/check.h"), machine.path("out/generated.h")).unwrap();
        let script = script.replace("$ROOT", machine.path("cwd").to_str().unwrap());
        let count = compiled(machine, &format!("file=k.cu {script} ptx=ptx")).len();
        (count, ptx(machine, "K"))
    };
    build(&first);
    let (count, cached) = build(&second);
    if count == 0 {
        fs::remove_dir_all(second.path("out/cuprobe-modules")).unwrap();
        let (_, fresh) = build(&second.var("CUPROBE_CACHE_DIR", second.path("cache")));
        let without_hash = |ptx: &str| match ptx.split_once("_GLOBAL__N__") {
            Some((_, rest)) => ptx.replace(&rest[..8], ""),
            None => ptx.to_owned(),
        };
        assert_eq!(without_hash(&cached), without_hash(&fresh));
    }
    count == 1
}

#[test]
fn another_checkout_costs_no_compile() {
    let code = "#include <check.h>\nnamespace { __global__ void k(int *p) { assert(p); } }\n\
        void launch() { k<<<1, 1>>>(0); }";
    assert!(!second_checkout_compiles(code, "include=$ROOT/inc"));
    let mapped = "flag=-I$ROOT/inc flag=-Xcompiler=-fmacro-prefix-map=$ROOT/=";
    assert!(!second_checkout_compiles(code, mapped));
}

#[test]
fn another_checkout_is_compiled_if_its_path_reaches_the_code() {
    let kernel = "__global__ void k(int *p) { *p = 1; }";
    for (code, script) in [
        ("#include <check.h>", "flag=-I$ROOT/inc"),
        ("#include <check.h>", "flag=-I$ROOT/inc flag=-Xcompiler=-fmacro-prefix-map=/=x"),
        ("#include <generated.h>", ""),
        ("__global__ void k(int *p) { *p = DIR[*p]; }", "'define=DIR=\"$ROOT\"'"),
        (kernel, "flag=-lineinfo"),
        (kernel, "flag=-G"),
        (kernel, "flag=-rdc=true"),
    ] {
        assert!(second_checkout_compiles(code, script), "{code} with {script}");
    }
}

#[test]
fn line_info_still_lets_two_profiles_share_a_compile() {
    let machine = package();
    machine.file("src/b.cu", "#include \"cuprobe.h\"\n__global__ void b() {}\n");
    let script = "file=src/b.cu flag=-lineinfo library=k";
    compiled(&machine, script);
    assert_eq!(compiled(&in_out_dir(&machine, "release"), script), NONE);
}

#[test]
fn flags_for_some_files_reach_those_alone_and_come_last() {
    let machine = package();
    machine.file("src/a.h", "#include <n.h>\n");
    machine.file("late/n.h", "#define A (X + Y)\n");
    machine.file("early/other.h", "");
    machine.file("src/b.cu", "#if X != 1 || defined(Y)\n#error\n#endif\n");
    let script = "dir=src 'flags_for=a.*=-DX=4000 -Iearly -Ilate' flags_for=src/a.cu=-DY=4 flag=-DX=1 \
        ptx=ptx launch=src/a.cu";
    compiled(&machine, script);
    assert!(ptx(&machine, "A").contains("4004"));
    let changed = script.replace("Y=4", "Y=5").replace("launch=src/a.cu", "");
    assert_eq!(compiled(&machine, &changed), ["src/a.cu"]);
    machine.file("early/n.h", "#define A 6006\n");
    compiled(&machine, &changed);
    assert!(ptx(&machine, "A").contains("6006"));
}

#[test]
fn what_a_flag_asks_nvcc_to_print_is_no_warning() {
    let machine = package();
    let script = "file=src/b.cu flag=--verbose flag=-Xptxas=-v library=k";
    let said = Run::from(command(&machine, script).output().unwrap());
    assert!(
        said.stdout.contains("link-lib") && !said.stdout.contains("cargo:warning"),
        "{said:#?}"
    );
    assert!(said.stderr.contains("#$ ptxas") && said.stderr.contains(" registers"), "{said:#?}");
}

#[test]
fn a_new_header_that_hides_another_is_noticed() {
    let machine = package();
    machine.file("late/sub/n.h", "#define N 4004\n");
    machine.file("early/sub/other.h", "");
    machine.file("k/n.cu", "#include <sub/n.h>\n__global__ void n(int *p) { *p = N; }\n");
    let script = "file=k/n.cu include=early flag=-Ilate ptx=ptx";
    compiled(&machine, script);
    machine.file("early/sub/n.h", "#define N 5005\n");
    compiled(&machine, script);
    assert!(ptx(&machine, "N").contains("5005"));
    assert!(run(&machine, script).contains("rerun-if-changed=early\n"));

    machine.file(
        "aside/w.h",
        "#include \"sub/n.h\"\n#if __has_include(<conf.h>)\n#include <conf.h>\n#endif\n",
    );
    machine.file("k/n.cu", "#include \"../aside/w.h\"\n__global__ void n(int *p) { *p = N; }\n");
    compiled(&machine, script);
    for (path, value) in [("aside/sub/n.h", "6006"), ("../out/conf.h", "7007")] {
        machine.file(path, format!("#undef N\n#define N {value}\n"));
        compiled(&machine, script);
        assert!(ptx(&machine, "N").contains(value), "{path}");
    }
}

#[test]
fn what_cannot_be_cached_is_compiled_each_time_and_still_watched() {
    let machine = package();
    machine.file("src/a b.h", "#define A 1\nconst char *day = __DATE__;\n");
    machine.file("src/a.h", "#include \"a b.h\"\n");
    assert_eq!(compiled(&machine, PTX).len(), 2);
    assert_eq!(compiled(&machine, PTX), ["src/a.cu"]);
    assert!(run(&machine, PTX).contains("rerun-if-changed=src/a b.h\n"));

    machine.file("src/c.cu", "__global__ void c(int *p) { *p = C; }\n");
    let script = "file=src/c.cu flag=--options-file=more ptx=ptx";
    for value in ["6006", "7007"] {
        machine.file("more", format!("-DC={value}"));
        assert!(run(&machine, script).contains("rerun-if-changed=more\n"));
        assert!(ptx(&machine, "C").contains(value));
    }
}

#[test]
fn a_failed_killed_or_overtaken_build_leaves_nothing_that_is_trusted() {
    let machine = package();
    compiled(&machine, PTX);
    // As a kill in the middle of the write would leave it.
    fs::write(embedded(&machine, "ptx", "B"), ".version").unwrap();
    machine.file("src/a.h", "#define A nonesuch\n");
    for _ in 0..2 {
        let said = run(&machine, PTX);
        assert!(said.contains("error[compile-failed]") && said.contains("src/a.cu(2)"), "{said}");
    }
    machine.file("src/a.h", "#define A 1001\n");
    compiled(&machine, PTX);
    assert!(ptx(&machine, "B").contains("2002"));

    // The header is edited after the tools were asked, and before the compile reads it.
    let edit = "case \"$*\" in *--dryrun*) ;; *product*) [ -e edited ] || echo '#define A 9009' >src/a.h; touch edited;; esac";
    let wrapper =
        script(machine.path("bin/nvcc"), &format!("{edit}\nexec {} \"$@\"", kit::nvcc().display()));
    let machine = machine.var("NVCC", wrapper);
    compiled(&machine, "file=src/a.cu ptx=ptx");
    machine.file("src/a.h", "#define A 1001\n");
    compiled(&machine, "file=src/a.cu ptx=ptx");
    assert!(ptx(&machine, "A").contains("1001"));
}

#[test]
fn each_product_has_its_targets_and_a_file_can_have_its_own() {
    let machine = package().var("CUPROBE_ARCH", "86;80+PTX");
    let script = "dir=src targets=b.cu=90a modules=modules ptx=ptx library=both";
    assert!(!run(&machine, script).contains("at_least=\"sm_86\""));
    let module = |name| targets_in(&machine, &embedded(&machine, "modules", name));
    assert_eq!(module("A"), ["sm_80 ptx", "sm_80 sass", "sm_86 sass"]);
    assert_eq!(module("B"), ["sm_90a sass"]);
    assert!(
        ptx(&machine, "A").contains(".target sm_80\n")
            && ptx(&machine, "B").contains(".target sm_90a")
    );
    assert_eq!(targets_in(&machine, "../out/libboth.a").len(), 4);

    fs::remove_file(machine.path("cwd/src/b.cu")).unwrap();
    assert_eq!(compiled(&machine, "dir=src library=both"), NONE);
    assert_eq!(targets_in(&machine, "../out/libboth.a").len(), 3);
}

#[test]
fn warnings_are_passed_on_at_the_author_s_lines_even_without_a_compile() {
    let machine = package();
    machine.file("src/b.cu", "\n__global__ void b() { int idle; }\n");
    for _ in 0..2 {
        assert!(run(&machine, PTX).contains("\ncargo:warning=src/b.cu(2): warning"));
    }
}

#[test]
fn text_stays_text_and_odd_file_names_get_sound_constants() {
    let machine = package();
    machine.file(
        "odd, dir/text.h",
        "static_assert(sizeof(TEXT) == 23 && sizeof(\"\\xe9\") == 2, \"\");",
    );
    machine.file("k/-2d conv.cu", "#include <text.h>\n");
    machine.file("k/2é.cu", b"\xef\xbb\xbf// caf\xe9\r\n__global__ void k() {}\r\n");
    machine.file("k/.hidden.cu", "junk");
    machine.file("k/old/junk.cu", "junk");
    compiled(
        &machine,
        "dir=k exclude=old 'include=odd, dir' 'define=TEXT=\"a,b $(touch hit) `:` \\\\\"' ptx=ptx",
    );
    assert!(
        ptx(&machine, "_2D_CONV").contains(".target") && ptx(&machine, "_2_").contains(".entry")
    );
    assert!(!machine.path("cwd/hit").exists());
}

#[test]
fn bad_input_is_named_before_anything_is_compiled() {
    let machine = package();
    for name in ["other/a.cu", "none/readme", "odd/é.cu", "odd/a,b.cu", "odd/$(touch hit).cu"] {
        machine.file(name, "");
    }
    machine.file("odd/wide.cu", b"\xff\xfe;\0");
    for (script, cause) in [
        ("file=odd/wide.cu ptx=k", "is in UTF-16"),
        ("file=src/c.cu library=k", "cannot read src/c.cu"),
        ("file=src library=k", "src is a directory"),
        ("dir=nowhere ptx=k", "cannot search nowhere"),
        ("dir=none ptx=k", "no .cu file in none"),
        ("dir=src exclude=*.cu ptx=k", "no source"),
        ("dir=src dir=other ptx=k", "src/a.cu and other/a.cu would both be the constant A"),
        ("file=odd/é.cu modules=k", "makes no Rust constant"),
        ("file=odd/a,b.cu library=k", "at its comma"),
        ("'file=odd/$(touch hit).cu' library=k", "would misread the '$'"),
        ("dir=src library=../k", "cannot name"),
        ("dir=src ptx=cuprobe", "already written cuprobe.rs"),
        ("dir=src flag=-arch=sm_90 ptx=k", "-arch is for cuprobe to set"),
        ("dir=src include=nowhere ptx=k", "no directory nowhere"),
        ("dir=src define=1A=1 ptx=k", "no name for a macro"),
        ("dir=src targets=c.cu=90 ptx=k", "matches none"),
        ("dir=src flags_for=c.cu=-O3 ptx=k", "flags_for names \"c.cu\", which matches none"),
        ("dir=src flags_for=b.cu=-arch=sm_90 ptx=k", "-arch is for cuprobe to set"),
        ("dir=src targets=b.cu=9x ptx=k", "error[bad-arch]: b.cu"),
        ("dir=src targets=b.cu=35 ptx=k", "error[arch-unsupported]"),
        ("dir=src relocatable ptx=k", "only a library"),
    ] {
        let said = run(&machine, script);
        assert!(said.contains(cause) && !said.contains("COMPILE "), "{script}: {said}");
    }
    assert!(run(&machine, "file=src/b.cu ptx=k modules=k").contains("already written k.rs"));
}

#[test]
fn docs_rs_gets_empty_constants_and_no_compile() {
    let machine = package().var("DOCS_RS", "1");
    assert_eq!(
        compiled(&machine, "dir=src ptx=ptx modules=modules library=k launch=src/b.cu"),
        NONE
    );
    let read = |name: &str| fs::read_to_string(machine.path("out").join(name)).unwrap();
    assert!(
        read("ptx.rs").contains("A: &str = \"\";")
            && read("modules.rs").contains("B: &[u8] = &[];")
    );
}

#[test]
fn code_for_an_a_target_is_never_silently_left_out() {
    let machine = package().unset("CUPROBE_ARCH");
    machine.file(
        "src/a.h",
        "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n#define A 9009\n#else\n#define A 2\n#endif\n",
    );
    machine.file("src/b.cu", "#ifdef __CUDA_ARCH_FEAT_SM100_ALL\n__global__ void b() {}\n#endif\n");
    for (name, value) in [("CUDA_COMPUTE_CAP", "90"), ("CUPROBE_GPU", "h200")] {
        assert!(!run(&machine.var(name, value), PTX).contains("cargo:warning"));
        assert!(ptx(&machine, "A").contains("9009"), "{name}");
    }
    let several = machine.var("CUPROBE_ARCH", "80;90a");
    assert!(run(&several, PTX).contains("error[arch-specific-code]"));
    assert!(!run(&several, "file=src/b.cu ptx=ptx").contains("error["));
}

#[test]
fn a_file_with_targets_of_its_own_does_not_get_the_builder_s_facts() {
    let machine = package().unset("CUPROBE_ARCH");
    let machine = machine.var("LD_LIBRARY_PATH", &*sim::LIBRARIES).var("SIM_GPUS", H100);
    let sms = "#include \"cuprobe.h\"\n#ifndef CUPROBE_SM_COUNT\n#define CUPROBE_SM_COUNT 7\n#endif\n\
        __device__ int sms = 1000 * CUPROBE_SM_COUNT;";
    machine.file("src/a.cu", sms);
    machine.file("src/b.cu", sms);
    compiled(&machine, "dir=src targets=b.cu=75 ptx=ptx");
    assert!(ptx(&machine, "A").contains("= 132000") && ptx(&machine, "B").contains("= 7000"));
}

#[test]
fn a_second_configuration_leaves_cfgs_and_constants_that_hold_for_all_the_code() {
    let machine = package().unset("CUPROBE_ARCH");
    let said = run(&machine.var("CUPROBE_ARCH", "80"), "again=90a");
    assert!(said.contains("at_least=\"sm_80\"") && said.contains("arch=\"sm_90a\""), "{said}");
    assert!(!said.contains("at_least=\"sm_90\"") && !said.contains("cargo:warning"), "{said}");
    let read = |name: &str| fs::read_to_string(machine.path("out").join(name)).unwrap();
    assert!(read("cuprobe.rs").contains("Some(\"sm_80 sm_90a\")"));
    assert!(read("cuprobe.h").contains("TARGETS \"sm_80\""));
    assert!(run(&machine.var("CUPROBE_ARCH", "90a"), "again=80").contains("lowest targets first"));
}

#[test]
fn the_toolkit_alone_needs_no_target() {
    let machine = package().unset("CUPROBE_ARCH");
    let said = run(&machine, "toolkit");
    assert!(said.contains("rerun-if-env-changed=CUDA_HOME\n"), "{said}");
    let toolkit: serde_json::Value =
        serde_json::from_str(said.lines().find(|line| line.starts_with('{')).unwrap()).unwrap();
    assert!(toolkit["version"].as_str().unwrap().starts_with(&*kit::RELEASE));
    assert!(fs::read(toolkit["libdevice"].as_str().unwrap()).unwrap().starts_with(b"BC"));
    let check = "eval \"$(cuprobe emit --format env --toolkit-only)\"; \
        ls \"${CUPROBE_TOOLKIT_INCLUDE_DIRS%%:*}/cuda_runtime.h\" \"$CUPROBE_TOOLKIT_LIBDEVICE\" >&2; \
        \"$CUPROBE_TOOLKIT_HOST_COMPILER\" --version >&2; echo $CUPROBE_TOOLKIT_VERSION";
    machine.shell(check).prints(toolkit["version"].as_str().unwrap());
    assert!(machine.run("emit --toolkit-only").stderr.contains("no place for"));
}
