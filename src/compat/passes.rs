//! Every pass that `opt` knows, with its options.

use opplace_graph::ir::Module;
use opplace_graph::ops::inline_calls;
use opplace_graph::rewrite::{self, Quirks, merge_equal_ops, merge_reshapes, replace_ops, simplify};
use opplace_graph::source::Fallible;

use super::pipeline::{PassOptions, Step};
use super::tac::{self, Folding, Picker, RaiseOptions};
use super::{Context, tensorflow, tfrt};
use crate::keyword::keyword;

pub struct Pass {
    pub name: &'static str,
    summary: &'static str,
    /// Each as `name=example`.
    pub options: &'static [&'static str],
    /// Options are checked here, before any input is read.
    pub build: fn(&PassOptions) -> Fallible<Step>,
    /// For a pass that needs a cost model, the one that it has without `-c`.
    pub cost_model: Option<&'static str>,
}

impl Pass {
    pub const fn new(name: &'static str, summary: &'static str, build: fn(&PassOptions) -> Fallible<Step>) -> Self {
        Self { name, summary, options: &[], build, cost_model: None }
    }

    pub const fn with_options(self, options: &'static [&'static str]) -> Self {
        Self { options, ..self }
    }

    pub const fn with_cost_model(self, name: &'static str) -> Self {
        Self { cost_model: Some(name), ..self }
    }
}

/// A step that needs the cost model, or has something to say.
pub fn step(run: impl Fn(&mut Module, &mut Context) -> Fallible<()> + 'static) -> Fallible<Step> {
    Ok(Step { run: Box::new(run), cost_model: None })
}

/// A step that needs only the module.
pub fn plain(run: fn(&mut Module) -> Fallible<()>) -> Fallible<Step> {
    step(move |module, _| run(module))
}

/// A step that needs only the module, and cannot fail.
pub fn infallible(run: fn(&mut Module)) -> Fallible<Step> {
    step(move |module, _| {
        run(module);
        Ok(())
    })
}

const TAC: &[Pass] = &[
    Pass::new("tfl-tac-filter", "Keep the functions and ops that filters name off the accelerators", |options| {
        let uses_test_setting = options.flag("use-test-setting")?;
        let mut filters = tac::Filters::load(options.text("config").map(AsRef::as_ref))?;
        if uses_test_setting {
            filters.add_test_setting()?;
        }
        step(move |module, context| {
            filters.apply(module, context);
            Ok(())
        })
    })
    .with_options(&["config=FILE", "use-test-setting=true"])
    .with_cost_model("tac"),
    Pass::new("tfl-target-annotation", "Give each op the first device that supports it", |options| {
        let devices = options.list("device-specs");
        step(move |module, context| tac::annotate(module, context, &devices))
    })
    .with_options(&["device-specs=GPU,CPU"])
    .with_cost_model("tac"),
    Pass::new(
        "tfl-raise-target-subgraphs",
        "Outline the ops of one device and inference type as functions",
        |options| {
            let skips_host = options.flag("skip-raise-cpu-ops")?;
            let ignores_type = options.flag("ignore-inference-type")?;
            step(move |module, context| tac::raise(module, context, RaiseOptions { skips_host, ignores_type }))
        },
    )
    .with_options(&["skip-raise-cpu-ops=true", "ignore-inference-type=true"])
    .with_cost_model("tac"),
    Pass::new(
        "tfl-fold-constants-to-subgraph",
        "Copy constants into the functions that they are passed to",
        |options| {
            if options.flag("fold-all-constants")? {
                infallible(|module| tac::fold_constants(module, Folding::All))
            } else {
                infallible(|module| tac::fold_constants(module, Folding::Small))
            }
        },
    )
    .with_options(&["fold-all-constants=true"])
    .with_cost_model("tac"),
    Pass::new(
        "tfl-get-alternative-subgraph",
        "Add a view of each function for every other device that can run it",
        |options| {
            let devices = options.list("device-specs");
            let keeps_rounding = options.flag("keep-rounding")?;
            let views = tac::Views { devices, keeps_rounding, quirks: tac::QUIRKS };
            step(move |module, context| views.add(module, context))
        },
    )
    .with_options(&["device-specs=GPU,CPU", "keep-rounding=true"])
    .with_cost_model("tac"),
    Pass::new("tfl-device-transform-gpu", "Apply the GPU's rewrites to every op", |_| {
        step(|module, context| tac::transform(module, context, "GPU"))
    })
    .with_cost_model("tac"),
    Pass::new("tfl-device-transform-nnapi", "Apply NNAPI's rewrites to every op", |_| {
        step(|module, context| tac::transform(module, context, "NNAPI"))
    })
    .with_cost_model("tac"),
    Pass::new("tfl-get-op-cost", "Set `tac.cost` on each op that has a device", |_| step(tac::cost_ops))
        .with_cost_model("tac"),
    Pass::new("tfl-compute-cost", "Set `tac.cost` on each view", |_| step(tac::cost_views)).with_cost_model("tac"),
    Pass::new("tfl-pick-subgraphs", "Make each call use the view that gives the least total cost", |options| {
        let picker = keyword::<Picker>(options.text("picker").unwrap_or("optimal"))?;
        let reports = options.flag("report")?;
        step(move |module, context| tac::pick(module, context, picker, reports))
    })
    .with_options(&["picker=tac", "report=true"])
    .with_cost_model("tac"),
];

const GENERAL: &[Pass] = &[
    Pass::new("inline", "Inline every call, and drop the private functions that are left unused", |_| {
        plain(|module| inline_calls(module, false))
    }),
    Pass::new("canonicalize", "Merge and fold reshapes, merge constants, and drop unused ops", |_| {
        infallible(|module| {
            for function in module.functions().collect::<Vec<_>>() {
                replace_ops(module, function, |module, _, op| rewrite::tf::pack_to_reshape(module, op));
                merge_reshapes(module, function, Quirks::default());
                simplify(module, function);
            }
        })
    }),
    Pass::new("cse", "Keep one of the ops of a block that compute the same", |_| {
        infallible(|module| merge_equal_ops(module, module.root, |_| true))
    }),
];

pub fn all() -> impl Iterator<Item = &'static Pass> {
    [TAC, tensorflow::PASSES, tfrt::PASSES, GENERAL].into_iter().flatten()
}

/// The passes that [`Opt`](super::Opt) knows, with a line for each.
pub fn pass_help() -> String {
    let describe = |pass: &Pass| {
        let options = if pass.options.is_empty() { String::new() } else { format!("[='{}']", pass.options.join(" ")) };
        format!("\n  -{}{options}\n          {}", pass.name, pass.summary)
    };
    format!("Passes, which run in the order given:{}", all().map(describe).collect::<String>())
}
