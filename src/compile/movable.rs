//! Lets one cache entry serve a project wherever it is checked out and built.
//!
//! A key has stand-ins for those two directories. Their names count only where they reach the
//! code: through a macro such as `__FILE__`, which the preprocessor shows, or through a flag.
//! nvcc also puts a hash of the source's path into the names in an anonymous namespace. That only
//! keeps them apart, and no other file can refer to them, so it does not count.

use super::dryrun::Step;
use std::path::Path;

/// The directories of a job that is compiled in place.
#[derive(Clone, Copy, Default)]
pub(crate) struct MovableDirs<'a> {
    /// The checkout.
    pub project: Option<&'a Path>,
    /// The build's own directory. Each of Cargo's profiles has another.
    pub output: Option<&'a Path>,
}

impl<'a> MovableDirs<'a> {
    /// Each with its stand-in. One may hold the other, so the longer comes first.
    fn stand_ins(self) -> Vec<(&'a str, &'static str)> {
        let mut pairs = Vec::new();
        for (dir, stand_in) in [(self.output, "\u{1}output"), (self.project, "\u{1}project")] {
            let dir = dir.filter(|dir| dir.is_absolute() && dir.parent().is_some());
            pairs.extend(dir.and_then(Path::to_str).map(|dir| (dir, stand_in)));
        }
        if matches!(pairs[..], [(first, _), (second, _)] if first.len() < second.len()) {
            pairs.reverse();
        }
        pairs
    }

    pub(super) fn all(self) -> Vec<&'a str> {
        self.stand_ins().into_iter().map(|(dir, _)| dir).collect()
    }

    pub(super) fn hide(self, text: String) -> String {
        self.stand_ins().iter().fold(text, |text, (dir, stand_in)| text.replace(dir, stand_in))
    }

    pub(super) fn restore(self, text: String) -> String {
        self.stand_ins().iter().fold(text, |text, (dir, stand_in)| text.replace(stand_in, dir))
    }

    /// Those that the preprocessor's `text` names. `cuprobe.h` has no code, so its path is spared.
    pub(super) fn named_in(self, text: &str) -> Vec<&'a str> {
        let is_of_constants = |at: usize| {
            text[at..].split(['"', '\n']).next().is_some_and(|path| path.ends_with("/cuprobe.h"))
        };
        let mut dirs = self.all();
        dirs.retain(|dir| text.match_indices(dir).any(|(at, _)| !is_of_constants(at)));
        dirs
    }
}

/// Whether the step writes the paths of files into its product, or makes global symbols of them.
pub(super) fn records_paths(step: &Step) -> bool {
    const PARTS: [&str; 10] = [
        "coverage",
        "debug",
        "device-c",
        "line-info",
        "lineinfo",
        "lto",
        "profile",
        "record",
        "sanitize",
        "source-in-ptx",
    ];
    step.words[1..].iter().any(|word| {
        let option = word.split('=').next().unwrap_or_default();
        let has_own_value = ["-D", "-U", "-I", "-L"].iter().any(|start| option.starts_with(start));
        let is_debug = option.starts_with("-g") && !option.starts_with("-gen");
        option.starts_with('-')
            && !has_own_value
            && (is_debug || PARTS.iter().any(|part| option.contains(part)))
    })
}

/// Whether code can get its file's name with no macro, as `std::source_location` does.
pub(super) fn asks_for_own_path(code: &str) -> bool {
    code.contains("__builtin_FILE") || code.contains("__builtin_source_location")
}

#[cfg(test)]
mod tests {
    use super::{super::dryrun::Dryrun, *};

    fn dirs<'a>(project: &'a str, output: &'a str) -> MovableDirs<'a> {
        MovableDirs { project: Some(project.as_ref()), output: Some(output.as_ref()) }
    }

    #[test]
    fn a_message_moves_with_its_directories_whichever_holds_the_other() {
        let hidden = dirs("/a", "/a/out").hide("/a/k.cu includes /a/out/g.h".into());
        assert_eq!(dirs("/b/src", "/b").restore(hidden), "/b/src/k.cu includes /b/g.h");
        assert_eq!(dirs("/", "out").hide("/out/k.cu".into()), "/out/k.cu");
    }

    #[test]
    fn only_flags_that_record_paths_are_taken_for_such() {
        let records =
            |flag| records_paths(&Dryrun::parse(&format!("#$ gcc -c {flag} k.cpp")).steps[0]);
        let recording = ["-g", "-ggdb3", "-generate-line-info", "--coverage", "-fsanitize=address"];
        assert_eq!(recording.map(records), [true; 5]);
        let others = ["-O2", "-I/target/debug", "-Dprofile", "-fmacro-prefix-map=/debug=", "debug"];
        assert_eq!(others.map(records), [false; 5]);
    }
}
