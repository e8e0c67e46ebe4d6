//! The conditions of `--where`, all of which a point must meet.

use super::{Expression, Lookup};
use crate::{base::error::Result, probe::points};

type Test = dyn Fn(Lookup<'_>) -> Result<bool> + Send + Sync;

/// A caller's own condition.
pub(crate) struct Function {
    /// Those that it depends on.
    pub names: Vec<String>,
    pub holds: Box<Test>,
}

#[derive(Default)]
pub(crate) struct Constraints {
    expressions: Vec<Expression>,
    /// They see no figure of a kernel, so only `may_hold` asks them.
    pub functions: Vec<Function>,
}

impl Constraints {
    pub(crate) fn new(expressions: Vec<Expression>) -> Self {
        Self { expressions, functions: Vec::new() }
    }

    pub(crate) fn parse(texts: &[String]) -> Result<Self> {
        texts
            .iter()
            .map(|text| Expression::parse("--where", text))
            .collect::<Result<_>>()
            .map(Self::new)
    }

    pub(crate) fn check_names(&self, known: &[&str]) -> Result<()> {
        self.expressions.iter().try_for_each(|constraint| constraint.check_names(known))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.expressions.iter().flat_map(Expression::names)
    }

    /// How many points a probe may have before any is left out.
    pub(crate) fn most_points(&self) -> usize {
        if self.len() == 0 { points::LIMIT } else { points::UNCHOSEN_LIMIT }
    }

    /// How many conditions there are. They are numbered with the expressions first.
    pub(crate) fn len(&self) -> usize {
        self.expressions.len() + self.functions.len()
    }

    pub(crate) fn may_use(&self, condition: usize, name: &str) -> bool {
        match condition.checked_sub(self.expressions.len()) {
            None => self.expressions[condition].names().any(|used| used == name),
            Some(at) => self.functions[at].names.iter().any(|used| used == name),
        }
    }

    pub(crate) fn one_holds(&self, condition: usize, lookup: Lookup<'_>) -> Result<Option<bool>> {
        match condition.checked_sub(self.expressions.len()) {
            None => self.expressions[condition].holds(lookup),
            Some(at) => (self.functions[at].holds)(lookup).map(Some),
        }
    }

    /// Whether all of them hold; `None` if that depends on an unknown value.
    pub(crate) fn hold(&self, lookup: Lookup<'_>) -> Result<Option<bool>> {
        let mut verdict = Some(true);
        for constraint in &self.expressions {
            match constraint.holds(lookup)? {
                Some(true) => {}
                Some(false) => return Ok(Some(false)),
                None => verdict = None,
            }
        }
        Ok(verdict)
    }

    /// Whether they can still hold, once the names for which `is_pending` is true have values.
    pub(crate) fn may_hold(
        &self,
        lookup: Lookup<'_>,
        is_pending: &dyn Fn(&str) -> bool,
    ) -> Result<bool> {
        for constraint in &self.expressions {
            match constraint.holds(lookup) {
                Ok(Some(false)) => return Ok(false),
                // A pending value may yet keep the faulty part from being evaluated.
                Err(error) if !constraint.names().any(is_pending) => return Err(error),
                _ => {}
            }
        }
        for function in &self.functions {
            if !(function.holds)(lookup)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
