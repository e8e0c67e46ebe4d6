//! Checks and embeds `probes/` and `data/`, and prebuilds the query probes with the target's C
//! compiler, so that a machine with a driver and no compiler gets its answers too. It never looks
//! for CUDA.

#![allow(clippy::disallowed_methods, reason = "Cargo talks to a build script through variables")]

use csv_core::{ReadFieldResult, Reader};
use std::{
    env,
    error::Error,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

const PREBUILT: [&str; 5] = ["sm_count", "inventory", "activity", "clusters", "run_features"];

/// Flags that would make the probe need a runtime library, write files or lose `dlopen`.
const UNWANTED_FLAGS: [&str; 12] = [
    "-fsanitize",
    "-fprofile",
    "-fcoverage",
    "-ftest-coverage",
    "--coverage",
    "-coverage",
    "-finstrument",
    "-fxray",
    "-pg",
    "-static",
    "-std=",
    "-Werror",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=probes");
    println!("cargo::rerun-if-changed=data");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    convert_tables(&out)?;
    let mut code = embed("SOURCES", "probes", &["cu", "h"])?;
    code += &embed("FEATURES", "probes/features", &["ptx"])?;
    code += &embed_prebuilt(&out);
    Ok(fs::write(out.join("probes.rs"), code)?)
}

/// Writes each `data/<name>.csv` as `<name>.tsv`, which is faster to read at run time.
fn convert_tables(out: &Path) -> Result<(), Box<dyn Error>> {
    for entry in fs::read_dir("data")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "csv") {
            let table =
                unquote(&fs::read(&path)?).map_err(|e| format!("{}: {e}", path.display()))?;
            fs::write(out.join(path.file_name().unwrap_or_default()).with_extension("tsv"), table)?;
        }
    }
    Ok(())
}

/// Lists each prebuilt probe with its program, or with why it has none.
fn embed_prebuilt(out: &Path) -> String {
    let mut code = String::from("const PREBUILT: &[(&str, Result<&[u8], &str>)] = &[\n");
    for name in PREBUILT {
        let entry = match prebuild(name, out) {
            Ok(()) => format!(r#"Ok(include_bytes!(concat!(env!("OUT_DIR"), "/{name}.exe")))"#),
            Err(cause) => {
                let cause = cause.to_string().replace('\n', " ");
                println!(
                    "cargo::warning=the {name} probe is not prebuilt and will need nvcc: {cause}"
                );
                format!("Err({cause:?})")
            }
        };
        code += &format!("({name:?}, {entry}),\n");
    }
    code + "];\n"
}

/// Turns CSV into lines of tab-separated cells, all as many as the header has.
fn unquote(mut csv: &[u8]) -> Result<String, Box<dyn Error>> {
    let mut reader = Reader::new();
    let mut buffer = vec![0; csv.len() + 1];
    let mut filled = 0;
    let (mut rows, mut cells) = (Vec::<Vec<String>>::new(), Vec::new());
    loop {
        let (result, read, written) = reader.read_field(csv, &mut buffer[filled..]);
        csv = &csv[read..];
        filled += written;
        match result {
            ReadFieldResult::Field { record_end } => {
                let cell = str::from_utf8(&buffer[..filled])?;
                cells.push(cell.trim().replace(['\t', '\r', '\n'], " "));
                filled = 0;
                if record_end {
                    rows.push(std::mem::take(&mut cells));
                }
            }
            ReadFieldResult::InputEmpty => {}
            ReadFieldResult::OutputFull | ReadFieldResult::End => break,
        }
    }
    match rows.iter().find(|row| row.len() != rows[0].len()) {
        Some(row) => Err(format!("expected {} cells in {row:?}", rows[0].len()).into()),
        None => Ok(rows.iter().map(|row| row.join("\t") + "\n").collect()),
    }
}

/// Lists each file with its text, having checked that it includes only files that are there.
fn embed(list: &str, dir: &str, extensions: &[&str]) -> Result<String, Box<dyn Error>> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if !extensions.iter().any(|wanted| path.extension().is_some_and(|own| own == *wanted)) {
            continue;
        }
        let text = fs::read_to_string(&path)?;
        for line in text.lines() {
            if let Some(included) = line.strip_prefix("#include \"")
                && !path.with_file_name(included.trim_end_matches('"')).is_file()
            {
                return Err(format!("{}: no such file: {line}", path.display()).into());
            }
        }
        // The text, not its path: Cargo keeps this output when the sources move.
        lines.push(format!("({:?}, {text:?}),\n", path.file_name().unwrap_or_default()));
    }
    lines.sort();
    Ok(format!("pub(crate) const {list}: &[(&str, &str)] = &[\n{}];\n", lines.concat()))
}

fn prebuild(name: &str, out: &Path) -> Result<(), Box<dyn Error>> {
    if env::var("CARGO_CFG_TARGET_ENV")? == "musl" {
        return Err("a musl program cannot load NVIDIA's driver".into());
    }
    let mut build = cc::Build::new();
    build.opt_level(0).debug(false).warnings(false).inherit_rustflags(false);
    let compiler = build.try_get_compiler()?;
    let is_wanted = |flag: &&OsString| {
        !UNWANTED_FLAGS.iter().any(|unwanted| flag.to_string_lossy().starts_with(unwanted))
    };
    let source = env::current_dir()?.join(format!("probes/{name}.cu"));
    let program = out.join(format!("{name}.exe"));

    let mut command = Command::new(compiler.path());
    command.args(compiler.args().iter().filter(is_wanted)).envs(compiler.get_envs());
    if compiler.is_like_msvc() {
        command.current_dir(out).arg("/TC").arg(source);
    } else {
        command.args(["-std=gnu99", "-s", "-x", "c"]).arg(source).arg("-o").arg(&program);
        if env::var_os("CARGO_CFG_UNIX").is_some() {
            command.arg("-ldl");
        }
    }
    let output = command.output().map_err(|e| format!("{}: {e}", compiler.path().display()))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{} failed: {complaint}", compiler.path().display()).into());
    }
    Ok(())
}
