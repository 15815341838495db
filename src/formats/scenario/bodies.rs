//! Reads the bodies of a scenario's loops and branches.

use opplace_graph::ir::{Attribute, BlockId, Op, keys};
use opplace_graph::ops::{Assumptions, YIELD};
use opplace_graph::source::plural;

use super::graph::{Reader, Sections};
use crate::formats::document::Node;

impl<'a> Reader<'a, '_> {
    /// `control` holds the op's `body`, `condition`, `trips` and `branches`.
    pub fn bodies(
        &mut self,
        op: &mut Op,
        node: Node<'a>,
        control: [Option<Node<'a>>; 4],
        inputs: Option<Node<'a>>,
        scope: usize,
    ) {
        let input_count = || inputs.map_or(0, |inputs| inputs.one_or_more().count());
        let blocks = match control {
            [None, None, None, None] => return,
            [Some(body), condition, trips, None] => {
                let trips = trips.and_then(|trips| self.assumed("trips", &[trips]));
                // A unit marks a loop whose trips are still open.
                op.set(keys::TRIPS, trips.map_or(Attribute::Unit, |assumed| Attribute::f64(assumed.trips[0].value)));
                condition.into_iter().chain([body]).map(|body| self.body(body, false, input_count(), scope)).collect()
            }
            [None, None, None, Some(branches)] => {
                let branches: Vec<Node> = self.faults.keep(branches.list()).into_iter().flatten().collect();
                self.probabilities(op, &branches);
                branches.into_iter().map(|branch| self.body(branch, true, input_count(), scope)).collect::<Vec<_>>()
            }
            _ => {
                return self.faults.push(node.error(
                    "a loop has a `body`, with `trips` and `condition` if wanted; a branch has only `branches`",
                ));
            }
        };
        *op = std::mem::take(op).with_blocks(blocks);
    }

    /// Checks values as the flag of the same meaning does.
    fn assumed(&mut self, kind: &str, values: &[Node]) -> Option<Assumptions> {
        let texts: Vec<_> = values.iter().map(|value| self.faults.keep(value.text())).collect::<Option<_>>()?;
        let mut assumptions = Assumptions::default();
        self.faults.keep(assumptions.add(kind, "", &texts.join(","), values.last()?.span()))?;
        Some(assumptions)
    }

    /// The branches that state no probability share what is left.
    fn probabilities(&mut self, op: &mut Op, branches: &[Node]) {
        let stated: Vec<Node> = branches.iter().filter_map(|branch| branch.get("probability")).collect();
        let mut all = Vec::new();
        if let Some(assumed) = self.assumed("probability", &stated) {
            let mut given = assumed.probabilities[0].value.iter().copied();
            let rest = (1.0 - given.clone().sum::<f64>()).max(0.0) / (branches.len() - stated.len()).max(1) as f64;
            all.extend(
                branches.iter().map(|branch| branch.get("probability").and_then(|_| given.next()).unwrap_or(rest)),
            );
        }
        op.set(keys::PROBABILITIES, Attribute::array(all.into_iter().map(Attribute::f64)));
    }

    /// A mapping like the graph's, or just a list of ops.
    fn body(&mut self, node: Node<'a>, is_branch: bool, input_count: usize, scope: usize) -> BlockId {
        let mut sections = Sections { ops: Some(node), ..Sections::default() };
        if !node.is_list() {
            let [ops, inputs, outputs, constants, probability] =
                node.fields(["ops", "inputs", "outputs", "constants", "probability"], self.faults);
            sections = Sections { inputs, constants, ops, outputs };
            if let Some(probability) = probability.filter(|_| !is_branch) {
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
