//! A spec, checked as far as that takes no tool and no GPU.

use crate::{
    CheckedBy, Probe, TuneSpec,
    base::{error::Result, text},
    kernel::names,
    probe::{
        Unit,
        expression::{
            Expression, Lookup,
            constraints::{Constraints, Function},
        },
        points,
    },
    tune::{
        backend::harness::plan::Launcher,
        spec::{
            formula::{Rule, Scope},
            launch::LaunchRules,
            problem::{self, Problem},
            signature,
        },
    },
};

pub(super) struct Inputs<'a> {
    /// One for each size.
    pub problems: Vec<Problem<'a>>,
    pub launcher: Launcher<'a>,
    pub reference: Option<Launcher<'a>>,
    pub constraints: Constraints,
    pub conditions: Vec<Rule<'a>>,
    pub flops: Option<Rule<'a>>,
    pub bytes: Option<Rule<'a>>,
    pub checked_by: CheckedBy,
}

fn load_unit(probe: &Probe) -> Result<Unit> {
    Ok(Unit::load_up_to(probe, points::UNCHOSEN_LIMIT)?.with_macros_if_used())
}

/// `gemm` of `ops::gemm<BM, BN>`.
pub(super) fn bare_name(kernel: &str) -> &str {
    text::words(kernel.split('<').next().unwrap_or_default()).last().unwrap_or_default()
}

fn declared_names(unit: &Unit, kernel: &str) -> Vec<String> {
    let bare = bare_name(kernel);
    let found = std::cell::OnceCell::new();
    unit.has_text(&|text| {
        let names = text.contains(bare).then(|| signature::declared_names(text, bare)).flatten();
        names.is_some_and(|names| found.set(names).is_ok())
    });
    found.into_inner().unwrap_or_default()
}

fn constraints_of(spec: &TuneSpec, names: &[&str]) -> Result<Constraints> {
    let texts = spec.r#where.iter().filter_map(|formula| formula.text());
    let expressions = texts.map(|text| Expression::parse("where", text)).collect::<Result<_>>()?;
    let mut constraints = Constraints::new(expressions);
    for formula in spec.r#where.iter().filter(|formula| formula.text().is_none()) {
        let used = names.iter().filter(|name| formula.may_pass(name)).map(ToString::to_string);
        let (formula, names) = (formula.clone(), Vec::from_iter(used));
        constraints.functions.push(Function {
            names: names.clone(),
            holds: Box::new(move |lookup: Lookup<'_>| {
                let params = &names.iter().map(|name| (name.clone(), lookup(name))).collect();
                let scope = Scope { params, device: None };
                let value = Rule::new("where", &formula, &[])?.value(scope)?;
                Ok(value != false && value.as_f64() != Some(0.0))
            }),
        });
    }
    Ok(constraints)
}

impl<'a> Inputs<'a> {
    /// Also gives the kernel's source, and that of any reference.
    pub(super) fn load(spec: &'a TuneSpec) -> Result<(Self, Unit, Option<Unit>)> {
        let unit = load_unit(&spec.probe)?;
        let params: Vec<_> = unit.points.names().collect();
        let size_names = problem::check_sizes(spec, &params)?;
        let names = [&size_names[..], &params].concat();
        let problems =
            (0..spec.sizes.len()).map(|number| Problem::new(spec, number, [&size_names, &params]));
        let problems: Vec<_> = problems.collect::<Result<_>>()?;

        let (mut reference, mut reference_unit) = (None, None);
        if let Some(own) = &spec.reference {
            let probe = own
                .source
                .as_ref()
                .map_or_else(|| spec.probe.clone(), |path| spec.probe.with_path(path));
            let declared_names =
                declared_names(reference_unit.insert(load_unit(&probe)?), &own.kernel);
            let rules = LaunchRules::of_reference(spec, own, &names)?;
            reference = Some(Launcher { rules, declared_names, needs_constants: false });
        }
        let with_figures = [&names[..], &names::NEEDS, &names::LAUNCH].concat();
        let conditions =
            spec.r#where.iter().map(|formula| Rule::new("where", formula, &with_figures));
        let inputs = Self {
            problems,
            launcher: Launcher {
                rules: LaunchRules::of_spec(spec, &names)?,
                declared_names: declared_names(&unit, &spec.kernel),
                needs_constants: true,
            },
            reference,
            conditions: conditions.collect::<Result<_>>()?,
            constraints: constraints_of(spec, &names)?,
            flops: Rule::optional("flops", &spec.flops, &names)?,
            bytes: Rule::optional("bytes", &spec.bytes, &names)?,
            checked_by: if spec.reference.is_some() {
                CheckedBy::Reference
            } else if spec.args.iter().any(|arg| arg.expect.is_some()) {
                CheckedBy::Expect
            } else {
                CheckedBy::Agreement
            },
        };
        Ok((inputs, unit, reference_unit))
    }

    /// Whether the launch, a scalar or a condition may depend on the parameter `name`.
    pub(super) fn may_use(&self, name: &str) -> bool {
        let mut rules =
            self.launcher.rules.rules().chain(self.problems[0].scalars()).chain(&self.conditions);
        rules.any(|rule| rule.may_use(name))
    }
}
