//! Sets up the `cc` crate to compile CUDA.

use super::{Cuda, Runtime, cargo, watch};
use crate::{
    Code, Error,
    base::{error::Result, shell},
    host::{env::which_in, files, platform},
    toolkit::{
        nvcc::Nvcc,
        search::{self, Candidate},
    },
};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// The nvcc that `cc` is to find by that name on `PATH`.
fn callable(nvcc: &Nvcc) -> PathBuf {
    let Candidate { program, leading, .. } = &nvcc.caller.candidate;
    let is_plain = leading.is_empty() && program.file_stem().is_some_and(|stem| stem == "nvcc");
    if is_plain { program.clone() } else { search::nvcc_in(&nvcc.bin()) }
}

/// `NVCC` and its per-target forms beat whatever a `Build` is told.
fn check_choice(picked: &Path, path: &OsString, nvcc: &Nvcc) -> Result<()> {
    let ours = callable(nvcc);
    let fix = format!("{}, and unset HOST_NVCC and its like", shell::set("NVCC", &ours));
    if let Some(program) = which_in(picked, Some(path)) {
        let theirs = Candidate::new(program, "NVCC", Vec::new());
        if theirs.program != theirs.path {
            let link = theirs.path.display();
            let message =
                format!("cc would call {link}, a link through which nvcc cannot find its headers");
            return Err(Error::new(Code::ToolkitLayout, message).with_fix(fix));
        }
        if theirs.real == files::real(&ours) || theirs.is_same_as(&nvcc.caller.candidate) {
            return Ok(());
        }
    }
    let message = format!(
        "cc would compile with {}, but the targets were checked with {}",
        picked.display(),
        ours.display()
    );
    Err(Error::new(Code::ToolkitConflict, message).with_fix(fix))
}

/// cc puts each word of `CXXFLAGS` after `-Xcompiler`, whose value nvcc splits at commas.
fn check_commas(args: &[OsString]) -> Result<()> {
    for pair in args.windows(2).filter(|pair| pair[0] == "-Xcompiler") {
        let flag = pair[1].to_string_lossy();
        if ["-Wp,", "-Wa,", "-Wl,"].iter().any(|start| flag.starts_with(start)) {
            let message =
                format!("nvcc would split {flag}, from CXXFLAGS or CPPFLAGS, at its comma");
            let fix = "write -Wp,-DX as -DX, -Wa,-x as -Xassembler -x, and -Wl,-x as -Xlinker -x";
            return Err(Error::new(Code::FlagsOverride, message).with_fix(fix));
        }
    }
    Ok(())
}

fn no_compiler(cause: cc::Error) -> Error {
    Error::new(Code::HostCompilerMissing, format!("cc finds no C++ compiler: {cause}"))
        .with_fix("install g++, or set CXX")
}

impl Cuda {
    /// Sets `build` up to compile `.cu` files with this toolkit, host compiler and targets, and
    /// has Cargo link the static runtime. Those files can include `cuprobe.h`. Cargo is told to
    /// watch the package's sources and headers. [`sources`](Self::sources) needs no `cc`, and
    /// compiles only what changed.
    ///
    /// Device code is optimised even in a debug build, because `-G` changes register counts and
    /// what fits on an SM. Add `.flag("-G")` to debug it. For the same reason, give a tuned kernel
    /// a `Build` of its own: with two `.cu` files, `cc` adds `--device-c`.
    ///
    /// # Errors
    ///
    /// A [toolkit](crate#errors) code if there is no working toolkit, or if `cc` cannot use it with
    /// these variables; `toolkit-conflict` if `cc` would call another nvcc.
    pub fn set_up<'a>(&self, build: &'a mut cc::Build) -> Result<&'a mut cc::Build> {
        let nvcc = self.nvcc.as_ref().map_err(Error::clone)?;
        let path = self.path_with(nvcc)?;
        build
            .cuda(true)
            .cudart("none")
            .debug(false)
            .env("PATH", &path)
            .includes(self.header_dirs());

        let tool = build.try_get_compiler().map_err(no_compiler)?;
        check_choice(tool.path(), &path, nvcc)?;
        check_commas(tool.args())?;
        // cc writes its flags for its own choice of compiler, which nvcc's gcc would refuse here.
        build.ccbin(nvcc.caller.ccbin.is_none() && (self.is_cross || tool.is_like_clang()));
        if let Some(compiler) = &nvcc.caller.ccbin {
            build.flag("-ccbin").flag(compiler);
        }
        build.flags(self.config.gencode()).flags(nvcc.missing_library_flag());
        if self.wants_debug_info() {
            build.flag("-g");
        }
        self.linkage(nvcc, Runtime::Static)?.print();
        // In the package's own programs those come before the archive that cc has yet to make,
        // and GNU ld does not look back.
        for flag in platform::LATE_LINK_FLAGS {
            cargo::directive("rustc-link-arg", flag);
        }
        watch::package(&self.probe.env, &self.out_dir);
        Ok(build)
    }

    /// `PATH`, with this toolkit first.
    fn path_with(&self, nvcc: &Nvcc) -> Result<OsString> {
        let mut dirs = self.probe.env.paths("PATH");
        if let Some(bin) = callable(nvcc).parent() {
            dirs.insert(0, bin.to_owned());
        }
        std::env::join_paths(dirs).map_err(|cause| {
            Error::new(Code::ToolkitLayout, format!("the toolkit cannot be put on PATH: {cause}"))
                .with_fix("move it to a plainer path")
        })
    }

    fn wants_debug_info(&self) -> bool {
        let Some(level) = self.probe.env.text("DEBUG") else { return false };
        !["false", "0", "none"].contains(&level.as_str())
    }

    /// The host compiler for Cargo's target, if nvcc's own choice would build for this machine.
    pub(super) fn cross_compiler(&self, nvcc: &Nvcc) -> Result<Option<PathBuf>> {
        if !self.is_cross || nvcc.caller.ccbin.is_some() {
            return Ok(None);
        }
        let tool = cc::Build::new().cpp(true).try_get_compiler().map_err(no_compiler)?;
        Ok(Some(tool.path().into()))
    }
}
