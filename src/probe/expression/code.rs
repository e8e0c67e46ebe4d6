//! Writes an expression as C++, for a program that learns some of its names only when it runs.
//!
//! The code uses `math`, of `probes/dispatch.cu`, which notes what C would leave undefined.

use super::{
    Expression, Lookup,
    evaluate::{self, Scalar},
    parse::{COMPARISONS, Node, Operator},
};
use crate::base::text;

/// C++ of the type `double` or `long long`.
struct Code {
    text: String,
    is_real: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    /// Has the value of each name that is no variable.
    pub lookup: Lookup<'a>,
    /// The code for a name that is a variable.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    /// Whether a division that rounds down must leave nothing over, as in a grid of `n / 64` blocks.
    pub keeps_exact: bool,
}

fn whole(text: String) -> Code {
    Code { text, is_real: false }
}

fn constant(value: Option<Scalar>) -> Code {
    match value {
        Some(Scalar::Int(number)) if number > i64::MIN => whole(format!("{number}LL")),
        Some(Scalar::Real(real)) => Code { text: format!("{real:?}"), is_real: true },
        _ => whole("math.fail()".into()),
    }
}

fn binary(operator: &str, left: &Code, right: &Code, is_exact: bool) -> Code {
    let (a, b, is_real) = (&left.text, &right.text, left.is_real || right.is_real);
    if COMPARISONS.contains(&operator) || ["&&", "||"].contains(&operator) {
        return whole(format!("(long long)({a} {operator} {b})"));
    }
    let function = match (operator, is_real) {
        ("+" | "-" | "*", true) | ("&" | "|" | "^", false) => {
            return Code { text: format!("({a} {operator} {b})"), is_real };
        }
        ("/", true) => "math.ratio",
        ("min", true) => "fmin",
        ("max", true) => "fmax",
        ("ceil_div", true) => return Code { text: format!("ceil(math.ratio({a}, {b}))"), is_real },
        (_, true) => return constant(None),
        ("+", _) => "math.add",
        ("-", _) => "math.subtract",
        ("*", _) => "math.multiply",
        ("/", _) if is_exact => "math.divide_exactly",
        ("/", _) => "math.divide",
        ("%", _) => "math.remainder",
        ("<<", _) => return whole(format!("math.multiply({a}, math.power_of_two({b}))")),
        (">>", _) if is_exact => {
            return whole(format!("math.divide_exactly({a}, math.power_of_two({b}))"));
        }
        (">>", _) => "math.shift_right",
        (name, _) => return whole(format!("math.{name}({a}, {b})")),
    };
    Code { text: format!("{function}({a}, {b})"), is_real }
}

impl Writer<'_> {
    fn varies(&self, node: &Node) -> bool {
        match node {
            Node::Literal(_) => false,
            Node::Name(name, _) => (self.variable)(name).is_some(),
            Node::Unary(_, operand) => self.varies(operand),
            Node::Chain(first, steps) => {
                self.varies(first) || steps.iter().any(|(_, next)| self.varies(next))
            }
            Node::Choice(_, parts) => parts.iter().any(|part| self.varies(part)),
        }
    }

    /// With each variable at 0.
    fn value(&self, node: &Node) -> Option<Scalar> {
        let lookup =
            |name: &str| (self.variable)(name).map_or_else(|| (self.lookup)(name), |_| 0.into());
        evaluate::value(node, &lookup).ok()
    }

    fn write_chain(&self, first: &Node, steps: &[(Operator, Node)]) -> Code {
        // `n / 64 + 1` covers any `n`, and so does `(n + 63) / 64`.
        let adds_one = |(operator, next): &(Operator, Node)| {
            operator.name == "+" && [first, next].iter().any(|it| self.is_positive(it))
        };
        let inner = Self { keeps_exact: self.keeps_exact && !steps.iter().any(adds_one), ..*self };
        let (mut code, mut offset) = (inner.write(first), self.value(first));
        for (operator, next) in steps {
            let operands = offset.zip(self.value(next));
            let rounds_up = match (operator.name, &operands) {
                (">>", Some((Scalar::Int(added), Scalar::Int(bits @ 0..63)))) => {
                    *added >= (1 << bits) - 1
                }
                (_, Some((Scalar::Int(added), Scalar::Int(divisor @ 1..)))) => {
                    *added >= divisor - 1
                }
                _ => false,
            };
            code = binary(operator.name, &code, &inner.write(next), self.keeps_exact && !rounds_up);
            offset = operands.and_then(|(a, b)| evaluate::binary(*operator, a, b).ok());
        }
        code
    }

    fn is_positive(&self, node: &Node) -> bool {
        !self.varies(node) && matches!(self.value(node), Some(Scalar::Int(1..)))
    }

    fn write(&self, node: &Node) -> Code {
        match node {
            Node::Name(name, _) if self.varies(node) => {
                whole((self.variable)(name).unwrap_or_default())
            }
            Node::Unary(operator, operand) if self.varies(node) => {
                let (sign, left) = match operator.name {
                    "!" => ("==", 0),
                    "~" => ("^", -1),
                    sign => (sign, 0),
                };
                binary(sign, &constant(Some(Scalar::Int(left))), &self.write(operand), false)
            }
            Node::Choice(_, parts) if self.varies(node) => {
                let [condition, yes, no] = parts.each_ref().map(|part| self.write(part));
                let text = format!("({} ? {} : {})", condition.text, yes.text, no.text);
                Code { text, is_real: yes.is_real || no.is_real }
            }
            Node::Chain(first, steps) if self.varies(node) => self.write_chain(first, steps),
            _ => constant(self.value(node)),
        }
    }

    /// `None` if it names no variable.
    pub(crate) fn code(&self, expression: &Expression) -> Option<String> {
        self.varies(&expression.root).then(|| self.write(&expression.root).text)
    }

    /// The same for a list of them, if any names a variable.
    pub(crate) fn list(&self, expressions: &[Expression]) -> Option<String> {
        let count = |it: &Expression| format!("math.count({})", self.write(&it.root).text);
        let varies = expressions.iter().any(|expression| self.varies(&expression.root));
        let ones = std::iter::repeat("1".to_owned());
        varies.then(|| text::join(expressions.iter().map(count).chain(ones).take(3), ", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_division_that_rounds_down_must_be_exact() {
        let variable = |name: &str| (name == "n").then(|| "n".to_owned());
        let writer = Writer { lookup: &|_| 64.into(), variable: &variable, keeps_exact: true };
        let is_exact = |text| {
            writer.code(&Expression::parse("grid", text).unwrap()).unwrap().contains("exactly")
        };
        for text in
            ["n / B", "max(1, n / B)", "n >> 6", "ceil_div(n / 4, B)", "(n + 1) / B", "B / n"]
        {
            assert!(is_exact(text), "{text}");
        }
        for text in [
            "(n + B - 1) / B",
            "(n - 1) / B + 1",
            "1 + n / B",
            "(n + 63) >> 6",
            "ceil_div(n, B / 3)",
        ] {
            assert!(!is_exact(text), "{text}");
        }
    }
}
