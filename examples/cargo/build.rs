use cuprobe::Code;

fn main() -> Result<(), cuprobe::Error> {
    let cuda = cuprobe::build::configure()?;
    let mut build = cc::Build::new();
    match cuda.write_tuned("tuned.json") {
        Ok(_) => _ = build.define("IS_TUNED", None),
        // This kernel has defaults for the GPUs that nobody has tuned it on.
        Err(error) if matches!(error.code(), Code::NotTuned | Code::AmbiguousGpu) => {
            println!("cargo:warning={}; run tune.sh", error.message());
        }
        Err(error) => return Err(error),
    }
    // There are no targets on docs.rs, which has no nvcc either.
    if !cuda.config.targets.is_empty() {
        cuda.set_up(&mut build)?.file("src/saxpy.cu").compile("saxpy");
    }
    cuda.write_launch(&build, "src/saxpy.cu", &Default::default())?;
    cuda.has_feature("clusters")?;
    Ok(())
}
