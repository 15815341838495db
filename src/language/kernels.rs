//! What a step takes on a device, as the sum of what the cost model's rules make of its kernels.

use foldhash::HashMap;
use opplace_graph::ir::{Attribute, FloatKind, Op, Scalar, Type};
use opplace_graph::ops::{Operands, Work, class_of};
use opplace_graph::source::Fallible;
use opplace_solver::problem::{DeviceId, InferenceType};

use super::{LENDING_BATCH, LanguageModel, Layer, Mode, Role, Runtime, Serving, Setup, Step, Weight};
use crate::cost::{CostModel, Facts, price_of_facts};

/// Kernels without weights: two rotations and two stores for attention; and a softmax, a sort and two scalings for
/// experts.
const BESIDE_ATTENTION: usize = 4;
const BESIDE_EXPERTS: usize = 4;
/// For each element of a recurrent state and each token: its decay, its update and its reading.
const RECURRENCE_FLOPS: f64 = 6.0;

/// Microseconds over one request.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub prompt: f64,
    pub generate: f64,
}

/// Passes that are alike.
#[derive(Clone, Copy)]
struct Passes {
    count: f64,
    tokens: f64,
    /// The positions in the context that all passes of this phase cover, from and to.
    positions: (f64, f64),
}

impl Passes {
    /// The tokens that one of its tokens attends to, on average.
    fn depth(self, window: Option<u64>) -> f64 {
        let (from, to) = self.positions;
        let window = window.map_or(to, |window| window as f64);
        let up_to = |end: f64| end.min(window).powi(2) / 2.0 + window * (end - window).max(0.0);
        (up_to(to) - up_to(from)) / (to - from)
    }
}

#[derive(Clone, Copy)]
struct Kernel {
    kind: &'static str,
    tokens: f64,
    flops: f64,
    /// What it reads of weights or of the cache, which has to cross a link if it is lent.
    held: f64,
    /// Elements for each token.
    inputs: f64,
    outputs: f64,
}

pub struct Timer<'a> {
    model: &'a LanguageModel,
    serving: Serving,
    setup: Setup,
    cost_model: &'a CostModel,
    /// Layers repeat, and so do their kernels.
    known: HashMap<(&'static str, [u64; 5], DeviceId), Option<f64>>,
}

impl<'a> Timer<'a> {
    pub fn new(model: &'a LanguageModel, serving: Serving, setup: Setup, cost_model: &'a CostModel) -> Self {
        Self { model, serving, setup, cost_model, known: HashMap::default() }
    }

    /// `None` if the step cannot be on the device.
    pub fn times(&mut self, step: &Step, device: DeviceId) -> Fallible<Option<Times>> {
        let Serving { prompt, generate, .. } = self.serving;
        let size = self.setup.micro_batch;
        let of_prompt = |count: u64, tokens: u64| Passes {
            count: count as f64,
            tokens: tokens as f64,
            positions: (0.0, prompt as f64),
        };
        let for_prompt = if self.serves_only_the_last_token(step) {
            [of_prompt(prompt.min(1), 1), of_prompt(0, 0)]
        } else {
            [of_prompt(prompt / size, size), of_prompt((prompt % size).min(1), prompt % size)]
        };
        let for_answer =
            Passes { count: generate as f64, tokens: 1.0, positions: (prompt as f64, (prompt + generate) as f64) };
        let mut times = [0.0; 3];
        for (time, passes) in times.iter_mut().zip([for_prompt[0], for_prompt[1], for_answer]) {
            if passes.count > 0.0 {
                let Some(each) = self.pass_time(step, device, passes)? else { return Ok(None) };
                *time = passes.count * each;
            }
        }
        Ok(Some(Times { prompt: times[0] + times[1], generate: times[2] }))
    }

    /// Only the prompt's last token gets logits. llama.cpp drops the others before the last layer's feed-forward
    /// weights.
    fn serves_only_the_last_token(&self, step: &Step) -> bool {
        let is_after_attention =
            matches!(step.role, Role::Router | Role::Gate | Role::Up | Role::Down | Role::Shared | Role::Sum);
        matches!(step.role, Role::FinalNorm | Role::Head)
            || is_after_attention && step.layer == Some(self.model.layers.len() - 1)
    }

    /// The card that runs a step of the host's in such a pass, if any does.
    fn borrower(&self, step: &Step, passes: Passes) -> Option<DeviceId> {
        let card = self.cost_model.machine.cards().next()?;
        let is_lent = match self.model.runtime {
            Runtime::Accelerate => self.setup.mode == Mode::Plain,
            Runtime::LlamaCpp => {
                self.cost_model.instances[card].borrows_weights
                    && passes.tokens >= LENDING_BATCH as f64
                    && step.role != Role::Embedding
            }
        };
        is_lent.then_some(card)
    }

    fn pass_time(&mut self, step: &Step, device: DeviceId, passes: Passes) -> Fallible<Option<f64>> {
        let machine = &self.cost_model.machine;
        let borrower = self.borrower(step, passes).filter(|_| device == machine.host);
        let kernels = self.kernels(step, passes);
        let mut time = 0.0;
        for &kernel in &kernels {
            let Some(own) = self.kernel_time(kernel, borrower.unwrap_or(device))? else { return Ok(None) };
            time += own;
        }
        if let Some(link) = borrower.and_then(|card| machine.link(machine.host, card)) {
            time += match self.model.runtime {
                // It copies a module whole, however little of it a pass reads.
                Runtime::Accelerate => link.time(step.weights),
                Runtime::LlamaCpp => {
                    kernels.iter().filter(|each| each.held > 0.0).map(|each| link.time(each.held)).sum()
                }
            };
        }
        Ok(Some(time))
    }

    fn kernels(&self, step: &Step, passes: Passes) -> Vec<Kernel> {
        let model = self.model;
        let tokens = passes.tokens;
        let plain = |width: f64| Kernel {
            kind: "llm.elementwise",
            tokens,
            flops: tokens * width,
            held: 0.0,
            inputs: width,
            outputs: width,
        };
        let layer = match step.role {
            Role::Embedding => {
                let held = tokens * step.weights / model.vocabulary;
                return vec![Kernel { kind: "llm.embedding", held, inputs: 1.0, ..plain(model.width) }];
            }
            Role::FinalNorm => return vec![plain(model.width)],
            Role::Head => {
                let flops = 2.0 * tokens * model.width * model.vocabulary;
                return vec![Kernel {
                    kind: "llm.head",
                    flops,
                    held: step.weights,
                    outputs: model.vocabulary,
                    ..plain(model.width)
                }];
            }
            _ => &model.layers[step.layer.expect("the other steps are in layers")],
        };
        let is_its = |weight: &&Weight| match model.runtime {
            Runtime::LlamaCpp => weight.role == step.role,
            Runtime::Accelerate => step.role == Role::Projection,
        };
        let mut kernels: Vec<Kernel> =
            layer.weights.iter().filter(is_its).map(|weight| self.product(weight, tokens)).collect();
        match step.role {
            Role::Mixing => self.add_mixing(layer, passes, plain(model.width), &mut kernels),
            Role::Router if layer.has_experts() => kernels.extend([plain(model.experts_used); BESIDE_EXPERTS]),
            Role::Down => kernels.push(plain(model.outputs(layer, Role::Up))),
            Role::Router | Role::Sum => kernels.push(plain(model.width)),
            _ => {}
        }
        kernels
    }

    /// The kernel that applies one tensor of weights.
    fn product(&self, weight: &Weight, tokens: f64) -> Kernel {
        let used = weight.experts.map_or(1.0, |_| self.model.experts_used);
        // Tokens are taken to pick their experts at random.
        let touched = weight.experts.map_or(1.0, |experts| 1.0 - (1.0 - (used / experts).min(1.0)).powf(tokens));
        let (held, outputs) = (touched * weight.bytes, used * weight.outputs);
        if weight.inputs == 0.0 {
            return Kernel { kind: "llm.elementwise", tokens, flops: tokens * outputs, held, inputs: outputs, outputs };
        }
        let kind = if weight.experts.is_some() { "llm.experts" } else { "llm.matmul" };
        Kernel { kind, tokens, flops: 2.0 * tokens * weight.inputs * outputs, held, inputs: weight.inputs, outputs }
    }

    fn add_mixing(&self, layer: &Layer, passes: Passes, plain: Kernel, kernels: &mut Vec<Kernel>) {
        if let Some(attention) = layer.attention {
            let depth = passes.depth(attention.window);
            kernels.push(Kernel {
                kind: "llm.attention",
                flops: 2.0 * passes.tokens * depth * attention.heads * (attention.key + attention.value),
                held: depth * attention.cached * self.serving.cached_element_bytes(self.model),
                ..plain
            });
            kernels.extend([plain; BESIDE_ATTENTION]);
        }
        if layer.state > 0.0 {
            let flops = RECURRENCE_FLOPS * passes.tokens * layer.state;
            // The state is read and written.
            kernels.push(Kernel { kind: "llm.recurrence", flops, held: 2.0 * 4.0 * layer.state, ..plain });
        }
    }

    fn kernel_time(&mut self, kernel: Kernel, device: DeviceId) -> Fallible<Option<f64>> {
        let Kernel { kind, tokens, flops, held, inputs, outputs } = kernel;
        let key = (kind, [tokens, flops, held, inputs, outputs].map(f64::to_bits), device);
        if let Some(&time) = self.known.get(&key) {
            return Ok(time);
        }
        let op = Op::new(kind.into(), []).with_property("tokens", Attribute::Integer(tokens as i64, Scalar::I64));
        let activations = |width: f64| Type::tensor(&[tokens as i64, width as i64], Scalar::Float(FloatKind::F16));
        let facts = Facts {
            op: &op,
            class: class_of(kind),
            operands: Operands {
                inputs: [activations(inputs), Type::tensor(&[held as i64], Scalar::I8)].into_iter().collect(),
                outputs: [activations(outputs)].into(),
            },
            is_weight: &[false, true],
            work: Some(Work {
                flops,
                bytes: held + tokens * (inputs + outputs) * self.model.element_bytes,
                is_guess: false,
            }),
            inference_type: InferenceType::Float,
            surroundings: Default::default(),
        };
        let time = price_of_facts(&facts, self.cost_model, device)?;
        self.known.insert(key, time);
        Ok(time)
    }
}
