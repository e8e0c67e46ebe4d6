//! Compiles a source once, for the compiler's report on its kernels.

use super::targets::KernelTarget;
use crate::{
    Arch, Code, Error, Target, Warning,
    base::{error::Result, text},
    binary::{
        ptx::{self, Ptx},
        resources::{self, Resources},
    },
    compile::{Author, Built, Compiler, InputFile, Job, Outcome, Product, Rejection, probe},
    probe::{Unit, points::Point},
};
use std::collections::HashMap;

/// How one compile ended.
pub(crate) enum Attempt {
    Built {
        kernels: Vec<Resources>,
        ptx: String,
    },
    /// It has PTX only if that was made, and then not assembled.
    Rejected {
        diagnostics: String,
        ptx: String,
    },
    /// It did not finish or link, or its report cannot be read.
    Failed(Error),
}

/// A cubin, and what it was assembled from.
#[derive(Default)]
pub(crate) struct MachineCode {
    pub cubin: Vec<u8>,
    pub ptx: String,
}

/// Compiles one source for one arch, and keeps what all those compiles have to say.
pub(crate) struct SourceCompiler<'a> {
    pub compiler: &'a Compiler<'a>,
    pub unit: &'a Unit,
    pub target: &'a KernelTarget,
    /// The target's own arch, or its `a` target.
    pub arch: Arch,
    /// The `a` target to hold the source against, if that is still to be done.
    pub specific_arch: Option<Arch>,
    /// Whether that target might get other code, or compile what this one rejects.
    pub may_differ: bool,
    /// Of each PTX that was built.
    pub digests: Vec<u64>,
    /// Of each kernel's code by its symbol, if they are wanted.
    pub kernel_digests: Option<HashMap<String, u64>>,
    /// The first warnings that are about the source, and not about one kernel.
    pub warning: Option<Warning>,
    /// Of the last compile that was built.
    pub code: MachineCode,
    /// Whether a compile crashed or was stopped, so that another try might end otherwise.
    pub is_unfinished: bool,
}

fn is_relocatable(cubin: &[u8]) -> bool {
    const ELF_TYPE_OFFSET: usize = 16;
    const RELOCATABLE: u8 = 1;
    cubin.get(ELF_TYPE_OFFSET) == Some(&RELOCATABLE)
}

/// The kernels in `ptx`, from the tools' `report` on it.
pub(crate) fn read_report(
    compiler: &Compiler<'_>,
    report: &str,
    ptx: &str,
    arch: Arch,
) -> Result<Vec<Resources>> {
    let reserved_smem_bytes = if arch.capability().major >= 9 { 1024 } else { 0 };
    let mut kernels = resources::parse(report, &Ptx::parse(ptx), reserved_smem_bytes)?;
    for kernel in &mut kernels {
        kernel.release = Some(compiler.nvcc.facts.version.release());
    }
    Ok(kernels)
}

impl<'a> SourceCompiler<'a> {
    /// Compiles the source with `macros` before it. Fails if the toolkit is broken, which stops the
    /// sweep.
    pub(crate) fn attempt(&mut self, macros: &Point) -> Result<Attempt> {
        let outcome = self.compiler.compile(&self.job(macros, "", Product::Cubin))?;
        let attempt = self.examine(outcome);
        #[cfg(feature = "full")]
        let attempt = super::tile::add_kernels(self, macros, attempt?);
        attempt
    }

    pub(crate) fn job(&self, macros: &Point, appendix: &str, product: Product) -> Job<'a> {
        let mut source = self.target.arch_list_definition().into_bytes();
        source.extend(self.unit.render(macros, self.arch, self.target.device.as_ref()));
        source.extend(appendix.as_bytes());
        let mut job = probe::job(self.unit, source, product, &[Target::machine_code(self.arch)]);
        job.specific_arch = self.specific_arch;
        job.params = macros.clone();
        if let Some(older) = self.target.virtual_arch {
            job.targets.clear();
            job.flags.push(
                format!("-gencode=arch=compute_{},code={}", older.number(), self.arch).into(),
            );
        }
        job
    }

    pub(crate) fn examine(&mut self, outcome: Outcome) -> Result<Attempt> {
        match outcome {
            Outcome::Built(built) => self.read(built),
            Outcome::Rejected(rejection) => Ok(self.rejected(rejection, String::new())),
            Outcome::Unfinished(error) => Ok(self.unfinished(error)),
        }
    }

    fn unfinished(&mut self, error: Error) -> Attempt {
        self.is_unfinished = true;
        Attempt::Failed(error)
    }

    pub(crate) fn rejected(&mut self, rejection: Rejection, ptx: String) -> Attempt {
        self.may_differ = true;
        Attempt::Rejected { diagnostics: rejection.diagnostics, ptx }
    }

    pub(crate) fn read(&mut self, built: Built) -> Result<Attempt> {
        let Built { mut bytes, ptx, diagnostics: mut report, may_differ } = built;
        self.may_differ |= may_differ;
        self.digests.push(ptx::digest(&ptx));
        if let Some(digests) = &mut self.kernel_digests {
            digests.extend(ptx::kernel_digests(&ptx));
        }
        // Relocatable code, whichever flag or variable asked for it, gets its registers from the link.
        if is_relocatable(&bytes) {
            match self.link(bytes)? {
                Outcome::Built(linked) => {
                    report += &linked.diagnostics;
                    bytes = linked.bytes;
                }
                Outcome::Rejected(rejection) => {
                    let errors =
                        rejection.diagnostics.lines().filter(|line| !line.contains(" info "));
                    let error = Error::new(Code::CompileFailed, "the device code does not link")
                        .with_evidence(text::excerpt(&text::join(errors, "\n")))
                        .with_fix(
                            "a kernel that calls into another file has no register count of \
                            its own; name the linked program or library",
                        );
                    return Ok(Attempt::Failed(error));
                }
                Outcome::Unfinished(error) => return Ok(self.unfinished(error)),
            }
        }
        self.code = MachineCode { cubin: bytes, ptx: ptx.clone() };
        if self.warning.is_none() {
            let others = report.lines().filter(|line| resources::diagnostic(line).is_none());
            self.warning = probe::warning(&text::join(others, "\n"));
        }
        Ok(match read_report(self.compiler, &report, &ptx, self.arch) {
            Ok(kernels) => Attempt::Built { kernels, ptx },
            Err(error) => Attempt::Failed(error),
        })
    }

    fn link(&self, cubin: Vec<u8>) -> Result<Outcome> {
        let file = InputFile::new("probe.cubin", cubin);
        self.compiler.compile(&Job {
            author: Author::User { source_dir: None, working_dir: None },
            flags: Vec::from_iter(self.compiler.nvcc.missing_library_flag()),
            ..Job::new(file, Product::LinkedCubin, &[Target::machine_code(self.arch)])
        })
    }

    /// The kernels of a compile, or the error that says why it has none.
    pub(crate) fn conclude(&self, attempt: Attempt, macros: &Point) -> Result<Vec<Resources>> {
        match attempt {
            Attempt::Built { mut kernels, .. } => {
                // `cuprobe.cuh` times a launch with a kernel of its own.
                kernels.retain(|kernel| !kernel.symbol.starts_with("_ZN7cuprobe6detail"));
                Ok(kernels)
            }
            Attempt::Rejected { diagnostics, .. } => {
                Err(probe::rejected(self.unit, &self.unit.name, macros, &diagnostics))
            }
            Attempt::Failed(error) => Err(error),
        }
    }
}
