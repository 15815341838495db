//! TensorFlow's host and device passes. `docs/guides/tensorflow.md` says where they differ from its own.

mod attributes;
mod channels;
mod copies;
mod export;
mod head_tail;
mod launches;
mod marking;
mod middle;
mod outlining;
mod partition;
mod propagation;
mod replicate;
mod resources;
mod to_cpu;
mod tokens;

use opplace_graph::dialects::tf;

use super::passes::{Pass, infallible, plain, step};
use crate::lower::flatten_graphs;
use crate::tensorflow::form_clusters;

pub const PASSES: &[Pass] = &[
    Pass::new(
        "tf-executor-to-functional-conversion",
        "Turn executor graphs into plain ops, loops and branches",
        |_| plain(flatten_graphs),
    ),
    Pass::new("tf-tpu-device-propagation", "Spread TPU names to the ops that only forward data", |_| {
        infallible(propagation::propagate)
    }),
    Pass::new("tf-simple-device-assignment", "Give every op without a device the same one", |options| {
        let device = options.text("default-device").unwrap_or("cpu").into();
        step(move |module, _| {
            attributes::assign_default(module, &device);
            Ok(())
        })
    })
    .with_options(&["default-device=cpu"]),
    Pass::new(
        "tf-canonicalize-compile-and-replicate-attributes",
        "Turn the older cluster markers into the newer",
        |_| infallible(attributes::respell),
    ),
    Pass::new("tf-tpu-cluster-formation", "Gather the members of each TPU cluster, and replicate it", |_| {
        step(|module, context| {
            context.said.extend(form_clusters(module)?);
            Ok(())
        })
    }),
    Pass::new("tf-tpu-cleanup-cluster-attributes", "Remove markers and devices from the ops in clusters", |_| {
        infallible(attributes::clean_up)
    }),
    Pass::new("tf-device-cluster-formation", "Gather the ops of each device into launches", |_| {
        plain(launches::from_devices)
    }),
    Pass::new("tf-mark-ops-for-outside-compilation", "Mark the ops in clusters that a TPU cannot run", |_| {
        step(marking::mark)
    })
    .with_cost_model("cloud-tpu"),
    Pass::new("tf-device-decompose-resource-ops", "Split gathers and updates of variables in clusters", |_| {
        infallible(resources::decompose)
    }),
    Pass::new("tf-extract-head-tail-outside-compilation", "Move marked ops at a cluster's ends into launches", |_| {
        plain(head_tail::extract)
    }),
    Pass::new(
        "tf-extract-outside-compilation",
        "Move the other marked ops to a host that runs beside the cluster",
        |_| plain(middle::extract),
    ),
    Pass::new("verify-no-outside-compilation-markers", "Fail if an op still has the host marker", |_| {
        plain(attributes::check_unmarked)
    }),
    Pass::new(
        "prepare-tpu-computation-for-tf-export",
        "Turn a device's round trips into ops of a TensorFlow graph",
        |_| plain(export::export),
    ),
    Pass::new("tf-launch-to-device-attribute", "Write each launch's device on its ops, and remove it", |_| {
        plain(launches::to_attributes)
    }),
    Pass::new("tf-device-attribute-to-launch", "Put each op that has a device in a launch", |_| {
        infallible(launches::from_attributes)
    }),
    Pass::new("tf-device-cluster-outlining", "Move each cluster's ops into a function", |_| {
        plain(|module| outlining::outline_regions(module, tf::CLUSTER, tf::CLUSTER_FUNC))
    }),
    Pass::new("tf-device-launch-outlining", "Move each launch's ops into a function", |_| {
        plain(|module| outlining::outline_regions(module, tf::LAUNCH, tf::LAUNCH_FUNC))
    }),
    Pass::new("cluster-tf-ops-by-host", "Move the ops of each remote host into a function", |_| {
        plain(outlining::outline_hosts)
    }),
    Pass::new("tf-replicate-to-island", "Write a replicate out once for each replica", |options| {
        let is_legacy = options.text("legacy-graph-export").is_none() || options.flag("legacy-graph-export")?;
        step(move |module, _| replicate::to_islands(module, is_legacy))
    })
    .with_options(&["legacy-graph-export=false"]),
    Pass::new("quant-convert-tpu-model-to-cpu", "Remove what makes a model run on a TPU", |_| plain(to_cpu::convert)),
    Pass::new("tf-resource-device-inference", "Pass each handle's device on to its identities and callees", |_| {
        plain(resources::infer_devices)
    }),
    Pass::new(
        "tf-tpu-colocate-composite-resource-ops",
        "Read and write a packed variable on each replica's core",
        |_| plain(resources::colocate),
    ),
    Pass::new("tf-tpu-resource-partition", "Read and write a partitioned variable shard by shard", |_| {
        plain(partition::partition)
    }),
    Pass::new("tf-tpu-dynamic-layout-pass", "Copy an iterator's data to the TPU in the layout that it wants", |_| {
        plain(copies::copy_with_layout)
    }),
    Pass::new(
        "tf-extract-tpu-copy-with-dynamic-shape-op",
        "Move a copy at the end of a host's launch to its core",
        |_| plain(copies::move_to_core),
    ),
    Pass::new(
        "xla-legalize-tf-communication",
        "Turn host transfers into sends and receives, ordered by tokens",
        |_| plain(tokens::thread),
    ),
];
