//! Functions and calls, which are ops like any other.

use arcstr::literal;
use foldhash::HashMap;

use super::{Attribute, BlockId, Location, Module, Op, OpId, Type, TypeKind, ValueId};
use crate::source::{Fallible, Text};

/// The op that holds a program's functions.
pub(crate) const MODULE: Text = literal!("builtin.module");
/// The op that defines or declares a function.
pub const FUNCTION: Text = literal!("func.func");
/// The op that calls a function.
pub(crate) const CALL: Text = literal!("func.call");
/// The op that ends a function.
pub const RETURN: Text = literal!("func.return");

const NAME: Text = literal!("sym_name");
const TYPE: Text = literal!("function_type");
const VISIBILITY: Text = literal!("sym_visibility");
const CALLEE: Text = literal!("callee");

/// The top-level functions by name.
pub type Symbols = HashMap<Text, OpId>;

impl Op {
    /// A call of the function with this name.
    pub fn call(callee: Text, operands: impl IntoIterator<Item = ValueId>) -> Self {
        let mut call = Self::new(CALL, operands);
        call.properties.extend([(CALLEE, Attribute::Symbol(callee))]);
        call
    }

    /// The function that a `func.call` names.
    #[inline]
    pub fn callee(&self) -> Option<&Text> {
        if self.kind == CALL { self.get(&CALLEE)?.as_symbol() } else { None }
    }

    /// Makes a call name another function.
    pub fn set_callee(&mut self, name: Text) {
        self.properties.set(CALLEE, Attribute::Symbol(name));
    }

    /// The name of a function or a module.
    pub fn symbol(&self) -> Option<&Text> {
        self.text(&NAME)
    }

    /// Names a function or a module.
    pub fn set_symbol(&mut self, name: Text) {
        self.properties.set(NAME, Attribute::String(name));
    }

    /// `public`, `private` or `nested`, where a function states it.
    pub(crate) fn visibility(&self) -> Option<&Text> {
        self.text(&VISIBILITY)
    }

    /// Whether a function can be run from outside the program.
    pub fn is_public(&self) -> bool {
        self.visibility().is_none_or(|visibility| visibility == "public")
    }

    /// Hides a function from what is outside the program.
    pub fn make_private(&mut self) {
        self.properties.set(VISIBILITY, Attribute::String(literal!("private")));
    }

    /// A function's input and result types.
    pub fn signature(&self) -> Option<(&[Type], &[Type])> {
        self.get(&TYPE)?.as_type()?.signature()
    }

    /// A function's entry block. A declaration has none.
    pub fn entry(&self) -> Option<BlockId> {
        self.blocks().next()
    }
}

impl Module {
    /// The top-level functions, in their order.
    pub fn functions(&self) -> impl Iterator<Item = OpId> + Clone {
        self[self.body()].ops.iter().copied().filter(|&op| self[op].kind == FUNCTION)
    }

    /// Refuses a module within this one. Functions are looked for only at the top, so its own would be passed over.
    pub fn check_flat(&self) -> Fallible<()> {
        match self[self.body()].ops.iter().find(|&&op| self[op].kind == MODULE) {
            Some(&inner) => {
                Err(self.error(inner, "this is one module among others").help("give each module a file of its own"))
            }
            None => Ok(()),
        }
    }

    /// The top-level functions by name, as they are at this moment.
    pub fn symbols(&self) -> Symbols {
        self.functions().filter_map(|function| Some((self[function].symbol()?.clone(), function))).collect()
    }

    /// Makes a function of a finished block, without putting it in the module's body.
    pub fn add_function(&mut self, name: Text, block: BlockId, location: Location) -> OpId {
        let mut function = Op::new(FUNCTION, []).with_blocks([block]).located(location);
        function.set_symbol(name);
        let function = self.add_op(function, []);
        self.update_signature(function);
        function
    }

    /// Puts a function at the end of the module. It gets `stem` as its name, or the first of `stem_0`, `stem_1` and so
    /// on that is not `taken`.
    pub fn insert_function(&mut self, function: OpId, stem: &str, taken: &mut Symbols) -> Text {
        // Names are taken in order, so doubling and then halving finds the first free one quickly.
        let name = |number: usize| if number == 0 { stem.into() } else { arcstr::format!("{stem}_{}", number - 1) };
        let mut low = 0;
        let mut free = 0;
        while taken.contains_key(&name(free)) {
            low = free + 1;
            free = 2 * free + 1;
        }
        while low < free {
            let middle = low.midpoint(free);
            if taken.contains_key(&name(middle)) {
                low = middle + 1;
            } else {
                free = middle;
            }
        }
        let body = self.body();
        self[function].set_symbol(name(free));
        self[body].ops.push(function);
        taken.insert(name(free), function);
        name(free)
    }

    /// Makes a function's type agree with its body.
    pub fn update_signature(&mut self, function: OpId) {
        let Some(block) = self[function].entry() else { return };
        let ty = TypeKind::Function {
            inputs: self.types_of(&self[block].arguments),
            results: self.types_of(self.returned(block)),
        };
        self[function].properties.set(TYPE, Attribute::Type(ty.into()));
    }
}
