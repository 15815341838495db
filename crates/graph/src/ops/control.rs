//! Loops, branches and calls: where their bodies are, and how often each runs.

use foldhash::HashSet;

use crate::dialects::{hlo, onnx};
use crate::ir::{Attribute, BlockId, Module, Op, OpId, Symbols, ValueId, keys};
use crate::source::Text;

/// Ends the body of a scenario's op.
pub const YIELD: Text = arcstr::literal!("opplace.yield");
/// The trips of a loop whose count is neither given nor evident.
pub const DEFAULT_TRIPS: f64 = 10.0;

pub fn is_terminator(op: &Op) -> bool {
    let name = op.kind.split_once('.').unwrap_or_default();
    matches!(
        name,
        ("func" | "stablehlo" | "mhlo" | "tf_device" | "tfg", "return")
            | ("opplace" | "tfl" | "tf_executor", "yield")
            | ("tf" | "onnx", "Yield")
            | ("tf_executor", "fetch")
    )
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The last body is the one that repeats; a first one is its condition.
    Loop,
    Branch,
    Call,
}

#[derive(Clone, Debug)]
pub struct Control {
    pub flow: Flow,
    pub bodies: Vec<Body>,
    /// The operands that the bodies' arguments start as.
    pub passed: Vec<ValueId>,
    /// Where those begin among the operands.
    pub first_passed: usize,
    /// For each of `passed`, whether it is the same on every trip of a loop.
    pub invariant: Vec<bool>,
}

#[derive(Clone, Copy, Debug)]
pub struct Body {
    pub block: BlockId,
    /// The function that holds the block, unless it is in a region of the op.
    pub function: Option<OpId>,
    /// How often the body runs for each run of the op.
    pub runs: f64,
}

impl Control {
    /// What a body returns to the op. A loop does not need its invariants back.
    pub fn handed_back(&self, module: &Module, body: Body) -> impl Iterator<Item = ValueId> {
        let repeats = self.bodies.last().is_some_and(|last| last.block == body.block);
        let is_needed = move |position: usize| !(repeats && self.invariant.get(position) == Some(&true));
        module
            .returned(body.block)
            .iter()
            .enumerate()
            .filter(move |(position, _)| is_needed(*position))
            .map(|(_, &value)| value)
    }
}

/// How an op runs its bodies, the attributes that name them if they are functions, and how many operands only choose.
fn form(op: &Op) -> Option<(Flow, &'static [&'static str], usize)> {
    // Every op is asked, many times over, and most can be told at a glance.
    if op.regions.is_empty() && !op.kind.starts_with("tf.") && hlo::name_of(&op.kind).is_none() {
        return None;
    }
    Some(match op.kind.as_str() {
        "tf.While" if op.regions.is_empty() => (Flow::Loop, &["cond", "body"], 0),
        "tf.If" if op.regions.is_empty() => (Flow::Branch, &["then_branch", "else_branch"], 1),
        "tf.Case" if op.regions.is_empty() => (Flow::Branch, &["branches"], 1),
        "tf.PartitionedCall" | "tf.StatefulPartitionedCall" if op.regions.is_empty() => (Flow::Call, &["f"], 0),
        "stablehlo.composite" | "mhlo.composite" if op.regions.is_empty() => (Flow::Call, &["decomposition"], 0),
        _ if op.regions.is_empty() => return None,
        _ if op.has(&keys::TRIPS) => (Flow::Loop, &[], 0),
        "tfl.while" | "tf.WhileRegion" | "stablehlo.while" | "mhlo.while" | "onnx.Loop" | "onnx.Scan" => {
            (Flow::Loop, &[], 0)
        }
        "tfl.if" | "tf.IfRegion" | "tf.CaseRegion" | "stablehlo.if" | "stablehlo.case" | "mhlo.if" | "mhlo.case"
        | "onnx.If" => (Flow::Branch, &[], 1),
        _ if op.has(&keys::PROBABILITIES) => (Flow::Branch, &[], 0),
        "tfl.control_node" => (Flow::Call, &[], op.operands.len()),
        _ => return None,
    })
}

/// The attributes in which a control op names its bodies.
pub(super) fn body_keys(op: &Op) -> &'static [&'static str] {
    form(op).map_or(&[], |(_, keys, _)| keys)
}

/// The functions that an attribute names, alone or in a list.
pub(super) fn symbols_in(attribute: &Attribute) -> impl Iterator<Item = &Text> {
    std::iter::once(attribute).chain(attribute.items()).filter_map(Attribute::as_symbol)
}

/// The functions that any of an op's attributes name.
pub fn named_functions(op: &Op) -> impl Iterator<Item = &Text> {
    op.all_attributes().flat_map(|(_, attribute)| symbols_in(attribute))
}

/// An op's bodies. The regions of any other op, such as a reduction's, are part of that op.
pub fn control(module: &Module, symbols: &Symbols, id: OpId) -> Option<Control> {
    let op = &module[id];
    let (flow, keys, choosers) = form(op)?;
    let named = keys.iter().filter_map(|key| op.get(key)).flat_map(symbols_in);
    let functions: Vec<OpId> = named.map(|name| symbols.get(name).copied()).collect::<Option<_>>()?;
    let holders = functions.iter().map(|&function| (&module[function].regions[0], Some(function)));
    let holders = holders.chain(op.regions.iter().map(|region| (region, None))).filter(|(region, function)| {
        // An `if` may lack its `else`.
        !region.is_empty() || function.is_some()
    });
    let mut bodies = Vec::new();
    for (region, function) in holders {
        let &[block] = &region[..] else { return None };
        module[block].ops.last().filter(|&&last| is_terminator(&module[last]))?;
        bodies.push(Body { block, function, runs: 1.0 });
    }
    let repeated = bodies.last()?.block;
    set_runs(op, flow, &mut bodies);
    let arguments = bodies.iter().map(|body| module[body.block].arguments.len()).max().unwrap_or(0);
    let passed: Vec<ValueId> = op.operands.iter().copied().skip(choosers).take(arguments).collect();
    let arguments = &module[repeated].arguments;
    let returned = module.returned(repeated);
    let is_invariant = |index: usize| {
        let argument = arguments.get(index).filter(|&argument| returned.get(index) == Some(argument));
        // An ONNX body's results do not line up with its arguments. It captures what never changes.
        flow == Flow::Loop
            && onnx::op_type(op).is_none()
            && argument.is_some_and(|&argument| module[argument].ty.may_equal(&module[passed[index]].ty))
    };
    Some(Control {
        flow,
        bodies,
        invariant: (0..passed.len()).map(is_invariant).collect(),
        passed,
        first_passed: choosers,
    })
}

fn set_runs(op: &Op, flow: Flow, bodies: &mut [Body]) {
    let count = bodies.len();
    for (index, body) in bodies.iter_mut().enumerate() {
        let stated = |number: Option<f64>| number.filter(|number| number.is_finite() && *number >= 0.0);
        body.runs = match flow {
            // The condition also runs once more, to say stop.
            Flow::Loop => stated(op.number(&keys::TRIPS)).unwrap_or(DEFAULT_TRIPS) + f64::from(index + 1 < count),
            Flow::Branch => {
                let probability = op.get(&keys::PROBABILITIES).and_then(|all| all.items().get(index)?.as_number());
                stated(probability).unwrap_or(1.0 / count.max(2) as f64)
            }
            Flow::Call => 1.0,
        };
    }
}

/// The call of a block that only hands its arguments to a function, and that function's results back.
pub fn wrapped_call(module: &Module, block: BlockId) -> Option<&Op> {
    let &[only] = module.inner_ops(block) else { return None };
    let call = &module[only];
    let passes_all =
        call.operands[..] == module[block].arguments && call.results().eq(module.returned(block).iter().copied());
    (call.callee().is_some() && passes_all).then_some(call)
}

/// The function that `tfl.call_once` runs before the first inference.
pub(super) fn initializer(op: &Op) -> Option<&Text> {
    if op.kind == "tfl.call_once" { op.text("session_init_function") } else { None }
}

/// The functions that are no op's body or callee, each with how often it runs in one inference: once, or never for an
/// initializer.
pub fn roots(module: &Module, symbols: &Symbols) -> Vec<(OpId, f64)> {
    let mut called = HashSet::default();
    let mut initializers = HashSet::default();
    let has_several = module.functions().nth(1).is_some();
    for function in module.functions().filter(|_| has_several) {
        module.walk(function, &mut |op| {
            called.extend(module[op].callee().and_then(|name| symbols.get(name)).copied());
            called.extend(
                control(module, symbols, op).into_iter().flat_map(|each| each.bodies).filter_map(|body| body.function),
            );
            initializers.extend(initializer(&module[op]).and_then(|name| symbols.get(name)).copied());
        })
    }
    let is_root = |function: &OpId| module[*function].is_public() || !called.contains(function);
    let defined = module.functions().filter(|&function| module[function].entry().is_some());
    defined.filter(is_root).map(|function| (function, f64::from(!initializers.contains(&function)))).collect()
}
