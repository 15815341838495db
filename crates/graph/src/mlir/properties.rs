//! The attributes that each known op defines. Text may put them among the others, but MLIR prints them apart.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::dialects::DIALECTS;

static PROPERTIES: LazyLock<HashMap<String, Vec<&str>>> = LazyLock::new(|| {
    let mut all = HashMap::<String, Vec<&str>>::default();
    for (namespace, rows) in DIALECTS.iter().flat_map(|dialect| dialect.properties()) {
        for (names, keys) in *rows {
            for name in names.split(' ') {
                all.entry(format!("{namespace}.{name}")).or_default().extend(keys.split(' '));
            }
        }
    }
    all
});

pub fn properties_of(kind: &str) -> &'static [&'static str] {
    PROPERTIES.get(kind).map_or(&[], Vec::as_slice)
}
