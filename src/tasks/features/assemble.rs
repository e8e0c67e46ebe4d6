//! Asks the toolkit's assembler. Going straight to ptxas takes a twentieth of a `.cu` file's time.

use super::{Built, Lack, Test};
use crate::{
    Arch, Code, Error, Version,
    base::error::Result,
    host::{
        cache::Key,
        process::{Command, Ending, Output},
        scratch::{Purpose, Scratch},
        system::System,
    },
    toolkit::{diagnose::REINSTALL, nvcc::Nvcc},
};
use std::path::PathBuf;

const FRAME: &str = include_str!("../../../probes/feature_frame.ptx");

pub(super) struct Assembler<'a> {
    system: &'a System,
    ptxas: PathBuf,
    key: Key,
    /// The newest PTX that it reads.
    version: Version,
}

fn broken(output: &Output, what: &str) -> Error {
    output.failure(Code::ToolkitBroken, what).with_fix(REINSTALL)
}

impl<'a> Assembler<'a> {
    pub(super) fn new(system: &'a System, nvcc: &Nvcc) -> Result<Self> {
        let ptxas = nvcc.locate(system, "ptxas").ok_or_else(|| {
            let message = format!("the toolkit in {} has no ptxas", nvcc.root().display());
            Error::new(Code::ToolkitLayout, message).with_fix(REINSTALL)
        })?;
        let key = Key::new("feature").key(nvcc.own_identity(system)).file(&ptxas);
        let mut assembler = Self { system, ptxas, key, version: nvcc.facts.version };
        let decode = |entry: Vec<u8>| str::from_utf8(&entry).ok()?.parse().ok();
        // Not every ptxas can list its versions, but each names its own when it refuses one.
        let ask = || {
            let (output, _) = assembler.run(".version 99.9\n", None)?;
            let quoted = output.stderr.split('\'').skip(1).step_by(2);
            let version: Version = quoted
                .filter_map(|word| word.parse().ok())
                .last()
                .ok_or_else(|| broken(&output, "ptxas did not name its PTX version, and"))?;
            Ok((version, Some(version.to_string().into())))
        };
        assembler.version = system.cache.get_or_make(system, (key, "asking ptxas"), decode, ask)?;
        Ok(assembler)
    }

    fn run(&self, ptx: &str, arch: Option<Arch>) -> Result<(Output, Option<Vec<u8>>)> {
        let scratch = Scratch::new(self.system, Purpose::Compile)?;
        scratch.write("feature.ptx", ptx)?;
        let command = Command::new(&self.ptxas, self.system.compile_deadline)
            .args(arch.map(|arch| format!("-arch={arch}")))
            .args(["feature.ptx", "-o", "feature.cubin"]);
        let output = command.run(self.system, &scratch)?;
        let cubin = std::fs::read(scratch.path().join("feature.cubin")).ok();
        let cubin = cubin.filter(|cubin| output.succeeded() && cubin.starts_with(b"\x7fELF"));
        Ok((output, cubin))
    }

    pub(super) fn assemble(&self, test: Test, arch: Arch) -> Result<Built> {
        let directives = crate::base::text::join(test.settings("directive"), "\n");
        let kernel = FRAME.replace("// DIRECTIVES", &directives).replace("// BODY", test.text);
        let ptx = format!(".version {}\n.target {arch}\n{kernel}", self.version);
        let make = || {
            let (output, cubin) = self.run(&ptx, Some(arch))?;
            // A refusal points at a line. A crash or a full disk is not a "no".
            let is_refusal = matches!(output.ending, Ending::Exited(status) if status.code().is_some())
                && !output.succeeded()
                && output.stderr.contains("feature.ptx, ")
                && !test.text.is_empty();
            let cubin = cubin.or(is_refusal.then(Vec::new));
            let cubin = cubin
                .ok_or_else(|| broken(&output, &format!("ptxas, on the {} kernel,", test.name)))?;
            Ok((cubin.clone(), Some(cubin)))
        };
        let key = (self.key.text(&ptx), "assembling a feature");
        let cubin = self.system.cache.get_or_make(self.system, key, Some, make)?;
        let first = test.settings("ptx").find_map(|version| version.parse::<Version>().ok());
        let lack =
            if first > Some(self.version) { Lack::ToolkitTooOld } else { Lack::TargetLacksIt };
        Ok((test, if cubin.is_empty() { Err(lack) } else { Ok(cubin) }))
    }
}
