//! The conditions under which a step is tried, and how a step fails.

use super::diagnoser::{change::Change, experiments::Proven};
use crate::{
    Code, Error, Version,
    base::{error::Result, text},
    compile::diagnose,
    host::{
        process::{Command, Ending, Output},
        scratch::{Purpose, Scratch},
        system::System,
    },
    tasks::explain::{self, Cause},
    toolkit::{
        Choice,
        nvcc::Nvcc,
        search::{self, Candidate},
    },
};
use std::{path::PathBuf, sync::OnceLock};

/// The program whose flags the user gives for their own files.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Builder {
    Nvcc,
    HostCompiler,
}

/// The user's variables, tools and flags, or those of an experiment.
#[derive(Clone)]
pub(crate) struct Setup {
    pub system: System,
    pub tools: Choice,
    /// The flags of the user's own file, each with its value.
    pub flags: Vec<Vec<String>>,
    /// `None` unless the step builds the user's own files.
    pub builder: Option<Builder>,
    /// The fixes that earlier checks have found.
    pub proven: Proven,
    nvcc: OnceLock<Result<Nvcc>>,
}

impl Setup {
    pub(crate) fn new(system: System, tools: Choice, flags: Vec<Vec<String>>) -> Self {
        Self {
            system,
            tools,
            flags,
            builder: None,
            proven: Proven::default(),
            nvcc: OnceLock::new(),
        }
    }

    pub(crate) fn with_flags(&self, builder: Builder, flags: Vec<Vec<String>>) -> Self {
        Self { flags, builder: Some(builder), ..self.clone() }
    }

    /// The toolkit that a build would meet first, whether or not it works.
    pub(crate) fn candidate(&self) -> Result<Candidate> {
        let named = self.tools.explicit(&self.system)?;
        named
            .or_else(|| search::candidates(&self.system).next())
            .ok_or_else(|| search::not_found(&self.system.env))
    }

    pub(crate) fn nvcc(&self) -> Result<&Nvcc> {
        let inspect = || self.tools.inspect(&self.system, self.candidate()?);
        self.nvcc.get_or_init(inspect).as_ref().map_err(Error::clone)
    }
}

/// What a step found, or why it failed.
pub(crate) type Outcome<T = String> = std::result::Result<T, Failure>;

/// Something that can be tried under any setup.
pub(crate) type Step<'a> = &'a dyn Fn(&Setup) -> Outcome;

#[derive(Clone)]
pub(crate) struct Failure {
    pub error: Error,
    /// All that the failed command printed.
    pub said: String,
    /// The change that the step itself expects to help.
    pub hint: Option<Change>,
    /// The release of the toolkit that the step needs.
    pub needs: Option<Version>,
    /// Whether the step worked, with a flaw that deserves a warning.
    pub is_mild: bool,
    /// Whether no change of the setup can help.
    pub is_final: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use Code::{DeviceBusy, OutOfMemory, OutOfResources, TempDirUnusable, Timeout};
        Self {
            said: error.evidence().unwrap_or_default().to_owned(),
            hint: None,
            needs: None,
            is_mild: false,
            is_final: matches!(
                error.code(),
                Timeout | OutOfResources | TempDirUnusable | DeviceBusy | OutOfMemory
            ),
            error,
        }
    }
}

impl Failure {
    pub(crate) fn mild(error: Error) -> Self {
        Self { is_mild: true, ..error.into() }
    }

    pub(crate) fn beyond_experiment(error: Error) -> Self {
        Self { is_final: true, ..error.into() }
    }

    /// What the table of messages recognizes in the output.
    pub(crate) fn causes(&self) -> Vec<Cause> {
        let mut causes = explain::causes(&self.said);
        causes.retain(|cause| !cause.is_status || self.error.code() != Code::CompileFailed);
        causes
    }

    pub(crate) fn with_hint(self, change: Change) -> Self {
        Self { hint: Some(change), ..self }
    }
}

/// The lines that say what is wrong, out of all that a build tool prints.
fn complaints(said: &str) -> String {
    const MARKS: [&str; 7] =
        ["error", "fatal", "undefined ", "cannot ", "not found", "could not", "unsupported"];
    let is_complaint = |line: &&str| {
        // Flags such as -Werror are no complaints.
        let words = line.split(' ').filter(|word| !word.starts_with("-W"));
        let line = text::join(words, " ").to_lowercase();
        MARKS.iter().any(|mark| line.contains(mark)) && !line.contains("warning")
    };
    // These lines are nvcc's plan and CMake's progress.
    let is_noise =
        |line: &str| ["#$", "-- ", "See also"].iter().any(|it| line.trim_start().starts_with(it));
    let lines: Vec<_> = said.lines().filter(|line| !is_noise(line)).collect();
    let mut first = lines.iter().position(is_complaint).unwrap_or(0);
    // CMake quotes a failed compile, whose own complaint says more.
    if let Some(quoted) = lines.iter().position(|line| line.contains("The output was:")) {
        first = lines[quoted..].iter().position(is_complaint).map_or(first, |at| quoted + at);
    }
    // A traceback ends with its cause.
    if lines[..first].iter().any(|line| line.starts_with("Traceback")) {
        let is_cause = |line: &&str| !line.starts_with(' ') && is_complaint(line);
        let cause = lines.iter().rposition(is_cause).unwrap_or(first);
        return text::excerpt(&lines[cause..].join("\n"));
    }
    // ninja repeats each failed command, at great length.
    let own = lines[first..].iter().take_while(|line| !line.starts_with("ninja: "));
    text::excerpt(&text::join(own.filter(|line| !line.contains(" -MF ")), "\n"))
}

/// A temporary directory in which one attempt at a step builds and runs.
pub(crate) struct Workdir<'a> {
    pub setup: &'a Setup,
    pub scratch: Scratch,
    /// Whether programs may run there.
    pub allows_programs: bool,
}

impl<'a> Workdir<'a> {
    /// A directory that holds `files`, each a name and a text.
    pub(crate) fn new(setup: &'a Setup, files: &[(&str, &str)]) -> Result<Self> {
        let mut scratch = Scratch::new(&setup.system, Purpose::Compile)?;
        let allows_programs = |scratch: &Scratch| {
            crate::host::scratch::check_base(scratch.path(), Purpose::Run).is_ok()
        };
        if !allows_programs(&scratch)
            && let Ok(other) = Scratch::new(&setup.system, Purpose::Run)
        {
            scratch = other;
        }
        for (name, text) in files {
            scratch.write(name, text)?;
        }
        Ok(Self { setup, allows_programs: allows_programs(&scratch), scratch })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(crate) fn tool(&self, program: impl Into<PathBuf>) -> Command {
        Command::tool(program, &self.setup.system, &self.scratch)
    }

    /// nvcc with cuprobe's workarounds, whose faults the earlier checks have reported.
    pub(crate) fn nvcc(&self) -> Result<Command> {
        let nvcc = self.setup.nvcc()?;
        Ok(nvcc.command(&self.setup.system, &self.scratch).args(nvcc.missing_library_flag()))
    }

    /// nvcc as the user's own builds call it.
    pub(crate) fn plain_nvcc(&self) -> Result<Command> {
        let Candidate { path, leading, .. } = self.setup.candidate()?;
        let mut command = self.tool(path).in_working_dir(true).args(leading);
        if let Some(compiler) = &self.setup.tools.ccbin {
            command = command.args(["-ccbin".as_ref(), compiler.as_os_str()]);
        }
        Ok(command)
    }

    /// Runs a command that must succeed. If it does not, the error has `code` and `message`,
    /// unless the output shows a known conflict with the host's compiler or C library.
    pub(crate) fn run(&self, command: &Command, code: Code, message: &str) -> Outcome<Output> {
        let output = command.run_tool(&self.setup.system, &self.scratch)?;
        if output.succeeded() {
            return Ok(output);
        }
        if !matches!(output.ending, Ending::Exited(_)) {
            let program = output.command.split(' ').next().unwrap_or_default();
            return Err(output.failure(code, program).into());
        }
        let said = format!("{}\n{}", output.stdout, output.stderr);
        let mut error = Error::new(code, message);
        if said.contains("unsupported GNU version") || said.contains("unsupported clang version") {
            let message = format!("{message}: the toolkit refuses the host compiler");
            error = Error::new(Code::HostCompilerUnsupported, message);
        } else if let Ok(nvcc) = self.setup.nvcc()
            && let Some(conflict) = diagnose::glibc_conflict(nvcc, &output)
        {
            error = conflict;
        }
        let evidence = format!("$ {}\n{}", output.command, complaints(&said));
        Err(Failure { said, ..error.with_evidence(evidence.trim_end()).into() })
    }
}

/// The rest of the line that starts with `label` and a space.
pub(crate) fn labelled<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let value = text.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(' '))?;
    Some(value.trim()).filter(|value| !value.is_empty())
}
