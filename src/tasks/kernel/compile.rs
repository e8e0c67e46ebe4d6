//! Compiles a file for the compiler's report on its kernels.

use crate::{
    Arch, Code, Device, Error, Target, Warning,
    base::error::Result,
    binary::resources::{self, Resources},
    compile::{Author, Built, Compiler, InputFile, Job, Outcome, Product, probe},
    probe::{Unit, points::Point},
};

/// What the compiler says of a file at one point, for one target.
pub(super) enum PointReport {
    Compiled { kernels: Vec<Resources>, warning: Option<Warning> },
    Failed(Error),
}

impl PointReport {
    pub(super) fn has_clusters(&self) -> bool {
        matches!(self, Self::Compiled { kernels, .. } if kernels.iter().any(|one| one.cluster.is_some()))
    }
}

fn is_relocatable(cubin: &[u8]) -> bool {
    const ELF_TYPE_OFFSET: usize = 16;
    const RELOCATABLE: u8 = 1;
    cubin.get(ELF_TYPE_OFFSET) == Some(&RELOCATABLE)
}

fn link_device_code(
    compiler: &Compiler<'_>,
    cubin: Vec<u8>,
    targets: &[Target],
) -> Result<Outcome> {
    compiler.compile(&Job {
        author: Author::User { source_dir: None },
        flags: Vec::from_iter(compiler.nvcc.missing_library_flag()),
        ..Job::new(InputFile::new("probe.cubin", cubin), Product::LinkedCubin, targets)
    })
}

/// Fails if the toolkit is broken, which stops the sweep. A point that does not compile is `Failed`.
pub(super) fn compile_point(
    compiler: &Compiler<'_>,
    unit: &Unit,
    point: &Point,
    arch: Arch,
    device: Option<&Device>,
) -> Result<PointReport> {
    let targets = [Target::machine_code(arch)];
    let job = probe::job(unit, unit.render(point, arch, device), Product::Cubin, &targets);
    let Built { bytes, ptx, diagnostics: mut report } = match compiler.compile(&job)? {
        Outcome::Built(built) => built,
        Outcome::Rejected(rejection) => {
            return Ok(PointReport::Failed(probe::rejected(unit, &rejection)));
        }
        Outcome::Unfinished(error) => return Ok(PointReport::Failed(error)),
    };
    // Relocatable code, whichever flag or variable asked for it, gets its registers from the link.
    if is_relocatable(&bytes) {
        match link_device_code(compiler, bytes, &targets)? {
            Outcome::Built(linked) => report += &linked.diagnostics,
            Outcome::Rejected(rejection) => {
                let error = Error::new(Code::CompileFailed, "the device code does not link")
                    .with_evidence(rejection.evidence())
                    .with_fix(
                        "a kernel that calls into another file has no register count of its own",
                    );
                return Ok(PointReport::Failed(error));
            }
            Outcome::Unfinished(error) => return Ok(PointReport::Failed(error)),
        }
    }
    let reserved_smem_bytes = if arch.capability().major >= 9 { 1024 } else { 0 };
    Ok(match resources::parse(&report, &ptx, reserved_smem_bytes) {
        Ok(kernels) if kernels.is_empty() => PointReport::Failed(no_kernel(unit)),
        Ok(kernels) => PointReport::Compiled { kernels, warning: probe::warning(&report) },
        Err(error) => PointReport::Failed(error),
    })
}

fn no_kernel(unit: &Unit) -> Error {
    let (what, fix) = if unit.text.contains("__global__") && unit.text.contains("template") {
        (
            "no kernel, only templates that are never instantiated",
            "add a line such as `template __global__ void name<128>(float *);`",
        )
    } else {
        ("no kernel", "name a file with a __global__ function")
    };
    Error::new(Code::BadParam, format!("{} has {what}", unit.name)).with_fix(fix)
}
