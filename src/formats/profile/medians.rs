//! A table with a median for each op of a `.tflite`, as a harness of one's own or a spreadsheet writes it.

use std::sync::Arc;

use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, Position, SourceFile, choose};

use super::{Kernel, amount};

const COLUMNS: [&str; 6] = ["kind", "subgraph", "node", "tag", "median_us", "samples"];
const KINDS: [&str; 3] = ["op", "delegate_op", "delegate_profiled_op"];

/// The header's offset and its separator, if this is such a table. What comes before is a log.
pub fn header(file: &SourceFile) -> Option<(usize, u8)> {
    let is_header = |line: &str| !line.starts_with('#') && line.to_lowercase().contains("median_us");
    let (offset, line) = file.lines().find(|(_, line)| is_header(line))?;
    Some((offset, b";,".iter().copied().find(|each| line.as_bytes().contains(each)).unwrap_or(b'\t')))
}

pub fn read(file: &Arc<SourceFile>, (start, separator): (usize, u8), faults: &mut Diagnostics) -> Vec<Kernel> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All).comment(Some(b'#'));
    // The text is UTF-8 and rows may have any length, so no row fails to read.
    let rows = builder.from_reader(&file.text.as_bytes()[start..]).into_records().flatten();
    let mut rows = rows.filter(|row| row.iter().any(|cell| !cell.is_empty()));
    let header = rows.next().unwrap_or_default();
    let column = |name: &str| {
        let mut found = header.iter().enumerate().filter(|(_, each)| each.eq_ignore_ascii_case(name));
        let error = || file.span(Position::offset(start)).error(format!("the header needs one column `{name}`"));
        faults.keep(found.next().filter(|_| found.next().is_none()).map(|(column, _)| column).ok_or_else(error))
    };
    let columns = COLUMNS.map(column);
    let rows = rows.filter(|row| *row != header && !columns.contains(&None));
    let kernel = |row: csv::StringRecord| {
        // A row's position is where the one before it ended.
        let rest = &file.text[start + row.position()?.byte() as usize..];
        let span = file.span(Position::offset(file.text.len() - rest.trim_start().len()));
        if row.len() != header.len() {
            faults.push(span.error(format!("this row has {} cells, and the header {}", row.len(), header.len())));
            return None;
        }
        let [kind, graph, index, tag, time, samples] = columns.map(|column| &row[column.unwrap_or(0)]);
        let kind = faults.keep(choose("kind of row", kind, KINDS, |kind| kind).map_err(|error| error.at(span.clone())));
        let mut checked = |number: Fallible<f64>| faults.keep(number.map_err(|error| error.at(span.clone())));
        let [time, samples] = [time, samples].map(|cell| checked(amount(cell)));
        let position = match kind? {
            "op" => {
                let [graph, index] = [graph, index].map(|cell| checked(whole_number(cell)));
                Some(Position::Operator { graph: graph? as u32, index: index? as u32 })
            }
            // Its time is already within that of its delegate's row.
            "delegate_op" => return None,
            _ => None,
        };
        Some(Kernel::summary(position, tag, time?, samples?))
    };
    rows.filter_map(kernel).collect()
}

fn whole_number(cell: &str) -> Fallible<f64> {
    let number = amount(cell).ok().filter(|number| number.fract() == 0.0);
    number.ok_or_else(|| Diagnostic::new(format!("`{cell:.40}` is not the index that belongs here")))
}
