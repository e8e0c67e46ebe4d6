//! The files of a `compile_commands.json`, with their build's own toolkit and targets.

use crate::{
    Arch, Code, Error, Probe, Target, Warning,
    base::{error::Result, text},
    compile::dryrun::default_arch,
    gpus::{Query, recording::Recording},
    host::{files, system::System},
    kernel::{
        Finding,
        request::Request,
        source::Source,
        targets::{self, KernelTarget},
    },
    plan::config::PlanOptions,
    probe::compile_commands::{CompileCommand, CompileCommands, Gencode},
    toolkit::{Choice, nvcc::Nvcc, search},
};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

/// The commands of all such files, each with the position of its file among the caller's.
#[derive(Default)]
pub(super) struct Project(Vec<(usize, CompileCommand)>);

/// Targets, and for each GPU that gets none of them, an arch to file that under and the cause.
#[derive(Clone, Default)]
struct Choices {
    targets: Vec<KernelTarget>,
    faults: Vec<(Arch, Error)>,
}

/// A command's targets in the form of `--arch`.
fn target_list(command: &CompileCommand) -> String {
    let targets = command.gencodes.iter().map(|gencode| gencode.target.to_string());
    text::join(targets.chain(command.arch_set.clone()), " ")
}

/// What nvcc builds when it is given no target: one arch's machine code and PTX.
fn default_gencodes(system: &System, nvcc: &Nvcc) -> Result<Vec<Gencode>> {
    let arch = default_arch(system, nvcc)?;
    let gencode = |ptx| Gencode { target: Target { arch, ptx }, virtual_arch: arch };
    Ok(vec![gencode(false), gencode(true)])
}

/// The compiler, or directory of compilers, that a command names, if `PATH` leads there too.
fn compiler_on_path(system: &System, named: &Path) -> Option<PathBuf> {
    let is_named =
        |found: &PathBuf| named.is_absolute() && files::real(found) == files::real(named);
    if let Some(dir) = system.env.paths("PATH").into_iter().find(is_named) {
        return Some(dir);
    }
    let name = files::name(named);
    let is_compiler = |word| {
        ["gcc", "g++", "cc", "c++", "clang", "clang++", "cl", "icpx", "nvc++"].contains(&word)
    };
    let found = system.env.which(&name).filter(|_| name.split(['-', '.']).any(is_compiler))?;
    (named == Path::new(&name) || is_named(&found)).then_some(found)
}

/// Of a build's own `list` of targets, those that each named GPU would run, or else all.
fn choose(
    system: &System,
    queries: &[Query<'_>],
    plan_options: &PlanOptions,
    nvcc: &Nvcc,
    command: &CompileCommand,
) -> Result<Choices> {
    let list = target_list(command);
    let mut choices = Choices::default();
    if plan_options.targets.is_some() {
        for query in queries {
            choices.targets.extend(targets::of_query(system, query, plan_options, Some(nvcc))?);
        }
        return Ok(choices);
    }
    let options = PlanOptions { targets: Some(list.parse()?), ..plan_options.clone() };
    for query in queries {
        let is_named = query.recording.is_some() || query.selector.device.is_some();
        let found = targets::of_query(system, query, &options, Some(nvcc)).and_then(|mut found| {
            found.retain(|target| !is_named || target.device.is_some());
            if found.is_empty() {
                let message =
                    format!("of {list}, the GPU gets only PTX, whose needs its driver decides");
                return Err(Error::new(Code::ValueUnknown, message)
                    .with_fix("add its arch to the build's targets, or try that out with --arch"));
            }
            // Unlike ours, nvcc's `native` is the plain target.
            if command.arch_set.as_deref() == Some("native") && !plan_options.specific {
                for target in &mut found {
                    for arch in target.arch_list.iter_mut().chain([&mut target.arch]) {
                        *arch = arch.capability().into();
                    }
                }
            }
            Ok(found)
        });
        let is_fault_of_file = |error: &Error| {
            [Code::NoMatchingDevice, Code::ValueUnknown, Code::ArchUnsupported]
                .contains(&error.code())
        };
        match (found, command.gencodes.first()) {
            (Ok(found), _) => choices.targets.extend(found),
            (Err(error), Some(first)) if is_fault_of_file(&error) => {
                let error = match &query.recording {
                    Some(Recording::Gpu(name)) => error.about(name),
                    _ => error,
                };
                choices.faults.push((first.target.arch, error));
            }
            (Err(error), _) => return Err(error),
        }
    }
    Ok(choices)
}

/// `target` with the virtual archs that `command` gives it.
fn with_virtual_archs(target: &KernelTarget, command: &CompileCommand) -> KernelTarget {
    let own = command.gencodes.iter().find(|one| !one.target.ptx && one.target.arch == target.arch);
    let virtual_arch = own.map(|own| own.virtual_arch).filter(|older| *older != target.arch);
    let mut target = KernelTarget { virtual_arch, ..target.clone() };
    if own.is_some() {
        target.arch_list = command.gencodes.iter().map(|one| one.virtual_arch).collect();
    }
    target
}

impl Project {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reads the file that `probe` names, if that is a list of commands, and says whether it is.
    pub(super) fn take(&mut self, system: &System, input: usize, probe: &Probe) -> Result<bool> {
        let Some(path) = probe.path().filter(|path| CompileCommands::is_named(path)) else {
            return Ok(false);
        };
        let CompileCommands { commands, foreign } = CompileCommands::read(path, probe)?;
        if commands.is_empty() {
            let message = format!("in {}, nvcc compiles no CUDA file", path.display());
            return Err(Error::new(Code::BadParam, message)
                .with_fix("configure the build with CUDA and nvcc, or name the built files"));
        }
        if !foreign.is_empty() {
            let names = text::join(foreign.iter().map(|path| files::name(path)), ", ");
            let message = format!(
                "these are left out, since nvcc does not compile them: {}",
                text::excerpt(&names)
            );
            system.warn(Warning::new(Code::ValueUnknown, message, "name the built files"));
        }
        self.0.extend(commands.into_iter().map(|command| (input, command)));
        Ok(true)
    }

    /// The build's own nvcc, if the search finds it too and the caller names no other.
    pub(super) fn select_toolkit(
        &self,
        system: &System,
        tools: &Choice,
        is_gate: bool,
    ) -> Result<Option<Nvcc>> {
        let Some((_, first)) = self.0.first() else { return Ok(None) };
        let (mut tools, is_named) = (tools.clone(), tools.explicit(system)?.is_some());
        if !is_named && first.nvcc.is_absolute() {
            let own = files::real(&first.nvcc);
            tools.nvcc = search::candidates(system).find(|it| it.real == own).map(|it| it.path);
        }
        let nvcc = tools.select(system)?;
        let used = files::real(&nvcc.caller.candidate.program);
        let mut own = self.0.iter().map(|(_, command)| &command.nvcc);
        if let Some(other) = own.find(|own| own.is_absolute() && files::real(own) != used) {
            let fix = "name the toolkit to use with --nvcc";
            let (other, used) = (other.display(), used.display());
            if is_gate && !is_named {
                let message = format!("the build uses {other}, for which {used} cannot vouch");
                return Err(Error::new(Code::ToolkitConflict, message).with_fix(fix));
            }
            let message = format!("the build uses {other}, but the figures are from {used}");
            system.warn(Warning::new(Code::ToolkitConflict, message, fix));
        }
        Ok(Some(nvcc))
    }

    /// Gives each command what nvcc would use where it names nothing, or what may not be run.
    pub(super) fn complete(&mut self, system: &System, nvcc: &Nvcc) -> Result<()> {
        let mut default = None;
        for (_, command) in &mut self.0 {
            if target_list(command).is_empty() {
                if default.is_none() {
                    default = Some(default_gencodes(system, nvcc)?);
                }
                command.gencodes = default.clone().unwrap_or_default();
            }
            let Some(named) = command.ccbin.as_ref().filter(|_| nvcc.caller.ccbin.is_none()) else {
                continue;
            };
            match compiler_on_path(system, named) {
                Some(found) => {
                    command.probe = command.probe.clone().flags(["-ccbin".into(), found])
                }
                None => {
                    let message = format!(
                        "the build's host compiler, {}, is not on PATH, so nvcc's default is used",
                        named.display()
                    );
                    system.warn(Warning::new(
                        Code::ToolkitConflict,
                        message,
                        "name it with --ccbin",
                    ));
                }
            }
        }
        Ok(())
    }

    /// The sources to compile, and a failure for each that cannot be.
    pub(super) fn sources(
        &self,
        system: &System,
        queries: &[Query<'_>],
        plan_options: &PlanOptions,
        nvcc: &Nvcc,
        request: &Request<'_>,
    ) -> Result<(Vec<Source>, Vec<Finding>)> {
        let (mut sources, mut failures) = (Vec::new(), Vec::new());
        let mut by_list = BTreeMap::new();
        for (input, command) in &self.0 {
            let list = target_list(command);
            if !by_list.contains_key(&list) {
                by_list.insert(list.clone(), choose(system, queries, plan_options, nvcc, command)?);
            }
            let Choices { targets, mut faults } = by_list[&list].clone();
            match Source::load(*input, &command.probe, request) {
                Ok(_) if command.has_lto => {
                    let error = Error::new(
                        Code::ValueUnknown,
                        "link-time optimization decides what its kernels need",
                    )
                    .with_fix("name the linked program or library");
                    faults.extend(targets.first().map(|target| (target.arch, error)));
                }
                Ok(source) => {
                    let targets =
                        targets.iter().map(|target| Arc::new(with_virtual_archs(target, command)));
                    sources.push(Source { targets: targets.collect(), ..source });
                }
                // A generated source is not there until the build has run.
                Err(error) if !command.probe.path().is_some_and(|path| path.exists()) => {
                    let error = error
                        .with_fix("run the build if it generates this file, or configure it again");
                    faults.extend(targets.first().map(|target| (target.arch, error)));
                }
                Err(error) => return Err(error),
            }
            failures.extend(faults.into_iter().map(|(arch, error)| Finding {
                input: *input,
                file: command.probe.name(),
                target: Arc::new(KernelTarget::fixed(arch, None)),
                arch,
                params: serde_json::Map::new(),
                outcome: Err(error),
            }));
        }
        Ok((sources, failures))
    }
}
