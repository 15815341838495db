//! LiteRT's profiles: the `Run Order` tables of its profiler and of `benchmark_model`, as text or CSV.

use std::sync::{Arc, LazyLock};

use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, Position, SourceFile};
use regex_lite::Regex;

use super::{Kernel, amount};
use crate::cost::checked;

/// The type, which may hold spaces and commas; a start or not; the first and the mean time; two shares; the memory; the
/// runs; and the name.
static ROW: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^\s*(.*?)(?:_N){1,2}_(N)_S_S_N_(N)_(.*?)\s*$";
    let pattern = pattern.replace('_', r"[\s,]+").replace('S', "(?:N|-?nan)%").replace('N', r"-?[0-9][0-9.e+-]*");
    Regex::new(&pattern).expect("the pattern is sound")
});

pub fn read(file: &Arc<SourceFile>, faults: &mut Diagnostics) -> Vec<Kernel> {
    let mut kernels = Vec::new();
    let mut graph = Some(0);
    let mut is_in_table = false;
    for (offset, line) in file.lines() {
        let (line, lower) = (line.trim(), line.trim().to_lowercase());
        if line.contains("=====") {
            is_in_table = line.contains("Run Order");
        } else if let Some((_, rest)) = lower.split_once("subgraph (index: ") {
            graph = rest.split([',', ')']).next().and_then(|index| index.parse().ok());
            is_in_table = false;
        } else if lower.contains("primary graph") || lower.contains("profiling info for") {
            graph = Some(0);
            is_in_table = false;
        } else if lower.starts_with("delegate internal") {
            // These times are already within those of the delegates' own rows.
            graph = None;
            is_in_table = false;
        } else if line.is_empty() {
            is_in_table = false;
        } else if let Some(graph) = graph.filter(|_| is_in_table && !lower.contains("node type")) {
            let kernel = row(line, graph).map_err(|error| error.at(file.span(Position::offset(offset))));
            kernels.extend(faults.keep(kernel).flatten());
        }
    }
    kernels
}

/// An op's name ends in its index. Rows without one time the runtime's own set-up.
fn row(line: &str, graph: u32) -> Fallible<Option<Kernel>> {
    let row = ROW.captures(line).ok_or_else(|| Diagnostic::new("this is no row of a `Run Order` table"))?;
    let Some((name, Ok(index))) = row[4].rsplit_once(':').map(|(name, index)| (name, index.parse())) else {
        return Ok(None);
    };
    let is_own = name.starts_with('[') && name != "[Delegate]";
    let position = is_own.then_some(Position::Operator { graph, index });
    Ok(Some(Kernel::summary(position, &row[1], checked(1e3 * amount(&row[2])?)?, amount(&row[3])?)))
}
