//! Reads the words after `nvcc` as nvcc does: its targets, its host compiler and its other flags.

use super::Gencode;
use crate::{
    Target,
    base::{error::Result, text},
    host::files,
    probe::flags::takes_next_word,
};
use std::path::Path;

/// Options with a value that say where output goes, or name a program, or are for a later step.
const DROPPED_OPTIONS: &str = "-o --output-file -odir --output-directory -MF --dependency-output \
    -MT --dependency-target-name -keep-dir --keep-dir -time --time -run-args --run-args \
    -fdevice-time-trace --fdevice-time-trace -arbin --archiver-binary -Xlinker --linker-options \
    -Xnvlink --nvlink-options -Xarchive --archive-options -Xfatbin --fatbin-options";

/// Flags that say what is made, or that would hand unchecked words to another program.
const DROPPED_FLAGS: &str = "-c --compile -ptx --ptx -cubin --cubin -fatbin --fatbin -cuda --cuda \
    -E --preprocess -M --generate-dependencies -MM --generate-nonsystem-dependencies -MD -MMD -MP \
    --generate-dependencies-with-compile --generate-nonsystem-dependencies-with-compile \
    --generate-dependency-targets -dw --device-w -dlink --device-link -link --link -lib --lib \
    -run --run -keep --keep -save-temps --save-temps -objtemp --objdir-as-tempdir -dryrun --dryrun \
    -clean --clean-targets -forward-unknown-opts --forward-unknown-opts \
    -forward-unknown-to-host-compiler --forward-unknown-to-host-compiler \
    -forward-unknown-to-host-linker --forward-unknown-to-host-linker";

pub(super) fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|one| one == name)
}

#[derive(Default)]
pub(super) struct Arguments {
    pub flags: Vec<String>,
    pub gencodes: Vec<Gencode>,
    pub language: Option<String>,
    pub ccbin: Option<String>,
    pub has_lto: bool,
    /// Of several `-arch`, the last counts, while each `-code` adds to the others.
    arch: Option<String>,
    codes: Vec<String>,
}

impl Arguments {
    pub(super) fn read(words: Vec<String>, directory: &Path, source: &Path) -> Result<Self> {
        let mut arguments = Self::default();
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let (option, attached) =
                word.split_once('=').map_or((&*word, None), |(o, v)| (o, Some(v)));
            let mut value =
                || attached.map(str::to_owned).or_else(|| words.next()).unwrap_or_default();
            match option {
                "-gencode" | "--generate-code" => arguments.add_specification(&value())?,
                "-arch" | "--gpu-architecture" => arguments.arch = Some(value()),
                "-code" | "--gpu-code" => {
                    arguments.codes.extend(text::words(&value()).map(String::from));
                }
                "-x" | "--x" => arguments.language = Some(value()),
                "-ccbin" | "--compiler-bindir" => arguments.ccbin = Some(value()),
                "-dc" | "--device-c" => arguments.flags.push("-rdc=true".into()),
                "-dlto" | "--dlink-time-opt" | "-lto" | "--lto" => arguments.has_lto = true,
                _ if is_among(DROPPED_OPTIONS, option) => drop(value()),
                _ if is_among(DROPPED_FLAGS, option) => {}
                _ if takes_next_word(&word) => arguments.flags.extend([word.clone(), value()]),
                _ if !word.starts_with('-') && files::real(&directory.join(&word)) == source => {}
                _ => arguments.flags.push(word),
            }
        }
        Ok(arguments)
    }

    /// Reads `arch=compute_80,code=[compute_80,sm_80]`, whose parts may come in any order.
    fn add_specification(&mut self, specification: &str) -> Result<()> {
        let (mut key, mut arch, mut codes) = ("", "", Vec::new());
        for word in text::words(specification) {
            match (word, key) {
                ("arch" | "code", _) => key = word,
                (_, "arch") => arch = word,
                _ => codes.push(word.to_owned()),
            }
        }
        self.add_gencodes(arch, &codes)
    }

    fn add_gencodes(&mut self, arch: &str, codes: &[String]) -> Result<()> {
        let virtual_arch = arch.trim_start_matches("lto_").parse()?;
        for code in codes {
            self.has_lto |= code.starts_with("lto_");
            let arch = code.trim_start_matches("lto_").parse()?;
            let target = Target { arch, ptx: code.starts_with("compute") };
            self.gencodes.push(Gencode { target, virtual_arch });
        }
        Ok(())
    }

    /// Adds what `-arch` and `-code` say to the gencodes, or gives the set that `-arch` names.
    pub(super) fn resolve_arch(&mut self) -> Result<Option<String>> {
        let Some(arch) = self.arch.take() else { return Ok(None) };
        if ["native", "all", "all-major"].contains(&&*arch) {
            return Ok(Some(arch));
        }
        let mut codes = std::mem::take(&mut self.codes);
        if codes.is_empty() {
            // `-arch=sm_90` alone means that machine code and its PTX.
            codes = vec![arch.clone(), arch.replace("sm_", "compute_")];
        }
        self.add_gencodes(&arch, &codes)?;
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(line: &str) -> (String, bool) {
        let words = line.split(' ').map(String::from).collect();
        let mut arguments = Arguments::read(words, "/".as_ref(), "/k.cu".as_ref()).unwrap();
        arguments.resolve_arch().unwrap();
        let show = |one: &Gencode| format!("{}<{}", one.target, one.virtual_arch.number());
        (text::join(arguments.gencodes.iter().map(show), " "), arguments.has_lto)
    }

    #[test]
    fn targets_are_read_in_any_order_and_form() {
        for (line, expected, has_lto) in [
            ("-gencode code=sm_86,arch=compute_80", "sm_86<80", false),
            (
                "--generate-code=code=[sm_80,compute_80],arch=compute_80",
                "sm_80<80 compute_80<80",
                false,
            ),
            (r#"-gencode=arch=compute_75,"code=sm_75,sm_80""#, "sm_75<75 sm_80<75", false),
            (
                "-code=sm_80 -arch compute_80 --gpu-code sm_86,sm_89",
                "sm_80<80 sm_86<80 sm_89<80",
                false,
            ),
            ("-arch=sm_75 -arch=sm_90a", "sm_90a<90a compute_90a<90a", false),
            ("-arch=sm_80 -Ipalo_alto_code -D lto_x", "sm_80<80 compute_80<80", false),
            ("-gencode code=lto_80,arch=compute_80", "sm_80<80", true),
            ("-arch=compute_80 -code=sm_80 -dlto", "sm_80<80", true),
        ] {
            assert_eq!(targets(line), (expected.into(), has_lto), "{line}");
        }
    }
}
