//! Builds the stub that `-lcuda` links with where there is no driver. The wheels have none.

use crate::{
    Code,
    base::{error::Result, text},
    host::{
        files,
        scratch::{Purpose, Scratch},
        system::System,
    },
    toolkit::nvcc::Nvcc,
};
use std::{collections::BTreeSet, fs, path::Path};

/// It is for the linker alone, and must never be on a run path.
pub(super) const DIRECTORY: &str = "lib/stubs";
const HEADERS: [&str; 5] = ["cuda.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h", "cudaProfiler.h"];
/// `CUDA_ERROR_STUB_LIBRARY`.
const STATUS: i32 = 34;

/// Every name under which a header declares a function, whatever macros a program defines.
fn functions_in(header: &str) -> BTreeSet<String> {
    let is_function = |name: &str| {
        name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    let words: Vec<_> = text::words(header).collect();
    let mut names = BTreeSet::new();
    for window in words.windows(3) {
        let name = window[2];
        match (window[0], window[1]) {
            _ if !is_function(name) => {}
            (_, "__CUDA_API_PTDS") => names.extend([name.to_owned(), format!("{name}_ptds")]),
            (_, "__CUDA_API_PTSZ") => names.extend([name.to_owned(), format!("{name}_ptsz")]),
            (_, "CUDAAPI" | "define") => names.extend([name.to_owned()]),
            ("define", old_name) if is_function(old_name) => names.extend([name.to_owned()]),
            _ => {}
        }
    }
    names
}

/// Gives the toolkit of `nvcc` a stub, unless it has one.
pub(super) fn add(system: &System, nvcc: &Nvcc) -> Result<()> {
    let root = nvcc.root();
    let stub = root.join(DIRECTORY).join("libcuda.so");
    if cfg!(windows) || stub.exists() {
        return Ok(());
    }
    let read = |name: &&str| files::head(&root.join("include").join(name), 16 << 20);
    let names = functions_in(&text::join(HEADERS.iter().filter_map(read), "\n"));
    let definitions = names.iter().map(|name| format!("int {name}(void) {{ return {STATUS}; }}\n"));

    let scratch = Scratch::new(system, Purpose::Compile)?;
    let source = scratch.write("stub.c", text::join(definitions, ""))?;
    let built = scratch.path().join("libcuda.so");
    let output = nvcc
        .command(system, &scratch)
        .args(["-shared", "-cudart=none", "-cudadevrt=none", "--no-device-link"])
        .args(["-Xcompiler=-fPIC,-fvisibility=default", "-Xlinker=-soname=libcuda.so.1"])
        .args([&source, Path::new("-o"), &built])
        .run_tool(system, &scratch)?;
    if !output.succeeded() {
        return Err(output.failure(Code::InstallFailed, "the build of a stub for -lcuda"));
    }
    // Half a file under the final name would pass for a stub from then on.
    let partial = stub.with_extension("partial");
    fs::create_dir_all(root.join(DIRECTORY))
        .and_then(|()| fs::copy(&built, &partial))
        .and_then(|_| fs::rename(&partial, &stub))
        .map_err(|cause| super::cannot_write(&root, &cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versioned_and_per_thread_names_are_defined_and_types_and_comments_are_not() {
        let header = "#endif\n#define cuMemAlloc   cuMemAlloc_v2\n\
            #define cuMemcpyHtoD __CUDA_API_PTDS(cuMemcpyHtoD_v2)\n\
            # define cuLaunchKernel __CUDA_API_PTSZ(cuLaunchKernel)\n\
            typedef void (CUDA_CB *CUhostFn)(cuuint64_t x);\n\
            * \\sa ::cuGone\n\
            CUresult CUDAAPI\ncuInit(unsigned int Flags);";
        assert_eq!(
            text::join(functions_in(header), " "),
            "cuInit cuLaunchKernel cuLaunchKernel_ptsz cuMemAlloc cuMemAlloc_v2 \
            cuMemcpyHtoD cuMemcpyHtoD_v2 cuMemcpyHtoD_v2_ptds"
        );
    }
}
