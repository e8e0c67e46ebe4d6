//! Takes the object of another build system's nvcc command from the cache.

use crate::{
    base::error::Result,
    compile::{Compiler, Job, MovableDirs, Outcome, Product},
    host::{env::Env, files, system::System},
    probe::{compile_commands::expand_response_files, flags::takes_next_word},
    toolkit::{nvcc::Caller, search::Candidate, variables},
};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// What became of a command that [`Cuprobe::compile_cached`](crate::Cuprobe::compile_cached) got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CachedCompile {
    /// The object is written. It holds what nvcc printed, now or when the object was made.
    Built(String),
    /// nvcc found fault with the source, and printed this.
    Rejected(String),
    /// The cache cannot vouch for this command, so nothing was done, and the caller runs it.
    NotCacheable,
}

/// Parts of the flags with which a tool writes another file than the object, or none.
const OTHER_OUTPUTS: [&str; 23] = [
    "-M",
    "-dependenc",
    "-keep",
    "-save-",
    "-time",
    "-dryrun",
    "-clean",
    "-odir",
    "-output-dir",
    "-objtemp",
    "-objdir",
    "-coverage",
    "-fdump-",
    "-fopt-info",
    "-fprofile",
    "-fcallgraph-info",
    "-fstack-usage",
    "-fsyntax-only",
    "-ftime-trace",
    "-gsplit-dwarf",
    "-aux-info",
    "-Wa,",
    "-Xassembler",
];
/// nvcc's other phases.
const PHASES: [&str; 8] =
    ["-E", "-ptx", "-cubin", "-fatbin", "-cuda", "-optix-ir", "-ltoir", "-dlink"];

/// An nvcc command that makes one object of one source, in the form that CMake writes.
#[derive(Debug, Default, PartialEq)]
struct ObjectCommand {
    source: PathBuf,
    object: PathBuf,
    ccbin: Option<PathBuf>,
    /// The file of `-MF`, and the name of `-MT` for the object there.
    rule_file: Option<PathBuf>,
    rule_target: Option<String>,
    flags: Vec<OsString>,
}

fn has_other_output(flag: &str) -> bool {
    let is_macro_or_path = flag.starts_with("-D") || flag.starts_with("-I");
    let starts_option = |part: &str| {
        let part = part.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(part);
        OTHER_OUTPUTS.iter().any(|start| part.starts_with(start)) || PHASES.contains(&part)
    };
    let is_any = starts_option(flag) || flag.split([' ', ',', '=', '"']).any(starts_option);
    !is_macro_or_path && (is_any || flag.contains("-test-coverage") || flag.contains("-time-trace"))
}

impl ObjectCommand {
    fn parse(args: &[OsString]) -> Option<Self> {
        let words: Vec<&str> = args.iter().map(|arg| arg.to_str()).collect::<Option<_>>()?;
        let (mut command, mut words, mut wants_rule) = (Self::default(), words.into_iter(), false);
        let mut sources = Vec::new();
        while let Some(word) = words.next() {
            match word {
                "-c" => sources.push(words.next()?),
                "-dc" => {
                    command.flags.push("-rdc=true".into());
                    sources.push(words.next()?);
                }
                "-o" => command.object = words.next()?.into(),
                "-MD" => wants_rule = true,
                "-MF" => command.rule_file = Some(words.next()?.into()),
                "-MT" => command.rule_target = Some(words.next()?.into()),
                "-ccbin" => command.ccbin = Some(words.next()?.into()),
                _ if word.starts_with("-ccbin=") => command.ccbin = Some(word[7..].into()),
                _ if takes_next_word(word) => {
                    command.flags.extend([word.into(), words.next()?.into()])
                }
                _ => command.flags.push(word.into()),
            }
        }
        let [source] = sources[..] else { return None };
        command.source = source.into();
        let is_understood = !source.starts_with('-')
            && !command.object.as_os_str().is_empty()
            && wants_rule == command.rule_file.is_some()
            && !command.flags.iter().any(|flag| has_other_output(&flag.to_string_lossy()));
        is_understood.then_some(command)
    }

    /// Whether an options file, or a variable that nvcc reads, has a flag for another output.
    fn has_hidden_output(&self, env: &Env) -> bool {
        let mut words: Vec<_> =
            self.flags.iter().map(|it| it.to_string_lossy().into_owned()).collect();
        for added in variables::added_flags(env) {
            words.extend(shlex::Shlex::new(&added));
        }
        let all = expand_response_files(&words, Path::new("."));
        all.ok().is_none_or(|all| all.iter().any(|flag| has_other_output(flag)))
    }

    /// The rule for Make that nvcc would write.
    fn rule(&self, read: &[String]) -> String {
        let escape = |name: &str| name.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
        let object = escape(&self.object.to_string_lossy());
        let mut rule = format!("{} :", self.rule_target.as_ref().unwrap_or(&object));
        for path in read {
            rule += &format!(" \\\n    {}", escape(path));
        }
        rule + "\n"
    }
}

/// `command` starts with the compiler.
pub(crate) fn compile(
    system: &System,
    command: &[OsString],
    dirs: MovableDirs<'_>,
) -> Result<CachedCompile> {
    let Some((program, args)) = command.split_first() else {
        return Ok(CachedCompile::NotCacheable);
    };
    let is_nvcc = Path::new(program).file_stem().is_some_and(|stem| stem == "nvcc");
    let (Some(parsed), Some(program), true) = (
        ObjectCommand::parse(args),
        system.env.which(program),
        is_nvcc && system.cache.is_usable(),
    ) else {
        return Ok(CachedCompile::NotCacheable);
    };
    if parsed.has_hidden_output(&system.env) {
        return Ok(CachedCompile::NotCacheable);
    }
    let candidate = Candidate::new(program, "the command", Vec::new());
    let nvcc = Caller { candidate, ccbin: parsed.ccbin.clone() }.inspect(system)?;
    let plain = Job::in_place(vec![parsed.source.clone()], Product::Object, &[]);
    let job = Job { flags: parsed.flags.clone(), dirs, ..plain };
    match Compiler::new(system, &nvcc).compile_if_cacheable(&job)? {
        Some((Outcome::Built(built), read)) => {
            if let Some(file) = &parsed.rule_file {
                files::write_whole(file, &parsed.rule(&read))?;
            }
            files::write_whole(&parsed.object, &built.bytes)?;
            Ok(CachedCompile::Built(built.diagnostics))
        }
        Some((Outcome::Rejected(rejection), _)) => {
            Ok(CachedCompile::Rejected(rejection.diagnostics))
        }
        Some((Outcome::Unfinished(error), _)) => Err(error),
        None => Ok(CachedCompile::NotCacheable),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Option<ObjectCommand> {
        ObjectCommand::parse(&Vec::from_iter(shlex::split(line)?.into_iter().map(OsString::from)))
    }

    #[test]
    fn the_files_of_a_command_are_taken_out_of_its_flags() {
        let line = "-ccbin=g++ -DA=-M -Xptxas -c -MD -MT t -MF k.d -x cu -dc 'a b.cu' -o k.o";
        let command = parse(line).unwrap();
        assert_eq!(command.flags, ["-DA=-M", "-Xptxas", "-c", "-x", "cu", "-rdc=true"]);
        assert_eq!((&command.ccbin, &command.object), (&Some("g++".into()), &"k.o".into()));
        assert_eq!(command.rule(&["a b.cu".into()]), "t : \\\n    a\\ b.cu\n");
    }

    #[test]
    fn a_command_that_makes_more_or_less_than_an_object_is_left_alone() {
        for more in [
            "--keep",
            "-save-temps",
            "--coverage",
            "-Xcompiler '-O2 -gsplit-dwarf'",
            "-Xcompiler=-O2,-MMD",
            "--fdevice-time-trace=t",
            "--ptx",
            "-MD",
            "-c b.cu",
        ] {
            assert_eq!(parse(&format!("{more} -c a.cu -o a.o")), None, "{more}");
        }
        assert_eq!(["a.cu -o a", "-c a.cu", "-c -O2 a.cu -o a.o"].map(parse), [None, None, None]);
    }
}
