//! Links a program with one of CUDA's libraries, loads it, and starts the library.

use super::Context;
use crate::{
    Code, Error, Version,
    host::process::Command,
    tasks::doctor::{
        lookup,
        setup::{Failure, Outcome, Setup, Workdir, labelled},
    },
};
use std::path::Path;

const PROGRAM: (&str, &str) =
    ("library.cpp", include_str!("../../../../probes/doctor/library.cpp"));

#[derive(PartialEq)]
pub(crate) struct Library {
    pub name: &'static str,
    pub link_flag: &'static str,
    /// How the names of its functions start.
    prefix: &'static str,
}

const fn library(name: &'static str, link_flag: &'static str, prefix: &'static str) -> Library {
    Library { name, link_flag, prefix }
}

pub(crate) const LIBRARIES: &[Library] = &[
    library("driver-api", "-lcuda", "cu"),
    library("shared-runtime", "-cudart=shared", "cuda"),
    library("cublas", "-lcublas", "cublas"),
    library("cudnn", "-lcudnn", "cudnn"),
    library("cufft", "-lcufft", "cufft"),
    library("curand", "-lcurand", "curand"),
    library("cusolver", "-lcusolver", "cusolver"),
    library("cusparse", "-lcusparse", "cusparse"),
    library("nccl", "-lnccl", "nccl"),
    library("npp", "-lnppc", "npp"),
    library("nvjitlink", "-lnvJitLink", "__nvJitLink"),
    library("nvjpeg", "-lnvjpeg", "nvjpeg"),
    library("nvml", "-lnvidia-ml", "nvml"),
    library("nvrtc", "-lnvrtc", "nvrtc"),
];

/// Fails if the library that was loaded does not fit the headers.
fn check_versions(name: &str, printed: &str) -> Outcome<()> {
    let version = |label| labelled(printed, label)?.parse::<Version>().ok();
    let (Some(headers), Some(library)) = (version("headers"), version("library")) else {
        return Ok(());
    };
    if library.major == headers.major && library >= headers {
        return Ok(());
    }
    let message =
        format!("{name}'s headers are {headers}, but the library that loads is {library}");
    let error = Error::new(Code::WrongFile, message).with_fix("install both from one package");
    Err(Failure { said: format!("lib{name}.so.{}", library.major), ..error.into() })
}

impl Library {
    /// Whether `symbol` starts like one of its functions.
    pub(crate) fn owns(&self, symbol: &str) -> bool {
        symbol.strip_prefix(self.prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase))
    }

    fn comes_with_the_driver(&self) -> bool {
        ["driver-api", "nvml"].contains(&self.name)
    }

    pub(super) fn build(&self, setup: &Setup, context: &Context<'_>) -> Outcome {
        let Self { name, link_flag, .. } = self;
        let work = Workdir::new(setup, &[PROGRAM])?;
        let program = work.path("program");
        let choice = format!("-DUSE_{}", name.to_uppercase().replace('-', "_"));
        let command = work.plain_nvcc()?.args([&work.path(PROGRAM.0), Path::new("-o"), &program]);
        let message = format!("a program does not build with {link_flag}");
        work.run(&command.args([&choice, *link_flag]), Code::ConsumerFailed, &message)?;
        if self.comes_with_the_driver() {
            // nvcc knows the toolkit's stubs, but most builds leave the link to the host compiler.
            let own = setup.nvcc()?.library_dir().map(|dir| format!("-L{}", dir.display()));
            let flags = Vec::from_iter(own.into_iter().chain([link_flag.to_string()]));
            link_with_host_compiler(&work, &choice, &flags)?;
            if context.ordinal.is_none() {
                return Ok(format!("a program links with {link_flag}; the driver was not loaded"));
            }
        }

        lookup::check_loading(&work, &program, context.ordinal.is_some())?;
        let command = Command::new(program, setup.system.run_deadline);
        let printed = context.start(&work, command, &format!("{name} does not start"))?.stdout;
        check_versions(name, &printed)?;
        let version = labelled(&printed, "library").map(|it| format!(" {it}")).unwrap_or_default();
        Ok(format!("a program links with {name}{version} and {}", context.extent()))
    }
}

/// Compiles the program with nvcc and the macro `choice`, and links it with the host compiler.
fn link_with_host_compiler(work: &Workdir<'_>, choice: &str, flags: &[String]) -> Outcome<()> {
    let object = work.path("library.o");
    let compile =
        work.nvcc()?.args([choice, "-c"]).args([&work.path(PROGRAM.0), Path::new("-o"), &object]);
    let link = lookup::host_compiler(work)?.args(["library.o", "-o", "program"]).args(flags);
    let message = format!("the host compiler does not link with {}", flags.join(" "));
    for command in [compile, link] {
        work.run(&command, Code::ConsumerFailed, &message)?;
    }
    Ok(())
}

/// Builds as a Makefile does that links with `-lcudart` and names no directory.
pub(crate) fn runtime_through_host_compiler(setup: &Setup) -> Outcome {
    let work = Workdir::new(setup, &[PROGRAM])?;
    link_with_host_compiler(&work, "-DUSE_SHARED_RUNTIME", &["-lcudart".into()])?;
    lookup::check_loading(&work, &work.path("program"), false)?;
    Ok(String::new())
}
