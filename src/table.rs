//! Tables of modules, to which a new one is added in one line.

/// Declares each listed module, and a table of the constant of one name that each of them has.
///
/// `cargo fmt` does not find modules that a macro declares, so `.ci/run` gives rustfmt every file by name.
macro_rules! table {
    (const $table:ident: $ty:ty = $entry:ident of [$($module:ident),* $(,)?];) => {
        $(mod $module;)*
        const $table: $ty = &[$($module::$entry),*];
    };
}
pub(crate) use table;
