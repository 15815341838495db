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

#[derive(Default)]
pub struct Contexts {
    /// Each context's path from the root, which ends in itself.
    paths: IdVec<ContextId, Vec<ContextId>>,
    levels: IdVec<ContextId, Level>,
    children: HashMap<(ContextId, Level), ContextId>,
    of_value: HashMap<ValueId, ContextId>,
    /// The context that each node is part of, and the one that it has run in when it ends.
    of_node: HashMap<OpId, (ContextId, ContextId)>,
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
        self.paths[self.of_node[&op].0].get(self.paths[outer].len()).copied()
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

    fn deepest(&self, module: &Module, node: &Node) -> Result<ContextId, &'static str> {
        let awaited = node.after.iter().filter_map(|op| self.of_node.get(op)).map(|contexts| contexts.1);
        let mut inputs = module.uses(node.op).map(|value| self.of_value(value)).chain(awaited);
        let deeper =
            |a: ContextId, b: ContextId| [(a, b), (b, a)].into_iter().find(|&(a, b)| self.paths[a].contains(&b));
        let deepest = inputs.try_fold(ContextId::default(), |a, b| Some(deeper(a, b)?.0));
        let deepest = deepest.ok_or("reads from branches or loops that never run together")?;
        if self.paths[deepest].len() > MAX_NESTING / 2 {
            Err("is nested too deeply in loops and branches")
        } else {
            Ok(deepest)
        }
    }

    fn add(&mut self, module: &Module, node: &Node) -> Result<(), &'static str> {
        let op = &module[node.op];
        let role = Role::of(module, node.op);
        if role.arity().is_some_and(|(operands, results)| op.operands.len() < operands || op.results().len() < results)
        {
            return Err("lacks an operand or a result");
        }
        let in_loop = |contexts: &Self, context: ContextId| {
            let context = if contexts.levels[context] == Level::Body { contexts.parent(context) } else { context };
            matches!(contexts.levels[context], Level::Loop(_)).then_some(context).ok_or("is in no loop of its own")
        };
        let (own, after) = match role {
            Role::Plain => self.deepest(module, node).map(|context| (context, context))?,
            Role::Enter => {
                let frame = Level::Loop(op.text("frame_name").cloned().unwrap_or_default());
                let context = self.child(self.deepest(module, node)?, frame);
                (context, context)
            }
            Role::LoopMerge => {
                let entered = op.operands.iter().find(|&&value| Role::of_maker(module, value) == Role::Enter);
                let context = self.of_value(*entered.ok_or("closes a cycle, but reads no `Enter`")?);
                (context, context)
            }
            Role::LoopCond | Role::NextIteration | Role::LoopSwitch => {
                in_loop(self, self.deepest(module, node)?).map(|context| (context, context))?
            }
            Role::Exit => in_loop(self, self.deepest(module, node)?).map(|context| (context, self.parent(context)))?,
            Role::Switch => {
                let outer = self.deepest(module, node)?;
                (self.child(outer, Level::Choice(tf::behind_identities(module, op.operands[1]))), outer)
            }
            Role::Merge => {
                let choice = self.parent(self.of_value(op.operands[0]));
                let is_arm = |context| matches!(self.levels[context], Level::Arm(_)) && self.parent(context) == choice;
                if !op.operands.iter().all(|&value| is_arm(self.of_value(value))) {
                    return Err("must join the outputs of switches on one predicate");
                }
                (choice, self.parent(choice))
            }
        };
        for (position, result) in op.results().enumerate().filter(|(_, result)| !tf::is_control(&module[*result].ty)) {
            let context = match role {
                Role::Switch => self.child(own, Level::Arm(position)),
                Role::LoopSwitch if position == 1 => self.child(own, Level::Body),
                _ => after,
            };
            self.of_value.insert(result, context);
        }
        self.of_node.insert(node.op, (own, after));
        Ok(())
    }
}
