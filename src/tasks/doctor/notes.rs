//! Trouble that is cheap to see, and that only affects a use which was not asked about.

use super::{
    consumers::cmake,
    diagnoser::{
        alternatives::preloading_cxx_library,
        change::{Change, Edit},
    },
    lookup,
    setup::Setup,
};
use crate::{
    Code, Version, Warning,
    base::text::quote,
    host::{files, platform},
    toolkit::{
        nvcc::{Nvcc, runtime_version_in},
        python, search,
    },
};
use std::path::Path;

struct Notes<'a> {
    setup: &'a Setup,
    nvcc: &'a Nvcc,
}

impl Notes<'_> {
    fn release(&self) -> Version {
        self.nvcc.facts.version.release()
    }

    fn naming_toolkit(&self) -> String {
        search::switch_to(&self.setup.system.env, &search::nvcc_in(&self.nvcc.bin()))
    }

    fn off_path(&self) -> Option<Warning> {
        if self.setup.tools.nvcc.is_some()
            || search::on_path(&self.setup.system.env).next().is_some()
        {
            return None;
        }
        let message = "nvcc is not on PATH, where make, CMake and Cargo's cc look for it";
        Some(Warning::new(Code::NotOnPath, message, self.naming_toolkit()))
    }

    fn default_toolkit(&self) -> Option<Warning> {
        let env = &self.setup.system.env;
        let default = platform::toolkit_roots(env).into_iter().next()?;
        let theirs = runtime_version_in(&default.join("include/cuda_runtime_api.h"))?;
        if theirs == self.release() || files::real(&default) == self.nvcc.root() {
            return None;
        }
        let message = format!(
            "{} is CUDA {theirs}, not {}, and many build scripts fall back on it",
            default.display(),
            self.release()
        );
        let fix = match env.get("CUDA_HOME") {
            Some(_) => {
                format!("give {} to any build that names that path", quote(self.nvcc.root()))
            }
            None => self.naming_toolkit(),
        };
        Some(Warning::new(Code::ToolkitConflict, message, fix))
    }

    fn origin(&self, variables: &[&str], file: &Path) -> String {
        match lookup::variable_behind(&self.setup.system.env, variables, file) {
            Some(name) => format!("through {name}"),
            None => "in a system directory".into(),
        }
    }

    fn host_header(&self) -> Option<Warning> {
        let (header, theirs) = lookup::included(self.setup)?;
        let own = self.nvcc.header("cuda_runtime_api.h")?;
        if Some(theirs) == self.nvcc.runtime_version() {
            return None;
        }
        let origin = self.origin(&["CPATH", "CPLUS_INCLUDE_PATH"], &header);
        let message = format!(
            "without -I the host compiler finds {} {origin}, which is of CUDA {theirs}",
            header.display()
        );
        let fix = Change::from(Edit::Prepend("CPATH", files::real(own.parent()?)));
        Some(Warning::new(Code::WrongFile, message, fix.to_string()))
    }

    /// One that `LIBRARY_PATH` brings in is a check's finding.
    fn system_runtime(&self) -> Option<Warning> {
        let library = lookup::linked(self.setup, "libcudart.so")?;
        if lookup::variable_behind(&self.setup.system.env, &["LIBRARY_PATH"], &library).is_some() {
            return None;
        }
        Some(
            lookup::foreign_runtime(self.nvcc, &library)?
                .to_warning("-lcudart finds it without -L"),
        )
    }

    /// The libraries for which the loader finds a damaged file, or an older one than the toolkit's.
    fn loaded_libraries(&self) -> Vec<Warning> {
        let env = &self.setup.system.env;
        let own_dir = files::real(&self.nvcc.library_dir().unwrap_or_default());
        let is_soname = |name: &String| {
            let is_cuda_s =
                ["libcu", "libnv", "libnpp"].iter().any(|start| name.starts_with(start));
            is_cuda_s && name.split_once(".so.").is_some_and(|(_, number)| !number.contains('.'))
        };
        let own = files::list(&own_dir, "lib").into_iter().map(|path| files::name(&path));
        let names =
            own.filter(is_soname).chain([platform::DRIVER_LIBRARY.into(), "libstdc++.so.6".into()]);

        let cached = lookup::cached_libraries(self.setup);
        let mut notes = Vec::new();
        for name in names {
            let Some(loaded) = lookup::loaded(env, &cached, &name) else { continue };
            let found = format!(
                "the loader finds {} {}",
                loaded.display(),
                self.origin(&["LD_LIBRARY_PATH"], &loaded)
            );
            let [theirs, ours] =
                [&loaded, &own_dir.join(&name)].map(|it| lookup::version_in_name(it));
            let is_stub = files::real(&loaded).parent().is_some_and(|dir| dir.ends_with("stubs"));
            if let Some(flaw) = files::flaw(&loaded).or(is_stub.then_some("a stub")) {
                let command = if flaw == "unreadable" { "chmod a+r" } else { "rm" };
                let fix = format!("{command} {}", quote(&loaded));
                notes.push(Warning::new(Code::WrongFile, format!("{found}, which is {flaw}"), fix));
            } else if theirs.len() > 1 && theirs < ours {
                let fix = Change::from(Edit::Prepend("LD_LIBRARY_PATH", own_dir.clone()));
                let message = format!("{found}, which is older than the toolkit's own");
                notes.push(Warning::new(Code::WrongFile, message, fix.to_string()));
            }
        }
        notes
    }

    fn cxx_library_of_python(&self) -> Option<Warning> {
        let library = lookup::older_cxx_library_of_python(self.setup)?;
        let message = format!(
            "the active Python loads {}, which is older than the compiler's, so modules built here may not load",
            library.display()
        );
        Some(Warning::new(
            Code::WrongFile,
            message,
            preloading_cxx_library(self.setup)?.to_string(),
        ))
    }

    /// Reads PyTorch's record of its CUDA version, since importing it takes seconds.
    fn pytorch(&self) -> Option<Warning> {
        let sites = python::site_packages(&self.setup.system);
        let record =
            sites.iter().find_map(|site| files::head(&site.join("torch/version.py"), 4096))?;
        let line = record.lines().find(|line| line.starts_with("cuda"))?;
        let theirs: Version = line.split(['\'', '"']).nth(1)?.parse().ok()?;
        if theirs.major == self.release().major {
            return None;
        }
        let message = format!(
            "the active PyTorch is for CUDA {theirs}, and will not build extensions with {}",
            self.release()
        );
        Some(Warning::new(Code::PytorchMismatch, message, format!("build them with CUDA {theirs}")))
    }
}

pub(super) fn gather(setup: &Setup) -> Vec<Warning> {
    let Ok(nvcc) = setup.nvcc() else { return Vec::new() };
    let notes = Notes { setup, nvcc };
    let mut all =
        vec![notes.off_path(), notes.default_toolkit(), notes.pytorch(), cmake::note(setup)];
    if cfg!(target_os = "linux") {
        all.extend([notes.host_header(), notes.system_runtime(), notes.cxx_library_of_python()]);
        all.extend(notes.loaded_libraries().into_iter().map(Some));
    }
    all.into_iter().flatten().collect()
}
