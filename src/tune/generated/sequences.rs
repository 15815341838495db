//! Transformers and a vocoder, and the ops that none of the generated nets has by itself.

use super::onnx::{Numbers, OnnxNet};

const HEAD: usize = 64;

/// A tensor of one sequence: so many tokens, each so wide.
#[derive(Clone)]
struct Tokens {
    name: String,
    count: usize,
    width: usize,
}

fn dense(net: &mut OnnxNet, input: &Tokens, width: usize, has_bias: bool) -> Tokens {
    let mut name = net.product(&input.name, input.width, width);
    if has_bias {
        let bias = net.noise(0.1, &[width]);
        name = net.op("Add", &[&bias, &name]);
    }
    Tokens { name, width, ..*input }
}

fn sum(net: &mut OnnxNet, first: &Tokens, second: &Tokens) -> Tokens {
    Tokens { name: net.op("Add", &[&first.name, &second.name]), ..*first }
}

/// Before opset 17, an exporter had to spell it out.
fn layer_norm(net: &mut OnnxNet, input: &Tokens, is_spelled_out: bool) -> Tokens {
    let scale = net.noise(1.5, &[input.width]);
    let bias = net.noise(0.1, &[input.width]);
    if !is_spelled_out {
        return Tokens { name: net.op("LayerNormalization", &[&input.name, &scale, &bias]), ..*input };
    }
    let mean = net.op("ReduceMean axes=-1,", &[&input.name]);
    let centred = net.op("Sub", &[&input.name, &mean]);
    let deviation = root_mean_square(net, &centred);
    let normal = net.op("Div", &[&centred, &deviation]);
    let scaled = net.op("Mul", &[&normal, &scale]);
    Tokens { name: net.op("Add", &[&scaled, &bias]), ..*input }
}

fn root_mean_square(net: &mut OnnxNet, input: &str) -> String {
    let squares = net.with_scalar("Pow", input, 2.0);
    let mean = net.op("ReduceMean axes=-1,", &[&squares]);
    let positive = net.with_scalar("Add", &mean, 1e-5);
    net.op("Sqrt", &[&positive])
}

fn rms_norm(net: &mut OnnxNet, input: &Tokens) -> Tokens {
    let size = root_mean_square(net, &input.name);
    let one = net.scalar(1.0);
    let inverse = net.op("Div", &[&one, &size]);
    let normal = net.op("Mul", &[&input.name, &inverse]);
    let scale = net.noise(1.5, &[input.width]);
    Tokens { name: net.op("Mul", &[&scale, &normal]), ..*input }
}

fn gelu(net: &mut OnnxNet, input: &Tokens) -> Tokens {
    let scaled = net.with_scalar("Div", &input.name, std::f64::consts::SQRT_2);
    let error = net.op("Erf", &[&scaled]);
    let gate = net.with_scalar("Add", &error, 1.0);
    let gated = net.op("Mul", &[&input.name, &gate]);
    Tokens { name: net.with_scalar("Mul", &gated, 0.5), ..*input }
}

/// A projection with its heads apart, and its axes in this order.
fn heads(net: &mut OnnxNet, input: &Tokens, has_bias: bool, order: &str) -> String {
    let projected = dense(net, input, input.width, has_bias);
    let apart = net.reshape(&projected.name, &[1, input.count as i64, -1, HEAD as i64]);
    net.op(&format!("Transpose perm={order}"), &[&apart])
}

/// `keys` have their last two axes swapped. The result is like `input`.
fn attend(net: &mut OnnxNet, input: &Tokens, [queries, keys, values, mask]: [&str; 4]) -> Tokens {
    let scores = net.op("MatMul", &[queries, keys]);
    let scaled = net.with_scalar("Div", &scores, (HEAD as f64).sqrt());
    let masked = net.op("Add", &[&scaled, mask]);
    let odds = net.op("Softmax axis=-1", &[&masked]);
    let mixed = net.op("MatMul", &[&odds, values]);
    let by_token = net.op("Transpose perm=0,2,1,3", &[&mixed]);
    Tokens { name: net.reshape(&by_token, &[1, input.count as i64, input.width as i64]), ..*input }
}

/// A layer each of three encoders of different sizes.
pub fn encoder(numbers: Numbers) -> Vec<u8> {
    let mut net = OnnxNet::new(numbers);
    for (count, width, is_spelled_out) in [(48, 896, false), (112, 448, true), (288, 320, false)] {
        let ids = net.indices_in(&[1, count]);
        let mask = net.floats_in(&[1, 1, 1, count]);
        let table = net.noise(1.0, &[1000, width]);
        let embedded = Tokens { name: net.op("Gather", &[&table, &ids]), count, width };
        let positions = Tokens { name: net.noise(1.0, &[1, count, width]), count, width };
        let placed = sum(&mut net, &embedded, &positions);
        let input = layer_norm(&mut net, &placed, is_spelled_out);

        let [queries, keys, values] =
            ["0,2,1,3", "0,2,3,1", "0,2,1,3"].map(|order| heads(&mut net, &input, true, order));
        let mixed = attend(&mut net, &input, [&queries, &keys, &values, &mask]);
        let projected = dense(&mut net, &mixed, width, true);
        let attended = sum(&mut net, &projected, &input);
        let middle = layer_norm(&mut net, &attended, is_spelled_out);

        let wide = dense(&mut net, &middle, 4 * width, true);
        let gated = gelu(&mut net, &wide);
        let narrow = dense(&mut net, &gated, width, true);
        let last = sum(&mut net, &narrow, &middle);
        let output = layer_norm(&mut net, &last, is_spelled_out);
        net.output(&output.name);
    }
    net.finish()
}

/// One step of a decoder with a cache. Its weights are more than a processor's caches hold.
pub fn decoder() -> Vec<u8> {
    let mut net = OnnxNet::new(Numbers::Floats);
    let mut state = Tokens { name: net.floats_in(&[1, 1, 512]), count: 1, width: 512 };
    for (width, past) in [(512, 40), (640, 300), (768, 100), (1024, 20), (896, 160)] {
        state = dense(&mut net, &state, width, false);
        let input = rms_norm(&mut net, &state);
        let [queries, keys, values] = [(); 3].map(|()| heads(&mut net, &input, false, "0,2,1,3"));
        let queries = rotated(&mut net, &queries);
        let keys = rotated(&mut net, &keys);
        let [keys, values] = [keys, values].map(|new| {
            let old = net.floats_in(&[1, width / HEAD, past, HEAD]);
            let all = net.op("Concat axis=2", &[&old, &new]);
            net.output(&all);
            all
        });
        let keys = net.op("Transpose perm=0,1,3,2", &[&keys]);
        let mask = net.floats_in(&[1, 1, 1, past + 1]);
        let mixed = attend(&mut net, &input, [&queries, &keys, &values, &mask]);
        let projected = dense(&mut net, &mixed, width, false);
        state = sum(&mut net, &state, &projected);

        let input = rms_norm(&mut net, &state);
        let [gate, wide] = [(); 2].map(|()| dense(&mut net, &input, 3 * width, false));
        let odds = net.op("Sigmoid", &[&gate.name]);
        let swish = net.op("Mul", &[&gate.name, &odds]);
        let gated = Tokens { name: net.op("Mul", &[&swish, &wide.name]), ..wide };
        let narrow = dense(&mut net, &gated, width, false);
        state = sum(&mut net, &state, &narrow);
    }
    let scores = dense(&mut net, &state, 8000, false);
    net.output(&scores.name);
    net.finish()
}

/// A rotary position embedding.
fn rotated(net: &mut OnnxNet, input: &str) -> String {
    let [first, second] = [0, HEAD as i64 / 2].map(|start| {
        let [starts, ends, axes] = [start, start + HEAD as i64 / 2, -1].map(|value| net.ints(&[value]));
        net.op("Slice", &[input, &starts, &ends, &axes])
    });
    let negated = net.op("Neg", &[&second]);
    let swapped = net.op("Concat axis=-1", &[&negated, &first]);
    let [straight, across] = [input, &swapped].map(|part| {
        let factors = net.noise(1.0, &[HEAD]);
        net.op("Mul", &[part, &factors])
    });
    net.op("Add", &[&straight, &across])
}

fn conv_in_time(net: &mut OnnxNet, input: &str, [from, to]: [usize; 2], filter: usize, dilation: usize) -> String {
    let weight = net.noise((2.0 / (from * filter) as f64).sqrt(), &[to, from, filter]);
    let bias = net.noise(0.1, &[to]);
    let pad = dilation * (filter / 2);
    net.op(&format!("Conv group=1 dilations={dilation}, pads={pad},{pad}"), &[input, &weight, &bias])
}

/// Gated and dilated convolutions in one dimension, from frames up to samples.
pub fn voice() -> Vec<u8> {
    let mut net = OnnxNet::new(Numbers::Floats);
    let mut channels = 160;
    let mut signal = net.floats_in(&[1, channels, 120]);
    for filter in [1, 3, 5] {
        let [content, gate] = ["Tanh", "Sigmoid"].map(|kind| {
            let sums = conv_in_time(&mut net, &signal, [channels; 2], filter, 1);
            net.op(kind, &[&sums])
        });
        let gated = net.op("Mul", &[&content, &gate]);
        signal = net.op("Add", &[&signal, &gated]);
    }
    for stride in [6, 6, 4] {
        let active = net.op("LeakyRelu alpha=0.1", &[&signal]);
        let weight = net.noise(0.1, &[channels, channels / 2, 2 * stride]);
        signal = net.op(&format!("ConvTranspose strides={stride}, pads={0},{0}", stride / 2), &[&active, &weight]);
        channels /= 2;
        for (filter, dilation) in [(3, 1), (5, 3), (7, 5)] {
            let active = net.op("LeakyRelu alpha=0.1", &[&signal]);
            let filtered = conv_in_time(&mut net, &active, [channels; 2], filter, dilation);
            signal = net.op("Add", &[&filtered, &signal]);
        }
    }
    net.output(&signal);
    net.finish()
}

/// Each op is followed by one that no runtime fuses with it.
pub fn single_ops() -> Vec<u8> {
    const UNARY: [&str; 11] =
        ["Relu", "Sigmoid", "Tanh", "Erf", "Exp", "Sin", "Abs", "Softplus", "HardSigmoid", "Softmax", "LogSoftmax"];
    const BINARY: [&str; 4] = ["Add", "Sub", "Mul", "Max"];
    const REDUCING: [&str; 2] = ["ReduceMean axes=-1,", "ReduceMax axes=-1,"];
    let mut net = OnnxNet::new(Numbers::Floats);
    for [rows, columns] in [[64, 320], [384, 512]] {
        let [first, second] = [(); 2].map(|()| net.floats_in(&[1, rows, columns]));
        let mut results = Vec::new();
        results.extend(UNARY.iter().chain(&REDUCING).map(|kind| net.op(kind, &[&first])));
        results.extend(BINARY.map(|kind| net.op(kind, &[&first, &second])));
        results.push(net.with_scalar("Div", &second, 3.0));
        results.push(net.with_scalar("Pow", &second, 2.0));
        let pads = net.ints(&[0, 1, 1, 0, 1, 1]);
        results.push(net.op("Pad", &[&second, &pads]));
        results.push(net.op("Transpose perm=0,2,1", &[&second]));
        let is_less = net.op("Less", &[&first, &second]);
        results.push(net.op("Where", &[&is_less, &first, &second]));
        for result in results {
            let peak = net.op("ReduceMin axes=1,2", &[&result]);
            net.output(&peak);
        }
    }
    let steps = 40;
    let width = 256;
    let sequence = net.floats_in(&[steps, 1, width]);
    let [weight, recurrent] = [(); 2].map(|()| net.noise(0.05, &[1, 4 * width, width]));
    let states = net.op(&format!("LSTM hidden_size={width}"), &[&sequence, &weight, &recurrent]);
    net.output(&states);
    net.finish()
}
