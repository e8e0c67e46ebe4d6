//! Shows on a terminal how a long command is getting on: a spinner, and a bar for each count.
//!
//! The state is global because stderr is. Whoever writes to the terminal calls [`suspend`] or
//! [`finish`], as the functions in `printer` do.

use cuprobe::Event;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    sync::{
        Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

/// Work that is over sooner shows nothing.
const DELAY: Duration = Duration::from_secs(1);
const REDRAW_INTERVAL: Duration = Duration::from_millis(125);

static BARS: Mutex<Option<Bars>> = Mutex::new(None);

fn bars() -> MutexGuard<'static, Option<Bars>> {
    BARS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes note of an event of the subcommand `name`. The first one starts the delay.
pub(super) fn update(name: &str, event: Event<'_>) {
    // An answer from the cache starts no thread.
    if matches!(event, Event::Cached(_)) || !io::stderr().is_terminal() {
        return;
    }
    let mut guard = bars();
    let bars = guard.get_or_insert_with(|| Bars::start(name));
    match event {
        Event::Activity(text) => bars.spinner.set_message(text.to_owned()),
        Event::Step { verb, done, total, .. } if total > 1 => bars.set_count(verb, done, total),
        _ => {}
    }
}

/// Takes the bars off the screen while `write` prints whole lines, and draws them again below.
pub(super) fn suspend<T>(write: impl FnOnce() -> T) -> T {
    match &*bars() {
        Some(bars) => bars.all.suspend(write),
        None => write(),
    }
}

/// Erases the bars, once the work is over.
pub(super) fn finish() {
    if let Some(bars) = bars().take() {
        let _ = bars.all.clear();
        // A bar that is dropped would draw the others again.
        bars.all.set_draw_target(ProgressDrawTarget::hidden());
    }
}

struct Bars {
    all: MultiProgress,
    spinner: ProgressBar,
    by_verb: BTreeMap<String, ProgressBar>,
    /// Dropping it ends the thread that redraws.
    _stop: Sender<()>,
}

impl Bars {
    /// They stay hidden until the first redraw.
    fn start(name: &str) -> Self {
        let all = MultiProgress::with_draw_target(ProgressDrawTarget::hidden());
        let spinner = all.add(ProgressBar::no_length());
        spinner.set_style(style("{spinner} {prefix} ({elapsed}) {wide_msg}").tick_chars(r"-\|/ "));
        spinner.set_prefix(name.to_owned());
        let (stop, stopped) = mpsc::channel();
        // indicatif's own ticker has no delay, and panics if it cannot start a thread.
        let _ = thread::Builder::new().spawn(move || redraw_until(&stopped));
        Self { all, spinner, by_verb: BTreeMap::new(), _stop: stop }
    }

    fn set_count(&mut self, verb: &str, done: usize, total: usize) {
        let bar = self.by_verb.entry(verb.to_owned()).or_insert_with(|| {
            let style = style("  {prefix:9} [{bar:30}] {pos} of {len}").progress_chars("=> ");
            self.all.add(ProgressBar::no_length()).with_style(style).with_prefix(verb.to_owned())
        });
        bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
    }

    fn redraw(&self) {
        if self.all.is_hidden() {
            self.all.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.spinner.tick();
        self.by_verb.values().for_each(ProgressBar::tick);
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates in this file are valid")
}

fn redraw_until(stopped: &Receiver<()>) {
    let mut wait = DELAY;
    while stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
        if let Some(bars) = &*bars() {
            bars.redraw();
        }
        wait = REDRAW_INTERVAL;
    }
}
