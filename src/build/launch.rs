//! Launch constants for the kernels that a build compiles.

use super::{Cuda, cargo, crate_wide, watch};
use crate::{
    Code, Error, Kernel, KernelOptions, Probe, Warning,
    api::kernel::in_build,
    base::error::Result,
    binary::name,
    host::{files, system::System},
    probe::Unit,
    toolkit::flags::{COMPILER_OPTIONS, TARGET_OPTIONS},
    toolkit::nvcc::Nvcc,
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
            if value.is_none() {
                args.next();
            }
        } else if option == "--device-c" || option == "-dc" {
            flags.push("-rdc=true".into());
        } else {
            flags.push(arg.clone());
        }
    }
    let cuda_files =
        build.get_files().filter(|file| file.extension().is_some_and(|end| end == "cu"));
    if cuda_files.count() > 1 {
        flags.push("-rdc=true".into());
    }
    Ok(flags)
}

fn by_name(kernels: Vec<Kernel>) -> BTreeMap<String, Vec<Kernel>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for kernel in kernels {
        let name = name::bare(&kernel.symbol).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        groups.entry(name.to_uppercase()).or_default().push(kernel);
    }
    groups
}

/// The constants for the kernels of one name.
struct LaunchConstants {
    name: String,
    block: u32,
    grid: Option<u64>,
}

/// The text of the Rust file and of the header.
fn render(constants: &[LaunchConstants]) -> (String, String) {
    let (mut rust, mut c) = (String::new(), String::new());
    for LaunchConstants { name, block, grid } in constants {
        rust += &format!(
            "/// Threads per block.\n#[allow(dead_code)]\npub const {name}_BLOCK: u32 = {block};\n\
             /// The blocks that are resident at once.\n#[allow(dead_code)]\n\
             pub const {name}_GRID: Option<u32> = {grid:?};\n"
        );
        c += &format!("#define CUPROBE_{name}_BLOCK {block}\n");
        if let Some(grid) = grid {
            c += &format!("#define CUPROBE_{name}_GRID {grid}\n");
        }
    }
    (rust, c)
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
        let flags = |nvcc: &Nvcc| real_flags(build, nvcc.caller.ccbin.is_some());
        watch::package(&self.probe.env, &self.out_dir);
        self.write_launch_with(&flags, file.as_ref(), options)
    }

    /// The same for a file that is compiled with `flags`.
    pub(super) fn write_launch_with(
        &self,
        flags: &dyn Fn(&Nvcc) -> Result<Vec<OsString>>,
        file: &Path,
        options: &KernelOptions,
    ) -> Result<Vec<Kernel>> {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let path = |extension| self.out_dir.join(format!("{stem}_launch.{extension}"));
        let (kernels, constants) = self.ask(|system, nvcc| {
            let Some(nvcc) = nvcc else {
                return Ok((Vec::new(), stand_ins(&Unit::load(&Probe::file(file))?.text)));
            };
            let probe = Probe::file(file).flags(flags(nvcc)?).without_macros();
            let kernels = self.kernels_in(system, nvcc, &probe, options)?;

            let mut constants = Vec::new();
            for (name, mut group) in by_name(kernels.clone()) {
                let block = group.iter().map(|one| one.launch.block).min().unwrap_or_default();
                if group.iter().any(|one| one.launch.block != block) {
                    let smallest =
                        KernelOptions { block: Some(block.to_string()), ..options.clone() };
                    let again = self.kernels_in(system, nvcc, &probe, &smallest)?;
                    group = by_name(again).get(&name).cloned().unwrap_or(group);
                }
                let grid = self.shared_grid(system, &name, &group, block)?;
                constants.push(LaunchConstants { name, block, grid });
            }
            Ok((kernels, constants))
        })?;

        let (rust, c) = render(&constants);
        files::write_if_changed(&path("rs"), &rust)?;
        files::write_if_changed(&path("h"), &c)?;
        if !file.starts_with(&self.out_dir) {
            cargo::directive("rerun-if-changed", file);
        }
        crate_wide::note_output(path("rs"));
        Ok(kernels)
    }

    /// Every kernel of `probe` for every target. A failure or a violation is an error.
    fn kernels_in(
        &self,
        system: &System,
        nvcc: &Nvcc,
        probe: &Probe,
        options: &KernelOptions,
    ) -> Result<Vec<Kernel>> {
        let found = in_build(system, &self.probe.access, nvcc, probe, &self.archs, options)?;
        if let Some(one) = found.violations.first() {
            let message = format!("{} for {}: {}", one.short_name, one.arch, one.message);
            return Err(Error::new(Code::BadParam, message)
                .with_fix("correct the kernel, or ask less of it"));
        }
        match found.failures.into_iter().next() {
            Some(failure) => Err(failure.error),
            None => Ok(found.results),
        }
    }

    /// The grid that suits all of `group`, if every GPU is known.
    fn shared_grid(
        &self,
        system: &System,
        name: &str,
        group: &[Kernel],
        block: u32,
    ) -> Result<Option<u64>> {
        if let Some(one) = group.iter().find(|one| one.launch.blocks_per_sm == 0) {
            let message = format!(
                "{} cannot be launched on {} with blocks of {block}",
                one.kernel, one.launch.arch
            );
            return Err(Error::new(Code::BadParam, message)
                .with_fix("`cuprobe kernel` shows what limits it"));
        }
        if self.config.device.as_ref().is_none_or(|gpu| gpu.sm_count.is_none()) {
            return Ok(None);
        }
        if group.iter().any(|one| one.launch.upper_bound) {
            let (missing, fix) = if group.iter().any(|one| one.uses_tensor_memory) {
                ("the limit that tensor memory sets", "work the grid out from SM_COUNT")
            } else if group.iter().any(|one| one.dynamic_smem_bytes.is_none()) {
                ("the kernel's dynamic shared memory", "set `dynamic_smem` in the KernelOptions")
            } else {
                ("the GPU's cluster capacity", "set CUPROBE_SNAPSHOT")
            };
            let message = format!("{name}_GRID is unknown without {missing}");
            system.warn(Warning::new(Code::ValueUnknown, message, fix));
            return Ok(None);
        }
        Ok(group.iter().filter_map(|one| one.launch.persistent_grid).min())
    }
}

/// Names read from the text, so that the crate's documentation builds with no compiler.
fn stand_ins(source: &str) -> Vec<LaunchConstants> {
    let name = |after: &str| {
        let calls = after.split_inclusive('(').filter_map(|part| part.strip_suffix('('));
        let mut words = calls.filter_map(|part| {
            part.trim_end().rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
        });
        words.find(|word| !word.is_empty() && !word.starts_with("__")).map(str::to_uppercase)
    };
    let names: std::collections::BTreeSet<_> =
        source.split("__global__").skip(1).filter_map(name).collect();
    names.into_iter().map(|name| LaunchConstants { name, block: 256, grid: None }).collect()
}
