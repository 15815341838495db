//! Sorts the tensors of a GGUF file into layers and roles.

use opplace_graph::source::{Fallible, SourceFile};

use super::gguf_cache::Keys;
use super::{MAX_LAYERS, checked};
use crate::formats::gguf::{Gguf, Tensor, in_layer};
use crate::language::{LanguageModel, Layer, Module, Role, Runtime, Weight};

/// The tensors that may leave their layer, by the word after the layer's number.
const MOVABLE: [(&str, Role); 15] = [
    ("attn_q", Role::Projection),
    ("attn_k", Role::Projection),
    ("attn_v", Role::Projection),
    ("attn_qkv", Role::Projection),
    ("attn_output", Role::Output),
    ("ffn_gate", Role::Gate),
    ("ffn_gate_exps", Role::Gate),
    ("ffn_up", Role::Up),
    ("ffn_up_exps", Role::Up),
    ("ffn_gate_up_exps", Role::Up),
    ("ffn_down", Role::Down),
    ("ffn_down_exps", Role::Down),
    ("ffn_gate_shexp", Role::Shared),
    ("ffn_up_shexp", Role::Shared),
    ("ffn_down_shexp", Role::Shared),
];

pub fn from_gguf(file: &Gguf) -> Fallible<LanguageModel> {
    let keys = Keys::of(file)?;
    let all_layers = keys.required("block_count")?;
    let unused_layers = keys.number("nextn_predict_layers")?.unwrap_or(0);
    if all_layers > MAX_LAYERS {
        return Err(file.error(format!("{all_layers} layers are over the limit of {MAX_LAYERS}")));
    } else if unused_layers >= all_layers {
        return Err(file.error("the model has no layer that runs"));
    }
    let mut by_layer = vec![Vec::new(); all_layers as usize];
    let mut outside = Vec::new();
    for tensor in file.tensors() {
        if tensor.bytes == 0 {
            return Err(file.error(format!("the tensor `{:.80}` has no elements", tensor.name)));
        }
        match in_layer(&tensor.name) {
            Some((number, rest)) => by_layer
                .get_mut(number)
                .ok_or_else(|| {
                    file.error(format!("there is a tensor `{:.80}`, but only {all_layers} layers", tensor.name))
                })?
                .push((rest, tensor)),
            None => outside.push(tensor),
        }
    }
    by_layer.truncate((all_layers - unused_layers) as usize);
    let mut layers: Vec<Layer> =
        by_layer.iter().enumerate().map(|(number, tensors)| layer(&keys, number, tensors)).collect::<Fallible<_>>()?;

    for number in 1..layers.len() {
        let is_mamba = by_layer[number].iter().any(|(rest, _)| *rest == "ssm_d");
        layers[number].follows =
            is_mamba && layers[number].attention.is_none() && layers[number - 1].attention.is_some();
    }

    let named = |name: &str| outside.iter().find(|tensor| tensor.name == name);
    let embedding = named("token_embd.weight").filter(|tensor| tensor.shape.len() == 2);
    let embedding =
        embedding.ok_or_else(|| file.error("there is no matrix `token_embd.weight`, so this is no language model"))?;
    let head = named("output.weight");
    let is_with_head =
        |tensor: &Tensor| ["output", "token_embd_norm"].iter().any(|start| tensor.name.starts_with(start));
    let bytes = |wanted: bool| {
        outside.iter().filter(|tensor| is_with_head(tensor) == wanted).map(|tensor| tensor.bytes as f64).sum::<f64>()
    };
    let module = |name: &str, bytes: f64| Module { name: name.into(), bytes };
    checked(LanguageModel {
        source: SourceFile::new(file.path().display().to_string(), ""),
        runtime: Runtime::LlamaCpp,
        width: embedding.shape[0] as f64,
        element_bytes: 4.0,
        vocabulary: embedding.shape[1] as f64,
        trained_context: keys.number("context_length")?,
        experts_used: if layers.iter().any(Layer::has_experts) {
            keys.most("expert_used_count", layers.len())? as f64
        } else {
            0.0
        },
        layers,
        unused_layers: unused_layers as usize,
        embedding: module("token_embd", bytes(false)),
        others: vec![module("output_norm", bytes(true) - head.map_or(0.0, |head| head.bytes as f64))],
        head: module("output", head.unwrap_or(embedding).bytes as f64),
        is_tied: head.is_none(),
        notes: Vec::new(),
    })
}

/// Each tensor comes with its name after the layer's number.
fn layer(keys: &Keys, number: usize, tensors: &[(&str, &Tensor)]) -> Fallible<Layer> {
    let stem_of = |rest: &'_ str| rest.split('.').next().unwrap_or_default().to_owned();
    let (attention, state) = keys.cache_of(number, tensors)?;
    let has = |start: &str| tensors.iter().any(|(rest, _)| rest.starts_with(start));
    // Latent attention and recurrence have more matrices between these, and all of them stay with the cache.
    let is_plain_attention = attention.is_some() && state == 0.0 && !has("attn_kv_a");
    let has_experts = has("ffn_down_exps.");
    let mut weights = Vec::new();
    for &(rest, tensor) in tensors {
        let stem = stem_of(rest);
        let known = MOVABLE.into_iter().find(|(known, _)| *known == stem && rest.len() > stem.len());
        let is_stack = stem.ends_with("exps");
        let role = match known {
            Some((_, Role::Projection | Role::Output)) if !is_plain_attention => Role::Mixing,
            Some((_, Role::Gate | Role::Up | Role::Down)) if has_experts && !is_stack => Role::Shared,
            Some((_, role)) => role,
            None if stem == "attn_norm" => Role::Norm,
            None if stem.starts_with("ffn_") || stem.starts_with("exp_probs") => Role::Router,
            None => Role::Mixing,
        };
        let mut shape: Vec<f64> = tensor.shape.iter().map(|&size| size as f64).collect();
        let experts = if is_stack && shape.len() > 1 { shape.pop().filter(|&count| count > 0.0) } else { None };
        let is_matrix = rest.ends_with(".weight") && shape.len() > 1 && !stem.contains("norm");
        let inputs = if is_matrix { shape.remove(0) } else { 0.0 };
        let stem = known.map(|(known, _)| known);
        weights.push(Weight {
            role,
            stem,
            bytes: tensor.bytes as f64,
            inputs,
            outputs: shape.iter().product(),
            experts,
        });
    }
    Ok(Layer { name: format!("blk.{number}"), weights, attention, state, follows: false })
}
