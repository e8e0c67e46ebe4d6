//! What a library's name says about it.

use crate::binary::built::walk::file_name;

/// NVIDIA's libraries, in lower case and without `lib`. A `*` stands for any further text.
const NVIDIA: &str = "cublas cublaslt cublasmp cudart cudadevrt cudnn cudnn_adv* cudnn_cnn* \
    cudnn_engines_* cudnn_ext cudnn_graph cudnn_heuristic cudnn_ops* cudss cudensitymat cufft \
    cufftmp cufftw cufile cufile_rdma cupti curand cusolver cusolvermg cusolvermp cusparse \
    cusparselt custatevec cutensor cutensormg cutensormp cutensornet nccl nppc nppial nppicc \
    nppidei nppif nppig nppim nppist nppisu nppitc npps nvblas nvcomp nvfatbin nvinfer nvinfer_* \
    nvjitlink nvjpeg nvjpeg2k nvperf_* nvrtc nvshmem nvshmem_* nvtoolsext nvvm";

/// Those that come with the driver, and must match its kernel module.
const DRIVER: &str = "cuda cudadebugger nvcuda nvcuvid nvml nvoptix nvidia";

/// Those that any Linux or Windows with Python has.
const SYSTEM: &str = "c m dl rt pthread util resolv anl mvec nsl crypt z gcc_s stdc++ atomic gomp \
    ld ld64 python* api advapi32 bcrypt* crypt32 dbghelp gdi32 iphlpapi kernel32 msvcp* msvcrt ntdll \
    ole32 oleaut32 psapi shell32 shlwapi ucrtbase user32 userenv vcomp* vcruntime* version ws2_32";

/// `cublas` of `libcublas-5b1a7c2d.so.12`, `libcublas_static.a` and `cublas64_12.dll`. A module of
/// Python's, such as `cublas.cpython-312.so`, has none.
fn stem(path: &str) -> Option<String> {
    let name = file_name(path).to_ascii_lowercase();
    let has_no_prefix = name.ends_with(".dll") || name.ends_with(".lib") || name.starts_with("ld");
    let name = name.strip_prefix("lib").or(has_no_prefix.then_some(&name))?;
    let stem = name.split(['.', '-']).next()?;
    Some(stem.split("64_").next()?.split("_static").next()?.to_owned())
}

fn is_among(list: &str, path: &str) -> bool {
    let Some(stem) = stem(path) else { return false };
    let fits =
        |own: &str| own.strip_suffix('*').map_or(own == stem, |start| stem.starts_with(start));
    list.split_whitespace().any(fits)
}

/// By its name, or by the folders in which pip puts the toolkit's parts and Triton its CUPTI.
pub(crate) fn is_nvidia(path: &str) -> bool {
    let dirs: Vec<_> = path.split(['/', '\\', '!']).collect();
    let is_of_toolkit = |dirs: &[&str]| matches!(dirs, ["nvidia", part, "lib" | "bin", _] if part.starts_with("cuda_") || part.starts_with("cu1"));
    let is_of_cupti = matches!(dirs[..], [.., "nvidia", "lib", dir, _] if dir.starts_with("cupti"));
    is_among(NVIDIA, path) || dirs.windows(4).any(is_of_toolkit) || is_of_cupti
}

pub(super) fn is_driver(path: &str) -> bool {
    let name = file_name(path);
    // Other projects' names start so too.
    let parts = ["ml", "ptxjitcompiler", "nvvm", "gpucomp", "encode"];
    is_among(DRIVER, path)
        && (stem(path).as_deref() != Some("nvidia")
            || parts.iter().any(|it| name.starts_with(&format!("libnvidia-{it}"))))
        && name
            .strip_prefix("libcuda-")
            .is_none_or(|rest| rest.split('.').next().is_some_and(is_hash))
}

/// As auditwheel adds it to a name.
fn is_hash(text: &str) -> bool {
    text.len() >= 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn is_of_system(path: &str) -> bool {
    is_among(SYSTEM, path)
}

/// The same for the builds of one library for several CUDA versions or GPUs, such as
/// `ops_cuda118.so` and `ops_cuda124.so`, or `sm90/ops.so` and `sm100a/ops.so`. `None` if the path
/// names neither. Packages that lie side by side are not of one library, so their names count whole.
pub(super) fn without_build(path: &str, input_length: usize) -> Option<String> {
    let start = path.rfind('!').map_or(0, |at| at + 1).max(input_length).min(path.len());
    let (fixed, mut rest) = path.split_at_checked(start)?;
    let (mut key, mut has_build) = (fixed.to_owned(), false);
    while let Some(next) = rest.chars().next() {
        let is_word_start = !key.ends_with(|c: char| c.is_ascii_alphabetic());
        let number = ["cuda", "cu", "sm", "compute"].iter().find_map(|mark| {
            let after = rest.strip_prefix(mark)?.trim_start_matches(['_', '-', '.']);
            Some(after).filter(|it| {
                is_word_start && it.bytes().take_while(u8::is_ascii_digit).count() >= 2
            })
        });
        let Some(number) = number else {
            key.push(next);
            rest = &rest[next.len_utf8()..];
            continue;
        };
        rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
        let minor =
            rest.strip_prefix(['.', '_']).filter(|it| it.starts_with(|c: char| c.is_ascii_digit()));
        rest = minor.map_or(rest, |it| it.trim_start_matches(|c: char| c.is_ascii_digit()));
        rest = rest.strip_prefix(['a', 'f', 'x']).unwrap_or(rest);
        // bitsandbytes has a second build for old GPUs.
        rest = rest.strip_prefix("_nocublaslt").unwrap_or(rest);
        key.push('#');
        has_build = true;
    }
    has_build.then_some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_nvidia_s_or_the_driver_s_under_the_names_that_packages_give_it() {
        let kinds = |name: &str| (is_nvidia(name), is_driver(name));
        for name in [
            "a/libcublasLt.so.12",
            "x.whl!libcusparseLt-f80c68d1.so.0",
            "cudnn_ops64_9.dll",
            "libcufft_static.a",
            "triton/backends/nvidia/lib/cupti-blackwell/libcheckpoint.so",
        ] {
            assert_eq!(kinds(name), (true, false), "{name}");
        }
        for name in
            ["libcuda.so.1", "libcuda-0a1b2c3d.so.550.54", "libnvidia-ml.so.1", "nvcuda.dll"]
        {
            assert_eq!(kinds(name), (false, true), "{name}");
        }
        for name in [
            "cublas.cpython-312.so",
            "libcublas_mine.so",
            "libcheckpoint.so",
            "libcuda_ops.so",
            "libcuda-ops.so",
            "libnvidia-dali.so",
        ] {
            assert_eq!(kinds(name), (false, false), "{name}");
        }
    }

    #[test]
    fn builds_for_several_versions_or_gpus_are_of_one_library() {
        let is_one =
            |a, b| without_build(a, 2).is_some() && without_build(a, 2) == without_build(b, 2);
        assert!(is_one("d/x.whl!libops_cuda118.so", "d/x.whl!libops_cuda124.so"));
        assert!(
            is_one("d/sm90a/ops.so", "d/sm100/ops.so")
                && is_one("d/cuda-12.4/k.so", "d/cuda-13.0/k.so")
        );
        assert!(!is_one("d/x_cu118.whl!ops_cu118.so", "d/x_cu124.whl!ops_cu124.so"));
        assert!(
            !is_one("d/gemm_sm90.so", "d/conv_sm80.so") && !is_one("d/prism32.so", "d/prism64.so")
        );
    }
}
