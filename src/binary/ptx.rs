//! Reads the kernels of a PTX file: their directives, and what the code that they can reach does.
//!
//! It goes by tokens, since each release of nvcc breaks statements into lines in its own way.

use super::{name, ptx_tokens::Tokens};
use std::collections::{BTreeSet, HashMap};

/// The named barriers that a block has.
const MAX_BARRIERS: u32 = 16;

type Words<'a> = dyn Iterator<Item = &'a str> + 'a;

/// A kernel or a function.
#[derive(Default)]
pub(super) struct Definition<'a> {
    pub symbol: &'a str,
    /// From after the name up to the opening brace.
    header: Vec<&'a str>,
    callees: BTreeSet<&'a str>,
    calls_through_pointer: bool,
    /// The kernels and functions whose addresses it takes.
    addresses: Vec<&'a str>,
    barriers: u32,
    uses_dynamic_smem: bool,
    /// `grid.sync()` finds its workspace there.
    reads_driver_registers: bool,
    /// Each word with a dot inside it, such as `tcgen05.alloc.cta_group`.
    instructions: BTreeSet<&'a str>,
}

#[derive(Default)]
pub(crate) struct Ptx<'a> {
    pub(super) kernels: Vec<Definition<'a>>,
    functions: HashMap<&'a str, Definition<'a>>,
    /// Every kernel and function that is declared, which PTX requires before any use.
    declared: BTreeSet<&'a str>,
    /// The functions that a call through a pointer may reach.
    pointed_at: BTreeSet<&'a str>,
    /// The `extern __shared__` arrays.
    dynamic_arrays: BTreeSet<&'a str>,
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    Tokens(text.as_bytes()).filter_map(|token| str::from_utf8(token).ok())
}

fn integer(word: &str) -> Option<u32> {
    let word = word.trim_end_matches('U');
    match word.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    }
}

fn rest_of_statement<'a>(words: &mut Words<'a>) -> Vec<&'a str> {
    words.take_while(|word| *word != ";").collect()
}

/// The first word that is not in parentheses: a function's name, after its results.
fn name_after_results<'a>(words: &mut dyn Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut depth = 0;
    for word in words {
        match word {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ if depth == 0 && word != "," && !word.starts_with('.') => return Some(word),
            _ => {}
        }
    }
    None
}

/// One more than the number of the barrier that this instruction names, if it names one.
fn barriers_needed_by(instruction: &str, operands: &[&str]) -> Option<u32> {
    let has = |modifier| instruction.split('.').any(|part| part == modifier);
    if has("warp") || has("cluster") {
        return None;
    }
    // A reduction's first operand is its result.
    let operand = operands.split(|word| *word == ",").nth(usize::from(has("red")))?.first()?;
    // A register may name any of them.
    Some(integer(operand).map_or(MAX_BARRIERS, |number| number.saturating_add(1).min(MAX_BARRIERS)))
}

impl Definition<'_> {
    /// A directive's numbers, as in `.maxntid 16, 16, 1`.
    fn numbers(&self, name: &str) -> impl Iterator<Item = u32> {
        let operands = self.header.iter().skip_while(move |word| **word != name).skip(1);
        operands.filter(|word| **word != ",").map_while(|word| integer(word))
    }

    /// Their product.
    pub(super) fn directive(&self, name: &str) -> Option<u32> {
        self.numbers(name).reduce(u32::saturating_mul)
    }
}

impl<'a> Ptx<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let mut ptx = Self::default();
        let mut words = words_of(text);
        let mut previous = "";
        while let Some(word) = words.next() {
            match word {
                ".entry" | ".func" => ptx.read_definition(word == ".entry", &mut words),
                ".shared" if previous == ".extern" => {
                    if let [.., name, "[", "]"] = rest_of_statement(&mut words)[..] {
                        ptx.dynamic_arrays.insert(name);
                    }
                }
                "=" => {
                    let value = rest_of_statement(&mut words);

                    ptx.pointed_at.extend(value.iter().filter(|word| ptx.declared.contains(*word)));
                }
                _ => {}
            }
            previous = word;
        }
        ptx
    }

    /// The first address that is taken by the kernel with `part` in its symbol.
    pub(crate) fn address_taken_by(&self, part: &str) -> Option<&'a str> {
        self.kernels.iter().find(|kernel| kernel.symbol.contains(part))?.addresses.first().copied()
    }

    /// Each kernel's symbol as it is in the cubin, with its parameters.
    pub(crate) fn signatures(
        &self,
    ) -> impl Iterator<Item = (&'a str, Vec<super::parameter::Parameter>)> {
        self.kernels.iter().map(|kernel| (kernel.symbol, super::parameter::all_in(&kernel.header)))
    }

    /// The cluster that a kernel is compiled for, and whether it may synchronize its whole grid.
    pub(crate) fn launch_needs(&self, symbol: &str) -> Option<(Option<[u64; 3]>, bool)> {
        let kernel = self.kernels.iter().find(|kernel| kernel.symbol == symbol)?;
        let mut sizes = kernel.numbers(".reqnctapercluster").map(u64::from);
        let cluster =
            sizes.next().map(|x| [x, sizes.next().unwrap_or(1), sizes.next().unwrap_or(1)]);
        Some((
            cluster,
            self.reachable(kernel).definitions.iter().any(|it| it.reads_driver_registers),
        ))
    }

    fn read_definition(&mut self, is_kernel: bool, words: &mut Words<'a>) {
        let Some(symbol) = name_after_results(words) else { return };
        self.declared.insert(symbol);
        let mut definition = Definition { symbol, ..Definition::default() };
        loop {
            match words.next() {
                Some("{") => break,
                // A `.pragma` in the header has a semicolon of its own.
                Some(";") if definition.header.last() == Some(&".pragma") => {}
                Some(";") | None => return,
                Some(word) => definition.header.push(word),
            }
        }
        self.read_body(&mut definition, words);
        self.pointed_at.extend(&definition.addresses);
        if is_kernel {
            self.kernels.push(definition);
        } else {
            self.functions.insert(symbol, definition);
        }
    }

    fn read_body(&self, definition: &mut Definition<'a>, words: &mut Words<'a>) {
        let mut depth = 1;
        while depth > 0
            && let Some(word) = words.next()
        {
            match word.split_once('.') {
                None if word == "{" => depth += 1,
                None if word == "}" => depth -= 1,
                None if word == "call" => self.read_call(definition, words),
                Some(("call", _)) => self.read_call(definition, words),
                Some(("bar" | "barrier", _)) => {
                    let needed = barriers_needed_by(word, &rest_of_statement(words));
                    definition.barriers = definition.barriers.max(needed.unwrap_or(0));
                }
                Some(_) => drop(definition.instructions.insert(word)),
                None if word == "%dynamic_smem_size" || self.dynamic_arrays.contains(word) => {
                    definition.uses_dynamic_smem = true;
                }
                None if word.starts_with("%envreg") => definition.reads_driver_registers = true,
                None => definition.addresses.extend(self.declared.get(word)),
            }
        }
    }

    fn read_call(&self, caller: &mut Definition<'a>, words: &mut Words<'a>) {
        match name_after_results(&mut rest_of_statement(words).into_iter()) {
            Some(callee) if self.declared.contains(callee) => drop(caller.callees.insert(callee)),
            _ => caller.calls_through_pointer = true,
        }
    }

    pub(super) fn reachable<'b>(&'b self, kernel: &'b Definition<'a>) -> Reachable<'b> {
        let mut reachable = Reachable { definitions: Vec::new(), is_unbounded: false };
        reachable.visit(self, kernel, &mut Vec::new());
        reachable
    }
}

/// A hash of the code, which its target, its debug sections and its file's path do not change.
pub(crate) fn digest(text: &str) -> u64 {
    let mut hash = xxhash_rust::xxh3::Xxh3::new();
    let mut previous = "";
    for word in words_of(text).take_while(|word| *word != ".section") {
        if word.starts_with('_') {
            hash.update(name::stable(word).as_bytes());
        } else if previous != ".target" {
            hash.update(word.as_bytes());
        }
        previous = word;
    }
    hash.digest()
}

/// Labels and stack frames have their function's number, which another function can change.
fn without_function_number(word: &str) -> &str {
    match word.strip_prefix("$L__BB") {
        Some(label) => label.trim_start_matches(|c: char| c.is_ascii_digit()),
        None if word.starts_with("__local_depot") || word.starts_with("$L__") => {
            word.trim_end_matches(|c: char| c.is_ascii_digit())
        }
        None => word,
    }
}

/// Such a hash for each kernel, by its symbol. For a kernel with a call, all functions count too.
pub(crate) fn kernel_digests(text: &str) -> HashMap<String, u64> {
    let mut words = words_of(text).take_while(|word| *word != ".section");
    let (mut kernels, mut functions) = (HashMap::new(), String::new());
    let (mut kernel, mut code, mut depth) = (None, String::new(), 0);
    while let Some(word) = words.next() {
        depth += i32::from(word == "{") - i32::from(word == "}");
        if word == ".entry" {
            kernel = words.next();
            code.clear();
        } else if word == "}" && depth == 0 {
            match kernel.take() {
                Some(symbol) => drop(kernels.insert(name::stable(symbol), code.clone())),
                None => functions += &code,
            }
            code.clear();
        } else if depth > 0 || kernel.is_some() {
            code += &name::stable(without_function_number(word));
            code.push(' ');
        }
    }
    let digest_of = |code: String| {
        let called = if code.contains(" call") { &*functions } else { "" };
        xxhash_rust::xxh3::xxh3_64((code + called).as_bytes())
    };
    kernels.into_iter().map(|(symbol, code)| (symbol, digest_of(code))).collect()
}

/// The code that a kernel can reach.
pub(super) struct Reachable<'a> {
    definitions: Vec<&'a Definition<'a>>,
    /// Whether it recurses or calls through a pointer, so that its stack has no known size.
    pub is_unbounded: bool,
}

impl<'a> Reachable<'a> {
    fn visit(&mut self, ptx: &'a Ptx<'a>, own: &'a Definition<'a>, callers: &mut Vec<&'a str>) {
        self.is_unbounded |= callers.contains(&own.symbol) || own.calls_through_pointer;
        if self.symbols().any(|symbol| symbol == own.symbol) {
            return;
        }
        self.definitions.push(own);
        callers.push(own.symbol);
        let mut callees: Vec<_> = own.callees.iter().collect();
        if own.calls_through_pointer {
            callees.extend(&ptx.pointed_at);
        }
        for callee in callees.into_iter().filter_map(|name| ptx.functions.get(name)) {
            self.visit(ptx, callee, callers);
        }
        callers.pop();
    }

    pub(super) fn symbols(&self) -> impl Iterator<Item = &str> {
        self.definitions.iter().map(|definition| definition.symbol)
    }

    /// The barriers that this code uses, which an older ptxas does not report.
    pub(super) fn barriers(&self) -> u32 {
        self.definitions.iter().map(|definition| definition.barriers).max().unwrap_or(0)
    }

    pub(super) fn uses_dynamic_smem(&self) -> bool {
        self.definitions.iter().any(|definition| definition.uses_dynamic_smem)
    }

    pub(super) fn has_instruction(&self, start: &str) -> bool {
        let mut all = self.definitions.iter().flat_map(|definition| &definition.instructions);
        all.any(|instruction| instruction.starts_with(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn barriers_are_counted_up_to_the_highest_one_named() {
        for (body, barriers) in [
            ("bar.warp.sync -1; barrier.cluster.wait ; mbarrier.init [a], 9; // bar.sync 3;", 0),
            ("bar.sync \t0;\n bar.red.popc.u32 %r9, 2, %p1;", 3),
            ("{ .reg .pred p; @p bar.arrive 0xa, 64; }", 11),
            ("barrier.sync %r1, 64;", 16),
        ] {
            let text = format!(".entry k() {{ {body}\n}}");
            let ptx = Ptx::parse(&text);
            assert_eq!(ptx.reachable(&ptx.kernels[0]).barriers(), barriers, "{body}");
        }
    }

    #[test]
    fn lines_do_not_matter() {
        let words = ".extern .shared .align 16 .b8 s [ ] ; .func ( .param .b32 r ) f ( ) ; \
            .entry k ( ) .maxntid 16 , 4 , 1 .minnctapersm 2 { call.uni ( r ) , f , ( ) ; } \
            .entry idle ( ) { mov.b64 { %r1 , %r2 } , %rd1 ; ret ; } \
            .func ( .param .b32 r ) f ( ) { mov.u32 %r1 , s ; bar.sync 7 ; call f ; }";
        for gap in [" ", "\n", "\r\n\t", " /* } */ "] {
            let text = words.replace(' ', gap);
            let ptx = Ptx::parse(&text);
            let found = [0, 1].map(|at| {
                let (kernel, code) = (&ptx.kernels[at], ptx.reachable(&ptx.kernels[at]));
                let bounds = kernel.directive(".maxntid");
                (bounds, code.barriers(), code.uses_dynamic_smem(), code.is_unbounded)
            });
            assert_eq!(found, [(Some(64), 8, true, true), (None, 0, false, false)], "{gap:?}");
        }
    }
}
