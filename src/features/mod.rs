//! What each target supports, found by assembling the instruction and by running it.

mod assemble;
mod run;

use crate::{
    Arch, Code, Error, Warning,
    base::{error::Result, json::to_object, text},
    gpus::Query,
    host::{parallel::Pool, reporter::Progress, system::System},
    plan::config::{self, PlanOptions},
    probe::template::FEATURES,
    toolkit::{diagnose, nvcc::Nvcc},
};
use assemble::Assembler;
use std::collections::BTreeMap;

/// The features of each target.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Features {
    /// One for each arch, in ascending order.
    pub targets: Vec<TargetFeatures>,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

to_object!(Features { targets, warnings });

/// The features of one target.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TargetFeatures {
    /// The target.
    pub arch: Arch,
    /// CUDA's number for the GPU that ran the kernels, if one did.
    pub ordinal: Option<u32>,
    /// By name, such as `wgmma`.
    pub features: BTreeMap<String, Feature>,
}

to_object!(TargetFeatures { arch, ordinal, features });

/// Whether one target has one feature.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Feature {
    /// What it is for, in a sentence.
    pub description: String,
    /// Whether the toolkit assembles it for the target.
    pub compiles: bool,
    /// Whether a kernel that uses it gave the right result; `None` if none was run.
    pub runs: Option<bool>,
    /// Why it does not compile.
    pub reason: Option<Lack>,
}

to_object!(Feature { description, compiles, runs, reason });

/// Why a feature does not compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lack {
    /// The toolkit is older than the instruction, so it cannot say whether the target has it.
    ToolkitTooOld,
    /// The toolkit knows the instruction, and this target does not have it.
    TargetLacksIt,
}

crate::base::json::as_word!(Lack {
    ToolkitTooOld "toolkit-too-old", TargetLacksIt "target-lacks-it"
} otherwise None);

/// One file of `probes/features`.
#[derive(Clone, Copy)]
struct Test {
    name: &'static str,
    text: &'static str,
}

impl Test {
    /// The frame alone, which any working toolkit assembles and any working GPU runs.
    const CONTROL: Self = Self { name: "control", text: "" };

    fn is_control(self) -> bool {
        self.name == Self::CONTROL.name
    }

    fn all() -> impl Iterator<Item = Self> {
        FEATURES.iter().map(|(file, text)| Self { name: file.trim_end_matches(".ptx"), text })
    }

    /// The values of its `// key: value` lines.
    fn settings(self, key: &str) -> impl Iterator<Item = &'static str> {
        let setting = move |line: &'static str| {
            line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(": ")
        };
        self.text.lines().filter_map(setting)
    }

    fn description(self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches("// ")
    }
}

/// A test and its machine code for one target, or why it has none.
struct Assembled {
    test: Test,
    cubin: Result<Vec<u8>, Lack>,
}

/// For each arch, the control and then each of `tests`.
fn build(
    system: &System,
    nvcc: &Nvcc,
    archs: &[Arch],
    tests: &[Test],
) -> Result<Vec<Vec<Assembled>>> {
    let (assembler, pool) = (Assembler::new(system, nvcc)?, Pool::new(system));
    let controls = pool.try_map(archs, |arch| assembler.assemble(Test::CONTROL, *arch))?;
    let pairs: Vec<_> =
        archs.iter().flat_map(|arch| tests.iter().map(|test| (*test, *arch))).collect();
    let progress = Progress::new(&system.reporter, "assembled", pairs.len());
    let built =
        pool.try_map(&pairs, |(test, arch)| progress.after(assembler.assemble(*test, *arch)))?;
    let mut built = built.into_iter();
    let with_tests =
        |control| [control].into_iter().chain(built.by_ref().take(tests.len())).collect();
    Ok(controls.into_iter().map(with_tests).collect())
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    Test::all().map(|test| test.name)
}

/// Whether the feature compiles for every one of `archs`, of which there must be one.
pub(crate) fn compiles_for_all(
    system: &System,
    nvcc: Option<&Nvcc>,
    archs: &[Arch],
    name: &str,
) -> Result<bool> {
    let test =
        Test::all().find(|test| test.name == name).ok_or_else(|| {
            let all = format!("there are {}", text::join(names(), ", "));
            Error::new(Code::BadParam, format!("there is no feature {name:?}"))
                .with_fix(text::suggest(name, names(), &all))
        })?;
    let Some(nvcc) = nvcc else { return Ok(false) };
    Ok(build(system, nvcc, archs, &[test])?.iter().flatten().all(|one| one.cubin.is_ok()))
}

pub(crate) fn features(
    system: &System,
    query: &Query<'_>,
    options: &PlanOptions,
) -> Result<Features> {
    let nvcc = query.access.tools.select(system)?;
    let plan = config::plan(system, query, options, Some(&nvcc))?;
    let archs = plan.archs();
    let mixed = diagnose::mixed(&nvcc, &diagnose::declared_parts(&nvcc));
    system.warn_all(mixed.map(|fault| fault.to_warning("these answers are its assembler's")));
    let built = build(system, &nvcc, &archs, &Test::all().collect::<Vec<_>>())?;

    let mut targets = Vec::new();
    for (arch, built) in archs.into_iter().zip(built) {
        let can_run = |device: &&crate::Device| {
            !device.source.is_recorded()
                && device.compute_capability.is_some_and(|c| arch.runs_on(c))
        };
        let (mut ran, mut ordinal) = (BTreeMap::new(), None);
        if !options.compile_only
            && let Some(device) = plan.candidates.iter().find(can_run)
        {
            match run::run(system, query.access, arch, device, &built) {
                Ok(results) => (ran, ordinal) = (results, device.ordinal),
                Err(fault) => {
                    system.cancel.check()?;
                    system.warn(fault.to_warning(&format!("the features of {arch} were not run")));
                }
            }
        }
        let describe = |Assembled { test, cubin }: &Assembled| {
            let feature = Feature {
                description: test.description().into(),
                compiles: cubin.is_ok(),
                runs: ran.get(test.name).copied(),
                reason: cubin.as_ref().err().copied(),
            };
            (test.name.to_owned(), feature)
        };

        targets.push(TargetFeatures {
            arch,
            ordinal,
            features: built[1..].iter().map(describe).collect(),
        });
    }
    Ok(Features { targets, warnings: system.take_warnings() })
}
