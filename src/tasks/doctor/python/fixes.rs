//! Commands that mend an environment, for the tool that installed the package at fault.

use super::{
    builds::{Build, LAST_OF_12, Machine},
    environment::{Environment, Package, named_major, names_a_part},
};
use crate::{
    base::text::{join, printable, quote},
    host::{env::Env, files},
    tasks::doctor::diagnoser::{change::Change, installs::conda_tool},
};
use std::collections::BTreeSet;

const TORCH_INDEX: &str = "https://download.pytorch.org/whl";
const NO_BUILD: &str = "no published build fits this GPU, driver and Python";

pub(crate) struct Fixes<'a> {
    pub environment: &'a Environment,
    pub machine: &'a Machine,
    pub variables: &'a Env,
}

fn pinned(package: &Package) -> String {
    match &package.origin {
        Some(origin) if origin.is_editable => format!("--editable={}", origin.url),
        Some(origin) => format!("{} @ {}", package.name, origin.url),
        None => format!("{}=={}", package.name, package.version),
    }
}

/// `name`, with those extras of `package` that bring CUDA's libraries.
fn with_libraries(name: &str, package: &Package) -> String {
    let parts = package.requires.iter().filter(|it| names_a_part(&it.name));
    let is_for_users =
        |extra: &&str| !["test", "dev", "doc", "all"].iter().any(|it| extra.contains(it));
    let extras: BTreeSet<_> =
        parts.filter_map(|it| it.extra.as_deref()).filter(is_for_users).collect();
    // `cuda12` and `cuda13` are a choice, and not parts of a whole.
    match extras.is_empty() || extras.iter().any(|it| it.ends_with(|c: char| c.is_ascii_digit())) {
        true => name.to_owned(),
        false => format!("{name}[{}]", join(extras, ",")),
    }
}

/// The name of the same package for another CUDA, as `cupy-cuda13x` is for `cupy-cuda12x`.
fn renamed(name: &str, major: u32) -> Option<String> {
    let old = named_major(name)?;
    let with = |name: &str, mark| name.replace(&format!("{mark}{old}"), &format!("{mark}{major}"));
    Some(with(&with(name, "-cuda"), "-cu"))
}

impl Fixes<'_> {
    fn is_of_uv(&self, package: &Package) -> bool {
        package.installer == "uv"
            || (package.installer != "pip" && self.environment.get("pip").is_none())
    }

    fn pip(&self, package: &Package, verb: &str, words: &[String]) -> String {
        let (python, mut words) =
            (quote(&self.environment.executable), join(words.iter().map(quote), " "));
        // Only where the user has already gone round the system's package manager.
        if self.environment.is_managed && ["pip", "uv"].contains(&package.installer.as_str()) {
            words += " --break-system-packages";
        }
        match (self.is_of_uv(package), verb) {
            (true, _) => format!("uv pip {verb} --python {python} {words}"),
            (false, "uninstall") => format!("{python} -m pip uninstall -y {words}"),
            (false, _) => format!("{python} -m pip {verb} {words}"),
        }
    }

    /// `specs` of wheels. A version such as `2.9.1+cu128` is on PyTorch's own index alone.
    pub(crate) fn install(&self, package: &Package, specs: &[String]) -> String {
        let mut words = specs.to_vec();
        let index = specs.iter().find_map(|spec| spec.strip_prefix("torch")?.split_once("+cu"));
        match index {
            Some((_, cuda)) if self.is_of_uv(package) => {
                words.push(format!("--torch-backend=cu{cuda}"))
            }
            Some((_, cuda)) => words.push(format!("--extra-index-url={TORCH_INDEX}/cu{cuda}")),
            None => {}
        }
        let command = self.pip(package, "install", &words);
        // An installer leaves a copy on PYTHONPATH alone, and that would still come first.
        let (own, others): (Vec<_>, Vec<_>) = (self.variables.paths("PYTHONPATH").into_iter())
            .partition(|dir| files::is_same(dir, &package.site));
        if own.is_empty() || package.site.starts_with(&self.environment.prefix) {
            return command;
        }
        let rest = std::env::join_paths(others).unwrap_or_default();
        format!("{} && {command}", Change::default().set("PYTHONPATH", rest))
    }

    fn conda(&self, words: &[String]) -> String {
        let conda = conda_tool(self.variables);
        // The solver would ask this machine's driver, which need not be the one in question.
        let driver = self.machine.driver.unwrap_or(LAST_OF_12);
        let (prefix, words) = (quote(&self.environment.prefix), join(words.iter().map(quote), " "));
        format!(
            "CONDA_OVERRIDE_CUDA={driver} {conda} install -y -p {prefix} -c conda-forge {words}"
        )
    }

    fn conda_name(package: &Package) -> &str {
        match package.name.as_str() {
            "torch" => "pytorch",
            name if name.starts_with("jax") => "jaxlib",
            name => name.split("-cuda").next().unwrap_or(name).trim_end_matches("-gpu"),
        }
    }

    /// Puts the files of these packages back, and leaves all others alone.
    pub(super) fn reinstall(&self, packages: &[&Package]) -> String {
        let mut words = vec!["--force-reinstall".to_owned()];
        if packages[0].installer == "conda" {
            words.extend(packages.iter().map(|it| Self::conda_name(it).to_owned()));
            return self.conda(&words);
        }
        words.push("--no-deps".into());
        words.extend(packages.iter().map(|it| pinned(it)));
        self.install(packages[0], &words)
    }

    /// Installs what `package` asks for, CUDA's libraries included.
    pub(super) fn complete(&self, package: &Package) -> String {
        if package.installer == "conda" {
            return self.reinstall(&[package]);
        }
        if package.origin.is_some() {
            return self.install(package, &[pinned(package)]);
        }
        if let Some(jax) = self.environment.get("jax").filter(|_| package.name.starts_with("jax"))
            && let Some(major) = package.majors().first()
        {
            return self.install(package, &[format!("jax[cuda{major}]=={}", jax.version)]);
        }
        self.install(
            package,
            &[format!("{}=={}", with_libraries(&package.name, package), package.version)],
        )
    }

    /// Removes `packages`. That also deletes the files that others share with them, so those come back.
    pub(super) fn remove(&self, packages: &[&Package]) -> String {
        let is_removed = |other: &Package| packages.iter().any(|it| it.name == other.name);
        let paths: BTreeSet<_> =
            packages.iter().flat_map(|it| &it.libraries).map(|it| &it.path).collect();
        let shares = |other: &&Package| {
            !is_removed(other) && other.libraries.iter().any(|file| paths.contains(&file.path))
        };
        let harmed: Vec<_> = self.environment.packages.iter().filter(shares).collect();
        let names: Vec<_> = packages.iter().map(|it| it.name.clone()).collect();
        let removal = self.pip(packages[0], "uninstall", &names);
        if harmed.is_empty() {
            removal
        } else {
            format!("{removal} && {}", self.reinstall(&harmed))
        }
    }

    /// Removes `old` and installs `specs`. Wheels such as `nvidia-cudnn-cu12` that only `old` used
    /// go too, since those for CUDA `major` would overwrite them.
    fn swap(&self, old: &[&Package], major: u32, specs: &[String]) -> String {
        let is_old = |package: &&Package| old.iter().any(|it| it.name == package.name);
        let is_left_over = |part: &&Package| {
            let users = self.environment.users_of(part);
            part.is_part_of_cuda()
                && renamed(&part.name, major).is_some_and(|name| name != part.name)
                && !users.is_empty()
                && users.iter().all(is_old)
        };
        let left_over = self.environment.packages.iter().filter(is_left_over);
        let removed: Vec<_> = old.iter().copied().chain(left_over).collect();
        format!("{} && {}", self.remove(&removed), self.install(old[0], specs))
    }

    /// The major version that a new build should be for: one that is there, PyTorch's first, so that
    /// no wheel overwrites another's libraries.
    fn major_for(&self, package: &Package) -> Option<u32> {
        let torch = self.environment.get("torch").into_iter().flat_map(Package::majors);
        let mut present = torch.chain(package.majors()).chain(self.environment.runtime_majors());
        present.find(|major| self.machine.suits(*major)).or(self.machine.best_major())
    }

    /// The extensions go with it, and the resolver finds their releases for the new one.
    fn other_torch(&self, torch: &Package, major: u32) -> String {
        let builds = self.machine.builds_of("torch", self.environment.python_version());
        // A build from PyPI needs no further index, and so works behind any mirror.
        let is_handy = |build: &&Build| build.index.is_none() || torch.version.contains("+cu");
        let of_major = || builds.iter().filter(|build| build.major == major);
        let Some(build) = of_major().find(is_handy).or(of_major().next()).or(builds.first()) else {
            return format!("{NO_BUILD}: build PyTorch from source, or change one of them");
        };
        let spec = |build: &Build| match build.index {
            Some(index) => format!("torch=={}+{index}", build.version),
            None => format!("torch=={}", build.version),
        };
        let mut old = vec![torch];
        old.extend(self.environment.packages.iter().filter(|it| is_published_for_torch(it)));
        let mut specs = vec![spec(build)];
        specs.extend(old[1..].iter().map(|it| it.name.clone()));
        self.swap(&old, build.major, &specs)
    }

    /// Replaces `package` by a build that runs on the machine.
    pub(crate) fn other_build(&self, package: &Package) -> String {
        let Some(major) = self.major_for(package) else {
            return "update the driver: no version of CUDA has both this GPU and this driver"
                .into();
        };
        let python = self.environment.python_version();
        if package.installer == "conda" {
            let name = Self::conda_name(package);
            // The solver knows nothing of the GPU, and would settle for a release from before it.
            let fitting = self.machine.builds_of(&package.name, python);
            let versions = fitting.last().map_or("*".into(), |it| format!(">={}", it.version));
            let build =
                if name == "cupy" { name.to_owned() } else { format!("{name} {versions} *cuda*") };
            let cuda = if major == 12 { LAST_OF_12.to_string() } else { major.to_string() };
            return self.conda(&[build, format!("cuda-version={cuda}")]);
        }
        if package.name == "torch" {
            return self.other_torch(package, major);
        }
        if let Some(jax) = self.environment.get("jax").filter(|_| package.name.starts_with("jax")) {
            let mut plugins = self.environment.parts_of("jax");
            plugins.retain(|part| part.name != "jaxlib");
            let specs = [format!("jax[cuda{major}]=={}", jax.version)];
            return if plugins.is_empty() {
                self.install(jax, &specs)
            } else {
                self.swap(&plugins, major, &specs)
            };
        }
        if package.name.starts_with("onnxruntime") {
            let builds = self.machine.builds_of("onnxruntime-gpu", python);
            let Some(build) = builds.iter().find(|build| build.major == major) else {
                return format!("{NO_BUILD}: build ONNX Runtime from source");
            };
            let spec = format!("onnxruntime-gpu[cuda,cudnn]=={}", build.version);
            return self.swap(&self.environment.parts_of("onnxruntime"), major, &[spec]);
        }
        if package.origin.is_some() {
            return self.rebuild(package);
        }
        match renamed(&package.name, major).filter(|name| *name != package.name) {
            Some(name) => self.swap(&[package], major, &[with_libraries(&name, package)]),
            None if package.torch_extensions().next().is_some() => self.for_this_torch(package),
            None => {
                let upgrade = self.install(package, &["--upgrade".into(), package.name.clone()]);
                format!(
                    "{upgrade}  # if that is the newest, build it from source with CUDA {major}"
                )
            }
        }
    }

    /// Replaces an extension by its build for the installed PyTorch.
    pub(super) fn for_this_torch(&self, extension: &Package) -> String {
        let Some(torch) = self.environment.get("torch") else {
            return self.install(extension, &[pinned(extension), "torch".into()]);
        };
        if extension.installer == "conda" {
            return self.conda(&[extension.name.clone(), format!("pytorch={}", torch.version)]);
        }
        if is_published_for_torch(extension) {
            let specs = [extension.name.clone(), pinned(torch)];
            return format!("{} && {}", self.remove(&[extension]), self.install(extension, &specs));
        }
        self.rebuild(extension)
    }

    fn rebuild(&self, package: &Package) -> String {
        let flags = ["--force-reinstall", "--no-deps", "--no-cache-dir", "--no-build-isolation"];
        let mut words = flags.map(String::from).to_vec();
        match &package.origin {
            Some(origin) if origin.url.ends_with(".whl") => {
                let url = printable(&origin.url);
                return format!("build or fetch another wheel for this machine in place of {url}");
            }
            Some(_) => words.push(pinned(package)),
            None => {
                words.extend(["--no-binary".into(), package.name.clone(), package.name.clone()])
            }
        }
        format!("{}  # builds it from source, with nvcc", self.install(package, &words))
    }
}

/// Whether its releases say which PyTorch they were built for, so that a resolver can choose one.
fn is_published_for_torch(package: &Package) -> bool {
    let pins =
        package.requires.iter().any(|it| it.name == "torch" && it.versions.starts_with("=="));
    // These have dropped the pin since they use PyTorch's stable interface.
    let is_companion = ["torchvision", "torchaudio", "xformers"].contains(&package.name.as_str());
    package.installer != "conda"
        && package.torch_extensions().next().is_some()
        && (is_companion || (pins && package.origin.is_none()))
}
