//! What a TensorFlow program says of its own placement.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Module, OpId};
use opplace_graph::source::Text;

/// The devices and host markers that the input gave its ops. They are kept aside while it is placed, and written back
/// where they still hold.
#[derive(Clone, Default)]
pub struct Wishes {
    /// Each op's `device`, as it was written.
    pub devices: HashMap<OpId, Text>,
    /// Each op's host marker.
    pub markers: HashMap<OpId, Text>,
    /// The ops that are in one of the input's own clusters, at any depth.
    pub members: HashSet<OpId>,
    pub has_clusters: bool,
}

impl Wishes {
    /// Takes an op's device and marker off it.
    pub fn take_from(&mut self, module: &mut Module, op: OpId) {
        self.has_clusters |= module[op].kind == tf::METADATA;
        for (key, all) in [(tf::DEVICE, &mut self.devices), (tf::HOST_MARKER, &mut self.markers)] {
            let Some(text) = module[op].attributes.get(&key).and_then(|text| text.as_text()).cloned() else { continue };
            module[op].attributes.remove(&key);
            if !text.is_empty() {
                all.insert(op, text);
            }
        }
    }

    /// Whether the program says nothing, as one in another dialect does.
    pub fn is_empty(&self) -> bool {
        !self.has_clusters && self.devices.is_empty() && self.markers.is_empty()
    }
}
