//! Tuned files of `tune`, and the functions that launch their winners.

use super::*;
use crate::support::builds::{ok, package};

/// For each `n` that it is given, it prints what the driver launched, or the error.
const CALLER: &str = r#"#define CUPROBE_DECLARE_ONLY
    #include "winners.cu"
    #include <stdio.h>
    #include <stdlib.h>
    static float y[100000], x[100000];
    int main(int count, char **words) {
        for (int i = 1; i < count; i++) {
            const char *error = CALL(atoi(words[i]));
            if (error) puts(error);
        }
    }"#;

/// With `--save`. The conditions make 1, 2 and 3 ms the winners of the three sizes.
fn tuned(changes: &[(&str, &str)]) -> Machine {
    let sizes = ("{ n = 1000 }", "{ n = 128 }, { n = 1024 }, { n = 16384 }");
    let conditions =
        with_key(r#"where = ["MS > 1 || n < 200", "MS > 2 || n <= 8 * sm_count * 2"]"#);
    let blocks = ("BLOCK = [128]", "BLOCK = [64, 128]");
    let machine =
        tuner(H100, &spec("none", "1, 2, 3", &[&[sizes, conditions, blocks], changes].concat()));
    machine.json("tune k.toml --save t.json");
    machine
}

/// `call` is C, of `n`.
fn build_caller(machine: &Machine, call: &str) {
    machine.file("main.c", format!("#define CALL(n) {call}\n{CALLER}"));
    let build = "cuprobe emit --tuned t.json --format dispatch -o winners.cu 2>warnings
        c++ -x c++ -std=c++11 -Wall -Wextra -Werror -c winners.cu; cc -c main.c; c++ main.o winners.o -ldl -o main";
    ok(machine.shell(build)).quietly();
}

fn launches(machine: &Machine, sizes: &str) -> Vec<String> {
    ok(machine.shell(&format!("./main {sizes}"))).stdout.lines().map(String::from).collect()
}

#[test]
fn a_size_gets_the_nearest_winner_that_its_conditions_allow_and_another_gpu_gets_none() {
    let machine = tuned(&[]);
    build_caller(&machine, "launch_saxpy(y, x, 2, n, NULL)");
    assert_eq!(
        launches(&machine, "128 1 250 2112 2113 99999"),
        [(1, 1), (1, 1), (2, 2), (2, 17), (3, 17), (3, 782)]
            .map(|(ms, grid)| format!("{ms} ms, grid {grid}, block 128"))
    );
    assert!(launches(&machine, "0")[0].starts_with("no winner of saxpy can serve n=0"));
    let other = machine.var("SIM_GPUS", "H100 PCIe");
    assert!(launches(&other, "128")[0].starts_with("saxpy was not tuned for"));
    assert!(launches(&machine.without(sim::DRIVER), "128")[0].contains("no driver"));
    ok(machine.shell("nvcc -Wno-deprecated-gpu-targets -c winners.cu")).quietly();
}

#[test]
fn a_grid_that_divides_the_size_serves_only_its_multiples() {
    let machine = tuned(&[("ceil_div(n, BLOCK)", "n / BLOCK")]);
    build_caller(&machine, "launch_saxpy(y, x, 2, n, NULL)");
    let said = launches(&machine, "640 650");
    assert!(said[0] == "2 ms, grid 5, block 128" && said[1].contains("n=650"), "{said:?}");
}

#[test]
fn a_size_that_is_no_argument_follows_them_and_a_count_must_agree_with_it() {
    let machine = tuned(&[
        (r#"value = "n""#, r#"value = "n - 1""#),
        ("value = 2", r#"value = "(BLOCK > 0) * 0.5 + n""#),
    ]);
    build_caller(&machine, r#"(x[0] = 1, printf("%g\n", y[0]), launch_saxpy(y, x, 149, n, NULL))"#);
    let said = launches(&machine, "150 151");
    assert_eq!(said[..3], ["0", "1 ms, grid 2, block 128", "150.5"]);
    assert!(said[3].starts_with("n of saxpy must be n - 1"), "{said:?}");
}

#[test]
fn a_constant_must_be_set_first() {
    let machine = tuned(&[with_key(
        r#"constants = [{ name = "scale", type = "float", len = 2, fill = 1 }]"#,
    )]);
    build_caller(&machine, "(n > 99 ? launch_saxpy(y, x, 2, n, NULL) : set_saxpy_scale(x, n))");
    let said = launches(&machine, "128 12 8 128");
    let unset = "the constant scale of saxpy has not been set";
    assert_eq!(said, [unset, "scale has 8 bytes, and gets 12", "1 ms, grid 1, block 128"]);
}

#[test]
fn a_choice_that_is_left_open_lists_the_entries_and_other_kernels_stay() {
    let machine = tuned(&[]);
    machine.file("other.cu", read(&machine, "saxpy.cu").replace("saxpy(", "other("));
    machine.file("o.toml", spec("none", "5, 6", &[EXPECT]).replace("saxpy", "other"));
    machine.json("tune o.toml --save t.json");
    let error = machine.fails("emit --tuned t.json", "bad-param", 2);
    assert!(
        mentions(&error["evidence"], "other at n=1000 on NVIDIA H100")
            && mentions(&error["fix"], "--kernel")
    );
    assert!(mentions(
        &machine.fails("emit --tuned t.json --kernel saxpy", "bad-param", 2)["fix"],
        "--size"
    ));
    let ms = |choice: &str| {
        machine.json(&format!("emit --tuned t.json {choice}"))["tuned"]["params"]["MS"].clone()
    };
    assert_eq!([ms("--kernel other"), ms("--size n=1024")], [5, 2]);

    machine.file("other.cu", read(&machine, "other.cu") + "int edited;");
    machine.fails("emit --tuned t.json --format dispatch", "source-changed", 1);
    machine.run("emit --tuned t.json --format dispatch --kernel saxpy").quietly();
    machine.run("emit --tuned t.json --format dispatch --allow-stale").warns("source-changed");
    machine.fails(
        "emit --tuned t.json --format dispatch --kernel saxpy -o saxpy.cu",
        "bad-param",
        2,
    );
}

#[test]
fn a_winner_is_built_with_its_flags_headers_and_gpu_from_any_directory() {
    let machine = tuner(H100, "");
    let flags = with_key(r#"flags = ["-Iinclude", "-DKEY=1234", "-DPLAIN"]"#);
    machine.file("sub/k.toml", spec("none", "1", &[flags, ("BLOCK = [128]", "BLOCK = [64, 128]")]));
    machine.file(
        "sub/include/own.h",
        "static_assert(KEY == 1234 && PLAIN && CUPROBE_SM_COUNT == 132);",
    );
    machine.file("sub/saxpy.cu", format!("#include <own.h>\n{}", read(&machine, "saxpy.cu")));
    machine.json("tune sub/k.toml --save t.json");
    assert!(!read(&machine, "t.json").contains("1234"));
    let bare = machine.without(sim::DRIVER);
    ok(bare.shell("mkdir moved; mv sub t.json moved; cuprobe emit --tuned moved/t.json --format dispatch -- -DKEY=1234"));
    for flags in ["", "-- -DKEY=1"] {
        let run = bare.run(&format!("emit --tuned moved/t.json --format dispatch {flags}"));
        assert!(run.status == 2 && run.stderr.contains("-DKEY=VALUE"), "{run:#?}");
    }
    machine.file("moved/sub/include/own.h", "int edited;");
    bare.fails("emit --tuned moved/t.json --format dispatch", "source-changed", 1);
}

#[test]
fn cargo_and_cmake_link_the_winners() {
    let machine = tuned(&[]);
    let main = r#"include!(concat!(env!("OUT_DIR"), "/t_dispatch.rs"));
        fn main() {
            let (mut y, x) = ([1.0; 300], [3.0; 300]);
            let mut call = |n| unsafe { launch_saxpy(y.as_mut_ptr(), x.as_ptr(), 2.0, n, std::ptr::null_mut()) };
            println!("{:?} {} {}", call(300), call(0).is_err(), y[299]);
        }"#;
    let script =
        format!("cuda.link_tuned({:?}, &Default::default())?;", machine.path("cwd/t.json"));
    let user = package("dispatching", &script, main)
        .var("SIM_GPUS", H100)
        .prepend("LD_LIBRARY_PATH", &*sim::TUNER);
    assert_eq!(ok(user.shell("cargo run -q")).stdout, "2 ms, grid 3, block 128\nOk(()) true 7\n");

    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(p LANGUAGES CXX)\n\
        find_package(cuprobe CONFIG REQUIRED)\ncuprobe_add_tuned(winners t.json KERNEL saxpy)\n\
        add_executable(main main.cpp)\ntarget_link_libraries(main winners)\n";
    machine.file("CMakeLists.txt", lists);
    let main =
        CALLER.replace("#define CUPROBE_DECLARE_ONLY", "").replace("winners.cu", "winners.h");
    machine.file("main.cpp", format!("#define CALL(n) launch_saxpy(y, x, 2, n, NULL)\n{main}"));
    let tools = machine
        .prepend("PATH", kit::cmake_bin())
        .prepend("PATH", kit::install("meson").join("bin"));
    let build = "mkdir p; cuprobe emit --format cmake-package -o p/cuprobe-config.cmake
        cmake -G Ninja -S . -B build -Dcuprobe_DIR=$PWD/p; cmake --build build; cp build/main .";
    ok(tools.shell(build));
    assert_eq!(launches(&machine, "300"), ["2 ms, grid 3, block 128"]);
}

#[test]
fn a_saved_winner_that_now_fails_is_replaced_even_by_a_search() {
    let faulty = |changes: &[(&str, &str)]| spec("errs none", "1, 2", changes);
    let only_faulty_is_fast = with_key(r#"where = ["MS == 2 || FAULT == 'errs'"]"#);
    let machine = tuner(H100, &faulty(&[EXPECT, only_faulty_is_fast, with_key("atol = 2")]));
    let saved = |options: &str| {
        tune(&machine, &format!("--save t.json {options}"));
        machine.json("emit --tuned t.json")["tuned"]["params"]["FAULT"].clone()
    };
    assert_eq!(saved(""), "errs");
    let more = ("MS = [1, 2]", "MS = [1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2]");
    machine.file("k.toml", faulty(&[EXPECT, only_faulty_is_fast, more]));
    assert_eq!(saved("--evaluations 16"), "none");
}

#[test]
fn winners_are_not_mixed_across_flags_nor_sent_sizes_that_change_their_occupancy() {
    let limits = with_key("dynamic_smem = \"4 * n\"\nwhere = [\"blocks_per_sm >= 8\"]");
    let machine = tuner(H100, &spec("none", "1, 2", &[limits]));
    machine.json("tune k.toml --save t.json");
    build_caller(&machine, "launch_saxpy(y, x, 2, n, NULL)");
    let said = launches(&machine, "1000 12000");
    assert!(said[0].starts_with("1 ms") && said[1].starts_with("no winner"), "{said:?}");
    machine
        .file("k.toml", spec("none", "1, 2", &[("1000", "500"), with_key("flags = [\"-DRELU\"]")]));
    machine.json("tune k.toml --save t.json");
    machine.fails("emit --tuned t.json --format dispatch", "bad-tuned", 2);
}

#[test]
fn format_2_opens_whole_even_after_a_tool_has_saved_its_counts_as_reals() {
    let machine = tuner(H100, "");
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tuned-format-2");
    ok(machine.shell(&format!("cp '{fixture}'/* .; cp tuned.json t.json")));
    let stored: Value = serde_json::from_str(&read(&machine, "t.json")).unwrap();
    machine.json("tune saxpy.toml --save tuned.json");
    let saved: Value = serde_json::from_str(&read(&machine, "tuned.json")).unwrap();
    for at in 0..2 {
        let fields = stored["entries"][at].as_object().unwrap().iter();
        for (field, value) in fields.filter(|(field, _)| *field != "toolkit") {
            assert_eq!(&saved["entries"][at][field], value, "{field}");
        }
    }
    let as_reals = r#"perl -pi -e 's/([:,[] ?\d+)(?=[],}])/$1.0/g' t.json"#;
    for resave in ["", as_reals] {
        ok(machine.shell(resave));
        let constants =
            machine.run("emit --tuned t.json --size n=4096 --format c").quietly().stdout;
        assert!(constants.contains("#define CUPROBE_TUNED_MS 2\n"), "{constants}");
        build_caller(&machine, "(set_saxpy_scale(x, 8), launch_saxpy(y, x, n, NULL))");
        let said = launches(&machine, "128 384 385");
        assert_eq!(said[..2], ["1 ms, grid 1, block 128", "2 ms, grid 3, block 128"]);
        assert!(said[2].starts_with("no winner"));
    }
    assert!(read(&machine, "t.json").contains(r#""sm_count":132.0"#));
}
