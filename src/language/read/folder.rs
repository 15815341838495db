//! A Hugging Face folder: `config.json`, with safetensors files or their index.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use opplace_graph::source::{Fallible, SourceFile, path_error};

use super::config::{self, Config};
use super::{MAX_LAYERS, checked};
use crate::formats::safetensors::{Index, Tensor, read_tensors};
use crate::formats::{Document, Syntax};
use crate::input::{Input, has_extension};
use crate::language::{LanguageModel, Layer, Module, Role, Runtime, Weight};

const CONFIG: &str = "config.json";
const INDEX: &str = "model.safetensors.index.json";
const WEIGHTS: &str = "model.safetensors";
/// The shapes that the configuration implies have to give the index's total to within this share.
const TOTAL_TOLERANCE: f64 = 0.002;
/// The modules that hold a whole model but for its head. A tensor under another name is renamed as it is loaded.
const BASES: [&str; 4] = ["model", "transformer", "gpt_neox", "backbone"];
const HEADS: [&str; 2] = ["lm_head", "embed_out"];
const EMBEDDINGS: [&str; 4] = ["embed_tokens", "wte", "embed_in", "word_embeddings"];

/// Whether a path is a folder, or one of the files that make a folder a model.
pub fn is_folder(path: &Path) -> bool {
    let is_config = path.ends_with(CONFIG) && [INDEX, WEIGHTS].iter().any(|name| path.with_file_name(name).exists());
    path.is_dir() || is_config || path.ends_with(INDEX) || has_extension(path, "safetensors")
}

pub fn read_folder(input: &Input) -> Fallible<LanguageModel> {
    let folder = if input.path().is_dir() { input.path() } else { input.folder() };
    let shown = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    if !folder.join(CONFIG).exists() {
        let error = path_error(shown, format!("this is a folder, but has no `{CONFIG}` as a Hugging Face model does"));
        return Err(error.help("for any other model, name its file"));
    }
    let document = Document::parse(&SourceFile::read(&folder.join(CONFIG))?, Syntax::Json)?;
    let config = Config::new(document.root())?;
    let tensors = tensors(input, folder, config)?;
    let count = config.required(config::LAYERS)?;
    if count > MAX_LAYERS as f64 {
        return Err(path_error(shown, format!("{count} layers are over the limit of {MAX_LAYERS}")));
    }
    let is_loaded_as_named =
        |tensor: &Tensor| BASES.iter().chain(&HEADS).any(|top| tensor.name.split('.').next() == Some(top));
    if let Some(tensor) = tensors.iter().find(|tensor| !is_loaded_as_named(tensor)) {
        let message =
            format!("transformers renames `{:.80}` as it loads it, so the module's path is not known", tensor.name);
        return Err(
            path_error(shown, message).help("load the model once, and save it with `save_original_format=False`")
        );
    }
    let Sorted { blocks, mut modules } = Sorted::of(&tensors, count as usize);
    let mut layers = Vec::new();
    for number in 0..count as usize {
        let (name, tensors) =
            blocks.get(&number).ok_or_else(|| path_error(shown, format!("layer {number} has no tensors")))?;
        layers.push(layer(config, number, name, tensors)?);
    }

    let mut take = |names: &[&str]| {
        let found =
            modules.iter().position(|module| names.contains(&module.name.rsplit('.').next().unwrap_or_default()));
        found.map(|position| modules.remove(position))
    };
    let embedding = take(&EMBEDDINGS).ok_or_else(|| path_error(shown, "no tensor is an embedding of tokens"))?;
    let own_head = take(&HEADS);
    let is_tied = own_head.is_none() || config.ties_embedding()?;
    let head = own_head.unwrap_or_else(|| Module { name: HEADS[0].into(), bytes: 0.0 });
    let width = config.required(config::WIDTH)?;
    let vocabulary = config.required(&["vocab_size"])?;
    let mut notes = vec![
        "transformers spends time in Python too, so it is slower than these speeds, most of all on a quick card".into(),
    ];
    if tensors.iter().any(|tensor| {
        block_of(&tensor.name).is_some_and(|(path, number)| is_of_language(path) && number >= layers.len())
    }) {
        notes.push(format!("the files have more layers than the {count} of `{CONFIG}`, which alone are loaded"));
    }
    if config.get("quantization_config").is_some() {
        notes.push("the weights count as they are stored, so they have to stay quantized once they are loaded".into());
    }
    checked(LanguageModel {
        source: SourceFile::new(shown.display().to_string(), ""),
        runtime: Runtime::Accelerate,
        width,
        element_bytes: config.element_bytes()?.unwrap_or(if embedding.bytes >= 4.0 * width * vocabulary {
            4.0
        } else {
            2.0
        }),
        vocabulary,
        trained_context: config.number(config::CONTEXT)?.map(|context| context as u64),
        experts_used: if layers.iter().any(Layer::has_experts) { config.required(config::EXPERTS_USED)? } else { 0.0 },
        layers,
        unused_layers: 0,
        head: if is_tied { Module { bytes: embedding.bytes, ..head } } else { head },
        embedding,
        others: modules,
        is_tied,
        notes,
    })
}

/// From the files' headers if all of those are there, and otherwise from the index's names and the configuration.
fn tensors(input: &Input, folder: &Path, config: Config) -> Fallible<Vec<Tensor>> {
    let index_path = folder.join(INDEX);
    if !index_path.exists() {
        if !folder.join(WEIGHTS).exists() {
            return Err(path_error(
                &folder.join(CONFIG),
                format!("there is neither `{WEIGHTS}` nor `{INDEX}` beside it"),
            ));
        }
        return read_tensors(&input.named(folder.join(WEIGHTS)));
    }
    let index = Index::read(&index_path)?;
    let files: BTreeSet<PathBuf> = index.files.iter().map(|(_, file)| folder.join(file)).collect();
    let mut tensors = Vec::new();
    if files.iter().all(|file| file.exists()) {
        for file in files {
            tensors.extend(read_tensors(&input.named(file))?);
        }
        return Ok(tensors);
    }
    let refusal = |cause: String| {
        path_error(&index_path, format!("the index alone does not give the tensors' sizes: {cause}"))
            .help("fetch the safetensors files too; the first megabyte of each is enough")
    };
    let element_bytes = config.element_bytes()?.ok_or_else(|| refusal(format!("`{CONFIG}` has no `dtype`")))?;
    for (name, _) in index.files {
        let shape =
            config.shape_of(&name)?.ok_or_else(|| refusal(format!("the shape of `{name:.80}` is not known")))?;
        let bytes = shape.iter().product::<f64>() * element_bytes;
        tensors.push(Tensor { name, shape: shape.into_iter().map(|size| size as u64).collect(), bytes: bytes as u64 });
    }
    let total: f64 = tensors.iter().map(|tensor| tensor.bytes as f64).sum();
    match index.total_bytes {
        Some(stated) if (total - stated).abs() <= TOTAL_TOLERANCE * stated => Ok(tensors),
        Some(stated) => Err(refusal(format!("by `{CONFIG}` they have {total} bytes, but `total_size` is {stated}"))),
        None => Err(refusal("it has no `total_size` to check them against".into())),
    }
}

/// The tensors by the modules that a `device_map` names.
struct Sorted<'a> {
    /// By its number, each block's path and its tensors.
    blocks: BTreeMap<usize, (&'a str, Vec<&'a Tensor>)>,
    modules: Vec<Module>,
}

impl<'a> Sorted<'a> {
    /// Blocks past the `count` that run are not loaded.
    fn of(tensors: &'a [Tensor], count: usize) -> Self {
        let mut blocks = BTreeMap::new();
        let mut bytes = BTreeMap::<&str, f64>::new();
        for tensor in tensors {
            let name = tensor.name.as_str();
            match block_of(name).filter(|(path, _)| is_of_language(path)) {
                Some((_, number)) if number >= count => {}
                Some((path, number)) => blocks.entry(number).or_insert_with(|| (path, Vec::new())).1.push(tensor),
                None => {
                    let end = if is_of_language(name) {
                        name.rfind('.')
                    } else {
                        name.match_indices('.').nth(1).map(|(at, _)| at)
                    };
                    *bytes.entry(&name[..end.unwrap_or(name.len())]).or_default() += tensor.bytes as f64;
                }
            }
        }
        Self { blocks, modules: bytes.into_iter().map(|(name, bytes)| Module { name: name.into(), bytes }).collect() }
    }
}

/// A vision tower has blocks too, and stays whole.
fn is_of_language(name: &str) -> bool {
    !["vis", "audio", "projector"].iter().any(|word| name.contains(word))
}

/// The start of a name up to its first number, and that number.
fn block_of(name: &str) -> Option<(&str, usize)> {
    let mut end = 0;
    for word in name.split('.') {
        end += word.len();
        if let Ok(number) = word.parse() {
            return Some((&name[..end], number));
        }
        end += 1;
    }
    None
}

fn layer(config: Config, number: usize, name: &str, tensors: &[&Tensor]) -> Fallible<Layer> {
    let has = |word: &str| tensors.iter().any(|tensor| tensor.name[name.len()..].contains(word));
    if ["mamba", "mixer", ".conv.", "cross_attn"].into_iter().any(has) || !(has("attn") || has("attention")) {
        return Err(config.refusal(&format!("`{name:.80}` has something else than attention of a known kind")));
    }
    let (attention, state) = config.cache_of(number, has("linear_attn"))?;
    // The experts' tensors of one name make one stack, whether the file has them so or one by one.
    let mut weights = BTreeMap::<String, Weight>::new();
    for tensor in tensors {
        let own = &tensor.name[name.len()..];
        let is_expert = own.contains(".experts.");
        let mut shape: Vec<f64> = tensor.shape.iter().map(|&size| size as f64).collect();
        let (key, experts) = match block_of(own) {
            Some((path, _)) if is_expert => (&own[path.len()..], Some(1.0)),
            _ if is_expert && shape.len() > 1 => (own, Some(shape.remove(0).max(1.0))),
            _ => (own, None),
        };
        let role = match own {
            _ if own.contains("attn") || own.contains("attention") => Role::Projection,
            _ if own.contains("shared_expert") => Role::Shared,
            _ if ["down", "w2", "c_proj", "fc2", "4h_to_h"].iter().any(|word| own.contains(word)) => Role::Down,
            _ => Role::Up,
        };
        let inputs = if shape.len() > 1 { shape.pop().unwrap_or_default() } else { 0.0 };
        let empty = Weight { role, stem: None, bytes: 0.0, inputs, outputs: shape.iter().product(), experts: None };
        let weight = weights.entry(key.to_owned()).or_insert(empty);
        weight.bytes += tensor.bytes as f64;
        weight.experts = experts.map(|count| count + weight.experts.unwrap_or(0.0));
    }
    Ok(Layer { name: name.into(), weights: weights.into_values().collect(), attention, state, follows: false })
}
