//! The families of ops that opplace knows. Each is a folder here that implements `Dialect`, and a line in the table
//! below.
//!
//! Other code does not ask a dialect directly. It asks [`crate::ops`], which finds the op's dialect and adds what holds
//! for all of them.

mod dialect;
mod spelling;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

pub(crate) use self::dialect::{Classes, Dialect, Properties, ShortForm};
pub use self::spelling::{Spelling, is_near_miss};

/// Declares each folder as a module, and lists its dialect. `cargo fmt` does not look for modules inside a macro, so
/// name them to it: `cargo fmt -- crates/graph/src/dialects/*/mod.rs`.
macro_rules! dialects {
    ($($visibility:vis $folder:ident::$dialect:ident,)*) => {
        $($visibility mod $folder;)*

        pub(crate) static DIALECTS: &[&dyn Dialect] = &[$(&$folder::$dialect),*];
    };
}

dialects! {
    pub(crate) tfl::LiteRt,
    pub onnx::Onnx,
    pub(crate) builtin::Builtin,
    pub tf::TensorFlow,
    pub hlo::Hlo,
    llm::LanguageModels,
}

/// Answers for the ops of any other namespace, and for the ops of a scenario that have none. Nothing is known of them.
struct Unknown;

impl Dialect for Unknown {
    fn namespaces(&self) -> &'static [(&'static str, Classes)] {
        &[]
    }
}

/// A namespace, and the dialect that answers for it.
type Entry = (&'static str, &'static dyn Dialect);

/// The namespaces by their first byte. Every op is asked about many times, and this is faster than hashing its kind.
static BY_INITIAL: LazyLock<[Vec<Entry>; 256]> = LazyLock::new(|| {
    let mut table = [const { Vec::new() }; 256];
    for &dialect in DIALECTS {
        for &(namespace, _) in dialect.namespaces() {
            table[usize::from(namespace.as_bytes()[0])].push((namespace, dialect));
        }
    }
    table
});

/// The dialect whose namespace a kind of op starts with.
pub(crate) fn dialect_of(kind: &str) -> &'static dyn Dialect {
    let Some(initial) = kind.bytes().next() else { return &Unknown };
    for &(namespace, dialect) in &BY_INITIAL[usize::from(initial)] {
        if kind.as_bytes().get(namespace.len()) == Some(&b'.') && kind.starts_with(namespace) {
            return dialect;
        }
    }
    &Unknown
}
