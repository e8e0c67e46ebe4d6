//! Runs the commands that the `cc` crate and rustc run for `cc::Build::new().cuda(true)`.
//!
//! Cargo itself is not called, since it would have to download that crate.

use super::{
    Context, KERNEL_FILES,
    own_flags::{library_dirs, with_their_values},
};
use crate::{
    Code, Error,
    host::{env::Env, process::Command},
    tasks::doctor::setup::{Outcome, Setup, Workdir},
};
use std::{
    env::consts::ARCH,
    path::{Path, PathBuf},
};

/// The crate takes the word after one of these for the compiler, and gives nvcc that alone.
const WRAPPERS: [&str; 7] =
    ["ccache", "distcc", "sccache", "icecc", "cachepot", "buildcache", "kache"];

/// The names under which the crate looks for a variable, in its order.
pub(crate) fn spellings(name: &str) -> [String; 4] {
    let target = format!("{ARCH}-unknown-linux-gnu");
    let with_underscores = format!("{name}_{}", target.replace('-', "_"));
    [format!("{name}_{target}"), with_underscores, format!("HOST_{name}"), name.to_owned()]
}

fn variable(env: &Env, name: &str) -> Option<String> {
    let value = spellings(name).iter().find_map(|name| env.raw(name))?;
    Some(value.to_string_lossy().into_owned())
}

/// What the crate gives nvcc as `-ccbin`. It drops any flags that follow the compiler in `CXX`.
fn host_compiler(env: &Env) -> String {
    let cxx = variable(env, "CXX").unwrap_or_default();
    if Path::new(cxx.trim()).is_file() {
        return cxx.trim().into();
    }
    let custom = env.text("CC_KNOWN_WRAPPER_CUSTOM");
    let is_wrapper = |word: &str| {
        let stem = Path::new(word).file_stem().unwrap_or_default();
        WRAPPERS.into_iter().chain(custom.as_deref()).any(|it| stem.eq_ignore_ascii_case(it))
    };
    match cxx.split_whitespace().collect::<Vec<_>>()[..] {
        [wrapper, compiler, ..] if is_wrapper(wrapper) => compiler.into(),
        [compiler, ..] => compiler.into(),
        [] => "c++".into(),
    }
}

/// Unlike other variables, flags add up over all their spellings, the most specific last.
fn host_flags(env: &Env) -> Vec<String> {
    let is_on = |value: String| !["0", "false", "no"].contains(&&*value);
    let has_quoting = env.text("CC_SHELL_ESCAPED_FLAGS").is_some_and(is_on);
    let names = ["CPPFLAGS", "CXXFLAGS"].into_iter().flat_map(|it| spellings(it).into_iter().rev());
    let mut flags = Vec::new();
    for text in names.filter_map(|name| env.text(&name)) {
        if has_quoting {
            flags.extend(shlex::Shlex::new(&text));
        } else {
            flags.extend(text.split_ascii_whitespace().map(String::from));
        }
    }
    flags
}

/// The one place where the crate looks for the runtime.
fn runtime_dir(nvcc: &Path, processor: &str) -> PathBuf {
    let target = |name: &str| nvcc.with_file_name(format!("../targets/{name}-linux"));
    let is_server = processor == "aarch64" && !target(processor).exists();
    target(if is_server { "sbsa" } else { processor }).join("lib")
}

/// The `-L` flags that rustc passes on from `RUSTFLAGS`.
fn search_flags_of_rustc(env: &Env) -> Vec<String> {
    let text = env.text("RUSTFLAGS").unwrap_or_default().replace("native=", "");
    let flags = with_their_values(text.split_whitespace().map(String::from));
    library_dirs(&flags).iter().map(|dir| format!("-L{}", dir.display())).collect()
}

pub(super) fn build(setup: &Setup, context: &Context<'_>) -> Outcome {
    let env = &setup.system.env;
    let work = Workdir::new(setup, &KERNEL_FILES)?;
    let nvcc =
        env.which(variable(env, "NVCC").unwrap_or_else(|| "nvcc".into())).ok_or_else(|| {
            Error::new(
                Code::ConsumerFailed,
                "the cc crate looks for nvcc in NVCC and on PATH alone",
            )
        })?;
    let compiler = host_compiler(env);

    let mut common = work.tool(&nvcc).args([format!("-ccbin={compiler}")]);
    for flag in ["-fPIC".to_owned()].into_iter().chain(host_flags(env)) {
        common = common.args(["-Xcompiler", &flag]);
    }
    let common = common.args(context.targets.iter().map(|target| target.gencode()));
    let compile = common.clone().args(["-c", "consumer.cu", "consumer_main.cpp"]);
    let device_link = common.args(["--device-link", "-o", "device.o", "consumer.o"]);

    // rustc links through `cc`.
    let libraries = runtime_dir(&nvcc, ARCH);
    let link = work.tool(env.which("cc").unwrap_or_else(|| "cc".into()));
    let link = link.args(["-o", "program", "consumer_main.o", "consumer.o", "device.o", "-L"]);
    let link = link.args([libraries]).args(search_flags_of_rustc(env)).args([
        "-lcudart_static",
        "-lstdc++",
        "-ldl",
        "-lrt",
        "-lpthread",
    ]);
    for (command, what) in [(compile, "compile"), (device_link, "link"), (link, "link")] {
        let message =
            format!("a kernel does not {what} as the cc crate builds it, with {compiler}");
        work.run(&command, Code::ConsumerFailed, &message)?;
    }
    let program = Command::new(work.path("program"), setup.system.run_deadline);
    context.start(&work, program, "a program built as the cc crate builds it does not run")?;
    Ok(format!("the cc crate's commands build a program that {}", context.extent()))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn env(variables: &[(&str, &str)]) -> Env {
        let mut env = Env::default();
        variables.iter().for_each(|(name, value)| env.set(name, value));
        env
    }

    #[test]
    fn the_compiler_is_the_word_after_a_known_wrapper() {
        for (cxx, expected) in [
            ("distcc g++", "g++"),
            ("/usr/bin/icecc clang++ -m64", "clang++"),
            ("mine g++-12", "g++-12"),
            ("mycache g++", "mycache"),
            ("ccache", "ccache"),
            (" ", "c++"),
        ] {
            let env = env(&[("CXX", cxx), ("CC_KNOWN_WRAPPER_CUSTOM", "mine")]);
            assert_eq!(host_compiler(&env), expected, "{cxx}");
        }
    }

    #[test]
    fn flags_add_up_over_their_spellings() {
        let for_target = format!("CXXFLAGS_{ARCH}-unknown-linux-gnu");
        let mut env = env(&[
            (&for_target, "-d"),
            ("HOST_CXXFLAGS", "-c"),
            ("CXXFLAGS", "'-b b'"),
            ("CPPFLAGS", "-a"),
        ]);
        assert_eq!(host_flags(&env), ["-a", "'-b", "b'", "-c", "-d"]);
        env.set("CC_SHELL_ESCAPED_FLAGS", "1");
        assert_eq!(host_flags(&env), ["-a", "-b b", "-c", "-d"]);
    }

    #[test]
    fn on_arm_the_runtime_is_in_sbsa_unless_there_is_a_jetson_s() {
        let root = tempfile::tempdir().unwrap();
        let nvcc = root.path().join("bin/nvcc");
        std::fs::create_dir(root.path().join("bin")).unwrap();
        assert!(runtime_dir(&nvcc, "aarch64").ends_with("sbsa-linux/lib"));
        assert!(runtime_dir(&nvcc, "x86_64").ends_with("x86_64-linux/lib"));
        std::fs::create_dir_all(root.path().join("targets/aarch64-linux")).unwrap();
        assert!(runtime_dir(&nvcc, "aarch64").ends_with("aarch64-linux/lib"));
    }
}
