//! Reads what kernels need from the reports of ptxas and nvlink, and from their PTX.

use super::ptx::{self, Definition};
use crate::{
    Code, Error, Usage,
    base::{error::Result, text},
};

/// What one compiled kernel needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Resources {
    pub symbol: String,
    pub usage: Usage,
    pub stack_bytes: Option<u32>,
    pub spill_store_bytes: u32,
    pub spill_load_bytes: u32,
    /// The cluster size that the kernel is compiled for.
    pub cluster: Option<u32>,
    pub max_cluster: Option<u32>,
    /// The one block size that it takes, if it names one.
    pub required_block: Option<u32>,
}

/// The number before `unit` in a line such as `Used 32 registers, 400 bytes smem`.
fn number(line: &str, unit: &str) -> Option<u32> {
    let part = line.split(',').find_map(|part| part.trim_end().strip_suffix(unit))?;
    part.split_whitespace().next_back()?.parse().ok()
}

/// The kernels in the order of the PTX. `reserved` is what nvlink adds to their shared memory.
pub(crate) fn parse(report: &str, ptx: &str, reserved: u32) -> Result<Vec<Resources>> {
    let functions = ptx::functions(ptx);
    let mut all = Vec::new();
    for kernel in ptx::kernels(ptx) {
        let Some(resources) = resources_of(kernel, &functions, report, reserved) else {
            let message =
                format!("the compiler's report on {} is missing or unreadable", kernel.symbol());
            return Err(Error::new(Code::BadOutput, message)
                .with_evidence(text::excerpt(report))
                .with_fix("leave out flags that change what ptxas does or prints"));
        };
        all.push(resources);
    }
    Ok(all)
}

/// The parts of the tools' report that are about one kernel.
struct KernelReport<'a> {
    /// All that ptxas says of it and of the functions that it calls.
    section: &'a str,
    /// ptxas's line of registers, barriers and shared memory.
    used: &'a str,
    /// ptxas's line of stack and spills.
    frame: &'a str,
    /// nvlink's line, if there was a link.
    linked: Option<&'a str>,
}

impl<'a> KernelReport<'a> {
    fn find(report: &'a str, symbol: &str) -> Option<Self> {
        let mut sections = report.split("Compiling entry function '").skip(1);
        let section = sections.find_map(|rest| rest.strip_prefix(symbol)?.strip_prefix('\''))?;
        let used = section
            .lines()
            .find(|line| line.starts_with("ptxas") && line.contains(" registers"))?;
        let frame = section.lines().find(|line| line.contains("bytes stack frame"))?;
        let properties = report.split_once(&format!("Function properties for '{symbol}':"));
        let linked = properties.and_then(|(_, rest)| rest.lines().nth(1));
        Some(Self { section, used, frame, linked })
    }

    fn registers(&self) -> Option<u32> {
        number(self.linked.unwrap_or(self.used), " registers")
    }

    fn static_smem_bytes(&self, reserved: u32) -> u32 {
        let smem = |line| number(line, " bytes smem").unwrap_or(0);
        match self.linked {
            Some(linked) => smem(self.used).max(smem(linked).saturating_sub(reserved)),
            None => smem(self.used),
        }
    }

    fn barriers(&self) -> Option<u32> {
        // Before a link, ptxas counts no callee's barriers, and nvlink's count can be another kernel's.
        if self.linked.is_some() {
            return None;
        }
        number(self.used, " barriers")
    }

    fn stack_bytes(&self) -> Option<u32> {
        let with_callees = match self.linked {
            Some(linked) => number(linked, " stack"),
            None => number(self.used, " bytes cumulative stack size"),
        };
        with_callees.or(number(self.frame, " bytes stack frame"))
    }

    fn spill_bytes(&self, unit: &str) -> u32 {
        // In a whole program, the functions that a kernel calls are reported after it.
        let frames = if self.linked.is_some() { self.frame } else { self.section };
        frames.lines().filter_map(|line| number(line, unit)).fold(0, u32::saturating_add)
    }
}

fn resources_of(
    kernel: Definition<'_>,
    functions: &[Definition<'_>],
    report: &str,
    reserved: u32,
) -> Option<Resources> {
    let report = KernelReport::find(report, kernel.symbol())?;
    let reachable = ptx::reachable(kernel, functions);
    let required_block = kernel.directive(".reqntid");

    let mut usage = Usage::new(report.registers()?.max(1));
    usage.static_smem_bytes = report.static_smem_bytes(reserved);
    usage.barriers = report.barriers().unwrap_or_else(|| reachable.barriers());
    usage.max_block = required_block.or(kernel.directive(".maxntid"));
    Some(Resources {
        symbol: kernel.symbol().to_owned(),
        usage,
        stack_bytes: if reachable.is_unbounded { None } else { report.stack_bytes() },
        spill_store_bytes: report.spill_bytes(" bytes spill stores"),
        spill_load_bytes: report.spill_bytes(" bytes spill loads"),
        cluster: kernel.directive(".reqnctapercluster"),
        max_cluster: kernel.directive(".maxclusterrank"),
        required_block,
    })
}

#[cfg(test)]
mod tests {

    #[test]
    fn a_kernel_with_no_report_is_an_error() {
        let error = super::parse("", ".entry k(\n)\n{\nret;\n}\n", 0).unwrap_err();
        assert_eq!(error.code(), crate::Code::BadOutput);
    }
}
