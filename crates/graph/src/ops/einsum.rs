//! An `Einsum` equation, bound to its operands' shapes.

use std::collections::BTreeMap;

use super::Operands;
use crate::ir::Shape;

/// The axes that `...` covers come before all letters, and count down to -1.
type Label = i32;

pub struct Einsum {
    sizes: BTreeMap<Label, i64>,
    output: Vec<Label>,
}

fn labels(term: &str, covered: usize) -> Vec<Label> {
    let letters = |text: &str| text.bytes().filter(u8::is_ascii_alphabetic).map(Label::from).collect::<Vec<_>>();
    match term.split_once("...") {
        Some((before, after)) => [letters(before), (-(covered as Label)..0).collect(), letters(after)].concat(),
        None => letters(term),
    }
}

impl Einsum {
    pub fn new<'a>(equation: &str, mut operands: impl Iterator<Item = Option<&'a [i64]>>) -> Option<Self> {
        let (inputs, output) =
            equation.split_once("->").map_or((equation, None), |(inputs, output)| (inputs, Some(output)));
        let mut sizes = BTreeMap::new();
        let mut counts = BTreeMap::<Label, usize>::new();
        for term in inputs.split(',') {
            let shape = operands.next()??;
            let labels = Some(labels(term, shape.len().checked_sub(labels(term, 0).len())?))
                .filter(|all| all.len() == shape.len())?;
            for (label, &size) in labels.into_iter().zip(shape) {
                sizes.entry(label).and_modify(|known| *known = if *known == 1 { size } else { *known }).or_insert(size);
                *counts.entry(label).or_default() += 1;
            }
        }
        let output = match output {
            Some(term) => labels(term, sizes.range(..0).count()),
            None => {
                counts.into_iter().filter(|&(label, count)| label < 0 || count == 1).map(|(label, _)| label).collect()
            }
        };
        Some(Self { sizes, output })
    }

    pub fn shape(&self) -> Option<Shape> {
        self.output.iter().map(|label| self.sizes.get(label).copied()).collect()
    }
}

/// Each term of each sum takes a product, if there are several operands, and an addition.
pub fn einsum_flops(equation: &str, operands: &Operands) -> Option<f64> {
    let einsum = Einsum::new(equation, (0..operands.inputs.len()).map(|operand| operands.input(operand)))?;
    Some(einsum.sizes.values().map(|&size| size as f64).product::<f64>() * operands.inputs.len().min(2) as f64)
}
