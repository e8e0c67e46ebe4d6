//! Sorts the compiler's messages on a shared file by the points that they are about.

/// Each message, with the lines that follow it.
fn messages(diagnostics: &str) -> Vec<String> {
    let mut messages: Vec<String> = Vec::new();
    for line in diagnostics.lines() {
        let marks = ["error", "warning", "remark"];
        if !line.starts_with(' ') && marks.iter().any(|mark| line.contains(mark)) {
            messages.push(String::new());
        }
        if let Some(message) = messages.last_mut() {
            *message += &format!("{line}\n");
        }
    }
    // The last line only counts the errors.
    messages.retain(|message| !message.contains("detected in the compilation of"));
    messages
}

/// The messages about the point with these tags, as a compile of its own would word them. An error
/// that names no point, as one within a header may, is a point's only if that `is_alone` in its file.
pub(super) fn messages_of(
    diagnostics: &str,
    variant: Option<&str>,
    point: &str,
    is_alone: bool,
) -> String {
    let is_own = |message: &String| {
        if message.contains("cuprobe_point_") {
            return message.contains(point);
        }
        match variant.filter(|_| message.contains("cuprobe_variant_")) {
            Some(tag) => message.contains(tag),
            None => is_alone || first_error(message).is_none(),
        }
    };
    let mut own: String = messages(diagnostics).into_iter().filter(is_own).collect();
    for tag in variant.into_iter().chain([point]) {
        own = own.replace(&format!("{tag}::"), "").replace(tag, "");
    }
    own
}

/// The first line of the first error. A warning may quote a line of code with that word.
pub(super) fn first_error(messages: &str) -> Option<&str> {
    let is_error = |line: &&str| line.contains("error") && !line.contains("warning");
    messages.lines().filter(|line| !line.starts_with(' ')).find(is_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_goes_to_its_point_or_its_variant_and_only_a_warning_to_all() {
        let said = "a.h(1): warning #1: old\n\n\
            cuprobe_variant_1_k.cu(3): error: small\n    error_free();\n\n\
            cuprobe_variant_10_k.cu(4): error: odd\n  during \"cuprobe_variant_10_::k\" at cuprobe_point_2_x\n\n\
            2 errors detected in the compilation of \"probe.cu\".\n";
        let of = |variant, point| messages_of(said, Some(variant), point, false);
        let first = of("cuprobe_variant_1_", "cuprobe_point_0_");
        assert_eq!(first_error(&first), Some("k.cu(3): error: small"));
        assert!(first.starts_with("a.h(1): warning") && !first.contains("odd"));
        assert!(of("cuprobe_variant_10_", "cuprobe_point_2_").contains("during \"k\" at x"));
        assert_eq!(first_error(&of("cuprobe_variant_10_", "cuprobe_point_3_")), None);
        let in_header = |is_alone| messages_of("a.h(2): error: no\n", Some("v"), "p", is_alone);
        assert_eq!([in_header(false), in_header(true)], ["", "a.h(2): error: no\n"]);
    }
}
