//! Keeps those flags of a project that shape its device code, and can neither run nor write anything.
//!
//! nvcc runs its stages through a shell, and the host compiler has flags that load plugins. A
//! project's file may come from anyone, and asking about it is no leave to run its programs.

use super::arguments::is_among;
use crate::{
    Code, Error,
    base::{error::Result, text},
    probe::flags::takes_next_word,
};

/// Host flags that shape what the preprocessor gives, or how types are laid out, by their start.
const HOST_PREFIXES: &str = "-D -U -I -O -m -std -isystem -iquote -idirafter -include -imacros \
    --sysroot= -nostdinc -pthread -fPI -fpic -fpie -fopenmp -fexceptions -fno-exceptions -frtti \
    -fno-rtti -fsigned-char -funsigned-char -fshort- -fpack-struct -ffast-math -fpermissive \
    -fchar8_t -fno-char8_t -fms-extensions -fcoroutines -fconcepts -Zc: -EH -permissive -utf-8";
/// Those whose value may be the next word.
const HOST_OPTIONS: &str = "-D -U -I -isystem -iquote -idirafter -include -imacros --sysroot";

/// nvcc's own options that start like those of a host compiler.
const LOOKALIKES: &str = "-ftz -fmad -ftemplate-depth -ftemplate-backtrace-limit -frandom-seed \
    -force-cl-env-setup -maxrregcount -m -m64 -g -gen-opt-lto -Werror";
const HOST_STARTS: &str = "-f -W -m -g -pthread -pedantic -pipe -iquote -idirafter --sysroot";

/// nvcc puts the values of these in double quotes.
const QUOTED: &str = "-D -U -I -isystem -include -L --define-macro --undefine-macro \
    --include-path --system-include --pre-include --library-path";
const PTXAS_FILES: &str =
    "-o -optf --output-file --options-file -fdevice-time-trace --fdevice-time-trace";
/// The options of the front end that bear only on its messages and limits.
const CUDAFE_STARTS: &str = "--diag_ --display_error_number --promote_warnings --no_warnings \
    --remarks --error_limit --pending_instantiations --brief_diagnostics";

fn starts_with_one(starts: &str, word: &str) -> bool {
    starts.split_whitespace().any(|start| word.starts_with(start))
}

fn refuse(word: &str) -> Error {
    let message = format!(
        "{} is not passed on, in case it runs a program or writes a file",
        text::excerpt(word)
    );
    Error::new(Code::BadParam, message)
        .with_fix("name the built file, or name the source with its flags after --")
}

fn check_unquoted(word: &str) -> Result<()> {
    let is_plain =
        |c: char| c.is_alphanumeric() || "_-+=.,:/".contains(c) || std::path::is_separator(c);
    if word.chars().all(is_plain) { Ok(()) } else { Err(refuse(word)) }
}

fn check_quoted(word: &str) -> Result<()> {
    if check_unquoted(&word.replace("\\\"", "")).is_ok() {
        return Ok(());
    }
    let is_active = |c: char| "$`\n".contains(c) || (c == '\\' && !std::path::is_separator(c));
    // nvcc escapes quotes only in pairs.
    let has_odd_quote = word.matches('"').count() % 2 == 1;
    if word.contains(is_active) || has_odd_quote { Err(refuse(word)) } else { Ok(()) }
}

/// The words of a value that nvcc hands to one of its stages.
fn stage_words(value: &str) -> impl Iterator<Item = &str> {
    value.split([',', ' ']).map(|word| word.trim_matches('"')).filter(|word| !word.is_empty())
}

/// The other host flags bear only on host code and warnings, or name programs and outputs.
fn for_host_compiler(words: &[String]) -> Result<Vec<String>> {
    let (mut kept, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let name = if cfg!(windows) { word.replacen('/', "-", 1) } else { word.clone() };
        if word.starts_with('@') {
            return Err(refuse(word));
        } else if is_among(HOST_OPTIONS, &name) {
            kept.extend([word].into_iter().chain(words.next()));
        } else if starts_with_one(HOST_PREFIXES, &name) && name != "-mllvm" {
            kept.push(word);
        }
    }
    kept.iter().try_for_each(|word| check_unquoted(word))?;
    Ok(kept.into_iter().map(|word| format!("-Xcompiler={word}")).collect())
}

/// These may change the device code, so one that cannot be passed on is an error.
fn check_for_stage(option: &str, value: &str) -> Result<()> {
    for word in stage_words(value) {
        check_unquoted(word)?;
        let is_harmless = match option {
            "-Xptxas" | "--ptxas-options" => {
                !is_among(PTXAS_FILES, word.split_once('=').map_or(word, |(name, _)| name))
            }
            "-Xcudafe" => !word.starts_with('-') || starts_with_one(CUDAFE_STARTS, word),
            "-Xcicc" => word.starts_with("-O"),
            _ => false,
        };
        if !is_harmless {
            return Err(refuse(&format!("{option} {word}")));
        }
    }
    Ok(())
}

pub(super) fn flags(words: &[String]) -> Result<Vec<String>> {
    let (mut kept, mut host, mut words) = (Vec::new(), Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let (option, attached) = word.split_once('=').unwrap_or((word, ""));
        let has_next =
            takes_next_word(word) || is_among(QUOTED, word) || is_among(HOST_OPTIONS, word);
        let next = if has_next { words.next() } else { None };
        let (value, both) = (next.map_or(attached, String::as_str), [word].into_iter().chain(next));

        if option == "-Xcompiler" || option == "--compiler-options" {
            host.extend(stage_words(value).map(String::from));
            continue;
        }
        if starts_with_one(HOST_STARTS, word) && !is_among(LOOKALIKES, option) {
            // CMake has nvcc forward these.
            host.extend(both.cloned());
            continue;
        }
        if option.starts_with("-X") || option.ends_with("-options") {
            check_for_stage(option, value)?;
        } else if starts_with_one(QUOTED, word) {
            both.clone().try_for_each(|word| check_quoted(word))?;
        } else if option == "-Werror" && !["all-warnings", ""].contains(&value) {
            // gcc has this option too, with other values.
            continue;
        } else {
            check_unquoted(word)?;
        }
        kept.extend(both.cloned());
    }
    kept.extend(for_host_compiler(&host)?);
    Ok(kept)
}

#[cfg(test)]
mod tests {
    fn kept(line: &str) -> Option<String> {
        super::flags(&shlex::split(line).unwrap()).ok().map(|flags| flags.join(" "))
    }

    #[test]
    fn flags_that_shape_the_code_stay() {
        let line = "-DA=1 -D B -I inc -isystem=sys -std c++17 -maxrregcount=32 -ftz=true -Xptxas -O1,-override-directive-values -Xcudafe --diag_suppress=177";
        assert_eq!(kept(line).as_deref(), Some(line));
        assert_eq!(kept(r#"'-DV="1.0 (b)"'"#).as_deref(), Some(r#"-DV="1.0 (b)""#));
        assert_eq!(
            kept("-Xcompiler=-Wall,-DH=2 -funsigned-char -Xcompiler -include -Xcompiler h.h")
                .unwrap(),
            "-Xcompiler=-DH=2 -Xcompiler=-funsigned-char -Xcompiler=-include -Xcompiler=h.h"
        );
    }

    #[test]
    fn host_flags_that_run_or_write_are_left_out() {
        for line in [
            "-Xcompiler -wrapper,./run",
            "-Xcompiler=-B,tools -Xcompiler -Btools",
            "-fplugin=./x.so -Xcompiler '-specs=x -MF deps.d -save-temps=cwd'",
            "--compiler-options -fdump-tree-all -Wp,-MD,deps.d",
        ] {
            assert_eq!(kept(line).as_deref(), Some(""), "{line}");
        }
    }

    #[test]
    fn what_a_shell_or_a_stage_would_act_on_is_refused() {
        for line in [
            "'-DA=$(run)'",
            "-I '`run`'",
            r#"'-DA=";run;'"#,
            "-Xcompiler '-DA;run'",
            "-Xcompiler @more",
            "-Xptxas '-v>out'",
            "-Xptxas -o,out",
            "-Xcicc --gen_c_file_name,out",
            "-e 'k;run'",
        ] {
            assert_eq!(kept(line), None, "{line}");
        }
    }
}
