//! The caller's options with their expressions read, and the conditions among them applied.

use super::{
    names,
    report::{Kernel, KernelOptions, Violation},
};
use crate::{
    Device, Usage,
    base::{error::Result, text},
    binary::{name, resources::Resources},
    host::system::System,
    occupancy::grid,
    probe::{
        expression::{Expression, launch::BlockExpression},
        points::{self, Points},
    },
};
use serde_json::Value;

pub(crate) struct Request<'a> {
    pub options: &'a KernelOptions,
    pub(super) block: Option<BlockExpression>,
    pub(super) dynamic_smem: Option<Expression>,
    pub(super) tiles: Option<Expression>,
    conditions: Vec<Expression>,
    requirements: Vec<Expression>,
}

fn parse_each(option: &'static str, texts: &[String]) -> Result<Vec<Expression>> {
    texts.iter().map(|text| Expression::parse(option, text)).collect()
}

impl<'a> Request<'a> {
    pub(crate) fn new(options: &'a KernelOptions) -> Result<Self> {
        let KernelOptions { dynamic_smem_bytes, carveout_percent, .. } = *options;
        let usage = Usage { dynamic_smem_bytes, carveout_percent, ..Usage::new(1) };
        grid::check(&usage, &options.launch)?;
        let amount = |option, text: &Option<String>| {
            text.as_deref().map(|text| Expression::parse_amount(option, text)).transpose()
        };
        Ok(Self {
            options,
            block: options.block.as_deref().map(BlockExpression::parse).transpose()?,
            dynamic_smem: amount("--dynamic-smem", &options.dynamic_smem)?,
            tiles: amount("--tiles", &options.tiles)?,
            conditions: parse_each("--where", &options.r#where)?,
            requirements: parse_each("--require", &options.require)?,
        })
    }

    /// Each option can name only what is known before it is needed.
    pub(super) fn check_names(&self, params: &[&str]) -> Result<()> {
        let mut known = [params, Device::FACTS, &names::NEEDS].concat();
        self.block.iter().try_for_each(|block| block.check_names(&known))?;
        known.push("block");
        self.dynamic_smem.iter().try_for_each(|bytes| bytes.check_names(&known))?;
        known.extend(names::LAUNCH);
        self.tiles.iter().try_for_each(|tiles| tiles.check_names(&known))?;
        known.extend(names::WAVES);
        self.conditions.iter().chain(&self.requirements).try_for_each(|one| one.check_names(&known))
    }

    /// How many points a probe may have before any is left out.
    pub(super) fn most_points(&self) -> usize {
        if self.conditions.is_empty() { points::LIMIT } else { points::UNCHOSEN_LIMIT }
    }

    /// The points that `--where` does not rule out before they are compiled.
    pub(super) fn chosen_points(
        &self,
        system: &System,
        points: &Points,
        device: Option<&Device>,
    ) -> Result<Vec<usize>> {
        let is_figure = |name: &str| !points.has(name) && names::is_figure(name);
        let needs_row: Vec<_> =
            self.conditions.iter().map(|one| one.names().any(is_figure)).collect();
        let mut chosen = Vec::new();
        'points: for index in 0..points.count() {
            system.cancel.check()?;
            let lookup = |name: &str| match points.value(index, name) {
                Some(value) => value.clone(),
                None if names::is_figure(name) => Value::Null,
                None => names::of_device(device, name),
            };
            for (condition, needs_row) in self.conditions.iter().zip(&needs_row) {
                match condition.holds(&lookup) {
                    Ok(Some(false)) => continue 'points,
                    // A figure may yet keep the faulty part from being evaluated.
                    Err(error) if !needs_row => {
                        return Err(at_point(error, &points::as_map(&points.get(index))));
                    }
                    _ => {}
                }
            }
            if chosen.len() == points::LIMIT {
                return Err(points::too_many(points::LIMIT));
            }
            chosen.push(index);
        }
        Ok(chosen)
    }

    pub(super) fn passes_filter(&self, kernel: &Resources) -> bool {
        let Some(part) = &self.options.filter else { return true };
        #[cfg(feature = "full")]
        if let Some((_, tag)) = part.rsplit_once('#') {
            return crate::binary::short_name::tag(&kernel.symbol).starts_with(tag);
        }
        // Only a filter with a parenthesis is after one of several overloads.
        let name =
            if part.contains('(') { &kernel.name } else { name::without_parameters(&kernel.name) };
        name.contains(part) || kernel.symbol.starts_with(part)
    }

    /// Whether a row meets `--where`; `None` if that depends on an unknown value.
    pub(super) fn keeps(&self, kernel: &Kernel, device: Option<&Device>) -> Result<Option<bool>> {
        let mut verdict = Some(true);
        for condition in &self.conditions {
            match condition.holds(&|name| names::in_row(kernel, device, name))? {
                Some(true) => {}
                Some(false) => return Ok(Some(false)),
                None => verdict = None,
            }
        }
        Ok(verdict)
    }

    /// The requirements that a row fails. An upper bound is no figure that could meet one.
    pub(super) fn violations(
        &self,
        kernel: &Kernel,
        device: Option<&Device>,
    ) -> Result<Vec<Violation>> {
        let is_open = |name: &str| {
            kernel.launch.upper_bound
                && names::BOUNDED.contains(&name)
                && !kernel.params.contains_key(name)
        };
        let lookup = |name: &str| {
            if is_open(name) { Value::Null } else { names::in_row(kernel, device, name) }
        };
        let describe = |name: &str| match lookup(name) {
            _ if is_open(name) => format!("{name} is unknown, since the row is an upper bound"),
            Value::Null => format!("{name} is unknown"),
            value => format!("{name} is {}", text::excerpt(&value.to_string())),
        };
        let mut violations = Vec::new();
        for requirement in &self.requirements {
            if requirement.holds(&lookup)? != Some(true) {
                let mut message = format!("fails `{}`", requirement.text);
                let used: std::collections::BTreeSet<_> = requirement.names().collect();
                if !used.is_empty() {
                    message += &format!(": {}", text::join(used.into_iter().map(describe), ", "));
                }
                violations.push(kernel.violation(message));
            }
        }
        Ok(violations)
    }
}

/// Says at which point an expression failed.
pub(super) fn at_point(
    error: crate::Error,
    params: &serde_json::Map<String, Value>,
) -> crate::Error {
    if params.is_empty() {
        return error;
    }
    let pairs = params.iter().map(|(name, value)| format!("{name}={value}"));
    error.about(&format!("at {}", text::excerpt(&text::join(pairs, " "))))
}
