//! Loops, branches and calls: where their bodies are, and how often each runs.

use foldhash::HashSet;

use crate::dialects::dialect_of;
use crate::ir::{Attribute, BlockId, Module, Op, OpId, Region, Symbols, ValueId, keys};
use crate::source::Text;

/// The trips of a loop whose count is neither given nor evident.
pub const DEFAULT_TRIPS: f64 = 10.0;

/// Whether an op ends a block.
pub fn is_terminator(op: &Op) -> bool {
    dialect_of(&op.kind).is_terminator(op)
}

/// Whether an op computes nothing itself, and only says where the ops that it holds or names run.
pub fn only_places_others(op: &Op) -> bool {
    dialect_of(&op.kind).only_places_others(op)
}

/// How an op runs its bodies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The last body is the one that repeats; a first one is its condition.
    Loop,
    /// One of the bodies runs.
    Branch,
    /// The body runs once.
    Call,
}

/// The bodies of a loop, a branch or a call, and what the op passes to them.
#[derive(Clone, Debug)]
pub struct Control {
    /// How they run.
    pub flow: Flow,
    /// In the op's own order.
    pub bodies: Vec<Body>,
    /// The operands that the bodies' arguments start as.
    pub passed: Vec<ValueId>,
    /// Where those begin among the operands.
    pub first_passed: usize,
    /// For each of `passed`, whether it is the same on every trip of a loop.
    pub invariant: Vec<bool>,
}

/// One block that a control op runs.
#[derive(Clone, Copy, Debug)]
pub struct Body {
    /// It ends in a terminator.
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
        let returned = module.returned(body.block).iter().enumerate();
        returned.filter(move |(position, _)| is_needed(*position)).map(|(_, &value)| value)
    }
}

/// Where a control op has its bodies, as its dialect tells it.
#[derive(Clone, Copy)]
pub(crate) struct ControlForm {
    flow: Flow,
    /// How many operands come before those that the bodies are given, such as a branch's condition.
    first_passed: usize,
    /// The attributes that name the bodies, if they are functions.
    body_keys: &'static [&'static str],
}

impl ControlForm {
    /// The bodies are the op's regions.
    pub fn in_regions(flow: Flow, first_passed: usize) -> Self {
        Self { flow, first_passed, body_keys: &[] }
    }

    /// The bodies are the functions that these attributes name.
    pub fn in_functions(flow: Flow, first_passed: usize, body_keys: &'static [&'static str]) -> Self {
        Self { flow, first_passed, body_keys }
    }

    fn of(op: &Op) -> Option<Self> {
        let own = dialect_of(&op.kind).control_form(op);
        if op.regions.is_empty() {
            return own.filter(|form| !form.body_keys.is_empty());
        }
        // A scenario may give bodies to an op of any kind, and says by these attributes how they run.
        let own = own.filter(|form| form.body_keys.is_empty());
        if op.has(&keys::TRIPS) {
            Some(Self::in_regions(Flow::Loop, 0))
        } else if op.has(&keys::PROBABILITIES) && own.is_none_or(|form| form.flow == Flow::Call) {
            Some(Self::in_regions(Flow::Branch, 0))
        } else {
            own
        }
    }
}

/// The attributes in which a control op names its bodies.
pub(super) fn body_keys(op: &Op) -> &'static [&'static str] {
    ControlForm::of(op).map_or(&[], |form| form.body_keys)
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
    let ControlForm { flow, first_passed, body_keys } = ControlForm::of(op)?;
    let mut bodies = Vec::new();
    for name in body_keys.iter().filter_map(|key| op.get(key)).flat_map(symbols_in) {
        let function = *symbols.get(name)?;
        let block = body_block(module, &module[function].regions[0])?;
        bodies.push(Body { block, function: Some(function), runs: 1.0 });
    }
    // A branch may lack its second body.
    for region in op.regions.iter().filter(|region| !region.is_empty()) {
        bodies.push(Body { block: body_block(module, region)?, function: None, runs: 1.0 });
    }
    let repeated = bodies.last()?.block;
    set_runs(op, flow, &mut bodies);

    let argument_count = bodies.iter().map(|body| module[body.block].arguments.len()).max().unwrap_or(0);
    let passed: Vec<ValueId> = op.operands.iter().copied().skip(first_passed).take(argument_count).collect();
    let mut invariant = vec![false; passed.len()];
    if flow == Flow::Loop && dialect_of(&op.kind).loops_return_their_arguments() {
        let carried = module[repeated].arguments.iter().zip(module.returned(repeated));
        for (index, (&operand, (&argument, &next))) in passed.iter().zip(carried).enumerate() {
            invariant[index] = argument == next && module[argument].ty.may_equal(&module[operand].ty);
        }
    }
    Some(Control { flow, bodies, passed, first_passed, invariant })
}

/// The one block of a region, if it ends as a body must.
fn body_block(module: &Module, region: &Region) -> Option<BlockId> {
    let &[block] = &region[..] else { return None };
    let last = *module[block].ops.last()?;
    is_terminator(&module[last]).then_some(block)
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

/// The functions that are no op's body or callee, each with how often it runs in one inference. That is once, unless it
/// says otherwise or is an initializer.
pub fn roots(module: &Module, symbols: &Symbols) -> Vec<(OpId, f64)> {
    let mut called = HashSet::default();
    let mut initializers = HashSet::default();
    let mut note_uses = |id: OpId| {
        let op = &module[id];
        if let Some(&callee) = op.callee().and_then(|name| symbols.get(name)) {
            called.insert(callee);
        }
        if let Some(control) = control(module, symbols, id) {
            called.extend(control.bodies.iter().filter_map(|body| body.function));
        }
        if let Some(&initializer) = dialect_of(&op.kind).initializer(op).and_then(|name| symbols.get(name)) {
            initializers.insert(initializer);
        }
    };
    // An only function is a root whatever it holds, which saves a walk over all its ops.
    if module.functions().nth(1).is_some() {
        for function in module.functions() {
            module.walk(function, &mut note_uses);
        }
    }
    let mut roots = Vec::new();
    for function in module.functions() {
        if module[function].entry().is_some() && (module[function].is_public() || !called.contains(&function)) {
            let runs = module[function].number(&keys::RUNS).filter(|runs| (1.0..=f64::from(u32::MAX)).contains(runs));
            roots.push((function, if initializers.contains(&function) { 0.0 } else { runs.unwrap_or(1.0) }));
        }
    }
    roots
}
