//! Turns a program into a tree, so that each op has one place and one frequency.
//!
//! Calls are inlined, a function that is the body of several ops is copied for each, and functions that nothing
//! reaches are dropped.

use foldhash::{HashMap, HashSet};

use super::control::{body_keys, symbols_in};
use super::{control, named_functions, wrapped_call};
use crate::dialects::{dialect_of, tf};
use crate::ir::{Attribute, BlockId, FUNCTION, MAX_NESTING, Module, OpId, Symbols, Type, ValueMap, keys};
use crate::source::{Fallible, Text};

/// Calls can make a small file stand for a huge program.
const MAX_EXPANDED_OPS: usize = 5_000_000;
/// How deeply calls and regions may nest. Placing puts further calls between them.
const MAX_DEPTH: usize = MAX_NESTING / 2;

/// Turns a program into a tree.
pub fn expand(module: &mut Module) -> Fallible<()> {
    bring_into(module, Form::Tree)
}

/// Inlines calls and drops the functions that nothing reaches, but leaves control flow as it is. With `keeps_bodies`,
/// a call that is the whole of a region stays too, as each subgraph of a `.tflite` is called in that way.
pub fn inline_calls(module: &mut Module, keeps_bodies: bool) -> Fallible<()> {
    bring_into(module, Form::NoCalls { keeps_bodies })
}

/// The form that a program is brought into.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Tree,
    NoCalls { keeps_bodies: bool },
}

fn bring_into(module: &mut Module, form: Form) -> Fallible<()> {
    let symbols = module.symbols();
    let entries = entries(module)?;
    let mut sizes = Sizes { module, symbols: &symbols, known: HashMap::default(), reached: entries.clone() };
    let mut total = 0;
    let mut next = 0;
    while let Some(&function) = sizes.reached.get(next) {
        total += sizes.function(function, function, 0)?.ops;
        next += 1;
        if total > MAX_EXPANDED_OPS {
            let message = format!("with its calls inlined, the program is over the limit of {MAX_EXPANDED_OPS} ops");
            return Err(module.error(function, message));
        }
    }
    let roots = sizes.reached;
    let mut expander = Expander { module, symbols, form, kept: roots.iter().copied().collect(), copies: Vec::new() };
    for function in roots {
        expander.function(function);
    }
    let Expander { kept, copies, .. } = expander;
    let body = module.body();
    let mut ops = std::mem::take(&mut module[body].ops);
    ops.retain(|op| module[*op].kind != FUNCTION || module[*op].entry().is_none() || kept.contains(op));
    module[body].ops = ops.into_iter().chain(copies).collect();
    Ok(())
}

/// The public functions, or if there are none, those that nothing names.
fn entries(module: &Module) -> Fallible<Vec<OpId>> {
    let defined = module.functions().filter(|&function| module[function].entry().is_some());
    let mut entries: Vec<OpId> = defined.clone().filter(|&function| module[function].is_public()).collect();
    if entries.is_empty() {
        let mut named = HashSet::<&Text>::default();
        module.walk(module.root, &mut |op| named.extend(named_functions(&module[op])));
        entries.extend(defined.filter(|&function| module[function].symbol().is_some_and(|name| !named.contains(name))));
    }
    if entries.is_empty() {
        return Err(module.source.error("the file holds no function to place"));
    }
    Ok(entries)
}

/// How large an op or a function is once it is expanded.
#[derive(Clone, Copy)]
struct Size {
    ops: usize,
    /// How many levels of calls and regions lie within it.
    height: usize,
}

impl Size {
    fn include(&mut self, inner: Self) {
        self.ops = self.ops.saturating_add(inner.ops);
        self.height = self.height.max(inner.height + 1);
    }
}

/// Measures the expanded program before any of it is built, and checks every reference on the way.
struct Sizes<'a> {
    module: &'a Module,
    symbols: &'a Symbols,
    /// Each function's size; `None` while it is being measured.
    known: HashMap<OpId, Option<Size>>,
    /// The functions that stay on their own: entries, and those that ops name without running them as bodies.
    reached: Vec<OpId>,
}

impl Sizes<'_> {
    fn function(&mut self, function: OpId, caller: OpId, depth: usize) -> Fallible<Size> {
        let name = self.module[function].symbol().cloned().unwrap_or_default();
        match self.known.get(&function) {
            Some(&Some(size)) => return Ok(size),
            Some(None) => {
                return Err(self.module.error(caller, format!("`@{name}` calls itself, which cannot be placed")));
            }
            None => self.known.insert(function, None),
        };
        if self.module[function].regions[0].len() > 1 {
            return Err(self.module.error(function, format!("`@{name}` has several blocks, which cannot be placed")));
        }
        let size = self.op(function, depth)?;
        self.known.insert(function, Some(size));
        Ok(size)
    }

    fn op(&mut self, id: OpId, depth: usize) -> Fallible<Size> {
        let module = self.module;
        let op = &module[id];
        let too_deep = || module.error(id, format!("calls and regions nest deeper than the limit of {MAX_DEPTH}"));
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let mut size = Size { ops: 1, height: 0 };
        for block in op.blocks() {
            for &inner in &module[block].ops {
                size.include(self.op(inner, depth + 1)?);
            }
        }
        for (key, value) in op.all_attributes() {
            for name in symbols_in(value) {
                if op.callee().is_some() || body_keys(op).contains(&key.as_str()) {
                    size.include(self.body(id, name, depth + 1)?);
                } else {
                    self.reach(name);
                }
            }
        }
        if let Some(name) = dialect_of(&op.kind).initializer(op) {
            self.reach(name);
        }
        if depth + size.height > MAX_DEPTH {
            return Err(too_deep());
        }
        Ok(Size { ops: size.ops.min(MAX_EXPANDED_OPS + 1), ..size })
    }

    /// Measures a function that an op runs as its body or calls.
    fn body(&mut self, op: OpId, name: &Text, depth: usize) -> Fallible<Size> {
        let module = self.module;
        let Some(&function) = self.symbols.get(name) else {
            return Err(module.error(op, format!("there is no function `@{name}`")));
        };
        check_call(module, op, function)?;
        if module[op].callee().is_some() && module[function].entry().is_none() {
            return Err(module.error(op, format!("`@{name}` has no body to place")));
        }
        self.function(function, op, depth)
    }

    fn reach(&mut self, name: &Text) {
        if let Some(&function) = self.symbols.get(name)
            && !self.reached.contains(&function)
        {
            self.reached.push(function);
        }
    }
}

/// Checks that a `func.call` has the type of its callee.
pub fn check_call(module: &Module, call: OpId, callee: OpId) -> Fallible<()> {
    let Some(name) = module[call].callee() else { return Ok(()) };
    let (inputs, results) = module[callee].signature().unwrap_or_default();
    let returned = module[callee].only_block().map_or(results.len(), |block| module.returned(block).len());
    // A call that stands for one of TensorFlow's may know less or more of a shape than its callee does.
    let fits = if module[call].has(&keys::KIND) { tf::are_compatible } else { Type::eq };
    let counts_match = module[call].operands.len() == inputs.len()
        && module[call].results().len() == results.len()
        && returned == results.len();
    if !counts_match || !module.types(call).zip(inputs.iter().chain(results)).all(|(a, b)| fits(a, b)) {
        return Err(module.error(call, format!("this call does not match the type of `@{name}`")));
    }
    Ok(())
}

struct Expander<'a> {
    module: &'a mut Module,
    symbols: Symbols,
    form: Form,
    /// The functions that have their one use.
    kept: HashSet<OpId>,
    copies: Vec<OpId>,
}

impl Expander<'_> {
    fn function(&mut self, function: OpId) {
        if let Some(block) = self.module[function].entry() {
            self.block(block, &mut ValueMap::default());
        }
    }

    /// `replaced` holds the results of the calls inlined so far, and of loops that only hand a value back.
    fn block(&mut self, block: BlockId, replaced: &mut ValueMap) {
        let mut pending = std::mem::take(&mut self.module[block].ops);
        pending.reverse();
        let mut ops = Vec::with_capacity(pending.len());
        while let Some(op) = pending.pop() {
            for operand in &mut self.module[op].operands {
                while let Some(&replacement) = replaced.get(operand) {
                    *operand = replacement;
                }
            }
            if let Some(callee) = self.module[op].callee() {
                pending.extend(self.inline(op, self.symbols[callee], replaced).into_iter().rev());
                continue;
            }
            for nested in self.module[op].blocks().collect::<Vec<_>>() {
                self.region_block(nested, replaced);
            }
            for key in body_keys(&self.module[op]) {
                self.own_bodies(op, key);
            }
            if self.form == Form::Tree {
                self.bypass_invariants(op, replaced);
            }
            ops.push(op);
        }
        self.module[block].ops = ops;
    }

    fn region_block(&mut self, block: BlockId, replaced: &mut ValueMap) {
        if self.form == (Form::NoCalls { keeps_bodies: true })
            && let Some(call) = wrapped_call(self.module, block)
            && !call.has(&keys::INTERFACE_NAME)
            && let Some(name) = call.callee().cloned()
        {
            self.own(&name);
        } else {
            self.block(block, replaced);
        }
    }

    /// Copies of the callee's ops, in place of a call.
    fn inline(&mut self, call: OpId, callee: OpId, replaced: &mut ValueMap) -> Vec<OpId> {
        let module = &mut *self.module;
        let block = module[callee].entry().expect("callees were checked");
        let mut map: ValueMap = module[block].arguments.iter().copied().zip(module[call].operands.clone()).collect();
        let copies: Vec<OpId> =
            module.inner_ops(block).to_vec().into_iter().map(|op| module.clone_op(op, &mut map)).collect();
        tf::hand_down(module, call, &copies);
        replaced.extend(module[call].results().zip(module.returned(block).iter().map(|value| map[value])));
        copies
    }

    /// Makes the functions that an attribute names the op's own.
    fn own_bodies(&mut self, op: OpId, key: &str) {
        let Some(attribute) = self.module[op].get(key).cloned() else { return };
        let mut own =
            |name: &Attribute| name.as_symbol().map_or(name.clone(), |name| Attribute::Symbol(self.own(name)));
        let owned = if let Attribute::Array(names) = &attribute {
            Attribute::array(names.iter().map(own))
        } else {
            own(&attribute)
        };
        self.module[op].set(key.into(), owned);
    }

    /// Expands a function for one more use, and gives its name. In a tree, each use but the first gets a copy.
    fn own(&mut self, name: &Text) -> Text {
        let mut function = self.symbols[name];
        let mut name = name.clone();
        if self.module[function].entry().is_some() && !self.kept.insert(function) {
            if self.form != Form::Tree {
                return name;
            }
            function = self.module.clone_op(function, &mut ValueMap::default());
            let mut candidates = (self.copies.len() + 1..).map(|number| arcstr::format!("{name}_{number}"));
            name = candidates.find(|candidate| !self.symbols.contains_key(candidate)).expect("numbers do not run out");
            self.module[function].set_symbol(name.clone());
            self.module[function].make_private();
            self.symbols.insert(name.clone(), function);
            self.kept.insert(function);
            self.copies.push(function);
        }
        self.function(function);
        name
    }

    /// Makes the readers of a value that a loop only hands back take it from its source, so that an outer loop can see
    /// that it never changes either.
    fn bypass_invariants(&self, op: OpId, replaced: &mut ValueMap) {
        let Some(control) = control(self.module, &self.symbols, op) else { return };
        for ((result, operand), invariant) in self.module[op].results().zip(control.passed).zip(control.invariant) {
            let old = &self.module[result].ty;
            let new = &self.module[operand].ty;
            if invariant && (old == new || old.static_shape().is_none() && old.may_equal(new)) {
                replaced.insert(result, operand);
            }
        }
    }
}
