//! The options that are expressions, applied to points and to rows.

use super::{
    answer::Rows,
    names,
    report::{Kernel, KernelOptions, Violation},
    row::{Given, Row},
    shape,
};
use crate::{
    Code, Device, Error, Warning,
    base::{error::Result, text},
    binary::name,
    host::system::System,
    probe::{
        expression::{
            Expression,
            constraints::Constraints,
            launch::{BlockExpression, parse_dimensions},
        },
        points::at_point,
    },
};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The most tiles whose count is exact as a real number.
const MOST_TILES: u64 = 1 << 53;

pub(crate) struct Expressions {
    block: Option<BlockExpression>,
    dynamic_smem: Option<Expression>,
    tiles: Option<Expression>,
    grid: Vec<Expression>,
    pub constraints: Constraints,
    requirements: Vec<Expression>,
    is_gate: bool,
}

fn parse_each(option: &'static str, texts: &[String]) -> Result<Vec<Expression>> {
    texts.iter().map(|text| Expression::parse(option, text)).collect()
}

impl Expressions {
    pub(super) fn new(options: &KernelOptions) -> Result<Self> {
        let amount = |option, text: &Option<String>| {
            text.as_deref().map(|text| Expression::parse_amount(option, text)).transpose()
        };
        Ok(Self {
            block: options.block.as_deref().map(BlockExpression::parse).transpose()?,
            dynamic_smem: amount("--dynamic-smem", &options.dynamic_smem)?,
            tiles: amount("--tiles", &options.tiles)?,
            grid: options
                .grid
                .as_deref()
                .map_or(Ok(Vec::new()), |it| parse_dimensions("--grid", it))?,
            constraints: Constraints::parse(&options.r#where)?,
            requirements: parse_each("--require", &options.require)?,
            is_gate: options.is_gate(),
        })
    }

    /// Each option can name only what is known before it is needed.
    pub(crate) fn check_names(&self, params: &[&str]) -> Result<()> {
        let mut known = [params, Device::FACTS, &names::NEEDS].concat();
        self.block.iter().try_for_each(|block| block.check_names(&known))?;
        known.push("block");
        self.dynamic_smem.iter().try_for_each(|bytes| bytes.check_names(&known))?;
        known.extend(names::LAUNCH);
        self.tiles.iter().chain(&self.grid).try_for_each(|count| count.check_names(&known))?;
        known.extend(names::WAVES);
        self.constraints.check_names(&known)?;
        self.requirements.iter().try_for_each(|one| one.check_names(&known))
    }

    /// Every name that an option uses.
    pub(crate) fn names(&self) -> Vec<&str> {
        let others = self.dynamic_smem.iter().chain(&self.tiles).chain(&self.requirements);
        let mut names: Vec<_> = others.chain(&self.grid).flat_map(Expression::names).collect();
        names.extend(self.block.iter().flat_map(BlockExpression::names));
        names.extend(self.constraints.names());
        names
    }

    /// The values of `--block` and `--dynamic-smem` for this row.
    pub(super) fn launch(&self, row: &Row<'_>) -> Result<Given> {
        let mut given = Given::default();
        let Row { finding, needs, device, .. } = *row;
        let at_own_point = |error| at_point(error, &finding.params);
        let lookup = |name: &str| {
            let param = finding.params.get(name).cloned();
            let own = param.or_else(|| names::of_needs(needs, &finding.file, finding.arch, name));
            own.unwrap_or_else(|| names::of_device(device, name))
        };
        if let Some(block) = &self.block {
            given.block = Some(block.threads(&lookup).map_err(at_own_point)?);
        }
        if let Some(bytes) = &self.dynamic_smem {
            let block = given.block.or(needs.usage.max_block);
            let is_block = |name: &str| name == "block" && !finding.params.contains_key(name);
            if block.is_none() && bytes.names().any(is_block) {
                let message = format!(
                    "--dynamic-smem needs the block size, which {} does not fix",
                    name::bare(&needs.symbol)
                );
                return Err(Error::new(Code::BadParam, message).with_fix("give it with --block"));
            }
            let with_block = |name: &str| if is_block(name) { json!(block) } else { lookup(name) };
            given.dynamic_smem_bytes = Some(bytes.known_count(&with_block).map_err(at_own_point)?);
        }
        Ok(given)
    }

    /// The value of `--grid`, if there is one and it is known.
    fn grid(&self, kernel: &Kernel, device: Option<&Device>) -> Result<Option<[u64; 3]>> {
        let mut sizes = [1; 3];
        for (size, expression) in sizes.iter_mut().zip(&self.grid) {
            let count = expression.count(&|name| names::in_row(kernel, device, name), MOST_TILES);
            let Some(count) = count.map_err(|error| at_point(error, &kernel.params))? else {
                return Ok(None);
            };
            *size = count;
        }
        Ok((!self.grid.is_empty()).then_some(sizes))
    }

    /// The value of `--tiles`, which may depend on the rest of the launch.
    pub(super) fn tiles(&self, kernel: &Kernel, device: Option<&Device>) -> Result<Option<u64>> {
        let Some(tiles) = &self.tiles else {
            let blocks = self.grid(kernel, device)?.map(shape::product);
            return Ok(blocks.filter(|blocks| (1..=MOST_TILES).contains(blocks)));
        };
        let count = tiles.count(&|name| names::in_row(kernel, device, name), MOST_TILES);
        count.map_err(|error| at_point(error, &kernel.params))
    }

    /// The rows that meet `--where`.
    pub(super) fn choose_rows<'a>(
        &self,
        system: &System,
        rows: Rows<'a>,
        has_failures: bool,
    ) -> Result<Rows<'a>> {
        let (mut kept, mut undecided) = (Vec::new(), 0);
        for (kernel, device) in rows {
            let holds = self.constraints.hold(&|name| names::in_row(&kernel, device, name));
            match holds.map_err(|error| at_point(error, &kernel.params))? {
                Some(true) => kept.push((kernel, device)),
                Some(false) => {}
                None => undecided += 1,
            }
        }
        let doubt = if undecided > 0 {
            let message = format!(
                "--where depends on an unknown value in {undecided} of the rows, which are left out"
            );
            Warning::new(Code::ValueUnknown, message, "run it without --where to see which")
        } else if kept.is_empty() && !has_failures {
            Warning::new(Code::BadParam, "--where leaves out every kernel", "loosen it")
        } else {
            return Ok(kept);
        };
        // A gate must not pass on rows that it never judged.
        if self.is_gate {
            let fix = doubt.fix.unwrap_or_default();
            return Err(Error::new(Code::BadParam, doubt.message).with_fix(fix));
        }
        system.warn(doubt);
        Ok(kept)
    }

    pub(super) fn all_violations(&self, rows: &Rows<'_>) -> Result<Vec<Violation>> {
        let mut all = Vec::new();
        for (kernel, device) in rows {
            all.extend(
                self.violations(kernel, *device)
                    .map_err(|error| at_point(error, &kernel.params))?,
            );
        }
        Ok(all)
    }

    /// The requirements that a row fails. An upper bound is no figure that could meet one.
    fn violations(&self, kernel: &Kernel, device: Option<&Device>) -> Result<Vec<Violation>> {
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
        if let Some(grid) = self.grid(kernel, device)? {
            let fault =
                shape::fault_of_flat_clusters(grid, kernel.launch.cluster.unwrap_or(1).into());
            violations
                .extend(fault.map(|why| kernel.violation(format!("cannot be launched: {why}"))));
        }
        for requirement in &self.requirements {
            if requirement.holds(&lookup)? != Some(true) {
                let mut message = format!("fails `{}`", requirement.text);
                let used: BTreeSet<_> = requirement.names().collect();
                if !used.is_empty() {
                    message += &format!(": {}", text::join(used.into_iter().map(describe), ", "));
                }
                violations.push(kernel.violation(message));
            }
        }
        Ok(violations)
    }
}
