//! Runs the features' kernels on a GPU.

use super::{Assembled, Test};
use crate::{
    Api, Arch, Code, CudaFailure, Device, Error, Warning,
    base::error::Result,
    exec::{
        protocol::Reply,
        records::Record,
        run::{Invocation, stdout_of_built_in},
    },
    gpus::{Access, failure, live::Prober, slot::DeviceSlot},
    host::system::System,
};
use std::collections::BTreeMap;

/// Whether each feature that compiled gave the right result.
pub(super) fn run(
    system: &System,
    access: &Access,
    arch: Arch,
    device: &Device,
    built: &[Assembled],
) -> Result<BTreeMap<String, bool>> {
    let file = |one: &Assembled| Some((one.test.name.to_owned(), one.cubin.clone().ok()?));
    let files: Vec<_> = built.iter().filter_map(file).collect();
    let args: Vec<_> = files.iter().map(|(name, _)| name.clone()).collect();
    let program = Prober::for_driver(system, access, "run_features")?.program.bytes;
    let visible = DeviceSlot::on(system, arch, device.clone()).visible;
    let invocation =
        Invocation { program: &program, args: &args, visible: visible.as_deref(), files: &files };
    let reply = Reply::parse(&stdout_of_built_in(system, &invocation)?)?;
    if let Some(fault) = reply.failures().next() {
        return Err(failure::explain(&system.env, &reply, fault));
    }

    let mut ran = BTreeMap::new();
    for record in reply.records {
        let Record::Feature { file, status, right } = record else { continue };
        let what = format!("the {file} kernel for {arch}, on {},", device.label());
        let message = match status {
            0 => format!("{what} gave a wrong result"),
            _ => CudaFailure::new(Api::Driver, &what, status).to_string(),
        };
        let fix = crate::base::error::ASK_THE_DOCTOR;
        if !right && file == Test::CONTROL.name {
            let code = failure::code_of(Api::Driver, status).unwrap_or(Code::ProbeFailed);
            return Err(Error::new(code, message).with_fix(fix));
        }
        if !right {
            system.warn(Warning::new(Code::ProbeFailed, message, fix));
        }
        ran.insert(file, right);
    }
    Ok(ran)
}
