//! A request with nothing left open, and the setups in which it could be served.

use opplace_graph::source::{Diagnostic, Fallible, choose, setting, setting_to};

use super::{Attention, LanguageModel, Layer, Runtime};
use crate::formats::gguf::ElementType;
use crate::settings::Request;

const DEFAULT_CONTEXT: u64 = 4096;
const DEFAULT_PROMPT: u64 = 2048;
const DEFAULT_GENERATE: u64 = 512;
const MAX_CONTEXT: u64 = 1 << 24;
/// llama.cpp's own.
pub const DEFAULT_MICRO_BATCH: u64 = 512;
/// llama.cpp lends weights only to a pass with at least so many tokens.
pub const LENDING_BATCH: u64 = 32;
/// Those that are tried. The first is small enough to need no room for lent weights.
const MICRO_BATCHES: [u64; 8] = [16, 32, 64, 128, 256, 1024, 2048, 4096];
/// llama.cpp rounds the cells of a cache up to a multiple of this.
const CELL_BLOCK: u64 = 256;
/// Those that llama.cpp's `-ctk` takes, with the default first.
const CACHE_TYPES: [&str; 9] = ["f16", "bf16", "f32", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"];

/// Counts are of tokens.
#[derive(Clone, Copy, Debug)]
pub struct Serving {
    pub context: u64,
    pub prompt: u64,
    pub generate: u64,
    /// `None` leaves the choice open.
    pub micro_batch: Option<u64>,
    /// `None` for the runtime's own.
    pub cache_type: Option<ElementType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setup {
    /// The most tokens in one pass.
    pub micro_batch: u64,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// One device works at a time.
    Plain,
    /// llama.cpp's cards overlap on the micro-batches of a prompt. They do so only if they hold every layer whole.
    /// This has the split between them that is quickest.
    Pipelined,
    /// The same, with the split that llama.cpp picks by itself.
    PipelinedAsUsual,
    /// accelerate computes on the host, as it does only if no card has anything.
    HostAlone,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Pipelined => "pipelined",
            Self::PipelinedAsUsual => "pipelined as usual",
            Self::HostAlone => "host alone",
        }
    }

    pub fn is_pipelined(self) -> bool {
        matches!(self, Self::Pipelined | Self::PipelinedAsUsual)
    }
}

impl Serving {
    /// It adds a note for what a user may not expect.
    pub fn settle(request: &Request, model: &LanguageModel, notes: &mut Vec<String>) -> Fallible<Self> {
        let counts = [
            ("context", request.context, 2),
            ("prompt", request.prompt, 0),
            ("generate", request.generate, 0),
            ("micro_batch", request.micro_batch, 1),
        ];
        for (name, count, least) in counts {
            if let Some(count) = count.filter(|count| !(least..=MAX_CONTEXT).contains(count)) {
                return Err(Diagnostic::new(format!(
                    "`{}` is {count}, but must be from {least} to {MAX_CONTEXT}",
                    setting(name)
                )));
            }
        }
        let wanted = request.prompt.unwrap_or(DEFAULT_PROMPT) + request.generate.unwrap_or(DEFAULT_GENERATE);
        let usual = model.trained_context.filter(|&trained| trained > 1).unwrap_or(MAX_CONTEXT).min(DEFAULT_CONTEXT);
        let is_stated = request.prompt.is_some() || request.generate.is_some();
        let context = request.context.unwrap_or(if is_stated { usual.max(wanted) } else { usual });
        if request.context.is_none() {
            notes
                .push(format!("the context is taken to be {context} tokens; give yours with `{}`", setting("context")));
        } else if let Some(trained) = model.trained_context.filter(|&trained| trained < context) {
            notes.push(format!("the model was trained for a context of only {trained} tokens"));
        }
        // A default gives way to a short context.
        let beside_prompt = request.prompt.map_or(context / 4, |prompt| context.saturating_sub(prompt));
        let generate = request.generate.unwrap_or(DEFAULT_GENERATE.min(beside_prompt));
        let prompt = request.prompt.unwrap_or(DEFAULT_PROMPT.min(context.saturating_sub(generate)));
        if prompt + generate > context {
            let message =
                format!("a prompt of {prompt} tokens and an answer of {generate} do not fit a context of {context}");
            return Err(Diagnostic::new(message).help(format!("pass `{}`", setting_to("context", prompt + generate))));
        } else if prompt + generate == 0 {
            return Err(Diagnostic::new("the request has neither a prompt nor an answer"));
        }
        for (name, is_given) in
            [("micro_batch", request.micro_batch.is_some()), ("cache_type", request.cache_type.is_some())]
        {
            if is_given && model.runtime != Runtime::LlamaCpp {
                return Err(Diagnostic::new(format!(
                    "`{}` is for llama.cpp, which takes a `.gguf` file",
                    setting(name)
                )));
            }
        }
        let cache_type =
            request.cache_type.as_deref().map(|name| choose("type of cache", name, CACHE_TYPES, |name| name));
        let cache_type = cache_type.transpose()?.and_then(ElementType::named);
        Ok(Self { context, prompt, generate, micro_batch: request.micro_batch, cache_type })
    }

    /// The same request, cut down to a shorter context.
    pub fn within(self, context: u64) -> Self {
        let generate = self.generate.min(context / 2);
        Self { context, generate, prompt: self.prompt.min(context - generate), ..self }
    }

    /// Those that are worth trying beside llama.cpp's own. One that is larger pays only where weights are lent.
    pub fn other_micro_batches(self, may_lend: bool) -> impl Iterator<Item = u64> {
        let most =
            if may_lend { self.prompt.next_power_of_two().max(DEFAULT_MICRO_BATCH) } else { DEFAULT_MICRO_BATCH };
        let mut sizes: Vec<u64> = MICRO_BATCHES.into_iter().filter(|&size| size <= most.min(self.context)).collect();
        // Among equals, the nearest to the default wins.
        sizes.sort_by_key(|size| size.ilog2().abs_diff(DEFAULT_MICRO_BATCH.ilog2()));
        sizes.into_iter()
    }

    /// The tokens that a layer's cache has room for.
    pub fn cells(self, model: &LanguageModel, attention: Attention, setup: Setup) -> f64 {
        let cells = match (model.runtime, attention.window) {
            // Even a layer with a window holds all of a prompt for a while.
            (Runtime::Accelerate, _) => self.context,
            (Runtime::LlamaCpp, None) => self.context.next_multiple_of(CELL_BLOCK),
            (Runtime::LlamaCpp, Some(window)) => {
                self.context.min(window + setup.micro_batch).next_multiple_of(CELL_BLOCK)
            }
        };
        cells as f64
    }

    pub fn cached_element_bytes(self, model: &LanguageModel) -> f64 {
        match model.runtime {
            Runtime::LlamaCpp => self.cache_type.map_or(2.0, ElementType::bytes_per_element),
            Runtime::Accelerate => model.element_bytes,
        }
    }

    /// A layer's cache and its recurrent state.
    pub fn cache_bytes(self, model: &LanguageModel, layer: &Layer, setup: Setup) -> f64 {
        let cached = layer.attention.map_or(0.0, |attention| attention.cached * self.cells(model, attention, setup));
        (cached * self.cached_element_bytes(model)).ceil() + 4.0 * layer.state
    }

    /// How many passes the prompt takes.
    pub fn prompt_passes(self, setup: Setup) -> u64 {
        self.prompt.div_ceil(setup.micro_batch)
    }

    pub fn passes(self, setup: Setup) -> u64 {
        self.prompt_passes(setup) + self.generate
    }

    /// What a placed program records, as keys and values.
    pub fn to_rows(self, setup: Setup) -> Vec<[String; 2]> {
        let counts = [
            ("context", self.context),
            ("prompt", self.prompt),
            ("generate", self.generate),
            ("micro_batch", setup.micro_batch),
        ];
        let mut rows: Vec<[String; 2]> = counts.map(|(key, count)| [key.into(), count.to_string()]).into();
        rows.extend(self.cache_type.map(|each| ["cache_type".into(), each.name.into()]));
        rows.push(["mode".into(), setup.mode.name().into()]);
        rows
    }
}

impl Request {
    /// The one that a placed program has recorded. The micro-batch is left open where the runtime has none.
    pub(crate) fn from_rows(rows: &[[String; 2]], runtime: Option<Runtime>) -> Self {
        let text = |wanted: &str| rows.iter().find(|[key, _]| key == wanted).map(|[_, value]| value.clone());
        let count = |key: &str| text(key)?.parse().ok();
        Self {
            context: count("context"),
            prompt: count("prompt"),
            generate: count("generate"),
            micro_batch: count("micro_batch").filter(|_| runtime == Some(Runtime::LlamaCpp)),
            cache_type: text("cache_type"),
        }
    }
}
