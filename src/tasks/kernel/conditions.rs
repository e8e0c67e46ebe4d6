//! `--where`, for the points of `kernel` and of `run`.

use super::names;
use crate::{
    Device, Error,
    base::{error::Result, text},
    probe::{
        expression::{Expression, Lookup},
        points,
    },
};
use serde_json::{Map, Value};

/// Gives a parameter's value, if the point has one of that name.
pub(crate) type ParamLookup<'a> = &'a dyn Fn(&str) -> Option<Value>;

pub(crate) struct Conditions(Vec<Expression>);

/// Says at which point an expression failed.
pub(crate) fn at_point(error: Error, params: &Map<String, Value>) -> Error {
    if params.is_empty() {
        return error;
    }
    let pairs = params.iter().map(|(name, value)| format!("{name}={value}"));
    error.about(&format!("at {}", text::excerpt(&text::join(pairs, " "))))
}

impl Conditions {
    pub(crate) fn parse(texts: &[String]) -> Result<Self> {
        texts.iter().map(|text| Expression::parse("--where", text)).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn check_names(&self, known: &[&str]) -> Result<()> {
        self.0.iter().try_for_each(|condition| condition.check_names(known))
    }

    /// How many points a probe may have before any is left out.
    pub(crate) fn most_points(&self) -> usize {
        if self.0.is_empty() { points::LIMIT } else { points::UNCHOSEN_LIMIT }
    }

    /// Whether all of them hold; `None` if that depends on an unknown value.
    pub(crate) fn hold(&self, lookup: Lookup<'_>) -> Result<Option<bool>> {
        let mut verdict = Some(true);
        for condition in &self.0 {
            match condition.holds(lookup)? {
                Some(true) => {}
                Some(false) => return Ok(Some(false)),
                None => verdict = None,
            }
        }
        Ok(verdict)
    }

    /// Whether a point can still meet them, while its kernel's figures are unknown.
    pub(crate) fn may_hold(&self, param: ParamLookup<'_>, device: Option<&Device>) -> Result<bool> {
        let lookup = |name: &str| match param(name) {
            Some(value) => value,
            None if names::is_figure(name) => Value::Null,
            None => names::of_device(device, name),
        };
        let is_figure = |name: &str| names::is_figure(name) && param(name).is_none();
        for condition in &self.0 {
            match condition.holds(&lookup) {
                Ok(Some(false)) => return Ok(false),
                // A figure may yet keep the faulty part from being evaluated.
                Err(error) if !condition.names().any(is_figure) => return Err(error),
                _ => {}
            }
        }
        Ok(true)
    }
}
