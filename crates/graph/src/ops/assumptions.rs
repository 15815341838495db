//! What a user tells us that the graph cannot: sizes, trip counts and the odds of branches.

use std::cell::Cell;
use std::fmt;

use crate::dialects::onnx;
use crate::ir::{Scalar, Shape, Type};
use crate::source::{Diagnostic, Fallible, Pattern, Span};

/// Keeps the product over nested loops far from overflow.
pub(super) const MAX_TRIPS: f64 = 1e9;
/// A model is priced once for each combination of sizes.
const MAX_COMBINATIONS: usize = 64;

/// A fact about a run that the graph cannot tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assumption {
    /// What sort of fact it is.
    pub kind: AssumptionKind,
    /// The dimension, tensor or op that it is about. It may be a glob.
    pub name: String,
    /// The value, written as [`AssumptionKind`] shows.
    pub value: String,
}

impl Assumption {
    /// Assumes that `name` has `value`.
    pub fn new(kind: AssumptionKind, name: impl Into<String>, value: impl ToString) -> Self {
        Self { kind, name: name.into(), value: value.to_string() }
    }

    /// The kind, the name and the value, as placed programs, manifests and timings store them.
    #[doc(hidden)]
    pub fn to_row(&self) -> Vec<&str> {
        vec![self.kind.name(), &self.name, &self.value]
    }

    /// `None` for anything that [`Self::to_row`] does not give.
    #[doc(hidden)]
    pub fn from_row(row: &[impl AsRef<str>]) -> Option<Self> {
        let [kind, name, value] = row else { return None };
        let kind = AssumptionKind::ALL.into_iter().find(|each| each.name() == kind.as_ref())?;
        Some(Self::new(kind, name.as_ref(), value.as_ref()))
    }
}

/// What an assumption can be about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum AssumptionKind {
    /// The size of an open dimension, named by itself, as `batch`, or as `INPUT:AXIS`: `4`. With several, as in
    /// `16,128,512`, one plan is best on average over them and fits the largest.
    Dim,
    /// The shape of an input, or of a tensor whose size depends on the data: `100x4`.
    Shape,
    /// How many trips a loop makes: `40`.
    Trips,
    /// The probability of a branch op's first branches: `0.7,0.2`.
    Probability,
}

impl AssumptionKind {
    /// In the order in which files list them.
    pub const ALL: [Self; 4] = [Self::Dim, Self::Shape, Self::Trips, Self::Probability];

    /// Its key under a scenario's `assume`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dim => "dim",
            Self::Shape => "shape",
            Self::Trips => "trips",
            Self::Probability => "probability",
        }
    }
}

/// An [`Assumption`] whose value has been read.
#[derive(Clone, Debug)]
pub(crate) struct Assumed<T> {
    pub name: Pattern,
    pub value: T,
    /// The value as it was written.
    pub text: String,
    pub span: Span,
    used: Cell<bool>,
}

impl<T> Assumed<T> {
    fn new(written: &Assumption, value: Fallible<T>, span: Span) -> Fallible<Self> {
        let value = value.map_err(|error| error.at(span.clone()))?;
        let text = written.value.clone();
        Ok(Self { name: Pattern::new(&written.name), value, text, span, used: Cell::new(false) })
    }

    /// Whether it has ever matched a name.
    pub fn is_used(&self) -> bool {
        self.used.get()
    }

    /// The last of `all` that matches one of `names`. Those that it overrules count as used too.
    pub fn find<'a>(all: &'a [Self], names: &[&str]) -> Option<&'a Self> {
        // Brackets are taken as themselves if that matches, since many names have them.
        let is_plain = |each: &Self| names.iter().any(|name| each.name.matches_plainly(name));
        let has_plain = all.iter().any(is_plain);
        let mut found = None;
        for each in all {
            if is_plain(each) || !has_plain && names.iter().any(|name| each.name.matches(name)) {
                each.used.set(true);
                found = Some(each);
            }
        }
        found
    }
}

/// All the assumptions for one settling of a program.
#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    /// One that has several sizes has the largest here.
    pub(crate) dims: Vec<Assumed<i64>>,
    /// The place of each of those, with its sizes in rising order.
    varied: Vec<(usize, Vec<i64>)>,
    /// Each with its element type, if that is given too.
    pub(crate) shapes: Vec<Assumed<(Shape, Option<Scalar>)>>,
    pub(crate) trips: Vec<Assumed<f64>>,
    pub(crate) probabilities: Vec<Assumed<Vec<f64>>>,
}

impl Assumptions {
    /// Reads an assumption that was made at `span`. A later one overrules an earlier one.
    pub fn add(&mut self, written: &Assumption, span: Span) -> Fallible<()> {
        let text = &written.value;
        match written.kind {
            AssumptionKind::Dim => {
                let sizes = sizes(text).map_err(|error| error.at(span.clone()))?;
                let largest = sizes[sizes.len() - 1];
                self.varied.retain(|(earlier, _)| self.dims[*earlier].name.text() != written.name);
                if sizes.len() > 1 {
                    self.varied.push((self.dims.len(), sizes));
                }
                if self.varied.iter().fold(1, |count, (_, sizes)| sizes.len().saturating_mul(count)) > MAX_COMBINATIONS
                {
                    self.varied.pop();
                    return Err(
                        span.error(format!("the dimensions have over {MAX_COMBINATIONS} combinations of sizes"))
                    );
                }
                self.dims.push(Assumed::new(written, Ok(largest), span)?);
            }
            AssumptionKind::Shape => {
                let shape = shape(text).ok_or_else(|| shape_fault(text));
                self.shapes.push(Assumed::new(written, shape, span)?);
            }
            AssumptionKind::Trips => self.trips.push(Assumed::new(written, parse_trips(text), span)?),
            AssumptionKind::Probability => {
                self.probabilities.push(Assumed::new(written, parse_probabilities(text), span)?)
            }
        }
        Ok(())
    }

    /// One for each combination of the sizes of the dimensions that have several, with the largest last.
    pub fn at_each_size(&self) -> Vec<(Dims, Self)> {
        let mut all = vec![(Dims::default(), Self { varied: Vec::new(), ..self.clone() })];
        for (position, sizes) in &self.varied {
            for (dims, assumptions) in std::mem::take(&mut all) {
                for &size in sizes {
                    let mut dims = dims.clone();
                    let mut assumptions = assumptions.clone();
                    assumptions.dims[*position].value = size;
                    dims.0.push((self.dims[*position].name.text().to_owned(), size));
                    all.push((dims, assumptions));
                }
            }
        }
        all
    }
}

/// One size for each dimension that has several. It prints as `batch=1, seq=16`.
#[derive(Clone, Debug, Default)]
pub struct Dims(pub Vec<(String, i64)>);

impl fmt::Display for Dims {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pairs: Vec<String> = self.0.iter().map(|(name, size)| format!("{name}={size}")).collect();
        f.write_str(&pairs.join(", "))
    }
}

/// The sizes of one dimension, in rising order. There is at least one.
fn sizes(text: &str) -> Fallible<Vec<i64>> {
    let list = text.trim().trim_start_matches(['[', '(']).trim_end_matches([']', ')']);
    if list.split(',').skip(1).any(|part| part.len() == 3 && part.starts_with('0')) {
        return Err(is_not(text, "a list of sizes").help("a comma goes between sizes, and not between thousands"));
    }
    let sizes: Option<Vec<i64>> = list.strip_suffix(',').unwrap_or(list).split(',').map(size).collect();
    let expected = if text.contains(',') { "a list of whole numbers from 1 up" } else { "a whole number from 1 up" };
    let mut sizes = sizes.ok_or_else(|| is_not(text, expected))?;
    sizes.sort_unstable();
    sizes.dedup();
    Ok(sizes)
}

fn is_not(text: &str, expected: &str) -> Diagnostic {
    Diagnostic::new(format!("`{text}` is not {expected}"))
}

/// What stands for a shape in a hint, such as `AxB` for one of rank two. It is no shape itself, so it cannot be pasted
/// by mistake.
pub fn shape_placeholder(rank: Option<usize>) -> String {
    match rank {
        None => "AxBx...".into(),
        Some(0) => "scalar".into(),
        Some(rank) => ('A'..='Z').cycle().take(rank).map(String::from).collect::<Vec<_>>().join("x"),
    }
}

fn shape_fault(text: &str) -> Diagnostic {
    let is_letter = |part: &str| matches!(part.trim().as_bytes(), [b'A'..=b'Z']);
    if text.split(['x', ',']).any(is_letter) {
        Diagnostic::new(format!("`{text}` only stands for a shape"))
            .help("put the tensor's size in the place of each letter")
    } else {
        is_not(text, "a shape such as 1x224x224x3")
    }
}

/// How many trips a loop makes.
pub fn parse_trips(text: &str) -> Fallible<f64> {
    trips(text).ok_or_else(|| is_not(text, "a number of trips from 0 to 1e9"))
}

/// The probabilities of an op's first branches, with commas between.
pub fn parse_probabilities(text: &str) -> Fallible<Vec<f64>> {
    let expected = "the probability of the first branch, or of each with commas between, at most 1 in all";
    probabilities(text).ok_or_else(|| is_not(text, expected))
}

fn size(text: &str) -> Option<i64> {
    text.trim().replace('_', "").parse().ok().filter(|&size| size >= 1)
}

/// `scalar` stands for the shape with no dimensions. An element type may follow, as in `1x10xf32`. Python's lists and
/// tuples are read too: `[1, 10]`, `(10,)` and `()`.
fn shape(text: &str) -> Option<(Shape, Option<Scalar>)> {
    let mut scalars = (1..).map_while(onnx::element_type).filter_map(|element| element.scalar());
    let typed =
        text.rsplit_once('x').and_then(|(sizes, last)| Some((sizes, scalars.find(|each| each.to_string() == last)?)));
    let (text, element) = typed.map_or((text, None), |(sizes, element)| (sizes, Some(element)));
    let text = text.trim();
    let within = |open, close| text.strip_prefix(open)?.strip_suffix(close).map(str::trim);
    let text = match within('[', ']').or(within('(', ')')) {
        Some("") => "scalar",
        Some(sizes) => sizes.strip_suffix(',').unwrap_or(sizes),
        None => text,
    };
    let parts = text.split(['x', ',']).filter(|_| text != "scalar");
    let shape: Shape =
        parts.map(|part| if part.trim() == "0" { Some(0) } else { size(part) }).collect::<Option<_>>()?;
    Type::is_within_limit(&shape).then_some((shape, element))
}

/// A static type as an assumption about a shape gives it.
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
