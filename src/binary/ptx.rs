//! Reads the kernels of a PTX file: their directives, and the code that they can reach.

/// The named barriers that a block has.
const MAX_BARRIERS: u32 = 16;

/// A kernel or a function.
#[derive(Clone, Copy)]
pub(super) struct Definition<'a> {
    /// From after `.entry` or `.func` up to the opening brace.
    header: &'a str,
    body: &'a str,
}

impl<'a> Definition<'a> {
    /// A kernel's mangled name.
    pub(super) fn symbol(self) -> &'a str {
        self.header.split(['(', '\n']).next().unwrap_or_default().trim()
    }

    /// The product of a directive's numbers, as in `.maxntid 16, 16, 1`.
    pub(super) fn directive(self, name: &str) -> Option<u32> {
        let numbers = self.header.lines().find_map(|line| line.trim().strip_prefix(name))?;
        let mut product = 1u32;
        for number in numbers.split(',') {
            product = product.checked_mul(number.trim().parse().ok()?)?;
        }
        Some(product)
    }

    fn is_named(self, name: &str) -> bool {
        self.header.split(|c: char| c.is_whitespace() || c == '(').any(|word| word == name)
    }
}

fn definitions<'a>(ptx: &'a str, keyword: &str) -> Vec<Definition<'a>> {
    let mut definitions = Vec::new();
    for text in ptx.split(keyword).skip(1) {
        let Some((header, rest)) = text.split_once("\n{") else { continue };
        // A declaration ends before any body begins.
        if !header.contains(';') {
            let body = rest.split("\n}\n").next().unwrap_or(rest);
            definitions.push(Definition { header, body });
        }
    }
    definitions
}

pub(super) fn kernels(ptx: &str) -> Vec<Definition<'_>> {
    definitions(ptx, ".entry ")
}

pub(super) fn functions(ptx: &str) -> Vec<Definition<'_>> {
    definitions(ptx, ".func ")
}

/// The code that a kernel can reach.
#[derive(Default)]
pub(super) struct Reachable<'a> {
    bodies: Vec<&'a str>,
    /// Whether it recurses or calls through a pointer, so that its stack has no known size.
    pub is_unbounded: bool,
}

pub(super) fn reachable<'a>(kernel: Definition<'a>, functions: &[Definition<'a>]) -> Reachable<'a> {
    let mut reachable = Reachable::default();
    reachable.visit(kernel.body, functions, &mut Vec::new());
    reachable
}

impl<'a> Reachable<'a> {
    fn visit(&mut self, body: &'a str, functions: &[Definition<'a>], callers: &mut Vec<&'a str>) {
        let is_among = |bodies: &[&str]| bodies.iter().any(|other| std::ptr::eq(*other, body));
        if is_among(callers) || body.contains(".callprototype") {
            self.is_unbounded = true;
        }
        if is_among(&self.bodies) {
            return;
        }
        self.bodies.push(body);
        callers.push(body);
        // A call has its function's name on a line of its own.
        for name in body.lines().filter_map(|line| line.trim_end().strip_suffix(',')) {
            if let Some(callee) = functions.iter().find(|function| function.is_named(name.trim())) {
                self.visit(callee.body, functions, callers);
            }
        }
        callers.pop();
    }

    /// The barriers that this code uses, which an older ptxas does not report.
    pub(super) fn barriers(&self) -> u32 {
        self.bodies.iter().map(|body| barriers(body)).max().unwrap_or(0)
    }
}

fn barriers(body: &str) -> u32 {
    body.lines().filter_map(barriers_needed_by).max().unwrap_or(0)
}

/// One more than the number of the barrier that this line names, if it names one.
fn barriers_needed_by(line: &str) -> Option<u32> {
    let (instruction, operands) = line.trim().split_once(char::is_whitespace)?;
    let has = |modifier| instruction.split('.').skip(1).any(|part| part == modifier);
    let is_barrier = matches!(instruction.split('.').next(), Some("bar" | "barrier"));
    if !is_barrier || has("warp") || has("cluster") {
        return None;
    }
    // A reduction's first operand is its result.
    let position = if has("red") { 1 } else { 0 };
    let operand = operands.split([',', ';']).nth(position)?;
    match operand.trim().parse::<u32>() {
        Ok(number) => Some(number.saturating_add(1).min(MAX_BARRIERS)),
        // A register may name any of them.
        Err(_) => Some(MAX_BARRIERS),
    }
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
}
