//! Launch constants for the kernels that a build compiles.

use super::{Cuda, cargo};
use crate::{
    Code, Error, Kernel, KernelOptions, Launch, Probe, Warning,
    base::error::Result,
    binary::name,
    host::files,
    probe::Unit,
    tasks::kernel::in_unit,
    toolkit::flags::{COMPILER_OPTIONS, TARGET_OPTIONS},
};
use std::{collections::BTreeMap, ffi::OsString, path::Path};

/// What `cc` will hand nvcc, without the targets, which are compiled one at a time here.
fn real_flags(build: &cc::Build, names_compiler: bool) -> Result<Vec<OsString>> {
    let tool = build.try_get_compiler().map_err(|cause| {
        Error::new(Code::HostCompilerMissing, format!("cc finds no compiler: {cause}"))
            .with_fix("pass a Build that set_up has been called on")
    })?;
    let (mut flags, mut args) = (Vec::new(), tool.args().iter());
    while let Some(arg) = args.next() {
        let text = arg.to_string_lossy();
        let (option, value) = text.split_once('=').map_or((&*text, None), |(o, v)| (o, Some(v)));
        if TARGET_OPTIONS.contains(&option)
            || (names_compiler && COMPILER_OPTIONS.contains(&option))
        {
            args.by_ref().take(usize::from(value.is_none())).for_each(drop);
        } else if option == "--device-c" || option == "-dc" {
            flags.push("-rdc=true".into());
        } else {
            flags.push(arg.clone());
        }
    }
    let cuda_files =
        build.get_files().filter(|file| file.extension().is_some_and(|end| end == "cu"));
    flags.extend((cuda_files.count() > 1).then(|| "-rdc=true".into()));
    Ok(flags)
}

fn by_name(kernels: &[Kernel]) -> BTreeMap<String, Vec<&Kernel>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for kernel in kernels {
        let name = name::bare(&kernel.symbol).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        groups.entry(name.to_uppercase()).or_default().push(kernel);
    }
    groups
}

impl Cuda {
    /// Writes the block size and persistent grid of each kernel in `file`, as `build` compiles it.
    /// Call it once `build` has all its files and flags, since those change register counts.
    ///
    /// For `saxpy.cu` with a kernel `axpy`, `$OUT_DIR/saxpy_launch.rs` gets `AXPY_BLOCK: u32` and
    /// `AXPY_GRID: Option<u32>`, and `saxpy_launch.h` the same with the prefix `CUPROBE_`, for
    /// other files. Targets, overloads and instances of one name get a launch that suits them all.
    /// On docs.rs nothing is compiled, and each `__global__` function of the file gets 256.
    pub fn write_launch(
        &self,
        build: &cc::Build,
        file: impl AsRef<Path>,
        options: &KernelOptions,
    ) -> Result<Vec<Kernel>> {
        let file = file.as_ref();
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let path = |extension| self.out_dir.join(format!("{stem}_launch.{extension}"));
        let (kernels, launches) = self.ask(|system, nvcc| {
            let Some(nvcc) = nvcc else {
                return Ok((Vec::new(), stand_ins(&Unit::load(&Probe::file(file))?.text)));
            };
            let flags = real_flags(build, nvcc.caller.ccbin.is_some())?;
            let unit = Unit::load(&Probe::file(file).flags(flags).without_macros())?;
            let inspect = |block| {
                let options =
                    KernelOptions { launch: Launch { block, ..options.launch }, ..options.clone() };
                let found =
                    in_unit(system, &self.probe.access, nvcc, &unit, self.archs.clone(), &options)?;
                found
                    .failures
                    .first()
                    .map_or(Ok(found.results), |failure| Err(failure.error.clone()))
            };
            let kernels = inspect(options.launch.block)?;
            let mut launches = Vec::new();
            for (name, group) in by_name(&kernels) {
                let block = group.iter().map(|one| one.launch.block).min().unwrap_or_default();
                let again =
                    group.iter().any(|one| one.launch.block != block).then(|| inspect(Some(block)));
                let again = again.transpose()?;
                let group =
                    again.as_ref().and_then(|all| by_name(all).remove(&name)).unwrap_or(group);
                if let Some(one) = group.iter().find(|one| one.launch.blocks_per_sm == 0) {
                    let message = format!(
                        "{} cannot be launched on {} with blocks of {block}",
                        one.kernel, one.launch.arch
                    );
                    return Err(Error::new(Code::BadParam, message)
                        .with_fix("`cuprobe kernel` shows what limits it"));
                }
                // One grid is right only where every GPU is known, and they agree.
                let is_known =
                    self.config.device.as_ref().is_some_and(|gpu| gpu.sm_count.is_some());
                let grids =
                    group.iter().filter_map(|one| one.launch.persistent_grid).filter(|_| is_known);
                let is_sure = group.iter().all(|one| !one.launch.upper_bound);
                let message = format!("{name}_GRID is unknown without the GPU's cluster capacity");
                system
                    .warn_all((is_known && !is_sure).then(|| {
                        Warning::new(Code::ValueUnknown, message, "set CUPROBE_SNAPSHOT")
                    }));
                launches.push((name, block, grids.min().filter(|_| is_sure)));
            }
            Ok((kernels, launches))
        })?;

        let (mut rust, mut c) = (String::new(), String::new());
        for (name, block, grid) in launches {
            rust += &format!(
                "/// Threads per block.\n#[allow(dead_code)]\npub const {name}_BLOCK: u32 = {block};\n\
                 /// The blocks that are resident at once.\n#[allow(dead_code)]\n\
                 pub const {name}_GRID: Option<u32> = {grid:?};\n"
            );
            c += &format!("#define CUPROBE_{name}_BLOCK {block}\n");
            c += &grid
                .map(|grid| format!("#define CUPROBE_{name}_GRID {grid}\n"))
                .unwrap_or_default();
        }
        files::write_if_changed(&path("rs"), &rust)?;
        files::write_if_changed(&path("h"), &c)?;
        cargo::directive("rerun-if-changed", file);
        Ok(kernels)
    }
}

/// Names read from the text, so that the crate's documentation builds with no compiler.
fn stand_ins(source: &str) -> Vec<(String, u32, Option<u64>)> {
    let name = |after: &str| {
        let calls = after.split_inclusive('(').filter_map(|part| part.strip_suffix('('));
        let mut words = calls.filter_map(|part| {
            part.trim_end().rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
        });
        words.find(|word| !word.is_empty() && !word.starts_with("__")).map(str::to_uppercase)
    };
    let names: std::collections::BTreeSet<_> =
        source.split("__global__").skip(1).filter_map(name).collect();
    names.into_iter().map(|name| (name, 256, None)).collect()
}
