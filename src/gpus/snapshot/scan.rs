//! Looks at JSON as text. A tree of values can take a hundred times the room.

/// Each byte that is not part of a string, with its offset.
pub(super) fn outside_strings(json: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut bytes = json.bytes().enumerate();
    std::iter::from_fn(move || {
        loop {
            let (offset, byte) = bytes.next()?;
            if byte != b'"' {
                return Some((offset, byte));
            }
            skip_string(&mut bytes);
        }
    })
}

fn skip_string(bytes: &mut impl Iterator<Item = (usize, u8)>) {
    while let Some((_, byte)) = bytes.next() {
        if byte == b'"' {
            return;
        }
        if byte == b'\\' {
            bytes.next();
        }
    }
}

pub(super) fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// Undoes a tool that writes 132 as 132.0. The lines stay as they are, for error messages.
pub(super) fn with_whole_numbers(json: &str) -> String {
    let is_in_number = |c: char| c.is_ascii_digit() || "+-.eE".contains(c);
    let mut restored = String::with_capacity(json.len());
    let mut copied = 0;
    for (start, byte) in outside_strings(json) {
        if start < copied || !(byte.is_ascii_digit() || byte == b'-') {
            continue;
        }
        restored += &json[copied..start];
        let number = json[start..].split(|c| !is_in_number(c)).next().unwrap_or_default();
        match whole_number(number) {
            Some(whole) => restored += &whole.to_string(),
            None => restored += number,
        }
        copied = start + number.len();
    }
    restored + &json[copied..]
}

fn whole_number(text: &str) -> Option<i64> {
    let number: f64 = text.parse().ok()?;
    // Beyond 2^53 a float may no longer be the number that was meant.
    (number.fract() == 0.0 && number.abs() < 2f64.powi(53)).then_some(number as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_numbers_outside_strings_are_rewritten() {
        assert_eq!(
            with_whole_numbers(r#"{"é\"1.0":[132.0,-1.5,1.32E+2,1e300,true],"\\":-2.0}"#),
            r#"{"é\"1.0":[132,-1.5,132,1e300,true],"\\":-2}"#
        );
    }
}
