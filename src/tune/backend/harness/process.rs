//! The running harness, and the commands that `probes/harness.cu` takes.

use crate::{
    Arch, Code, Error, Target,
    base::{error::Result, text},
    compile::{Compiler, InputFile, Job, Product, built_in},
    exec::{
        launcher,
        protocol::{MARKER, Reply},
        records::{Failure, Record},
        run::{self, Invocation},
    },
    gpus::{failure, slot::DeviceSlot},
    host::{
        parallel,
        process::{Ending, Output, dialogue::Dialogue},
        system::System,
    },
    probe::template::{Needs, Template},
    tune::spec::launch::Shape,
};
use serde::Deserialize;
use std::{io::Write, path::PathBuf, time::Duration};

const THREADS: u64 = 256;
const BLOCKS_PER_SM: u64 = 8;
/// The attribute of a kernel that allows it more dynamic shared memory.
pub(super) const MAX_DYNAMIC_SMEM: u64 = 8;
/// What a block can have on any GPU.
const USUAL_SHARED_BYTES: u32 = 48 << 10;
/// Queued commands are sent once they have this many bytes.
const MOST_QUEUED_BYTES: usize = 1 << 20;

/// A kernel of `probes/harness_kernels.cu`.
#[derive(Clone, Copy)]
pub(super) enum Helper {
    Fill,
    FindChanges,
    Compare,
    CountExponents,
    AddChecksum,
    EmptyL2,
    FillShared,
    Hold,
}

const HELPER_NAMES: [&str; 8] = [
    "fill",
    "find_changes",
    "compare",
    "count_exponents",
    "add_checksum",
    "empty_l2",
    "fill_shared",
    "hold",
];

/// What a kernel finds in shared memory that it has not written. Left alone, that is often zeros,
/// with which a wrong kernel passes. Each word means the same in every real type.
#[derive(Clone, Copy)]
pub(super) enum Garbage {
    /// It spoils a sum, and even a product with zero.
    Nan = 0x7fff_7fff,
    /// It spoils a maximum, which passes over a NaN.
    Huge = 0x7b7b_7b7b,
}

/// The harness and its kernels, which are the same whatever is tuned.
pub(crate) struct HarnessCode {
    program: Vec<u8>,
    helpers: Vec<u8>,
}

impl HarnessCode {
    pub(crate) fn compile(compiler: &Compiler<'_>, arch: Arch) -> Result<Self> {
        let source = Template::new("harness_kernels", Needs::Cuda, None).render();
        let target = Target::machine_code(compiler.nvcc.resolve(arch)?);
        let job = Job::new(InputFile::new("harness_kernels.cu", source), Product::Cubin, &[target]);
        let (program, helpers) = parallel::both(
            || built_in::build(compiler, &Template::new("harness", Needs::HostOnly, None), &[]),
            || compiler.compile(&job),
        );
        Ok(Self { program: program?.required()?.bytes, helpers: helpers?.required()?.bytes })
    }
}

#[derive(Deserialize)]
struct Answer {
    values: Vec<u64>,
}

/// What the commands since the last answer gave.
pub(super) struct Finished {
    pub values: Vec<u64>,
    /// Between each pair of marks.
    pub ms: Vec<f64>,
}

pub(super) struct Harness<'a> {
    system: &'a System,
    dialogue: Dialogue<'a>,
    dir: PathBuf,
    queued: Vec<u8>,
    helpers: Vec<u64>,
    helper_blocks: u64,
    /// The most that a block can have.
    shared_bytes: u64,
    /// Of each wait for the GPU.
    pub deadline: Duration,
    /// Whether a user's kernel has been loaded, which a failure is then put down to.
    pub has_variant: bool,
    /// Whether it has failed, and takes no more commands.
    pub has_ended: bool,
}

impl<'a> Harness<'a> {
    pub(super) fn start(system: &'a System, code: &HarnessCode, slot: &DeviceSlot) -> Result<Self> {
        run::check_gpu_allowed(system)?;
        let gpu = slot.gpu.clone()?;
        let sm_count = gpu.sm_count.unwrap_or(1);
        let shared_bytes = gpu.shared_memory_per_block_optin_bytes.unwrap_or(USUAL_SHARED_BYTES);
        let visible = slot.visible.as_deref();
        let invocation = Invocation { program: &code.program, args: &[], visible, files: &[] };
        let (command, scratch) = run::command_for(system, &invocation, false)?;
        let mut harness = Self {
            system,
            dir: scratch.path().to_owned(),
            dialogue: command.start_dialogue(system, scratch)?,
            queued: Vec::new(),
            helpers: Vec::new(),
            helper_blocks: u64::from(sm_count) * BLOCKS_PER_SM,
            shared_bytes: shared_bytes.into(),
            deadline: system.run_deadline,
            has_variant: false,
            has_ended: false,
        };
        let module = harness.load(&code.helpers)?;
        for name in HELPER_NAMES {
            harness.order("kernel", &[module]);
            harness.add_bytes(name.as_bytes());
        }
        harness.helpers = harness.finish()?.values;
        let fill_shared = harness.helpers[Helper::FillShared as usize];
        harness.order("attribute", &[fill_shared, MAX_DYNAMIC_SMEM, harness.shared_bytes]);
        Ok(harness)
    }

    /// Queues a command.
    pub(super) fn order(&mut self, word: &str, numbers: &[u64]) {
        let _ = write!(self.queued, "\n{word} {}", text::join(numbers, " "));
    }

    /// Adds bytes to the last command.
    pub(super) fn add_bytes(&mut self, bytes: &[u8]) {
        let _ = write!(self.queued, " {} ", bytes.len());
        self.queued.extend(bytes);
    }

    /// Gives the module.
    pub(super) fn load(&mut self, cubin: &[u8]) -> Result<u64> {
        self.order("load", &[]);
        self.add_bytes(cubin);
        self.value()
    }

    pub(super) fn upload(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.order("upload", &[address]);
        self.add_bytes(bytes);
        if self.queued.len() < MOST_QUEUED_BYTES {
            return Ok(());
        }
        self.dialogue.send(std::mem::take(&mut self.queued), self.deadline)
    }

    pub(super) fn launch(&mut self, kernel: u64, shape: &Shape, args: &[Vec<u8>]) {
        let cluster = shape.cluster.unwrap_or_default();
        let rest = [shape.is_cooperative.into(), args.len() as u64];
        let numbers = [
            &[kernel][..],
            &shape.grid,
            &shape.block,
            &[shape.dynamic_smem_bytes],
            &cluster,
            &rest,
        ];
        self.order("launch", &numbers.concat());
        args.iter().for_each(|arg| self.add_bytes(arg));
    }

    pub(super) fn run(&mut self, helper: Helper, args: &[u64]) {
        let usual = Shape::plain(self.helper_blocks, THREADS);
        let shape = match helper {
            Helper::Hold => Shape::plain(1, 1),
            Helper::FillShared => Shape { dynamic_smem_bytes: self.shared_bytes, ..usual },
            _ => usual,
        };
        let args: Vec<_> = args.iter().map(|arg| arg.to_le_bytes().to_vec()).collect();
        self.launch(self.helpers[helper as usize], &shape, &args);
    }

    pub(super) fn fill_shared(&mut self, garbage: Garbage) {
        self.run(Helper::FillShared, &[garbage as u64, self.shared_bytes / 4]);
    }

    /// Runs the queued commands, of which just one gives a value.
    pub(super) fn value(&mut self) -> Result<u64> {
        let values = self.finish()?.values;
        values.first().copied().ok_or_else(unreadable)
    }

    /// Runs the queued commands, and waits for the GPU.
    pub(super) fn finish(&mut self) -> Result<Finished> {
        self.queued.extend(b"\nfinish\n");
        self.has_ended = true;
        self.dialogue.send(std::mem::take(&mut self.queued), self.deadline)?;
        let mut reply = Reply::default();
        loop {
            let line = match self.dialogue.receive(MARKER, self.deadline)? {
                Ok(line) => line,
                Err(output) => return Err(self.error_of(&output, &reply)?),
            };
            if let Ok(Answer { mut values }) = serde_json::from_str(&line) {
                let count = values.pop().and_then(|count| values.len().checked_sub(count as usize));
                let times = values.split_off(count.ok_or_else(unreadable)?);
                self.has_ended = false;
                return Ok(Finished {
                    values,
                    ms: times.iter().map(|ns| *ns as f64 / 1e6).collect(),
                });
            }
            reply.records.push(Record::parse(&line).map_err(|_| unreadable())?);
        }
    }

    fn error_of(&self, output: &Output, reply: &Reply) -> Result<Error> {
        let env = &self.system.env;
        if let Some(call) = reply.failures().next() {
            let in_variant = Failure { detail: Some("the variant".into()), ..call.clone() };
            return Ok(match self.has_variant {
                true => failure::in_probe(env, &in_variant),
                false => failure::explain(env, reply, call),
            });
        }
        if self.system.launcher.is_some() && self.helpers.is_empty() {
            launcher::check_start(output, &self.dir)?;
            let fix = "check that it passes on stdin and stdout, as srun does; --timeout counts the wait in the queue too";
            return Ok(output
                .failure(Code::LauncherFailed, "the job of the harness")
                .with_fix(fix));
        }
        if self.has_variant && matches!(output.ending, Ending::TimedOut(_)) {
            let error =
                Error::new(Code::Timeout, output.failure(Code::Timeout, "the variant").message());
            return Ok(error.with_fix("look for a loop that does not end, or raise --timeout"));
        }
        Ok(output.failure(Code::ProbeFailed, "the harness"))
    }
}

fn unreadable() -> Error {
    Error::new(Code::BadOutput, "an answer of the harness is unreadable")
        .with_fix("if there is a launcher, have it start exactly one task")
}
