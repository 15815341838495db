//! The line of steps that one pass takes.

use opplace_solver::problem::{CORE, NEXT_TO_CORE};

use super::{LanguageModel, Layer, Role, Runtime};

#[derive(Clone)]
pub struct Step {
    pub name: String,
    pub role: Role,
    /// To llama.cpp, the head with its norm is one more layer after the model's own.
    pub layer: Option<usize>,
    /// Steps of one layer that have the same number share a device, and so do those outside all layers.
    pub part: u8,
    pub weights: f64,
    /// The earlier steps whose results it reads, by their places in the line.
    pub reads: Vec<usize>,
    /// The elements of its result, for each token.
    pub width: f64,
}

/// A layer's steps, each with the end of its name and its part.
const LAYER_STEPS: [(Role, &str, u8); 10] = [
    (Role::Norm, "attn_norm", CORE),
    (Role::Projection, "attn_qkv", NEXT_TO_CORE),
    (Role::Mixing, "attention", CORE),
    (Role::Output, "attn_output", NEXT_TO_CORE),
    (Role::Router, "ffn_norm", CORE),
    (Role::Gate, "ffn_gate", 3),
    (Role::Up, "ffn_up", 4),
    (Role::Down, "ffn_down", 5),
    (Role::Shared, "ffn_shared", 2),
    (Role::Sum, "out", CORE),
];

impl LanguageModel {
    pub fn steps(&self) -> Vec<Step> {
        let end = |name: &str, role, part, weights| Step {
            name: name.to_owned(),
            role,
            layer: None,
            part,
            weights,
            reads: Vec::new(),
            width: if role == Role::Head { self.vocabulary } else { self.width },
        };
        let mut steps = vec![end(&self.embedding.name, Role::Embedding, 0, self.embedding.bytes)];
        for (number, layer) in self.layers.iter().enumerate() {
            match self.runtime {
                Runtime::LlamaCpp => self.add_layer(number, layer, &mut steps),
                Runtime::Accelerate => self.add_block(number, layer, &mut steps),
            }
        }
        let (layer, norm_part, head_part) = match self.runtime {
            Runtime::LlamaCpp => (Some(self.layers.len()), CORE, NEXT_TO_CORE),
            Runtime::Accelerate => (None, 1, if self.is_tied { 0 } else { 2 }),
        };
        let norm_name = self.others.last().map_or("norm", |module| &module.name);
        let others = self.others.iter().map(|module| module.bytes).sum::<f64>();
        for step in [
            end(norm_name, Role::FinalNorm, norm_part, others),
            end(&self.head.name, Role::Head, head_part, self.head.bytes),
        ] {
            steps.push(Step { layer, reads: vec![steps.len() - 1], ..step });
        }
        steps
    }

    fn add_layer(&self, number: usize, layer: &Layer, steps: &mut Vec<Step>) {
        let first = steps.len();
        for (role, name, part) in LAYER_STEPS {
            if part != CORE && layer.weights_of(role).next().is_none() {
                continue;
            }
            let those = |roles: &[Role]| (first..steps.len()).filter(|&at| roles.contains(&steps[at].role)).collect();
            let mut reads: Vec<usize> = match role {
                Role::Gate | Role::Up | Role::Shared => those(&[Role::Router]),
                Role::Down => those(&[Role::Gate, Role::Up]),
                Role::Sum => those(&[Role::Router, Role::Down, Role::Shared]),
                _ => Vec::new(),
            };
            if reads.is_empty() {
                reads.push(steps.len() - 1);
            }
            let width = match (role, layer.attention) {
                (Role::Mixing, Some(attention)) => attention.heads * attention.value,
                _ if part == CORE || role == Role::Shared => self.width,
                _ => self.outputs(layer, role),
            };
            let name = if role == Role::Mixing && layer.attention.is_none() { "mixing" } else { name };
            let weights = layer.weights_of(role).map(|weight| weight.bytes).sum();
            steps.push(Step {
                name: format!("{}.{name}", layer.name),
                role,
                layer: Some(number),
                part,
                weights,
                reads,
                width,
            });
        }
    }

    /// accelerate keeps a block's weights together, and its cache where it runs.
    fn add_block(&self, number: usize, layer: &Layer, steps: &mut Vec<Step>) {
        let all = layer.weights.iter().map(|weight| weight.bytes).sum();
        for (role, end, part, weights) in
            [(Role::Norm, ".input", CORE, 0.0), (Role::Projection, "", 1, all), (Role::Mixing, ".cache", CORE, 0.0)]
        {
            let name = format!("{}{end}", layer.name);
            steps.push(Step {
                name,
                role,
                layer: Some(number),
                part,
                weights,
                reads: vec![steps.len() - 1],
                width: self.width,
            });
        }
    }

    /// The elements that the matrices of one role give for each token.
    pub(super) fn outputs(&self, layer: &Layer, role: Role) -> f64 {
        let matrices = layer.weights_of(role).filter(|weight| weight.inputs > 0.0);
        matrices.map(|weight| weight.outputs * weight.experts.map_or(1.0, |_| self.experts_used)).sum()
    }
}
