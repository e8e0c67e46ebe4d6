//! `kernel`: compiles sources at each of their points, for each of their targets.

use crate::{
    Arch, Code, Device, Error, KernelOptions, Kernels, Probe, Toolkit, Warning,
    base::{error::Result, text},
    compile::Compiler,
    gpus::{Access, Query},
    host::{secrets::Secrets, system::System},
    kernel::{
        Finding, answer,
        build::Build,
        request::Request,
        source::Source,
        targets::{self, KernelTarget},
    },
    plan::config::PlanOptions,
    probe::{digest, points::Point},
    toolkit::{self, nvcc::Nvcc},
    tune::{
        Trial,
        backend::compile_only::{CompileOnly, CompileSlot, CompiledPoint},
        session::Session,
        space::{
            Space,
            filter::Filter,
            unused::{self, SweptSource},
        },
        strategy::all::All,
    },
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

fn check_unused(compiler: &Compiler<'_>, request: &Request<'_>, sources: &[Source]) -> Result<()> {
    let (mut swept, mut names) = (Vec::new(), BTreeSet::new());
    for Source { unit, targets, .. } in sources {
        let Some(target) = targets.first() else { continue };
        swept.push(SweptSource { unit, arch: target.arch, device: target.device.as_ref() });
        names.extend(unit.points.swept_names());
    }
    let in_instances = request.options.instantiate.iter().flat_map(|pattern| text::words(pattern));
    for used in request.expressions.names().into_iter().chain(in_instances) {
        names.remove(used);
    }
    unused::check(compiler, &swept, names)
}

/// Compiles each of these trials.
pub(crate) type RunTrials<'a> =
    &'a dyn Fn(&CompileOnly<'_>, Vec<Trial>) -> Result<BTreeMap<Trial, CompiledPoint>>;

/// Points share a compile only as instances of a template.
fn run_trials(
    backend: &CompileOnly<'_>,
    trials: Vec<Trial>,
) -> Result<BTreeMap<Trial, CompiledPoint>> {
    let mut compiled = BTreeMap::new();
    Session::new(backend.compiler.system, backend).run(&mut All::new(trials), &mut compiled)?;
    Ok(compiled)
}

/// What each source gives, by target and then point.
pub(crate) fn compile(
    system: &System,
    nvcc: &Nvcc,
    request: &Request<'_>,
    sources: &[Source],
    run_trials: RunTrials<'_>,
) -> Result<Vec<Finding>> {
    // Each source has a space of its own, and each of its targets is a slot.
    let mut slots = Vec::new();
    let mut trials = Vec::new();
    for source in sources {
        for target in &source.targets {
            let filter = Filter {
                system,
                constraints: &request.expressions.constraints,
                devices: vec![target.device.as_ref()],
                has_figures: true,
            };
            let space = Space::new(&source.unit.points, Point::new(), &filter, None)?;
            trials.extend(space.trials().iter().map(|one| Trial { slot: slots.len(), ..*one }));
            slots.push(CompileSlot { build: Build::new(source, target, nvcc), space });
        }
    }
    let backend = CompileOnly { compiler: Compiler::new(system, nvcc), slots };
    check_unused(&backend.compiler, request, sources)?;
    let compiled = run_trials(&backend, trials)?;

    system.warn_all(backend.slots.iter().filter_map(|slot| slot.build.specific_code_warning()));
    system.warn_all(compiled.values().find_map(|point| point.warning.clone()));
    let mut findings = Vec::new();
    for (trial, point) in compiled {
        let CompileSlot { build, space } = &backend.slots[trial.slot];
        findings.extend(point.kernels.into_iter().map(|outcome| Finding {
            input: build.source.input,
            file: build.source.unit.name.clone(),
            target: Arc::clone(build.target),
            arch: build.target.arch,
            params: space.params(trial.point),
            outcome,
        }));
    }
    Ok(findings)
}

/// Fails if an expression has a name that is no parameter, figure or field of the GPU.
pub(crate) fn check_names(
    request: &Request<'_>,
    probes: &[Probe],
    sources: &[Source],
) -> Result<()> {
    let given = probes.iter().flat_map(Probe::param_names);
    let declared = sources.iter().flat_map(|source| source.unit.points.names());
    request.expressions.check_names(&given.chain(declared).collect::<Vec<_>>())
}

/// What the caller's files gave.
pub(crate) struct Examined {
    /// In the order of the files.
    pub findings: Vec<Finding>,
    /// Those of the files that are sources.
    pub sources: Vec<Source>,
    /// The positions of the built files that have no GPU code.
    pub without_code: Vec<usize>,
    /// The toolkit, if one was needed.
    pub nvcc: Option<Nvcc>,
}

impl Examined {
    /// Whether one of the caller's files was examined, and has no kernel.
    fn is_empty(&self, input: usize) -> bool {
        let mut own = self.findings.iter().filter(|finding| finding.input == input).peekable();
        self.without_code.contains(&input) || (own.peek().is_some() && own.all(Finding::is_empty))
    }

    /// A file without a kernel is no fault, if another has some.
    fn check_for_kernels(&self, system: &System, probes: &[Probe]) -> Result<()> {
        let empty = (0..probes.len()).filter(|input| self.is_empty(*input));
        let empty: Vec<_> = empty.map(|input| probes[input].name()).collect();
        let error = Error::new(
            Code::BadParam,
            format!("no kernel is in {}", text::excerpt(&empty.join(", "))),
        )
        .with_fix("name a source, a compile_commands.json or a built file that has kernels");
        if empty.len() == probes.len() {
            return Err(error);
        }
        if !empty.is_empty() {
            system.warn(Warning {
                code: Code::NoGpuCode,
                ..error.to_warning("the other files have some")
            });
        }
        Ok(())
    }

    pub(crate) fn answer(
        self,
        system: &System,
        access: &Access,
        request: &Request<'_>,
        probes: &[Probe],
    ) -> Result<Kernels> {
        let answer = if let ([_], [source]) = (probes, &self.sources[..]) {
            answer::of_lone_source(system, access, request, source, self.findings)?
        } else {
            self.check_for_kernels(system, probes)?;
            answer::of(system, access, request, &self.findings)?
        };
        let describe = |nvcc| Toolkit { selected: true, ..toolkit::describe(system, &nvcc) };
        let flags = flags_of(probes);
        let secrets = Secrets::of(&system.env, &flags);
        Ok(Kernels {
            toolkit: self.nvcc.map(describe),
            flags: flags.iter().map(|flag| secrets.hide(flag)).collect(),
            flags_digest: digest::of_words(&flags),
            ..answer
        })
    }
}

fn flags_of(probes: &[Probe]) -> Vec<String> {
    let mut lists: Vec<_> = probes.iter().map(Probe::nvcc_flags).collect();
    lists.dedup();
    lists.concat().iter().map(|flag| flag.to_string_lossy().into_owned()).collect()
}

/// The kernels of `probes`, which are all sources, on the GPUs of each of `queries`.
#[cfg_attr(feature = "full", expect(dead_code, reason = "`tasks/kernel` takes any file"))]
pub(crate) fn kernels(
    system: &System,
    queries: &[Query<'_>],
    plan_options: &PlanOptions,
    probes: &[Probe],
    options: &KernelOptions,
) -> Result<Kernels> {
    let request = Request::new(options)?;
    let mut sources = Vec::new();
    for (input, probe) in probes.iter().enumerate() {
        sources.push(Source::load(input, probe, &request)?);
    }
    check_names(&request, probes, &sources)?;
    let access = queries[0].access;
    let nvcc = access.tools.select(system)?;
    let targets = targets::of_queries(system, queries, plan_options, Some(&nvcc))?;
    for source in &mut sources {
        source.targets.clone_from(&targets);
    }
    let findings = compile(system, &nvcc, &request, &sources, &run_trials)?;
    let examined = Examined { findings, sources, without_code: Vec::new(), nvcc: Some(nvcc) };
    examined.answer(system, access, &request, probes)
}

/// Every kernel of a build script's source, for that build's own targets.
pub(crate) fn in_build(
    system: &System,
    access: &Access,
    nvcc: &Nvcc,
    probe: &Probe,
    archs: &[(Arch, Option<Device>)],
    options: &KernelOptions,
) -> Result<Kernels> {
    let request = Request::new(options)?;
    request.expressions.check_names(&[])?;
    let targets = archs.iter().map(|(arch, device)| KernelTarget {
        arch_list: archs.iter().map(|(arch, _)| *arch).collect(),
        ..KernelTarget::fixed(*arch, device.clone())
    });
    let source =
        Source { targets: targets.map(Arc::new).collect(), ..Source::load(0, probe, &request)? };
    let findings = compile(system, nvcc, &request, std::slice::from_ref(&source), &run_trials)?;
    answer::of_lone_source(system, access, &request, &source, findings)
}
