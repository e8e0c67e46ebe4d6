//! The packages that a toolkit can be without, and the files by which each is missed.

/// One optional part of CUDA.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Package {
    /// The name that `--with` takes, which is also an extra of NVIDIA's `cuda-toolkit` wheel.
    pub name: &'static str,
    /// Its name on conda-forge. NVIDIA's system packages add the release to that.
    pub conda: &'static str,
    /// A header that shows it to be installed.
    pub header: &'static str,
    /// Its headers, libraries and directories of headers, without `lib` or an extension.
    files: &'static str,
}

const fn package(
    name: &'static str,
    conda: &'static str,
    header: &'static str,
    files: &'static str,
) -> Package {
    Package { name, conda, header, files }
}

pub(crate) const PACKAGES: &[Package] = &[
    package("cccl", "cuda-cccl", "nv/target", "nv/ cuda/ cub/ thrust/"),
    package(
        "cublas",
        "libcublas-dev",
        "cublas_v2.h",
        "cublas cublas_v2 cublas_api cublasLt cublasXt",
    ),
    package("cudnn", "libcudnn-dev", "cudnn.h", "cudnn cudnn_version"),
    package("cufft", "libcufft-dev", "cufft.h", "cufft cufftw cufftXt"),
    package("cufile", "libcufile-dev", "cufile.h", "cufile"),
    package("cupti", "cuda-cupti-dev", "cupti.h", "cupti"),
    package("curand", "libcurand-dev", "curand.h", "curand curand_kernel"),
    package(
        "cusolver",
        "libcusolver-dev",
        "cusolverDn.h",
        "cusolver cusolverDn cusolverSp cusolver_common",
    ),
    package("cusparse", "libcusparse-dev", "cusparse.h", "cusparse cusparse_v2"),
    package("nccl", "nccl", "nccl.h", "nccl"),
    package(
        "npp",
        "libnpp-dev",
        "npp.h",
        "npp nppc nppcore nppdefs nppi npps nppial nppicc nppidei nppif nppig",
    ),
    package("nvjitlink", "libnvjitlink-dev", "nvJitLink.h", "nvJitLink"),
    package("nvjpeg", "libnvjpeg-dev", "nvjpeg.h", "nvjpeg"),
    package("nvml", "cuda-nvml-dev", "nvml.h", "nvml"),
    package("nvrtc", "cuda-nvrtc-dev", "nvrtc.h", "nvrtc nvrtc-builtins"),
    package("nvtx", "cuda-nvtx-dev", "nvtx3/nvToolsExt.h", "nvtx3/"),
    package("profiler", "cuda-profiler-api", "cuda_profiler_api.h", "cuda_profiler_api"),
];

impl Package {
    /// The package that has a header, such as `cub/cub.cuh`, or a library, such as `libcufft.so`.
    pub(crate) fn with_file(file: &str) -> Option<&'static Self> {
        let name = match file.find('/') {
            Some(slash) => &file[..=slash],
            None => file.trim_start_matches("lib").split('.').next()?,
        };
        PACKAGES.iter().find(|package| package.files.split(' ').any(|own| own == name))
    }
}

/// The header that gcc or clang says it cannot find.
pub(crate) fn missing_header(said: &str) -> Option<&str> {
    said.lines().find_map(|line| {
        let message = line.split_once("error: ")?.1;
        let by_clang = || message.strip_prefix('\'')?.strip_suffix("' file not found");
        message.strip_suffix(": No such file or directory").or_else(by_clang)
    })
}

/// The name in a `-l` that the linker says it cannot find.
pub(crate) fn missing_library(said: &str) -> Option<&str> {
    let after = said.split_once("cannot find -l").or_else(|| said.split_once("find library -l"))?.1;
    after.split([':', ' ', '\n', '\r']).next()
}

/// How to get the package whose header or library the compiler has `said` it misses.
pub(crate) fn remedy(said: &str) -> Option<String> {
    let file = missing_header(said).or_else(|| missing_library(said))?;
    let Package { name, conda, .. } = Package::with_file(file)?;
    Some(format!(
        "run `cuprobe toolkits install --with {name}`, or add the package {conda} to this toolkit"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_file_leads_to_its_package_and_a_user_s_own_to_none() {
        for (said, expected) in [
            ("a.cu:1:10: fatal error: cublas_v2.h: No such file or directory", Some("cublas")),
            ("a.cu:1:10: fatal error: 'cub/cub.cuh' file not found", Some("cccl")),
            ("/usr/bin/ld: cannot find -lcurand: No such file or directory", Some("curand")),
            ("ld.lld: error: unable to find library -lcublasLt\n", Some("cublas")),
            ("a.cu:1:10: fatal error: cublas_utils.h: No such file or directory", None),
            ("a.cu(3): error: identifier \"cublas\" is undefined", None),
        ] {
            let file = missing_header(said).or_else(|| missing_library(said));
            assert_eq!(file.and_then(Package::with_file).map(|it| it.name), expected, "{said}");
        }
    }

    #[test]
    fn each_package_owns_its_header() {
        for package in PACKAGES {
            assert_eq!(Package::with_file(package.header), Some(package));
        }
    }
}
