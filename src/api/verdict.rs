//! Verifying a placed program.

use opplace_graph::source::{Error, ErrorKind, printable, setting};

use super::in_memory;
use crate::verify::Finding;
use crate::{Checks, Input, report, stages};

/// Checks a placed program against the host and device call rules, and whatever else `checks` gives.
///
/// A program that breaks a rule is no error here: the [`Verdict`] lists what it breaks.
///
/// ```
/// use opplace::{Checks, Input, Job};
///
/// let text = Job::new("scenarios/mobilenet_v2.yaml").place()?.to_mlir();
/// let placed = Input::bytes("placed.mlir", text);
/// let under = |name: &str| opplace::verify(&placed, &Checks { cost_model: Some(name.into()), ..Checks::default() });
/// assert!(under("phone")?.is_sound());
/// assert!(!under("coral")?.is_sound());
/// # Ok::<(), opplace::Error>(())
/// ```
pub fn verify(placed: &Input, checks: &Checks) -> Result<Verdict, Error> {
    let stages::Checked { findings, remark } = stages::check(placed, checks)?;
    Ok(Verdict { name: placed.name(), had_cost_model: checks.cost_model.is_some(), findings, remark })
}

/// What [`verify`] found.
pub struct Verdict {
    name: String,
    had_cost_model: bool,
    findings: Vec<Finding>,
    remark: Option<String>,
}

/// One place where a program breaks a rule.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Violation {
    /// The rule's number in `docs/reference/placed-programs.md`.
    pub rule: usize,
    /// The op or function at fault, where there is one.
    pub op: Option<String>,
    /// As `file:line:column`.
    pub location: String,
    /// What is wrong.
    pub message: String,
}

impl Verdict {
    /// Whether the program breaks no rule that was checked.
    pub fn is_sound(&self) -> bool {
        self.findings.is_empty()
    }

    /// By rule.
    pub fn violations(&self) -> impl Iterator<Item = Violation> {
        self.findings.iter().map(|finding| Violation {
            rule: finding.rule as usize,
            op: finding.op.clone(),
            location: finding.span.to_string(),
            message: finding.message.clone(),
        })
    }

    /// What `opplace verify --json` prints.
    pub fn to_json(&self) -> String {
        in_memory(|out| report::findings_json(&self.findings, out))
    }

    /// A line that says what was found sound, or else an [`ErrorKind::Illegal`] error that shows each violation.
    pub fn approval(&self) -> Result<String, Error> {
        if !self.is_sound() {
            let mut diagnostics: Vec<_> = self.findings.iter().map(Finding::diagnostic).collect();
            diagnostics[0] = diagnostics[0].clone().maybe_help(self.remark.clone());
            return Err(Error::new(ErrorKind::Illegal, diagnostics));
        }
        let mut line = format!("{}: ok", printable(&self.name));
        if !self.had_cost_model {
            line += &format!("; pass `{}` to check support, limits and costs as well", setting("cost_model"));
        }
        if let Some(remark) = &self.remark {
            line += &format!("; {}", printable(remark));
        }
        Ok(line)
    }
}
