//! Reads what kernels need from the reports of ptxas and nvlink, and from their PTX.

use crate::{
    Code, Error, Usage,
    base::{error::Result, text},
};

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

/// The product of a directive's numbers, as in `.maxntid 16, 16, 1`.
fn directive(header: &str, name: &str) -> Option<u32> {
    let numbers = header.lines().find_map(|line| line.trim().strip_prefix(name))?;
    numbers.split(',').try_fold(1u32, |product, n| product.checked_mul(n.trim().parse().ok()?))
}

/// An older ptxas does not report barriers. One that a register names may be any of the 16.
fn barriers(body: &str) -> u32 {
    let id = |line: &str| {
        let (instruction, operands) = line.trim().split_once(char::is_whitespace)?;
        let mut parts = instruction.split('.');
        let is_named = ["bar", "barrier"].contains(&parts.next()?)
            && !parts.clone().any(|part| part == "warp" || part == "cluster");
        let position = usize::from(parts.any(|part| part == "red"));
        let operand = operands.split([',', ';']).nth(position).filter(|_| is_named)?;
        Some(operand.trim().parse().map_or(16, |id: u32| id.saturating_add(1).min(16)))
    };
    body.lines().filter_map(id).max().unwrap_or(0)
}

/// The header and the body of each kernel or function.
fn definitions<'a>(ptx: &'a str, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    ptx.split(kind).skip(1).filter_map(|rest| {
        let (header, body) = rest.split_once("\n{")?;
        // A declaration ends before any body begins.
        (!header.contains(';')).then(|| (header, body.split("\n}\n").next().unwrap_or(body)))
    })
}

/// The code that a kernel can reach.
#[derive(Default)]
struct Calls<'a> {
    bodies: Vec<&'a str>,
    /// Whether it recurses or calls through a pointer.
    is_open: bool,
}

fn calls<'a>(ptx: &'a str, body: &'a str) -> Calls<'a> {
    fn visit<'a>(
        functions: &[(&str, &'a str)],
        body: &'a str,
        path: &mut Vec<&'a str>,
        calls: &mut Calls<'a>,
    ) {
        let is_among = |bodies: &[&str]| bodies.iter().any(|other| std::ptr::eq(*other, body));
        calls.is_open |= is_among(path) || body.contains(".callprototype");
        if is_among(&calls.bodies) {
            return;
        }
        calls.bodies.push(body);
        path.push(body);
        // A call has its function's name on a line of its own.
        for name in body.lines().filter_map(|line| line.trim_end().strip_suffix(',')) {
            let is_it = |header: &str| {
                header
                    .split(|c: char| c.is_whitespace() || c == '(')
                    .any(|word| word == name.trim())
            };
            if let Some((_, callee)) = functions.iter().find(|(header, _)| is_it(header)) {
                visit(functions, callee, path, calls);
            }
        }
        path.pop();
    }
    let mut calls = Calls::default();
    visit(&definitions(ptx, ".func ").collect::<Vec<_>>(), body, &mut Vec::new(), &mut calls);
    calls
}

/// The kernels in the order of the PTX. `reserved` is what nvlink adds to their shared memory.
pub(crate) fn parse(report: &str, ptx: &str, reserved: u32) -> Result<Vec<Resources>> {
    let read = |(header, body): (&str, &str)| {
        let symbol = header.split(['(', '\n']).next().unwrap_or_default().trim();
        let calls = calls(ptx, body);
        kernel(report, symbol, (header, &calls), reserved).ok_or_else(|| {
            Error::new(
                Code::BadOutput,
                format!("the compiler's report on {symbol} is missing or unreadable"),
            )
            .with_evidence(text::excerpt(report))
            .with_fix("leave out flags that change what ptxas does or prints")
        })
    };
    definitions(ptx, ".entry ").map(read).collect()
}

fn kernel(
    report: &str,
    symbol: &str,
    (header, calls): (&str, &Calls<'_>),
    reserved: u32,
) -> Option<Resources> {
    const START: &str = "Compiling entry function '";
    let own = report
        .split(START)
        .skip(1)
        .find_map(|rest| rest.strip_prefix(symbol)?.strip_prefix('\''))?;
    let used = own.lines().find(|line| line.starts_with("ptxas") && line.contains(" registers"))?;
    let frame = own.lines().find(|line| line.contains("bytes stack frame"))?;
    let linked = report.split_once(&format!("Function properties for '{symbol}':"));
    let linked = linked.and_then(|(_, rest)| rest.lines().nth(1));
    // In a whole program, the functions that a kernel calls are reported after it.
    let frames = if linked.is_some() { frame } else { own };
    let total =
        |unit| frames.lines().filter_map(|line| number(line, unit)).fold(0, u32::saturating_add);

    let mut usage = Usage::new(number(linked.unwrap_or(used), " registers")?.max(1));
    usage.static_smem_bytes = number(used, " bytes smem").unwrap_or(0);
    let linked_smem = linked.and_then(|line| number(line, " bytes smem")?.checked_sub(reserved));
    usage.static_smem_bytes = usage.static_smem_bytes.max(linked_smem.unwrap_or(0));
    // Before a link, ptxas counts no callee's barriers, and nvlink's own count can be another kernel's.
    let in_ptx = || calls.bodies.iter().map(|body| barriers(body)).max().unwrap_or(0);
    usage.barriers = number(used, " barriers").filter(|_| linked.is_none()).unwrap_or_else(in_ptx);
    usage.max_block = directive(header, ".reqntid").or(directive(header, ".maxntid"));
    let stack =
        linked.map_or(number(used, " bytes cumulative stack size"), |line| number(line, " stack"));
    Some(Resources {
        symbol: symbol.to_owned(),
        usage,
        stack_bytes: stack.or(number(frame, " bytes stack frame")).filter(|_| !calls.is_open),
        spill_store_bytes: total(" bytes spill stores"),
        spill_load_bytes: total(" bytes spill loads"),
        cluster: directive(header, ".reqnctapercluster"),
        max_cluster: directive(header, ".maxclusterrank"),
        required_block: directive(header, ".reqntid"),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn barriers_are_counted_up_to_the_highest_one_named() {
        assert_eq!(
            super::barriers("bar.warp.sync -1;\nbarrier.cluster.wait ;\nmbarrier.init [a], 9;"),
            0
        );
        assert_eq!(super::barriers("\tbar.sync \t0;\n bar.red.popc.u32 %r9, 2, %p1;"), 3);
        assert_eq!(super::barriers("barrier.sync %r1, 64;"), 16);
    }

    #[test]
    fn a_kernel_with_no_report_is_an_error() {
        let error = super::parse("", ".entry k(\n)\n{\nret;\n}\n", 0).unwrap_err();
        assert_eq!(error.code(), crate::Code::BadOutput);
    }
}
