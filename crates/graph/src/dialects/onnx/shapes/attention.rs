//! The shapes of attention: its output, and then the keys and values for the next step.

use smallvec::smallvec;

use crate::dialects::onnx::is_contributed;
use crate::ir::Shape;
use crate::ops::shape::Query;
use crate::ops::shape::sizes::{with_last, with_size};

/// The sizes of the queries, the keys or the values, however their tensor lays them out.
#[derive(Clone, Copy)]
struct Heads {
    batch: i64,
    count: i64,
    steps: i64,
    width: i64,
}

impl Heads {
    /// `count` is how many heads there are, for a tensor that has them side by side in its last axis.
    fn of(query: &Query, operand: usize, count: Option<i64>) -> Option<Self> {
        match query.shape(operand)?[..] {
            [batch, steps, width] => Some(Self { batch, count: count?, steps, width: width / count? }),
            [batch, count, steps, width] => Some(Self { batch, count, steps, width }),
            [batch, steps, count, _packed, width] => Some(Self { batch, count, steps, width }),
            _ => None,
        }
    }

    fn sizes(self) -> [i64; 4] {
        [self.batch, self.count, self.steps, self.width]
    }
}

fn head_count(query: &Query, key: &str) -> Option<i64> {
    query.positive(key).or(query.positive("num_heads"))
}

/// How many steps the cache in an operand holds.
fn cached_steps(query: &Query, operand: usize) -> Option<i64> {
    if query.has(operand) { query.shape(operand)?.iter().nth_back(1).copied() } else { Some(0) }
}

pub fn shapes(query: &Query, name: &str) -> Option<Vec<Shape>> {
    let input = query.shape(0)?;
    if is_contributed(query.op) && matches!(name, "Attention" | "QAttention") {
        return projecting(query, name, &input);
    }
    let query_heads = head_count(query, "q_num_heads");
    let key_heads = head_count(query, "kv_num_heads");
    let (queries, keys, values) = if query.has(1) {
        // Without an operand of their own, the values are packed with the keys.
        let values = if query.has(2) { 2 } else { 1 };
        (Heads::of(query, 0, query_heads)?, Heads::of(query, 1, key_heads)?, Heads::of(query, values, key_heads)?)
    } else {
        // All three are packed in the first operand.
        let all = Heads::of(query, 0, Some(query_heads? + 2 * key_heads?))?;
        let keys = Heads { count: key_heads?, ..all };
        (Heads { count: query_heads?, ..all }, keys, keys)
    };
    let past_keys = match name {
        "GroupQueryAttention" => 3,
        "MultiHeadAttention" => 6,
        _ => 4,
    };
    let cached = cached_steps(query, past_keys)?;
    // The cache may be a buffer that already has room for the new steps.
    let steps = match name {
        "GroupQueryAttention" if let Some(total) = query.scalar(6) => total.max(cached),
        "MultiHeadAttention" if query.has(past_keys) && query.has(8) => cached,
        _ => keys.steps + cached,
    };
    let output = if input.len() == 4 {
        Heads { width: values.width, ..queries }.sizes().into()
    } else {
        smallvec![queries.batch, queries.steps, queries.count.checked_mul(values.width)?]
    };
    // A cache keeps its own width, since one of 4-bit numbers is half as wide as what goes into it.
    let present = |past, new: Heads| with_size(&query.sizes(past).unwrap_or(new.sizes()), 2, steps);
    let scores = Heads { width: steps, ..queries }.sizes().into();
    Some(vec![output, present(past_keys, keys), present(past_keys + 1, values), scores])
}

/// ONNX Runtime's `Attention` makes queries, keys and values from its input, and has one cache for the last two.
fn projecting(query: &Query, name: &str, input: &[i64]) -> Option<Vec<Shape>> {
    let stated_width = query.list("qkv_hidden_sizes").and_then(|all| all.get(2).copied());
    let width = stated_width.unwrap_or(query.shape(1)?.last()? / 3);
    let [batch, steps, _] = query.sizes(0)?;
    let heads = query.positive("num_heads")?;
    let added = if query.op.flag("past_present_share_buffer") { 0 } else { steps };
    let cached = cached_steps(query, if name == "Attention" { 4 } else { 8 })?;
    Some(vec![with_last(input, width)?, smallvec![2, batch, heads, added + cached, width / heads]])
}
