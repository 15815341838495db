//! What a user tells us that the graph cannot: sizes, trip counts and the odds of branches.

use std::cell::Cell;

use crate::dialects::onnx;
use crate::ir::{Scalar, Shape, Type};
use crate::source::{Diagnostic, Fallible, Pattern, Span};

/// Keeps the product over nested loops far from overflow.
const MAX_TRIPS: f64 = 1e9;

#[derive(Clone, Debug)]
pub struct Assumption<T> {
    pub name: Pattern,
    pub value: T,
    /// The value as it was written.
    pub text: String,
    pub span: Span,
    used: Cell<bool>,
}

impl<T> Assumption<T> {
    pub fn is_used(&self) -> bool {
        self.used.get()
    }

    /// The last of `all` that matches one of `names`.
    pub fn find<'a>(all: &'a [Self], names: &[&str]) -> Option<&'a Self> {
        let is_match = |each: &&Self| names.iter().any(|name| each.name.text() == *name || each.name.matches(name));
        all.iter().filter(is_match).inspect(|each| each.used.set(true)).last()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    pub dims: Vec<Assumption<i64>>,
    /// Each with its element type, if that is given too.
    pub shapes: Vec<Assumption<(Shape, Option<Scalar>)>>,
    pub trips: Vec<Assumption<f64>>,
    pub probabilities: Vec<Assumption<Vec<f64>>>,
}

impl Assumptions {
    /// The flags without their dashes, which are also a scenario's keys under `assume`.
    pub const KINDS: [&str; 4] = ["dim", "shape", "trips", "probability"];

    /// Adds `--KIND NAME=TEXT`. A later assumption overrides an earlier one.
    pub fn add(&mut self, kind: &str, name: &str, text: &str, span: Span) -> Fallible<()> {
        fn push<T>(all: &mut Vec<Assumption<T>>, value: Option<T>, name: &str, text: &str, span: &Span) -> Option<()> {
            let name = Pattern::new(name);
            let text = text.to_owned();
            let span = span.clone();
            all.push(Assumption { name, value: value?, text, span, used: Cell::new(false) });
            Some(())
        }
        let (added, expected) = match kind {
            "dim" => (push(&mut self.dims, size(text), name, text, &span), "a whole number from 1 up"),
            "shape" => (push(&mut self.shapes, shape(text), name, text, &span), "a shape such as 1x224x224x3"),
            "trips" => (push(&mut self.trips, trips(text), name, text, &span), "a number of trips from 0 to 1e9"),
            _ => (
                push(&mut self.probabilities, probabilities(text), name, text, &span),
                "the probability of the first branch, or of each with commas between, at most 1 in all",
            ),
        };
        added.ok_or_else(|| Diagnostic::new(format!("`{text}` is not {expected}")).at(span))
    }

    /// Every assumption as its kind, name and text.
    pub fn written(&self) -> Vec<[&str; 3]> {
        fn rows<'a, T>(kind: &'a str, all: &'a [Assumption<T>]) -> impl Iterator<Item = [&'a str; 3]> {
            all.iter().map(move |each| [kind, each.name.text(), &each.text])
        }
        let [dim, shape, trips, probability] = Self::KINDS;
        let sizes = rows(dim, &self.dims).chain(rows(shape, &self.shapes));
        sizes.chain(rows(trips, &self.trips)).chain(rows(probability, &self.probabilities)).collect()
    }
}

fn size(text: &str) -> Option<i64> {
    text.trim().replace('_', "").parse().ok().filter(|&size| size >= 1)
}

/// `scalar` stands for the shape with no dimensions. An element type may follow, as in `1x10xf32`.
fn shape(text: &str) -> Option<(Shape, Option<Scalar>)> {
    let mut scalars = (1..).map_while(onnx::element_type).filter_map(|element| element.scalar());
    let typed =
        text.rsplit_once('x').and_then(|(sizes, last)| Some((sizes, scalars.find(|each| each.to_string() == last)?)));
    let (text, element) = typed.map_or((text, None), |(sizes, element)| (sizes, Some(element)));
    let parts = text.split(['x', ',']).filter(|_| text != "scalar");
    let shape: Shape =
        parts.map(|part| if part.trim() == "0" { Some(0) } else { size(part) }).collect::<Option<_>>()?;
    Type::is_within_limit(&shape).then_some((shape, element))
}

/// A static type as `--shape` takes it.
pub fn shape_text(ty: &Type) -> String {
    let sizes: Vec<String> = ty.shape().unwrap_or_default().iter().map(i64::to_string).collect();
    let element = ty.scalar().map(|scalar| format!("x{scalar}")).unwrap_or_default();
    format!("{}{element}", if sizes.is_empty() { "scalar".into() } else { sizes.join("x") })
}

fn trips(text: &str) -> Option<f64> {
    text.trim().replace('_', "").parse().ok().filter(|trips| (0.0..=MAX_TRIPS).contains(trips))
}

fn probabilities(text: &str) -> Option<Vec<f64>> {
    let probability = |part: &str| match part.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
        None => part.trim().parse().ok(),
    };
    let all: Vec<f64> = text.split(',').map(probability).collect::<Option<_>>()?;
    (all.iter().all(|each| *each >= 0.0) && all.iter().sum::<f64>() <= 1.0 + 1e-9).then_some(all)
}
