//! What the web pages of `measure` and `tune` share. A page loads nothing else.

pub(crate) mod plot;

pub(crate) const START: &str = "<!doctype html>";

pub(crate) fn escape(text: &str) -> String {
    let one = |c: char| match c {
        '&' | '<' | '>' | '"' | '\'' => format!("&#{};", u32::from(c)),
        _ => c.to_string(),
    };
    text.chars().map(one).collect()
}

/// A bar that is filled to `share`.
pub(crate) fn bar(share: f64) -> String {
    format!("<span class='bar'><i style='width:{:.1}%'></i></span>", 100.0 * share.min(1.0))
}

/// Both `title` and `body` are markup.
pub(crate) fn page(title: &str, body: &str) -> String {
    format!(
        "{START}\n<html lang='en'><meta charset='utf-8'>\
         <meta name='viewport' content='width=device-width'><title>{title}</title>\n\
         <style>{}</style>\n<h1>{title}</h1>{body}</html>\n",
        include_str!("page.css"),
    )
}
