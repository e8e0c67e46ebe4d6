//! Writes an expression as C++, for a program that learns some of its names only when it runs.
//!
//! The code uses `math`, of `probes/dispatch.cu`, which notes what C would leave undefined.

use super::{
    Expression, Lookup,
    evaluate::{self, Scalar},
    parse::{COMPARISONS, Node},
};
use crate::base::text;

/// C++ of the type `double` or `long long`.
struct Code {
    text: String,
    is_real: bool,
}

pub(crate) struct Writer<'a> {
    /// Has a value for each name, the variables too.
    pub lookup: Lookup<'a>,
    /// The code for a name that is a variable.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    /// Whether a division that leaves nothing over at `lookup` must do so everywhere. A grid of
    /// `n / 64` blocks covers no other `n`.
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

    fn value(&self, node: &Node) -> Option<Scalar> {
        evaluate::value(node, self.lookup).ok()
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
            Node::Chain(first, steps) if self.varies(node) => {
                let (mut code, mut value) = (self.write(first), self.value(first));
                for (operator, next) in steps {
                    let operands = value.zip(self.value(next));
                    let is_exact = match (operator.name, &operands) {
                        ("/", Some((Scalar::Int(a), Scalar::Int(b)))) => {
                            a.checked_rem(*b) == Some(0)
                        }
                        (">>", Some((Scalar::Int(a), Scalar::Int(b)))) => {
                            i64::from(a.trailing_zeros()) >= *b
                        }
                        _ => false,
                    };
                    code = binary(
                        operator.name,
                        &code,
                        &self.write(next),
                        is_exact && self.keeps_exact,
                    );
                    value = operands.and_then(|(a, b)| evaluate::binary(*operator, a, b).ok());
                }
                code
            }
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
