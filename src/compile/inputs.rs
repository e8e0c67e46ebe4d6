//! Asks the tools what a job would read if it were compiled now.
//!
//! Flags cannot tell that: a new header or library may come earlier in a search, and a macro or
//! `__has_include` may choose among files. So each preprocessor and linker step of nvcc's plan is
//! run in a quick form. A job that cannot be vouched for has no [`Inputs`], and is not cached.

use super::{
    Product,
    dryrun::{Dryrun, Step, StepKind},
    movable, preprocessed,
    workspace::Workspace,
};
use crate::{
    base::error::Result,
    host::{
        cache::Key,
        env::{absolute, which_in},
        files,
        process::{Command, Output},
    },
    toolkit::nvcc::PROGRAM_PATHS,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

/// With one of these, a source reads the clock, a file through the assembler, or a precompiled header.
const UNTRACKABLE: [&str; 7] = [
    "__DATE__",
    "__TIME__",
    "__TIMESTAMP__",
    ".incbin",
    "GCC pch_preprocess",
    ".include \"",
    ".include \\\"",
];

pub(super) struct Inputs {
    /// Changes with anything that the job would read.
    pub digest: Key,
    /// The programs, headers and libraries among that.
    pub files: Vec<String>,
    /// The sources and headers of a job in place. They count by their text, so that a checkout or
    /// a `touch` costs no compile, and are not among `files`.
    pub texts: Vec<String>,
    /// What [`identity_of`] gave for those files.
    pub identity: String,
    /// The first `#error` or missing header. What comes after it was not read.
    pub stopped_at: Option<String>,
    /// The job's movable directories on whose names the digest does not depend.
    pub unkeyed_dirs: Vec<String>,
}

/// What is known of a job's reads, even if that is not enough for the cache.
#[derive(Default)]
pub(super) struct Seen {
    /// Each header, and whether the compiler takes it for a system header.
    pub headers: BTreeMap<PathBuf, bool>,
    /// The toolkit's stages, what the linker opens, and what the assembler embeds.
    pub binaries: BTreeSet<PathBuf>,
    /// Where headers are searched, whether or not those directories exist.
    pub search_dirs: BTreeSet<PathBuf>,
    /// The host compiler's own macros, and those of its flags.
    pub predefined_macros: String,
    /// A parameter that the source defines again, and the file in which it does.
    pub redefinition: Option<(String, String)>,
    /// Whether the preprocessor stopped at an error.
    pub has_stopped: bool,
}

pub(super) fn first_error(diagnostics: &str) -> Option<&str> {
    diagnostics.lines().find(|line| line.contains("error"))
}

pub(super) fn identity_of(files: &[String]) -> String {
    Key::of_files(files).to_string()
}

/// What has been learned so far.
struct Survey<'a> {
    workspace: &'a Workspace<'a>,
    digest: Key,
    files: BTreeSet<PathBuf>,
    texts: BTreeSet<PathBuf>,
    stopped_at: Option<String>,
    /// Whether all that was met can be vouched for.
    is_sure: bool,
    /// Whether a flag puts the paths of sources and headers into the product.
    records_paths: bool,
    unkeyed_dirs: Vec<&'a str>,
    seen: Seen,
}

impl Inputs {
    pub(super) fn ask(workspace: &Workspace<'_>) -> Result<(Option<Self>, Seen)> {
        let mut survey = Survey {
            workspace,
            digest: Key::new("survey"),
            files: BTreeSet::new(),
            texts: BTreeSet::new(),
            stopped_at: None,
            is_sure: true,
            records_paths: false,
            unkeyed_dirs: workspace.job.dirs.all(),
            seen: Seen::default(),
        };
        if workspace.job.product == Product::AssembledCubin {
            survey.add_stage_program(Some(workspace.nvcc.ptxas(workspace.system)?));
        } else {
            survey.add_plan()?;
        }
        let seen =
            Seen { has_stopped: survey.stopped_at.is_some(), ..std::mem::take(&mut survey.seen) };
        Ok((survey.finish(), seen))
    }
}

impl Survey<'_> {
    fn finish(mut self) -> Option<Inputs> {
        if !self.is_sure {
            return None;
        }
        // nvcc's plan names a source in these ways too.
        let mut aliases = Vec::new();
        for source in &self.workspace.job.paths {
            aliases.extend([absolute(source), files::real(source)]);
            self.texts.insert(source.clone());
        }
        let (mut files, mut texts) = (Vec::new(), Vec::new());
        for path in &self.files {
            if !self.texts.contains(path) && !aliases.contains(path) {
                files.push(path.to_str()?.to_owned());
            }
        }
        // The preprocessor's quick form drops some lines that make code, such as `#pragma omp`.
        let mut contents = BTreeSet::new();
        for path in &self.texts {
            let name = path.to_str()?.to_owned();
            let key = Key::new("text").text(self.workspace.job.dirs.hide(name.clone()));
            contents.insert(key.bytes(&fs::read(path).unwrap_or_default()).to_string());
            texts.push(name);
        }
        let identity = identity_of(&files);
        let digest = self.digest.text(&identity).texts(contents);
        let unkeyed_dirs = self.unkeyed_dirs.into_iter().map(String::from).collect();
        Some(Inputs { digest, files, texts, identity, stopped_at: self.stopped_at, unkeyed_dirs })
    }

    fn add_text(&mut self, text: &str) {
        self.digest = self.digest.text(self.workspace.without_own_name(text));
    }

    /// A file that a tool has named, as this process reaches it; `None` for one of the job's own.
    fn outside_file(&self, path: &Path) -> Option<PathBuf> {
        let scratch = self.workspace.scratch.path();
        // The link to the source's directory leads out of the temporary one.
        let path = if path.starts_with(scratch) {
            files::real(path)
        } else {
            self.workspace.resolve(path)
        };
        (!path.starts_with(scratch)).then_some(path)
    }

    fn add_file(&mut self, path: &Path) {
        if let Some(path) = self.outside_file(path) {
            self.is_sure &= path.is_file();
            self.files.insert(path);
        }
    }

    fn add_binary(&mut self, path: &Path) {
        self.seen.binaries.extend(self.outside_file(path));
        self.add_file(path);
    }

    fn note_header(&mut self, name: &str, is_system: bool) {
        if let Some(path) = self.outside_file(Path::new(name)) {
            self.seen.headers.entry(path).or_insert(is_system);
        }
    }

    /// A script may run anything, and no stage can be asked what it read.
    fn add_stage_program(&mut self, program: Option<PathBuf>) {
        match program {
            Some(program) if !files::is_script(&program) => self.add_binary(&program),
            _ => self.is_sure = false,
        }
    }

    fn add_plan(&mut self) -> Result<()> {
        let Workspace { system, scratch, .. } = self.workspace;
        // With `--keep`, the files between the steps have the same names in each run.
        let command = self.workspace.command()?.args(["--dryrun", "--keep"]);
        let output = command.run_tool(system, scratch)?;
        let plan = Dryrun::parse(if output.succeeded() { &output.stderr } else { "" });
        self.is_sure &= !plan.hides_inputs;
        self.add_plan_text(&output.stderr);
        if plan.steps.iter().any(movable::records_paths) {
            self.add_recorded_paths();
        }
        for step in &plan.steps {
            self.add_named_files(step);
            match step.kind {
                StepKind::ReadSource => self.add_source(&plan, step)?,
                StepKind::CompileGenerated => self.add_internal_headers(),
                StepKind::Stage => self.add_stage(&plan, step),
                StepKind::Link => self.add_link(&plan, step)?,
            }
        }
        Ok(())
    }

    /// The plan, less what differs between shells and checkouts and has its effect counted elsewhere.
    fn add_plan_text(&mut self, plan: &str) {
        let sets_program_path =
            |line: &str| PROGRAM_PATHS.iter().any(|name| line.starts_with(&format!("#$ {name}=")));
        let mut text: String =
            plan.split_inclusive('\n').filter(|line| !sets_program_path(line)).collect();
        for source in &self.workspace.job.paths {
            let real = files::real(source);
            text = text.replace(&format!("--orig_src_path_name \"{}\"", real.display()), "");
        }
        self.add_text(&text);
    }

    /// Puts a path into the digest as it is, with no stand-in.
    fn add_path(&mut self, path: &Path) {
        self.digest = self.digest.text(path);
        self.unkeyed_dirs.retain(|dir| !path.starts_with(dir));
    }

    /// Debug information and its like name each source, and the compiler's working directory.
    fn add_recorded_paths(&mut self) {
        self.records_paths = true;
        for source in &self.workspace.job.paths {
            self.add_path(&files::real(source));
            self.add_path(&files::real(&self.workspace.resolve(".".as_ref())));
        }
    }

    /// Adds what the code gets of the names of the movable directories that `text` has.
    fn add_named_dirs(
        &mut self,
        plan: &Dryrun,
        step: &Step,
        args: &[&str],
        text: &str,
    ) -> Result<()> {
        // gcc marks its working directory so under `-g`, even if a wrapper adds that.
        if !self.records_paths && text.lines().take(3).any(|line| line.ends_with("//\"")) {
            self.add_recorded_paths();
        }
        let named = self.workspace.job.dirs.named_in(text);
        if named.is_empty() {
            return Ok(());
        }
        let path = self.workspace.scratch.path().join("survey-code.ii");
        self.is_sure &= self.run(plan, step, &[args, &["-P"]].concat(), &path)?.succeeded();
        let bytes = self.workspace.read(&path)?.unwrap_or_default();
        let code = String::from_utf8_lossy(&bytes);
        // `-fmacro-prefix-map` may leave any part of a path, so all the code counts.
        self.digest = self.digest.bytes(&bytes);
        let gets_paths = self.records_paths || movable::asks_for_own_path(&code);
        for dir in named.into_iter().filter(|dir| gets_paths || code.contains(dir)) {
            self.add_path(dir.as_ref());
        }
        Ok(())
    }

    /// Adds each file that a step's arguments name: an object, a plugin, a version script.
    fn add_named_files(&mut self, step: &Step) {
        for word in &step.words[1..] {
            let parts = word.split([',', '=']).chain([word.as_str()]).map(Path::new);
            for path in
                parts.filter(|path| path.is_absolute() || self.workspace.runs_in_working_dir())
            {
                if self.workspace.resolve(path).is_file() {
                    self.add_file(path);
                }
            }
        }
    }

    /// The generated code does not exist yet. It includes only the toolkit's internal headers.
    fn add_internal_headers(&mut self) {
        let nvcc = self.workspace.nvcc;
        let runtime = nvcc.header("crt/host_runtime.h");
        let internal = runtime.as_deref().and_then(Path::parent).map(|dir| files::list(dir, ""));
        self.files.extend(internal.into_iter().flatten());
        self.files.extend(nvcc.header("fatbinary_section.h"));
    }

    fn add_stage(&mut self, plan: &Dryrun, step: &Step) {
        self.add_stage_program(program_of(plan, step));
        if let Some(libdevice_dir) = plan.variable("NVVMIR_LIBRARY_DIR") {
            self.files.extend(files::list(Path::new(libdevice_dir), ""));
        }
        // nvlink cannot list its libraries, so each archive that it may take counts, there or not.
        let values = |option| step.words.iter().filter_map(move |word| word.strip_prefix(option));
        for dir in values("-L") {
            self.files.extend(values("-l").map(|name| Path::new(dir).join(format!("lib{name}.a"))));
        }
    }

    /// Runs a step of the host compiler's with `args` in place of its own, writing to `output`.
    fn run(&self, plan: &Dryrun, step: &Step, args: &[&str], output: &Path) -> Result<Output> {
        let Workspace { system, scratch, .. } = self.workspace;
        let program = program_of(plan, step).unwrap_or_else(|| step.words[0].clone().into());
        let mut command = Command::tool(program, system, scratch)
            .in_working_dir(self.workspace.runs_in_working_dir())
            .in_dir(self.workspace.working_dir())
            .args(args)
            .args(["-o".as_ref(), output]);
        for name in PROGRAM_PATHS {
            if let Some(value) = plan.variable(name) {
                command = command.var(name, value);
            }
        }
        command.run_tool(system, scratch)
    }

    /// Adds a source as the preprocessor reads it now, and the headers that it includes.
    fn add_source(&mut self, plan: &Dryrun, step: &Step) -> Result<()> {
        let path = self.workspace.scratch.path().join("survey.ii");
        let mut args = arguments_of(step);
        if let Some(compile) = args.iter_mut().find(|arg| **arg == "-c") {
            *compile = "-E";
            // Unlike a compile, `-E` would pass over a precompiled header in silence.
            args.push("-fpch-preprocess");
        }
        if program_of(plan, step).is_some_and(|program| files::is_script(&program)) {
            // A wrapper may add flags of its own, which the compiler behind it can show.
            let shown = self.run(plan, step, &[&args[..], &["-###"]].concat(), &path)?;
            self.add_text(&shown.stderr);
        }
        // Leaving macros unexpanded halves the time. Not every compiler or source allows it.
        let quick =
            self.run(plan, step, &[&args[..], &["-fdirectives-only", "-v", "-H"]].concat(), &path)?;
        let (is_quick_enough, listing) =
            (quick.succeeded() || quick.was_stopped(), quick.stderr.clone());
        let expand = |survey: &Self| survey.run(plan, step, &[&args[..], &["-dD"]].concat(), &path);
        let output = if is_quick_enough { quick } else { expand(self)? };
        // It is what a wrapper such as ccache has found on `PATH`.
        if let Some(program) = preprocessed::compiler_proper(&listing) {
            self.add_file(&files::real(&program));
        }
        for program in preprocessed::own_binutils(&listing) {
            if self.workspace.resolve(&program).is_file() {
                self.add_file(&program);
            }
        }
        let dirs = preprocessed::search_dirs(&listing);
        self.seen
            .search_dirs
            .extend(dirs.iter().filter_map(|dir| self.outside_file(dir)).collect::<Vec<_>>());
        if !output.succeeded() {
            let said = self.workspace.diagnostics(&output);
            let error = first_error(&said).map(str::to_owned);
            self.is_sure &= error.is_some() && !output.was_stopped() && !output.has_crashed();
            self.stopped_at = self.stopped_at.take().or(error);
            self.add_text(&output.stderr);
            for header in preprocessed::listed_headers(&listing) {
                self.note_header(header, true);
            }
            return Ok(());
        }
        let bytes = self.workspace.read(&path)?.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        self.add_preprocessed(&text);
        self.add_named_dirs(plan, step, &args, &text)?;
        self.seen.predefined_macros += &preprocessed::predefined_macros(&text);
        if self.seen.redefinition.is_none() {
            self.seen.redefinition = preprocessed::redefinition(&text, &self.workspace.job.params);
        }
        let embeds = [".incbin", ".include \\\""].iter().any(|word| text.contains(word));
        // The quick form does not run `_Pragma`, which can change what is included.
        let has_pragma = ["pop_macro", "_Pragma(\"once"].iter().any(|word| text.contains(word));
        if embeds || has_pragma {
            self.is_sure &= expand(self)?.succeeded();
            let bytes = self.workspace.read(&path)?.unwrap_or_default();
            let expanded = String::from_utf8_lossy(&bytes);
            self.add_preprocessed(&expanded);
            self.add_embedded_files(&expanded, &dirs);
        }
        Ok(())
    }

    /// Adds the preprocessor's output, and the headers that it names.
    fn add_preprocessed(&mut self, text: &str) {
        self.is_sure &= !text.is_empty() && !UNTRACKABLE.iter().any(|word| text.contains(word));
        self.add_text(text);
        for (header, is_system) in preprocessed::included_files(text) {
            self.note_header(&header, is_system);
            if self.workspace.job.paths.is_empty() {
                self.add_file(Path::new(&header));
            } else {
                self.is_sure &= Path::new(&header).is_file();
                self.texts.insert(header.into());
            }
        }
    }

    /// The assembler looks for these in its working directory, and then where headers are.
    fn add_embedded_files(&mut self, expanded: &str, search_dirs: &[PathBuf]) {
        for name in preprocessed::assembler_files(expanded) {
            let mut paths = [PathBuf::from(&name)]
                .into_iter()
                .chain(search_dirs.iter().map(|dir| dir.join(&name)));
            if let Some(path) = paths.find(|path| self.workspace.resolve(path).is_file()) {
                self.add_binary(&path);
            }
        }
    }

    /// Adds the files that the linker opens now. Without the job's objects the link fails, but
    /// only after it has looked for every library.
    fn add_link(&mut self, plan: &Dryrun, step: &Step) -> Result<()> {
        let scratch = self.workspace.scratch.path();
        let mut args = arguments_of(step);
        args.retain(|arg| !(Path::new(arg).starts_with(scratch) && arg.ends_with(".o")));
        // With no objects no shared library is needed, and the ones that they need would go unseen.
        args.splice(..0, ["-Wl,--verbose", "-Wl,--no-as-needed"]);
        let output = self.run(plan, step, &args, &scratch.join("survey.out"))?;
        let said = format!("{}\n{}", output.stdout, output.stderr);
        let opened: Vec<_> = said.lines().filter_map(opened_file).collect();
        // Other linkers than GNU's do not say, and a thin archive's members are files of their own.
        let is_thin =
            |path: &&str| files::head(Path::new(path), 7).is_some_and(|start| start == "!<thin>");
        self.is_sure &= !opened.is_empty()
            && !opened.iter().any(is_thin)
            && !output.was_stopped()
            && !output.has_crashed();
        for path in opened {
            self.add_binary(Path::new(path));
        }
        // The first line has the linker's version.
        self.add_text(output.stdout.lines().next().unwrap_or_default());
        Ok(())
    }
}

fn program_of(plan: &Dryrun, step: &Step) -> Option<PathBuf> {
    which_in(&step.words[0], plan.variable("PATH").map(AsRef::as_ref))
}

/// A step's arguments, without its output file.
fn arguments_of(step: &Step) -> Vec<&str> {
    let mut args: Vec<&str> = step.words[1..].iter().map(String::as_str).collect();
    if let Some(at) = args.iter().rposition(|arg| *arg == "-o") {
        args.drain(at..args.len().min(at + 2));
    }
    args
}

/// The file in a line of GNU ld's or gold's log, if it says that one was opened.
fn opened_file(line: &str) -> Option<&str> {
    if let Some(script) = line.strip_prefix("opened script file ") {
        return Some(script);
    }
    // A library that another one needs: `found libb.so at /lib/libb.so`.
    if let Some(needed) = line.strip_prefix("found ") {
        return Some(needed.split_once(" at ")?.1);
    }
    line.split_once("ttempt to open ")?.1.strip_suffix(" succeeded")
}
