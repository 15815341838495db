//! Floating-point formats: their bits, and the text that MLIR prints for them.

use half::{bf16, f16};
use ordered_float::{FloatCore, OrderedFloat};

/// A floating-point format whose values can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatKind {
    /// IEEE half precision.
    F16,
    /// The upper half of an `F32`.
    BF16,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

impl FloatKind {
    /// Every format.
    pub const ALL: [Self; 4] = [Self::F16, Self::BF16, Self::F32, Self::F64];

    /// The name of the type in MLIR.
    pub fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    /// The width of one number.
    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// The bits of the nearest number in this format.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f32(rounded_to_odd(value)).to_bits().into(),
            Self::BF16 => bf16::from_f32(rounded_to_odd(value)).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
        }
    }

    /// The number that bits of this format stand for.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::BF16 => bf16::from_bits(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    /// A number as MLIR prints it: six digits if they read back exactly, else all digits if that shows a point, and
    /// else the bit pattern.
    pub fn format(self, bits: u64) -> String {
        let value = self.decode(bits);
        if value.is_finite() {
            let sign = if value.is_sign_negative() { "-" } else { "" };
            let (digits, exponent) = significant_digits(value.abs(), 6);
            let short = format!("{sign}{}.{}0e{exponent:+03}", &digits[..1], &digits[1..]);
            if short.parse().is_ok_and(|back| self.encode(back) == bits) {
                return short;
            }
            if let Some(long) = all_digits(value.abs(), if self == Self::F64 { 17 } else { 9 }) {
                return format!("{sign}{long}");
            }
        }
        format!("0x{bits:0width$X}", width = self.bits() as usize / 4)
    }
}

/// An f32 whose last bit is set if it is inexact, so that a second rounding does not take it for a tie.
fn rounded_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | u32::from(f64::from(nearest) != value && !value.is_nan()))
}

/// The leading decimal digits of a value, and the power of ten of the first.
///
/// LLVM writes the value as an integer times a power of ten, cuts off the digits that the integer's bit length shows
/// to be surplus, and rounds only if more than `count` are left. So 0.7 comes out as 0.699999.
fn significant_digits(value: f64, count: usize) -> (String, i32) {
    if value == 0.0 {
        return ("0".repeat(count), 0);
    }
    let scientific = format!("{value:.*e}", count + 20);
    let (mantissa, exponent) = scientific.split_once('e').expect("scientific notation has an exponent");
    let digits = mantissa.replace('.', "");
    let exponent = exponent.parse::<i32>().expect("an exponent is an integer");
    let (significand, power, _) = OrderedFloat(value).integer_decode();
    let odd = significand >> significand.trailing_zeros();
    let power = i32::from(power) + significand.trailing_zeros() as i32;
    // This is the length of that integer in bits. 196 / 59 is how LLVM approximates log2(10).
    let bits = 1 + match power {
        0.. => odd.ilog2() as i32 + power,
        _ => ((odd as f64).log2() - f64::from(power) * 5f64.log2()) as i32,
    };
    let surplus = (bits - (count as i32 * 196 + 58) / 59).max(0) * 59 / 196;
    let left = (exponent + 1 - power.min(0) - surplus) as usize;
    let rounds_up = left > count && digits.as_bytes()[count] >= b'5';
    let kept = &digits[..left.min(count)];
    let rounded = (kept.parse::<u64>().expect("17 digits fit") + u64::from(rounds_up)).to_string();
    (format!("{rounded:0<count$.count$}"), exponent + (rounded.len() - kept.len()) as i32)
}

/// LLVM's layout of a number, or `None` where it would look like an integer.
fn all_digits(value: f64, precision: usize) -> Option<String> {
    /// LLVM pads with this many zeros before it turns to an exponent.
    const MAX_PADDING: i32 = 3;
    let (digits, exponent) = significant_digits(value, precision);
    let digits = digits.trim_end_matches('0');
    let padding = exponent + 1 - digits.len() as i32;
    if padding > MAX_PADDING || exponent >= precision as i32 || exponent < -MAX_PADDING {
        let fraction = if digits.len() > 1 { &digits[1..] } else { "0" };
        Some(format!("{}.{fraction}E{exponent:+}", &digits[..1]))
    } else if padding >= 0 {
        None
    } else if exponent >= 0 {
        let (whole, fraction) = digits.split_at(exponent as usize + 1);
        Some(format!("{whole}.{fraction}"))
    } else {
        Some(format!("0.{}{digits}", "0".repeat((-exponent - 1) as usize)))
    }
}

#[cfg(test)]
mod tests {
    use super::FloatKind::{F32, F64};

    #[test]
    fn floats_print_as_mlir_prints_them() {
        let cases = [
            (F32, 786432.0, "7.864320e+05"),
            (F32, -0.0, "-0.000000e+00"),
            (F32, 157286.4, "157286.406"),
            (F32, 1.23456784e-5, "1.23456784E-5"),
            (F32, 0.00113091955, "0.00113091955"),
            (F32, 1234567.0, "0x4996B438"),
            (F32, f64::INFINITY, "0x7F800000"),
            (F32, 0.962260901, "0.962260901"),
            (F64, 0.7, "0.69999999999999996"),
            (F64, 0.9, "9.000000e-01"),
            (F64, 4.8828125e-4, "4.8828125E-4"),
            (F64, 0.01927199214696884, "0.019271992146968842"),
        ];
        for (kind, value, text) in cases {
            assert_eq!(kind.format(kind.encode(value)), text);
        }
    }
}
