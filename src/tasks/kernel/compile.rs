//! Compiles a file for the compiler's report on its kernels.

use crate::{
    Arch, Code, Device, Error, Target,
    base::error::Result,
    binary::resources::{self, Resources},
    compile::source::Compiler,
    host::{files, process::Output, scratch::Scratch},
    probe::{Unit, points::Point},
};
use std::ffi::OsString;

/// Parts the compiler's report from the PTX in a cache entry.
const SEPARATOR: char = '\0';

fn collect(
    compiler: &Compiler<'_>,
    gencode: &str,
    scratch: &Scratch,
    output: &Output,
) -> Result<Vec<u8>> {
    let mut report = output.stderr.clone() + &output.stdout;
    // Relocatable code, whichever flag or variable asked for it, gets its registers from the link.
    let elf_type = files::read_up_to(&scratch.path().join("probe.cubin"), 17)
        .ok()
        .and_then(|head| head.get(16).copied());
    if elf_type == Some(1) {
        let args =
            [gencode, "-dlink", "-cubin", "--resource-usage", "probe.cubin", "-o", "linked.cubin"];
        let link = compiler
            .nvcc
            .command(compiler.system)
            .args(args)
            .args(compiler.nvcc.missing_library_flag());
        let link = link.run(compiler.system, scratch)?;
        if !link.succeeded() {
            return Err(link.failure(Code::CompileFailed, "linking the device code").with_fix(
                "a kernel that calls into another file has no register count of its own",
            ));
        }
        report += &(link.stderr + &link.stdout);
    }
    let ptx = std::fs::read(scratch.path().join("probe.ptx")).map_err(|cause| {
        Error::new(Code::CompileFailed, format!("nvcc kept no PTX: {cause}"))
            .with_fix("leave out flags that change what nvcc makes, or for which target")
    })?;
    Ok(format!("{report}{SEPARATOR}{}", String::from_utf8_lossy(&ptx)).into())
}

/// The outer error is one that every point would meet.
pub(super) fn inspect(
    compiler: &Compiler<'_>,
    unit: &Unit,
    point: &Point,
    (arch, device): (Arch, Option<&Device>),
) -> Result<Result<Vec<Resources>>> {
    let gencode = Target::machine_code(arch).gencode();
    let args =
        ["-o", "probe.cubin", "-cubin", "--keep", "-Xptxas=-v", &gencode].map(OsString::from);

    let collect = |scratch: &Scratch, output: &Output| collect(compiler, &gencode, scratch, output);
    let outcome = compiler.compile(&unit.render(point, arch, device), &args, &collect)?;
    Ok(outcome.and_then(|entry| {
        let entry = String::from_utf8_lossy(&entry);
        let (report, ptx) = entry.split_once(SEPARATOR).unwrap_or_default();
        resources::parse(report, ptx, if arch.capability().major >= 9 { 1024 } else { 0 })
    }))
}
