//! Reads the bodies of a scenario's loops and branches.

use opplace_graph::ir::{Attribute, BlockId, Op, keys};
use opplace_graph::ops::{YIELD, parse_probabilities, parse_trips};
use opplace_graph::source::{Fallible, plural};

use super::graph::{Reader, Sections};
use crate::formats::document::Node;

/// The keys that make an op a loop or a branch.
pub struct ControlFields<'a> {
    pub body: Option<Node<'a>>,
    pub condition: Option<Node<'a>>,
    pub trips: Option<Node<'a>>,
    pub branches: Option<Node<'a>>,
}

/// What a body belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Loop,
    Branch,
}

impl<'a> Reader<'a, '_> {
    /// Gives `op`, which was read from `node`, the bodies that `control` describes.
    pub fn bodies(
        &mut self,
        op: &mut Op,
        node: Node<'a>,
        control: ControlFields<'a>,
        inputs: Option<Node<'a>>,
        scope: usize,
    ) {
        let input_count = || inputs.map_or(0, |inputs| inputs.one_or_more().count());
        let mut blocks = Vec::new();
        match control {
            ControlFields { body: None, condition: None, trips: None, branches: None } => return,
            ControlFields { body: Some(body), condition, trips, branches: None } => {
                let trips = trips.and_then(|trips| self.assumed(parse_trips, &[trips]));
                // A unit marks a loop whose trips are still open.
                op.set(keys::TRIPS, trips.map_or(Attribute::Unit, Attribute::f64));
                if let Some(condition) = condition {
                    blocks.push(self.body(condition, Owner::Loop, input_count(), scope));
                }
                blocks.push(self.body(body, Owner::Loop, input_count(), scope));
            }
            ControlFields { body: None, condition: None, trips: None, branches: Some(branches) } => {
                let branches: Vec<Node> = self.faults.keep(branches.list()).map(Vec::from_iter).unwrap_or_default();
                self.probabilities(op, &branches);
                for branch in branches {
                    blocks.push(self.body(branch, Owner::Branch, input_count(), scope));
                }
            }
            _ => {
                let message =
                    "a loop has a `body`, with `trips` and `condition` if wanted; a branch has only `branches`";
                self.faults.push(node.error(message));
                return;
            }
        }
        *op = std::mem::take(op).with_blocks(blocks);
    }

    /// Reads values as an assumption of the same meaning is read.
    fn assumed<T>(&mut self, parse: fn(&str) -> Fallible<T>, values: &[Node]) -> Option<T> {
        let texts: Vec<_> = values.iter().map(|value| self.faults.keep(value.text())).collect::<Option<_>>()?;
        self.faults.keep(values.last()?.locate(parse(&texts.join(","))))
    }

    /// The branches that state no probability share what is left.
    fn probabilities(&mut self, op: &mut Op, branches: &[Node]) {
        let stated: Vec<Node> = branches.iter().filter_map(|branch| branch.get("probability")).collect();
        let mut all = Vec::new();
        if let Some(assumed) = self.assumed(parse_probabilities, &stated) {
            let mut given = assumed.iter().copied();
            let rest = (1.0 - given.clone().sum::<f64>()).max(0.0) / (branches.len() - stated.len()).max(1) as f64;
            for branch in branches {
                let own = if branch.get("probability").is_some() { given.next() } else { None };
                all.push(Attribute::f64(own.unwrap_or(rest)));
            }
        }
        op.set(keys::PROBABILITIES, Attribute::array(all));
    }

    /// A mapping like the graph's, or just a list of ops.
    fn body(&mut self, node: Node<'a>, owner: Owner, input_count: usize, scope: usize) -> BlockId {
        let mut sections = Sections { ops: Some(node), ..Sections::default() };
        if !node.is_list() {
            let [ops, inputs, outputs, constants, probability] =
                node.fields(["ops", "inputs", "outputs", "constants", "probability"], self.faults);
            sections = Sections { inputs, constants, ops, outputs };
            if owner != Owner::Branch
                && let Some(probability) = probability
            {
                self.faults.push(probability.error("only a branch has a `probability`"));
            }
            if let Some(inputs) = inputs.filter(|inputs| inputs.one_or_more().count() > input_count) {
                self.faults.push(
                    inputs.error(format!("the body has more inputs than the op's {}", plural(input_count, "input"))),
                );
            }
        }
        self.block(node, sections, YIELD, Some(scope))
    }
}
