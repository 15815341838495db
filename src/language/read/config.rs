//! The `config.json` of a Hugging Face model: its caches, and the shapes of its tensors where only their names are at
//! hand.

use opplace_graph::source::{Diagnostic, Fallible};

use crate::formats::document::Node;
use crate::language::Attention;

/// Each is the keys that models use for one thing.
pub const WIDTH: &[&str] = &["hidden_size", "n_embd", "d_model"];
pub const LAYERS: &[&str] = &["num_hidden_layers", "n_layer", "n_layers"];
pub const CONTEXT: &[&str] = &["max_position_embeddings", "n_positions"];
pub const EXPERTS_USED: &[&str] = &["num_experts_per_tok", "experts_per_token"];
const EXPERTS: &[&str] = &["num_local_experts", "num_experts", "n_routed_experts"];
const HEADS: &[&str] = &["num_attention_heads", "n_head", "n_heads"];
const CACHED_HEADS: &[&str] = &["num_key_value_heads", "num_kv_heads"];

/// A model with one of these has more in its cache than keys and values, or less.
const UNSIZED_KEYS: [&str; 6] = [
    "index_topk",
    "num_kv_shared_layers",
    "is_encoder_decoder",
    "hybrid_override_pattern",
    "mamba_d_state",
    "state_size",
];

#[derive(Clone, Copy)]
pub struct Config<'a> {
    root: Node<'a>,
    /// The part that is about the language model, where there are others too.
    text: Node<'a>,
}

impl<'a> Config<'a> {
    pub fn new(root: Node<'a>) -> Fallible<Self> {
        if !root.is_mapping() {
            return Err(root.expected("a model's configuration"));
        }
        let config = Self { root, text: root.get("text_config").filter(|text| text.is_mapping()).unwrap_or(root) };
        let is_set =
            |key: &&str| config.get(key).is_some_and(|node| !matches!(node.text().as_deref(), Ok("0" | "false")));
        match UNSIZED_KEYS.into_iter().find(is_set) {
            Some(key) => Err(config.refusal(&format!("it has `{key}`"))),
            None => Ok(config),
        }
    }

    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.text.get(key).or(self.root.get(key)).filter(|node| !node.is_null())
    }

    pub fn refusal(self, cause: &str) -> Diagnostic {
        let name = self.root.get("model_type").and_then(|node| node.text().ok()).unwrap_or("unnamed".into());
        self.root.span().file.error(format!("opplace cannot size the cache of this `{name:.60}` model: {cause}"))
    }

    pub fn number(self, keys: &[&str]) -> Fallible<Option<f64>> {
        let node = keys.iter().find_map(|key| self.get(key));
        Ok(node
            .map(|node| node.whole_number(0..=u32::MAX as usize))
            .transpose()?
            .filter(|&number| number > 0)
            .map(|number| number as f64))
    }

    pub fn required(self, keys: &[&str]) -> Fallible<f64> {
        self.number(keys)?.ok_or_else(|| self.refusal(&format!("it has no `{}`", keys[0])))
    }

    fn is_on(self, key: &str) -> Fallible<Option<bool>> {
        self.get(key).map(Node::boolean).transpose()
    }

    pub fn ties_embedding(self) -> Fallible<bool> {
        Ok(self.is_on("tie_word_embeddings")?.unwrap_or(false))
    }

    /// The bytes of one element of the model's floats, if it says.
    pub fn element_bytes(self) -> Fallible<Option<f64>> {
        let Some(node) = self.get("dtype").or(self.get("torch_dtype")) else { return Ok(None) };
        Ok(Some(if node.text()?.ends_with("32") { 4.0 } else { 2.0 }))
    }

    fn head_length(self) -> Fallible<f64> {
        Ok(self.number(&["head_dim"])?.unwrap_or((self.required(WIDTH)? / self.required(HEADS)?).floor()))
    }

    fn cached_heads(self) -> Fallible<f64> {
        if self.is_on("multi_query")? == Some(true) && self.is_on("new_decoder_architecture")? != Some(true) {
            return Ok(1.0);
        }
        Ok(self.number(CACHED_HEADS)?.unwrap_or(self.required(HEADS)?))
    }

    /// A layer's attention, and the elements of its recurrent state.
    pub fn cache_of(self, layer: usize, is_linear: bool) -> Fallible<(Option<Attention>, f64)> {
        if is_linear {
            let size = |key: &str| self.required(&[key]);
            let keys = size("linear_num_key_heads")? * size("linear_key_head_dim")?;
            let values = size("linear_num_value_heads")? * size("linear_value_head_dim")?;
            return Ok((
                None,
                (2.0 * keys + values) * size("linear_conv_kernel_dim")? + values * size("linear_key_head_dim")?,
            ));
        }
        let kind =
            self.get("layer_types").and_then(|kinds| kinds.one_or_more().nth(layer)).map(Node::text).transpose()?;
        let window = match kind.as_deref() {
            None | Some("full_attention" | "attention") => None,
            Some("sliding_attention") => self.number(&["sliding_window"])?,
            Some("chunked_attention") => self.number(&["attention_chunk_size"])?,
            Some(other) => return Err(self.refusal(&format!("layer {layer} is of the type `{other:.60}`"))),
        };
        let heads = self.required(HEADS)?;
        let (key, value, cached_heads) = match self.number(&["kv_lora_rank"])? {
            // transformers may keep latent attention's keys and values as they come out for each head.
            Some(_) => {
                let key = self.required(&["qk_nope_head_dim"])? + self.required(&["qk_rope_head_dim"])?;
                (key, self.required(&["v_head_dim"])?, heads)
            }
            None => (self.head_length()?, self.head_length()?, self.cached_heads()?),
        };
        let window = window.map(|window| window as u64);
        Ok((Some(Attention { heads, key, value, cached: cached_heads * (key + value), window }), 0.0))
    }

    /// The shape that a tensor has in models that are built like Llama, by its name. `None` for one that is not known.
    pub fn shape_of(self, name: &str) -> Fallible<Option<Vec<f64>>> {
        let width = self.required(WIDTH)?;
        let mut words = name.rsplit('.');
        let (Some(kind @ ("weight" | "bias")), Some(module)) = (words.next(), words.next()) else { return Ok(None) };
        let queries = self.required(HEADS)? * self.head_length()?;
        let keys = self.cached_heads()? * self.head_length()?;
        let inner = || -> Fallible<f64> {
            let of_expert = || self.required(&["moe_intermediate_size", "intermediate_size"]);
            if name.contains(".shared_experts.") {
                Ok(of_expert()? * self.number(&["n_shared_experts"])?.unwrap_or(1.0))
            } else if name.contains(".shared_expert.") {
                self.required(&["shared_expert_intermediate_size"])
            } else if name.contains(".experts.") {
                of_expert()
            } else {
                self.required(&["intermediate_size"])
            }
        };
        let shape = match module {
            "embed_tokens" | "lm_head" => vec![self.required(&["vocab_size"])?, width],
            "q_proj" => vec![queries, width],
            "k_proj" | "v_proj" => vec![keys, width],
            "qkv_proj" => vec![queries + 2.0 * keys, width],
            "o_proj" => vec![width, queries],
            "gate_proj" | "up_proj" | "w1" | "w3" => vec![inner()?, width],
            "gate_up_proj" => vec![2.0 * inner()?, width],
            "down_proj" | "w2" => vec![width, inner()?],
            "gate" | "router" => vec![self.required(EXPERTS)?, width],
            "shared_expert_gate" => vec![1.0, width],
            "q_norm" | "k_norm" => vec![self.head_length()?],
            _ if module.ends_with("norm") => vec![width],
            _ => return Ok(None),
        };
        Ok(Some(if kind == "bias" { vec![shape[0]] } else { shape }))
    }
}
