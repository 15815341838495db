//! Every pass that `opt` knows, with its options.

use super::Context;
use super::pipeline::{Options, Step};
use super::tac::{self, Picker};
use crate::ir::Module;
use crate::ops::inline_calls;
use crate::rewrite::{Quirks, merge_equal_ops, merge_reshapes, simplify};
use crate::source::Fallible;

pub struct Pass {
    pub name: &'static str,
    summary: &'static str,
    /// Each as `name=example`.
    pub options: &'static [&'static str],
    /// Options are checked here, before any input is read.
    pub build: fn(&Options) -> Fallible<Step>,
}

fn step(run: impl Fn(&mut Module, &mut Context) -> Fallible<()> + 'static) -> Fallible<Step> {
    Ok(Box::new(run))
}

fn tidy(run: fn(&mut Module)) -> Fallible<Step> {
    step(move |module, _| {
        run(module);
        Ok(())
    })
}

pub const PASSES: [Pass; 13] = [
    Pass {
        name: "tfl-tac-filter",
        summary: "Keep the functions and ops that filters name off the accelerators",
        options: &["config=FILE", "use-test-setting=true"],
        build: |options| {
            let filters =
                tac::Filters::load(options.text("config").map(AsRef::as_ref), options.flag("use-test-setting")?)?;
            step(move |module, context| {
                filters.apply(module, context);
                Ok(())
            })
        },
    },
    Pass {
        name: "tfl-target-annotation",
        summary: "Give each op the first device that supports it",
        options: &["device-specs=GPU,CPU"],
        build: |options| {
            let devices = options.list("device-specs");
            step(move |module, context| tac::annotate(module, context, &devices))
        },
    },
    Pass {
        name: "tfl-raise-target-subgraphs",
        summary: "Outline the ops of one device and inference type as functions",
        options: &["skip-raise-cpu-ops=true", "ignore-inference-type=true"],
        build: |options| {
            let (skips_host, ignores_type) =
                (options.flag("skip-raise-cpu-ops")?, options.flag("ignore-inference-type")?);
            step(move |module, context| tac::raise(module, context, skips_host, ignores_type))
        },
    },
    Pass {
        name: "tfl-fold-constants-to-subgraph",
        summary: "Copy constants into the functions that they are passed to",
        options: &["fold-all-constants=true"],
        build: |options| match options.flag("fold-all-constants")? {
            true => tidy(|module| tac::fold_constants(module, true)),
            false => tidy(|module| tac::fold_constants(module, false)),
        },
    },
    Pass {
        name: "tfl-get-alternative-subgraph",
        summary: "Add a view of each function for every other device that can run it",
        options: &["device-specs=GPU,CPU", "keep-rounding=true"],
        build: |options| {
            let (devices, keeps_rounding) = (options.list("device-specs"), options.flag("keep-rounding")?);
            let views = tac::Views { devices, keeps_rounding, quirks: tac::QUIRKS };
            step(move |module, context| views.add(module, context))
        },
    },
    Pass {
        name: "tfl-device-transform-gpu",
        summary: "Apply the GPU's rewrites to every op",
        options: &[],
        build: |_| step(|module, context| tac::transform(module, context, "GPU")),
    },
    Pass {
        name: "tfl-device-transform-nnapi",
        summary: "Apply NNAPI's rewrites to every op",
        options: &[],
        build: |_| step(|module, context| tac::transform(module, context, "NNAPI")),
    },
    Pass {
        name: "tfl-get-op-cost",
        summary: "Set `tac.cost` on each op that has a device",
        options: &[],
        build: |_| step(tac::cost_ops),
    },
    Pass {
        name: "tfl-compute-cost",
        summary: "Set `tac.cost` on each view",
        options: &[],
        build: |_| step(tac::cost_views),
    },
    Pass {
        name: "tfl-pick-subgraphs",
        summary: "Make each call use the view that gives the least total cost",
        options: &["picker=tac", "report=true"],
        build: |options| {
            let (picker, reports) =
                (Picker::parse(options.text("picker").unwrap_or("optimal"))?, options.flag("report")?);
            step(move |module, context| tac::pick(module, context, picker, reports))
        },
    },
    Pass {
        name: "inline",
        summary: "Inline every call, and drop the private functions that are left unused",
        options: &[],
        build: |_| step(|module, _| inline_calls(module, false)),
    },
    Pass {
        name: "canonicalize",
        summary: "Merge and fold reshapes, merge constants, and drop unused ops",
        options: &[],
        build: |_| {
            tidy(|module| {
                for function in module.functions().collect::<Vec<_>>() {
                    merge_reshapes(module, function, Quirks::default());
                    simplify(module, function);
                }
            })
        },
    },
    Pass {
        name: "cse",
        summary: "Keep one of the ops of a block that compute the same",
        options: &[],
        build: |_| tidy(|module| merge_equal_ops(module, module.root, |_| true)),
    },
];

/// The list for `--help`.
pub fn pass_help() -> String {
    let describe = |pass: &Pass| {
        let options = if pass.options.is_empty() { String::new() } else { format!("[='{}']", pass.options.join(" ")) };
        format!("\n  -{}{options}\n          {}", pass.name, pass.summary)
    };
    format!("Passes, which run in the order given:{}", PASSES.iter().map(describe).collect::<String>())
}
