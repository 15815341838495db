//! The shape and the work of a sum of products in Einstein's notation, such as `ij,jk->ik`.

use std::collections::BTreeMap;

use super::Operands;
use crate::ir::Shape;

/// A letter's code. The axes that `...` covers come before all letters, and count up to -1.
type Label = i32;

/// An equation, bound to its operands' shapes.
struct Equation {
    sizes: BTreeMap<Label, i64>,
    output: Vec<Label>,
}

/// The labels of a term whose `...` covers so many axes.
fn labels(term: &str, covered: usize) -> Vec<Label> {
    let letters = |text: &str| text.bytes().filter(u8::is_ascii_alphabetic).map(Label::from).collect::<Vec<_>>();
    match term.split_once("...") {
        Some((before, after)) => [letters(before), (-(covered as Label)..0).collect(), letters(after)].concat(),
        None => letters(term),
    }
}

impl Equation {
    fn new<'a>(text: &str, mut operands: impl Iterator<Item = Option<&'a [i64]>>) -> Option<Self> {
        let (inputs, output) = match text.split_once("->") {
            Some((inputs, output)) => (inputs, Some(output)),
            None => (text, None),
        };
        let mut sizes = BTreeMap::new();
        let mut counts = BTreeMap::<Label, usize>::new();
        for term in inputs.split(',') {
            let shape = operands.next()??;
            let covered = shape.len().checked_sub(labels(term, 0).len())?;
            let labels = labels(term, covered);
            if labels.len() != shape.len() {
                return None;
            }
            for (label, &size) in labels.into_iter().zip(shape) {
                // A size of one is broadcast to any other.
                let known = sizes.entry(label).or_insert(size);
                if *known == 1 {
                    *known = size;
                }
                *counts.entry(label).or_default() += 1;
            }
        }
        let output = match output {
            Some(term) => labels(term, sizes.range(..0).count()),
            // Without an arrow, the letters that are repeated are summed over.
            None => counts.keys().copied().filter(|label| *label < 0 || counts[label] == 1).collect(),
        };
        Some(Self { sizes, output })
    }
}

pub(crate) fn shape(equation: &str, operands: &[Shape]) -> Option<Shape> {
    let equation = Equation::new(equation, operands.iter().map(|shape| Some(&shape[..])))?;
    equation.output.iter().map(|label| equation.sizes.get(label).copied()).collect()
}

/// Each term of each sum takes a product, if there are several operands, and an addition.
pub(crate) fn flops(equation: &str, operands: &Operands) -> Option<f64> {
    let equation = Equation::new(equation, (0..operands.inputs.len()).map(|operand| operands.input(operand)))?;
    let terms: f64 = equation.sizes.values().map(|&size| size as f64).product();
    Some(terms * operands.inputs.len().min(2) as f64)
}
