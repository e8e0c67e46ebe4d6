//! A build script for the crate candle-kernels 0.11.1, in place of its own with cudaforge.
//! `scripts/build-candle` fetches that crate and builds it with this.

use cuprobe::build::{Builder, Runtime};

fn main() -> Result<(), cuprobe::Error> {
    let cuda = Builder::new().fallback_targets("75;80;90a".parse()?).configure()?;
    // cudaforge gives each thread a default stream without being asked.
    let flags = ["--default-stream=per-thread", "--expt-relaxed-constexpr", "-std=c++17", "-O3"];
    let common = cuda.sources().flags(flags);

    let modules = common.clone().dir("src").exclude("moe").exclude("mmq_gguf");
    modules.exclude("mmvq_gguf.cu").ptx("ptx")?;

    let mut library = common.dir("src/moe").dir("src/mmq_gguf").file("src/mmvq_gguf.cu");
    if !cfg!(feature = "cutile") {
        library = library.exclude("moe_align.cu");
    }
    if cuda.config.targets.iter().any(|target| target.arch.capability().major < 8) {
        library = library.define("NO_BF16_KERNEL", 1);
    }
    if cfg!(windows) {
        library = library.define("_USE_MATH_DEFINES", 1);
    }
    library.runtime(Runtime::Shared).library("moe")
}
