//! The text of `cuprobe.cuh`.

use cuprobe::Probe;

#[test]
fn the_header_leaves_names_in_capitals_to_the_authors_flags() {
    let code = Probe::HEADER.lines().map(|line| line.split("//").next().unwrap());
    let words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let is_capitals = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_uppercase()) && !word.contains(char::is_lowercase)
    };
    let mut names: Vec<_> = words.filter(is_capitals).collect();
    // `PROBE` is only in a message, and the rest are C's and CUDA's own.
    let taken = ["PROBE", "FILE", "SEEK_END", "CUDART_VERSION"];
    names.retain(|name| !name.starts_with("CUPROBE_") && !taken.contains(name));
    assert_eq!(names, [""; 0]);
}
