//! Reads values out of what an author's probe printed.

use super::{protocol::MARKER, records::Failure};
use crate::{Code, Error, base::text, probe::param::infer};
use serde_json::{Map, Value};

#[derive(Default)]
pub(crate) struct Printed {
    pub reported: Map<String, Value>,
    /// Without the header's records.
    pub stdout: String,
    pub failure: Option<Failure>,
    pub unreadable: Option<Error>,
    /// What `each_variant` found wrong: the kind of fault, and its message.
    pub fault: Option<(String, String)>,
}

/// The key and what follows its `=`, if `text` starts with one.
fn split_key(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let is_in_key = |c: char| c.is_alphanumeric() || "_.-/".contains(c);
    let (key, rest) = text.split_at(text.find(|c| !is_in_key(c))?);
    let value = rest.trim_start().strip_prefix('=')?;
    key.starts_with(|c: char| c.is_alphabetic() || c == '_').then_some((key, value))
}

fn pair(text: &str) -> Option<(String, Value)> {
    let (key, value) = split_key(text)?;
    Some((key.to_owned(), infer(value.trim())))
}

/// Only after a number or a bool can another pair begin: text may hold anything.
fn in_line(line: &str) -> Map<String, Value> {
    if let Ok(object) = serde_json::from_str(line) {
        return object;
    }
    let (mut values, mut rest) = (Map::new(), line.trim());
    while let Some((first, others)) = rest.split_once([' ', '\t'])
        && let Some((key, value)) = pair(first.trim_end_matches([',', ';']))
        && !value.is_string()
        && split_key(others).is_some()
    {
        values.insert(key, value);
        rest = others.trim_start();
    }
    values.extend(pair(rest));
    values
}

/// The values in a plain program's output: a lone number, a JSON object, or `key=value` lines.
fn in_plain(stdout: &str) -> Map<String, Value> {
    let whole = stdout.trim_start_matches('\u{feff}').trim();
    match infer(whole) {
        number @ Value::Number(_) => Map::from_iter([("value".to_owned(), number)]),
        _ => serde_json::from_str(whole)
            .unwrap_or_else(|_| whole.lines().flat_map(in_line).collect()),
    }
}

impl Printed {
    pub(crate) fn parse(stdout: &str) -> Self {
        let mut printed = Self::default();
        for line in stdout.split_inclusive('\n') {
            let Some((before, record)) = line.split_once(MARKER) else {
                printed.stdout += line;
                continue;
            };
            printed.stdout += before;
            if printed.accept(record).is_none() {
                let error = Error::new(Code::BadOutput, "a record from the probe is unreadable")
                    .with_evidence(text::excerpt(record))
                    .with_fix("report values from one thread, through cuprobe.cuh");
                printed.unreadable = Some(error);
            }
        }
        printed
    }

    pub(crate) fn values(&self) -> Map<String, Value> {
        let mut values = in_plain(&self.stdout);
        values.extend(self.reported.clone());
        values
    }

    fn accept(&mut self, record: &str) -> Option<()> {
        let mut record: Map<String, Value> = serde_json::from_str(record).ok()?;
        match record.get("record")?.as_str()? {
            // A variant that has failed launches nothing, so its times would be those of no kernel.
            "value" if self.failure.is_some() || self.fault.is_some() => {}
            "value" => {
                let name = record.get("name")?.as_str()?.to_owned();
                self.reported.insert(name, record.remove("value")?);
            }
            "failure" if self.failure.is_none() => {
                self.failure = Some(serde_json::from_value(record.into()).ok()?);
            }
            "fault" => {
                let text = |field| Some(record.get(field)?.as_str()?.to_owned());
                self.fault = Some((text("kind")?, text("message")?));
            }
            _ => {}
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn plain_output_gives_values_only_in_its_three_forms() {
        for (stdout, expected) in [
            ("132\r\n", json!({"value": 132})),
            (" -1.5e3", json!({"value": -1500.0})),
            ("{\n \"a\": [1],\n \"b\": \"x=1\"\n}\n", json!({"a": [1], "b": "x=1"})),
            ("starting\n{\"a\": 1}\n", json!({"a": 1})),
            (
                "a=1 b=true\nname = RTX 4090\nif x = 2\n====\n",
                json!({"a": 1, "b": true, "name": "RTX 4090"}),
            ),
            ("a=1, b=2; c=4.5 ms\nd=x e=1", json!({"a": 1, "b": 2, "c": "4.5 ms", "d": "x e=1"})),
            ("132\n114\n", json!({})),
            ("132 SMs", json!({})),
            ("nan", json!({})),
            ("", json!({})),
        ] {
            assert_eq!(Value::from(Printed::parse(stdout).values()), expected, "{stdout:?}");
        }
    }

    #[test]
    fn records_leave_the_rest_of_the_output_as_it_was() {
        let record = "@cuprobe {\"record\":\"value\",\"name\":\"a\",\"value\":2}\n";
        let printed = Printed::parse(&format!("a=1\nhalf {record}a line\n"));
        assert_eq!((&*printed.stdout, &printed.values()["a"]), ("a=1\nhalf a line\n", &json!(2)));
        for length in MARKER.len()..record.len() - 1 {
            assert!(Printed::parse(&record[..length]).unreadable.is_some());
        }
    }
}
