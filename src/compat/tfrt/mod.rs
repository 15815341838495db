//! The static costs with which TensorFlow's TFRT runtime decides which host ops deserve a thread of their own.

mod streams;

use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, BlockId, Module, OpId, Scalar, Type, comma_separated};
use opplace_graph::source::{Diagnostic, Fallible, Severity};

use self::streams::{StreamSettings, Streams};
use super::Context;
use super::passes::{Pass, step};
use super::pipeline::{PassOptions, Step};
use crate::cost::{Price, price_resized};

const STREAM_OPTIONS: &[&str] = &["cost-threshold=1", "merge-inter-dependent-streams=true"];

pub const PASSES: &[Pass] = &[
    Pass::new("tfrt-test-cost-analysis", "Remark on the static cost of each op", |_| step(remark_costs))
        .with_cost_model("tfrt"),
    Pass::new("tfrt-print-stream", "Remark on the stream that each op runs in", |options| {
        with_streams(options, remark_streams)
    })
    .with_options(STREAM_OPTIONS)
    .with_cost_model("tfrt"),
    Pass::new("tfrt-assign-streams", "Set `tfrt.stream` on each op, and `tfrt.streams` on its function", |options| {
        with_streams(options, assign_streams)
    })
    .with_options(STREAM_OPTIONS)
    .with_cost_model("tfrt"),
];

/// The sizes of a ranked type, where unknown and empty ones count as one.
fn sizes(ty: &Type) -> Option<Vec<i64>> {
    Some(ty.shape()?.iter().map(|&size| size.max(1)).collect())
}

/// The cost of each op within a function, the inner ones first.
fn costs(module: &Module, context: &Context, function: OpId) -> Fallible<Vec<(OpId, f64)>> {
    let (inputs, _) = module[function].signature().unwrap_or_default();
    let largest = inputs.iter().filter_map(sizes).map(|sizes| sizes.iter().product()).max().unwrap_or(1);
    // A handle counts by its shape, like any other tensor.
    let element = |ty: &Type| if ty.is_resource() { Scalar::I8.into() } else { ty.element().clone() };
    let resized = |ty: &Type| Type::tensor(&sizes(ty).unwrap_or(vec![largest]), element(ty));
    let cost = |op: OpId| match module[op].number("_tfrt_cost") {
        Some(own) if own >= 0.0 => Ok(own),
        _ if tf::name_of(&module[op]).is_none() => Ok(largest as f64),
        _ => match price_resized(module, op, context.model.kind(context.model.machine.host), resized)? {
            Price::Time(time) => Ok(time.round()),
            _ => Err(module.error(op, format!("the cost model's host has no cost for {}", module[op].describe()))),
        },
    };
    module.innermost_first(function).into_iter().filter(|&op| op != function).map(|op| Ok((op, cost(op)?))).collect()
}

fn remark_costs(module: &mut Module, context: &mut Context) -> Fallible<()> {
    for function in module.functions() {
        for (op, cost) in costs(module, context, function)? {
            context.say(Severity::Remark, module, op, format!("Cost: {cost}"));
        }
    }
    Ok(())
}

/// What a pass does with the streams of one function and its block.
type StreamAction = fn(&mut Module, &mut Context, OpId, BlockId, &Streams);

/// An option takes the place of the module's own `tfrt.cost_threshold` or `tfrt.merge_inter_dependent_streams`.
fn with_streams(options: &PassOptions, action: StreamAction) -> Fallible<Step> {
    let parse = |text: &str| {
        text.parse::<u64>().map_err(|_| Diagnostic::new(format!("the cost threshold `{text:.40}` is no whole number")))
    };
    let threshold = options.text("cost-threshold").map(parse).transpose()?;
    let merges = options.given_flag("merge-inter-dependent-streams")?;
    step(move |module, context| {
        let root = &module[module.root];
        let threshold =
            threshold.map(|threshold| threshold as f64).or(root.number("tfrt.cost_threshold")).unwrap_or(1.0).max(1.0);
        let settings =
            StreamSettings { threshold, merges: merges.unwrap_or(root.flag("tfrt.merge_inter_dependent_streams")) };
        for function in module.functions().collect::<Vec<_>>() {
            let Some(block) = module[function].only_block() else { continue };
            let costs = costs(module, context, function)?.into_iter().collect();
            let streams = Streams::of(module, block, &costs, settings);
            action(module, context, function, block, &streams);
        }
        Ok(())
    })
}

fn remark_streams(module: &mut Module, context: &mut Context, function: OpId, block: BlockId, streams: &Streams) {
    for (node, &op) in [function].iter().chain(&module[block].ops).enumerate() {
        let id = streams.stream_of[node];
        let started = &streams.started[node];
        let parent = streams.parents[id].map_or(-1, |parent| parent as i64);
        let children =
            if started.is_empty() { String::new() } else { format!(", child streams: [{}]", comma_separated(started)) };
        let cost = streams.costs[id];
        context.say(
            Severity::Remark,
            module,
            op,
            format!("stream id: {id}, stream cost: {cost}, parent stream: {parent}{children}"),
        );
    }
}

fn assign_streams(module: &mut Module, _: &mut Context, function: OpId, block: BlockId, streams: &Streams) {
    for (op, &id) in module[block].ops.clone().into_iter().zip(&streams.stream_of[1..]) {
        module[op].set("tfrt.stream".into(), Attribute::i64(id as i64));
    }
    let describe = |(&cost, parent): (&f64, &Option<usize>)| {
        let mut entries = vec![("cost".into(), Attribute::i64(cost as i64))];
        if let Some(parent) = *parent {
            entries.push(("parent".into(), Attribute::i64(parent as i64)));
        }
        Attribute::dictionary(entries)
    };
    module[function]
        .set("tfrt.streams".into(), Attribute::array(streams.costs.iter().zip(&streams.parents).map(describe)));
}
