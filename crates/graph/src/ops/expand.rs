//! Turns a program into a tree, so that each op has one place and one frequency.
//!
//! Calls are inlined, a function that is the body of several ops is copied for each, and functions that nothing
//! reaches are dropped.

use foldhash::{HashMap, HashSet};

use super::control::{body_keys, initializer, symbols_in};
use super::{control, named_functions, wrapped_call};
use crate::dialects::tf;
use crate::ir::{Attribute, BlockId, FUNCTION, MAX_NESTING, Module, Op, OpId, Symbols, Type, ValueMap, keys};
use crate::source::{Fallible, Text};

/// Calls can make a small file stand for a huge program.
const MAX_EXPANDED_OPS: usize = 5_000_000;

pub fn expand(module: &mut Module) -> Fallible<()> {
    run(module, Goal::Tree)
}

/// Inlines calls and drops the functions that nothing reaches, but leaves control flow as it is. With `keeps_bodies`,
/// so it does a function that is the whole of a region, as each subgraph of a `.tflite` is.
pub fn inline_calls(module: &mut Module, keeps_bodies: bool) -> Fallible<()> {
    run(module, Goal::NoCalls { keeps_bodies })
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Tree,
    NoCalls { keeps_bodies: bool },
}

fn run(module: &mut Module, goal: Goal) -> Fallible<()> {
    let symbols = module.symbols();
    let entries = entries(module)?;
    let mut sizes = Sizes { module, symbols: &symbols, known: HashMap::default(), reached: entries.clone() };
    let mut total = 0;
    let mut next = 0;
    while let Some(&function) = sizes.reached.get(next) {
        total += sizes.function(function, function, 0)?.0;
        next += 1;
        if total > MAX_EXPANDED_OPS {
            let message = format!("with its calls inlined, the program is over the limit of {MAX_EXPANDED_OPS} ops");
            return Err(module.error(function, message));
        }
    }
    let roots = sizes.reached;
    let mut expander = Expander { module, symbols, goal, kept: roots.iter().copied().collect(), copies: Vec::new() };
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
        entries =
            defined.filter(|&function| module[function].symbol().is_some_and(|name| !named.contains(name))).collect();
    }
    if entries.is_empty() { Err(module.source.error("the file holds no function to place")) } else { Ok(entries) }
}

/// Measures the expanded program before any of it is built, and checks every reference on the way.
struct Sizes<'a> {
    module: &'a Module,
    symbols: &'a Symbols,
    /// Each function's ops and depth once expanded; `None` while it is being measured.
    known: HashMap<OpId, Option<(usize, usize)>>,
    /// The functions that stay on their own: entries, and those that ops name without running them as bodies.
    reached: Vec<OpId>,
}

impl Sizes<'_> {
    fn function(&mut self, function: OpId, caller: OpId, depth: usize) -> Fallible<(usize, usize)> {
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

    fn op(&mut self, id: OpId, depth: usize) -> Fallible<(usize, usize)> {
        let module = self.module;
        let op = &self.module[id];
        let too_deep =
            || module.error(id, format!("calls and regions nest deeper than the limit of {}", MAX_NESTING / 2));
        if depth > MAX_NESTING / 2 {
            return Err(too_deep());
        }
        let mut ops = 1usize;
        let mut height = 0;
        let mut include =
            |(more, deeper): (usize, usize)| (ops, height) = (ops.saturating_add(more), height.max(deeper + 1));
        for block in op.blocks() {
            for &inner in &module[block].ops {
                include(self.op(inner, depth + 1)?);
            }
        }
        let other_names = initializer(op).into_iter().map(|name| ("", name));
        let names =
            op.all_attributes().flat_map(|(key, value)| symbols_in(value).map(move |name| (key.as_str(), name)));
        for (key, name) in names.chain(other_names) {
            let is_body = op.callee().is_some() || body_keys(op).contains(&key);
            match self.symbols.get(name) {
                Some(&callee) if is_body => {
                    check_call(module, id, callee)?;
                    if op.callee().is_some() && module[callee].entry().is_none() {
                        return Err(module.error(id, format!("`@{name}` has no body to place")));
                    }
                    include(self.function(callee, id, depth + 1)?);
                }
                Some(function) if !self.reached.contains(function) => self.reached.push(*function),
                None if is_body => return Err(module.error(id, format!("there is no function `@{name}`"))),
                _ => {}
            }
        }
        if depth + height > MAX_NESTING / 2 { Err(too_deep()) } else { Ok((ops.min(MAX_EXPANDED_OPS + 1), height)) }
    }
}

/// Checks that a `func.call` has the type of its callee.
pub fn check_call(module: &Module, call: OpId, callee: OpId) -> Fallible<()> {
    let Some(name) = module[call].callee() else { return Ok(()) };
    let (inputs, results) = module[callee].signature().unwrap_or_default();
    let only_block = module[callee].entry().filter(|_| module[callee].regions[0].len() == 1);
    let returned = only_block.map_or(results.len(), |block| module.returned(block).len());
    // A call that stands for one of TensorFlow's may know less or more of a shape than its callee does.
    let fits = if module[call].has(&keys::KIND) { tf::are_compatible } else { Type::eq };
    let counts = (module[call].operands.len(), module[call].results().len(), returned);
    if counts != (inputs.len(), results.len(), results.len())
        || !module.types(call).zip(inputs.iter().chain(results)).all(|(a, b)| fits(a, b))
    {
        return Err(module.error(call, format!("this call does not match the type of `@{name}`")));
    }
    Ok(())
}

struct Expander<'a> {
    module: &'a mut Module,
    symbols: Symbols,
    goal: Goal,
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
            for key in body_keys(&self.module[op]).iter() {
                self.own_bodies(op, key);
            }
            if self.goal == Goal::Tree {
                self.bypass_invariants(op, replaced);
            }
            ops.push(op);
        }
        self.module[block].ops = ops;
    }

    fn region_block(&mut self, block: BlockId, replaced: &mut ValueMap) {
        let is_kept =
            |call: &&Op| self.goal == Goal::NoCalls { keeps_bodies: true } && !call.has(&keys::INTERFACE_NAME);
        match wrapped_call(self.module, block).filter(is_kept).and_then(Op::callee).cloned() {
            Some(name) => drop(self.own(&name)),
            None => self.block(block, replaced),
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

    fn own(&mut self, name: &Text) -> Text {
        let mut function = self.symbols[name];
        let mut name = name.clone();
        if self.module[function].entry().is_some() && !self.kept.insert(function) {
            if self.goal != Goal::Tree {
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

    /// Readers take such a value from its source, so that an outer loop can see that it never changes either.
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
