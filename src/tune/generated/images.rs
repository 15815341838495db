//! Convolutional nets.

use super::onnx::{Numbers, OnnxNet};

/// One step of a quantized activation.
pub const STEP: f64 = 0.04;

/// A square image with a batch of one.
#[derive(Clone)]
pub struct Image {
    pub name: String,
    pub channels: usize,
    pub side: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Activation {
    None,
    Relu,
    Relu6,
    Swish,
    HardSwish,
    Sigmoid,
}

/// A convolution that keeps an image's side, but for its stride.
#[derive(Clone, Copy)]
pub struct Conv {
    pub channels: usize,
    pub filter: usize,
    pub stride: usize,
    pub groups: usize,
    pub activation: Activation,
}

impl Conv {
    pub fn new(channels: usize, filter: usize, activation: Activation) -> Self {
        Self { channels, filter, stride: 1, groups: 1, activation }
    }

    pub fn strided(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    pub fn depthwise(self) -> Self {
        Self { groups: self.channels, ..self }
    }
}

/// The layers that both formats have.
pub trait ImageNet {
    fn input(&mut self, side: usize) -> Image;
    fn conv(&mut self, image: &Image, conv: Conv) -> Image;
    fn add(&mut self, first: &Image, second: &Image, activation: Activation) -> Image;
    /// `gate` has one number for each channel.
    fn gate(&mut self, image: &Image, gate: &Image) -> Image;
    /// Over three by three, with a stride of two.
    fn max_pool(&mut self, image: &Image) -> Image;
    /// Of each channel.
    fn mean(&mut self, image: &Image) -> Image;
    /// Adds a dense layer and a softmax, and gives the file.
    fn classify(self, features: &Image, classes: usize) -> Vec<u8>;
}

/// Plain and bottleneck blocks, from large images with few channels to the reverse.
pub fn residual(mut net: impl ImageNet) -> Vec<u8> {
    let input = net.input(192);
    let stem = net.conv(&input, Conv::new(48, 7, Activation::Relu).strided(2));
    let mut image = net.max_pool(&stem);
    for (channels, stride) in [(64, 1), (112, 2), (224, 2), (448, 2)] {
        let first = net.conv(&image, Conv::new(channels, 3, Activation::Relu).strided(stride));
        let second = net.conv(&first, Conv::new(channels, 3, Activation::None));
        let shortcut = net.conv(&image, Conv::new(channels, 1, Activation::None).strided(stride));
        image = net.add(&second, &shortcut, Activation::Relu);

        let first = net.conv(&image, Conv::new(channels, 3, Activation::Relu));
        let second = net.conv(&first, Conv::new(channels, 3, Activation::None));
        image = net.add(&second, &image, Activation::Relu);

        let wide = net.conv(&image, Conv::new(4 * channels, 1, Activation::Relu));
        let narrow = net.conv(&wide, Conv::new(channels, 1, Activation::None));
        image = net.add(&narrow, &image, Activation::Relu);
    }
    let features = net.mean(&image);
    net.classify(&features, 1200)
}

/// Inverted residual blocks with depthwise convolutions, some of them with a gate for each channel.
pub fn mobile(mut net: impl ImageNet) -> Vec<u8> {
    use Activation::{HardSwish, Relu, Relu6, Swish};
    let input = net.input(256);
    let mut image = net.conv(&input, Conv::new(24, 3, Relu6).strided(2));
    // The channels within and after each block, its filter, its stride and its activation.
    let blocks = [
        (48, 16, 3, 1, Relu),
        (80, 32, 3, 2, Relu6),
        (128, 32, 3, 1, Relu6),
        (128, 48, 5, 2, Swish),
        (224, 48, 3, 1, Relu6),
        (224, 48, 5, 1, HardSwish),
        (288, 88, 3, 2, Relu6),
        (448, 88, 3, 1, Relu6),
        (528, 88, 5, 1, Swish),
        (528, 176, 3, 2, Relu6),
        (1056, 176, 3, 1, Relu6),
        (880, 176, 5, 1, Swish),
    ];
    for (within, channels, filter, stride, activation) in blocks {
        let wide = net.conv(&image, Conv::new(within, 1, activation));
        let mut filtered = net.conv(&wide, Conv::new(within, filter, activation).strided(stride).depthwise());
        if activation == Swish {
            let means = net.mean(&filtered);
            let squeezed = net.conv(&means, Conv::new(within / 16, 1, activation));
            let gate = net.conv(&squeezed, Conv::new(within, 1, Activation::Sigmoid));
            filtered = net.gate(&filtered, &gate);
        }
        let narrow = net.conv(&filtered, Conv::new(channels, 1, Activation::None));
        let is_alike = stride == 1 && channels == image.channels;
        image = if is_alike { net.add(&narrow, &image, Activation::None) } else { narrow };
    }
    let wide = net.conv(&image, Conv::new(1024, 1, Relu6));
    let features = net.mean(&wide);
    net.classify(&features, 800)
}

/// Branches that are joined or shuffled, with channels that fill no whole block, and ways back up to larger images.
pub fn branching() -> Vec<u8> {
    use Activation::Relu;
    let mut net = OnnxNet::new(Numbers::Floats);
    let input = net.input(208);
    let stem = net.conv(&input, Conv::new(40, 3, Relu).strided(2));
    let mut image = net.max_pool(&stem);
    for (channels, odd) in [(48, 54), (112, 110), (208, 222)] {
        let squeezed = net.conv(&image, Conv::new(channels / 2 / 8 * 8, 1, Relu));
        let branches = [1, 3].map(|filter| net.conv(&squeezed, Conv::new(channels, filter, Relu)));
        let joined = net.concat(&branches);
        let statistics = [0.1; 4].map(|most| net.noise(most, &[joined.channels]));
        let variance = net.op("Abs", &[&statistics[3]]);
        let normalized = net.op(
            "BatchNormalization epsilon=1.0",
            &[&joined.name, &statistics[0], &statistics[1], &statistics[2], &variance],
        );
        let joined = Image { name: net.op("Relu", &[&normalized]), ..joined };
        let grouped = net.conv(&joined, Conv { groups: 4, ..Conv::new(joined.channels, 3, Relu) });
        let smoothed = Image { name: net.op("AveragePool kernel_shape=3,3 pads=1,1,1,1", &[&grouped.name]), ..grouped };

        let kept = net.conv(&smoothed, Conv::new(odd, 1, Relu));
        let filtered = net.conv(&kept, Conv::new(odd, 3, Activation::None).depthwise());
        let mixed = net.conv(&filtered, Conv::new(odd, 1, Relu));
        let both = net.concat(&[kept, mixed]);
        let side = both.side as i64;
        let pairs = net.reshape(&both.name, &[1, 2, odd as i64, side, side]);
        let swapped = net.op("Transpose perm=0,2,1,3,4", &[&pairs]);
        let shuffled = Image { name: net.reshape(&swapped, &[1, 2 * odd as i64, side, side]), ..both };
        image = net.max_pool(&shuffled);
    }
    for mode in ["nearest", "linear"] {
        let narrow = net.conv(&image, Conv::new(image.channels / 32 * 16, 3, Relu));
        let sizes = net.ints(&[1, narrow.channels, 2 * narrow.side, 2 * narrow.side].map(|size| size as i64));
        let name = net.op(&format!("Resize mode={mode}"), &[&narrow.name, "-", "-", &sizes]);
        image = Image { name, side: 2 * narrow.side, ..narrow };
    }
    let filter = net.noise(0.05, &[image.channels, 32, 2, 2]);
    let name = net.op("ConvTranspose strides=2,2", &[&image.name, &filter]);
    let features = net.mean(&Image { name, channels: 32, side: 2 * image.side });
    net.classify(&features, 100)
}
