//! Compiles many instances of templates together, so that their headers are parsed once. An
//! instance that does not compile is taken out, and the others are compiled again.
//!
//! A template is instantiated by taking its address. That needs none of the kernel's parameter
//! types, and the PTX then names the instance's symbol.

use super::{
    compile::{Attempt, SourceCompiler},
    source::PointKernels,
};
use crate::{
    Code, Error,
    base::{error::Result, text},
    binary::{
        name,
        ptx::{self, Ptx},
        resources::Resources,
    },
    compile::{Author, Built, InputFile, Job, Outcome, Product, probe},
    probe::{
        instances::{self, Instances},
        points::Point,
    },
};
use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsString,
};

struct SharedCompile<'a, 'b> {
    compiler: &'a mut SourceCompiler<'b>,
    macros: &'a Point,
    outcomes: HashMap<String, Result<Resources>>,
    /// Whether the source is known to compile with no instance.
    is_source_sound: bool,
}

/// What the compiler said against one instance: the front end's errors that lead to its line, and
/// ptxas's that name its symbol.
fn complaints(diagnostics: &str, ptx: &Ptx<'_>, number: usize) -> String {
    let (said, marker) = (diagnostics.replace('\r', ""), instances::marker(number));
    let is_error = |message: &&str| {
        message.trim_start().lines().next().is_some_and(|line| line.contains("error"))
    };
    let own: Vec<_> = match ptx.address_taken_by(&marker) {
        Some(symbol) => said.lines().filter(|line| line.contains(&format!("'{symbol}'"))).collect(),
        None => said.split("\n\n").filter(|message| message.contains(&marker)).collect(),
    };
    let own = text::join(own.into_iter().filter(is_error), "\n");
    // The source that was written for the instance would only puzzle.
    let is_shown = |line: &&str| !line.contains(&format!("*{marker}")) && line.trim() != "^";
    text::join(own.lines().filter(is_shown), "\n").replace(&marker, "--instantiate")
}

/// `ptx` with 0 for the address of each instance. ptxas can give a kernel more registers if its
/// address is taken.
pub(super) fn without_addresses(ptx: &str) -> String {
    let parsed = Ptx::parse(ptx);
    let cleared = ptx.split(".entry ").map(|kernel| {
        let symbol = text::words(kernel).next().unwrap_or_default();
        match parsed.address_taken_by(symbol) {
            Some(address) if symbol.contains(instances::MARKER_START) => {
                kernel.replacen(&format!("{address};"), "0;", 1)
            }
            _ => kernel.to_owned(),
        }
    });
    text::join(cleared, ".entry ")
}

/// `flags` without `-x cu`, with which nvcc would take PTX for CUDA.
fn without_language(flags: &[OsString]) -> Vec<OsString> {
    let is_language =
        |flag: &&OsString| ["-x", "--x", "cu", "-x=cu", "--x=cu"].iter().any(|word| flag == word);
    flags.iter().filter(|flag| !is_language(flag)).cloned().collect()
}

impl SourceCompiler<'_> {
    /// Like [`attempt`](Self::attempt), with the `definitions` of instances after the source. Their
    /// addresses are taken out of the PTX before it is assembled, but the attempt's PTX has them.
    fn attempt_with(&mut self, macros: &Point, definitions: &str) -> Result<Attempt> {
        let source_job = self.job(macros, definitions, Product::Ptx);
        let front = match self.compiler.compile(&source_job)? {
            Outcome::Built(built) => built,
            other => return self.examine(other),
        };
        let ptx = String::from_utf8_lossy(&front.bytes).into_owned();
        let outcome = self.compiler.compile(&Job {
            author: Author::User {
                source_dir: None,
                working_dir: self.unit.working_dir.as_deref(),
            },
            flags: without_language(&source_job.flags),
            ..Job::new(
                InputFile::new("probe.ptx", without_addresses(&ptx)),
                Product::Cubin,
                &source_job.targets,
            )
        })?;
        match outcome {
            Outcome::Built(built) => {
                let diagnostics = front.diagnostics + &built.diagnostics;
                self.read(Built { ptx, diagnostics, may_differ: front.may_differ, ..built })
            }
            Outcome::Rejected(rejection) => Ok(self.rejected(rejection, ptx)),
            Outcome::Unfinished(error) => Ok(Attempt::Failed(error)),
        }
    }
}

fn definitions(instances: &[String]) -> String {
    instances.iter().enumerate().map(|(number, one)| instances::definition(number, one)).collect()
}

/// Each instance of `points` once.
fn instances_of(patterns: &Instances, points: &[Point]) -> Result<Vec<String>> {
    let mut instances = BTreeSet::new();
    for point in points {
        instances.extend(patterns.at(point)?);
    }
    Ok(instances.into_iter().collect())
}

impl SharedCompile<'_, '_> {
    fn attempt(&mut self, instances: &[String]) -> Result<Attempt> {
        self.compiler.attempt_with(self.macros, &definitions(instances))
    }

    fn compile(&mut self, instances: &[String]) -> Result<()> {
        if instances.is_empty() {
            return Ok(());
        }
        let attempt = self.attempt(instances)?;
        self.settle(instances, attempt)
    }

    /// Gives each of `instances` an outcome, starting from a compile of them all.
    fn settle(&mut self, instances: &[String], attempt: Attempt) -> Result<()> {
        if let Attempt::Built { kernels, ptx } = &attempt {
            self.find_kernels(instances, kernels, &Ptx::parse(ptx));
            return Ok(());
        }
        if let Attempt::Rejected { diagnostics, ptx } = &attempt {
            let others = self.take_out_blamed(instances, diagnostics, &Ptx::parse(ptx));
            if others.len() < instances.len() {
                return self.compile(&others);
            }
        }
        if instances.len() == 1 {
            self.fail_all(instances, attempt);
            return Ok(());
        }
        // Nothing says which instance is at fault, if any is.
        if !self.is_source_sound {
            let bare = self.attempt(&[])?;
            if !matches!(bare, Attempt::Built { .. }) {
                self.fail_all(instances, bare);
                return Ok(());
            }
            self.is_source_sound = true;
        }
        let (first, second) = instances.split_at(instances.len() / 2);
        self.compile(first)?;
        self.compile(second)
    }

    fn fail_all(&mut self, instances: &[String], attempt: Attempt) {
        if let Err(error) = self.compiler.conclude(attempt, self.macros) {
            self.outcomes.extend(instances.iter().map(|one| (one.clone(), Err(error.clone()))));
        }
    }

    fn find_kernels(&mut self, instances: &[String], kernels: &[Resources], ptx: &Ptx<'_>) {
        for (number, instance) in instances.iter().enumerate() {
            let symbol = ptx.address_taken_by(&instances::marker(number)).map(name::stable);
            let kernel = kernels.iter().find(|kernel| Some(&kernel.symbol) == symbol.as_ref());
            let outcome = kernel.cloned().ok_or_else(|| {
                Error::new(
                    Code::BadParam,
                    format!("{instance} is not a kernel that {} defines", self.compiler.unit.name),
                )
                .with_fix("name a __global__ function in --instantiate")
            });
            self.outcomes.insert(instance.clone(), outcome);
        }
    }

    /// Fails the instances that the compiler names, and gives the others.
    fn take_out_blamed(
        &mut self,
        instances: &[String],
        diagnostics: &str,
        ptx: &Ptx<'_>,
    ) -> Vec<String> {
        let mut others = Vec::new();
        for (number, instance) in instances.iter().enumerate() {
            let said = complaints(diagnostics, ptx, number);
            if said.is_empty() {
                others.push(instance.clone());
                continue;
            }
            let mut error = probe::rejected(self.compiler.unit, instance, self.macros, &said);
            if said.trim_start().starts_with("--instantiate") {
                error = error.with_fix("check the template's name, namespace and arguments; a parameter needs --set or --sweep");
            }
            self.outcomes.insert(instance.clone(), Err(error));
        }
        others
    }
}

/// The parameters that are not among `macros`, and that the source turns out to use as macros.
fn missing_macros(attempt: &Attempt, point: &Point, macros: &Point) -> Vec<String> {
    let Attempt::Rejected { diagnostics, .. } = attempt else { return Vec::new() };
    let is_missed =
        |name: &String| diagnostics.contains(&format!("identifier \"{name}\" is undefined"));
    let arguments = point.iter().filter(|binding| !macros.contains(binding));
    arguments.map(|binding| binding.name.clone()).filter(is_missed).collect()
}

/// Compiles the instances of `points`, which all have the same `macros`.
pub(super) fn compile(
    compiler: &mut SourceCompiler<'_>,
    patterns: &Instances,
    points: &[Point],
    macros: &Point,
) -> Result<Vec<PointKernels>> {
    let instances = instances_of(patterns, points)?;

    let mut shared =
        SharedCompile { compiler, macros, outcomes: HashMap::new(), is_source_sound: false };
    let attempt = shared.attempt(&instances)?;
    let missing = missing_macros(&attempt, &points[0], macros);
    if !missing.is_empty() {
        let mut outcomes = Vec::new();
        for point in points {
            let mut macros = macros.clone();
            macros.extend(point.iter().filter(|binding| missing.contains(&binding.name)).cloned());
            outcomes.extend(compile(compiler, patterns, std::slice::from_ref(point), &macros)?);
        }
        return Ok(outcomes);
    }
    shared.settle(&instances, attempt)?;
    let outcome = |instance: &String| shared.outcomes[instance].clone().map(|kernel| vec![kernel]);
    points.iter().map(|point| Ok(patterns.at(point)?.iter().map(outcome).collect())).collect()
}

/// The digest of the PTX that [`compile`] would start from, if there is any. ptxas is not run.
pub(super) fn digest(
    compiler: &SourceCompiler<'_>,
    patterns: &Instances,
    points: &[Point],
) -> Result<Option<u64>> {
    let appendix = definitions(&instances_of(patterns, points)?);
    let job = compiler.job(&patterns.macros(&points[0]), &appendix, Product::Ptx);
    Ok(match compiler.compiler.compile(&job)? {
        Outcome::Built(built) => Some(ptx::digest(&String::from_utf8_lossy(&built.bytes))),
        Outcome::Rejected(_) | Outcome::Unfinished(_) => None,
    })
}

/// What [`compile`] gives for one point, from an `attempt` that had just that point's instances.
pub(super) fn conclude(
    compiler: &mut SourceCompiler<'_>,
    patterns: &Instances,
    point: &Point,
    attempt: Attempt,
) -> Result<PointKernels> {
    let (instances, macros) = (patterns.at(point)?, &patterns.macros(point));
    let mut shared =
        SharedCompile { compiler, macros, outcomes: HashMap::new(), is_source_sound: true };
    shared.settle(&instances, attempt)?;
    Ok(instances
        .iter()
        .map(|one| shared.outcomes[one].clone().map(|kernel| vec![kernel]))
        .collect())
}
