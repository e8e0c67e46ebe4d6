//! Asks the machine itself: picks a program for the access, and runs it.

use super::{
    Access, Via,
    select::{self, Selector},
    views::cuda,
};
use crate::{
    Code, Device, Error, Source, Version,
    base::error::Result,
    compile::template::{Program, compile, origin},
    exec::{
        protocol::Reply,
        run::{check_gpu_allowed, remembered, run_and_remember},
    },
    host::system::System,
    probe::template::{Needs, Template},
    toolkit::{nvcc::Nvcc, search},
};

/// A program that is ready to run, and where it came from.
pub(crate) struct Prober {
    pub program: Program,
    pub source: Source,
    pub nvcc: Option<Nvcc>,
}

/// CUDA's devices, and the calls that failed for single ones.
#[derive(Default)]
pub(crate) struct Listing {
    pub devices: Vec<Device>,
    pub faults: Vec<(u32, Error)>,
}

impl Listing {
    pub(crate) fn of(system: &System, reply: &Reply, source: Source) -> Result<Self> {
        let devices = cuda::devices(&system.env, reply, source)?;
        Ok(Self { devices, faults: cuda::faults(&system.env, reply) })
    }

    pub(crate) fn fault_of(&self, device: &Device) -> Option<Error> {
        let own = self.faults.iter().find(|(ordinal, _)| Some(*ordinal) == device.ordinal);
        own.map(|(_, fault)| fault.clone())
    }

    /// The devices that the request covers, or the fault of one whose arch could not be read.
    pub(crate) fn readable(&self, system: &System, selector: &Selector) -> Result<Vec<Device>> {
        let chosen = select::matching(system, selector, &self.devices)?;
        let unread = chosen
            .iter()
            .filter(|device| device.arch.is_none())
            .find_map(|device| self.fault_of(device));
        unread.map_or_else(|| Ok(chosen.into_iter().cloned().collect()), Err)
    }
}

/// Takes the route that the request names. `compiled` may fail in the ways that a toolkit can,
/// and `auto` then goes on with the prebuilt program.
fn route<T>(
    system: &System,
    access: &Access,
    probe: &Template,
    compiled: impl Fn(Nvcc, Source) -> Result<T>,
    prebuilt: impl Fn(Prober) -> T,
) -> Result<T> {
    check_gpu_allowed(system)?;
    let compiled = |source| compiled(access.tools.select(system)?, source);
    let prebuilt = |source| -> Result<T> {
        Ok(prebuilt(Prober { program: Program::prebuilt(probe)?, source, nvcc: None }))
    };
    let is_final = |error: &Error| {
        matches!(error.code(), Code::ArchUnsupported | Code::Cancelled)
            || access.tools.is_binding(system)
    };
    let either = |source| prebuilt(source).or_else(|absent| compiled(source).or(Err(absent)));
    match access.via {
        Via::Nvcc => compiled(Source::Nvcc),
        Via::Runtime => compiled(Source::Runtime),
        Via::Driver => prebuilt(Source::Driver),
        Via::Nvml => either(Source::Nvml),
        Via::Os => either(Source::Os),
        Via::Auto => compiled(Source::Nvcc).or_else(|error| {
            if is_final(&error) {
                return Err(error);
            }
            let ready =
                prebuilt(Source::Driver).map_err(|absent| absent.with_evidence(error.message()))?;
            if !search::found_none(&error) {
                system.warn(error.to_warning("using the prebuilt probe"));
            }
            Ok(ready)
        }),
    }
}

/// The probe that can report every view.
pub(crate) fn inventory_probe(via: Via) -> Template {
    match via {
        Via::Runtime => {
            Template::new("inventory", Needs::Runtime, None).define("CUPROBE_RUNTIME", 1)
        }
        _ => Template::new("inventory", Needs::HostOnly, None),
    }
}

impl Prober {
    fn compiled(system: &System, nvcc: Nvcc, probe: &Template, source: Source) -> Result<Self> {
        Ok(Self { program: compile(system, &nvcc, probe)?, source, nvcc: Some(nvcc) })
    }

    pub(crate) fn for_inventory(system: &System, access: &Access) -> Result<Self> {
        let probe = &inventory_probe(access.via);
        let compiled = |nvcc, source| Self::compiled(system, nvcc, probe, source);
        route(system, access, probe, compiled, |prober| prober)
    }

    /// A probe of the driver API that any arch can build: prebuilt, or else through nvcc.
    pub(crate) fn for_driver(system: &System, access: &Access, name: &'static str) -> Result<Self> {
        check_gpu_allowed(system)?;
        let probe = Template::new(name, Needs::HostOnly, None);
        match Program::prebuilt(&probe) {
            Ok(program) => Ok(Self { program, source: Source::Driver, nvcc: None }),
            Err(_) => Self::compiled(system, access.tools.select(system)?, &probe, Source::Nvcc),
        }
    }

    /// Runs a program that reports static facts, or remembers them.
    pub(crate) fn ask(
        &self,
        system: &System,
        args: &[String],
        refresh: bool,
        is_stable: fn(&Reply) -> bool,
    ) -> Result<Reply> {
        match (!refresh).then(|| remembered(system, self.program.key, args)).flatten() {
            Some(reply) => Ok(reply),
            None => run_and_remember(system, &self.program, args, is_stable),
        }
    }

    /// Like [`ask`](Self::ask), for a program that lists CUDA's devices.
    pub(crate) fn ask_cuda(
        &self,
        system: &System,
        args: &[String],
        refresh: bool,
    ) -> Result<Reply> {
        self.ask(system, args, refresh, cuda::is_stable)
    }
}

/// Like [`Prober::ask_cuda`], except that a remembered answer needs no program at all.
pub(crate) fn ask_cuda(
    system: &System,
    access: &Access,
    probe: &Template,
    args: &[String],
) -> Result<(Listing, Reply)> {
    enum Ready {
        Answer(Reply, Source),
        Program(Box<Prober>),
    }
    let ready = |prober| Ready::Program(Box::new(prober));
    let compiled = |nvcc, source| match (!access.refresh)
        .then(|| remembered(system, origin(system, &nvcc, probe), args))
        .flatten()
    {
        Some(reply) => Ok(Ready::Answer(reply, source)),
        None => Prober::compiled(system, nvcc, probe, source).map(ready),
    };
    let (reply, source) = match route(system, access, probe, compiled, ready)? {
        Ready::Answer(reply, source) => (reply, source),
        Ready::Program(prober) => (prober.ask_cuda(system, args, access.refresh)?, prober.source),
    };
    Ok((Listing::of(system, &reply, source)?, reply))
}

/// The newest CUDA version that the driver implements, if there is a driver to ask.
pub(crate) fn driver_version(system: &System, access: &Access) -> Option<Version> {
    let prober = Prober::for_inventory(system, &access.through(Via::Driver)).ok()?;
    let reply = prober.ask_cuda(system, &["cuda".into()], true).ok()?;
    Version::from_encoded(reply.driver()?.api_version?)
}
