//! Finds the loop or the branch that each node of a graph is in.
//!
//! A value is live in one *context*, and contexts form a tree. A plain node is in the deepest context of its inputs.
//! Only `Enter` and `Switch` lead down the tree, and only `Exit` and `Merge` lead up.

use foldhash::HashMap;
use opplace_arena::{IdVec, id};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{MAX_NESTING, Module, OpId, ValueId};
use opplace_graph::source::{Fallible, Text};

use super::{Node, Role};

id!(ContextId);

/// What a context is to its parent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Level {
    Root,
    /// What runs on every test of a loop's condition, by the name of its frame.
    Loop(Text),
    /// What runs only if that condition holds.
    Body,
    /// The switches and merges on one predicate.
    Choice(ValueId),
    /// What reads one output of those switches.
    Arm(usize),
}

/// Where a node stands. The two differ for a node that starts or ends a loop or a branch.
#[derive(Clone, Copy)]
struct NodeContexts {
    /// The context that it is part of.
    own: ContextId,
    /// The context of what waits for it.
    after: ContextId,
}

impl NodeContexts {
    fn within(context: ContextId) -> Self {
        Self { own: context, after: context }
    }
}

#[derive(Default)]
pub struct Contexts {
    /// Each context's path from the root, which ends in itself.
    paths: IdVec<ContextId, Vec<ContextId>>,
    levels: IdVec<ContextId, Level>,
    children: HashMap<(ContextId, Level), ContextId>,
    of_value: HashMap<ValueId, ContextId>,
    of_node: HashMap<OpId, NodeContexts>,
}

impl Contexts {
    /// `nodes` are in an order in which they can run.
    pub fn of(module: &Module, nodes: &[Node]) -> Fallible<Self> {
        let mut contexts = Self::default();
        let root = contexts.levels.push(Level::Root);
        contexts.paths.push(vec![root]);
        for node in nodes {
            let fault = |cause| module.error(node.op, format!("{} {cause}", module[node.op].describe()));
            contexts.add(module, node).map_err(fault)?;
        }
        Ok(contexts)
    }

    pub fn level(&self, context: ContextId) -> &Level {
        &self.levels[context]
    }

    pub fn of_value(&self, value: ValueId) -> ContextId {
        self.of_value.get(&value).copied().unwrap_or_default()
    }

    /// The context just below `outer` that holds a node, unless the node is in `outer` itself.
    pub fn below(&self, outer: ContextId, op: OpId) -> Option<ContextId> {
        self.paths[self.of_node[&op].own].get(self.paths[outer].len()).copied()
    }

    fn parent(&self, context: ContextId) -> ContextId {
        self.paths[context].iter().rev().nth(1).copied().unwrap_or_default()
    }

    fn child(&mut self, parent: ContextId, level: Level) -> ContextId {
        *self.children.entry((parent, level.clone())).or_insert_with(|| {
            let child = self.levels.push(level);
            self.paths.push([&self.paths[parent][..], &[child]].concat())
        })
    }

    /// The deepest context among a node's inputs, which must all lie on one path from the root.
    fn deepest(&self, module: &Module, node: &Node) -> Result<ContextId, &'static str> {
        let awaited = node.after.iter().filter_map(|op| self.of_node.get(op)).map(|contexts| contexts.after);
        let mut deepest = ContextId::default();
        for input in module.uses(node.op).map(|value| self.of_value(value)).chain(awaited) {
            if self.paths[input].contains(&deepest) {
                deepest = input;
            } else if !self.paths[deepest].contains(&input) {
                return Err("reads from branches or loops that never run together");
            }
        }
        if self.paths[deepest].len() > MAX_NESTING / 2 {
            Err("is nested too deeply in loops and branches")
        } else {
            Ok(deepest)
        }
    }

    /// The loop in whose head or body a node's inputs are.
    fn enclosing_loop(&self, module: &Module, node: &Node) -> Result<ContextId, &'static str> {
        let mut context = self.deepest(module, node)?;
        if self.levels[context] == Level::Body {
            context = self.parent(context);
        }
        if matches!(self.levels[context], Level::Loop(_)) { Ok(context) } else { Err("is in no loop of its own") }
    }

    /// Finds the contexts of a node and of its results. An error completes a sentence that starts with the node.
    fn add(&mut self, module: &Module, node: &Node) -> Result<(), &'static str> {
        let op = &module[node.op];
        let role = Role::of(module, node.op);
        if op.operands.len() < role.least_arity() || op.results().len() < role.least_arity() {
            return Err("lacks an operand or a result");
        }
        let contexts = match role {
            Role::Plain => NodeContexts::within(self.deepest(module, node)?),
            Role::Enter => {
                let frame = Level::Loop(op.text("frame_name").cloned().unwrap_or_default());
                NodeContexts::within(self.child(self.deepest(module, node)?, frame))
            }
            Role::LoopMerge => {
                let entered = op.operands.iter().find(|&&value| Role::of_maker(module, value) == Role::Enter);
                NodeContexts::within(self.of_value(*entered.ok_or("closes a cycle, but reads no `Enter`")?))
            }
            Role::LoopCond | Role::NextIteration | Role::LoopSwitch => {
                NodeContexts::within(self.enclosing_loop(module, node)?)
            }
            Role::Exit => {
                let frame = self.enclosing_loop(module, node)?;
                NodeContexts { own: frame, after: self.parent(frame) }
            }
            Role::Switch => {
                let outer = self.deepest(module, node)?;
                let predicate = tf::behind_identities(module, op.operands[1]);
                NodeContexts { own: self.child(outer, Level::Choice(predicate)), after: outer }
            }
            Role::Merge => {
                let choice = self.parent(self.of_value(op.operands[0]));
                let is_arm = |context| matches!(self.levels[context], Level::Arm(_)) && self.parent(context) == choice;
                if !op.operands.iter().all(|&value| is_arm(self.of_value(value))) {
                    return Err("must join the outputs of switches on one predicate");
                }
                NodeContexts { own: choice, after: self.parent(choice) }
            }
        };
        for (position, result) in op.results().enumerate().filter(|(_, result)| !tf::is_control(&module[*result].ty)) {
            let context = match role {
                Role::Switch => self.child(contexts.own, Level::Arm(position)),
                Role::LoopSwitch if position == 1 => self.child(contexts.own, Level::Body),
                _ => contexts.after,
            };
            self.of_value.insert(result, context);
        }
        self.of_node.insert(node.op, contexts);
        Ok(())
    }
}
