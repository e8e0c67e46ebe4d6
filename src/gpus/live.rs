//! Asks the machine itself: picks a program for the access, and runs it.
//!
//! A query probe lists every GPU and the caller selects, so one binary and one cached result serve
//! all devices. Only the CUTLASS-style probe is rendered for one device.

use super::{
    Access, Via,
    select::{self, Selector},
    views::cuda,
};
use crate::{
    Code, Device, Error, Source,
    base::error::Result,
    compile::built_in::Program,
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

    /// The devices that `selector` picks, or the fault of one whose arch could not be read.
    pub(crate) fn readable(&self, system: &System, selector: &Selector) -> Result<Vec<Device>> {
        let chosen = select::matching(system, selector, &self.devices)?;
        let mut unread = chosen.iter().filter(|device| device.arch.is_none());
        if let Some(fault) = unread.find_map(|device| self.fault_of(device)) {
            return Err(fault);
        }
        Ok(chosen.into_iter().cloned().collect())
    }
}

/// Where a probe's program is to come from.
enum Supplier {
    Toolkit(Box<Nvcc>),
    Prebuilt(Program),
}

/// With `auto`, a toolkit that fails gives way to the prebuilt program, unless it was named.
fn fall_back(system: &System, access: &Access, probe: &Template, cause: Error) -> Result<Program> {
    let is_final = matches!(cause.code(), Code::ArchUnsupported | Code::Cancelled);
    if access.via != Via::Auto || is_final || access.tools.is_binding(system) {
        return Err(cause);
    }
    let program =
        Program::prebuilt(probe).map_err(|absent| absent.with_evidence(cause.message()))?;
    if !search::found_none(&cause) {
        system.warn(cause.to_warning("using the prebuilt probe"));
    }
    // It needs fewer resources too, and the warning has named any that ran out.
    system.trouble.forget();
    Ok(program)
}

impl Supplier {
    /// The supplier that `--via` asks for.
    fn choose(system: &System, access: &Access, probe: &Template) -> Result<Self> {
        check_gpu_allowed(system)?;
        let toolkit = || access.tools.select(system).map(|nvcc| Self::Toolkit(Box::new(nvcc)));
        let prebuilt = || Program::prebuilt(probe).map(Self::Prebuilt);
        match access.via {
            Via::Driver => prebuilt(),
            Via::Nvml | Via::Os => prebuilt().or_else(|absent| toolkit().or(Err(absent))),
            Via::Auto | Via::Nvcc | Via::Runtime => match toolkit() {
                Err(cause) => fall_back(system, access, probe, cause).map(Self::Prebuilt),
                chosen => chosen,
            },
        }
    }

    /// Compiles the probe, if it has to be.
    fn into_prober(self, system: &System, access: &Access, probe: &Template) -> Result<Prober> {
        let (program, nvcc) = match self {
            Self::Prebuilt(program) => (program, None),
            Self::Toolkit(nvcc) => match Program::compile(system, &nvcc, probe) {
                Ok(program) => (program, Some(*nvcc)),
                Err(cause) => (fall_back(system, access, probe, cause)?, None),
            },
        };
        Ok(Prober { program, source: source_of(access.via, nvcc.is_some()), nvcc })
    }
}

fn source_of(via: Via, is_compiled: bool) -> Source {
    match via {
        Via::Runtime => Source::Runtime,
        Via::Nvml => Source::Nvml,
        Via::Os => Source::Os,
        Via::Auto | Via::Nvcc | Via::Driver if is_compiled => Source::Nvcc,
        Via::Auto | Via::Nvcc | Via::Driver => Source::Driver,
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
    pub(crate) fn for_inventory(system: &System, access: &Access) -> Result<Self> {
        let probe = inventory_probe(access.via);
        Supplier::choose(system, access, &probe)?.into_prober(system, access, &probe)
    }

    /// A probe of the driver API that any arch can build: prebuilt, or else through nvcc.
    pub(crate) fn for_driver(system: &System, access: &Access, name: &'static str) -> Result<Self> {
        check_gpu_allowed(system)?;
        let probe = Template::new(name, Needs::HostOnly, None);
        if let Ok(program) = Program::prebuilt(&probe) {
            return Ok(Self { program, source: Source::Driver, nvcc: None });
        }
        let nvcc = access.tools.select(system)?;
        let program = Program::compile(system, &nvcc, &probe)?;
        Ok(Self { program, source: Source::Nvcc, nvcc: Some(nvcc) })
    }

    /// Runs a program that reports static facts, or remembers them.
    pub(crate) fn ask(
        &self,
        system: &System,
        args: &[String],
        refresh: bool,
        is_stable: fn(&Reply) -> bool,
    ) -> Result<Reply> {
        if !refresh && let Some(reply) = remembered(system, self.program.key, args) {
            return Ok(reply);
        }
        run_and_remember(system, &self.program, args, is_stable)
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
    let supplier = Supplier::choose(system, access, probe)?;
    if !access.refresh
        && let Supplier::Toolkit(nvcc) = &supplier
        && let Some(key) = Program::key_in_advance(system, nvcc, probe)
        && let Some(reply) = remembered(system, key, args)
    {
        return Ok((Listing::of(system, &reply, source_of(access.via, true))?, reply));
    }
    let prober = supplier.into_prober(system, access, probe)?;
    let reply = prober.ask_cuda(system, args, access.refresh)?;
    Ok((Listing::of(system, &reply, prober.source)?, reply))
}

/// The newest CUDA version that the driver implements and its GPUs' archs, if there is a driver.
pub(crate) fn driver_and_archs(
    system: &System,
    access: &Access,
) -> Option<(crate::Version, Vec<crate::Arch>)> {
    let prober = Prober::for_inventory(system, &access.through(Via::Driver)).ok()?;
    let reply = prober.ask_cuda(system, &["cuda".into()], true).ok()?;
    let version = crate::Version::from_encoded(reply.driver()?.api_version?)?;
    let devices = Listing::of(system, &reply, Source::Driver).unwrap_or_default().devices;
    Some((version, devices.iter().filter_map(|device| device.arch).collect()))
}
