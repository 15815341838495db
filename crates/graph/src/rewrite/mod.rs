//! Named replacements of one op by others that compute the same, and the tidying that follows them.
//!
//! Nothing here knows of devices or costs: a cost model lists the rewrites that a device wants.

mod arithmetic;
mod builder;
mod movement;
mod replace;
mod simplify;
pub mod tf;

use self::builder::Builder;
pub use self::builder::{Quirks, constant, conversion};
pub use self::replace::{Replacement, replace_ops, try_replace_ops};
pub use self::simplify::{merge_equal_ops, merge_reshapes, simplify};
use crate::ir::{Attribute, Module, OpId, ValueId, ValueMap, keys};
use crate::source::{Fallible, choose};

/// Gives what stands for the op's results, or `None` where the rewrite does not hold.
type Pattern = fn(&mut Builder) -> Option<Vec<ValueId>>;

/// Each rewrite's name, and the kind of op that it replaces. None applies to its own result, so every chain ends.
const ALL: [(&str, &str, Pattern); 11] = [
    ("pack-to-concatenation", "tfl.pack", movement::pack),
    ("split-to-slices", "tfl.split", movement::split),
    ("split-v-to-slices", "tfl.split_v", movement::split_v),
    ("sub-to-add", "tfl.sub", arithmetic::sub),
    ("conv-with-bias", "tfl.conv_2d", arithmetic::conv_bias),
    ("slice-to-4d", "tfl.slice", movement::slice),
    ("fully-connected-to-conv", "tfl.fully_connected", arithmetic::fully_connected),
    ("concatenation-to-4d", "tfl.concatenation", movement::concatenation),
    ("squared-difference-to-mul", "tfl.squared_difference", arithmetic::squared_difference),
    ("mean-to-pool", "tfl.mean", arithmetic::mean_to_pool),
    ("mean-then-rescale", "tfl.mean", arithmetic::mean_then_rescale),
];

/// A set of rewrites.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rewrites(u16);

impl Rewrites {
    pub const ALL: Self = Self((1 << ALL.len()) - 1);

    /// The set of the one rewrite with this name.
    pub fn named(name: &str) -> Fallible<Self> {
        let positions: [usize; ALL.len()] = std::array::from_fn(|position| position);
        choose("rewrite", name, positions, |position| ALL[position].0).map(|position| Self(1 << position))
    }

    fn positions(self) -> impl Iterator<Item = usize> + Clone {
        (0..ALL.len()).filter(move |position| self.0 >> position & 1 == 1)
    }

    /// Each member, as a set of its own.
    pub fn each(self) -> impl Iterator<Item = Self> {
        self.positions().map(|position| Self(1 << position))
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> + Clone {
        self.positions().map(|position| ALL[position].0)
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn contains(self, other: Self) -> bool {
        self.with(other) == self
    }

    /// Whether a member replaces ops of this kind.
    pub fn concern(self, kind: &str) -> bool {
        self.0 != 0 && self.positions().any(|position| ALL[position].1 == kind)
    }

    /// The value of [`keys::REWRITES`].
    pub fn to_attribute(self) -> Attribute {
        Attribute::array(self.names().map(Attribute::string))
    }

    pub fn from_attribute(names: &Attribute) -> Fallible<Self> {
        let named = |name: &Attribute| Self::named(name.as_text().map_or("", |name| name));
        names.items().iter().map(named).try_fold(Self::default(), |all, one| Ok(all.with(one?)))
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

    fn chain(self, module: &mut Module, op: OpId, quirks: Quirks) -> Option<Replacement> {
        let first = self.positions().map(|position| ALL[position]).find_map(|(_, kind, pattern)| {
            if module[op].kind != kind {
                return None;
            }
            let mut builder = Builder::new(module, op, quirks);
            let results = pattern(&mut builder)?;
            builder.finish(results)
        })?;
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
