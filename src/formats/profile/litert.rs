//! LiteRT's profiles: the `Run Order` tables of its profiler and of `benchmark_model`, as text or CSV.

use std::sync::{Arc, LazyLock};

use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, Position, SourceFile};
use regex_lite::Regex;

use super::{Kernel, amount};
use crate::cost::checked;

const MICROSECONDS_PER_MILLISECOND: f64 = 1e3;

/// A row of a table. Its columns are the op's type, which may hold spaces and commas; in some versions a start time;
/// the time of the first run and the mean time; two percentages; the memory; the number of runs; and the name.
static ROW: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r"[\s,]+";
    let number = r"-?[0-9][0-9.e+-]*";
    let share = format!("(?:{number}|-?nan)%");
    let times = format!("(?:{gap}{number}){{1,2}}{gap}(?<mean>{number})");
    let pattern = format!(
        r"^\s*(?<type>.*?){times}{gap}{share}{gap}{share}{gap}{number}{gap}(?<runs>{number}){gap}(?<name>.*?)\s*$"
    );
    Regex::new(&pattern).expect("the pattern is sound")
});

pub fn read(file: &Arc<SourceFile>, faults: &mut Diagnostics) -> Vec<Kernel> {
    let mut kernels = Vec::new();
    // The subgraph that the rows belong to, or `None` where they are to be passed over.
    let mut graph = Some(0);
    let mut is_in_table = false;
    for (offset, line) in file.lines() {
        let line = line.trim();
        let lower = line.to_lowercase();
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
        } else if is_in_table
            && !lower.contains("node type")
            && let Some(graph) = graph
        {
            match row(line, graph) {
                Ok(Some(kernel)) => kernels.push(kernel),
                Ok(None) => {}
                Err(error) => faults.push(error.at(file.span(Position::offset(offset)))),
            }
        }
    }
    kernels
}

/// An op's name ends in its index. Rows without one time the runtime's own set-up.
fn row(line: &str, graph: u32) -> Fallible<Option<Kernel>> {
    let row = ROW.captures(line).ok_or_else(|| Diagnostic::new("this is no row of a `Run Order` table"))?;
    let Some((name, Ok(index))) = row["name"].rsplit_once(':').map(|(name, index)| (name, index.parse())) else {
        return Ok(None);
    };
    let is_own = name.starts_with('[') && name != "[Delegate]";
    let position = is_own.then_some(Position::Operator { graph, index });
    let time = checked(MICROSECONDS_PER_MILLISECOND * amount(&row["mean"])?)?;
    Ok(Some(Kernel::summary(position, &row["type"], time, amount(&row["runs"])?)))
}
