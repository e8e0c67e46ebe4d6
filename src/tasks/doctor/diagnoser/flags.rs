//! The flags that the user's own files are tried with, and without.

use super::{
    change::{Change, Edit},
    experiments::Experiment,
};
use crate::{
    Code,
    base::text::{join, quote},
    tasks::doctor::{
        consumers::{
            host_files::for_host_compiler,
            libraries::LIBRARIES,
            own_flags::{Flag, is_input},
            source::installed_header_at_fault,
        },
        setup::{Builder, Failure, Setup},
    },
    toolkit::flags::TARGET_OPTIONS,
};

/// Two flags with the same one of these cannot be given together.
fn exclusive_option(flag: &str) -> Option<&'static str> {
    match flag.split('=').next()? {
        "-std" | "--std" => Some("std"),
        option if TARGET_OPTIONS.contains(&option) => Some("arch"),
        _ => None,
    }
}

/// Adds flags of nvcc, in the form that the builder takes. `None` if that has no use for them.
fn adding(setup: &Setup, words: &str, reason: Option<&str>) -> Option<Experiment> {
    let builder = setup.builder?;
    let mut added: Vec<_> = words.split(' ').map(String::from).collect();
    if builder == Builder::HostCompiler {
        added.retain(|word| !word.starts_with("-cudart"));
        let to_host = |word: String| match word.starts_with("-l") {
            true => vec![word],
            false => for_host_compiler(&vec![word]),
        };
        added = added.into_iter().flat_map(to_host).collect();
    }
    let given = setup.flags.concat();
    if added.iter().all(|word| given.contains(word)) {
        return None;
    }
    let option = exclusive_option(words);
    let is_replaced = |old: &&Flag| option.is_some() && exclusive_option(&old[0]) == option;
    let mut edits: Vec<_> =
        setup.flags.iter().filter(is_replaced).cloned().map(Edit::DropFlag).collect();
    let words = added.join(" ");
    edits.push(Edit::AddFlags(builder, added));
    let cause = reason.map_or_else(|| format!("it needs {words}"), String::from);
    Some(
        Experiment::new(Change(edits), format!("with {words}")).showing(Code::CompileFailed, cause),
    )
}

fn undefined_symbols(said: &str) -> Vec<&str> {
    let marks = ["undefined reference to `", "undefined symbol: "];
    marks.iter().flat_map(|mark| said.split(mark).skip(1)).collect()
}

/// The flags that the error asks for: by the symbols that it misses, or through the table.
pub(super) fn asked_for(setup: &Setup, failure: &Failure) -> Vec<Experiment> {
    let undefined = undefined_symbols(&failure.said);
    let libraries = LIBRARIES.iter().filter(|it| undefined.iter().any(|symbol| it.owns(symbol)));
    let mut experiments: Vec<_> =
        libraries.filter_map(|library| adding(setup, library.link_flag, None)).collect();
    for cause in failure.causes() {
        let with = |words: &&str| adding(setup, words, Some(&cause.description));
        experiments.extend(cause.flags.iter().filter_map(with));
    }
    experiments
}

/// The flags that code often needs, though its errors do not say so.
pub(super) fn usual(setup: &Setup, failure: &Failure) -> Vec<Experiment> {
    let said = &failure.said;
    if !undefined_symbols(said).is_empty() && !said.contains("__cudaRegisterLinkedBinary") {
        return Vec::new();
    }
    let usual = ["-std=c++17", "-arch=sm_80", "-rdc=true", "-std=c++20", "-arch=sm_90a"];
    usual.into_iter().filter_map(|flag| adding(setup, flag, None)).collect()
}

/// Leaves out each flag that `is_suspect`. That may only hide the code that fails, so it comes late
/// unless the error names the flag.
pub(super) fn dropping(
    setup: &Setup,
    failure: &Failure,
    is_suspect: impl Fn(&Flag) -> bool,
) -> Vec<Experiment> {
    // Without an input, a library or a macro of its own code, it would be another program.
    let is_in_own_code = installed_header_at_fault(setup, &failure.said).is_none();
    let is_needed = |flag: &Flag| {
        let is_library = flag[0].starts_with("-l") && flag[0] != "-lineinfo";
        is_input(flag) || is_library || (flag[0].starts_with("-D") && is_in_own_code)
    };
    let without = |flag: &Flag| {
        let words = join(flag.iter().map(quote), " ");
        Experiment::new(Edit::DropFlag(flag.clone()).into(), format!("without {words}"))
            .showing(Code::CompileFailed, format!("{words} is the cause"))
    };
    setup.flags.iter().filter(|flag| is_suspect(flag) && !is_needed(flag)).map(without).collect()
}
