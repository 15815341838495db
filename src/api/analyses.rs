//! Explaining, comparing, and the scaling benchmark.

use std::fmt;

use opplace_arena::Id;
use opplace_graph::source::{Error, Pattern, Position};
use opplace_solver::problem::OpIndex;

use super::in_memory;
use crate::report::Medium;
use crate::stages::checked_search;
use crate::{
    Comparison, Explanation, Growth, Input, Objective, Plan, Priced, SearchOptions, Variants, analysis, report,
};

impl Priced {
    /// Fails if one of these names or globs matches no op, as [`Plan::explain`] would after the search.
    pub fn check_names(&self, ops: &[String]) -> Result<(), Error> {
        self.ops_named(ops).map(drop)
    }

    /// In order. No names stand for all ops.
    fn ops_named(&self, patterns: &[String]) -> Result<Vec<OpIndex>, Error> {
        if patterns.is_empty() {
            return Ok(self.problem().ops().collect());
        }
        let names = self.annotation.op_names(&self.program);
        let whole_file = self.program.source.span(Position::WholeFile);
        let mut ops = Vec::new();
        for pattern in patterns {
            let found = names.find(&Pattern::new(pattern)).map_err(|error| error.at(whole_file.clone()))?;
            ops.extend(found.into_iter().map(OpIndex::new));
        }
        ops.sort_unstable();
        ops.dedup();
        Ok(ops)
    }
}

impl Plan {
    /// Says why each op is where it is, what it would cost elsewhere, and what to fix first.
    ///
    /// `ops` are names or globs. Without any, all ops are explained. The searches that this takes share one time limit.
    ///
    /// ```
    /// use opplace::{Job, SearchOptions};
    ///
    /// let plan = Job::new("scenarios/mobilenet_v2.yaml").place()?;
    /// let explanation = plan.explain(&["softmax".into()], &SearchOptions::default())?;
    /// assert!(explanation.to_string().contains("softmax"));
    /// # Ok::<(), opplace::Error>(())
    /// ```
    pub fn explain(&self, ops: &[String], search: &SearchOptions) -> Result<Explanation, Error> {
        Ok(Explanation::of(self, self.priced.ops_named(ops)?, &checked_search(search)?))
    }
}

impl Explanation {
    /// What `opplace explain --json` prints.
    pub fn to_json(&self) -> String {
        in_memory(|out| report::explanation_json(self, out))
    }

    /// A page that shows the plan and this explanation, and needs no network.
    pub fn to_html(&self) -> String {
        report::placement_page(self)
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&report::explanation_text(self))
    }
}

/// Places each input under every variant, and scores each answer under the others.
///
/// Each input is read once. A variant that has no legal placement is reported as such, and is no error.
///
/// ```
/// use opplace::{Input, SearchOptions, Variants};
///
/// let variants = Variants { cost_models: vec!["phone".into(), "coral".into()], ..Variants::default() };
/// let comparison = opplace::compare(&[Input::file("scenarios/mobilenet_v2.yaml")], &variants, &SearchOptions::default())?;
/// for (label, plan) in comparison.plans() {
///     println!("{label}: {:?} us", plan.map(|plan| plan.cost()));
/// }
/// # Ok::<(), opplace::Error>(())
/// ```
pub fn compare(inputs: &[Input], variants: &Variants, search: &SearchOptions) -> Result<Comparison, Error> {
    analysis::compare::compare(inputs, variants, &checked_search(search)?)
}

impl Comparison {
    /// Input by input, each variant's label with its plan, or with why it has none.
    pub fn plans(&self) -> impl Iterator<Item = (&str, Result<&Plan, &str>)> {
        let rows = self.inputs.iter().flat_map(|input| &input.rows);
        rows.map(|row| (row.variant.label.as_str(), row.outcome.as_ref().map_err(String::as_str)))
    }

    /// What `opplace compare --json` prints.
    pub fn to_json(&self) -> String {
        in_memory(|out| report::comparison_json(self, out))
    }

    /// A row for each variant.
    pub fn to_csv(&self) -> String {
        report::comparison_csv(self)
    }

    /// A page with the curves, the regrets and the moved ops, which needs no network.
    pub fn to_html(&self) -> String {
        report::page(&report::comparison(self, Medium::Page))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        report::comparison(self, Medium::Text).fmt(f)
    }
}

impl Growth {
    /// A table whose costs are in the units of `objective`.
    pub fn to_table(&self, objective: Objective) -> String {
        report::bench_table(&self.series, objective).to_string()
    }

    /// What `opplace bench --json` prints.
    pub fn to_json(&self) -> String {
        in_memory(|out| report::bench_json(&self.series, out))
    }

    /// A row for each case.
    pub fn to_csv(&self) -> String {
        report::bench_csv(&self.series)
    }

    /// A log-log plot of time by size.
    pub fn to_svg(&self) -> String {
        report::bench_svg(&self.series)
    }
}
