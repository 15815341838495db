//! The families of ops that opplace knows. Each is a folder here that implements `Dialect`, and a line in the table
//! below.
//!
//! Other code does not ask a dialect directly. It asks [`crate::ops`], which finds the op's dialect and adds what holds
//! for all of them.

mod dialect;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

pub(crate) use self::dialect::{Classes, Dialect, Properties, ShortForm};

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
}

/// Answers for the ops of any other namespace, and for the ops of a scenario that have none. Nothing is known of them.
struct Unknown;

impl Dialect for Unknown {
    fn namespaces(&self) -> &'static [(&'static str, Classes)] {
        &[]
    }
}

static BY_NAMESPACE: LazyLock<Vec<(&str, &dyn Dialect)>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for &dialect in DIALECTS {
        all.extend(dialect.namespaces().iter().map(|&(namespace, _)| (namespace, dialect)));
    }
    all
});

/// The dialect whose namespace a kind of op starts with.
pub(crate) fn dialect_of(kind: &str) -> &'static dyn Dialect {
    // Every op is asked about many times. Where its dot stands rules out most namespaces, which is faster than hashing.
    for &(namespace, dialect) in BY_NAMESPACE.iter() {
        if kind.as_bytes().get(namespace.len()) == Some(&b'.') && kind.starts_with(namespace) {
            return dialect;
        }
    }
    &Unknown
}
