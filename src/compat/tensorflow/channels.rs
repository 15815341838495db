//! The ops at the two ends of a channel between a cluster and its host.

use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Location, Module, Op, OpId, Scalar, Type, TypeKind, ValueId};

/// The host's end of a cluster's channels.
pub struct HostEnd {
    /// The op that gives the key of the compiled program, and for a replica the one that gives its device's ordinal.
    /// Every send and receive reads their results.
    pub ops: Vec<OpId>,
    pub location: Location,
    /// Whether sends and receives get `_xla_has_host_transfer`, which they carry until they are exported.
    pub is_announced: bool,
    pub device_type: Attribute,
}

impl HostEnd {
    pub fn new(module: &mut Module, location: Location) -> Self {
        let key = Op::new("tf._XlaCompileMlirPlaceholderProgramKey".into(), []).located(location.clone());
        let key = module.add_op(key, [Type::tensor(&[3], TypeKind::Opaque("!tf_type.string".into()))]);
        Self { ops: vec![key], location, is_announced: true, device_type: Attribute::string("TPU") }
    }

    /// Makes this the end of a replicated cluster, whose transfers must say which replica they are for.
    pub fn add_ordinal(&mut self, module: &mut Module) {
        let ordinal = Op::new("tf._TPUDeviceOrdinalPlaceholder".into(), [])
            .with_property("logical_core", Attribute::i64(0))
            .located(self.location.clone());
        self.ops.push(module.add_op(ordinal, [Type::tensor(&[], Scalar::I64)]));
    }

    pub fn receive(&self, module: &mut Module, key: &str, types: Vec<Type>) -> OpId {
        self.transfer(module, "tf._XlaRecvAtHost", key, &[], types)
    }

    pub fn send(&self, module: &mut Module, key: &str, values: &[ValueId]) -> OpId {
        self.transfer(module, "tf._XlaSendFromHost", key, values, Vec::new())
    }

    fn transfer(&self, module: &mut Module, kind: &str, key: &str, values: &[ValueId], types: Vec<Type>) -> OpId {
        let operands = values.iter().copied().chain(self.ops.iter().map(|&op| module[op].result()));
        let is_replicated = self.ops.len() > 1;
        let mut op = Op::new(arcstr::format!("{kind}{}", if is_replicated { "V2" } else { "" }), operands)
            .with_property("key", Attribute::string(key))
            .with_property("device_type", self.device_type.clone());
        if !is_replicated {
            op.properties.set("device_ordinal".into(), Attribute::i64(0));
        }
        if self.is_announced {
            op.attributes.set("_xla_has_host_transfer".into(), Attribute::bool(true));
        }
        module.add_op(op.located(self.location.clone()), types)
    }
}

/// The names of a channel's two directions.
pub struct ChannelKeys {
    pub to_host: String,
    pub from_host: String,
}

/// The device's end of a channel: an op that sends `values` to the host, and waits for the answer.
pub fn host_compute(keys: &ChannelKeys, values: &[ValueId], host_module: String) -> Op {
    Op::new(tf::HOST_COMPUTE, values.iter().copied())
        .with_property("send_key", Attribute::string(&keys.to_host))
        .with_property("recv_key", Attribute::string(&keys.from_host))
        .with_property("host_mlir_module", Attribute::string(host_module))
}
