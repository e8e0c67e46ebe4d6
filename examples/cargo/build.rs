use cuprobe::Code;

fn main() -> Result<(), cuprobe::Error> {
    let cuda = cuprobe::build::configure()?;
    let mut sources = cuda.sources().file("src/saxpy.cu");
    // This kernel has defaults for the GPUs that its present text has not been tuned on.
    let untuned = [Code::NotTuned, Code::AmbiguousGpu, Code::SourceChanged];
    match cuda.write_tuned("tuned.json") {
        Ok(_) => sources = sources.define("IS_TUNED", 1),
        Err(error) if untuned.contains(&error.code()) => {
            println!("cargo:warning={}; run tune.sh", error.message());
        }
        Err(error) => return Err(error),
    }
    sources.library("saxpy")?;
    sources.write_launch("src/saxpy.cu", &Default::default())?;
    cuda.has_feature("clusters")?;
    Ok(())
}
