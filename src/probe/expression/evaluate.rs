//! Works out an expression as C would. What C leaves undefined is an error.
//!
//! An unknown operand makes the result unknown, unless the other side of `&&` or `||` settles it.

use super::{
    Fault, Lookup,
    parse::{Node, Operator},
};
use serde_json::Value;
use std::{cmp::Ordering, fmt};

const OVERFLOW: &str = "this overflows 64 bits";
const BY_ZERO: &str = "this divides by zero";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scalar {
    Int(i64),
    Real(f64),
    Text(String),
    Unknown,
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(whole) => write!(f, "{whole}"),
            Self::Real(real) => write!(f, "{real}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}

impl Scalar {
    fn of_truth(truth: Option<bool>) -> Self {
        truth.map_or(Self::Unknown, |truth| Self::Int(truth.into()))
    }

    pub(super) fn truth(&self, at: usize) -> Result<Option<bool>, Fault> {
        match self {
            Self::Int(whole) => Ok(Some(*whole != 0)),
            Self::Real(real) => Ok(Some(*real != 0.0)),
            Self::Text(_) => Err(Fault::new(at, format!("the string {self} is no condition"))),
            Self::Unknown => Ok(None),
        }
    }
}

fn named(name: &str, at: usize, lookup: Lookup<'_>) -> Result<Scalar, Fault> {
    Ok(match lookup(name) {
        Value::Bool(truth) => Scalar::Int(truth.into()),
        Value::String(text) => Scalar::Text(text),
        Value::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(whole), _) => Scalar::Int(whole),
            (None, Some(real)) if number.is_f64() => Scalar::Real(real),
            _ => return Err(Fault::new(at, OVERFLOW)),
        },
        _ => Scalar::Unknown,
    })
}

fn compare(operator: &str, order: Ordering) -> Option<bool> {
    Some(match operator {
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => return None,
    })
}

fn ceil_div(left: i64, right: i64) -> Option<i64> {
    let was_rounded_down = left.checked_rem(right)? != 0 && (left < 0) == (right < 0);
    Some(left / right + i64::from(was_rounded_down))
}

fn on_integers(operator: &str, left: i64, right: i64) -> Result<Scalar, &'static str> {
    let result = match operator {
        "/" | "%" | "ceil_div" if right == 0 => return Err(BY_ZERO),
        "<<" | ">>" if !(0..64).contains(&right) => return Err("a shift is by 0 to 63 bits"),
        "<<" if left < 0 => return Err("a negative number cannot be shifted left"),
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "/" => left.checked_div(right),
        "%" => left.checked_rem(right),
        "<<" => i64::try_from(i128::from(left) << right).ok(),
        ">>" => Some(left >> right),
        "&" => Some(left & right),
        "|" => Some(left | right),
        "^" => Some(left ^ right),
        "min" => Some(left.min(right)),
        "max" => Some(left.max(right)),
        "ceil_div" => ceil_div(left, right),
        _ => compare(operator, left.cmp(&right)).map(i64::from),
    };
    result.map(Scalar::Int).ok_or(OVERFLOW)
}

fn on_reals(operator: &str, left: f64, right: f64) -> Result<Scalar, &'static str> {
    if let Some(truth) = left.partial_cmp(&right).and_then(|order| compare(operator, order)) {
        return Ok(Scalar::Int(truth.into()));
    }
    let result = match operator {
        "/" | "ceil_div" if right == 0.0 => return Err(BY_ZERO),
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "min" => left.min(right),
        "max" => left.max(right),
        "ceil_div" => (left / right).ceil(),
        _ => return Err("this operator takes whole numbers"),
    };
    if result.is_finite() { Ok(Scalar::Real(result)) } else { Err(OVERFLOW) }
}

pub(super) fn binary(operator: Operator, left: Scalar, right: Scalar) -> Result<Scalar, Fault> {
    use Scalar::{Int, Real, Text, Unknown};
    let name = operator.name;
    let result = match (left, right) {
        (Unknown, _) | (_, Unknown) => Ok(Unknown),
        (Text(left), Text(right)) if name == "==" || name == "!=" => {
            Ok(Scalar::of_truth(compare(name, left.cmp(&right))))
        }
        (Text(_), _) | (_, Text(_)) => Err("a string only compares with a string, by == or !="),
        (Int(left), Int(right)) => on_integers(name, left, right),
        (Int(left), Real(right)) => on_reals(name, left as f64, right),
        (Real(left), Int(right)) => on_reals(name, left, right as f64),
        (Real(left), Real(right)) => on_reals(name, left, right),
    };
    result.map_err(|message| Fault::new(operator.at, message))
}

fn unary(operator: Operator, operand: Scalar) -> Result<Scalar, Fault> {
    match operator.name {
        "!" => Ok(Scalar::of_truth(operand.truth(operator.at)?.map(|truth| !truth))),
        "~" => binary(Operator { name: "^", ..operator }, Scalar::Int(-1), operand),
        _ => binary(operator, Scalar::Int(0), operand),
    }
}

/// `&&` and `||`, which leave `right` alone if `left` settles the result.
fn logical(
    operator: Operator,
    left: Scalar,
    right: &Node,
    lookup: Lookup<'_>,
) -> Result<Scalar, Fault> {
    let settling = Some(operator.name == "||");
    let left = left.truth(operator.at)?;
    if left == settling {
        return Ok(Scalar::of_truth(left));
    }
    let right = value(right, lookup)?.truth(operator.at)?;
    Ok(Scalar::of_truth(if left.is_some() || right == settling { right } else { None }))
}

/// Whether C would give it the type `double`. Nothing is evaluated.
fn is_real(node: &Node, lookup: Lookup<'_>) -> bool {
    match node {
        Node::Literal(value) => matches!(value, Scalar::Real(_)),
        Node::Name(name, _) => lookup(name).is_f64(),
        Node::Unary(operator, operand) => operator.name != "!" && is_real(operand, lookup),
        Node::Choice(_, parts) => is_real(&parts[1], lookup) || is_real(&parts[2], lookup),
        // A chain's operators have one precedence, so the first stands for all.
        Node::Chain(first, steps) => {
            ["+", "-", "*", "/", "min", "max", "ceil_div"].contains(&steps[0].0.name)
                && (is_real(first, lookup) || steps.iter().any(|(_, next)| is_real(next, lookup)))
        }
    }
}

pub(super) fn value(node: &Node, lookup: Lookup<'_>) -> Result<Scalar, Fault> {
    match node {
        Node::Literal(value) => Ok(value.clone()),
        Node::Name(name, at) => named(name, *at, lookup),
        Node::Unary(operator, operand) => unary(*operator, value(operand, lookup)?),
        Node::Chain(first, steps) => {
            let mut result = value(first, lookup)?;
            for (operator, next) in steps {
                result = match operator.name {
                    "&&" | "||" => logical(*operator, result, next, lookup)?,
                    _ => binary(*operator, result, value(next, lookup)?)?,
                };
            }
            Ok(result)
        }
        Node::Choice(operator, parts) => {
            let [condition, yes, no] = &**parts;
            let Some(holds) = value(condition, lookup)?.truth(operator.at)? else {
                return Ok(Scalar::Unknown);
            };
            match value(if holds { yes } else { no }, lookup)? {
                Scalar::Int(whole) if is_real(node, lookup) => Ok(Scalar::Real(whole as f64)),
                chosen => Ok(chosen),
            }
        }
    }
}
