//! The words and punctuation of PTX, without its comments and strings.

#[derive(Clone)]
pub(crate) struct Tokens<'a>(pub &'a [u8]);

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$%.".contains(byte)
}

impl Tokens<'_> {
    /// Skips the first `start` bytes, and then up to the next `end` and past it.
    fn skip_past(&mut self, start: usize, end: &[u8]) {
        let rest = &self.0[start..];
        let found = rest.windows(end.len()).position(|window| window == end);
        self.0 = found.map_or(&[], |at| &rest[at + end.len()..]);
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            self.0 = self.0.trim_ascii_start();
            match self.0 {
                [] | [0, ..] => return None,
                [b'/', b'/', ..] => self.skip_past(2, b"\n"),
                [b'/', b'*', ..] => self.skip_past(2, b"*/"),
                [b'"', ..] => self.skip_past(1, b"\""),
                _ => {
                    let length = self.0.iter().take_while(|byte| is_word_byte(byte)).count();
                    let (token, rest) = self.0.split_at(length.max(1));
                    self.0 = rest;
                    return Some(token);
                }
            }
        }
    }
}
