//! One description of a result, from which both its text and its page are made. So a page cannot leave out what its
//! command prints.

use std::fmt;

use opplace_graph::source::printable;
use serde::Serialize;
use serde_json::value::RawValue;

use super::Table;

#[derive(Default, Serialize)]
pub struct Description(Vec<Part>);

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Part {
    /// Says what the result is of.
    Title {
        text: String,
    },
    /// The answer. Its first row has a name, a figure, and what is to be said of that.
    Headline {
        table: Table,
    },
    /// Text leaves the heading out, and the whole part if the table is empty. A page then says `if_empty`.
    Table {
        heading: String,
        table: Table,
        if_empty: Option<&'static str>,
    },
    Paragraph {
        text: String,
    },
    /// It follows the part before without a gap.
    Line {
        text: String,
    },
    /// Something to type into a shell.
    Command {
        text: String,
        follows_closely: bool,
    },
    Notes {
        notes: Vec<String>,
    },
    /// A table that only a page has room for. It may start folded.
    Detail {
        heading: String,
        table: Table,
        is_folded: bool,
    },
    /// What only a page can draw. `picture` names the script's function that draws it.
    Picture {
        heading: String,
        picture: &'static str,
        data: Box<RawValue>,
    },
}

impl Description {
    pub fn titled(title: &str) -> Self {
        Self(vec![Part::Title { text: printable(title) }])
    }

    pub fn add(&mut self, part: Part) {
        self.0.push(part);
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn table(&mut self, heading: &str, table: Table) {
        self.add(Part::Table { heading: heading.to_owned(), table, if_empty: None });
    }

    pub fn paragraph(&mut self, text: &str) {
        self.add(Part::Paragraph { text: printable(text) });
    }

    pub fn line(&mut self, text: &str) {
        self.add(Part::Line { text: printable(text) });
    }

    pub fn notes(&mut self, notes: &[String]) {
        if !notes.is_empty() {
            self.add(Part::Notes { notes: notes.iter().map(|note| printable(note)).collect() });
        }
    }

    pub fn picture(&mut self, heading: &str, picture: &'static str, data: &impl Serialize) {
        let data = serde_json::value::to_raw_value(data).expect("a picture's data has only keys that are text");
        self.add(Part::Picture { heading: heading.to_owned(), picture, data });
    }
}

/// What a description is made for. A page has room for every row, and its pictures take time to work out.
#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    Text,
    Page,
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut gap = "";
        for part in &self.0 {
            match part {
                Part::Table { table, .. } if !table.has_body() => continue,
                Part::Detail { .. } | Part::Picture { .. } => continue,
                Part::Headline { table } | Part::Table { table, .. } => write!(f, "{gap}{table}")?,
                Part::Line { text } | Part::Command { text, follows_closely: true } => writeln!(f, "{text}")?,
                Part::Title { text } | Part::Paragraph { text } | Part::Command { text, .. } => {
                    writeln!(f, "{gap}{text}")?
                }
                Part::Notes { notes } => {
                    f.write_str(gap)?;
                    for note in notes {
                        writeln!(f, "note: {note}")?;
                    }
                }
            }
            gap = "\n";
        }
        Ok(())
    }
}
