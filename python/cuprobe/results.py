"""The types of results. Their fields are those of the JSON, and `None` means unknown."""

from dataclasses import asdict, dataclass
from typing import Any

from ._errors import bad_param, error_of
from ._parse import Listing


@dataclass(frozen=True)
class Warning:
    """Something to know about an answer that still holds."""

    code: str
    message: str
    fix: str | None


@dataclass(frozen=True)
class CudaFailure:
    """A CUDA call that failed."""

    api: str
    call: str
    number: int
    name: str | None
    description: str | None


@dataclass(frozen=True)
class Failure:
    """An error that is part of a result."""

    code: str
    message: str
    fix: str | None
    evidence: str | None
    cuda: CudaFailure | None


@dataclass(frozen=True)
class ClusterCapacity:
    """The clusters of 1 to 16 blocks that fit at once, at so many blocks per SM."""

    blocks_per_sm: int
    clusters: list[int]


@dataclass(frozen=True)
class Measurement:
    """What a card delivered of one thing."""

    name: str
    value: float | None
    unit: str
    spread: float | None
    peak: float | None
    clock_mhz: float | None
    samples: int
    unsupported: bool
    method: str | None
    note: str | None


@dataclass(frozen=True)
class Device:
    """One GPU or MIG instance."""

    ordinal: int | None
    name: str | None
    slug: str | None
    evidence: str | None
    uuid: str | None
    pci_bus_id: str | None
    pci_device_id: str | None
    mig: bool | None
    compute_capability: str | None
    arch: str | None
    family: str | None
    sm_count: int | None
    fp32_cores: int | None
    concurrent_threads: int | None
    clock_mhz: int | None
    memory_clock_mhz: int | None
    memory_bus_bits: int | None
    memory_bandwidth_gb_per_s: float | None
    fp32_tflops: float | None
    total_memory_bytes: int | None
    nvml_total_memory_bytes: int | None
    free_memory_bytes: int | None
    l2_cache_bytes: int | None
    max_threads_per_sm: int | None
    max_blocks_per_sm: int | None
    registers_per_sm: int | None
    shared_memory_per_sm_bytes: int | None
    shared_memory_per_block_optin_bytes: int | None
    numa_node: int | None
    cpu_affinity: str | None
    pcie_generation: int | None
    pcie_width: int | None
    pcie_max_generation: int | None
    pcie_max_width: int | None
    peers: list[int] | None
    attributes: dict[str, int]
    cluster_capacities: list[ClusterCapacity] | None
    measurements: list[Measurement] | None
    source: str
    sources: dict[str, str]


@dataclass(frozen=True)
class HiddenGpu:
    """A GPU that exists and that CUDA does not list."""

    name: str | None
    uuid: str | None
    pci_bus_id: str | None
    pci_device_id: str | None
    reason: str


@dataclass(frozen=True)
class Versions:
    """The driver and the toolkit, and whether they go together."""

    driver_release: str | None
    driver_api: str | None
    driver_library: str | None
    runtime: str | None
    nvcc: str | None
    supported: bool | None
    ptx_supported: bool | None


@dataclass(frozen=True)
class Inventory(Listing[Device]):
    """The GPUs of a machine."""

    devices: list[Device]
    hidden: list[HiddenGpu]
    versions: Versions
    hostname: str | None
    cached: bool
    warnings: list[Warning]


@dataclass(frozen=True)
class Toolkit:
    """One nvcc and the toolkit around it."""

    nvcc: str
    root: str | None
    version: str | None
    found_via: str
    selected: bool
    targets: list[str]
    host_compiler: str | None
    include_dirs: list[str]
    library_dir: str | None
    problem: Failure | None
    libdevice: str | None


@dataclass(frozen=True)
class Toolkits(Listing[Toolkit]):
    """Every toolkit that was found, in order of preference."""

    toolkits: list[Toolkit]
    warnings: list[Warning]


@dataclass(frozen=True)
class Check:
    """One of the doctor's checks."""

    id: str
    status: str
    code: str | None
    message: str
    fix: str | None
    evidence: str | None
    tried: str | None


@dataclass(frozen=True)
class Coverage:
    """How one GPU would run the targets."""

    ordinal: int | None
    name: str | None
    arch: str
    runs: str
    target: str | None


@dataclass(frozen=True)
class Report:
    """The doctor's findings."""

    ok: bool
    checks: list[Check]
    toolkit: Toolkit | None
    targets: list[str]
    devices: list[Coverage]
    warnings: list[Warning]
    notes: list[Warning]

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Feature:
    """Whether one target has one feature."""

    description: str
    compiles: bool
    runs: bool | None
    reason: str | None

    def __bool__(self) -> bool:
        return self.compiles and self.runs is not False


@dataclass(frozen=True)
class TargetFeatures:
    """The features of one target."""

    arch: str
    ordinal: int | None
    features: dict[str, Feature]


@dataclass(frozen=True)
class Features(Listing[TargetFeatures]):
    """The features of each target."""

    targets: list[TargetFeatures]
    warnings: list[Warning]


@dataclass(frozen=True)
class Run:
    """A probe at one point, on one GPU."""

    params: dict[str, Any]
    values: dict[str, Any]
    stdout: str
    stderr: str
    error: Failure | None
    arch: str
    ordinal: int | None
    kernel: dict[str, Any] | None


@dataclass(frozen=True)
class Sweep(Listing[Run]):
    """A probe's runs, in the order of its points."""

    runs: list[Run]
    warnings: list[Warning]
    best: int | None
    left: int

    def min(self, name: str) -> Run:
        """The first run with the lowest value of this name."""
        return min(self._scored(name), key=lambda run: run.values[name])

    def max(self, name: str) -> Run:
        """The first run with the highest value of this name."""
        return max(self._scored(name), key=lambda run: run.values[name])

    def _scored(self, name: str) -> list[Run]:
        sound = [run for run in self.runs if run.error is None]
        if scored := [run for run in sound if type(run.values.get(name)) in (int, float)]:
            return scored
        raise bad_param(f'no run reported a number named "{name}"', "name one of the values")


@dataclass(frozen=True)
class TuneRun:
    """One point at one size."""

    params: dict[str, Any]
    ms: float | None
    error: Failure | None
    kernel: dict[str, Any] | None


@dataclass(frozen=True)
class Finalist:
    """A variant that is right, and among the fastest."""

    params: dict[str, Any]
    ms: float
    spread: float | None
    grid: list[int] | None
    block: list[int] | None
    cluster: list[int] | None
    dynamic_smem_bytes: int | None
    checked_by: str | None
    gflop_per_s: float | None
    peak_gflop_per_s: float | None
    gb_per_s: float | None
    peak_gb_per_s: float | None


@dataclass(frozen=True)
class TuneResult:
    """One size on one model of GPU."""

    size: dict[str, int]
    gpu: str | None
    arch: str | None
    points: int | None
    left: int
    runs: list[TuneRun]
    best: Finalist | None
    ties: list[Finalist]
    error: Failure | None


@dataclass(frozen=True)
class Tuning(Listing[TuneResult]):
    """What tuning a kernel gave, for each size and model of GPU."""

    results: list[TuneResult]
    warnings: list[Warning]

    @property
    def best(self) -> Finalist:
        """The winner, if there is one size and one model of GPU. Raises if there is none."""
        if len(self.results) != 1:
            raise bad_param(f"there are {len(self.results)} results", "take each one's best")
        result = self.results[0]
        if result.best is not None:
            return result.best
        if result.error is not None:
            raise error_of(asdict(result.error))
        raise bad_param("nothing was run", "leave out compile_only")

    def rows(self) -> list[dict[str, Any]]:
        """A flat dict for each run, as `pandas.DataFrame` takes them."""
        return [
            {
                **result.size,
                **run.params,
                "ms": run.ms,
                "error": run.error and run.error.code,
                **{
                    name: value
                    for name, value in (run.kernel or {}).items()
                    if name not in run.params
                },
                "gpu": result.gpu,
            }
            for result in self.results
            for run in result.runs
        ]


@dataclass(frozen=True)
class BlockSize:
    """One block size's occupancy."""

    block: int
    blocks_per_sm: int
    occupancy: float


@dataclass(frozen=True)
class Occupancy:
    """How a launch fills one GPU or architecture."""

    name: str | None
    arch: str
    source: str | None
    sm_count: int | None
    block: int
    blocks_per_sm: int
    occupancy: float
    limited_by: list[str]
    needs_opt_in: bool
    cluster: int | None
    persistent_grid: int | None
    upper_bound: bool
    waves: int | None
    last_wave_fill: float | None
    block_sizes: list[BlockSize]


@dataclass(frozen=True)
class Occupancies(Listing[Occupancy]):
    """A launch on each GPU or architecture that was named."""

    results: list[Occupancy]
    warnings: list[Warning]


@dataclass(frozen=True)
class Kernel(Occupancy):
    """One kernel, compiled for one target at one point."""

    kernel: str
    symbol: str
    params: dict[str, Any]
    registers: int
    static_smem_bytes: int
    stack_bytes: int | None
    spill_bytes: int | None
    spill_load_bytes: int | None
    barriers: int
    max_block: int | None
    short_name: str
    file: str
    gpu: str | None
    release: str | None
    dynamic_smem_bytes: int | None
    uses_tensor_memory: bool
    block_source: str
    diagnostics: list[str]


@dataclass(frozen=True)
class KernelFailure:
    """A file, point and target that gave no figures."""

    params: dict[str, Any]
    arch: str
    error: Failure
    file: str


@dataclass(frozen=True)
class Violation:
    """A kernel that fails a requirement, or is worse than in the baseline."""

    kernel: str
    short_name: str
    file: str
    arch: str
    params: dict[str, Any]
    message: str


@dataclass(frozen=True)
class KernelChange:
    """One figure that differs from the baseline; `field` is "present" for a new or lost kernel."""

    kernel: str
    short_name: str
    file: str
    arch: str
    params: dict[str, Any]
    field: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Kernels(Listing[Kernel]):
    """The kernels of some files."""

    results: list[Kernel]
    failures: list[KernelFailure]
    warnings: list[Warning]
    violations: list[Violation]
    changes: list[KernelChange]
    toolkit: Toolkit | None
    flags: list[str]
    flags_digest: str

    def passes(self) -> bool:
        """Whether there is neither a failure nor a violation."""
        return not self.failures and not self.violations


@dataclass(frozen=True)
class TargetImages:
    """A file's images of one kind for one target."""

    arch: str | None
    kind: str
    images: int
    bytes: int
    unpacked_bytes: int


@dataclass(frozen=True)
class InspectedFile:
    """A file with GPU code."""

    path: str
    modules: int
    targets: list[TargetImages]
    relocatable_targets: list[TargetImages]
    data_modules: int
    unlisted_modules: int
    release: str | None
    needs: list[str]


@dataclass(frozen=True)
class FileVerdict:
    """How one library fares on one GPU with one driver."""

    path: str
    role: str
    ok: bool
    fails_verdict: bool
    runs: str
    code: str | None
    native: int
    jit: int
    missing: int
    special: int


@dataclass(frozen=True)
class MissingLibrary:
    """A library that some files load, and that is not among them."""

    name: str
    needed_by: list[str]


@dataclass(frozen=True)
class Verdict:
    """How the files fare on one GPU with one driver."""

    ok: bool
    files: list[FileVerdict]
    name: str | None
    arch: str
    driver: str | None
    runs: str
    code: str | None
    message: str
    fix: str | None
    native: int
    jit: int
    missing: int
    empty: int
    needs_driver: str | None
    failing_files: list[str]
    failing_kernels: list[str]


@dataclass(frozen=True)
class FamilyCoverage:
    """How the files run on one arch of a family."""

    family: str
    arch: str
    ok: bool
    runs: str


@dataclass(frozen=True)
class Inspection:
    """The GPU code in some files, and a verdict for each GPU. It is true if `ok` is."""

    ok: bool
    files: list[InspectedFile]
    verdicts: list[Verdict]
    families: list[FamilyCoverage]
    skipped: list[str]
    driver_copies: list[str]
    missing_libraries: list[MissingLibrary]
    warnings: list[Warning]

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Explanation:
    """What one error means, where it was seen, and the command to run next."""

    api: str | None
    number: int | None
    name: str
    description: str
    code: str | None
    fix: str | None
    next: str | None
    line: int | None
    excerpt: str | None


@dataclass(frozen=True)
class Explanations(Listing[Explanation]):
    """The errors of a text, in the order in which they first appear."""

    explanations: list[Explanation]
    warnings: list[Warning]


@dataclass(frozen=True)
class LatencyPoint:
    """The wait for a load, at one size of working set."""

    bytes: int
    cycles: float


@dataclass(frozen=True)
class Measurements(Listing[Measurement]):
    """The figures of one GPU."""

    measurements: list[Measurement]
    ok: bool
    device: Device
    latency_curve: list[LatencyPoint]
    warnings: list[Warning]
