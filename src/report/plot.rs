//! A line chart with logarithmic axes, as SVG.

/// Okabe and Ito's colours, which readers with any kind of colour vision can tell apart.
pub const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const DASHES: [&str; 3] = ["none", "7 4", "2 4"];
/// The plot's frame in pixels. The legend stands to its right.
const LEFT: f64 = 70.0;
const RIGHT: f64 = 590.0;
const TOP: f64 = 45.0;
const BOTTOM: f64 = 445.0;
const LEGEND_STEP: f64 = 19.0;

pub struct Line {
    pub label: String,
    pub colour: usize,
    pub dashes: usize,
    pub points: Vec<Dot>,
}

/// Both coordinates are above zero.
#[derive(Clone, Copy)]
pub struct Dot {
    pub x: f64,
    pub y: f64,
    pub is_solid: bool,
}

/// Whole powers of ten, laid over a stretch of pixels.
struct Axis {
    powers: std::ops::RangeInclusive<i32>,
    pixels: (f64, f64),
}

impl Axis {
    fn over(values: impl Iterator<Item = f64> + Clone, pixels: (f64, f64)) -> Self {
        let low = values.clone().map(f64::log10).reduce(f64::min).unwrap_or(0.0).floor() as i32;
        Self { powers: low..=values.map(|value| value.log10().ceil() as i32).fold(low + 1, i32::max), pixels }
    }

    fn at(&self, value: f64) -> f64 {
        let low = f64::from(*self.powers.start());
        let high = f64::from(*self.powers.end());
        self.pixels.0 + (value.log10() - low) / (high - low) * (self.pixels.1 - self.pixels.0)
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        self.powers
            .clone()
            .map(|power| (self.at(10f64.powi(power)), format!("{:.*}", -power.min(0) as usize, 10f64.powi(power))))
    }
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(
        "<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>\n",
        words.replace('&', "&amp;").replace('<', "&lt;")
    )
}

pub fn log_log(title: &str, across: &str, up: &str, lines: &[Line]) -> String {
    let points = lines.iter().flat_map(|line| &line.points);
    let x = Axis::over(points.clone().map(|point| point.x), (LEFT, RIGHT));
    let y = Axis::over(points.map(|point| point.y), (BOTTOM, TOP));
    let width = RIGHT + 270.0;
    let height = (BOTTOM + 55.0).max(TOP + LEGEND_STEP * (lines.len() + 1) as f64);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" height=\"{height}\" \
         font-family=\"sans-serif\" font-size=\"13\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
    );
    svg += &(text(LEFT, TOP - 18.0, "start", title) + &text((LEFT + RIGHT) / 2.0, BOTTOM + 42.0, "middle", across));
    svg += &format!("<g transform=\"rotate(-90)\">{}</g>\n", text(-(TOP + BOTTOM) / 2.0, 16.0, "middle", up));
    for (at, label) in x.ticks() {
        svg += &format!(
            "<path d=\"M{at:.1} {TOP}V{BOTTOM}\" stroke=\"#ddd\"/>{}",
            text(at, BOTTOM + 20.0, "middle", &label)
        );
    }
    for (at, label) in y.ticks() {
        svg += &format!(
            "<path d=\"M{LEFT} {at:.1}H{RIGHT}\" stroke=\"#ddd\"/>{}",
            text(LEFT - 8.0, at + 4.0, "end", &label)
        );
    }
    for (line, row) in lines.iter().zip(0..) {
        let colour = COLOURS[line.colour % COLOURS.len()];
        let dashes = DASHES[line.dashes % DASHES.len()];
        let key = TOP + LEGEND_STEP * f64::from(row) + 5.0;
        let corners: Vec<String> =
            line.points.iter().map(|point| format!("{:.1} {:.1}", x.at(point.x), y.at(point.y))).collect();
        let path = format!("M{} {key}h32M{}", RIGHT + 20.0, corners.join("L"));
        svg += &format!(
            "<path d=\"{path}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"2\" stroke-dasharray=\"{dashes}\"/>\n"
        );
        for &Dot { x: ops, y: seconds, is_solid } in &line.points {
            let fill = if is_solid { colour } else { "white" };
            svg += &format!(
                "<circle cx=\"{:.1}\" cy=\"{:.1}\" r=\"3.5\" fill=\"{fill}\" stroke=\"{colour}\"/>\n",
                x.at(ops),
                y.at(seconds)
            );
        }
        svg += &text(RIGHT + 60.0, key + 4.0, "start", &line.label);
    }
    svg + "</svg>\n"
}
