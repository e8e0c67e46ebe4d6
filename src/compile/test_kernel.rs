//! Builds a real CUDA program step by step, never from the cache. Only that proves a toolkit.

use super::template::{Program, read_program, write_source};
use crate::{
    Target, Variant,
    base::error::Result,
    host::{
        cache::Key,
        parallel,
        process::Output,
        scratch::{Purpose, Scratch},
        system::System,
    },
    probe::template::{Needs, Template},
    toolkit::{diagnose, nvcc::Nvcc},
};
use std::ffi::OsString;

/// The sum of the squares below 256, which the kernel computes.
pub(crate) const EXPECTED_SUM: i64 = 255 * 256 * 511 / 6;

pub(crate) struct KernelBuild<'a> {
    system: &'a System,
    nvcc: &'a Nvcc,
    targets: &'a [Target],
    /// The target of a second copy of the kernel, which the driver has to compile.
    ptx: Option<Target>,
    scratch: Scratch,
}

/// The toolkit's oldest plain target from sm_75 on, as nvcc itself would choose today.
pub(crate) fn default_target(nvcc: &Nvcc) -> Option<Target> {
    let plain =
        || nvcc.facts.targets.iter().copied().filter(|arch| arch.variant() == Variant::Plain);
    plain().find(|arch| arch.macro_value() >= 750).or(plain().next()).map(Target::machine_code)
}

impl<'a> KernelBuild<'a> {
    pub(crate) fn new(
        system: &'a System,
        nvcc: &'a Nvcc,
        targets: &'a [Target],
        ptx: Option<Target>,
    ) -> Result<Self> {
        let scratch = Scratch::new(system, Purpose::Compile)?;
        let main = Template::new("doctor", Needs::Cuda, None);
        let main = if ptx.is_some() { main.define("CUPROBE_WITH_PTX", 1) } else { main };
        write_source(&scratch, "doctor.cu", &main.render())?;
        write_source(
            &scratch,
            "doctor_ptx.cu",
            &Template::new("doctor_ptx", Needs::Cuda, None).render(),
        )?;
        Ok(Self { system, nvcc, targets, ptx, scratch })
    }

    fn run(&self, targets: &[Target], args: &[OsString]) -> Result<Output> {
        let command =
            self.nvcc.command(self.system).args(targets.iter().map(|target| target.gencode()));
        command.args(args).run(self.system, &self.scratch)
    }

    fn require(&self, output: &Output) -> Result<()> {
        match output.succeeded() {
            true => Ok(()),
            false => {
                Err(diagnose::failed_build(self.system, self.nvcc, &self.scratch, output, true)?)
            }
        }
    }

    fn units(&self) -> impl Iterator<Item = (&'static str, &[Target])> {
        [("doctor", self.targets)]
            .into_iter()
            .chain(self.ptx.is_some().then_some(("doctor_ptx", self.ptx.as_slice())))
    }

    pub(crate) fn compile(&self) -> Result<()> {
        let outputs = parallel::map(self.units(), |(name, targets)| {
            let args = ["--threads=0", "-c", &format!("{name}.cu"), "-o", &format!("{name}.o")];
            self.run(targets, &args.map(Into::into))
        });
        outputs.into_iter().try_for_each(|output| self.require(&output?))
    }

    /// Links with no help from cuprobe beyond `extra`.
    pub(crate) fn link(&self, extra: Option<OsString>) -> Result<Program> {
        let objects = self.units().map(|(name, _)| format!("{name}.o"));
        let args = objects.chain(["-o".into(), "probe".into()]).map(Into::into).chain(extra);
        self.require(&self.run(self.targets, &args.collect::<Vec<_>>())?)?;
        Ok(Program { bytes: read_program(&self.scratch)?.into(), key: Key::new("uncached") })
    }
}
