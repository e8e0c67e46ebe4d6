//! C's expressions on 64-bit integers, reals and strings, as `--block` and `--where` take them.

pub(crate) mod code;
pub(crate) mod constraints;
mod evaluate;
pub(crate) mod launch;
mod parse;
#[cfg(test)]
mod tests;
mod tokens;

use crate::{
    Code, Error,
    base::{error::Result, text},
};
use evaluate::Scalar;
use parse::Node;
use serde_json::Value;

const MOST_BYTES: usize = 4 << 10;

/// Gives the value of a name: a number, a `bool`, a string, or null if it is unknown.
pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Value;

/// What is wrong, and at which byte of the text.
struct Fault {
    at: usize,
    message: String,
}

impl Fault {
    fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }
}

pub(crate) struct Expression {
    /// The option that gave it, for messages.
    option: &'static str,
    pub text: String,
    root: Node,
    /// Each name that it uses, with its place.
    names: Vec<(String, usize)>,
}

fn placed(option: &str, text: &str, fault: Fault) -> Error {
    let column = text[..fault.at].chars().count() + 1;
    let message = format!("{option} {:?}, column {column}: {}", text::excerpt(text), fault.message);
    Error::new(Code::BadParam, message)
        .with_fix("write a C expression, such as `ceil_div(4096, BM) * 2` or `registers <= 64`")
}

fn too_large(option: &str, what: &str) -> Error {
    Error::new(Code::LimitExceeded, format!("the expression of {option} {what}"))
        .with_fix("write a simpler one")
}

impl Expression {
    pub(crate) fn parse(option: &'static str, text: &str) -> Result<Self> {
        let mut list = Self::parse_list(option, text)?;
        if list.len() > 1 {
            let at = text.rfind(',').unwrap_or(0);
            return Err(placed(option, text, Fault::new(at, "it takes one value, not a list")));
        }
        Ok(list.remove(0))
    }

    /// One expression, or several that are separated by commas.
    pub(crate) fn parse_list(option: &'static str, text: &str) -> Result<Vec<Self>> {
        if text.len() > MOST_BYTES {
            return Err(too_large(option, "is longer than 4 KiB"));
        }
        let tokens = tokens::split(text).map_err(|fault| placed(option, text, fault))?;
        let mut parser = parse::Parser::new(tokens);
        let roots = parser.list().map_err(|fault| match parser.is_too_deep() {
            true => too_large(option, "has more than 64 levels"),
            false => placed(option, text, fault),
        })?;
        let expression = |(root, names)| Self { option, text: text.to_owned(), root, names };
        Ok(roots.into_iter().map(expression).collect())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(|(name, _)| name.as_str())
    }

    /// Fails for a name that is not among `known`, even in a branch that would never be taken.
    pub(crate) fn check_names(&self, known: &[&str]) -> Result<()> {
        let Some((name, at)) = self.names.iter().find(|(name, _)| !known.contains(&&**name)) else {
            return Ok(());
        };
        let fault = Fault::new(*at, format!("{} knows no name {name}", self.option));
        let otherwise = "a name is a parameter, a field of the GPU, or a figure of the kernel \
            that does not depend on this option";
        Err(self.error(fault).with_fix(text::suggest(name, known.iter().copied(), otherwise)))
    }

    fn error(&self, fault: Fault) -> Error {
        placed(self.option, &self.text, fault)
    }

    fn value(&self, lookup: Lookup<'_>) -> Result<Scalar> {
        evaluate::value(&self.root, lookup).map_err(|fault| self.error(fault))
    }

    /// Whether the condition holds; `None` if that depends on an unknown value.
    pub(crate) fn holds(&self, lookup: Lookup<'_>) -> Result<Option<bool>> {
        self.value(lookup)?.truth(0).map_err(|fault| self.error(fault))
    }

    /// The value as a count, from 0 to `most`; `None` if it is unknown.
    pub(crate) fn count(&self, lookup: Lookup<'_>, most: u64) -> Result<Option<u64>> {
        let value = self.value(lookup)?;
        let whole = match value {
            Scalar::Unknown => return Ok(None),
            Scalar::Int(whole) => Some(whole),
            Scalar::Real(real) if real.fract() == 0.0 => Some(real as i64),
            Scalar::Real(_) | Scalar::Text(_) => None,
        };
        match whole.map(u64::try_from) {
            Some(Ok(count)) if count <= most => Ok(Some(count)),
            _ => {
                let message = format!("{} {:?} is {value}", self.option, text::excerpt(&self.text));
                Err(Error::new(Code::BadParam, message)
                    .with_fix(format!("it must be a whole number from 0 to {most}")))
            }
        }
    }
}
