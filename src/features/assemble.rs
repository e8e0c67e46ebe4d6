//! Asks the toolkit's assembler whether it takes an instruction.
//!
//! ptxas is the stage that knows the instructions, and takes a twentieth of a `.cu` file's time.

use super::{Assembled, Lack, Test};
use crate::{
    Arch, Code, Error, Target, Version,
    base::{error::Result, text},
    compile::{Compiler, InputFile, Job, Outcome, Product},
    host::system::System,
    toolkit::{diagnose::REINSTALL, nvcc::Nvcc},
};

const FRAME: &str = include_str!("../../probes/feature_frame.ptx");
const FILE: &str = "feature.ptx";

pub(super) struct Assembler<'a> {
    compiler: Compiler<'a>,
    /// The newest PTX that it reads.
    version: Version,
}

fn assemble(compiler: &Compiler<'_>, ptx: String, targets: &[Target]) -> Result<Outcome> {
    compiler.compile(&Job::new(InputFile::new(FILE, ptx), Product::AssembledCubin, targets))
}

/// The error for an outcome that no working ptxas gives.
fn broken(what: &str, outcome: Outcome) -> Error {
    let evidence = match outcome {
        Outcome::Unfinished(error) if error.code() != Code::CompileFailed => return error,
        Outcome::Unfinished(error) => {
            format!("{}\n{}", error.message(), error.evidence().unwrap_or_default())
        }
        Outcome::Rejected(rejection) => rejection.evidence(),
        Outcome::Built(built) => text::excerpt(&built.diagnostics),
    };
    Error::new(Code::ToolkitBroken, format!("ptxas {what}"))
        .with_evidence(evidence)
        .with_fix(REINSTALL)
}

impl<'a> Assembler<'a> {
    pub(super) fn new(system: &'a System, nvcc: &'a Nvcc) -> Result<Self> {
        let compiler = Compiler::new(system, nvcc);
        // Not every ptxas can list its versions, but each names its own when it refuses one.
        let outcome = assemble(&compiler, ".version 99.9\n".into(), &[])?;
        let said = match &outcome {
            Outcome::Rejected(rejection) => &rejection.diagnostics,
            // CUDA 12.0's crashes once it has said so.
            Outcome::Unfinished(error) => error.evidence().unwrap_or_default(),
            Outcome::Built(_) => "",
        };
        match said.rsplit('\'').find_map(|quoted| quoted.parse().ok()) {
            Some(version) => Ok(Self { compiler, version }),
            None => Err(broken("did not name its PTX version", outcome)),
        }
    }

    pub(super) fn assemble(&self, test: Test, arch: Arch) -> Result<Assembled> {
        let directives = text::join(test.settings("directive"), "\n");
        let kernel = FRAME.replace("// DIRECTIVES", &directives).replace("// BODY", test.text);
        let ptx = format!(".version {}\n.target {arch}\n{kernel}", self.version);
        let cubin = match assemble(&self.compiler, ptx, &[Target::machine_code(arch)])? {
            Outcome::Built(built) if built.bytes.starts_with(b"\x7fELF") => Ok(built.bytes),
            // A refusal points at a line, and the control has none to refuse.
            Outcome::Rejected(rejection)
                if rejection.diagnostics.contains(&format!("{FILE}, ")) && !test.is_control() =>
            {
                Err(self.lack_of(test))
            }
            other => return Err(broken(&format!("failed on the {} kernel", test.name), other)),
        };
        Ok(Assembled { test, cubin })
    }

    fn lack_of(&self, test: Test) -> Lack {
        let first = test.settings("ptx").find_map(|version| version.parse::<Version>().ok());
        if first > Some(self.version) { Lack::ToolkitTooOld } else { Lack::TargetLacksIt }
    }
}
