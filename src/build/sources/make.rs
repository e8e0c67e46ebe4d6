//! Brings the products in `$OUT_DIR` up to date.

use super::{
    Sources, flags, specific,
    stamp::{self, Stamp},
};
use crate::{
    Arch, Code, Error, Target,
    base::{error::Result, text},
    build::{cargo, watch},
    compile::{Built, Compiler, Job, MovableDirs, Outcome, Product, probe},
    host::{cache::Key, env::absolute, files, parallel::Pool, system::System},
    probe::flags::{flag_files, include_dirs},
    toolkit::{nvcc::Nvcc, packages, programs, variables},
};
use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

/// One source, and what to make of it.
pub(super) struct Task {
    pub source: PathBuf,
    pub product: Product,
    pub targets: Vec<Target>,
    /// The `a` and `f` targets that were asked for, and that plain PTX has to serve.
    pub replaced: Vec<Arch>,
    /// Flags that go before all others.
    pub first_flags: Vec<OsString>,
    /// Those of [`Sources::flags_for`], which go after all others.
    pub last_flags: Vec<OsString>,
    pub output: PathBuf,
}

pub(super) struct Maker<'a> {
    sources: &'a Sources<'a>,
    compiler: Compiler<'a>,
    package_dir: PathBuf,
    work_dir: PathBuf,
    flags: Vec<OsString>,
}

/// `subject` is a source, or a step such as "the device link".
fn built(outcome: Outcome, subject: &str, fix: &str) -> Result<Built> {
    let said = match outcome {
        Outcome::Built(built) => return Ok(built),
        Outcome::Unfinished(error) => return Err(error.about(subject)),
        Outcome::Rejected(rejection) => rejection.diagnostics,
    };
    let mut message = format!("nvcc refuses {subject}");
    if let Some(line) = probe::first_error(&said) {
        message += &format!(": {}", text::excerpt(line));
    }
    let fix = packages::remedy(&said).unwrap_or_else(|| fix.into());
    Err(Error::new(Code::CompileFailed, message).with_evidence(said.trim_end()).with_fix(fix))
}

/// The files in `$OUT_DIR` that are no product of a compile.
fn generated_headers(out_dir: &Path) -> Vec<PathBuf> {
    const PRODUCTS: [&str; 8] = ["a", "fatbin", "lib", "o", "obj", "ptx", "rs", "stamp"];
    let mut found = watch::files_below(out_dir, out_dir);
    found.retain(|path| {
        let is_cached = path.starts_with(out_dir.join("cuprobe-cache"));
        !is_cached && !PRODUCTS.iter().any(|ending| path.extension() == Some(ending.as_ref()))
    });
    found
}

impl<'a> Maker<'a> {
    pub(super) fn new(
        sources: &'a Sources<'a>,
        system: &'a System,
        nvcc: &'a Nvcc,
        work_dir: PathBuf,
    ) -> Result<Self> {
        let flags = flags::for_compiling(sources, &work_dir)?;
        let compiler = Compiler::new(system, nvcc);
        Ok(Self { sources, compiler, package_dir: absolute("."), work_dir, flags })
    }

    fn job(&self, paths: Vec<PathBuf>, product: Product, targets: &[Target]) -> Job<'_> {
        let dirs = MovableDirs {
            project: Some(&self.package_dir),
            output: Some(&self.sources.cuda.out_dir),
        };
        Job { flags: self.flags.clone(), dirs, ..Job::in_place(paths, product, targets) }
    }

    /// Compiles, side by side, the sources whose products are out of date.
    pub(super) fn compile(&self, tasks: &[Task]) -> Result<()> {
        let layout = self.layout(tasks);
        let pool = Pool::new(self.compiler.system);
        // First, so that the cores are free for what is out of date.
        let current = pool.try_map(tasks, |task| Ok(self.current_stamp(task, layout)))?;
        let outdated: Vec<_> = tasks.iter().zip(&current).filter(|(_, it)| it.is_none()).collect();
        let made = pool.try_map(&outdated, |(task, _)| self.make(task, layout))?;

        for dir in self.include_dirs().iter().filter(|dir| dir.is_dir()) {
            watch::directory(dir, &self.sources.cuda.out_dir);
        }
        let mut read = BTreeSet::new();
        for stamp in current.into_iter().flatten().chain(made) {
            cargo::pass_on(&stamp.warnings);
            read.extend(stamp.files);
        }
        self.watch(
            read.into_iter().map(PathBuf::from).chain(flag_files(&self.sources.all_flags())),
        );
        Ok(())
    }

    fn watch(&self, paths: impl Iterator<Item = PathBuf>) {
        let out_dir = &self.sources.cuda.out_dir;
        let (mut existing, mut absent) = (Vec::new(), BTreeSet::new());
        for path in paths {
            // Cargo would look at each of their many thousand files in every build.
            let is_installed =
                || self.compiler.nvcc.has_file(&path) || files::is_of_system(&files::real(&path));
            match path.metadata() {
                Ok(meta) if meta.is_dir() && !is_installed() => {
                    watch::directory(&path, out_dir);
                }
                Ok(_) => existing.push(path),
                Err(_) => {
                    absent.insert(path);
                }
            }
        }
        watch::files(existing, out_dir);
        watch::absent(&absent, &self.work_dir, out_dir);
    }

    fn include_dirs(&self) -> Vec<PathBuf> {
        [include_dirs(&self.sources.all_flags()), self.sources.includes.clone()].concat()
    }

    /// A key for the names of the files where headers are searched, since a new one may hide
    /// another. `None` if no stamp can be trusted, and the tools must be asked each time.
    fn layout(&self, tasks: &[Task]) -> Option<Key> {
        let (env, out_dir) = (&self.compiler.system.env, &self.sources.cuda.out_dir);
        if self.compiler.nvcc.caller.candidate.is_wrapper
            || variables::has_options_file(env)
            || !flag_files(&self.sources.all_flags()).is_empty()
        {
            return None;
        }
        let mut dirs = self.include_dirs();
        dirs.append(&mut env.paths("CPATH"));
        dirs.append(&mut env.paths("CPLUS_INCLUDE_PATH"));
        for task in tasks {
            dirs.push(task.source.with_file_name("."));
        }
        let (mut listed, mut names) = (BTreeSet::new(), Vec::new());
        for dir in dirs {
            if !watch::is_inside(&dir, out_dir) && listed.insert(dir.clone()) {
                names.append(&mut watch::files_below(&dir, out_dir));
            }
        }
        names.append(&mut generated_headers(out_dir));
        // Two checkouts may share a target directory, and a job's key does not tell them apart.
        let key = Key::new("layout").text(&self.package_dir).texts(names);
        Some(key.key(programs::behind_host_wrapper(self.compiler.system, self.compiler.nvcc)))
    }

    fn job_and_key(&self, task: &Task, layout: Option<Key>) -> (Job<'_>, Key) {
        let mut job = self.job(vec![task.source.clone()], task.product, &task.targets);
        job.flags.splice(..0, task.first_flags.clone());
        job.flags.extend_from_slice(&task.last_flags);
        let key = self.compiler.key(&job).text(format!("{layout:?} {:?}", task.replaced));
        (job, key)
    }

    fn current_stamp(&self, task: &Task, layout: Option<Key>) -> Option<Stamp> {
        Stamp::of_current(&task.output, self.job_and_key(task, Some(layout?)).1)
    }

    fn make(&self, task: &Task, layout: Option<Key>) -> Result<Stamp> {
        let (job, key) = self.job_and_key(task, layout);
        let (outcome, reads) = self.compiler.compile_in_place(&job)?;
        let Built { bytes, diagnostics: warnings, .. } =
            built(outcome, &text::quote(&task.source), "correct the source or the flags")?;
        specific::check(&self.compiler, &job, &reads.files, &task.replaced)?;
        let stamp = Stamp { files: reads.files, warnings };
        stamp.save(&task.output, &bytes, key, reads.identity)?;
        Ok(stamp)
    }

    /// Makes a static library of the tasks' objects.
    pub(super) fn archive(&self, tasks: &[Task], library: &Path) -> Result<()> {
        let mut objects: Vec<_> = tasks.iter().map(|task| task.output.clone()).collect();
        if self.sources.is_relocatable {
            objects.push(self.link_device_code(tasks, objects.clone())?);
        }
        let job = Job::in_place(objects, Product::Archive, &[]);
        let files: Vec<_> = job.paths.iter().map(|path| path.display().to_string()).collect();
        let archiver = self.compiler.nvcc.locate(self.compiler.system, "ar");
        let key = self.compiler.key(&job).files(archiver.as_deref().map(programs::in_real_dir));
        let identity = Key::of_files(&files);
        if Stamp::of_current(library, key).is_some() {
            return Ok(());
        }
        let outcome = self.compiler.compile_uncached(&job)?;
        let archive = built(outcome, "to make the library", "install binutils")?;
        Stamp { files, warnings: String::new() }.save(library, &archive.bytes, key, Some(identity))
    }

    /// It is done on each run, since nothing says which libraries it read.
    fn link_device_code(&self, tasks: &[Task], objects: Vec<PathBuf>) -> Result<PathBuf> {
        let mut targets = Vec::new();
        for task in tasks {
            targets.extend_from_slice(&task.targets);
        }
        targets.sort();
        targets.dedup();
        let mut job = self.job(objects, Product::DeviceLink, &targets);
        job.flags.extend(self.compiler.nvcc.missing_library_flag());
        let fix = "define each device function and variable once, for every target that uses it";
        let link = built(self.compiler.compile_uncached(&job)?, "the device link", fix)?;
        cargo::pass_on(&link.diagnostics);
        let path = self.work_dir.join("device-link.o");
        fs::write(&path, link.bytes).map_err(|cause| stamp::cannot_write(&path, &cause))?;
        Ok(path)
    }
}
