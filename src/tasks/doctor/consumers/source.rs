//! Builds the user's own file with the user's own flags. The program is never run.

use super::{
    Context,
    own_flags::{self, archs_in, is_input, is_one_of},
};
use crate::{
    Check, Code, Error, Target,
    base::{error::Result, text},
    compile::probe::first_error,
    host::files,
    model::arch::table,
    tasks::doctor::{
        DoctorOptions,
        diagnoser::{
            Diagnoser,
            alternatives::preloading_cxx_library,
            change::{Change, Edit},
        },
        lookup,
        setup::{Failure, Outcome, Setup, Workdir},
    },
    toolkit::packages,
};
use std::path::{Path, PathBuf};

/// With these, nvcc makes one product of each input.
const UNLINKED: [&str; 7] = ["-c", "--compile", "-dc", "--device-c", "-ptx", "-cubin", "-fatbin"];

/// The file to build, if the options name one that can be read.
pub(super) fn checked(options: &DoctorOptions) -> Result<Option<PathBuf>> {
    let Some(path) = &options.source else {
        if options.flags.is_empty() {
            return Ok(None);
        }
        return Err(Error::new(Code::BadParam, "there are flags, but no file to build with them")
            .with_fix("name the file: cuprobe doctor FILE.cu -- FLAGS"));
    };
    files::read_up_to(path, 1).map_err(|cause| {
        Error::new(Code::BadParam, format!("{} cannot be read: {cause}", path.display()))
            .with_fix("name the .cu file that does not build")
    })?;
    // nvcc would take a name that starts with a dash for an option.
    Ok(Some(if path.to_string_lossy().starts_with('-') {
        Path::new(".").join(path)
    } else {
        path.clone()
    }))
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
    let is_dropped = |arch| {
        nvcc.resolve(arch).is_err()
            && table::toolkit_span(arch).is_some_and(|(_, last)| last.is_some())
    };
    let dropped = setup.flags.iter().filter(|flag| archs_in(flag).into_iter().any(is_dropped));
    let hint = Change(dropped.cloned().map(Edit::DropFlag).collect());
    Some(Failure { hint: Some(hint).filter(|hint| !hint.is_empty()), ..fault.into() })
}

/// Calls nvcc, and gives the place of the product. Several products have no one place.
fn call_nvcc(work: &Workdir<'_>, file: &Path, extra: Option<&str>) -> Outcome<PathBuf> {
    let (flags, product) = (&work.setup.flags, work.path("product"));
    let command = work.plain_nvcc()?.args([file]).args(flags.concat()).args(extra);
    let mut command = command.args([Path::new("--keep-dir"), work.scratch.path()]);
    let is_unlinked = extra.is_some() || flags.iter().any(|flag| is_one_of(flag, &UNLINKED));
    command = if is_unlinked && flags.iter().any(is_input) {
        command.args([Path::new("-odir"), work.scratch.path()])
    } else {
        command.args([Path::new("-o"), &product])
    };
    match work.run(&command, Code::CompileFailed, &format!("{} does not build", file.display())) {
        Ok(_) => Ok(product),
        Err(failure) if failure.said.contains("Unsupported gpu architecture") => {
            Err(unsupported_arch(work.setup).unwrap_or(failure))
        }
        Err(failure) => Err(failure),
    }
}

fn lacks_main(said: &str) -> bool {
    said.contains("undefined reference to `main'") || said.contains("undefined symbol: main")
}

fn build(setup: &Setup, context: &Context<'_>, file: &Path) -> Outcome {
    let work = Workdir::new(setup, &[])?;
    let name = file.display().to_string();
    let (product, extent) = match call_nvcc(&work, file, None) {
        Ok(product) => (product, "builds; it was not run"),
        Err(failure) if lacks_main(&failure.said) => {
            (call_nvcc(&work, file, Some("-c"))?, "compiles; it has no main, so it was not linked")
        }
        Err(failure) => return Err(failure),
    };

    let header = files::read_up_to(&product, 18).unwrap_or_default();
    let is_cubin = setup.flags.iter().any(|flag| is_one_of(flag, &["-cubin", "--cubin"]));
    let is_linked =
        header.starts_with(b"\x7fELF") && matches!(header.get(16), Some(2 | 3)) && !is_cubin;
    if is_linked && work.allows_programs {
        lookup::check_loading(&work, &product, context.ordinal.is_some())?;
        if setup.flags.iter().any(|flag| is_one_of(flag, &["-shared", "--shared"])) {
            check_loading_in_python(setup, &product)?;
        }
    }
    match context.check_kernels(setup, &product, &name) {
        // Such a product as preprocessed text holds no GPU code.
        Err(failure) if failure.error.code() != Code::BadBinary => Err(failure),
        _ => Ok(format!("{name} {extent}")),
    }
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
    file: &Path,
    words: &[String],
) -> Check {
    let added = if context.has_arch_option { context.targets } else { &[] };
    let setup = &diagnoser.setup.with_flags(own_flags::adapted(words, file, added));
    let targets: Vec<_> = setup.flags.iter().flat_map(archs_in).map(Target::machine_code).collect();
    let diagnoser =
        Diagnoser { setup, targets: &[diagnoser.targets, &targets].concat(), ..*diagnoser };

    let step = |setup: &Setup| build(setup, context, file);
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
