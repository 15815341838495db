//! Writes a generated model as ONNX, in the forms that PyTorch's exporter and ONNX Runtime's quantizer give.

use prost::Message;

use super::images::{Activation, Conv, Image, ImageNet, STEP};
use crate::formats::onnx::builder;

const OPSET: i64 = 17;
/// The largest quantized weight.
const MOST_STEPS: f64 = 60.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    Floats,
    /// Each op stands between a dequantize and a quantize.
    Quantized,
    /// Only weights are stored as integers, and each product quantizes its input as it runs.
    Dynamic,
}

/// Tensors go by their names.
pub struct OnnxNet {
    numbers: Numbers,
    lines: Vec<String>,
}

fn listed(numbers: &[impl ToString]) -> String {
    numbers.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

/// Weights of this size keep their sums as large as their inputs.
fn steady(summed: usize) -> f64 {
    (3.0 / summed as f64).sqrt()
}

impl OnnxNet {
    pub fn new(numbers: Numbers) -> Self {
        Self { numbers, lines: Vec::new() }
    }

    /// Adds a line, in which `{}` stands for a new name.
    fn define(&mut self, line: &str) -> String {
        let name = format!("t{}", self.lines.len());
        self.lines.push(line.replace("{}", &name));
        name
    }

    pub fn floats_in(&mut self, shape: &[usize]) -> String {
        self.define(&format!("input {{}} {}", listed(shape)))
    }

    pub fn indices_in(&mut self, shape: &[usize]) -> String {
        self.define(&format!("indices {{}} {}", listed(shape)))
    }

    pub fn noise(&mut self, most: f64, shape: &[usize]) -> String {
        self.define(&format!("noise {{}} f32 {most} {}", listed(shape)))
    }

    pub fn scalar(&mut self, value: f64) -> String {
        self.define(&format!("scalar {{}} f32 {value}"))
    }

    pub fn ints(&mut self, values: &[i64]) -> String {
        self.define(&format!("ints {{}} {}", listed(values)))
    }

    /// `kind` is the op's type, followed by its attributes.
    pub fn op(&mut self, kind: &str, inputs: &[&str]) -> String {
        self.define(&format!("{{}} = {kind} {}", inputs.join(" ")))
    }

    pub fn with_scalar(&mut self, kind: &str, input: &str, value: f64) -> String {
        let scalar = self.scalar(value);
        self.op(kind, &[input, &scalar])
    }

    pub fn reshape(&mut self, input: &str, shape: &[i64]) -> String {
        let shape = self.ints(shape);
        self.op("Reshape", &[input, &shape])
    }

    pub fn output(&mut self, name: &str) {
        self.lines.push(format!("output {name}"));
    }

    pub fn finish(self) -> Vec<u8> {
        let mut model = builder::model(&self.lines.join("\n"));
        model.ir_version = 8;
        model.opsets[0].version = OPSET;
        model.encode_to_vec()
    }

    /// A product with a weight.
    pub fn product(&mut self, input: &str, from: usize, to: usize) -> String {
        if self.numbers != Numbers::Dynamic {
            let weight = self.noise(steady(from), &[from, to]);
            return self.op("MatMul", &[input, &weight]);
        }
        let bytes = self.define(&format!("{{}},{{}}_scale,{{}}_zero = DynamicQuantizeLinear {input}"));
        let weight = self.define(&format!("noise {{}} i8 {MOST_STEPS} {from} {to}"));
        let zero = self.define("scalar {} i8 0");
        let sums = self.op("MatMulInteger", &[&bytes, &weight, &format!("{bytes}_zero"), &zero]);
        let floats = self.op("Cast to=1", &[&sums]);
        let scale = self.with_scalar("Mul", &format!("{bytes}_scale"), steady(from) / MOST_STEPS);
        self.op("Mul", &[&floats, &scale])
    }

    pub fn concat(&mut self, images: &[Image]) -> Image {
        let names: Vec<&str> = images.iter().map(|image| image.name.as_str()).collect();
        let channels = images.iter().map(|image| image.channels).sum();
        Image { name: self.op("Concat axis=1", &names), channels, side: images[0].side }
    }

    /// In a quantized net, rounds a tensor to its steps. If it is `clipped`, those start at zero.
    fn rounded(&mut self, name: String, is_clipped: bool) -> String {
        if self.numbers != Numbers::Quantized {
            return name;
        }
        let scale = self.scalar(STEP);
        let zero = self.define(if is_clipped { "scalar {} i8 -128" } else { "scalar {} i8 0" });
        let bytes = self.op("QuantizeLinear", &[&name, &scale, &zero]);
        self.op("DequantizeLinear", &[&bytes, &scale, &zero])
    }

    /// A weight whose first axis is that of the outputs, and its bias.
    fn layer_weights(&mut self, shape: &[usize]) -> [String; 2] {
        let most = steady(shape[1..].iter().product());
        if self.numbers != Numbers::Quantized {
            return [self.noise(most, shape), self.noise(0.1, &shape[..1])];
        }
        let step = most / MOST_STEPS;
        let bytes = self.define(&format!("noise {{}} i8 {MOST_STEPS} {}", listed(shape)));
        let scale = self.scalar(step);
        let zero = self.define("scalar {} i8 0");
        let sums = self.define(&format!("noise {{}} i32 100 {}", shape[0]));
        [
            self.op("DequantizeLinear", &[&bytes, &scale, &zero]),
            self.with_scalar("DequantizeLinear", &sums, step * STEP),
        ]
    }

    fn activated(&mut self, name: String, activation: Activation) -> String {
        // A quantizer leaves these two to the range of the steps.
        if self.numbers == Numbers::Quantized && matches!(activation, Activation::Relu | Activation::Relu6) {
            return self.rounded(name, true);
        }
        let name = self.rounded(name, false);
        let result = match activation {
            Activation::None => return name,
            Activation::Relu => self.op("Relu", &[&name]),
            Activation::Relu6 => {
                let ends = [self.scalar(0.0), self.scalar(6.0)];
                self.op("Clip", &[&name, &ends[0], &ends[1]])
            }
            Activation::Sigmoid => self.op("Sigmoid", &[&name]),
            Activation::HardSwish => self.op("HardSwish", &[&name]),
            Activation::Swish => {
                let gate = self.op("Sigmoid", &[&name]);
                let gate = self.rounded(gate, true);
                self.op("Mul", &[&name, &gate])
            }
        };
        self.rounded(result, false)
    }
}

impl ImageNet for OnnxNet {
    fn input(&mut self, side: usize) -> Image {
        let name = self.floats_in(&[1, 3, side, side]);
        Image { name: self.rounded(name, false), channels: 3, side }
    }

    fn conv(&mut self, image: &Image, Conv { channels, filter, stride, groups, activation }: Conv) -> Image {
        let [weight, bias] = self.layer_weights(&[channels, image.channels / groups, filter, filter]);
        let pad = filter / 2;
        let kind = format!("Conv group={groups} strides={stride},{stride} pads={pad},{pad},{pad},{pad}");
        let sums = self.op(&kind, &[&image.name, &weight, &bias]);
        Image { name: self.activated(sums, activation), channels, side: image.side.div_ceil(stride) }
    }

    fn add(&mut self, first: &Image, second: &Image, activation: Activation) -> Image {
        let sum = self.op("Add", &[&first.name, &second.name]);
        Image { name: self.activated(sum, activation), ..*first }
    }

    fn gate(&mut self, image: &Image, gate: &Image) -> Image {
        let gated = self.op("Mul", &[&gate.name, &image.name]);
        Image { name: self.rounded(gated, false), ..*image }
    }

    fn max_pool(&mut self, image: &Image) -> Image {
        let pooled = self.op("MaxPool kernel_shape=3,3 strides=2,2 pads=1,1,1,1", &[&image.name]);
        Image { name: self.rounded(pooled, true), side: image.side.div_ceil(2), ..*image }
    }

    fn mean(&mut self, image: &Image) -> Image {
        let means = self.op("GlobalAveragePool", &[&image.name]);
        Image { name: self.rounded(means, false), side: 1, ..*image }
    }

    fn classify(mut self, features: &Image, classes: usize) -> Vec<u8> {
        let flat = self.op("Flatten", &[&features.name]);
        let flat = self.rounded(flat, false);
        let [weight, bias] = self.layer_weights(&[classes, features.channels]);
        let scores = self.op("Gemm transB=1", &[&flat, &weight, &bias]);
        let scores = self.rounded(scores, false);
        let odds = self.op("Softmax", &[&scores]);
        self.output(&odds);
        self.finish()
    }
}
