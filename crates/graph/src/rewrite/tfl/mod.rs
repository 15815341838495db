//! The named rewrites, which all replace LiteRT's ops by others of LiteRT's, and the tidying of such programs.

mod arithmetic;
mod builder;
mod conversion;
mod movement;
mod simplify;

use self::builder::Builder;
pub use self::builder::{Quirks, constant};
pub use self::conversion::{Conversion, conversion};
pub use self::simplify::{merge_reshapes, simplify};
use super::Replacement;
use crate::ir::{Attribute, Module, OpId, ValueId, ValueMap, keys};
use crate::source::{Fallible, choose};

/// Makes the new ops and gives what stands for the old op's results, or `None` where the rewrite does not hold.
type Build = fn(&mut Builder) -> Option<Vec<ValueId>>;

struct Rewrite {
    /// What a cost model calls it.
    name: &'static str,
    /// The kind of op that it replaces.
    kind: &'static str,
    build: Build,
}

/// None applies to its own result, so every chain of them ends.
const ALL: &[Rewrite] = &[
    Rewrite { name: "pack-to-concatenation", kind: "tfl.pack", build: movement::pack },
    Rewrite { name: "split-to-slices", kind: "tfl.split", build: movement::split },
    Rewrite { name: "split-v-to-slices", kind: "tfl.split_v", build: movement::split_v },
    Rewrite { name: "sub-to-add", kind: "tfl.sub", build: arithmetic::sub },
    Rewrite { name: "conv-with-bias", kind: "tfl.conv_2d", build: arithmetic::conv_bias },
    Rewrite { name: "slice-to-4d", kind: "tfl.slice", build: movement::slice },
    Rewrite { name: "fully-connected-to-conv", kind: "tfl.fully_connected", build: arithmetic::fully_connected },
    Rewrite { name: "concatenation-to-4d", kind: "tfl.concatenation", build: movement::concatenation },
    Rewrite {
        name: "squared-difference-to-mul",
        kind: "tfl.squared_difference",
        build: arithmetic::squared_difference,
    },
    Rewrite { name: "mean-to-pool", kind: "tfl.mean", build: arithmetic::mean_to_pool },
    Rewrite { name: "mean-then-rescale", kind: "tfl.mean", build: arithmetic::mean_then_rescale },
];

/// A set of rewrites, with one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rewrites(u16);

impl Rewrites {
    /// Every rewrite.
    pub const ALL: Self = Self((1 << ALL.len()) - 1);

    /// The set of the one rewrite with this name.
    pub fn named(name: &str) -> Fallible<Self> {
        let positions: [usize; ALL.len()] = std::array::from_fn(|position| position);
        choose("rewrite", name, positions, |position| ALL[position].name).map(|position| Self(1 << position))
    }

    fn positions(self) -> impl Iterator<Item = usize> + Clone {
        (0..ALL.len()).filter(move |position| self.0 >> position & 1 == 1)
    }

    /// Each member, as a set of its own.
    pub fn each(self) -> impl Iterator<Item = Self> {
        self.positions().map(|position| Self(1 << position))
    }

    /// The names of the members.
    pub fn names(self) -> impl Iterator<Item = &'static str> + Clone {
        self.positions().map(|position| ALL[position].name)
    }

    /// The members of both sets.
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether every member of `other` is one of these.
    pub fn contains(self, other: Self) -> bool {
        self.with(other) == self
    }

    /// Whether a member replaces ops of this kind.
    pub fn concern(self, kind: &str) -> bool {
        self.0 != 0 && self.positions().any(|position| ALL[position].kind == kind)
    }

    /// The value of [`keys::REWRITES`].
    pub fn to_attribute(self) -> Attribute {
        Attribute::array(self.names().map(Attribute::string))
    }

    /// The reverse of [`Self::to_attribute`].
    pub fn from_attribute(names: &Attribute) -> Fallible<Self> {
        let mut all = Self::default();
        for name in names.items() {
            all = all.with(Self::named(name.as_text().map_or("", |name| name))?);
        }
        Ok(all)
    }

    /// Rewrites an op, and then the new ops, until no member applies. The new ops are in no block yet.
    pub fn apply(self, module: &mut Module, op: OpId, quirks: Quirks) -> Option<Replacement> {
        let replacement = self.chain(module, op, quirks)?;
        let declared = module[op].get(&keys::DECLARED_TYPES).map_or(Vec::new(), |types| types.items().to_vec());
        for (&result, ty) in replacement.results.iter().zip(declared) {
            let maker = module.defining_op(result).expect("a rewrite makes each of its results");
            module[maker].set(keys::DECLARED_TYPES, Attribute::array([ty]));
        }
        Some(replacement)
    }

    /// The replacement of an op by the first member that applies to it.
    fn first_step(self, module: &mut Module, op: OpId, quirks: Quirks) -> Option<Replacement> {
        for rewrite in self.positions().map(|position| &ALL[position]) {
            if module[op].kind != rewrite.kind {
                continue;
            }
            let mut builder = Builder::new(module, op, quirks);
            if let Some(results) = (rewrite.build)(&mut builder)
                && let Some(replacement) = builder.finish(results)
            {
                return Some(replacement);
            }
        }
        None
    }

    fn chain(self, module: &mut Module, op: OpId, quirks: Quirks) -> Option<Replacement> {
        let first = self.first_step(module, op, quirks)?;
        let mut ops = Vec::new();
        let mut replaced = ValueMap::default();
        for new in first.ops {
            module.replace_uses(new, &replaced);
            match self.chain(module, new, quirks) {
                Some(inner) => {
                    replaced.extend(module[new].results().zip(inner.results));
                    ops.extend(inner.ops);
                }
                None => ops.push(new),
            }
        }
        let results = first.results.iter().map(|result| *replaced.get(result).unwrap_or(result)).collect();
        Some(Replacement { ops, results })
    }
}
