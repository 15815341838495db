//! What each layer of a GGUF model keeps between tokens, as llama.cpp 1.0.0 sizes that.
//!
//! Nearly all of it follows from the tensors and the keys. Only which layers have a window goes by the architecture's
//! name.

use opplace_graph::source::{Diagnostic, Fallible};

use crate::formats::gguf::{Gguf, Tensor, Value};
use crate::language::Attention;

/// Which layers have a window, unless the file says so: the last of each so many has none, or else the first.
#[derive(Clone, Copy)]
struct Windows {
    period: u64,
    starts_without: bool,
    /// The size where the file states none.
    default: Option<u64>,
    /// Whether it has that size whatever the file states, unless that is zero.
    is_fixed: bool,
}

const fn each(period: u64) -> Windows {
    Windows { period, starts_without: false, default: None, is_fixed: false }
}

const WINDOWS: [(&str, Windows); 15] = [
    ("afmoe", each(4)),
    ("cohere2", each(4)),
    ("cohere2moe", Windows { starts_without: true, ..each(4) }),
    ("exaone-moe", Windows { default: Some(128), ..each(4) }),
    ("gemma2", Windows { default: Some(4096), ..each(2) }),
    ("gemma3", each(6)),
    ("gpt-oss", each(2)),
    ("laguna", Windows { starts_without: true, ..each(4) }),
    ("lfm2", each(0)),
    ("llama4", Windows { default: Some(8192), is_fixed: true, ..each(4) }),
    ("mellum", each(4)),
    ("olmo2", each(4)),
    ("plamo3", each(8)),
    ("exaone4", each(4)),
    ("smallthinker", Windows { starts_without: true, ..each(4) }),
];

/// llama.cpp gives these a whole cache, whatever window their files state.
const WITHOUT_WINDOWS: &str = "llama qwen2 qwen2moe qwen3 qwen3moe phi3 phimoe mistral3 starcoder2 smollm3 granite \
    granitemoe internlm2 glm4 glm4moe";

/// These have no cache, or one that nothing in their files tells of.
const UNSIZED: &str = "clip dream llada llada-moe rnd1 t5 t5encoder gemma3n gemma4-assistant minimax-01 zaya1 inkling2 \
    inkling2_loop moshi hrm_text eagle3 dflash zonos3 metis16 lfm3 deepseek4 deepseek41 mistral-large4 qwen4exp";

/// The starts of keys, each with what it tells of.
const UNSIZED_KEYS: [(&str, &str); 7] = [
    ("attention.indexer.", "an index beside its cache"),
    ("attention.shared_kv_layers", "layers that share a cache"),
    ("embedding_length_per_layer_input", "an embedding for each layer"),
    ("hyper_connection.", "several residual streams"),
    ("num_loops", "layers that run several times"),
    ("loop.", "layers that run several times"),
    ("attention.kv_lora_rank_swa", "latent attention in a window"),
];

/// How the names of a layer's tensors start, in the builds that are known.
const KNOWN_STARTS: &str = "attn_ ffn_ ssm_ post_ pre_ shortconv. time_mix_ channel_mix_ exp_probs layer_ rope_";

/// The keys of a file's architecture.
pub struct Keys<'a> {
    file: &'a Gguf,
    architecture: &'a str,
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|each| each == name)
}

impl<'a> Keys<'a> {
    /// It refuses a model whose keys tell of a cache that it cannot size.
    pub fn of(file: &'a Gguf) -> Fallible<Self> {
        let architecture = file.text("general.architecture")?;
        let architecture = architecture.ok_or_else(|| file.error("the key `general.architecture` is missing"))?;
        let keys = Self { file, architecture };
        if is_among(UNSIZED, architecture) {
            return Err(keys.refusal("it is of a build that opplace does not know"));
        } else if keys.number("attention.causal")? == Some(0) {
            return Err(keys.refusal("it does not generate token by token"));
        }
        for (start, what) in UNSIZED_KEYS {
            let start = keys.full(start);
            if file.keys().any(|key| key.starts_with(&start) && file.get(key) != Some(&Value::Number(0.0))) {
                return Err(keys.refusal(&format!("it has {what}")));
            }
        }
        Ok(keys)
    }

    fn refusal(&self, cause: &str) -> Diagnostic {
        let message = format!("opplace cannot size the cache of this `{:.60}` model: {cause}", self.architecture);
        self.file.error(message).help("`llama-server --fit on` sizes any model that llama.cpp runs")
    }

    fn full(&self, key: &str) -> String {
        format!("{}.{key}", self.architecture)
    }

    pub fn number(&self, key: &str) -> Fallible<Option<u64>> {
        self.file.whole_number(&self.full(key))
    }

    fn for_layer(&self, key: &str, layer: usize) -> Fallible<Option<u64>> {
        self.file.whole_number_for(&self.full(key), layer)
    }

    fn missing(&self, key: &str) -> Diagnostic {
        self.refusal(&format!("its key `{:.120}` is missing or zero", self.full(key)))
    }

    pub fn required(&self, key: &str) -> Fallible<u64> {
        self.number(key)?.filter(|&number| number > 0).ok_or_else(|| self.missing(key))
    }

    fn size(&self, key: &str) -> Fallible<f64> {
        self.required(key).map(|number| number as f64)
    }

    /// The largest that a key is for any layer, which must be above zero.
    pub fn most(&self, key: &str, layers: usize) -> Fallible<u64> {
        let each: Vec<Option<u64>> = (0..layers).map(|layer| self.for_layer(key, layer)).collect::<Fallible<_>>()?;
        each.into_iter().flatten().max().filter(|&most| most > 0).ok_or_else(|| self.missing(key))
    }

    /// A layer's attention, and the elements of its recurrent state. Each tensor comes with its name after the layer's
    /// number.
    pub fn cache_of(&self, layer: usize, tensors: &[(&str, &Tensor)]) -> Fallible<(Option<Attention>, f64)> {
        let has = |start: &str| tensors.iter().any(|(rest, _)| rest.starts_with(start));
        let is_known = |rest: &str| KNOWN_STARTS.split(' ').any(|start| rest.starts_with(start));
        let is_familiar = is_among(WITHOUT_WINDOWS, self.architecture) || self.windows().is_some();
        if let Some((_, tensor)) = tensors.iter().find(|(rest, _)| !is_familiar && !is_known(rest)) {
            return Err(self.refusal(&format!("the tensor `{:.80}` is of no known kind", tensor.name)));
        }
        let state = self.state(layer, &has)?;
        let attention =
            if has("attn_output.") && !has("ssm_conv1d_q.") { self.attention(layer, tensors)? } else { None };
        let is_idle = attention.is_none() && state == 0.0;
        if tensors.is_empty() {
            return Err(self.file.error(format!("layer {layer} has no tensors")));
        } else if is_idle && (has("ssm_") || has("attn_q") || has("attn_k") || !has("ffn_")) {
            return Err(self.refusal(&format!("layer {layer} has neither attention nor recurrence of a known kind")));
        }
        Ok((attention, state))
    }

    fn state(&self, layer: usize, has: &dyn Fn(&str) -> bool) -> Fallible<f64> {
        Ok(if has("ssm_conv1d_q.") {
            // Kimi's delta attention.
            let head = self.size("kda.head_dim")?;
            let inner = head * self.for_layer("attention.head_count", layer)?.unwrap_or(0) as f64;
            3.0 * (self.size("ssm.conv_kernel")? - 1.0) * inner + head * inner
        } else if has("ssm_conv1d.") {
            // Mamba's layers, and the gated delta rule.
            let (inner, state) = (self.size("ssm.inner_size")?, self.size("ssm.state_size")?);
            let groups = self.number("ssm.group_count")?.unwrap_or(0) as f64;
            (self.size("ssm.conv_kernel")? - 1.0) * (inner + 2.0 * groups * state) + state * inner
        } else if has("shortconv.") {
            self.size("embedding_length")? * (self.size("shortconv.l_cache")? - 1.0)
        } else if has("time_mix_") {
            let shifts = self.number("token_shift_count")?.unwrap_or(2) as f64;
            self.size("embedding_length")? * (shifts + self.size("wkv.head_size")?)
        } else {
            0.0
        })
    }

    fn attention(&self, layer: usize, tensors: &[(&str, &Tensor)]) -> Fallible<Option<Attention>> {
        let heads = self.for_layer("attention.head_count", layer)?.filter(|&heads| heads > 0);
        let heads = heads.ok_or_else(|| self.missing("attention.head_count"))?;
        let cached_heads = self.for_layer("attention.head_count_kv", layer)?.unwrap_or(heads) as f64;
        if cached_heads == 0.0 {
            return Ok(None);
        }
        let window = self.window(layer)?;
        let length = |key: &str| -> Fallible<f64> {
            let in_window = if window.is_some() { self.number(&format!("{key}_swa"))? } else { None };
            match in_window.or(self.number(key)?) {
                Some(length) => Ok(length as f64),
                None => Ok((self.required("embedding_length")? / heads) as f64),
            }
        };
        let (key, value) = (length("attention.key_length")?, length("attention.value_length")?);
        let size = |name: &str, axis: usize| {
            tensors.iter().find(|(rest, _)| *rest == name).and_then(|(_, tensor)| tensor.shape.get(axis).copied())
        };
        for (what, name, length) in [("key", "attn_k.weight", key), ("value", "attn_v.weight", value)] {
            if length == 0.0 {
                return Err(self.missing(&format!("attention.{what}_length")));
            } else if let Some(rows) = size(name, 1).filter(|&rows| rows as f64 != cached_heads * length) {
                let heads = format!("{cached_heads} heads of {length}");
                return Err(
                    self.refusal(&format!("layer {layer} makes {what}s of {rows} elements, but has {heads} for them"))
                );
            }
        }
        if let Some(inputs) = size("attn_output.weight", 0).filter(|inputs| !inputs.is_multiple_of(heads)) {
            return Err(self.refusal(&format!("layer {layer} has {heads} heads, which cannot make {inputs} elements")));
        }
        // Latent attention keeps one vector, which serves as both key and value.
        let is_latent = self.number("attention.key_length_mla")?.is_some_and(|length| length > 0);
        let cached = cached_heads * if is_latent { key } else { key + value };
        Ok(Some(Attention { heads: heads as f64, key, value, cached, window }))
    }

    fn windows(&self) -> Option<Windows> {
        WINDOWS.into_iter().find(|(name, _)| *name == self.architecture).map(|(_, windows)| windows)
    }

    fn window(&self, layer: usize) -> Fallible<Option<u64>> {
        const PATTERN: &str = "attention.sliding_window_pattern";
        let usual = self.windows();
        // Only the largest model of this build has windows.
        let is_small_exaone = self.architecture == "exaone4" && self.required("block_count")? < 64;
        if is_among(WITHOUT_WINDOWS, self.architecture) || is_small_exaone {
            return Ok(None);
        }
        let size = match (self.number("attention.sliding_window")?, usual) {
            (Some(0), _) => None,
            (_, Some(usual)) if usual.is_fixed => usual.default,
            (Some(_), _) if self.architecture == "smallthinker" => Some(4096),
            (stated, _) => stated.or(usual.and_then(|usual| usual.default)),
        };
        if size.is_none() {
            return Ok(None);
        }
        let has_window = match (self.file.get(&self.full(PATTERN)), usual) {
            (Some(Value::Numbers(_)), _) => self.for_layer(PATTERN, layer)? != Some(0),
            (_, None) => return Err(self.refusal("it has a sliding window, and does not say in which layers")),
            (_, Some(usual)) => match self.number(PATTERN)?.unwrap_or(usual.period) {
                0 => true,
                period => layer as u64 % period != if usual.starts_without { 0 } else { period - 1 },
            },
        };
        Ok(size.filter(|_| has_window))
    }
}
