//! Values that depend on the point and the size.

use super::at_place;
use crate::{
    Code, Device, Error,
    base::{error::Result, text},
    kernel::names,
    probe::expression::{Expression, launch::parse_dimensions},
};
use serde_json::{Map, Value};
use std::{fmt, sync::Arc};

type Function = dyn Fn(&Map<String, Value>) -> Result<Value> + Send + Sync;

/// A value that depends on the point and the size: C expressions such as `"ceil_div(n, BX), 2"`,
/// or a function.
#[derive(Clone)]
pub struct Formula {
    kind: Kind,
    /// Its line in a spec file.
    pub(super) place: Option<String>,
}

#[derive(Clone)]
enum Kind {
    Text(String),
    /// With the names that it uses, if those are known.
    Function(Arc<Function>, Option<Vec<String>>),
}

impl Formula {
    /// `function` gets the parameters and the size by name. It gives a number, a `bool`, or a list
    /// of numbers for several dimensions.
    pub fn function(
        function: impl Fn(&Map<String, Value>) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        Self { kind: Kind::Function(Arc::new(function), None), place: None }
    }

    /// Says that a function depends only on these names. A condition is then asked less often, and
    /// a winner can serve other sizes if its functions name none.
    #[must_use]
    pub fn of_names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        if let Kind::Function(_, own) = &mut self.kind {
            *own = Some(names.into_iter().map(Into::into).collect());
        }
        self
    }

    /// Whether it is a function that may depend on `name`.
    pub(crate) fn may_pass(&self, name: &str) -> bool {
        matches!(&self.kind, Kind::Function(_, names)
            if names.as_ref().is_none_or(|names| names.iter().any(|own| own == name)))
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) => Some(text),
            Kind::Function(..) => None,
        }
    }
}

impl From<String> for Formula {
    fn from(text: String) -> Self {
        Self { kind: Kind::Text(text), place: None }
    }
}

impl From<&str> for Formula {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text().unwrap_or("a function"))
    }
}

/// The values of a formula's names.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    /// The size and, if there is a point, its parameters.
    pub params: &'a Map<String, Value>,
    pub device: Option<&'a Device>,
}

/// A formula that has been parsed, and whose names are known.
pub(crate) struct Rule<'a> {
    /// The key that it is the value of.
    key: &'static str,
    pub formula: &'a Formula,
    expressions: Vec<Expression>,
}

impl<'a> Rule<'a> {
    /// `known` are the names that it may use, besides the fields of the GPU.
    pub(crate) fn new(key: &'static str, formula: &'a Formula, known: &[&str]) -> Result<Self> {
        let parse = |text: &str| {
            let expressions = match key {
                "dynamic_smem" => vec![Expression::parse_amount(key, text)?],
                "grid" | "block" | "cluster" => parse_dimensions(key, text)?,
                _ => vec![Expression::parse(key, text)?],
            };
            let known = [known, Device::FACTS].concat();
            expressions.iter().try_for_each(|expression| expression.check_names(&known))?;
            Ok(expressions)
        };
        let expressions = formula.text().map_or(Ok(Vec::new()), parse);
        Ok(Self {
            key,
            formula,
            expressions: expressions.map_err(|it| at_place(&formula.place, it))?,
        })
    }

    pub(crate) fn optional(
        key: &'static str,
        formula: &'a Option<Formula>,
        known: &[&str],
    ) -> Result<Option<Self>> {
        formula.as_ref().map(|formula| Self::new(key, formula, known)).transpose()
    }

    /// Whether its value may depend on `name`.
    pub(crate) fn may_use(&self, name: &str) -> bool {
        self.formula.may_pass(name)
            || self.expressions.iter().flat_map(Expression::names).any(|used| used == name)
    }

    /// Words that change with its meaning in `scope`. A function has no text, so it is asked.
    pub(crate) fn describe(&self, scope: Scope<'_>) -> String {
        match self.formula.text() {
            Some(text) => format!("{} = {text};", self.key),
            None => format!("{} = {:?} at {:?};", self.key, self.values(scope).ok(), scope.params),
        }
    }

    fn error(&self, value: impl fmt::Display, fix: &str) -> Error {
        let message = format!("{} is {}", self.key, text::excerpt(&value.to_string()));
        at_place(&self.formula.place, Error::new(Code::BadParam, message).with_fix(fix))
    }

    fn values(&self, scope: Scope<'_>) -> Result<Vec<Value>> {
        if let Kind::Function(function, _) = &self.formula.kind {
            return Ok(match function(scope.params)? {
                Value::Array(values) => values,
                value => vec![value],
            });
        }
        let lookup = |name: &str| match scope.params.get(name) {
            Some(value) => value.clone(),
            None => names::of_device(scope.device, name),
        };
        let values: Result<_> = self.expressions.iter().map(|it| it.known_value(&lookup)).collect();
        values.map_err(|error| at_place(&self.formula.place, error))
    }

    /// A number or a `bool`.
    pub(crate) fn value(&self, scope: Scope<'_>) -> Result<Value> {
        match &self.values(scope)?[..] {
            [value @ (Value::Number(_) | Value::Bool(_))] => Ok(value.clone()),
            other => Err(self.error(text::join(other, ", "), "it must be one number")),
        }
    }

    fn as_count(&self, value: &Value) -> Result<u64> {
        let whole_real = value.as_f64().filter(|real| real.fract() == 0.0 && *real >= 0.0);
        let count = value.as_u64().or(whole_real.map(|real| real as u64));
        count.ok_or_else(|| self.error(value, "it must be a whole number, and not negative"))
    }

    pub(crate) fn count(&self, scope: Scope<'_>) -> Result<u64> {
        self.as_count(&self.value(scope)?)
    }

    /// Those that it does not give are 1.
    pub(crate) fn dimensions(&self, scope: Scope<'_>) -> Result<[u64; 3]> {
        let (values, mut sizes) = (self.values(scope)?, [1; 3]);
        if !(1..=3).contains(&values.len()) {
            return Err(self.error(Value::from(values), "give one, two or three dimensions"));
        }
        for (size, value) in sizes.iter_mut().zip(&values) {
            *size = self.as_count(value)?;
        }
        Ok(sizes)
    }
}
