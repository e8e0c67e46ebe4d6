//! The library's questions for Python. Each gives the JSON that the command would print, and the
//! package makes its result types of that.

mod options;
mod probe;
mod spec;

use cuprobe::{
    Cancel, Code, Cuprobe, DispatchOptions, Error, Usage,
    cli::emit::{EmitRequest, format_named},
    cli::options::{ARCH, DEVICE_OR_ALL, SharedOption},
};
use options::Choice;
use probe::ProbeArgs;
use pyo3::{exceptions::PyRuntimeError, prelude::*, types::PyDict};
use serde::Serialize;
use serde_json::json;
use std::{ffi::OsString, io, path::PathBuf, sync::mpsc, thread, time::Duration};

const SIGNAL_POLL: Duration = Duration::from_millis(50);

type Any<'py> = Bound<'py, PyAny>;
type Dict<'py> = Bound<'py, PyDict>;

/// Raises `cuprobe.Error`.
fn raise(error: &Error) -> PyErr {
    let fields = json!({ "error": error, "warnings": error.warnings() }).to_string();
    Python::attach(|py| {
        let class = py.import("cuprobe._errors").and_then(|module| module.getattr("Error"));
        let raised = class.and_then(|class| class.call1((error.to_string(), fields)));
        raised.map_or_else(|other| other, PyErr::from_value)
    })
}

/// Asks on another thread, while this one lets go of the GIL and looks out for Ctrl-C.
fn ask<T: Serialize + Send>(
    options: &Dict<'_>,
    own: &[SharedOption],
    question: impl FnOnce(Cuprobe) -> Result<T, Error> + Send,
) -> PyResult<String> {
    ask_with(&Cancel::new(), options, own, question)
}

/// The same for a question that `cancel` can stop too.
fn ask_with<T: Serialize + Send>(
    cancel: &Cancel,
    options: &Dict<'_>,
    own: &[SharedOption],
    question: impl FnOnce(Cuprobe) -> Result<T, Error> + Send,
) -> PyResult<String> {
    let cuprobe = options::cuprobe(options, own)?.cancel_with(cancel);
    let answer = options.py().detach(|| {
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            let work = move || sender.send(question(cuprobe)).is_ok();
            match thread::Builder::new().spawn_scoped(scope, work) {
                Ok(_) => receive(&receiver).inspect_err(|_| cancel.cancel()),
                Err(cause) => Ok(Err(no_thread(&cause))),
            }
        })
    })?;
    Ok(json!(answer.map_err(|error| raise(&error))?).to_string())
}

/// Waits for the answer. Fails if one of Python's signal handlers raises.
fn receive<T>(receiver: &mpsc::Receiver<T>) -> PyResult<T> {
    loop {
        match receiver.recv_timeout(SIGNAL_POLL) {
            Ok(answer) => return Ok(answer),
            Err(mpsc::RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
            Err(lost) => return Err(PyRuntimeError::new_err(lost.to_string())),
        }
    }
}

fn no_thread(cause: &io::Error) -> Error {
    Error::new(Code::OutOfResources, format!("cannot start a thread: {cause}"))
        .with_fix("raise the limit on processes (ulimit -u, or pids.max) or on memory (ulimit -v)")
}

#[pymodule]
mod _native {
    use super::*;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python<'_>, args: Vec<OsString>) -> u8 {
        py.detach(|| cuprobe::cli::main(args))
    }

    #[pyfunction]
    fn sm_count(options: &Dict<'_>) -> PyResult<String> {
        ask(options, &[ARCH], |cuprobe| cuprobe.sm_count())
    }

    #[pyfunction]
    fn devices(options: &Dict<'_>) -> PyResult<String> {
        ask(options, &[ARCH], |cuprobe| cuprobe.devices())
    }

    #[pyfunction]
    fn toolkits(options: &Dict<'_>) -> PyResult<String> {
        ask(options, &[], |cuprobe| cuprobe.toolkits())
    }

    #[pyfunction]
    fn doctor(
        files: Vec<PathBuf>,
        flags: Vec<String>,
        consumers: Vec<String>,
        python: Option<PathBuf>,
        options: &Dict<'_>,
    ) -> PyResult<String> {
        let mut asked = cuprobe::DoctorOptions::new();
        asked = flags.into_iter().fold(asked, cuprobe::DoctorOptions::flag);
        asked = consumers.into_iter().fold(asked, cuprobe::DoctorOptions::consumer);
        asked = python.into_iter().fold(asked, cuprobe::DoctorOptions::python);
        asked = files.into_iter().fold(asked, cuprobe::DoctorOptions::source);
        ask(options, &[], |cuprobe| cuprobe.doctor_with(&asked))
    }

    #[pyfunction]
    fn features(options: &Dict<'_>) -> PyResult<String> {
        ask(options, &[], |cuprobe| cuprobe.features())
    }

    #[pyfunction]
    fn gencode(options: &Dict<'_>) -> PyResult<String> {
        ask(options, &[], |cuprobe| {
            let config = cuprobe.config()?;
            Ok(json!({ "flags": config.gencode(), "warnings": config.warnings }))
        })
    }

    #[pyfunction]
    fn emit(
        format: &str,
        output: Option<PathBuf>,
        tuned: Option<PathBuf>,
        choice: Choice,
        toolkit_only: bool,
        torch_dir: Option<PathBuf>,
        options: &Dict<'_>,
    ) -> PyResult<String> {
        let choice = &options::choice(choice);
        ask(options, &[], |cuprobe| {
            let format = format_named(format)?;
            let (tuned, torch_dir) = (tuned.as_deref(), torch_dir.as_deref());
            let request = EmitRequest { format, tuned, choice, toolkit_only, torch_dir };
            request.check()?;
            let config = request.config(&cuprobe)?;
            if let Some(path) = output {
                config.write(format, path)?;
            }
            Ok(json!({ "text": config.render(format), "warnings": config.warnings }))
        })
    }

    /// Calls `on_run` with each run's position and JSON, on another thread. Gives the summary.
    #[pyfunction]
    fn run(
        source: ProbeArgs<'_>,
        fields: &Dict<'_>,
        options: &Dict<'_>,
        on_run: Py<PyAny>,
    ) -> PyResult<String> {
        let (probe, wanted) = (source.probe()?, options::run(fields)?);
        let mut raised = None;
        let summary = ask(options, &[ARCH, DEVICE_OR_ALL], |cuprobe| {
            let summary = cuprobe.run_each(&probe, &wanted, |finished| {
                let args = (finished.position, json!(finished.run).to_string());
                Python::attach(|py| on_run.call1(py, args).map(drop)).map_err(|error| {
                    raised = Some(error);
                    Error::new(Code::Cancelled, "on_run has raised an exception")
                })
            });
            match &summary.error {
                Some(error) => Err(error.clone()),
                None => Ok(summary),
            }
        });
        raised.map_or(summary, Err)
    }

    /// Calls `on_run` with each run's JSON, on another thread.
    #[pyfunction]
    fn tune(
        spec: &Any<'_>,
        fields: &Dict<'_>,
        options: &Dict<'_>,
        on_run: Py<PyAny>,
    ) -> PyResult<String> {
        let (raised, cancel) = (spec::Raised::default(), Cancel::new());
        let (spec, wanted) = (raised.spec(spec)?, options::tune(fields)?);
        let answer = ask_with(&cancel, options, &[ARCH, DEVICE_OR_ALL], |cuprobe| {
            let mut tuning = cuprobe.tune_each(&spec, &wanted, |finished| {
                let text = json!(finished.run).to_string();
                if let Err(exception) = Python::attach(|py| on_run.call1(py, (text,)).map(drop)) {
                    raised.keep(exception);
                    cancel.cancel();
                }
            });
            tuning.error.take().map_or(Ok(tuning), Err)
        });
        raised.take().map_or(answer, Err)
    }

    #[pyfunction]
    fn explain(text: &Bound<'_, pyo3::types::PyString>, options: &Dict<'_>) -> PyResult<String> {
        // A log that was read with `surrogateescape` is not valid Unicode.
        let text = text.to_string_lossy();
        ask(options, &[], |cuprobe| {
            Ok(json!({ "explanations": cuprobe.explain(&text)?, "warnings": [] }))
        })
    }

    #[pyfunction]
    fn tuned(file: PathBuf, choice: Choice, options: &Dict<'_>) -> PyResult<String> {
        let choice = options::choice(choice);
        ask(options, &[], |cuprobe| cuprobe.config()?.with_tuned_for(file, &choice))
    }

    #[pyfunction]
    fn replay(file: PathBuf, fields: &Dict<'_>, options: &Dict<'_>) -> PyResult<String> {
        let wanted = options::tune(fields)?;
        ask(options, &[], |cuprobe| cuprobe.replay(file, &wanted))
    }

    /// Writes the source to any `output`, and a shared library to any `library`.
    #[pyfunction]
    fn dispatch(
        file: PathBuf,
        choice: Choice,
        flags: Vec<String>,
        output: Option<PathBuf>,
        library: Option<PathBuf>,
        options: &Dict<'_>,
    ) -> PyResult<String> {
        let mut wanted = DispatchOptions::default();
        (wanted.choice, wanted.flags) = (options::choice(choice), flags);
        ask(options, &[], |cuprobe| {
            let dispatch = cuprobe.dispatch(file, &wanted)?;
            output.map_or(Ok(()), |path| dispatch.write(path))?;
            library.map_or(Ok(()), |path| cuprobe.write_library(&dispatch, path))?;
            Ok(dispatch)
        })
    }

    #[pyfunction]
    fn occupancy(shape: &Dict<'_>, options: &Dict<'_>) -> PyResult<String> {
        let mut usage = Usage::new(options::field(shape, "registers")?.unwrap_or(0));
        usage.static_smem_bytes = options::field(shape, "static_smem_bytes")?.unwrap_or(0);
        usage.dynamic_smem_bytes = options::field(shape, "dynamic_smem_bytes")?.unwrap_or(0);
        usage.barriers = options::field(shape, "barriers")?.unwrap_or(usage.barriers);
        usage.carveout_percent = options::field(shape, "carveout_percent")?;
        let launch = options::launch(shape)?;
        ask(options, &[], |cuprobe| cuprobe.occupancy(&usage, &launch))
    }

    #[pyfunction]
    fn kernel(
        files: Vec<Option<PathBuf>>,
        source: ProbeArgs<'_>,
        shape: &Dict<'_>,
        options: &Dict<'_>,
    ) -> PyResult<String> {
        let probes = source.for_files(files)?;
        let wanted = options::kernel(shape)?;
        ask(options, &[], |cuprobe| cuprobe.kernels(&probes, &wanted))
    }

    #[pyfunction]
    fn inspect(paths: Vec<PathBuf>, options: &Dict<'_>) -> PyResult<String> {
        ask(options, &[], |cuprobe| cuprobe.inspect(&paths))
    }

    #[pyfunction]
    fn measure(names: Vec<String>, html: Option<PathBuf>, options: &Dict<'_>) -> PyResult<String> {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        ask(options, &[ARCH], |cuprobe| {
            let measured = cuprobe.measure(&names)?;
            let mut answer = json!(measured);
            // A page that cannot be written must not cost the figures.
            if let Some(path) = html
                && let Err(error) = measured.write_html(path)
                && let Some(warnings) = answer["warnings"].as_array_mut()
            {
                warnings.push(json!(error));
            }
            Ok(answer)
        })
    }
}
