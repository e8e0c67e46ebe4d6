use crate::support::*;
use serde_json::Value;
use std::path::Path;

#[track_caller]
fn selected(machine: &Machine, args: &str) -> Value {
    let all = machine.json(&format!("toolkits {args}"));
    let chosen: Vec<_> =
        all["toolkits"].as_array().unwrap().iter().filter(|t| t["selected"] == true).collect();
    assert_eq!(chosen.len(), 1, "{all}");
    chosen[0].clone()
}

/// A root whose nvcc is a wrapper of its own around the toolkit under test.
fn wrapped_root(root: &Path) -> std::path::PathBuf {
    script(root.join("bin/nvcc"), &format!("exec {} \"$@\"", kit::nvcc().display()))
}

#[test]
fn a_toolkit_describes_itself() {
    let toolkit = selected(&Machine::new(H100), "");
    assert!(toolkit["version"].as_str().unwrap().starts_with(&format!("{}.", *kit::RELEASE)));
    assert_eq!([&toolkit["root"], &toolkit["found_via"]], [kit::ROOT.to_str().unwrap(), "PATH"]);
    // `--list-gpu-code` is an independent account of the plain targets.
    let listed = succeed(std::process::Command::new(kit::nvcc()).arg("--list-gpu-code"));
    let mut expected: Vec<_> = listed.lines().filter(|line| !line.ends_with(['a', 'f'])).collect();
    expected.sort_by_key(|name| name[3..].parse::<u32>().unwrap());
    let targets = toolkit["targets"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    let (suffixed, plain): (Vec<_>, Vec<_>) = targets.partition(|name| name.ends_with(['a', 'f']));
    assert_eq!(plain, expected);
    assert!(suffixed.contains(&"sm_90a"));
}

#[test]
fn the_search_follows_the_documented_order() {
    let mut machine = Machine::new(H100).without_toolkit();
    let is_now_first = |machine: &Machine, root: &str, via: &str| {
        let nvcc = wrapped_root(&machine.path(root));
        let toolkit = selected(machine, "");
        assert_eq!([&toolkit["nvcc"], &toolkit["found_via"]], [nvcc.to_str().unwrap(), via]);
    };
    is_now_first(&machine, "home/.local/share/cuprobe/toolkits/cuda-13.0", "cuprobe");
    let sdk = "opt/nvidia/hpc_sdk/Linux_x86_64/25.1/cuda/12.6";
    for root in [sdk, "opt/cuda", "usr/local/cuda-12.9", "usr/local/cuda-12.10", "usr/local/cuda"] {
        is_now_first(&machine, &format!("root/{root}"), "system");
    }
    link("/bin/true", machine.path("py/bin/python3"));
    write(machine.path("py/pyvenv.cfg"), "");
    machine = machine.prepend("PATH", machine.path("py/bin"));
    is_now_first(&machine, "py/lib/python3.12/site-packages/nvidia/cu13", "python3");
    machine = machine.var("VIRTUAL_ENV", machine.path("venv"));
    is_now_first(&machine, "venv/lib/python3.9/site-packages/nvidia/cu14", "VIRTUAL_ENV");
    machine = machine.var("CONDA_PREFIX", machine.path("conda"));
    is_now_first(&machine, "conda", "CONDA_PREFIX");
    machine = machine.prepend("PATH", machine.path("path/bin"));
    is_now_first(&machine, "path", "PATH");
    for name in ["CUDA_TOOLKIT_ROOT_DIR", "CUDA_ROOT", "CUDA_PATH", "CUDA_HOME", "CUDAToolkit_ROOT"]
    {
        machine = machine.var(name, machine.path(name));
        is_now_first(&machine, name, name);
    }
    for name in ["CUDACXX", "NVCC", "CUPROBE_NVCC"] {
        machine = machine.var(name, machine.path(name).join("bin/nvcc"));
        is_now_first(&machine, name, name);
    }
    assert_eq!(
        selected(&machine, &format!("--nvcc {}", kit::nvcc().display()))["found_via"],
        "--nvcc"
    );
    assert_eq!(selected(&machine.var("CUPROBE_NVCC", ""), "")["found_via"], "NVCC");
}

#[test]
fn a_python_shim_is_asked_for_its_packages() {
    let machine = Machine::new(H100).without_toolkit();
    link(&*kit::ROOT, machine.path("site/nvidia/cu13"));
    script(machine.path("shims/python3"), &format!("echo {}", machine.path("site").display()));
    assert_eq!(
        selected(&machine.prepend("PATH", machine.path("shims")), "")["found_via"],
        "python3"
    );
}

#[test]
fn a_wrong_explicit_nvcc_is_never_replaced() {
    let machine = Machine::new(H100);
    for wrong in [Path::new("/no/such/nvcc"), Path::new("/bin/true"), &kit::ROOT] {
        machine.fails(&format!("sm-count --nvcc {}", wrong.display()), "nvcc-not-found", 3);
        machine.var("CUDACXX", wrong).fails("toolkits", "nvcc-not-found", 3);
    }
    machine.fails("sm-count --nvcc /bin/false", "toolkit-broken", 3);
    machine.fails("sm-count --ccbin /no/such/g++", "host-compiler-missing", 3);
    machine.fails("sm-count --ccbin '/tmp/$(touch hit)/g++'", "host-compiler-missing", 3);
}

#[test]
fn a_broken_toolkit_gives_way_with_a_warning() {
    let machine = Machine::new(H100);
    script(machine.path("bad/bin/nvcc"), "exit 1");
    let next = machine.prepend("PATH", machine.path("bad/bin"));
    next.run("sm-count --via nvcc").prints("132").warns("toolkit-broken");

    for programs in [&[][..], &["gcc", "as", "ld"]] {
        let no_compiler = machine.with_only(programs).prepend("PATH", kit::ROOT.join("bin"));
        no_compiler.run("sm-count").prints("132").warns("host-compiler-missing");
        no_compiler.fails("sm-count --via nvcc", "host-compiler-missing", 3);
        assert!(mentions(&no_compiler.json("toolkits")["toolkits"][0]["version"], &kit::RELEASE));
    }
}

#[test]
fn variables_that_hold_no_toolkit_or_disagree_are_pointed_out() {
    let machine = Machine::new(H100);
    machine.var("CUDA_HOME", "/nowhere").run("sm-count").prints("132").warns("nvcc-not-found");
    machine.var("CUDA_HOME", link(&*kit::ROOT, machine.path("same"))).run("sm-count").quietly();
    kit::clone_of(&kit::ROOT, &machine.path("other"));
    machine.var("CUDA_HOME", machine.path("other")).run("sm-count").warns("toolkit-conflict");
}

#[test]
fn a_link_to_nvcc_is_resolved_and_a_link_to_a_wrapper_keeps_its_name() {
    let machine = Machine::new(H100).without_toolkit().with_simulated_runtime();
    link(kit::nvcc(), machine.path("linked/nvcc"));
    let linked = machine.prepend("PATH", machine.path("linked"));
    linked.run("get sm_count --via runtime").prints("132");

    let body = format!("[ \"${{0##*/}}\" = nvcc ] && exec {} \"$@\"", kit::nvcc().display());
    link(script(machine.path("ccache"), &body), machine.path("masked/nvcc"));
    let masked = machine.prepend("PATH", machine.path("masked"));
    masked.run("sm-count --via nvcc").prints("132");
    assert_eq!(selected(&masked, "")["root"], kit::ROOT.to_str().unwrap());

    let with_words = machine.var("NVCC", format!("/usr/bin/env {}", kit::nvcc().display()));
    with_words.run("sm-count").prints("132");
}

#[test]
fn a_toolkit_under_an_awkward_path_works_or_says_why_not() {
    let machine = Machine::new(H100);
    let original = kit::root("13.0");
    let spaced = machine.var("NVCC", kit::clone_of(&original, &machine.path("a b,c")));
    // Only a program that linked with the real runtime can get as far as finding no driver.
    spaced.without(sim::DRIVER).fails("sm-count --via runtime", "no-driver", 4);
    let hostile = machine.var("NVCC", kit::clone_of(&original, &machine.path("$(touch $HOME)")));
    hostile.fails("sm-count", "toolkit-layout", 3);
}

#[test]
fn a_release_and_a_target_that_no_table_knows_work() {
    let machine = Machine::new("Future,cc=170,sms=400");
    let body = format!(
        "for word; do shift; case $word in -gencode=*170*) ;; *) set -- \"$@\" \"$word\";; esac; done\n\
        {} \"$@\" 2>&1 | sed \"s/VER_MAJOR__=[0-9]*/VER_MAJOR__=27/; s/'sm_90'/'sm_170'/\"",
        kit::nvcc().display()
    );
    let machine = machine.var("NVCC", script(machine.path("future/nvcc"), &body));
    assert!(mentions(&selected(&machine, "")["version"], "\"27."));
    machine.run("sm-count --arch 17.0").prints("400").quietly();
}

#[test]
fn injected_flags_that_need_cxx_still_build() {
    let machine = Machine::new(H100).var("NVCC_APPEND_FLAGS", "-include string");
    machine.run("sm-count --via nvcc").prints("132").quietly();
}
