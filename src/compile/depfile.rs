//! Reads the Make rule in which a compiler lists the files that it included.

pub(super) fn parse(rule: &str) -> Vec<String> {
    let prerequisites = rule.split_once(": ").map_or("", |(_target, rest)| rest);
    let (mut files, mut file) = (Vec::new(), String::new());
    let mut chars = prerequisites.chars().chain([' ']).peekable();
    while let Some(c) = chars.next() {
        match (c, chars.peek()) {
            ('\\', Some(' ' | '#')) | ('$', Some('$')) => file.extend(chars.next()),
            ('\\', Some('\r' | '\n')) => {}
            (' ' | '\t' | '\r' | '\n', _) if file.is_empty() => {}
            (' ' | '\t' | '\r' | '\n', _) => files.push(std::mem::take(&mut file)),
            _ => file.push(c),
        }
    }
    files
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_and_continued_lines_are_undone() {
        let rule = "p.o : p.cu /a\\ b/c\\#.h \\\n  /d$$/e.h \\\r\n C:\\f\\g.h\n";
        assert_eq!(super::parse(rule), ["p.cu", "/a b/c#.h", "/d$/e.h", "C:\\f\\g.h"]);
    }
}
