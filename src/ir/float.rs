//! Floating-point formats: their bits, and the text that MLIR prints for them.

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatKind {
    F16,
    BF16,
    F32,
    F64,
}

impl FloatKind {
    pub const ALL: [Self; 4] = [Self::F16, Self::BF16, Self::F32, Self::F64];

    pub fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::BF16 => bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::BF16 => bf16::from_bits(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    /// Six digits if they read back exactly; else all digits if that shows a point; else the bit pattern.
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

/// The leading decimal digits of a value, and the power of ten of the first.
fn significant_digits(value: f64, count: usize) -> (String, i32) {
    let scientific = format!("{value:.*e}", count - 1);
    let (mantissa, exponent) = scientific.split_once('e').expect("scientific notation has an exponent");
    (mantissa.replace('.', ""), exponent.parse().expect("an exponent is an integer"))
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
            (F64, 4.8828125e-4, "4.8828125E-4"),
            (F64, 0.01927199214696884, "0.019271992146968842"),
        ];
        for (kind, value, text) in cases {
            assert_eq!(kind.format(kind.encode(value)), text);
        }
    }
}
