//! Numbers with units. Values are held in microseconds, bytes, flops and watts.

use std::fmt;

use opplace_graph::source::{Diagnostic, Fallible, did_you_mean};

/// Far above any real figure, and low enough that no sum or product of figures overflows.
pub const MAX_QUANTITY: f64 = 1e24;
const MICROSECONDS_PER_SECOND: f64 = 1e6;
/// The share by which the product of a number and its unit may be off.
const ROUNDING: f64 = 1e-14;
pub const MIB: f64 = (1 << 20) as f64;

/// The powers of time, bytes, flops and watts in a quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    time: i16,
    bytes: i16,
    flops: i16,
    watts: i16,
}

impl Dimension {
    /// A plain number.
    pub const NONE: Self = Self { time: 0, bytes: 0, flops: 0, watts: 0 };
    /// Held in microseconds.
    pub const TIME: Self = Self { time: 1, ..Self::NONE };
    /// A size.
    pub const BYTES: Self = Self { bytes: 1, ..Self::NONE };
    /// A count of operations.
    pub const FLOPS: Self = Self { flops: 1, ..Self::NONE };
    /// Held in watts.
    pub const POWER: Self = Self { watts: 1, ..Self::NONE };
    /// Held in bytes a microsecond.
    pub const BANDWIDTH: Self = Self { time: -1, ..Self::BYTES };
    const SPEED: Self = Self { time: -1, ..Self::FLOPS };

    /// The dimension of a product.
    pub fn times(self, other: Self) -> Self {
        Self {
            time: self.time + other.time,
            bytes: self.bytes + other.bytes,
            flops: self.flops + other.flops,
            watts: self.watts + other.watts,
        }
    }

    /// The dimension of a quotient.
    pub fn per(self, other: Self) -> Self {
        self.times(Self { time: -other.time, bytes: -other.bytes, flops: -other.flops, watts: -other.watts })
    }

    /// What a bare number is multiplied by where this is wanted: it is microseconds, bytes, or so many per second.
    pub fn bare_scale(self) -> f64 {
        if self.time < 0 { 1.0 / MICROSECONDS_PER_SECOND } else { 1.0 }
    }

    fn example(self) -> &'static str {
        match self {
            Self::TIME => "200 us",
            Self::BYTES => "8 MiB",
            Self::FLOPS => "21.7 MFLOP",
            Self::POWER => "2 W",
            _ => "400 MB/s",
        }
    }

    /// The error for text of this dimension where another is wanted.
    pub fn mismatch(self, text: &str, wanted: Self) -> Diagnostic {
        Diagnostic::new(format!("wrong unit: `{text:.80}` is {self}, but {wanted} is needed"))
            .help(format!("for example `{}`", wanted.example()))
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = match *self {
            Self::NONE => "a plain number",
            Self::TIME => "a time",
            Self::BYTES => "a size",
            Self::FLOPS => "a count of flops",
            Self::POWER => "a power",
            Self::BANDWIDTH => "a bandwidth",
            Self::SPEED => "a rate of flops",
            _ => {
                f.write_str("in")?;
                for (unit, power) in [("s", self.time), ("B", self.bytes), ("FLOP", self.flops), ("W", self.watts)] {
                    if power != 0 {
                        write!(f, " {unit}^{power}")?;
                    }
                }
                return Ok(());
            }
        };
        f.write_str(name)
    }
}

/// The scale and the dimension of a unit that has no `/`.
fn simple_unit(name: &str) -> Option<(f64, Dimension)> {
    const DECIMAL: [(&str, f64); 7] =
        [("", 1.0), ("k", 1e3), ("K", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12), ("P", 1e15)];
    let scaled = |suffix: &str| {
        let prefix = name.strip_suffix(suffix)?;
        DECIMAL.into_iter().find(|&(known, _)| known == prefix).map(|(_, scale)| scale)
    };
    // Kubernetes leaves out the `B` of a binary size.
    let binary = |name: &str| {
        let power = ["Ki", "Mi", "Gi", "Ti"].iter().position(|&prefix| prefix == name)?;
        Some(1024f64.powi(power as i32 + 1))
    };
    Some(match name {
        "ns" => (1e-3, Dimension::TIME),
        "us" | "µs" | "μs" => (1.0, Dimension::TIME),
        "ms" => (1e3, Dimension::TIME),
        "s" => (MICROSECONDS_PER_SECOND, Dimension::TIME),
        "min" => (60.0 * MICROSECONDS_PER_SECOND, Dimension::TIME),
        "h" => (3600.0 * MICROSECONDS_PER_SECOND, Dimension::TIME),
        _ if let Some(scale) = binary(name.strip_suffix('B').unwrap_or(name)) => (scale, Dimension::BYTES),
        // With a small `b` this would be bits, which stay refused.
        _ if let Some(scale) = scaled("Bps").or_else(|| binary(name.strip_suffix("Bps")?)) => {
            (scale / MICROSECONDS_PER_SECOND, Dimension::BANDWIDTH)
        }
        "mW" => (1e-3, Dimension::POWER),
        "W" => (1.0, Dimension::POWER),
        "kW" => (1e3, Dimension::POWER),
        _ if let Some(scale) = scaled("B") => (scale, Dimension::BYTES),
        _ if let Some(scale) = scaled("FLOP").or(scaled("OP")) => (scale, Dimension::FLOPS),
        _ => (scaled("FLOPS").or(scaled("OPS"))? / MICROSECONDS_PER_SECOND, Dimension::SPEED),
    })
}

fn unknown_unit(name: &str) -> Diagnostic {
    let known =
        ["ns", "us", "ms", "s", "B", "kB", "MB", "GB", "KiB", "MiB", "GiB", "MFLOP", "GFLOP", "TFLOP", "TOPS", "W"];
    let help = if name.len() <= 4 && name.ends_with('b') || name.ends_with("bps") || name.ends_with("bit") {
        "a small `b` could mean bits or bytes: give bytes with a capital, as in `MB` or `GB/s`".to_owned()
    } else if name.len() > 1
        && let Some(suggestion) = did_you_mean(name, known)
    {
        suggestion
    } else {
        format!("known units include {}", known.join(", "))
    };
    Diagnostic::new(format!("unknown unit `{name:.40}`")).help(help)
}

/// A number with or without a unit, and the text after it.
pub struct Literal<'a> {
    /// In microseconds, bytes, flops and watts.
    pub value: f64,
    /// That of its unit.
    pub dimension: Dimension,
    /// The text after it.
    pub rest: &'a str,
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(text.len()))
}

/// Reads the literal at the start of `text`, such as `3`, `1_000 us` or `12GB/s`.
pub fn scan_literal(text: &str) -> Fallible<Literal<'_>> {
    let (value, rest) = scan_number(text)?;
    let digits = &text[..text.len() - rest.len()];
    let (name, mut after) = split_word(rest.trim_start());
    if name.is_empty() || ["and", "or"].contains(&name) {
        return Ok(Literal { value, dimension: Dimension::NONE, rest });
    }
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        return Err(
            Diagnostic::new(format!("`{digits} {name}` is not a number")).help("group digits with `_`, as in `1_000`")
        );
    }
    let (scale, mut dimension) = simple_unit(name).ok_or_else(|| unknown_unit(name))?;
    let mut value = value * scale;
    if let Some((below, rest)) = after.trim_start().strip_prefix('/').map(|below| split_word(below.trim_start()))
        && let Some((time, Dimension::TIME)) = simple_unit(below)
    {
        value /= time;
        dimension = dimension.per(Dimension::TIME);
        after = rest;
    }
    // `1.1 kB` is a whole number of bytes, although the product is not quite.
    let value = if (value.round() - value).abs() < value * ROUNDING { value.round() } else { value };
    Ok(Literal { value, dimension, rest: after })
}

/// The number with which a text starts, and what follows it.
pub fn scan_number(text: &str) -> Fallible<(f64, &str)> {
    let bytes = text.as_bytes();
    let starts_exponent = |at: usize| matches!(bytes.get(at..), Some([b'e' | b'E', b'0'..=b'9' | b'+' | b'-', ..]));
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => at > 0 && starts_exponent(at - 1),
        byte => byte.is_ascii_digit() || b"._".contains(&byte) || starts_exponent(at),
    };
    let (digits, rest) = text.split_at((0..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len()));
    let number = parse_number(digits).ok_or_else(|| Diagnostic::new(format!("`{text:.40}` is not a number")))?;
    Ok((number, rest))
}

/// A finite number without a unit.
pub fn parse_number(text: &str) -> Option<f64> {
    let number: f64 = if text.contains('_') { text.replace('_', "").parse().ok()? } else { text.parse().ok()? };
    number.is_finite().then_some(number)
}

/// Reads a quantity that cannot be negative.
pub fn parse_quantity(text: &str, wanted: Dimension) -> Fallible<f64> {
    let text = text.trim();
    if text.starts_with('-') {
        return Err(Diagnostic::new(format!("`{text:.40}` is negative")));
    }
    let Literal { value, dimension, rest } = scan_literal(text.strip_prefix('+').unwrap_or(text))?;
    if !rest.trim().is_empty() {
        let error = Diagnostic::new(format!("`{text:.40}` is not a number with a unit"));
        return Err(if rest.starts_with(',') { error.help(COMMA_HELP) } else { error });
    }
    match dimension {
        Dimension::NONE => checked(value * wanted.bare_scale()),
        _ if dimension == wanted => checked(value),
        _ => Err(dimension.mismatch(text, wanted)),
    }
}

pub const COMMA_HELP: &str = "a comma in a number is ambiguous: write `1.5` or `1_500`";

/// Refuses what cannot be a cost, a size or a rate.
pub fn checked(value: f64) -> Fallible<f64> {
    match value {
        0.0..=MAX_QUANTITY => Ok(value.abs()),
        ..0.0 => Err(Diagnostic::new(format!("the value {value} is negative"))),
        _ if value.is_nan() => Err(Diagnostic::new("the value is not a number")),
        _ => Err(Diagnostic::new(format!("the value {value:e} is over the limit of {MAX_QUANTITY:e}"))),
    }
}

/// Three significant digits, in the largest of `units` that keeps the number at one or more.
fn show(value: f64, units: &[(f64, &str)]) -> String {
    // Each threshold here is where a number would round up to the next power of ten.
    let &(scale, unit) = units.iter().rfind(|(scale, _)| value >= scale * 0.9995).unwrap_or(&units[0]);
    let number = value / scale;
    let decimals = match number {
        _ if number == 0.0 || number >= 99.95 || unit == "B" => 0,
        9.995.. => 1,
        _ => 2,
    };
    format!("{number:.decimals$} {unit}")
}

/// A time, in the unit that suits it.
pub fn show_time(microseconds: f64) -> String {
    show(microseconds, &[(1.0, "us"), (1e3, "ms"), (1e6, "s")])
}

/// An energy, in the unit that suits it.
pub fn show_energy(microjoules: f64) -> String {
    show(microjoules, &[(1.0, "uJ"), (1e3, "mJ"), (1e6, "J")])
}

/// A size, in the decimal unit that suits it.
pub fn show_bytes(bytes: f64) -> String {
    show(bytes, &[(1.0, "B"), (1e3, "kB"), (1e6, "MB"), (1e9, "GB"), (1e12, "TB")])
}

/// A rate, as so many of `unit` a second.
pub fn show_rate(each_microsecond: f64, unit: &str) -> String {
    format!("{}{unit}/s", show(each_microsecond, &[(1e-3, "k"), (1.0, "M"), (1e3, "G"), (1e6, "T")]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_rate_keeps_its_digits() {
        assert_eq!([show_rate(12.34, "B"), show_rate(19_600.0, "FLOP")], ["12.3 MB/s", "19.6 GFLOP/s"]);
    }

    #[test]
    fn quantities_are_read_as_people_write_them() {
        let cases = [
            ("3 ms", Dimension::TIME, 3000.0),
            ("200µs", Dimension::TIME, 200.0),
            ("1e-3 s", Dimension::TIME, 1000.0),
            ("1_000", Dimension::TIME, 1000.0),
            (".5\u{a0}ms", Dimension::TIME, 500.0),
            ("1.1 kB", Dimension::BYTES, 1100.0),
            ("2GiB", Dimension::BYTES, 2147483648.0),
            ("16Gi", Dimension::BYTES, 17179869184.0),
            ("512 Mi", Dimension::BYTES, 536870912.0),
            ("1.5 h", Dimension::TIME, 5.4e9),
            ("12GB/s", Dimension::BANDWIDTH, 12000.0),
            ("16 GBps", Dimension::BANDWIDTH, 16000.0),
            ("400MBps", Dimension::BANDWIDTH, 400.0),
            ("15625 KiBps", Dimension::BANDWIDTH, 16.0),
            ("400 MB / s", Dimension::BANDWIDTH, 400.0),
            ("4e6", Dimension::BANDWIDTH, 4.0),
            ("4 TOPS", Dimension::SPEED, 4e6),
            ("80 GFLOP/s", Dimension::SPEED, 8e4),
        ];
        for (text, dimension, value) in cases {
            assert_eq!(parse_quantity(text, dimension).unwrap(), value, "{text}");
        }
    }

    #[test]
    fn doubtful_quantities_are_refused_with_the_cause() {
        let cases = [
            ("1,5 ms", "comma"),
            ("1 000 us", "group digits"),
            ("3 MB", "a size, but a time is needed"),
            ("10 Gb/s", "bits or bytes"),
            ("10 Gbps", "bits or bytes"),
            ("10 Gibps", "bits or bytes"),
            ("10 Gib", "bits or bytes"),
            ("10 Gbit/s", "bits or bytes"),
            ("10 GBPS", "unknown unit"),
            ("3 msec", "unknown unit"),
            ("-1 us", "negative"),
            (".nan", "not a number"),
            ("1e999", "not a number"),
            ("1e30", "over the limit"),
        ];
        for (text, cause) in cases {
            let error = parse_quantity(text, Dimension::TIME).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
