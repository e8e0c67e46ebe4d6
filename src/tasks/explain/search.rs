//! Finds the errors in a text.

use super::{
    Explanation,
    known::{Known, share_numbers},
    line::Line,
    messages::{MESSAGES, Message},
    numbers::{self, Subject},
    pattern::{self, Pattern},
};
use crate::{Api, Code};
use std::{collections::HashMap, sync::LazyLock};

/// An error, and the index of the word at which it starts.
type Match = (usize, Known);

/// Patterns by the key of their first word, so that most words of a log cost one look-up.
struct Index(HashMap<&'static str, Vec<(&'static Pattern, Known)>>);

struct Vocabulary {
    names: HashMap<&'static str, Known>,
    patterns: Index,
    weak_patterns: Index,
    fallback_patterns: Index,
}

static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    // A code such as `timeout` is an everyday word.
    let named =
        Known::all().filter(|known| !matches!(known, Known::Code(_)) && !known.is_success());
    Vocabulary {
        names: named.map(|known| (known.name(), known)).collect(),
        patterns: Index::of(|message| &message.patterns),
        weak_patterns: Index::of(|message| &message.weak_patterns),
        fallback_patterns: Index::of(|message| &message.fallback_patterns),
    }
});

impl Index {
    fn of(column: fn(&Message) -> &[Pattern]) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for message in MESSAGES.iter() {
            for pattern in column(message) {
                for key in pattern.keys() {
                    index.entry(key).or_default().push((pattern, message.known()));
                }
            }
        }
        Self(index)
    }

    /// Each pattern that matches from the word at `start`: the index after it, and its error.
    fn matches_at(&self, line: &Line<'_>, start: usize) -> impl Iterator<Item = (usize, Known)> {
        let candidates = self.0.get(pattern::key(line.word(start))).into_iter().flatten();
        candidates
            .filter_map(move |(pattern, known)| Some((pattern.match_at(line, start)?, *known)))
    }
}

/// The names and wordings that can mean only one thing. One inside a longer one is left out.
fn certain_matches(line: &Line<'_>) -> Vec<Match> {
    let mut found = Vec::new();
    let mut covered = 0;
    for start in 0..line.word_count() {
        let mut longest = VOCABULARY.patterns.matches_at(line, start).max_by_key(|(end, _)| *end);
        if longest.is_none()
            && let Some(known) = VOCABULARY.names.get(line.spelling(start))
            && !line.only_mentions(start)
        {
            longest = Some((start + 1, *known));
        }
        if let Some((end, known)) = longest
            && end > covered
        {
            found.push((start, known));
            covered = end;
        }
    }
    found
}

/// The everyday wordings, where the line is about their API or the user gave nothing else.
fn weak_matches(line: &Line<'_>, is_alone: bool) -> Vec<Match> {
    let words = 0..line.word_count();
    // The call may be named only afterwards, as in "invalid argument in cudaMemcpy".
    let mut current = words.clone().find_map(|index| numbers::subject(line, index));
    if current.is_none() && !is_alone {
        return Vec::new();
    }
    let mut found = Vec::new();
    for start in words {
        current = numbers::subject(line, start).or(current);
        for (end, known) in VOCABULARY.weak_patterns.matches_at(line, start) {
            // TensorFlow prints `UNKNOWN ERROR (34)` for a status that it has no words for.
            if line.spelling(start) == "UNKNOWN" && line.after(end - 1).starts_with(" (") {
                continue;
            }
            let api = match current {
                Some(Subject::Api(api)) => api,
                None if (start, end) == (0, line.word_count()) => Api::Runtime,
                _ => continue,
            };
            if matches!(known, Known::Status(status) if share_numbers(status.api, api)) {
                found.push((start, known));
            }
        }
    }
    found
}

fn fallback_matches(line: &Line<'_>) -> Vec<Match> {
    let at = |start| Some((start, VOCABULARY.fallback_patterns.matches_at(line, start).next()?.1));
    (0..line.word_count()).filter_map(at).collect()
}

/// cuprobe's own `error[no-driver]`.
fn own_code(line: &Line<'_>) -> Option<Match> {
    let start = (0..line.word_count())
        .find(|index| line.word(*index) == "error" && line.after(*index).starts_with('['))?;
    let (name, _) = line.after(start)[1..].split_once(']')?;
    let code = Code::ALL.iter().find(|code| code.as_str() == name)?;
    Some((start, Known::Code(*code)))
}

/// The errors of one line, by the best evidence that it has. Words come before numbers, since
/// CUDA 10.1 changed the runtime's numbers and programs built for older ones are still about.
fn matches(line: &Line<'_>, is_alone: bool) -> Vec<Match> {
    let mut found = certain_matches(line);
    if found.is_empty() {
        found = weak_matches(line, is_alone);
    }
    if found.is_empty() {
        found = numbers::statuses(line, is_alone);
        found.retain(|(_, known)| !known.is_success());
    }
    if found.is_empty() {
        found.extend(own_code(line));
    }
    found
}

/// Each error once, in the order in which they first appear. A text of one line "is alone": the
/// user picked it out, so it needs less around it to count.
pub(super) fn errors_in(text: &str) -> Vec<Explanation> {
    let is_alone = !text.trim().contains(['\n', '\r']);
    let causes = causes_in(text, is_alone);
    if causes.is_empty() { scan(text, is_alone, fallback_matches) } else { causes }
}

/// The same, without the wordings that only tell of a failure.
pub(super) fn causes_in(text: &str, is_alone: bool) -> Vec<Explanation> {
    scan(text, is_alone, |line| matches(line, is_alone))
}

fn scan(text: &str, is_alone: bool, find: impl Fn(&Line<'_>) -> Vec<Match>) -> Vec<Explanation> {
    let mut seen = Vec::<Known>::new();
    let mut explanations = Vec::new();
    let mut lines = text.lines().enumerate().peekable();
    while let Some((index, whole)) = lines.next() {
        // A progress bar draws many lines over each other, which an editor counts as one.
        for drawn in whole.split('\r') {
            let mut plain = anstream::adapter::strip_str(drawn).to_string();
            // nvcc names the function only in the source that it shows on the next line.
            if plain.trim_end().ends_with("too few arguments in function call")
                && let Some((_, source)) = lines.peek()
            {
                plain = format!("{plain}: {}", anstream::adapter::strip_str(source.trim()));
            }
            let line = Line::new(&plain);
            let found = find(&line);
            if found.is_empty() || line.is_about_hip() || (!is_alone && line.is_quotation()) {
                continue;
            }
            for (word, known) in found {
                let is_advice = !is_alone && line.is_supposed(word);
                if is_advice || seen.iter().any(|earlier| earlier.is_same(known)) {
                    continue;
                }
                seen.push(known);
                explanations.push(Explanation {
                    line: Some(index + 1),
                    excerpt: Some(line.excerpt(word)),
                    ..Explanation::of(known)
                });
            }
        }
    }
    explanations
}
