//! What a tuned file keeps of a winner: enough to build it again, and to launch it at other sizes.

use super::{finals::Finals, size::Tuner};
use crate::{
    Device, Finalist, TuneResult,
    base::{error::Result, text},
    binary::name,
    host::{env::absolute, files},
    kernel::names,
    plan::tuned::launch::{Derived, TunedArg, TunedLaunch},
    probe::points,
    tune::{
        Trial,
        backend::{Backend, Figures, harness::plan::Runnable},
        best::Objective,
        spec::{
            formula::Rule,
            launch::Shape,
            problem::{Argument, Problem},
            signature::{Parameter, Passed},
        },
        store::{
            log::validity,
            tuned::{Winner, origin::Origin},
        },
        strategy::search::starts::Starts,
    },
};
use serde_json::{Map, Value};

fn text_of(rule: &Rule<'_>) -> Option<String> {
    rule.formula.text().map(String::from)
}

impl Tuner<'_, '_> {
    /// Fails now if the tuned file has an entry that must not be replaced.
    pub(super) fn check_saving(&self) -> Result<()> {
        let (Some(saver), spec) = (&self.saver, self.request.spec) else { return Ok(()) };
        let slots = || 0..self.slots.len();
        let mut keys =
            spec.sizes.iter().flat_map(|size| slots().filter_map(|it| self.key(it, size)));
        keys.try_for_each(|key| saver.check(key, Some(&spec.kernel)))
    }

    /// Whether a scalar's value is the winner's to say, and not the caller's.
    fn is_tuned(&self, rule: &Rule<'_>) -> bool {
        self.unit.points.names().any(|name| rule.may_use(name))
            || (rule.formula.text().is_some()
                && Device::FACTS.iter().any(|name| rule.may_use(name)))
    }

    fn arg(&self, argument: &Argument<'_>, parameter: &Parameter, passed: &Passed) -> TunedArg {
        let buffer = if parameter.is_read_only() { "input" } else { "buffer" };
        let (kind, data_type, rule) = match argument {
            Argument::Buffer(own) => (buffer, Some(own.r#type), None),
            Argument::Struct(_) => ("struct", None, None),
            Argument::Scalar(..) if parameter.pointee().is_some() => (buffer, None, None),
            Argument::Scalar(given, rule) => {
                let kind = if self.is_tuned(rule) { "tuned" } else { "scalar" };
                (kind, parameter.passed_type(*given), Some(rule))
            }
        };
        let bits = match passed {
            Passed::Bytes(bytes) if kind == "tuned" => {
                Some(text::join(bytes.iter().rev().map(|byte| format!("{byte:02x}")), ""))
            }
            _ => None,
        };
        TunedArg {
            name: parameter.name.clone(),
            kind: kind.to_owned(),
            data_type: data_type.map(|it| it.to_string()),
            bytes: parameter.bytes,
            formula: rule.and_then(text_of),
            bits,
        }
    }

    /// The rules that say whether and how the winner is launched.
    fn rules<'c>(&'c self, problem: &'c Problem<'_>) -> impl Iterator<Item = &'c Rule<'c>> {
        let scalars = problem.scalars().filter(|rule| self.is_tuned(rule));
        self.inputs.launcher.rules.rules().chain(&self.inputs.conditions).chain(scalars)
    }

    fn serves_other_sizes(&self, problem: &Problem<'_>, shape: Shape) -> bool {
        let [grid, others @ ..] = self.inputs.launcher.rules.each();
        let names_launch = |rule: &Rule<'_>| {
            rule.formula.text().is_some() && names::LAUNCH.iter().any(|name| rule.may_use(name))
        };
        // These were worked out for the blocks of this size.
        let needs_own_blocks = grid.is_none()
            || shape.is_cooperative
            || self.inputs.conditions.iter().any(names_launch);
        problem.size.keys().all(|name| {
            let is_outdated =
                needs_own_blocks && others.iter().flatten().any(|it| it.may_use(name));
            !is_outdated && !self.rules(problem).any(|rule| rule.formula.may_pass(name))
        })
    }

    fn named_values(
        &self,
        problem: &Problem<'_>,
        slot: usize,
        figures: &Figures,
    ) -> Map<String, Value> {
        let is_named = |name: &&str| {
            let mut texts = self.rules(problem).filter(|rule| rule.formula.text().is_some());
            let constant = format!("CUPROBE_{}", name.to_uppercase());
            texts.any(|rule| rule.may_use(name)) || self.unit.has_text(&|it| it.contains(&constant))
        };
        let all = Device::FACTS.iter().copied().chain(figures.keys().map(String::as_str));
        let value = |name: &str| match figures.get(name) {
            Some(value) => value.clone(),
            None => names::of_device(self.slots[slot].facts.as_ref(), name),
        };
        all.filter(is_named).map(|name| (name.to_owned(), value(name))).collect()
    }

    fn launch(
        &self,
        origin: &Origin,
        finals: &Finals<'_, '_>,
        runnable: &Runnable,
        best: &Finalist,
        figures: &Figures,
    ) -> TunedLaunch {
        // A machine that only reads a log may not know the GPU as well as the run did.
        let shape = Shape {
            grid: best.grid.unwrap_or(runnable.shape.grid),
            block: best.block.unwrap_or(runnable.shape.block),
            ..runnable.shape
        };
        let (unit, problem) = (self.unit, finals.backend.problem);
        let [grid, block, dynamic_smem, cluster] = self.inputs.launcher.rules.each();
        let derived = |value: &[u64], rule: Option<&Rule<'_>>| Derived {
            value: value.iter().map(|count| *count as u32).collect(),
            formula: rule.and_then(text_of),
        };
        let of_project = [unit.project_include_dirs(), unit.dir.iter().cloned().collect()].concat();
        let other_dirs = unit.include_dirs.iter().filter(|dir| !of_project.contains(dir));
        let working_dir =
            files::real(&absolute(unit.working_dir.clone().unwrap_or_default().join(".")));
        let args = problem.args.iter().zip(&runnable.parameters).zip(&runnable.passed);
        TunedLaunch {
            instance: problem.spec.kernel.clone(),
            target: runnable.variant.arch,
            text: unit.dir.is_none().then(|| unit.text.clone()),
            working_dir: (!unit.flags.is_empty()).then(|| origin.path_to(&working_dir)),
            other_include_dirs: other_dirs.map(|dir| dir.to_string_lossy().into_owned()).collect(),
            args: args.map(|((arg, parameter), passed)| self.arg(arg, parameter, passed)).collect(),
            constants: problem.constants.iter().map(|(name, _)| (*name).to_owned()).collect(),
            constant_symbols: runnable
                .constants
                .iter()
                .flatten()
                .map(|it| name::stable(it))
                .collect(),
            grid: derived(&shape.grid, grid),
            block: derived(&shape.block, block),
            cluster: match (shape.cluster, cluster) {
                (None, None) => None,
                (sizes, rule) => Some(derived(&sizes.unwrap_or([1; 3]), rule)),
            },
            dynamic_smem: derived(&[shape.dynamic_smem_bytes], dynamic_smem),
            cooperative_blocks: shape.is_cooperative.then(|| {
                let resident = figures.get("persistent_grid").and_then(Value::as_u64);
                resident.unwrap_or(shape.grid.iter().product())
            }),
            conditions: self.inputs.conditions.iter().filter_map(text_of).collect(),
            names: self.named_values(problem, finals.slot, figures),
            serves_other_sizes: self.serves_other_sizes(problem, shape),
        }
    }

    /// Records the run at `winner`, if there is a tuned file.
    pub(super) fn save(
        &self,
        finals: &Finals<'_, '_>,
        winner: usize,
        starts: &Starts,
        result: &TuneResult,
        has_unsettled: bool,
    ) -> Result<()> {
        let key = self.key(finals.slot, &result.size);
        let (Some(saver), Some(key), Some(best)) = (&self.saver, key, &result.best) else {
            return Ok(());
        };
        let (backend, (point, run)) = (finals.backend, &finals.runs[winner]);
        let runnable = finals.runnable(winner, true)??;
        let inputs = backend.inputs(Trial { slot: finals.slot, point: *point })?;
        // Some of those headers are digested only now.
        self.fingerprint.check_headers()?;
        let figures = run.kernel.clone().unwrap_or_default();
        let warning = saver.save(&Winner {
            key,
            objective: &Objective::min("ms"),
            value: best.ms.into(),
            point: &backend.space.point(*point),
            starts: &starts[1..],
            launch: Some(self.launch(&saver.origin, finals, &runnable, best, &figures)),
            headers: inputs.last().map_or(&[], |inputs| &inputs.own_headers),
            toolkit: Some(&self.setups[finals.slot].toolkit),
            has_points_left: result.left > 0,
            has_unsettled,
            is_settled: &|params| {
                let mut settled =
                    finals.runs.iter().filter(|(_, run)| !validity::is_unsettled(run, true));
                settled.any(|(point, _)| points::as_map(&backend.space.point(*point)) == *params)
            },
        })?;
        self.compiler.system.warn_all(warning);
        Ok(())
    }
}
