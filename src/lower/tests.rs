//! Graphs of switches and merges against the structured programs that they were made from.

use std::fmt::Write;

use fastrand::Rng;
use foldhash::HashMap;
use opplace_graph::ir::{BlockId, Module, ValueId};
use opplace_graph::mlir;
use opplace_graph::source::SourceFile;

use super::lower;
use crate::testing::{load_mlir, seeds};

/// Computes a number from the values that are in scope.
enum Expression {
    Value(usize),
    Add(Box<Self>, Box<Self>),
    IfLess {
        left: Box<Self>,
        right: Box<Self>,
        then: Box<Self>,
        otherwise: Box<Self>,
    },
    /// Starts from `first`, and on each trip computes `step`, which sees the last result as one more value.
    Repeat {
        trips: i64,
        first: Box<Self>,
        step: Box<Self>,
    },
}

impl Expression {
    fn random(rng: &mut Rng, values: usize, depth: usize) -> Self {
        let kind = if depth == 0 { 0 } else { rng.usize(..4) };
        let trips = rng.i64(0..4);
        let mut inner = |more: usize| Box::new(Self::random(rng, values + more, depth - 1));
        match kind {
            1 => Self::Add(inner(0), inner(0)),
            2 => Self::IfLess { left: inner(0), right: inner(0), then: inner(0), otherwise: inner(0) },
            3 => Self::Repeat { trips, first: inner(0), step: inner(1) },
            _ => Self::Value(rng.usize(..values)),
        }
    }

    fn value(&self, values: &[i64]) -> i64 {
        match self {
            Self::Value(index) => values[*index],
            Self::Add(left, right) => left.value(values).wrapping_add(right.value(values)),
            Self::IfLess { left, right, then, otherwise } => {
                if left.value(values) < right.value(values) {
                    then.value(values)
                } else {
                    otherwise.value(values)
                }
            }
            Self::Repeat { trips, first, step } => {
                let mut carried = first.value(values);
                for _ in 0..*trips {
                    carried = step.value(&[values, &[carried]].concat());
                }
                carried
            }
        }
    }
}

/// Writes an expression as the text of a graph, with the switches, merges and frames of TensorFlow 1.
#[derive(Default)]
struct GraphText {
    lines: Vec<String>,
    names: usize,
}

const NUMBER: &str = "tensor<i64>";

impl GraphText {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn define(&mut self, name: &str, kind: &str, operands: &[&str], rest: &str) {
        let count = if matches!(kind, "Switch" | "Merge") { 2 } else { 1 };
        let inputs = vec![NUMBER; operands.len()].join(", ");
        let results = vec![NUMBER; count].join(", ");
        let operands = operands.join(", ");
        self.lines.push(format!("{name}:{count}, {name}.c = {kind}({operands}) {rest} : ({inputs}) -> ({results})"));
    }

    fn node(&mut self, kind: &str, operands: &[&str], rest: &str) -> String {
        let name = self.name();
        self.define(&name, kind, operands, rest);
        name
    }

    /// A constant runs where the node that it waits for does.
    fn constant(&mut self, value: i64, beside: &str) -> String {
        let pivot = self.node("Identity", &[beside], "");
        self.node("Const", &[], &format!("[{pivot}.c] {{value = dense<{value}> : {NUMBER}}}"))
    }

    fn write(&mut self, expression: &Expression, values: &[String]) -> String {
        match expression {
            Expression::Value(index) => values[*index].clone(),
            Expression::Add(left, right) => {
                let left = self.write(left, values);
                let right = self.write(right, values);
                self.node("AddV2", &[&left, &right], "")
            }
            Expression::IfLess { left, right, then, otherwise } => {
                let left = self.write(left, values);
                let right = self.write(right, values);
                let test = self.node("Less", &[&left, &right], "");
                let switches: Vec<String> =
                    values.iter().map(|value| self.node("Switch", &[value, &test], "")).collect();
                let side =
                    |output: usize| switches.iter().map(|switch| format!("{switch}#{output}")).collect::<Vec<_>>();
                let then = self.write(then, &side(1));
                let otherwise = self.write(otherwise, &side(0));
                self.node("Merge", &[&then, &otherwise], "")
            }
            Expression::Repeat { trips, first, step } => self.repeat(*trips, first, step, values),
        }
    }

    /// The loop carries a counter, every value in scope, and last its own result.
    fn repeat(&mut self, trips: i64, first: &Expression, step: &Expression, values: &[String]) -> String {
        let frame = format!("{{frame_name = \"{}\"}}", self.name());
        let mut firsts = vec![self.constant(0, &values[0])];
        firsts.extend(values.iter().cloned().chain([self.write(first, values)]));
        let nexts: Vec<String> = firsts.iter().map(|_| self.name()).collect();
        let mut merges = Vec::new();
        for (first, next) in firsts.iter().zip(&nexts) {
            let entered = self.node("Enter", &[first], &frame);
            merges.push(self.node("Merge", &[&entered, next], ""));
        }
        let limit = self.constant(trips, &merges[0]);
        let test = self.node("Less", &[&merges[0], &limit], "");
        let test = self.node("LoopCond", &[&test], "");
        let switches: Vec<String> = merges.iter().map(|merged| self.node("Switch", &[merged, &test], "")).collect();
        let mut inside: Vec<String> = switches.iter().map(|switch| format!("{switch}#1")).collect();
        let one = self.constant(1, &inside[0]);
        let stepped = self.write(step, &inside[1..]);
        inside[0] = self.node("AddV2", &[&inside[0], &one], "");
        inside[values.len() + 1] = stepped;
        for (next, value) in nexts.iter().zip(&inside) {
            self.define(next, "NextIteration", &[value], "");
        }
        self.node("Exit", &[&switches[values.len() + 1]], "")
    }

    /// The whole graph, with its nodes shuffled.
    fn text(expression: &Expression, rng: &mut Rng) -> String {
        let mut graph = Self::default();
        let inputs = [0, 1].map(|index| graph.node("_Arg", &[], &format!("{{index = {index}}}")));
        let result = graph.write(expression, &inputs);
        rng.shuffle(&mut graph.lines);
        let mut text = format!("tfg.graph #tf_type.version<producer = 1> {{\n{}\n", graph.lines.join("\n"));
        writeln!(text, "%end = _Retval({result}) : {NUMBER}\n}}").unwrap();
        text
    }
}

fn run(module: &Module, block: BlockId, arguments: &[i64], values: &mut HashMap<ValueId, i64>) -> Vec<i64> {
    values.extend(module[block].arguments.iter().copied().zip(arguments.iter().copied()));
    for op in module.inner_ops(block).iter().map(|&op| &module[op]) {
        let mut operands: Vec<i64> = op.operands.iter().map(|value| values[value]).collect();
        let blocks: Vec<_> = op.blocks().collect();
        let results = match op.kind.as_str() {
            "tf.Const" => op.get("value").unwrap().as_integers().unwrap(),
            "tf.Identity" | "tf.ToBool" => operands,
            "tf.AddV2" => vec![operands[0].wrapping_add(operands[1])],
            "tf.Less" => vec![(operands[0] < operands[1]).into()],
            "tf.IfRegion" => run(module, blocks[usize::from(operands[0] == 0)], &[], values),
            "tf.WhileRegion" => {
                while run(module, blocks[0], &operands, values)[0] != 0 {
                    operands = run(module, blocks[1], &operands, values);
                }
                operands
            }
            other => panic!("`{other}` is left over"),
        };
        values.extend(op.results().zip(results));
    }
    module.returned(block).iter().map(|value| values[value]).collect()
}

#[test]
fn a_graph_in_any_order_computes_what_its_loops_and_branches_did() {
    for seed in seeds(300) {
        let mut rng = Rng::with_seed(seed);
        let expression = Expression::random(&mut rng, 2, 3);
        let mut module = mlir::parse(&SourceFile::new("graph", GraphText::text(&expression, &mut rng))).unwrap();
        lower(&mut module).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let block = module[module.functions().next().unwrap()].entry().unwrap();
        for inputs in [[1, 10], [7, -3]] {
            assert_eq!(
                run(&module, block, &inputs, &mut HashMap::default()),
                [expression.value(&inputs)],
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_frame_is_priced_for_each_of_its_counted_trips() {
    let double = Expression::Add(Expression::Value(2).into(), Expression::Value(2).into());
    let repeat = Expression::Repeat { trips: 37, first: Expression::Value(0).into(), step: double.into() };
    let text = GraphText::text(&repeat, &mut Rng::with_seed(0));
    let problem = load_mlir(&text).unwrap().problem().clone();
    assert_eq!(problem.scopes.iter().map(|scope| scope.frequency).collect::<Vec<_>>(), [1.0, 38.0, 37.0]);
}

#[test]
fn a_graph_with_no_structure_is_refused_by_name() {
    let cases = [
        (r#"%a, %c = Neg(%b) name("a") : (T) -> (T)  %b, %d = Neg(%a) name("b") : (T) -> (T)"#, "cycle: `a` reads `b`"),
        (r#"%m:2, %c = Merge(%x, %x) name("m") : (T, T) -> (T, T)"#, "`m` (tf_executor.Merge) must join"),
        (r#"%e, %c = Exit(%x) name("e") : (T) -> (T)"#, "`e` (tf_executor.Exit) is in no loop"),
        (
            r#"%s:2, %c = Switch(%x, %x) : (T, T) -> (T, T)  %a, %d = Add(%s#0, %s#1) name("a") : (T, T) -> (T)"#,
            "`a` (tf.Add) reads from branches or loops that never run together",
        ),
    ];
    for (nodes, expected) in cases {
        let text = format!("tfg.graph #v.v {{ %x, %p = Placeholder : () -> (T)  {nodes} }}").replace('T', NUMBER);
        let error = load_mlir(&text).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
