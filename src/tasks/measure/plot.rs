//! Line charts with logarithmic axes, as inline SVG.

// The standard library's logarithm would have every run of the command load libm.so.
use libm::log;

const SIZE: (f64, f64) = (540.0, 370.0);
/// Left, top, right and bottom.
const FRAME: [f64; 4] = [52.0, 12.0, 440.0, 322.0];

pub(super) struct Axis {
    pub title: &'static str,
    /// Ascending; the first and the last are the axis's ends.
    pub ticks: Vec<(f64, String)>,
}

pub(super) struct Line {
    /// Written at its right end. It is markup.
    pub label: String,
    pub points: Vec<(f64, f64)>,
    pub has_dots: bool,
}

impl Axis {
    /// The powers of `base` that span `values`.
    pub(super) fn spanning(
        title: &'static str,
        base: f64,
        values: impl Iterator<Item = f64> + Clone,
        label: fn(f64) -> String,
    ) -> Self {
        let exponents = values.map(|value| log(value) / log(base));
        let least = (exponents.clone().fold(f64::MAX, f64::min) + 1e-9).floor() as i32;
        let most = (exponents.fold(f64::MIN, f64::max) - 1e-9).ceil() as i32;
        let ticks = (least..=most.max(least + 1)).map(|n| (base.powi(n), label(base.powi(n))));
        Self { title, ticks: ticks.collect() }
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        let (least, most) = (self.ticks[0].0, self.ticks[self.ticks.len() - 1].0);
        from + (to - from) * log(value / least) / log(most / least)
    }
}

pub(super) fn chart(title: &str, across: &Axis, up: &Axis, lines: &[Line]) -> String {
    let ([left, top, right, bottom], (width, height)) = (FRAME, SIZE);
    let (x, y) = (|value| across.place(value, left, right), |value| up.place(value, bottom, top));
    let text = |x: f64, y: f64, more: &str, text: &str| {
        format!("<text x='{x:.1}' y='{y:.1}' {more}>{text}</text>")
    };
    let mut svg = format!(
        "<figure><h2>{title}</h2><svg viewBox='0 0 {width} {height}' role='img' aria-label='{title}'>"
    );
    for (value, label) in &across.ticks {
        svg += &format!("<path class='grid' d='M{:.1} {top}V{bottom}'/>", x(*value));
        svg += &text(x(*value), bottom + 17.0, "text-anchor='middle'", label);
    }
    for (value, label) in &up.ticks {
        svg += &format!("<path class='grid' d='M{left} {:.1}H{right}'/>", y(*value));
        svg += &text(left - 6.0, y(*value) + 4.0, "text-anchor='end'", label);
    }
    svg += &text((left + right) / 2.0, height - 10.0, "text-anchor='middle'", across.title);
    svg += &text(
        -(top + bottom) / 2.0,
        12.0,
        "text-anchor='middle' transform='rotate(-90)'",
        up.title,
    );

    let end = |line: &Line| line.points.last().map_or(bottom, |point| y(point.1));
    let mut lines: Vec<_> = lines.iter().collect();
    lines.sort_by(|a, b| end(a).total_cmp(&end(b)));
    let mut label_at = f64::MIN;
    for (index, line) in lines.into_iter().enumerate() {
        let places = line.points.iter().map(|point| (x(point.0), y(point.1)));
        let points =
            crate::base::text::join(places.clone().map(|(x, y)| format!("{x:.1},{y:.1}")), " ");
        svg += &format!("<g class='c{}'><polyline points='{points}'/>", index % 6);
        svg.extend(
            places
                .filter(|_| line.has_dots)
                .map(|(x, y)| format!("<circle cx='{x:.1}' cy='{y:.1}' r='3'/>")),
        );
        // Labels of lines that end close together are pushed apart.
        label_at = (end(line) + 4.0).max(label_at + 13.0);
        svg += &(text(right + 6.0, label_at, "", &line.label) + "</g>");
    }
    svg + "</svg></figure>"
}
