//! Sorts the caller's files by kind, and has each kind examined.

use super::{
    built::{self, BuiltFiles},
    project::Project,
};
use crate::{
    Probe,
    base::error::Result,
    gpus::Query,
    host::system::System,
    kernel::{request::Request, source::Source, targets},
    plan::config::PlanOptions,
    tune::{
        backend::variants::compile_shared,
        commands::kernel::{Examined, check_names, compile},
    },
};

#[derive(Default)]
pub(super) struct Inputs {
    sources: Vec<Source>,
    project: Project,
    built: BuiltFiles,
}

impl Inputs {
    pub(super) fn load(system: &System, probes: &[Probe], request: &Request<'_>) -> Result<Self> {
        let mut inputs = Self::default();
        for (input, probe) in probes.iter().enumerate() {
            system.cancel.check()?;
            if !inputs.project.take(system, input, probe)? && !inputs.built.take(input, probe) {
                inputs.sources.push(Source::load(input, probe, request)?);
            }
        }
        if inputs.sources.is_empty() && inputs.project.is_empty() {
            built::refuse_compile_options(probes, request.options)?;
        }
        check_names(request, probes, &inputs.sources)?;
        Ok(inputs)
    }

    pub(super) fn examine(
        self,
        system: &System,
        queries: &[Query<'_>],
        plan_options: &PlanOptions,
        request: &Request<'_>,
    ) -> Result<Examined> {
        let Self { mut sources, mut project, mut built } = self;
        let tools = &queries[0].access.tools;
        let mut nvcc = project.select_toolkit(system, tools, request.options.is_gate())?;
        let mut findings = built.read(system, queries, plan_options, &mut nvcc)?;
        let named_sources = sources.len();
        if named_sources > 0 {
            if nvcc.is_none() {
                nvcc = Some(tools.select(system)?);
            }
            let targets = targets::of_queries(system, queries, plan_options, nvcc.as_ref())?;
            for source in &mut sources {
                source.targets.clone_from(&targets);
            }
        }
        if let Some(nvcc) = &nvcc {
            project.complete(system, nvcc)?;
            let (more, failures) = project.sources(system, queries, plan_options, nvcc, request)?;
            sources.extend(more);
            findings.extend(failures);
            findings.extend(compile(system, nvcc, request, &sources, &compile_shared::run_trials)?);
        }
        findings.sort_by_key(|finding| finding.input);
        sources.truncate(named_sources);
        Ok(Examined { findings, sources, without_code: built.without_code, nvcc })
    }
}
