//! Reads a child's stdout and stderr as they come, up to a limit.

use std::{
    io::{self, Read},
    process::Child,
    sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    thread,
    time::Duration,
};

const OUTPUT_LIMIT: usize = 16 << 20;
/// The exit follows the end of the output closely, so it is looked for at first this often.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

enum Chunk {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
}

pub(super) struct Capture {
    chunks: Receiver<Chunk>,
    pause: Duration,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Whether both streams have been read to their end.
    pub is_complete: bool,
    /// Whether output was dropped at the limit.
    pub is_flooded: bool,
}

impl Capture {
    /// Starts a thread for each stream. One whose pipe never closes is abandoned.
    pub(super) fn start(child: &mut Child) -> io::Result<Self> {
        let (sender, chunks) = mpsc::sync_channel(16);
        if let Some(pipe) = child.stdout.take() {
            forward(Box::new(pipe), Chunk::Stdout, sender.clone())?;
        }
        if let Some(pipe) = child.stderr.take() {
            forward(Box::new(pipe), Chunk::Stderr, sender)?;
        }
        Ok(Self {
            chunks,
            pause: SHORTEST_PAUSE,
            stdout: Vec::new(),
            stderr: Vec::new(),
            is_complete: false,
            is_flooded: false,
        })
    }

    /// Waits up to `patience` for more output, and gives what is new on stdout.
    pub(super) fn receive(&mut self, patience: Duration) -> &[u8] {
        let known = self.stdout.len();
        let room = OUTPUT_LIMIT - known - self.stderr.len();
        match self.chunks.recv_timeout(patience) {
            Ok(Chunk::Stdout(bytes) | Chunk::Stderr(bytes)) if bytes.len() > room => {
                self.is_flooded = true;
            }
            Ok(Chunk::Stdout(bytes)) => self.stdout.extend(bytes),
            Ok(Chunk::Stderr(bytes)) => self.stderr.extend(bytes),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) if self.is_complete => {
                thread::sleep(self.pause);
                self.pause = LONGEST_PAUSE.min(self.pause * 2);
            }
            Err(RecvTimeoutError::Disconnected) => self.is_complete = true,
        }
        &self.stdout[known..]
    }
}

fn forward(
    mut pipe: Box<dyn Read + Send>,
    chunk: fn(Vec<u8>) -> Chunk,
    sender: SyncSender<Chunk>,
) -> io::Result<()> {
    let copy = move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match pipe.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(n @ 1..) if sender.send(chunk(buffer[..n].into())).is_ok() => {}
                _ => return,
            }
        }
    };
    thread::Builder::new().stack_size(128 << 10).spawn(copy).map(drop)
}
