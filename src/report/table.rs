//! Aligned columns of text, with what a page adds to them: links, bars, and an order to sort by.

use std::fmt;

use opplace_arena::Id;
use opplace_graph::source::printable;
use opplace_solver::problem::{DeviceId, OpIndex, SubgraphId};
use serde::Serialize;

#[derive(Serialize)]
pub struct Table {
    /// For each column, `<` to align it left or `>` to align it right.
    alignment: &'static str,
    /// Whether the first row names the columns.
    has_headings: bool,
    rows: Vec<Row>,
    /// What each part of a row's bar stands for.
    legend: Vec<&'static str>,
}

#[derive(Default, Serialize)]
pub struct Row {
    cells: Vec<String>,
    /// By column.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    links: Vec<(usize, Link)>,
    /// By column, the figure behind a cell. A page can sort by a table whose rows have any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values: Vec<(usize, f64)>,
    /// The lengths of the parts of a bar, in any unit that all rows share.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    bar: Vec<f64>,
    /// The device whose colour the bar has.
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<usize>,
}

/// A box of a page's graph.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Op(usize),
    Subgraph(usize),
}

impl Link {
    pub fn op(op: OpIndex) -> Self {
        Self::Op(op.index())
    }

    pub fn subgraph(id: SubgraphId) -> Self {
        Self::Subgraph(id.index())
    }
}

impl Row {
    pub fn link(&mut self, column: usize, link: Link) -> &mut Self {
        self.links.push((column, link));
        self
    }

    pub fn value(&mut self, column: usize, value: f64) -> &mut Self {
        self.values.push((column, value));
        self
    }

    pub fn bar(&mut self, parts: &[f64]) -> &mut Self {
        self.bar = parts.to_vec();
        self
    }

    pub fn coloured(&mut self, device: DeviceId) -> &mut Self {
        self.device = Some(device.index());
        self
    }
}

impl Table {
    /// A table whose first row will name its columns.
    pub fn new(alignment: &'static str) -> Self {
        Self { alignment, has_headings: true, rows: Vec::new(), legend: Vec::new() }
    }

    pub fn without_headings(alignment: &'static str) -> Self {
        Self { has_headings: false, ..Self::new(alignment) }
    }

    pub fn with_legend(self, legend: &[&'static str]) -> Self {
        Self { legend: legend.to_vec(), ..self }
    }

    /// Whether there is more than a row of headings.
    pub fn has_body(&self) -> bool {
        self.rows.len() > usize::from(self.has_headings)
    }

    pub fn row(&mut self, cells: &[&str]) -> &mut Row {
        self.rows.push_mut(Row { cells: cells.iter().map(|cell| printable(cell)).collect(), ..Row::default() })
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.cells.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..self.alignment.len()).map(width).collect();
        for row in &self.rows {
            let mut line = String::new();
            for ((cell, &width), side) in row.cells.iter().zip(&widths).zip(self.alignment.chars()) {
                if width > 0 {
                    line += &if side == '>' { format!("  {cell:>width$}") } else { format!("  {cell:<width$}") };
                }
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
