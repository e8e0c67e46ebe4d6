fn main() -> Result<(), cuprobe::Error> {
    // The winners are machine code for their own GPUs, so any target will do on a machine with none.
    let cuda = cuprobe::build::Builder::new().fallback_targets("80".parse()?).configure()?;
    cuda.sources().file("src/memory.cu").library("memory")?;
    cuda.link_tuned("tuned.json", &Default::default())
}
