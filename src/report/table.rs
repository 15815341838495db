//! Plain aligned columns.

use std::fmt;

use opplace_graph::source::printable;

pub struct Table {
    /// For each column, `<` to align it left or `>` to align it right.
    alignment: &'static str,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(alignment: &'static str) -> Self {
        Self { alignment, rows: Vec::new() }
    }

    /// Whether there is more than a row of headings.
    pub fn has_body(&self) -> bool {
        self.rows.len() > 1
    }

    pub fn row(&mut self, cells: &[&str]) {
        self.rows.push(cells.iter().map(|cell| printable(cell)).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = |column: usize| {
            self.rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..self.alignment.len()).map(width).collect();
        for row in &self.rows {
            let cells = row.iter().zip(&widths).zip(self.alignment.chars()).filter(|((_, width), _)| **width > 0);
            let line: String = cells
                .map(
                    |((cell, width), side)| {
                        if side == '>' { format!("  {cell:>width$}") } else { format!("  {cell:<width$}") }
                    },
                )
                .collect();
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
