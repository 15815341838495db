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

/// What the rows of a table are.
#[derive(Clone, Copy)]
enum Section {
    /// The ops of the subgraph with this number.
    Graph(u32),
    /// The kernels within delegates.
    Delegate,
    Unknown,
}

pub fn read(file: &Arc<SourceFile>, faults: &mut Diagnostics) -> Vec<Kernel> {
    let mut kernels = Vec::new();
    let mut of_delegates = Vec::new();
    let mut section = Section::Graph(0);
    let mut is_in_table = false;
    for (offset, line) in file.lines() {
        let line = line.trim();
        let lower = line.to_lowercase();
        if line.contains("=====") {
            is_in_table = line.contains("Run Order");
        } else if let Some((_, rest)) = lower.split_once("subgraph (index: ") {
            let index = rest.split([',', ')']).next().and_then(|index| index.parse().ok());
            section = index.map_or(Section::Unknown, Section::Graph);
            is_in_table = false;
        } else if lower.contains("primary graph") || lower.contains("profiling info for") {
            section = Section::Graph(0);
            is_in_table = false;
        } else if lower.starts_with("delegate internal") {
            section = Section::Delegate;
            is_in_table = false;
        } else if line.is_empty() {
            is_in_table = false;
        } else if is_in_table && !lower.contains("node type") {
            let (list, graph) = match section {
                Section::Graph(graph) => (&mut kernels, Some(graph)),
                Section::Delegate => (&mut of_delegates, None),
                Section::Unknown => continue,
            };
            list.extend(
                faults.keep(row(line, graph).map_err(|error| error.at(file.span(Position::offset(offset))))).flatten(),
            );
        }
    }
    if !of_delegates.is_empty() {
        // A delegate's own row holds the times of its kernels once more.
        kernels.retain(|kernel| kernel.key.is_some() || !kernel.op_type.contains("Delegate"));
        kernels.append(&mut of_delegates);
    }
    kernels
}

/// An op's name ends in its index. Rows without one time the runtime's own set-up.
fn row(line: &str, graph: Option<u32>) -> Fallible<Option<Kernel>> {
    let row = ROW.captures(line).ok_or_else(|| Diagnostic::new("this is no row of a `Run Order` table"))?;
    let Some((name, Ok(index))) = row["name"].rsplit_once(':').map(|(name, index)| (name, index.parse())) else {
        return Ok(None);
    };
    let is_own = name.starts_with('[') && name != "[Delegate]";
    let position = graph.filter(|_| is_own).map(|graph| Position::Operator { graph, index });
    let time = checked(MICROSECONDS_PER_MILLISECOND * amount(&row["mean"])?)?;
    Ok(Some(Kernel::summary(position, &row["type"], time, amount(&row["runs"])?)))
}
