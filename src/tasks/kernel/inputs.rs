//! Sorts the caller's files by kind, and has each kind examined. Without the feature `full`, every
//! file is a source.

use super::{
    Finding,
    request::Request,
    sources::{self, Source},
    targets,
};
#[cfg(feature = "full")]
use super::{built::BuiltFiles, project::Project};
use crate::{
    Code, Error, Probe,
    base::{error::Result, sort_by_key},
    gpus::Query,
    host::system::System,
    plan::config::PlanOptions,
    toolkit::nvcc::Nvcc,
};

#[derive(Default)]
pub(super) struct Inputs {
    /// The sources that were named and, once they are examined, those of `project`.
    sources: Vec<Source>,
    named_sources: usize,
    #[cfg(feature = "full")]
    project: Project,
    #[cfg(feature = "full")]
    built: BuiltFiles,
}

impl Inputs {
    pub(super) fn load(system: &System, probes: &[Probe], request: &Request<'_>) -> Result<Self> {
        if probes.is_empty() {
            return Err(
                Error::new(Code::BadParam, "no file is named").with_fix("name at least one")
            );
        }
        let mut inputs = Self::default();
        for (input, probe) in probes.iter().enumerate() {
            system.cancel.check()?;
            #[cfg(feature = "full")]
            if inputs.project.take(system, input, probe)? || inputs.built.take(input, probe) {
                continue;
            }
            inputs.sources.push(Source::load(input, probe, request)?);
        }
        inputs.named_sources = inputs.sources.len();
        #[cfg(feature = "full")]
        if inputs.sources.is_empty() && inputs.project.is_empty() {
            super::built::refuse_compile_options(probes, request.options)?;
        }
        Ok(inputs)
    }

    #[cfg(feature = "full")]
    pub(super) fn param_names<'a>(&'a self, probes: &'a [Probe]) -> Vec<&'a str> {
        let declared = self.sources.iter().flat_map(|source| source.unit.points.names());
        probes.iter().flat_map(Probe::param_names).chain(declared).collect()
    }

    pub(super) fn lone_source(&self, probes: &[Probe]) -> Option<&Source> {
        if probes.len() == 1 && self.named_sources == 1 { self.sources.first() } else { None }
    }

    /// Whether one of the caller's files was examined, and has no kernel.
    pub(super) fn is_empty(&self, input: usize, findings: &[Finding]) -> bool {
        #[cfg(feature = "full")]
        if self.built.without_code.contains(&input) {
            return true;
        }
        let mut own = findings.iter().filter(|finding| finding.input == input).peekable();
        own.peek().is_some() && own.all(Finding::is_empty)
    }

    /// What all the files give, in their order, and the toolkit if one was needed.
    pub(super) fn examine(
        &mut self,
        system: &System,
        queries: &[Query<'_>],
        plan_options: &PlanOptions,
        request: &Request<'_>,
    ) -> Result<(Vec<Finding>, Option<Nvcc>)> {
        #[cfg(not(feature = "full"))]
        let (mut findings, mut nvcc) = (Vec::new(), None);
        #[cfg(feature = "full")]
        let mut nvcc = self.project.select_toolkit(system, &queries[0].access.tools)?;
        #[cfg(feature = "full")]
        let mut findings = self.built.read(system, queries, plan_options, &mut nvcc)?;
        if !self.sources.is_empty() {
            if nvcc.is_none() {
                nvcc = Some(queries[0].access.tools.select(system)?);
            }
            let targets = targets::of_queries(system, queries, plan_options, nvcc.as_ref())?;
            for source in &mut self.sources {
                source.targets.clone_from(&targets);
            }
        }
        if let Some(nvcc) = &nvcc {
            #[cfg(feature = "full")]
            {
                let (sources, failures) =
                    self.project.sources(system, queries, plan_options, nvcc, request)?;
                self.sources.extend(sources);
                findings.extend(failures);
            }
            findings.extend(sources::compile(system, nvcc, request, &self.sources)?);
        }
        sort_by_key(&mut findings, |finding| finding.input);
        Ok((findings, nvcc))
    }
}
