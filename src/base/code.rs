//! The stable names of errors and warnings.

use std::fmt;

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident $name:literal $exit:literal,)*) => {
        /// What kind of fault an [`Error`](crate::Error) or a [`Warning`](crate::Warning) reports.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code { $($(#[$doc])* $variant,)* }

        impl Code {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that messages and JSON use, such as `no-driver`.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub(crate) const fn exit_code(self) -> u8 {
                match self { $(Self::$variant => $exit,)* }
            }
        }
    };
}

// Each line has the variant, its name, and the command's exit status for it.
codes! {
    // The request.
    /// Some other part of the request is wrong.
    BadParam "bad-param" 2,
    /// An architecture is malformed or ambiguous.
    BadArch "bad-arch" 2,
    /// The catalog has no GPU of that name.
    UnknownGpu "unknown-gpu" 2,
    /// The request fits several GPUs that give different answers.
    AmbiguousGpu "ambiguous-gpu" 2,
    /// An input or an output is too large.
    LimitExceeded "limit-exceeded" 2,

    // This machine.
    /// A compiler or a probe passed its deadline.
    Timeout "timeout" 1,
    /// The caller cancelled the question.
    Cancelled "cancelled" 1,
    /// This machine has too few processes, descriptors or inodes left, or too little memory.
    OutOfResources "out-of-resources" 1,
    /// The temporary directory cannot be used.
    TempDirUnusable "temp-dir-unusable" 3,
    /// The cache cannot be used.
    CacheUnusable "cache-unusable" 1,
    /// A result could not be written.
    WriteFailed "write-failed" 1,

    // The toolkit and the host compiler.
    /// There is no nvcc, or none at the path given.
    NvccNotFound "nvcc-not-found" 3,
    /// The variables and `PATH` name different toolkits.
    ToolkitConflict "toolkit-conflict" 3,
    /// The toolkit's parts come from different releases.
    ToolkitMixed "toolkit-mixed" 3,
    /// nvcc cannot find a part of its own toolkit.
    ToolkitLayout "toolkit-layout" 3,
    /// nvcc is there but does not run.
    ToolkitBroken "toolkit-broken" 3,
    /// nvcc has no working C++ compiler.
    HostCompilerMissing "host-compiler-missing" 3,
    /// The toolkit refuses this C++ compiler's version.
    HostCompilerUnsupported "host-compiler-unsupported" 3,
    /// The toolkit's headers clash with the C library's.
    GlibcConflict "glibc-conflict" 3,
    /// The toolkit cannot build for the target.
    ArchUnsupported "arch-unsupported" 3,
    /// A flag injected through the environment changes the target.
    FlagsOverride "flags-override" 3,
    /// A toolkit could not be installed.
    InstallFailed "install-failed" 3,
    /// This build of cuprobe has no prebuilt probe.
    NotPrebuilt "not-prebuilt" 3,

    // The causes that the doctor finds.
    /// A build or a program fails with a variable, and works without it or a part of it.
    BadVariable "bad-variable" 3,
    /// The file that a search finds first is foreign, too old, empty or unreadable.
    WrongFile "wrong-file" 3,
    /// A program, header or library is installed where its user does not look.
    NotOnPath "not-on-path" 3,
    /// A part of CUDA is not installed.
    PackageMissing "package-missing" 3,
    /// A Python package does not fit another, or has no CUDA.
    PackageMismatch "package-mismatch" 3,
    /// PyTorch was built for another CUDA than the toolkit or the driver, or for none.
    PytorchMismatch "pytorch-mismatch" 3,
    /// PyTorch, CMake or another user of the toolkit is absent, too old or does not work.
    ConsumerFailed "consumer-failed" 3,

    // The driver.
    /// There is no NVIDIA driver library.
    NoDriver "no-driver" 4,
    /// The toolkit's stub was loaded in place of the driver.
    StubDriver "stub-driver" 4,
    /// The driver is older than the toolkit's major version.
    DriverTooOld "driver-too-old" 4,
    /// The driver cannot compile the toolkit's PTX.
    PtxTooNew "ptx-too-new" 4,
    /// The driver's library and its kernel module differ.
    DriverMismatch "driver-mismatch" 4,
    /// A forward-compatibility library was loaded on a GPU that does not allow it.
    ForwardCompatUnsupported "forward-compat-unsupported" 4,
    /// The NVLink fabric is not up.
    FabricNotReady "fabric-not-ready" 4,
    /// The driver is installed but does not start.
    DriverUnusable "driver-unusable" 4,
    /// An optional library or entry point is absent.
    LibraryMissing "library-missing" 4,

    // The GPUs.
    /// There is a driver but no GPU.
    NoDevice "no-device" 4,
    /// `CUDA_VISIBLE_DEVICES` hides every GPU.
    DevicesHidden "devices-hidden" 4,
    /// No GPU fits the request.
    NoMatchingDevice "no-matching-device" 4,
    /// The GPU is reserved by another process.
    DeviceBusy "device-busy" 4,
    /// The GPU's memory is full.
    OutOfMemory "out-of-memory" 4,
    /// The GPU cannot run code built for the target.
    NoKernelImage "no-kernel-image" 4,
    /// `CUPROBE_DISABLE_GPU` forbids contact with the GPU.
    GpuDisabled "gpu-disabled" 4,
    /// The GPU ran below its rated clock while it was measured.
    Throttled "throttled" 4,

    // Where an answer comes from.
    /// The source that was asked does not know the value.
    ValueUnknown "value-unknown" 4,
    /// The answer holds for one GPU, and the others differ.
    DevicesDiffer "devices-differ" 4,
    /// No such GPU is here, and the catalog answered instead.
    CatalogAnswer "catalog-answer" 4,
    /// No target was named or found, and the build script's fallback was used.
    FallbackTarget "fallback-target" 4,
    /// The answer is from a catalog row that no card has confirmed.
    SecondarySource "secondary-source" 4,
    /// The value varies a little between machines with this GPU.
    ApproximateValue "approximate-value" 4,
    /// A snapshot is unreadable, impossible or of a newer format.
    BadSnapshot "bad-snapshot" 2,

    // Compiling and running a probe.
    /// A probe did not build, for no known fault of the toolchain.
    CompileFailed "compile-failed" 1,
    /// The source compiled, with warnings.
    CompilerWarning "compiler-warning" 1,
    /// A probe crashed or reported a failure.
    ProbeFailed "probe-failed" 1,
    /// A probe's reply was cut off or unreadable.
    BadOutput "bad-output" 1,
    /// The launcher did not run the probe.
    LauncherFailed "launcher-failed" 1,
    /// The node that a launcher chose cannot see the cache directory.
    CacheNotShared "cache-not-shared" 1,

    // Kernels and built files.
    /// A source has code that only an `a` or `f` target gets.
    ArchSpecificCode "arch-specific-code" 1,
    /// A baseline was made with another toolkit or other flags.
    BaselineDiffers "baseline-differs" 1,
    /// A path holds no GPU code.
    NoGpuCode "no-gpu-code" 1,
    /// A built file is unreadable, cut off, damaged or of a foreign format.
    BadBinary "bad-binary" 2,

    // Sweeps and tuned files.
    /// The probe found that a variant is wrong.
    VariantFailed "variant-failed" 1,
    /// A variant's output is not the right one, or no output has a majority.
    WrongResult "wrong-result" 1,
    /// A variant wrote outside its buffers, or to one that is `const`.
    OutOfBounds "out-of-bounds" 1,
    /// A source has changed during a sweep, or since it was tuned.
    SourceChanged "source-changed" 1,
    /// A sweep has points that were not run.
    PointsLeft "points-left" 1,
    /// A log is unreadable or of a newer format, or holds the results of another sweep.
    BadLog "bad-log" 2,
    /// A tuned file is unreadable or of a newer format, or is for another source.
    BadTuned "bad-tuned" 2,
    /// A tuned file has no point for the build's GPU or arch.
    NotTuned "not-tuned" 2,
    /// The tuned point is that of another GPU of the same arch.
    TunedElsewhere "tuned-elsewhere" 1,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl serde_core::Serialize for Code {
    fn serialize<S: serde_core::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.as_str())
    }
}
