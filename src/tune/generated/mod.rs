//! The models on which a machine is measured. Each is a row of the blocks that real models are made of, at many sizes,
//! so that a runtime fuses them and lays them out as it would there.

mod images;
mod onnx;
mod sequences;
mod tflite;

use self::onnx::{Numbers, OnnxNet};
use self::tflite::TfliteNet;

pub struct Generated {
    pub name: &'static str,
    pub extension: &'static str,
    /// Whether it is the one of its format on which cuts are timed. A back end that cannot run it is given no other.
    pub shows_cuts: bool,
    pub make: fn() -> Vec<u8>,
}

const fn onnx(name: &'static str, make: fn() -> Vec<u8>) -> Generated {
    Generated { name, extension: "onnx", shows_cuts: false, make }
}

const fn tflite(name: &'static str, make: fn() -> Vec<u8>) -> Generated {
    Generated { name, extension: "tflite", shows_cuts: false, make }
}

/// The commonest kinds of work come first, in case the budget does not reach the end.
pub static GENERATED: [Generated; 14] = [
    Generated { shows_cuts: true, ..onnx("residual", || images::residual(OnnxNet::new(Numbers::Floats))) },
    onnx("encoder", || sequences::encoder(Numbers::Floats)),
    onnx("mobile", || images::mobile(OnnxNet::new(Numbers::Floats))),
    Generated { shows_cuts: true, ..tflite("residual-tflite", || images::residual(TfliteNet::new(false))) },
    tflite("mobile-tflite", || images::mobile(TfliteNet::new(false))),
    onnx("decoder", sequences::decoder),
    onnx("branching", images::branching),
    onnx("voice", sequences::voice),
    onnx("encoder-int8", || sequences::encoder(Numbers::Dynamic)),
    onnx("residual-int8", || images::residual(OnnxNet::new(Numbers::Quantized))),
    onnx("mobile-int8", || images::mobile(OnnxNet::new(Numbers::Quantized))),
    tflite("residual-tflite-int8", || images::residual(TfliteNet::new(true))),
    tflite("mobile-tflite-int8", || images::mobile(TfliteNet::new(true))),
    onnx("single-ops", sequences::single_ops),
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Model, Pricing};

    #[test]
    fn every_generated_model_is_read_and_priced_in_full() {
        for each in &GENERATED {
            let model = Model::from_bytes(format!("{}.{}", each.name, each.extension), (each.make)()).unwrap();
            let priced = model.price(&Pricing { cost_model: Some("server".into()), ..Pricing::default() }).unwrap();
            assert!(priced.problem().op_count() > 20, "{}", each.name);
            assert!(priced.annotation.unpriced.is_empty() && priced.annotation.guessed.is_empty(), "{}", each.name);
        }
    }
}
