//! Reads what kernels need from the reports of ptxas and nvlink, and from their PTX.

use super::{
    name,
    ptx::{Definition, Ptx, Reachable},
};
use crate::{
    Code, Error, Usage, Version,
    base::{error::Result, text},
};
use std::collections::HashMap;

/// What one compiled kernel needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Resources {
    pub symbol: String,
    /// As C++ writes it.
    pub name: String,
    pub usage: Usage,
    pub stack_bytes: Option<u32>,
    /// Only the compiler's report has them.
    pub spills: Option<Spills>,
    /// The cluster size that the kernel is compiled for.
    pub cluster: Option<u32>,
    pub max_cluster: Option<u32>,
    /// The one block size that it takes, if it names one.
    pub required_block: Option<u32>,
    pub may_use_dynamic_smem: bool,
    pub uses_tensor_memory: bool,
    /// What ptxas and nvlink warned of.
    pub diagnostics: Vec<String>,
    /// The CUDA release that built it.
    pub release: Option<Version>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spills {
    pub store_bytes: u32,
    pub load_bytes: u32,
}

/// The number before `unit` in a line such as `Used 32 registers, 400 bytes smem`.
fn number(line: &str, unit: &str) -> Option<u32> {
    let part = line.split(',').find_map(|part| part.trim_end().strip_suffix(unit))?;
    part.split_whitespace().next_back()?.parse().ok()
}

/// The text after each `heading`, by the quoted symbol with which it starts.
fn sections<'a>(report: &'a str, heading: &str) -> HashMap<&'a str, &'a str> {
    report.split(heading).skip(1).filter_map(|section| section.split_once('\'')).collect()
}

/// The text of a warning in a line of ptxas's or nvlink's. ptxas calls a lost optimization "info".
pub(crate) fn diagnostic(line: &str) -> Option<&str> {
    let (kind, message) = line.split_once(" : ")?;
    let is_from_back_end = kind.starts_with("ptxas") || kind.starts_with("nvlink");
    let is_warning =
        kind.contains("warning") || kind.contains("advisory") || message.starts_with("(C");
    (is_from_back_end && is_warning).then_some(message.trim())
}

/// Whether a message names one of the functions of `code`.
fn names_function(message: &str, code: &Reachable<'_>) -> bool {
    text::words(message).any(|word| code.symbols().any(|symbol| symbol == word))
}

/// Whether a message quotes one of the instructions of `code`.
fn names_instruction(message: &str, code: &Reachable<'_>) -> bool {
    message.split('\'').skip(1).step_by(2).any(|quoted| code.has_instruction(quoted))
}

/// Gives a message to the kernels that it is about or, if that cannot be told, to all of them.
fn hand_out(message: &str, kernels: &mut [Resources], codes: &[Reachable<'_>]) {
    let tests = [names_function, names_instruction];
    let test = tests.into_iter().find(|test| codes.iter().any(|code| test(message, code)));
    for (kernel, code) in kernels.iter_mut().zip(codes) {
        if test.is_none_or(|test| test(message, code)) {
            let mut shown = message.to_owned();
            for symbol in code.symbols() {
                shown = shown.replace(symbol, name::bare(symbol));
            }
            if !kernel.diagnostics.contains(&shown) {
                kernel.diagnostics.push(shown);
            }
        }
    }
}

/// The kernels in the order of the PTX. `reserved` is what nvlink adds to their shared memory.
pub(crate) fn parse(report: &str, ptx: &Ptx<'_>, reserved: u32) -> Result<Vec<Resources>> {
    let compiled = sections(report, "Compiling entry function '");
    let linked = sections(report, "Function properties for '");
    let all_frames = frames(report);
    let codes: Vec<_> = ptx.kernels.iter().map(|kernel| ptx.reachable(kernel)).collect();
    let mut all = Vec::new();
    for (kernel, code) in ptx.kernels.iter().zip(&codes) {
        let own = compiled.get(kernel.symbol);
        let own =
            own.and_then(|section| KernelReport::new(section, linked.get(kernel.symbol).copied()));
        let Some(resources) =
            own.and_then(|own| resources_of(kernel, code, &own, &all_frames, reserved))
        else {
            let message = format!(
                "the compiler's report on {} is missing or unreadable",
                name::bare(kernel.symbol)
            );
            return Err(Error::new(Code::BadOutput, message)
                .with_evidence(text::excerpt(report))
                .with_fix("leave out flags that change what ptxas does or prints"));
        };
        all.push(resources);
    }
    for message in report.lines().filter_map(diagnostic) {
        hand_out(message, &mut all, &codes);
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
    fn new(section: &'a str, linked: Option<&'a str>) -> Option<Self> {
        let used = section
            .lines()
            .find(|line| line.starts_with("ptxas") && line.contains(" registers"))?;
        let frame = section.lines().find(|line| line.contains("bytes stack frame"))?;
        let linked = linked.and_then(|section| section.lines().nth(1));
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

    /// Those of the kernel and of all that it calls. ptxas reports a function after each kernel
    /// that gets a copy of it. With `-G` or `-rdc` it is reported once, anywhere among `all_frames`.
    fn spills(&self, code: &Reachable<'_>, all_frames: &HashMap<&str, &str>) -> Spills {
        let own_frames = frames(self.section);
        let lines: Vec<_> = code
            .symbols()
            .filter_map(|symbol| own_frames.get(symbol).or(all_frames.get(symbol)))
            .collect();
        let sum =
            |unit| lines.iter().filter_map(|line| number(line, unit)).fold(0, u32::saturating_add);
        Spills { store_bytes: sum(" bytes spill stores"), load_bytes: sum(" bytes spill loads") }
    }
}

/// ptxas's lines of stack and spills, by function.
fn frames(report: &str) -> HashMap<&str, &str> {
    let mut frames = HashMap::new();
    for part in report.split("Function properties for ").skip(1) {
        let mut lines = part.lines();
        frames.extend(lines.next().map(str::trim).zip(lines.next()));
    }
    frames
}

fn resources_of(
    kernel: &Definition<'_>,
    code: &Reachable<'_>,
    report: &KernelReport<'_>,
    all_frames: &HashMap<&str, &str>,
    reserved: u32,
) -> Option<Resources> {
    let required_block = kernel.directive(".reqntid");
    let mut usage = Usage::new(report.registers()?.max(1));
    usage.static_smem_bytes = report.static_smem_bytes(reserved);
    usage.barriers = report.barriers().unwrap_or_else(|| code.barriers());
    usage.max_block = required_block.or(kernel.directive(".maxntid"));
    Some(Resources {
        symbol: name::stable(kernel.symbol),
        name: name::readable(kernel.symbol),
        usage,
        stack_bytes: if code.is_unbounded || code.has_instruction("alloca.") {
            None
        } else {
            report.stack_bytes()
        },
        spills: Some(report.spills(code, all_frames)),
        cluster: kernel.directive(".reqnctapercluster"),
        max_cluster: kernel.directive(".maxclusterrank"),
        required_block,
        may_use_dynamic_smem: code.uses_dynamic_smem(),
        uses_tensor_memory: code.has_instruction("tcgen05.alloc"),
        diagnostics: Vec::new(),
        release: None,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_callee_that_is_reported_last_is_not_the_last_kernel_s() {
        let ptx = super::Ptx::parse(".func f() {} .entry a() { call f; } .entry b() {}");
        let frame = |name, bytes| {
            format!(
                "ptxas info : Function properties for {name}\n 0 bytes stack frame, {bytes} bytes spill stores\n"
            )
        };
        let entry = |name| {
            format!(
                "Compiling entry function '{name}'\n{}ptxas info : Used 8 registers\n",
                frame(name, 0)
            )
        };
        let kernels = super::parse(&(entry("a") + &entry("b") + &frame("f", 4)), &ptx, 0).unwrap();
        assert_eq!([0, 1].map(|at| kernels[at].spills.unwrap().store_bytes), [4, 0]);
    }

    #[test]
    fn a_kernel_with_no_report_is_an_error() {
        let error = super::parse("", &super::Ptx::parse(".entry k() { ret; }"), 0).unwrap_err();
        assert_eq!(error.code(), crate::Code::BadOutput);
    }
}
