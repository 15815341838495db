//! LiteRT's profiles: the `Run Order` tables of its profiler and of `benchmark_model`, as text or CSV, and rows of medians.

use std::sync::{Arc, LazyLock};

use regex_lite::Regex;

use super::{Kernel, Key};
use crate::cost::checked;
use crate::source::{Diagnostic, Fallible, Position, SourceFile};

const MEDIANS_HEADER: [&str; 6] = ["kind", "subgraph", "node", "tag", "median_us", "samples"];

/// The type, which may hold spaces and commas; a start or not; the first and the mean time; two shares; the memory; the
/// runs; and the name.
static ROW: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^\s*(.*?)(?:_N){1,2}_(N)_S_S_N_(N)_(.*?)\s*$";
    let pattern = pattern.replace('_', r"[\s,]+").replace('S', "(?:N|-?nan)%").replace('N', r"-?[0-9][0-9.e+-]*");
    Regex::new(&pattern).expect("the pattern is sound")
});

pub fn read(file: &Arc<SourceFile>) -> Fallible<Vec<Kernel>> {
    let (mut kernels, mut offset, mut table) = (Vec::new(), 0, Table::None);
    let mut graph = Some(0);
    for whole in file.text.split_inclusive('\n') {
        let (line, span) = (whole.trim(), file.span(Position::offset(offset)));
        offset += whole.len();
        let lower = line.to_lowercase();
        if line.split('\t').eq(MEDIANS_HEADER) {
            table = Table::Medians;
        } else if line.contains("=====") {
            table = if line.contains("Run Order") { Table::RunOrder } else { Table::None };
        } else if let Some((_, rest)) = lower.split_once("subgraph (index: ") {
            (graph, table) = (rest.split([',', ')']).next().and_then(|index| index.parse().ok()), Table::None);
        } else if lower.contains("primary graph") || lower.contains("profiling info for") {
            (graph, table) = (Some(0), Table::None);
        } else if lower.starts_with("delegate internal") {
            // These times are already within those of the delegates' own rows.
            (graph, table) = (None, Table::None);
        } else if line.is_empty() && table == Table::RunOrder {
            table = Table::None;
        } else {
            let kernel = match (table, graph) {
                (Table::Medians, _) if !line.is_empty() => median_row(line),
                (Table::RunOrder, Some(graph)) if !lower.contains("node type") => run_order_row(line, graph),
                _ => Ok(None),
            };
            kernels.extend(kernel.map_err(|error| error.at(span))?);
        }
    }
    Ok(kernels)
}

#[derive(Clone, Copy, PartialEq)]
enum Table {
    None,
    RunOrder,
    Medians,
}

fn number<T: std::str::FromStr>(text: &str) -> Fallible<T> {
    text.trim().parse().map_err(|_| Diagnostic::new(format!("`{text:.40}` is not the number that belongs here")))
}

fn kernel(position: Position, op_type: &str, is_own: bool, time: f64, runs: &str) -> Fallible<Option<Kernel>> {
    let key = (is_own && !op_type.contains("Delegate")).then_some(Key::Position(position));
    let op_type = op_type.split('/').next().unwrap_or(op_type).into();
    Ok(Some(Kernel { key, op_type, times: vec![checked(time)?], runs: checked(number(runs)?)?, ..Kernel::default() }))
}

/// An op's name ends in its index. Rows without one time the runtime's own set-up.
fn run_order_row(line: &str, graph: u32) -> Fallible<Option<Kernel>> {
    let row = ROW.captures(line).ok_or_else(|| Diagnostic::new("this is no row of a `Run Order` table"))?;
    let Some((name, Ok(index))) = row[4].rsplit_once(':').map(|(name, index)| (name, index.parse())) else {
        return Ok(None);
    };
    let is_own = name.starts_with('[') && name != "[Delegate]";
    kernel(Position::Operator { graph, index }, &row[1], is_own, 1e3 * number::<f64>(&row[2])?, &row[3])
}

fn median_row(line: &str) -> Fallible<Option<Kernel>> {
    let [kind, graph, index, tag, time, samples] = line.split('\t').collect::<Vec<_>>()[..] else {
        return Err(Diagnostic::new("this row does not have six columns with tabs between them"));
    };
    match kind {
        "op" => kernel(
            Position::Operator { graph: number(graph)?, index: number(index)? },
            tag,
            true,
            number(time)?,
            samples,
        ),
        // Its time is already within that of its delegate's row.
        "delegate_op" => Ok(None),
        _ => kernel(Position::WholeFile, tag, false, number(time)?, samples),
    }
}
