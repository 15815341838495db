//! A table with a median for each op of a `.tflite`, as a harness of one's own or a spreadsheet writes it.

use std::sync::Arc;

use csv::StringRecord;
use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, Position, SourceFile, Span, choose};

use super::{Kernel, amount};

const KINDS: [&str; 3] = ["op", "delegate_op", "delegate_profiled_op"];

/// Where a table starts in its file, and how its cells are separated.
pub struct Header {
    offset: usize,
    separator: u8,
}

/// The header, if the file has such a table. What comes before it is a log.
pub fn header(file: &SourceFile) -> Option<Header> {
    let is_header = |line: &str| !line.starts_with('#') && line.to_lowercase().contains("median_us");
    let (offset, line) = file.lines().find(|(_, line)| is_header(line))?;
    let separator = b";,".iter().copied().find(|each| line.as_bytes().contains(each)).unwrap_or(b'\t');
    Some(Header { offset, separator })
}

pub fn read(file: &Arc<SourceFile>, Header { offset, separator }: Header, faults: &mut Diagnostics) -> Vec<Kernel> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All).comment(Some(b'#'));
    // The text is UTF-8 and rows may have any length, so no row fails to read.
    let rows = builder.from_reader(&file.text.as_bytes()[offset..]).into_records().flatten();
    let mut rows = rows.filter(|row| row.iter().any(|cell| !cell.is_empty()));
    let header = rows.next().unwrap_or_default();
    let Some(columns) = Columns::find(&header, &file.span(Position::offset(offset)), faults) else { return Vec::new() };
    let mut kernels = Vec::new();
    let mut medians = Vec::new();
    // Tables that were joined repeat their header.
    for row in rows.filter(|row| *row != header) {
        let Some(position) = row.position() else { continue };
        // A row's position is where the one before it ended.
        let rest = &file.text[offset + position.byte() as usize..];
        let span = file.span(Position::offset(file.text.len() - rest.trim_start().len()));
        if row.len() != header.len() {
            faults.push(span.error(format!("this row has {} cells, and the header {}", row.len(), header.len())));
        } else if let Some(kernel) = columns.kernel(&row, &span, faults) {
            kernels.push(kernel);
            medians.push((row[columns.median].to_owned(), span));
        }
    }
    faults.keep(check_points(&medians));
    kernels
}

/// Refuses a column whose points may stand between thousands, as in `55`, `474` and `41.160`. A program that writes three
/// decimals does so for every number, and one that drops zeros does not leave three each time.
fn check_points(cells: &[(String, Span)]) -> Fallible<()> {
    let is_short = |text: &str| (1..=3).contains(&text.len()) && text.bytes().all(|each| each.is_ascii_digit());
    let is_grouped = |text: &str| {
        text.split_once('.')
            .is_some_and(|(high, low)| is_short(high) && !high.starts_with('0') && is_short(low) && low.len() == 3)
    };
    let Some((first, span)) = cells.iter().find(|(text, _)| is_grouped(text)) else { return Ok(()) };
    let has_whole_number = cells.iter().any(|(text, _)| is_short(text));
    if !has_whole_number || !cells.iter().all(|(text, _)| is_short(text) || is_grouped(text)) {
        return Ok(());
    }
    let error = span
        .error(format!("`{first}` may mean {} us, since the other times are whole numbers", first.replace('.', "")));
    Err(error.help("write nothing between thousands; if these are decimals, give every time as many"))
}

/// The position of each column that is read.
struct Columns {
    kind: usize,
    subgraph: usize,
    node: usize,
    tag: usize,
    median: usize,
    samples: usize,
}

impl Columns {
    /// Reports every column that is missing or is there twice.
    fn find(header: &StringRecord, span: &Span, faults: &mut Diagnostics) -> Option<Self> {
        let mut column = |name: &str| {
            let mut found = (0..header.len()).filter(|&column| header[column].eq_ignore_ascii_case(name));
            if let (Some(only), None) = (found.next(), found.next()) {
                return Some(only);
            }
            faults.push(span.error(format!("the header needs one column `{name}`")));
            None
        };
        let kind = column("kind");
        let subgraph = column("subgraph");
        let node = column("node");
        let tag = column("tag");
        let median = column("median_us");
        let samples = column("samples");
        Some(Self { kind: kind?, subgraph: subgraph?, node: node?, tag: tag?, median: median?, samples: samples? })
    }

    /// `None` for a row that is passed over, or after reporting every faulty cell of it.
    fn kernel(&self, row: &StringRecord, span: &Span, faults: &mut Diagnostics) -> Option<Kernel> {
        let kind = choose("kind of row", &row[self.kind], KINDS, |kind| kind);
        let kind = faults.keep(kind.map_err(|error| error.at(span.clone())));
        let mut checked = |number: Fallible<f64>| faults.keep(number.map_err(|error| error.at(span.clone())));
        let time = checked(amount(&row[self.median]));
        let samples = checked(amount(&row[self.samples]));
        let position = match kind? {
            "op" => {
                let graph = checked(whole_number(&row[self.subgraph]));
                let index = checked(whole_number(&row[self.node]));
                Some(Position::Operator { graph: graph? as u32, index: index? as u32 })
            }
            // Its time is already within that of its delegate's row.
            "delegate_op" => return None,
            _ => None,
        };
        Some(Kernel::summary(position, &row[self.tag], time?, samples?))
    }
}

fn whole_number(cell: &str) -> Fallible<f64> {
    let number = amount(cell).ok().filter(|number| number.fract() == 0.0);
    number.ok_or_else(|| Diagnostic::new(format!("`{cell:.40}` is not the index that belongs here")))
}
