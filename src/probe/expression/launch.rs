//! The forms that a launch's options take besides plain expressions.

use super::{Expression, Lookup, Node, Scalar};
use crate::{
    Code, Error,
    base::{error::Result, text},
};
use serde_json::Value;

/// CUDA's limit for a block's third dimension. The others are bound only by the block's size.
const MOST_IN_Z: u32 = 64;

impl Expression {
    /// A number or size by itself is decimal even with a leading 0, and may have a space: `48 KiB`.
    pub(crate) fn parse_amount(option: &'static str, text: &str) -> Result<Self> {
        let Some(amount) = text::parse_size(text).filter(|amount| *amount < 1e15) else {
            return Self::parse(option, text);
        };
        let root = Node::Literal(Scalar::Real(amount));
        Ok(Self { option, text: text.to_owned(), root, names: Vec::new() })
    }

    /// Like [`count`](Self::count), for a value that a launch cannot do without.
    pub(crate) fn known_count(&self, lookup: Lookup<'_>) -> Result<u32> {
        if let Some(count) = self.count(lookup, u32::MAX.into())? {
            return Ok(count as u32);
        }
        Err(self.unknown(lookup))
    }

    /// A number or a string, which must be known.
    pub(crate) fn known_value(&self, lookup: Lookup<'_>) -> Result<Value> {
        match self.value(lookup)? {
            Scalar::Int(whole) => Ok(whole.into()),
            Scalar::Real(real) => Ok(real.into()),
            Scalar::Text(text) => Ok(text.into()),
            Scalar::Unknown => Err(self.unknown(lookup)),
        }
    }

    fn unknown(&self, lookup: Lookup<'_>) -> Error {
        let name = self.names().find(|name| lookup(name).is_null()).unwrap_or_default();
        let message = format!(
            "{} {:?} needs {name}, which is unknown",
            self.option,
            text::excerpt(&self.text)
        );
        Error::new(Code::BadParam, message)
            .with_fix("give a number; for a field of the GPU, name one model with --gpu")
    }
}

/// `256`, `32x8`, or up to three expressions.
pub(crate) fn parse_dimensions(option: &'static str, text: &str) -> Result<Vec<Expression>> {
    let is_number = |part: &str| part.trim().parse::<u32>().is_ok_and(|number| number > 0);
    let dimensions = match text.split('x').all(is_number) {
        true => text.split('x').map(|part| Expression::parse_amount(option, part)).collect(),
        false => Expression::parse_list(option, text),
    }?;
    if dimensions.len() > 3 {
        return Err(Error::new(Code::BadParam, format!("{option} has more than three dimensions"))
            .with_fix("write it like 256, 32x8 or BX,BY"));
    }
    Ok(dimensions)
}

/// The size of a block, in up to three dimensions.
pub(crate) struct BlockExpression(Vec<Expression>);

impl BlockExpression {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        parse_dimensions("--block", text).map(Self)
    }

    pub(crate) fn check_names(&self, known: &[&str]) -> Result<()> {
        self.0.iter().try_for_each(|dimension| dimension.check_names(known))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(Expression::names)
    }

    pub(crate) fn threads(&self, lookup: Lookup<'_>) -> Result<u32> {
        let sizes: Vec<_> =
            self.0.iter().map(|size| size.known_count(lookup)).collect::<Result<_>>()?;
        if let [_, _, z] = sizes[..]
            && z > MOST_IN_Z
        {
            return Err(Error::new(Code::BadParam, format!("--block has {z} threads in z"))
                .with_fix(format!("CUDA allows at most {MOST_IN_Z} there")));
        }
        Ok(sizes.into_iter().fold(1, u32::saturating_mul))
    }
}
