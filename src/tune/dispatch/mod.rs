//! Ships a tuned file's winners as one source file, with a function in C for each kernel.
//!
//! Each winner is compiled again by `build`, and goes in as machine code: as source, one winner's
//! macros would reach the headers of the next. `signature` declares the functions, and `source`
//! defines them on top of `probes/dispatch.cu`.

mod build;
mod signature;
mod source;

use crate::{
    Code, Error, TunedChoice, Warning,
    base::{error::Result, json::to_object, text},
    compile::{Compiler, InputFile, Job, Product},
    host::{files, parallel::Pool, platform},
    plan::tuned::{
        file::{Entry, TunedFile, bad, with_entries},
        launch::{TunedArg, TunedLaunch},
    },
    probe::points,
};
use build::Rebuild;
use serde_json::{Value, json};
use signature::Signature;
use source::Winner;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

const RUNTIME: &str = include_str!("../../../probes/dispatch.cu");
const HEAD: &str = "/* Written by cuprobe.
 *
 * Each launch_ function launches the winner for the thread's GPU and the nearest size that can
 * serve, on `stream`. A function gives NULL, or else a message that lasts until the thread's next
 * call. To get only these declarations, define CUPROBE_DECLARE_ONLY before including this file.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern \"C\" {
#endif
";

/// Which winners to ship, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DispatchOptions {
    /// By default, those of all kernels and sizes.
    pub choice: TunedChoice,
    /// What a tuned file cannot hold: flags that give a macro a value, and this machine's `-I`.
    pub flags: Vec<String>,
}

/// The winners of a tuned file, as source.
#[derive(Clone)]
#[non_exhaustive]
pub struct Dispatch {
    /// Host code for nvcc or any C++ compiler.
    pub text: String,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
    /// The files that it was made from.
    pub inputs: Vec<PathBuf>,
    kernels: Vec<Signature>,
}

to_object!(Dispatch { text, kernels, inputs, warnings });

/// What all the entries of one kernel must have in common.
fn interface(entry: &Entry, launch: &TunedLaunch) -> Value {
    let args = launch.args.iter().map(|arg| {
        json!([
            arg.kind,
            arg.data_type,
            arg.bytes,
            arg.formula.as_ref().filter(|_| arg.is_whole_number())
        ])
    });
    json!([Vec::from_iter(entry.size().keys()), Vec::from_iter(args), launch.constants])
}

/// The same for entries whose winners compile alike.
fn code_key(entry: &Entry, launch: &TunedLaunch) -> String {
    let origin = (&entry.source, &entry.flags_digest, &launch.text, &launch.instance);
    json!([origin, entry.params, launch.target, launch.names]).to_string()
}

fn other_toolkit(entry: &Entry, compiler: &Compiler<'_>) -> Option<Warning> {
    let own = compiler.nvcc.facts.version.to_string();
    let other = text::printable(entry.toolkit.as_ref().filter(|other| **other != own)?);
    let message =
        format!("{} was checked and timed as nvcc {other} builds it, not {own}", entry.label());
    Some(Warning::new(Code::TunedElsewhere, message, "build with that toolkit, or tune it again"))
}

type Launchable<'a> = (&'a Entry, &'a TunedLaunch);

/// The chosen entries that can be launched, by their function's name. `path` is that of `file`.
fn by_kernel<'a>(
    path: &Path,
    file: &'a TunedFile,
    choice: &TunedChoice,
) -> Result<BTreeMap<String, Vec<Launchable<'a>>>> {
    let (entries, mut by_kernel) =
        (choice.among(path, &file.entries)?, BTreeMap::<_, Vec<_>>::new());
    for entry in &entries {
        if let (Some(kernel), Some(launch)) = (&entry.kernel, &entry.launch) {
            by_kernel.entry(signature::identifier(kernel)).or_default().push((*entry, launch));
        }
    }
    if by_kernel.is_empty() {
        let message = format!("{} has no winner whose launch is known", path.display());
        let fix = "save one with `cuprobe tune --save`; `run` saves only constants";
        return Err(with_entries(Error::new(Code::NotTuned, message), entries).with_fix(fix));
    }
    Ok(by_kernel)
}

/// The functions of a dispatch file for Rust, where they give a `Result`. This compiles nothing.
pub(crate) fn in_rust(path: &Path, choice: &TunedChoice) -> Result<String> {
    let mut text = "// Written by cuprobe.\n".to_owned();
    for entries in by_kernel(path, &TunedFile::read(path)?, choice)?.values() {
        text += &Signature::of(entries[0].0, entries[0].1).in_rust();
    }
    Ok(text)
}

impl Dispatch {
    /// The source of one kernel, whose `entries` these are.
    fn add_kernel(
        &mut self,
        rebuild: &Rebuild<'_>,
        entries: &[Launchable<'_>],
        allows_stale: bool,
    ) -> Result<String> {
        let (first, launch) = entries[0];
        if entries.iter().any(|(entry, own)| interface(entry, own) != interface(first, launch)) {
            let error =
                bad(rebuild.path, "one kernel was tuned with two kinds of arguments or sizes");
            let error = with_entries(error, entries.iter().map(|(entry, _)| *entry));
            return Err(error.with_fix("delete the old entries, or tune them again"));
        }
        // What a kernel computes must not depend on which size is nearest.
        let mut settings = BTreeMap::new();
        for (entry, _) in entries {
            let own = (&entry.flags_digest, &entry.set_params);
            if *settings.entry((&entry.gpu, entry.sm_count)).or_insert(own) != own {
                let cause =
                    format!("{} has other flags or set values than another size", entry.label());
                return Err(bad(rebuild.path, cause)
                    .with_fix("tune all sizes alike, or delete the old entries"));
            }
        }
        let is_known = |arg: &TunedArg| match &*arg.kind {
            "scalar" | "tuned" => arg.types().is_some(),
            kind => ["buffer", "input", "struct"].contains(&kind),
        };
        let has_symbols =
            |(_, own): &(_, &TunedLaunch)| own.constant_symbols.len() == own.constants.len();
        if !launch.args.iter().all(is_known) || !entries.iter().all(has_symbols) {
            return Err(bad(rebuild.path, "an argument or a constant is not as cuprobe writes it"));
        }
        let (mut distinct, mut numbers, mut winners) = (Vec::new(), BTreeMap::new(), Vec::new());
        for &(entry, launch) in entries {
            self.warnings.extend(entry.check_source(rebuild.path, allows_stale)?);
            let code = *numbers.entry(code_key(entry, launch)).or_insert(distinct.len());
            if code == distinct.len() {
                distinct.push((entry, launch));
            }
            let point = entry.point().map_err(|error| bad(rebuild.path, error.message()))?;
            winners.push(Winner { entry, launch, params: points::as_map(&point), code });
        }
        let pool = Pool::new(rebuild.compiler.system);
        let codes = pool.try_map(&distinct, |(entry, launch)| rebuild.build(entry, launch))?;
        self.warnings
            .extend(entries.iter().find_map(|(entry, _)| other_toolkit(entry, rebuild.compiler)));
        let signature = Signature::of(first, launch);
        let text = source::of_kernel(&signature, &winners, &codes);
        self.kernels.push(signature);
        text.map_err(|error| bad(rebuild.path, error.message()))
    }

    pub(crate) fn new(
        compiler: &Compiler<'_>,
        path: &Path,
        options: &DispatchOptions,
        allows_stale: bool,
    ) -> Result<Self> {
        let file = TunedFile::read(path)?;
        let by_kernel = by_kernel(path, &file, &options.choice)?;
        let inputs = [vec![path.to_owned()], file.sources(path)].concat();
        let mut own =
            Self { text: HEAD.to_owned(), warnings: Vec::new(), inputs, kernels: Vec::new() };
        let (rebuild, mut kernels) =
            (Rebuild { compiler, path, flags: &options.flags }, String::new());
        for entries in by_kernel.values() {
            kernels += &own.add_kernel(&rebuild, entries, allows_stale)?;
        }
        for kernel in &own.kernels {
            let setters = kernel.constants.iter().map(|name| kernel.setter_in_c(name));
            own.text.extend(
                [kernel.launcher_in_c(false)].into_iter().chain(setters).map(|it| it + ";\n"),
            );
        }
        own.text += "#ifdef __cplusplus\n}\n#endif\n\n#if !defined(CUPROBE_DECLARE_ONLY) && !defined(__CUDA_ARCH__)\n";
        own.text += &format!("{}{kernels}#endif\n", RUNTIME.replace('\r', ""));
        Ok(own)
    }

    pub(crate) fn write_library(&self, compiler: &Compiler<'_>, path: &Path) -> Result<()> {
        files::check_is_no_input(path, &self.inputs)?;
        let mut job =
            Job::new(InputFile::new("dispatch.cpp", &*self.text), Product::HostProgram, &[]);
        let flags = ["-shared", "-O2"].iter().chain(platform::LOADER_FLAGS);
        job.flags = flags.map(Into::into).collect();
        if cfg!(windows) {
            let names = self.kernels.iter().flat_map(Signature::function_names);
            job.flags.extend(names.map(|name| format!("-Xlinker=/EXPORT:{name}").into()));
        } else {
            job.flags.push("-Xcompiler=-fPIC".into());
        }
        files::write_whole(path, &compiler.compile(&job)?.required()?.bytes)
    }

    /// Writes the text, unless the file already says the same, so that nothing is rebuilt.
    ///
    /// # Errors
    ///
    /// `bad-param` if `path` is the tuned file or a source; `write-failed`.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        files::check_is_no_input(path.as_ref(), &self.inputs)?;
        files::write_if_changed(path.as_ref(), &self.text)
    }
}
