//! Writes the headers of small GGUF models.

/// A model's keys and tensors. All tensors are of 16-bit floats.
#[derive(Clone)]
pub struct Build {
    pub architecture: &'static str,
    /// Each but `split.*` gets the architecture in front.
    pub keys: Vec<(&'static str, u32)>,
    pub tensors: Vec<(String, Vec<u64>)>,
}

pub const WIDTH: u64 = 256;
pub const VOCABULARY: u64 = 1024;

impl Build {
    /// Each layer has four heads of 64, of which two are cached.
    pub fn dense(layers: u32) -> Self {
        let keys = vec![
            ("block_count", layers),
            ("embedding_length", WIDTH as u32),
            ("attention.head_count", 4),
            ("attention.head_count_kv", 2),
        ];
        let mut build = Self { architecture: "llama", keys, tensors: Vec::new() };
        for name in ["token_embd.weight", "output.weight"] {
            build.tensors.push((name.into(), vec![WIDTH, VOCABULARY]));
        }
        build.tensors.push(("output_norm.weight".into(), vec![WIDTH]));
        for layer in 0..layers {
            let mut add =
                |stem: &str, shape: &[u64]| build.tensors.push((format!("blk.{layer}.{stem}.weight"), shape.into()));
            for (stem, outputs) in [("attn_q", WIDTH), ("attn_k", 128), ("attn_v", 128), ("attn_output", WIDTH)] {
                add(stem, &[WIDTH, outputs]);
            }
            add("attn_norm", &[WIDTH]);
            add("ffn_norm", &[WIDTH]);
            add("ffn_gate", &[WIDTH, 1024]);
            add("ffn_up", &[WIDTH, 1024]);
            add("ffn_down", &[1024, WIDTH]);
        }
        build
    }

    /// Eight experts in the place of each feed-forward matrix, of which a token uses two.
    pub fn with_experts(layers: u32) -> Self {
        let mut build = Self::dense(layers);
        build.keys.push(("expert_used_count", 2));
        for (name, shape) in build.tensors.iter_mut().filter(|(_, shape)| shape.contains(&1024) && shape.len() == 2) {
            if name.starts_with("blk.") {
                *name = name.replace(".weight", "_exps.weight");
                shape.push(8);
            }
        }
        build.tensors.extend((0..layers).map(|layer| (format!("blk.{layer}.ffn_gate_inp.weight"), vec![WIDTH, 8])));
        build
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let text = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
        let mut bytes = b"GGUF\x03\0\0\0".to_vec();
        bytes.extend([self.tensors.len() as u64, self.keys.len() as u64 + 1].map(u64::to_le_bytes).as_flattened());
        bytes.extend([text("general.architecture"), 8u32.to_le_bytes().into(), text(self.architecture)].concat());
        for &(key, value) in &self.keys {
            bytes.extend(text(&if key.starts_with("split.") {
                key.into()
            } else {
                format!("{}.{key}", self.architecture)
            }));
            bytes.extend([4, value].map(u32::to_le_bytes).as_flattened());
        }
        for (name, shape) in &self.tensors {
            bytes.extend(text(name));
            bytes.extend((shape.len() as u32).to_le_bytes());
            bytes.extend(shape.iter().flat_map(|size| size.to_le_bytes()));
            bytes.extend([&1u32.to_le_bytes()[..], &0u64.to_le_bytes()].concat());
        }
        bytes
    }
}
