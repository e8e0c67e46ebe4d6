//! Cuts a running probe's output into one reply for each variant, and gives each its deadline.

use super::compile::RealLaunch;
use crate::{
    Code, Error,
    base::error::Result,
    exec::{protocol::MARKER, values::Printed},
    host::process::{Ending, Next, Output, Watcher},
    tune::backend::runner::keep_start,
};
use memchr::{memchr, memmem};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// stderr has a pipe of its own, and may lag. A launcher may also keep it back altogether.
const WAIT_FOR_STDERR: Duration = Duration::from_secs(1);
/// How the records start that begin and end a variant.
const RECORD_START: &str = "{\"record\":\"variant";

#[derive(Deserialize)]
pub(super) struct Start {
    index: usize,
    /// The name that `each_variant` was given, how many kernels have it, and the last that does.
    pub name: String,
    pub matches: u64,
    pub kernel: usize,
}

#[derive(Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
enum Record {
    Variant(Start),
    VariantEnd { block: u32, dynamic_smem_bytes: u64, ends_probe: bool },
}

pub(super) struct Reply {
    pub start: Start,
    /// Its last launch.
    pub launch: Option<RealLaunch>,
    /// What the probe reported before the first variant.
    pub shared_values: Map<String, Value>,
    pub stdout: String,
    pub stderr: String,
}

pub(super) struct Replies<'a> {
    count: usize,
    deadline: Duration,
    /// For what the probe does outside its variants.
    own_deadline: Duration,
    on_reply: &'a dyn Fn(usize, Reply) -> Result<()>,
    has_time: &'a dyn Fn() -> bool,
    /// How much of stdout has no record of ours.
    scanned: usize,
    shared_values: Map<String, Value>,
    running: Option<Start>,
    /// Those that are over and wait for their stderr, each with the time when it ended.
    waiting: VecDeque<(Reply, Instant)>,
    ended: usize,
    error: Option<Error>,
    /// Whether the probe was stopped between two variants, for lack of time.
    pub was_stopped: bool,
    /// Whether the probe said that it exits, after a variant that failed.
    pub last_has_ended_probe: bool,
}

fn text(bytes: impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(bytes.as_ref()).into_owned()
}

/// Takes a variant's part of stderr, once the record that ends it has come.
fn take_stderr(stderr: &mut Vec<u8>, index: usize) -> Option<String> {
    let end = format!("{MARKER}{{\"record\":\"stderr_end\",\"index\":{index}}}");
    let at = memmem::find(stderr, end.as_bytes())?;
    let line_end = at + memchr(b'\n', &stderr[at..])?;
    let own = text(&stderr[..at]);
    stderr.drain(..=line_end);
    Some(own)
}

impl<'a> Replies<'a> {
    pub(super) fn new(
        count: usize,
        deadline: Duration,
        own_deadline: Duration,
        on_reply: &'a dyn Fn(usize, Reply) -> Result<()>,
        has_time: &'a dyn Fn() -> bool,
    ) -> Self {
        Self {
            count,
            deadline,
            own_deadline,
            on_reply,
            has_time,
            scanned: 0,
            shared_values: Map::new(),
            running: None,
            waiting: VecDeque::new(),
            ended: 0,
            error: None,
            was_stopped: false,
            last_has_ended_probe: false,
        }
    }

    /// Takes the next record that begins or ends a variant out of stdout, with all that is before it.
    fn next_record(&mut self, stdout: &mut Vec<u8>) -> Option<(String, Option<Record>)> {
        let wanted = format!("{MARKER}{RECORD_START}");
        let Some(found) = memmem::find(&stdout[self.scanned..], wanted.as_bytes()) else {
            self.scanned = stdout.len().saturating_sub(wanted.len());
            return None;
        };
        self.scanned += found;
        let at = self.scanned;
        let line_end = at + memchr(b'\n', &stdout[at..])?;
        let taken = (
            text(&stdout[..at]),
            serde_json::from_slice(&stdout[at + MARKER.len()..line_end]).ok(),
        );
        stdout.drain(..=line_end);
        self.scanned = 0;
        Some(taken)
    }

    fn reply(&self, start: Start, launch: Option<RealLaunch>, stdout: String) -> Reply {
        Reply {
            start,
            launch,
            shared_values: self.shared_values.clone(),
            stdout,
            stderr: String::new(),
        }
    }

    fn accept(&mut self, before: String, record: Option<Record>) -> Next {
        match (record, self.running.take()) {
            (Some(Record::Variant(start)), None)
                if start.index == self.ended && start.index < self.count =>
            {
                if start.index == 0 {
                    self.shared_values = Printed::parse(&before).reported;
                } else if !(self.has_time)() {
                    self.was_stopped = true;
                    return Next::Stop;
                }
                self.running = Some(start);
                Next::Deadline(self.deadline)
            }
            (Some(Record::VariantEnd { block, dynamic_smem_bytes, ends_probe }), Some(start)) => {
                let launch =
                    (block > 0).then_some(RealLaunch { block, dynamic_smem_bytes, cluster: None });
                self.waiting.push_back((self.reply(start, launch, before), Instant::now()));
                self.ended += 1;
                self.last_has_ended_probe = ends_probe;
                Next::Deadline(self.own_deadline)
            }
            _ => {
                let error =
                    Error::new(Code::BadOutput, "the probe's variants have lost or gained records");
                self.error =
                    Some(error.with_fix(
                        "print from one thread, and have a launcher start exactly one task",
                    ));
                Next::Stop
            }
        }
    }

    fn hand_over(&mut self, reply: Reply) {
        if self.error.is_none() {
            self.error = (self.on_reply)(reply.start.index, reply).err();
        }
    }

    /// For when the probe has ended. Says how many variants it got through.
    pub(super) fn hand_over_the_rest(&mut self) -> Result<usize> {
        let earlier = self.error.take();
        while let Some((reply, _)) = self.waiting.pop_front() {
            self.hand_over(reply);
        }
        earlier.or(self.error.take()).map_or(Ok(self.ended), Err)
    }

    /// The reply of the variant in which the probe ended, if it ended in one.
    pub(super) fn unfinished(&mut self, output: &mut Output) -> Option<Reply> {
        let start = self.running.take()?;
        if matches!(output.ending, Ending::Flooded) {
            keep_start(&mut output.stdout);
            keep_start(&mut output.stderr);
        }
        Some(Reply {
            stderr: output.stderr.clone(),
            ..self.reply(start, None, output.stdout.clone())
        })
    }
}

impl Watcher for Replies<'_> {
    fn look(&mut self, stdout: &mut Vec<u8>, stderr: &mut Vec<u8>) -> Next {
        let mut next = Next::Wait;
        while self.error.is_none()
            && !self.was_stopped
            && let Some((before, record)) = self.next_record(stdout)
        {
            next = self.accept(before, record);
        }
        while let Some((mut reply, ended_at)) = self.waiting.pop_front() {
            match take_stderr(stderr, reply.start.index) {
                Some(own) => reply.stderr = own,
                None if ended_at.elapsed() < WAIT_FOR_STDERR => {
                    self.waiting.push_front((reply, ended_at));
                    break;
                }
                None => {}
            }
            self.hand_over(reply);
        }
        if self.error.is_some() { Next::Stop } else { next }
    }
}
