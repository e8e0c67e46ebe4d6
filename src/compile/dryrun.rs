//! nvcc's plan for a job, as `--dryrun` prints it: the variables that it sets, and its commands.
//!
//! The plan shows what variables, `nvcc.profile` and options files did to the flags.

use crate::{
    Arch,
    base::error::Result,
    host::{
        scratch::{Purpose, Scratch},
        system::System,
    },
    toolkit::nvcc::Nvcc,
};
use crate::{host::files, toolkit::nvcc::STAGES};
use std::path::Path;

pub(super) struct Dryrun {
    pub variables: Vec<(String, String)>,
    pub steps: Vec<Step>,
    /// Whether there is a step of which it cannot be told all that it reads.
    pub hides_inputs: bool,
}

pub(super) struct Step {
    pub kind: StepKind,
    /// The program, then its arguments.
    pub words: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StepKind {
    /// The host compiler reads one of the job's sources, with the headers that it includes.
    ReadSource,
    /// The host compiler builds code that nvcc has generated.
    CompileGenerated,
    /// One of the toolkit's own programs, such as ptxas.
    Stage,
    /// The host compiler links a program.
    Link,
}

fn kind_of(words: &[String]) -> Option<StepKind> {
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let is_generated =
        |word: &String| word.ends_with(".cudafe1.cpp") || word.ends_with("link.stub");
    if STAGES.contains(&&*files::name(Path::new(words.first()?))) {
        Some(StepKind::Stage)
    } else if has("-c") && words.iter().any(is_generated) {
        Some(StepKind::CompileGenerated)
    } else if has("-c") || has("-E") {
        Some(StepKind::ReadSource)
    } else if has("-Wl,--start-group") {
        Some(StepKind::Link)
    } else {
        None
    }
}

/// Whether a word has a step read more arguments from a file, which the plan does not show.
fn hides_arguments(word: &str) -> bool {
    let is_option =
        |part: &str| part.starts_with('@') || part == "-optf" || part == "--options-file";
    word.split([',', '=']).any(is_option)
}

impl Dryrun {
    pub(super) fn parse(text: &str) -> Self {
        let mut plan = Self { variables: Vec::new(), steps: Vec::new(), hides_inputs: false };
        for line in text.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            if let Some((name, value)) = line.split_once('=')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                plan.variables.push((name.into(), value.into()));
            } else if !line.starts_with("rm ") && !line.starts_with("-- ") {
                let step = plan.parse_step(line);
                plan.hides_inputs |= step
                    .as_ref()
                    .is_none_or(|step| step.words.iter().any(|word| hides_arguments(word)));
                plan.steps.extend(step);
            }
        }
        plan.hides_inputs |= plan.steps.is_empty();
        plan
    }

    fn parse_step(&self, line: &str) -> Option<Step> {
        let line = line.replace("$CICC_PATH", self.variable("CICC_PATH").unwrap_or_default());
        // nvcc hands each line to a shell, which would expand these. U+FFFD stands for lost bytes.
        if line.contains(['$', '`', '\u{fffd}']) {
            return None;
        }
        let words = shlex::split(&line)?;
        Some(Step { kind: kind_of(&words)?, words })
    }

    pub(super) fn variable(&self, wanted: &str) -> Option<&str> {
        let last = self.variables.iter().rfind(|(name, _)| name == wanted);
        last.map(|(_, value)| value.as_str())
    }
}

/// The values of `__CUDA_ARCH__` that nvcc plans to build for, given `args`.
pub(crate) fn planned_archs(
    system: &System,
    nvcc: &Nvcc,
    args: &[String],
) -> Result<Option<String>> {
    let scratch = Scratch::new(system, Purpose::Compile)?;
    let command = nvcc.command(system, &scratch).args(["--dryrun", "-c", "probe.cu"]).args(args);
    let plan = command.run_tool(system, &scratch)?;
    let plan = plan.stderr + &plan.stdout;
    Ok(crate::toolkit::facts::defined(&plan, "__CUDA_ARCH_LIST__").map(Into::into))
}

/// The arch that nvcc builds machine code and PTX for when it is given no target.
pub(crate) fn default_arch(system: &System, nvcc: &Nvcc) -> Result<Arch> {
    let planned = planned_archs(system, nvcc, &[])?.unwrap_or_default();
    let first = planned.split(',').next().unwrap_or_default();
    first.strip_suffix('0').unwrap_or(first).parse()
}

#[cfg(test)]
mod tests {
    use super::{Dryrun, StepKind::*};

    #[test]
    fn each_step_is_told_apart() {
        let plan = "#$ CICC_PATH=/my cuda/nvvm\n#$ rm /t/a.reg.c\n\
            #$ \"/my gcc\"/g++ -E -DA=1 \"/t/p.cu\" -o \"/t/p.ii\"\n#$ \"$CICC_PATH/cicc\" /t/p.ii\n\
            #$ gcc -c /t/p.cudafe1.cpp -o /t/p.o\n#$ gcc -c b.cpp -o /t/b.o\n\
            #$ g++ -Wl,--start-group /t/p.o -Wl,--end-group\n";
        let steps = Dryrun::parse(plan).steps;
        let kinds: Vec<_> = steps.iter().map(|step| step.kind).collect();
        assert_eq!(kinds, [ReadSource, Stage, CompileGenerated, ReadSource, Link]);
        assert_eq!([&steps[0].words[0], &steps[1].words[0]], ["/my gcc/g++", "/my cuda/nvvm/cicc"]);
    }

    #[test]
    fn a_step_that_hides_what_it_reads_spoils_the_plan() {
        for step in [
            "gcc -E @more p.cu",
            "g++ -Wl,--start-group -Wl,@more",
            "ptxas --options-file=more p.ptx",
            "gcc -E -DV=$V p.cu",
            "gcc -E `cat more` p.cu",
            "newstage p.ptx",
        ] {
            assert!(Dryrun::parse(&format!("#$ ptxas p.ptx\n#$ {step}\n")).hides_inputs, "{step}");
        }
    }
}
