//! Builds the user's own files with the user's own flags. The program is never run.

use super::{
    Context, host_files,
    outputs::redirected,
    own_flags::{self, archs_in, is_input, is_one_of},
};
use crate::{
    Check, Code, Error, Target,
    base::{error::Result, text},
    compile::probe::first_error,
    host::{
        env::absolute,
        files,
        process::{Command, Output},
    },
    tasks::doctor::{
        DoctorOptions,
        diagnoser::{
            Diagnoser,
            alternatives::preloading_cxx_library,
            change::{Change, Edit},
            named::is_dropped,
        },
        lookup,
        setup::{Builder, Failure, Outcome, Setup, Workdir},
    },
    toolkit::{flags::TARGET_OPTIONS, packages},
};
use std::path::{Path, PathBuf};

/// With these, nvcc makes one product of each input.
const UNLINKED: [&str; 7] = ["-c", "--compile", "-dc", "--device-c", "-ptx", "-cubin", "-fatbin"];

/// The files to build, each once, if the options name any. Fails if one cannot be read.
pub(super) fn checked(options: &DoctorOptions) -> Result<Option<Vec<PathBuf>>> {
    if options.sources.is_empty() {
        if options.flags.is_empty() {
            return Ok(None);
        }
        return Err(Error::new(Code::BadParam, "there are flags, but no file to build with them")
            .with_fix("name the file: cuprobe doctor FILE.cu -- FLAGS"));
    }
    let mut sources = Vec::new();
    for path in &options.sources {
        files::read_up_to(path, 1).map_err(|cause| {
            Error::new(Code::BadParam, format!("{} cannot be read: {cause}", path.display()))
                .with_fix("name the source files that do not build")
        })?;
        if sources.iter().all(|earlier| absolute(earlier) != absolute(path)) {
            // A compiler would take a name that starts with a dash for an option.
            let has_dash = path.to_string_lossy().starts_with('-');
            sources.push(if has_dash { Path::new(".").join(path) } else { path.clone() });
        }
    }
    Ok(Some(sources))
}

/// A shared library is often for Python, which may bring an older C++ library.
fn check_loading_in_python(setup: &Setup, product: &Path) -> Outcome<()> {
    let Some(older) = lookup::older_cxx_library_of_python(setup) else { return Ok(()) };
    let mut as_in_python = setup.clone();
    as_in_python.system.env.set("LD_PRELOAD", &older);
    let loading = lookup::check_loading(&Workdir::new(&as_in_python, &[])?, product, false);
    let Err(Failure { error, said, .. }) = loading else { return Ok(()) };
    let message =
        format!("it builds, but the active Python cannot load it with its {}", older.display());
    let error =
        Error::new(Code::WrongFile, message).with_evidence(error.evidence().unwrap_or_default());
    Err(Failure { said, hint: preloading_cxx_library(setup), ..error.into() })
}

/// The failure for a target that the toolkit lacks. One that it has dropped may be left out.
fn unsupported_arch(setup: &Setup) -> Option<Failure> {
    let nvcc = setup.nvcc().ok()?;
    let fault = setup.flags.iter().flat_map(archs_in).find_map(|arch| nvcc.resolve(arch).err())?;
    let is_dropped = |arch| is_dropped(setup, arch);
    let dropped = setup.flags.iter().filter(|flag| archs_in(flag).into_iter().any(is_dropped));
    let hint = Change(dropped.cloned().map(Edit::DropFlag).collect());
    Some(Failure { hint: Some(hint).filter(|hint| !hint.is_empty()), ..fault.into() })
}

/// Calls nvcc. Several products of one call have no one place, and none of them is `product`.
fn call_nvcc(
    work: &Workdir<'_>,
    inputs: &[PathBuf],
    extra: Option<&str>,
    product: &Path,
    message: &str,
) -> Outcome<()> {
    let flags = &work.setup.flags;
    let command = work.plain_nvcc()?.args(inputs).args(redirected(work, flags)?).args(extra);
    let mut command = command.args([Path::new("--keep-dir"), work.scratch.path()]);
    let is_unlinked = extra.is_some() || !nvcc_links(flags);
    command = if is_unlinked && (inputs.len() > 1 || flags.iter().any(is_input)) {
        command.args([Path::new("-odir"), work.scratch.path()])
    } else {
        command.args([Path::new("-o"), product])
    };
    run_nvcc(work, &command, message).map(drop)
}

pub(super) fn run_nvcc(work: &Workdir<'_>, command: &Command, message: &str) -> Outcome<Output> {
    match work.run(command, Code::CompileFailed, message) {
        Err(failure) if failure.said.contains("Unsupported gpu architecture") => {
            Err(unsupported_arch(work.setup).unwrap_or(failure))
        }
        outcome => outcome,
    }
}

fn nvcc_links(flags: &[own_flags::Flag]) -> bool {
    !flags.iter().any(|flag| is_one_of(flag, &UNLINKED))
}

fn lacks_main(said: &str) -> bool {
    said.contains("undefined reference to `main'") || said.contains("undefined symbol: main")
}

/// Builds `files`, and gives the products to examine and how far it got.
fn make(
    work: &Workdir<'_>,
    files: &[PathBuf],
    name: &str,
) -> Outcome<(Vec<PathBuf>, &'static str)> {
    const BUILDS: &str = "builds; it was not run";
    const COMPILES: &str = "compiles; it has no main, so it was not linked";
    let (flags, product) = (&work.setup.flags, work.path("product"));
    let message = &format!("{name} does not build");
    let (for_host, for_nvcc): (Vec<_>, Vec<_>) =
        files.iter().cloned().partition(|file| host_files::is_for_host(file, flags));
    let compile = |(index, file): (usize, &PathBuf)| host_files::compile(work, file, index);
    let objects = for_host.iter().enumerate().map(compile).collect::<Outcome<Vec<_>>>()?;

    let linked = match work.setup.builder {
        Some(Builder::HostCompiler) if host_files::links(flags) => {
            Some(host_files::link(work, files, &objects, &product, message))
        }
        Some(Builder::Nvcc) if nvcc_links(flags) => {
            Some(call_nvcc(work, &[&for_nvcc[..], &objects].concat(), None, &product, message))
        }
        _ => None,
    };
    let (extra, extent) = match linked {
        Some(Ok(())) => return Ok((vec![product], BUILDS)),
        Some(Err(failure)) if !lacks_main(&failure.said) => return Err(failure),
        Some(Err(_)) => (Some("-c"), COMPILES),
        None => (None, BUILDS),
    };
    // One call for each, since files of one name in two directories would have one product.
    let mut products = Vec::new();
    for (index, file) in for_nvcc.into_iter().enumerate() {
        products.push(work.path(&format!("product-{index}")));
        call_nvcc(work, &[file], extra, &products[index], message)?;
    }
    if products.is_empty()
        && work.setup.builder == Some(Builder::Nvcc)
        && flags.iter().any(is_input)
    {
        call_nvcc(work, &[], extra, &product, message)?;
    }
    Ok((products, extent))
}

/// Checks that a product would load, and that it has code for each GPU.
fn examine(work: &Workdir<'_>, context: &Context<'_>, product: &Path, name: &str) -> Outcome<()> {
    let setup = work.setup;
    let header = files::read_up_to(product, 18).unwrap_or_default();
    let is_cubin = setup.flags.iter().any(|flag| is_one_of(flag, &["-cubin", "--cubin"]));
    let is_linked =
        header.starts_with(b"\x7fELF") && matches!(header.get(16), Some(2 | 3)) && !is_cubin;
    if is_linked && work.allows_programs {
        lookup::check_loading(work, product, context.ordinal.is_some())?;
        if setup.flags.iter().any(|flag| is_one_of(flag, &["-shared", "--shared"])) {
            check_loading_in_python(setup, product)?;
        }
    }
    match context.check_kernels(setup, product, name) {
        // Such a product as preprocessed text holds no GPU code.
        Err(failure) if failure.error.code() != Code::BadBinary => Err(failure),
        _ => Ok(()),
    }
}

fn build(setup: &Setup, context: &Context<'_>, files: &[PathBuf]) -> Outcome {
    let work = Workdir::new(setup, &[])?;
    let name = text::join(files.iter().map(|file| file.display()), " with ");
    let (products, extent) = make(&work, files, &name)?;
    for product in products {
        examine(&work, context, &product, &name)?;
    }
    Ok(format!("{name} {extent}"))
}

/// The file in which the compiler reports its first error.
fn place_of_error(said: &str) -> Option<&Path> {
    let line = first_error(said)?;
    let path = Path::new(line.split(['(', ':']).next()?);
    path.is_file().then_some(path)
}

/// The header of the toolkit or of the system in which the first error is.
pub(crate) fn installed_header_at_fault<'a>(setup: &Setup, said: &'a str) -> Option<&'a Path> {
    let place = place_of_error(said)?;
    let roots = [setup.nvcc().ok()?.root(), "/usr/include".into(), "/usr/lib".into()];
    roots.iter().any(|root| files::real(place).starts_with(root)).then_some(place)
}

/// The rest of the message, and the fix, for a failure that no experiment fixed.
fn verdict(setup: &Setup, said: &str) -> (String, String) {
    if let Some(header) = packages::missing_header(said) {
        return (
            format!("{header} is not found"),
            format!("add -I with the directory of {header}"),
        );
    }
    if let Some(library) = packages::missing_library(said) {
        let fix = format!("install lib{library}, or add -L with its directory");
        return (format!("-l{library} is not found"), fix);
    }
    let has_device_code = ["__global__", "<<<", "threadIdx"].iter().any(|it| said.contains(it));
    if let Some(file) = place_of_error(said)
        && has_device_code
        && host_files::is_for_host(file, &setup.flags)
    {
        let cause = format!("{} has CUDA code, but by its name is plain C or C++", file.display());
        return (cause, "rename it to end in .cu, or build it with nvcc and -x cu".into());
    }
    // An error in a template is reported in its header, and then where it was instantiated.
    if let Some(header) =
        installed_header_at_fault(setup, said).filter(|_| !said.contains("instantiation"))
    {
        let fix =
            "look for a macro of yours that it meets, or try another toolkit or host compiler";
        return (format!("the error is in {}, which is not yours", header.display()), fix.into());
    }
    let first = text::excerpt(first_error(said).unwrap_or("the error above"));
    let cause = "the toolchain builds other code, so the fault is in the source or its flags";
    (cause.into(), format!("correct this: {first}"))
}

pub(super) fn check(
    diagnoser: &Diagnoser<'_>,
    context: &Context<'_>,
    files: &[PathBuf],
    words: &[String],
) -> Check {
    let mut flags = own_flags::adapted(words, files);
    let builder = host_files::builder(files, &flags);
    let names_targets = flags.iter().any(|flag| is_one_of(flag, TARGET_OPTIONS));
    if context.has_arch_option && builder == Builder::Nvcc && !names_targets {
        flags.extend(context.targets.iter().map(|target| vec![target.gencode()]));
    }
    let setup = &diagnoser.setup.with_flags(builder, flags);
    let targets: Vec<_> = setup.flags.iter().flat_map(archs_in).map(Target::machine_code).collect();
    let diagnoser =
        Diagnoser { setup, targets: &[diagnoser.targets, &targets].concat(), ..*diagnoser };

    let step = |setup: &Setup| build(setup, context, files);
    let outcome = step(setup);
    let said = outcome.as_ref().err().map(|failure| failure.said.clone()).unwrap_or_default();
    let mut check = diagnoser.judge("source", outcome, &step);
    if check.code == Some(Code::CompileFailed) && check.fix.is_none() {
        let (cause, fix) = verdict(setup, &said);
        check.message += &format!(": {cause}");
        check.fix = Some(fix);
    }
    check
}
