//! Families of graphs of any size, for benchmarks and tests. Their costs keep the choice between devices close.

use fastrand::Rng;

/// A shape of graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Each op reads the one before.
    Chain,
    /// Blocks of two or three layers with a skip around each.
    Residual,
    /// Attention and feed-forward blocks, with one mask that every block reads.
    Transformer,
    /// A router, eight experts side by side, and a sum of them all.
    Experts,
    /// Cells fed by the two cells before.
    Nas,
    /// A forward chain, then a backward chain that reads every forward result.
    Training,
    /// Each op reads one to three of the 60 before it.
    Tangle,
}

impl Family {
    /// Every family, with the name by which a user asks for it.
    pub const NAMED: [(&str, Self); 7] = [
        ("chain", Self::Chain),
        ("residual", Self::Residual),
        ("transformer", Self::Transformer),
        ("moe", Self::Experts),
        ("nas", Self::Nas),
        ("training", Self::Training),
        ("tangle", Self::Tangle),
    ];

    /// Its name in [`Self::NAMED`].
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

/// The kinds of device that generated ops have costs for.
pub const DEVICES: [&str; 3] = ["CPU", "GPU", "TPU"];

/// An input, or an op with one result.
pub struct Node {
    /// What it does, such as `conv`. This is only a label.
    pub kind: &'static str,
    /// The earlier nodes that it reads, by their places.
    pub inputs: Vec<usize>,
    /// The size of its result, in elements of four bytes.
    pub elements: u64,
    /// The bytes of the weights that it reads.
    pub weights: u64,
    /// Its time on each of [`DEVICES`] that supports it.
    pub costs: [Option<f64>; 3],
}

/// A generated graph.
pub struct GeneratedGraph {
    /// The inputs, and then the ops.
    pub nodes: Vec<Node>,
    /// How many of the nodes are inputs.
    pub input_count: usize,
}

impl GeneratedGraph {
    /// A graph of exactly `ops` ops. The last block is cut short where it does not fit.
    pub fn generate(family: Family, ops: usize, seed: u64) -> Self {
        let mut builder = Builder { rng: Rng::with_seed(seed), nodes: Vec::new() };
        let input_count = if family == Family::Transformer { 2 } else { 1 };
        for _ in 0..input_count {
            builder.light("input", &[]);
        }
        let mut before = 0;
        let mut last = 0;
        while builder.nodes.len() < input_count + ops {
            let next = match family {
                Family::Chain => builder.any(&[last]),
                Family::Residual => builder.residual_block(last),
                Family::Transformer => builder.transformer_block(last, 1),
                Family::Experts => builder.experts(last),
                Family::Nas => builder.cell(before, last),
                Family::Training => builder.training_step(ops.div_ceil(2)),
                Family::Tangle => builder.tangled_op(),
            };
            before = last;
            last = next;
        }
        builder.nodes.truncate(input_count + ops);
        Self { nodes: builder.nodes, input_count }
    }

    /// The ops that nothing reads.
    pub fn outputs(&self) -> impl Iterator<Item = usize> {
        let mut is_read = vec![false; self.nodes.len()];
        for &input in self.nodes.iter().flat_map(|node| &node.inputs) {
            is_read[input] = true;
        }
        (self.input_count..self.nodes.len()).filter(move |&node| !is_read[node])
    }
}

struct Builder {
    rng: Rng,
    nodes: Vec<Node>,
}

impl Builder {
    fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.rng.f64()
    }

    fn log_uniform(&mut self, low: f64, high: f64) -> f64 {
        self.uniform(low.ln(), high.ln()).exp()
    }

    /// By the method of Box and Muller.
    fn log_normal(&mut self, median: f64, sigma: f64) -> f64 {
        let radius = (-2.0 * (1.0 - self.rng.f64()).ln()).sqrt();
        median * (sigma * radius * self.uniform(0.0, std::f64::consts::TAU).cos()).exp()
    }

    /// A heavy op is a convolution or a product of matrices: it has weights, and suits the TPU. A light one may well be
    /// slower there. Each accelerator lacks some ops, so that a large graph cannot stay on one.
    fn op(&mut self, kind: &'static str, inputs: &[usize], is_heavy: bool) -> usize {
        let cpu = self.log_normal(if is_heavy { 400.0 } else { 33.0 }, 0.9);
        let mut gpu = None;
        if self.rng.f64() < 0.93 {
            gpu = Some(8.0 + cpu * self.uniform(0.15, 0.8));
        }
        let mut tpu = None;
        if self.rng.f64() < if is_heavy { 0.95 } else { 0.75 } {
            tpu = Some(2.0 + cpu * self.uniform(0.03, if is_heavy { 0.3 } else { 1.2 }));
        }
        let rounded = |cost: f64| (cost * 100.0).round() / 100.0;
        let costs = [Some(rounded(cpu)), gpu.map(rounded), tpu.map(rounded)];
        let weights = if is_heavy { self.log_uniform(20e3, 4e6) as u64 } else { 0 };
        let elements = self.log_uniform(2e3, 800e3) as u64 / 4;
        self.nodes.push(Node { kind, inputs: inputs.to_vec(), elements, weights, costs });
        self.nodes.len() - 1
    }

    fn heavy(&mut self, kind: &'static str, inputs: &[usize]) -> usize {
        self.op(kind, inputs, true)
    }

    fn light(&mut self, kind: &'static str, inputs: &[usize]) -> usize {
        self.op(kind, inputs, false)
    }

    fn any(&mut self, inputs: &[usize]) -> usize {
        if self.rng.bool() { self.heavy("conv", inputs) } else { self.light("elementwise", inputs) }
    }

    fn residual_block(&mut self, input: usize) -> usize {
        let mut path = self.heavy("conv", &[input]);
        for _ in 0..self.rng.usize(1..=2) {
            path = self.light("relu", &[path]);
            path = self.heavy("conv", &[path]);
        }
        let skip = if self.rng.f64() < 0.25 { self.heavy("conv", &[input]) } else { input };
        self.light("add", &[path, skip])
    }

    fn transformer_block(&mut self, input: usize, mask: usize) -> usize {
        let normalized = self.light("norm", &[input]);
        let query = self.heavy("matmul", &[normalized]);
        let key = self.heavy("matmul", &[normalized]);
        let value = self.heavy("matmul", &[normalized]);
        let scores = self.heavy("matmul", &[query, key]);
        let masked = self.light("add", &[scores, mask]);
        let attention = self.light("softmax", &[masked]);
        let context = self.heavy("matmul", &[attention, value]);
        let projected = self.heavy("matmul", &[context]);
        let attended = self.light("add", &[projected, input]);
        let normalized = self.light("norm", &[attended]);
        let fed = self.feed_forward(&[normalized]);
        self.light("add", &[fed, attended])
    }

    fn feed_forward(&mut self, inputs: &[usize]) -> usize {
        let wide = self.heavy("matmul", inputs);
        let activated = self.light("gelu", &[wide]);
        self.heavy("matmul", &[activated])
    }

    fn experts(&mut self, input: usize) -> usize {
        let normalized = self.light("norm", &[input]);
        let router = self.light("route", &[normalized]);
        let mut parts: Vec<usize> = (0..8).map(|_| self.feed_forward(&[normalized, router])).collect();
        parts.push(router);
        let combined = self.light("combine", &parts);
        self.light("add", &[combined, input])
    }

    fn cell(&mut self, before: usize, last: usize) -> usize {
        let mut states = vec![before, last];
        for _ in 0..5 {
            let left = self.branch(&states);
            let right = self.branch(&states);
            states.push(self.light("add", &[left, right]));
        }
        self.light("concat", &states[2..])
    }

    fn branch(&mut self, states: &[usize]) -> usize {
        let input = states[self.rng.usize(..states.len())];
        self.heavy("conv", &[input])
    }

    /// It must make the first ops of the graph, since it takes layer `n` to be node `n`.
    fn training_step(&mut self, layers: usize) -> usize {
        for layer in 1..=layers {
            let mut inputs = vec![layer - 1];
            if layer > 4 && self.rng.f64() < 0.3 {
                inputs.push(layer - self.rng.usize(2..=4));
            }
            self.any(&inputs);
        }
        let mut gradient = self.light("loss", &[layers]);
        for forward in (1..layers).rev() {
            gradient = self.any(&[gradient, forward]);
        }
        gradient
    }

    fn tangled_op(&mut self) -> usize {
        let window = self.nodes.len().saturating_sub(60)..self.nodes.len();
        let mut inputs: Vec<usize> = (0..self.rng.usize(1..=3)).map(|_| self.rng.usize(window.clone())).collect();
        inputs.sort_unstable();
        inputs.dedup();
        self.any(&inputs)
    }
}
