//! The combinations of a probe's parameters.

use super::param::{Binding, check_name};
use crate::{
    Code, Declaration, Error, Param, ParamType,
    base::{error::Result, text},
};
use serde_json::{Map, Value};
use std::collections::{HashMap, HashSet};

pub(crate) const LIMIT: usize = 100_000;
/// The most points before `--where` has left some out.
pub(crate) const UNCHOSEN_LIMIT: usize = 100_000_000;

/// One value for each parameter.
pub(crate) type Point = Vec<Binding>;

pub(crate) fn as_map(point: &Point) -> Map<String, Value> {
    let mut map = Map::new();
    for one in point {
        map.insert(one.name.clone(), one.value.clone());
    }
    map
}

/// Says at which point an expression failed.
pub(crate) fn at_point(error: Error, params: &Map<String, Value>) -> Error {
    if params.is_empty() {
        return error;
    }
    let pairs = params.iter().map(|(name, value)| format!("{name}={value}"));
    error.about(&format!("at {}", text::excerpt(&text::join(pairs, " "))))
}

/// Each parameter's values. Points are made on demand, since there may be many.
#[derive(Default)]
pub(crate) struct Points(Vec<Vec<Binding>>);

fn bad(message: String, fix: impl Into<String>) -> Error {
    Error::new(Code::BadParam, message).with_fix(fix)
}

impl Points {
    pub(crate) fn new(
        declared: &[Declaration],
        given: &[(String, Vec<Param>)],
        most: usize,
    ) -> Result<Self> {
        let count = given.iter().fold(1usize, |count, (_, all)| count.saturating_mul(all.len()));
        if count > most {
            return Err(too_many(most));
        }
        // A longer sweep has been cut short.
        if given.iter().any(|(_, values)| values.len() > LIMIT) {
            return Err(too_many(LIMIT));
        }
        let kinds: HashMap<_, _> = declared.iter().map(|one| (&one.name, one.kind)).collect();
        let mut given_names = HashSet::new();
        let mut axes: Vec<Vec<Binding>> = Vec::new();
        for (name, values) in given {
            check_name(name)?;
            let kind = kinds.get(name).copied();
            if kind.is_none() && !declared.is_empty() {
                let names = || declared.iter().map(|one| one.name.as_str());
                let fix =
                    text::suggest(name, names(), &format!("it has {}", text::join(names(), ", ")));
                return Err(bad(format!("the probe declares no parameter {name}"), fix));
            }
            if !given_names.insert(name) {
                return Err(bad(format!("{name} is given twice"), "give it once"));
            }
            if values.is_empty() {
                return Err(bad(format!("the sweep of {name} is empty"), "list its values"));
            }
            let bound = values.iter().map(|value| Binding::new(name, kind, value));
            axes.push(bound.collect::<Result<_>>()?);
        }
        for Declaration { name, kind, default } in declared {
            if !given_names.contains(name) {
                let value = default.clone().ok_or_else(|| {
                    bad(
                        format!("the probe needs {name}, of type {kind}"),
                        format!("--set {name}=…"),
                    )
                })?;
                axes.push(vec![Binding { name: name.clone(), kind: *kind, value }]);
            }
        }
        Ok(Self(axes))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|axis| axis[0].name.as_str())
    }

    /// The parameters that have several values.
    pub(crate) fn swept_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|axis| axis.len() > 1).map(|axis| axis[0].name.as_str())
    }

    pub(crate) fn only(point: &Point) -> Self {
        Self(point.iter().map(|binding| vec![binding.clone()]).collect())
    }

    pub(crate) fn axes(&self) -> &[Vec<Binding>] {
        &self.0
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }

    /// One parameter's value at a point, without making the point.
    pub(crate) fn value(&self, mut index: usize, name: &str) -> Option<&Value> {
        for axis in self.0.iter().rev() {
            if axis[0].name == name {
                return Some(&axis[index % axis.len()].value);
            }
            index /= axis.len();
        }
        None
    }

    pub(crate) fn count(&self) -> usize {
        self.0.iter().map(Vec::len).product()
    }

    /// The last parameter varies fastest.
    pub(crate) fn get(&self, mut index: usize) -> Point {
        let pick = |axis: &Vec<Binding>| {
            let one = axis[index % axis.len()].clone();
            index /= axis.len();
            one
        };
        let mut point: Point = self.0.iter().rev().map(pick).collect();
        point.reverse();
        point
    }
}

pub(crate) fn too_many(most: usize) -> Error {
    let shown = if most == LIMIT { "100,000" } else { "100 million" };
    Error::new(Code::LimitExceeded, format!("the sweep has more than {shown} points"))
        .with_fix("sweep fewer values at a time")
}

/// The usual ways in which these macros break a compile whose first error is `error`.
pub(crate) fn suspicion(macros: &Point, error: &str, is_in_a_header: bool) -> Option<String> {
    let is_unknown_name = |one: &&Binding| {
        let first_word = one.value.as_str().and_then(|code| text::words(code).next());
        one.kind == ParamType::Code
            && first_word.is_some_and(|word| error.contains(&format!("\"{word}\"")))
    };
    if let Some(Binding { name, value, .. }) = macros.iter().find(is_unknown_name) {
        return Some(format!("{name} is code; for a string, write {name}='{value}'"));
    }
    let names = text::join(macros.iter().map(|one| &one.name), ", ");
    let is_a_clash = !names.is_empty() && (is_in_a_header || error.contains("identifier"));
    let clash = "is a name that a header or a template uses";
    is_a_clash.then(|| format!("a parameter is a macro: check that none of {names} {clash}"))
}
