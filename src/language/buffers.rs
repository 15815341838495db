//! The working memory of each step.
//!
//! llama.cpp finds the size of a compute buffer by laying out its graph, and what it needs depends on where the holes
//! fall. These sums are a little above what its dry runs give, and `.ci/test_language_memory.py` holds them to that.

use opplace_solver::problem::Buffer;

use super::{LENDING_BATCH, LanguageModel, Layer, Mode, Role, Runtime, Serving, Setup, Step};

/// Small tensors and alignment.
const SLACK: f64 = (2 << 20) as f64;
/// How many tensors of the model's width a pass keeps or leaves holes for.
const RESIDUALS: f64 = 5.0;
/// A pipeline has so many copies of each mask, and so many more tensors of the model's width on a card with layers.
const PIPELINE_COPIES: f64 = 4.0;
const PIPELINE_RESIDUALS: f64 = 12.0;
/// The more of those on the card with the head, and on the host.
const PIPELINE_RESIDUALS_AT_ENDS: f64 = 6.0;

/// The bytes of the largest tensors of a pass, over all layers, so that a device's buffer has few sizes to choose from.
pub struct Sizes<'a> {
    model: &'a LanguageModel,
    setup: Setup,
    is_lent: bool,
    residual: f64,
    masks: f64,
    mixing: f64,
    feed_forward: f64,
    shared: f64,
    /// The results of the experts, before they are summed.
    from_experts: f64,
    logits: f64,
    lent_cache: f64,
}

impl<'a> Sizes<'a> {
    /// `borrows` is whether the first card is lent the host's weights.
    pub fn new(model: &'a LanguageModel, serving: Serving, setup: Setup, borrows: bool) -> Self {
        // accelerate takes a prompt in one pass, and any prompt that fits the context has to fit the card.
        let is_llama = model.runtime == Runtime::LlamaCpp;
        let tokens = if is_llama { setup.micro_batch.min(serving.context) } else { serving.context };
        let each = tokens as f64 * model.element_bytes;
        let most = |size: &dyn Fn(&Layer) -> f64| model.layers.iter().map(size).fold(0.0, f64::max);
        let cells = |has_window: bool| {
            most(&|layer| {
                let attention = layer.attention.filter(|attention| attention.window.is_some() == has_window);
                attention.map_or(0.0, |attention| serving.cells(model, attention, setup))
            })
        };
        let cache = most(&|layer| serving.cache_bytes(model, layer, setup));
        // CUDA unpacks a quantized cache for a prompt, and transformers copies a cache to add to it.
        let copy_of_cache = match serving.cache_type {
            _ if !is_llama => cache,
            Some(element) if borrows && element.name != "f16" => cache * 2.0 / element.bytes_per_element(),
            _ => 0.0,
        };
        Self {
            model,
            setup,
            is_lent: if is_llama { borrows && tokens >= LENDING_BATCH } else { setup.mode == Mode::Plain },
            residual: model.width * each,
            masks: if is_llama { 2.0 * tokens as f64 * (cells(false) + cells(true)) } else { 0.0 },
            mixing: most(&|layer| each * mixing_width(model, layer) + 3.0 * 4.0 * layer.state) + copy_of_cache,
            feed_forward: each * most(&|layer| feed_forward_width(model, layer)),
            shared: each * most(&|layer| model.outputs(layer, Role::Shared)),
            from_experts: each
                * most(&|layer| if layer.has_experts() { model.width * model.experts_used } else { 0.0 }),
            logits: 4.0 * model.vocabulary * if is_llama { tokens as f64 } else { 1.0 },
            // Keys and values are copied apart, even where they are one tensor, and leave a hole of half their size.
            lent_cache: 1.5
                * most(&|layer| serving.cache_bytes(model, layer, setup) * if is_latent(layer) { 2.0 } else { 1.0 }),
        }
    }

    pub fn buffer(&self, step: &Step) -> Buffer {
        let mut size = SLACK + RESIDUALS * self.residual + self.masks;
        if self.setup.mode.is_pipelined() {
            let is_end = matches!(step.role, Role::Embedding | Role::FinalNorm | Role::Head);
            size += (PIPELINE_COPIES - 1.0) * self.masks;
            size += self.residual * if is_end { PIPELINE_RESIDUALS_AT_ENDS } else { PIPELINE_RESIDUALS };
        }
        // Where a layer is parted between devices, the copies of its tensors leave more of them.
        let holes = 2.0 * self.residual;
        size += match step.role {
            Role::Embedding => 0.0,
            Role::FinalNorm => self.from_experts,
            // The logits can reuse the room of the masks or that of the experts, but not always both.
            Role::Head => self.logits + self.residual.max(self.from_experts - self.masks - 2.0 * self.residual),
            _ if self.model.runtime == Runtime::Accelerate => self.mixing.max(self.feed_forward + self.from_experts),
            Role::Shared => holes + self.shared + 1.5 * self.from_experts,
            Role::Gate | Role::Up | Role::Down => holes + self.feed_forward + 1.25 * self.from_experts,
            _ => holes + self.mixing.max(1.5 * self.from_experts),
        };
        let size = size.ceil();
        let is_only_stored = self.model.runtime == Runtime::Accelerate && self.is_lent;
        Buffer {
            on_card: size,
            on_host: if is_only_stored { 0.0 } else { size },
            lent: self.lent_bytes(step).filter(|_| self.is_lent).map_or(0.0, |lent| size + lent),
        }
    }

    /// What a card has to hold at once of a step that the host has. `None` if the host runs it itself.
    fn lent_bytes(&self, step: &Step) -> Option<f64> {
        let layers = self.model.layers.iter();
        let largest = |roles: &[Role]| {
            let weights = layers.clone().flat_map(|layer| &layer.weights);
            weights.filter(|weight| roles.contains(&weight.role)).map(|weight| weight.bytes).fold(0.0, f64::max)
        };
        Some(match (self.model.runtime, step.role) {
            (_, Role::Head) | (Runtime::Accelerate, Role::Embedding) => step.weights,
            (Runtime::Accelerate, _) => {
                layers.map(|layer| layer.weights.iter().map(|weight| weight.bytes).sum()).fold(0.0, f64::max)
            }
            (_, Role::Embedding) => return None,
            (_, Role::FinalNorm) => 0.0,
            (_, Role::Gate | Role::Up | Role::Down | Role::Shared) => {
                let weights = largest(&[Role::Gate, Role::Up, Role::Down, Role::Shared]);
                weights + (weights / 2.0).min(self.feed_forward)
            }
            (_, Role::Projection | Role::Output) => largest(&[Role::Projection, Role::Output]),
            (_, Role::Norm | Role::Mixing | Role::Router | Role::Sum) => {
                self.lent_cache + largest(&[Role::Projection, Role::Mixing, Role::Output])
            }
        })
    }
}

fn is_latent(layer: &Layer) -> bool {
    layer.attention.is_some_and(|each| each.cached == each.key)
}

/// The elements for each token that attention or recurrence holds at once.
fn mixing_width(model: &LanguageModel, layer: &Layer) -> f64 {
    let attention = layer.attention.map_or(0.0, |each| each.heads * (each.key + each.value) + each.cached);
    let own = model.outputs(layer, Role::Mixing);
    // What latent attention makes on its way is mostly gone again by then.
    let kept = if layer.state > 0.0 { 3.0 * own } else { own / 3.0 };
    attention + model.outputs(layer, Role::Projection) + kept
}

/// The gate, the up projection and their product, and the scores of the experts.
fn feed_forward_width(model: &LanguageModel, layer: &Layer) -> f64 {
    let inner =
        layer.weights_of(Role::Down).map(|weight| weight.inputs * weight.experts.map_or(1.0, |_| model.experts_used));
    let own = model.outputs(layer, Role::Gate) + model.outputs(layer, Role::Up) + inner.sum::<f64>();
    own + 3.0 * model.outputs(layer, Role::Router)
}
