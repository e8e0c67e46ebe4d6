//! The options and questions of [`Cuprobe`] that need the feature `full`.

use crate::{
    CachedCompile, Code, Cuprobe, Diff, DoctorOptions, Error, Explanation, FinishedRun, Inspection,
    Installed, Measurements, Probe, Report, RunOptions, Sweep, SweepSummary, TuneOptions,
    TuneProgress, TuneSpec, Tuning, Version,
    base::error::Result,
    compile::MovableDirs,
    gpus::{self, snapshot},
    tasks::{
        self, cached_compile, doctor,
        inspect::{self, InspectOptions},
        install, measure,
    },
    tune::commands::{
        run_with::{self, SweepRequest},
        tune::{self, TuneRequest},
    },
};
use std::{collections::BTreeMap, ffi::OsString, path::Path, time::Duration};

const DOWNLOAD_DEADLINE: Duration = Duration::from_secs(3600);

/// Options that need the feature `full`.
impl Cuprobe {
    /// Has [`take_snapshot`](Self::take_snapshot) measure each GPU too.
    pub fn with_measurements(mut self, measure: bool) -> Self {
        self.with_measurements = measure;
        self
    }

    /// Has [`inspect`](Self::inspect) and the [`doctor`](Self::doctor) answer for a driver of this
    /// CUDA version, such as 12.4.
    pub fn driver(mut self, version: Version) -> Self {
        self.driver = Some(version);
        self
    }

    /// Has [`inspect`](Self::inspect) fail code that the driver has to compile.
    pub fn require_native(mut self, require: bool) -> Self {
        self.requires_native = require;
        self
    }

    /// Of built files and their members, reads only those that match this or an earlier pattern.
    /// It is held against the name, the path and each directory, and `*` stands for any text.
    pub fn only(mut self, pattern: impl Into<String>) -> Self {
        self.only.push(pattern.into());
        self
    }

    /// Leaves out the built files and members that match, as for [`only`](Self::only).
    pub fn exclude(mut self, pattern: impl Into<String>) -> Self {
        self.exclude.push(pattern.into());
        self
    }
}

/// Sweeps with options, which need the feature `full`.
impl Cuprobe {
    /// Like [`run`](Self::run), with variants, constraints, a log or a best point to save.
    ///
    /// # Errors
    ///
    /// Those of [`run`](Self::run); `bad-log` or `bad-tuned` for a file that is not this sweep's;
    /// `write-failed`; `compile-failed` or `probe-failed` if a probe does not get as far as its
    /// variants. To keep the runs that came before an error, use [`run_each`](Self::run_each).
    pub fn run_with(&self, probe: &Probe, options: &RunOptions) -> Result<Sweep> {
        let mut runs = BTreeMap::new();
        let SweepSummary { best, left, error, warnings } =
            self.run_each(probe, options, |finished| {
                runs.insert(finished.position, finished.run);
                Ok(())
            });
        if let Some(error) = error {
            return Err(error.with_warnings(warnings));
        }
        let best = best.map(|position| runs.range(..position).count());
        Ok(Sweep { runs: runs.into_values().collect(), best, left, warnings })
    }

    /// Like [`run_with`](Self::run_with), but hands each run to `on_run` as it finishes, and keeps
    /// none. An error, even one of `on_run`, ends the sweep and is in the summary.
    ///
    /// ```no_run
    /// # use cuprobe::{Cuprobe, Probe, RunOptions};
    /// let probe = Probe::file("saxpy.cu").sweep("BLOCK", [64, 128, 256]);
    /// let summary = Cuprobe::new().run_each(&probe, &RunOptions::default(), |finished| {
    ///     println!("{:?}: {:?}", finished.run.params, finished.run.values);
    ///     Ok(())
    /// });
    /// if let Some(error) = summary.error {
    ///     eprintln!("{error}\n{} runs are left", summary.left);
    /// }
    /// ```
    pub fn run_each(
        &self,
        probe: &Probe,
        options: &RunOptions,
        mut on_run: impl FnMut(FinishedRun) -> Result<()> + Send,
    ) -> SweepSummary {
        let request = SweepRequest {
            probe,
            options,
            placement: self.placement(),
            deadline: self.run_deadline(),
        };
        let cuprobe = if options.kernel.is_some() { &self.with_usual_deadlines() } else { self };
        let mut summary = SweepSummary::default();
        let ending = cuprobe.ask(|system| {
            run_with::run(system, &self.query(system)?, &request, &mut on_run, &mut summary)?;
            Ok(system.take_warnings())
        });
        match ending {
            Ok(warnings) => SweepSummary { warnings, ..summary },
            Err(error) => {
                SweepSummary { warnings: error.warnings().to_vec(), error: Some(error), ..summary }
            }
        }
    }

    /// Finds a kernel's fastest variant that is right, at each size. [`TuneSpec`] has an example.
    /// With [`compile_only`](Self::compile_only), it only compiles the variants.
    ///
    /// # Errors
    ///
    /// `bad-param` for a spec that is wrong or does not fit the kernel; `limit-exceeded` for
    /// arguments that do not fit the GPU; `bad-log`; `write-failed`; a [toolkit](crate#errors),
    /// [GPU](crate#errors) or [selection](crate#errors) code. A variant that fails is in its run.
    pub fn tune(&self, spec: &TuneSpec, options: &TuneOptions) -> Result<Tuning> {
        let mut tuning = self.tune_each(spec, options, |_| {});
        tuning.error.take().map_or(Ok(tuning), Err)
    }

    /// Like [`tune`](Self::tune), but shows each run to `on_run` as it finishes. An error is in
    /// the answer, beside all that was finished before it.
    pub fn tune_each(
        &self,
        spec: &TuneSpec,
        options: &TuneOptions,
        mut on_run: impl FnMut(TuneProgress<'_>) + Send,
    ) -> Tuning {
        let request = TuneRequest {
            spec,
            options,
            placement: self.placement(),
            deadline: self.run_deadline(),
        };
        let mut tuning = Tuning::default();
        let ending = self.with_usual_deadlines().ask(|system| {
            tune::run(system, &self.query(system)?, request, &mut on_run, &mut tuning)?;
            Ok(system.take_warnings())
        });
        match ending {
            Ok(warnings) => Tuning { warnings, ..tuning },
            Err(error) => {
                Tuning { warnings: error.warnings().to_vec(), error: Some(error), ..tuning }
            }
        }
    }
}

/// Questions that need the feature `full`.
impl Cuprobe {
    /// Builds and runs a real program, and reports on each step.
    ///
    /// # Errors
    ///
    /// `bad-arch` for a malformed list in a variable; `unknown-gpu`, `bad-snapshot` or
    /// `limit-exceeded` if the named GPU or snapshot cannot be used. A fault of the machine is a
    /// failed check.
    pub fn doctor(&self) -> Result<Report> {
        self.doctor_with(&DoctorOptions::default())
    }

    /// Like [`doctor`](Self::doctor), and also builds a file of yours, or builds as PyTorch, CMake
    /// or another consumer of the toolkit would.
    ///
    /// # Errors
    ///
    /// Those of [`doctor`](Self::doctor); `bad-param` for an unknown consumer, a file that cannot
    /// be read, or flags without a file.
    pub fn doctor_with(&self, options: &DoctorOptions) -> Result<Report> {
        let request = doctor::Request {
            options,
            targets: self.target_list(),
            driver: self.driver,
            compile_only: self.compile_only,
            strict: self.strict,
        };
        self.ask(|system| doctor::examine(system, &self.query(system)?, &request))
    }

    /// Reads the GPU code in programs, libraries, archives, wheels and directories, and says
    /// whether each chosen GPU runs it. It needs no toolkit, and runs nothing that it reads.
    ///
    /// ```no_run
    /// # use cuprobe::Cuprobe;
    /// let found = Cuprobe::new().gpu("a100,h100-sxm").inspect(&["libkernels.so"])?;
    /// for verdict in &found.verdicts {
    ///     println!("{}: {}", verdict.arch, verdict.ok);
    /// }
    /// # Ok::<(), cuprobe::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `bad-binary` if a named file is unreadable, damaged or foreign; `limit-exceeded`; a
    /// [selection](crate#errors) code; a [GPU](crate#errors) code if a real GPU is named
    /// and does not answer. Code that does not run is a verdict.
    pub fn inspect(&self, paths: &[impl AsRef<Path>]) -> Result<Inspection> {
        let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
        let options = InspectOptions {
            archs: self.target_list(),
            driver: self.driver,
            strict: self.strict,
            requires_native: self.requires_native,
        };
        self.ask(|system| {
            inspect::inspect(system, &self.query_for_each_gpu(system)?, &options, &paths)
        })
    }

    /// What a CUDA status number or name, or one of cuprobe's codes, means. Any other text is
    /// searched for the messages of CUDA and the tools around it, and each error is given once.
    ///
    /// ```
    /// let found = cuprobe::Cuprobe::new().explain("CUDA error: invalid device ordinal")?;
    /// assert_eq!(found[0].number, Some(101));
    /// assert_eq!(found[0].next.as_deref(), Some("cuprobe devices"));
    /// # Ok::<(), cuprobe::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `bad-param` if the text holds no error that cuprobe knows; `limit-exceeded` above 64 MiB.
    pub fn explain(&self, error: &str) -> Result<Vec<Explanation>> {
        tasks::explain::explain(error)
    }

    /// As [`explain`](Self::explain), for a log in UTF-8, or in UTF-16 with a byte-order mark. One
    /// with no known error gives an empty list.
    ///
    /// # Errors
    ///
    /// `bad-param` if the log cannot be read; `limit-exceeded` above 64 MiB.
    pub fn explain_log(&self, log: impl std::io::Read) -> Result<Vec<Explanation>> {
        tasks::explain::explain_log(log)
    }

    /// Installs a CUDA release into cuprobe's own directory, through pip: NVIDIA's wheels, or
    /// conda-forge's packages for CUDA 12. With no release named, it takes the newest that builds
    /// for the GPUs and that the driver fully supports or, if that one does not build here, the
    /// newest whose machine code the driver runs.
    ///
    /// `libraries`, such as `cublas`, then link by their plain names. Those that the release already
    /// has are kept.
    ///
    /// # Errors
    ///
    /// `install-failed` if a download fails or the directory cannot be written; `driver-too-old` or
    /// `arch-unsupported` if no release is named and none fits; a [toolkit](crate#errors) code if
    /// the download does not work; `bad-param` for an unknown library or a release before 12.0.
    pub fn install_toolkit(
        &self,
        release: Option<Version>,
        libraries: &[&str],
    ) -> Result<Installed> {
        self.clone().no_cache(true).ask(|system| {
            let (driver, archs) = gpus::live::driver_and_archs(system, &self.access).unzip();
            let archs = &archs.unwrap_or_default();
            let deadline = self.timeout.unwrap_or(DOWNLOAD_DEADLINE);
            let request = install::Request { release, driver, archs, libraries, deadline };
            install::install(system, &self.access.tools, &request)
        })
    }

    /// Sorts snapshot files into groups of equal machines, and says how the groups differ.
    ///
    /// # Errors
    ///
    /// `bad-snapshot` or `limit-exceeded` for a file that cannot be read; `bad-param` for fewer
    /// than two files.
    pub fn diff(&self, files: &[impl AsRef<Path>]) -> Result<Diff> {
        snapshot::diff::diff(&files.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }

    /// What the chosen GPU really delivers. `names` selects figures, or groups such as `tensor`;
    /// with none, all are taken.
    ///
    /// # Errors
    ///
    /// A [toolkit](crate#errors) or [GPU](crate#errors) code, `no-matching-device`, `ambiguous-gpu`
    /// or `value-unknown`. A probe that fails is a warning, unless all do.
    pub fn measure(&self, names: &[&str]) -> Result<Measurements> {
        if self.gpu.is_some() || self.snapshot.is_some() {
            return Err(Error::new(Code::BadParam, "only a real GPU can be measured")
                .with_fix("leave out --gpu and --snapshot"));
        }
        self.ask(|system| measure::measure(system, &self.access, &self.selector, names))
    }

    /// Like [`tune`](Self::tune) on the points and times in a file of CSV, as `cuprobe tune --csv`
    /// writes it. It needs no toolkit and no GPU.
    ///
    /// # Errors
    ///
    /// `bad-param`; `limit-exceeded`; `bad-tuned`; `write-failed`.
    pub fn replay(&self, file: impl AsRef<Path>, options: &TuneOptions) -> Result<Tuning> {
        self.ask(|system| {
            let query = self.query(system)?;
            let named = query.recording.as_ref().map(|it| it.inventory(system, &query.selector));
            let device = named.transpose()?.and_then(|it| it.devices.into_iter().next());
            tune::replay::run(system, file.as_ref(), device.as_ref(), options)
        })
    }
}

/// For other build systems.
impl Cuprobe {
    /// Does what `command`, an nvcc with its arguments, would do to make an object, through the
    /// cache. An entry also serves a build whose sources are not in `project_dir` and whose own
    /// files are not in `build_dir`, unless the code holds those paths.
    ///
    /// # Errors
    ///
    /// A [toolkit](crate#errors) code; `compile-failed` if nvcc crashes; `write-failed`.
    pub fn compile_cached(
        &self,
        command: &[OsString],
        project_dir: Option<&Path>,
        build_dir: Option<&Path>,
    ) -> Result<CachedCompile> {
        let dirs = MovableDirs { project: project_dir, output: build_dir };
        self.with_build_deadline().ask(|system| cached_compile::compile(system, command, dirs))
    }
}
