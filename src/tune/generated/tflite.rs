//! Writes a generated model as a `.tflite`, by way of MLIR text.

use opplace_graph::mlir;
use opplace_graph::source::SourceFile;

use super::images::{Activation, Conv, Image, ImageNet, STEP};
use crate::formats::tflite;

/// One step of a quantized weight.
const WEIGHT_STEP: f64 = 0.001;
/// LiteRT fixes the steps of what a sigmoid or a softmax gives.
const ODDS: &str = "!quant.uniform<i8:f32, 3.90625e-03:-128>";

#[derive(Clone)]
struct Value {
    name: String,
    ty: String,
}

pub struct TfliteNet {
    is_quantized: bool,
    /// The input is first.
    values: Vec<Value>,
    lines: Vec<String>,
}

fn tensor(shape: &[usize], element: &str) -> String {
    let sizes: String = shape.iter().map(|size| format!("{size}x")).collect();
    format!("tensor<{sizes}{element}>")
}

fn fused(activation: Activation) -> String {
    let name = match activation {
        Activation::Relu => "RELU",
        Activation::Relu6 => "RELU6",
        _ => "NONE",
    };
    format!("fused_activation_function = \"{name}\"")
}

impl TfliteNet {
    pub fn new(is_quantized: bool) -> Self {
        Self { is_quantized, values: Vec::new(), lines: Vec::new() }
    }

    fn element(&self) -> String {
        if self.is_quantized { format!("!quant.uniform<i8:f32, {STEP}>") } else { "f32".into() }
    }

    fn odds(&self) -> &'static str {
        if self.is_quantized { ODDS } else { "f32" }
    }

    /// Gives the name of its result.
    fn op(&mut self, kind: &str, inputs: &[&str], attributes: &str, ty: String) -> String {
        let name = format!("%{}", self.values.len());
        let type_of =
            |input: &&str| self.values.iter().find(|value| value.name == *input).map(|value| value.ty.as_str());
        let types: Vec<&str> = inputs.iter().filter_map(type_of).collect();
        self.lines.push(format!(
            "{name} = \"tfl.{kind}\"({}) {{{attributes}}} : ({}) -> {ty}",
            inputs.join(", "),
            types.join(", ")
        ));
        self.values.push(Value { name: name.clone(), ty });
        name
    }

    fn image_op(&mut self, kind: &str, inputs: &[&str], attributes: &str, channels: usize, side: usize) -> Image {
        let element = if kind == "logistic" { self.odds().into() } else { self.element() };
        Image { name: self.op(kind, inputs, attributes, tensor(&[1, side, side, channels], &element)), channels, side }
    }

    fn ints(&mut self, values: &[usize]) -> String {
        let ty = tensor(&[values.len()], "i32");
        self.op("pseudo_const", &[], &format!("value = dense<{values:?}> : {ty}"), ty)
    }

    /// A weight whose sums have so many terms, and its bias. Quantized ones have a step for each output along `axis`.
    fn layer_weights(&mut self, shape: &[usize], axis: usize, summed: usize) -> [String; 2] {
        let outputs = shape[axis];
        if !self.is_quantized {
            return [(shape, 1.0 / summed as f64), (&[outputs][..], 0.1)].map(|(shape, value)| {
                let ty = tensor(shape, "f32");
                self.op("pseudo_const", &[], &format!("value = dense<{value:.6}> : {ty}"), ty)
            });
        }
        let parts = [(shape, "i8", axis, WEIGHT_STEP), (&[outputs][..], "i32", 0, STEP * WEIGHT_STEP)];
        parts.map(|(shape, storage, axis, step)| {
            let steps = vec![format!("{step:.6}"); outputs].join(",");
            let ty = tensor(shape, &format!("!quant.uniform<{storage}:f32:{axis}, {{{steps}}}>"));
            self.op("pseudo_qconst", &[], &format!("qtype = {ty}, value = dense<1> : {}", tensor(shape, storage)), ty)
        })
    }

    /// Adds the activations that are ops of their own.
    fn activated(&mut self, image: Image, activation: Activation) -> Image {
        let Image { channels, side, .. } = image;
        match activation {
            Activation::HardSwish => self.image_op("hard_swish", &[&image.name], "", channels, side),
            Activation::Sigmoid => self.image_op("logistic", &[&image.name], "", channels, side),
            Activation::Swish => {
                let gate = self.activated(image.clone(), Activation::Sigmoid);
                self.gate(&image, &gate)
            }
            Activation::None | Activation::Relu | Activation::Relu6 => image,
        }
    }
}

impl ImageNet for TfliteNet {
    fn input(&mut self, side: usize) -> Image {
        self.values.push(Value { name: "%0".into(), ty: tensor(&[1, side, side, 3], &self.element()) });
        Image { name: "%0".into(), channels: 3, side }
    }

    fn conv(&mut self, image: &Image, Conv { channels, filter, stride, groups, activation }: Conv) -> Image {
        let mut attributes = format!(
            "dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, padding = \"SAME\", stride_h = {stride} : i32, \
             stride_w = {stride} : i32, {}",
            fused(activation)
        );
        let (kind, [weight, bias]) = if groups > 1 {
            attributes += ", depth_multiplier = 1 : i32";
            ("depthwise_conv_2d", self.layer_weights(&[1, filter, filter, channels], 3, filter * filter))
        } else {
            let shape = [channels, filter, filter, image.channels];
            ("conv_2d", self.layer_weights(&shape, 0, filter * filter * image.channels))
        };
        let sums =
            self.image_op(kind, &[&image.name, &weight, &bias], &attributes, channels, image.side.div_ceil(stride));
        self.activated(sums, activation)
    }

    fn add(&mut self, first: &Image, second: &Image, activation: Activation) -> Image {
        self.image_op("add", &[&first.name, &second.name], &fused(activation), first.channels, first.side)
    }

    fn gate(&mut self, image: &Image, gate: &Image) -> Image {
        self.image_op("mul", &[&image.name, &gate.name], &fused(Activation::None), image.channels, image.side)
    }

    fn max_pool(&mut self, image: &Image) -> Image {
        let attributes = format!(
            "filter_height = 3 : i32, filter_width = 3 : i32, padding = \"SAME\", stride_h = 2 : i32, stride_w = 2 : i32, {}",
            fused(Activation::None)
        );
        self.image_op("max_pool_2d", &[&image.name], &attributes, image.channels, image.side.div_ceil(2))
    }

    fn mean(&mut self, image: &Image) -> Image {
        let axes = self.ints(&[1, 2]);
        self.image_op("mean", &[&image.name, &axes], "keep_dims = true", image.channels, 1)
    }

    fn classify(mut self, features: &Image, classes: usize) -> Vec<u8> {
        let shape = self.ints(&[1, features.channels]);
        let flat = self.op("reshape", &[&features.name, &shape], "", tensor(&[1, features.channels], &self.element()));
        let [weight, bias] = self.layer_weights(&[classes, features.channels], 0, features.channels);
        let attributes = format!("keep_num_dims = false, weights_format = \"DEFAULT\", {}", fused(Activation::None));
        let scores =
            self.op("fully_connected", &[&flat, &weight, &bias], &attributes, tensor(&[1, classes], &self.element()));
        let ty = tensor(&[1, classes], self.odds());
        let odds = self.op("softmax", &[&scores], "beta = 1.0 : f32", ty.clone());
        let text = format!(
            "func.func @main(%0: {}) -> {ty} {{\n{}\nreturn {odds} : {ty}\n}}",
            self.values[0].ty,
            self.lines.join("\n")
        );
        let program = mlir::parse(&SourceFile::new("a generated model", text)).expect("the text is sound");
        tflite::write(&program, None).expect("LiteRT has all its ops").0
    }
}
