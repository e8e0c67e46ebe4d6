//! Line charts with logarithmic axes, as inline SVG.

use crate::base::text::join;
// The standard library's logarithm would have every run of the command load libm.so.
use libm::log;

const WIDTH: f64 = 540.0;
const HEIGHT: f64 = 370.0;

// The edges of the area inside the axes.
const LEFT: f64 = 52.0;
const TOP: f64 = 12.0;
const RIGHT: f64 = 440.0;
const BOTTOM: f64 = 322.0;

pub(crate) struct Axis {
    title: &'static str,
    /// Ascending; the first and the last are the axis's ends.
    ticks: Vec<(f64, String)>,
}

pub(crate) struct Line {
    /// Written at its right end. It is markup.
    pub label: String,
    pub points: Vec<(f64, f64)>,
    pub has_dots: bool,
}

impl Axis {
    /// The powers of `base` that span `values`.
    pub(crate) fn spanning(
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

    pub(crate) fn ends(&self) -> (f64, f64) {
        (self.ticks[0].0, self.ticks[self.ticks.len() - 1].0)
    }

    /// Where `value` is, if the axis is drawn between `from` and `to`.
    fn position(&self, value: f64, from: f64, to: f64) -> f64 {
        let (least, most) = self.ends();
        from + (to - from) * log(value / least) / log(most / least)
    }
}

fn text(x: f64, y: f64, attributes: &str, markup: &str) -> String {
    format!("<text x='{x:.1}' y='{y:.1}' {attributes}>{markup}</text>")
}

fn draw_axes(x_axis: &Axis, y_axis: &Axis) -> String {
    let mut svg = String::new();
    for (value, label) in &x_axis.ticks {
        let x = x_axis.position(*value, LEFT, RIGHT);
        svg += &format!("<path class='grid' d='M{x:.1} {TOP}V{BOTTOM}'/>");
        svg += &text(x, BOTTOM + 17.0, "text-anchor='middle'", label);
    }
    for (value, label) in &y_axis.ticks {
        let y = y_axis.position(*value, BOTTOM, TOP);
        svg += &format!("<path class='grid' d='M{LEFT} {y:.1}H{RIGHT}'/>");
        svg += &text(LEFT - 6.0, y + 4.0, "text-anchor='end'", label);
    }
    svg += &text((LEFT + RIGHT) / 2.0, HEIGHT - 10.0, "text-anchor='middle'", x_axis.title);
    let rotated = "text-anchor='middle' transform='rotate(-90)'";
    svg + &text(-(TOP + BOTTOM) / 2.0, 12.0, rotated, y_axis.title)
}

fn draw_lines(x_axis: &Axis, y_axis: &Axis, lines: &[Line]) -> String {
    let to_svg =
        |&(x, y): &(f64, f64)| (x_axis.position(x, LEFT, RIGHT), y_axis.position(y, BOTTOM, TOP));
    let end_y = |line: &Line| line.points.last().map_or(BOTTOM, |point| to_svg(point).1);
    let mut lines: Vec<_> = lines.iter().collect();
    lines.sort_by(|a, b| end_y(a).total_cmp(&end_y(b)));

    let mut svg = String::new();
    let mut label_y = f64::MIN;
    for (index, line) in lines.into_iter().enumerate() {
        let points: Vec<_> = line.points.iter().map(to_svg).collect();
        let list = join(points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")), " ");
        svg += &format!("<g class='c{}'><polyline points='{list}'/>", index % 6);
        if line.has_dots {
            for (x, y) in points {
                svg += &format!("<circle cx='{x:.1}' cy='{y:.1}' r='3'/>");
            }
        }
        // Labels of lines that end close together are pushed apart.
        label_y = (end_y(line) + 4.0).max(label_y + 13.0);
        svg += &text(RIGHT + 6.0, label_y, "", &line.label);
        svg += "</g>";
    }
    svg
}

pub(crate) fn chart(title: &str, x_axis: &Axis, y_axis: &Axis, lines: &[Line]) -> String {
    let axes = draw_axes(x_axis, y_axis);
    let lines = draw_lines(x_axis, y_axis, lines);
    format!(
        "<figure><h2>{title}</h2>\
         <svg viewBox='0 0 {WIDTH} {HEIGHT}' role='img' aria-label='{title}'>\
         {axes}{lines}</svg></figure>"
    )
}
