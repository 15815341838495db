//! Turns host transfers into MHLO's sends and receives, which a token that goes from one to the next keeps in order.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{
    Attribute, BlockId, Dense, FUNCTION, Module, Op, OpId, Scalar, Symbols, Type, TypeKind, ValueId, ValueMap,
};
use opplace_graph::ops::named_functions;
use opplace_graph::source::{Fallible, Text};

/// XLA's `OpSharding` for "all on device 0".
const FIRST_DEVICE: &[u8] = b"\x08\x01\x1A\x01\x01\x22\x01\x00";

/// The type of a channel, by the number that XLA gives it.
#[derive(Clone, Copy)]
enum Direction {
    ToHost = 2,
    FromHost = 3,
}

fn is_transfer(module: &Module, op: OpId) -> bool {
    matches!(tf::name_of(&module[op]), Some("_XlaHostComputeMlir" | "XlaSendToHost" | "XlaRecvFromHost"))
}

/// The transfers, and every op or function that holds one or names a function that does.
pub fn with_transfers(
    module: &Module,
    symbols: &Symbols,
    is_transfer: impl Fn(&Module, OpId) -> bool,
) -> HashSet<OpId> {
    let mut reached_from = HashMap::<OpId, Vec<OpId>>::default();
    let mut pending = Vec::new();
    for op in module.functions().flat_map(|function| module.nested_ops(function)) {
        if is_transfer(module, op) {
            pending.push(op);
        }
        let callees = named_functions(&module[op]).filter_map(|name| symbols.get(name));
        for &inner in module[op].blocks().flat_map(|block| &module[block].ops).chain(callees) {
            reached_from.entry(inner).or_default().push(op);
        }
    }
    let mut found = HashSet::default();
    while let Some(op) = pending.pop() {
        if found.insert(op)
            && let Some(holders) = reached_from.remove(&op)
        {
            pending.extend(holders);
        }
    }
    found
}

pub fn thread(module: &mut Module) -> Fallible<()> {
    let mut symbols = module.symbols();
    // A public function keeps its signature, so its callers get a private copy.
    let talking = with_transfers(module, &symbols, is_transfer);
    let called: HashSet<Text> = talking.iter().filter_map(|&op| module[op].callee().cloned()).collect();
    let mut copies = HashMap::default();
    for function in module.functions().filter(|&function| module[function].is_public()).collect::<Vec<_>>() {
        if let Some(name) = module[function].symbol().filter(|&name| called.contains(name)).cloned() {
            let copy = module.clone_op(function, &mut ValueMap::default());
            module[copy].make_private();
            copies.insert(name.clone(), module.insert_function(copy, &name, &mut symbols));
        }
    }
    for call in module.nested_ops(module.root) {
        if let Some(copy) = module[call].callee().and_then(|name| copies.get(name)).cloned() {
            module[call].set_callee(copy);
        }
    }

    let talking = with_transfers(module, &symbols, is_transfer);
    let token_type = TypeKind::Opaque("!mhlo.token".into()).into();
    let functions: Vec<OpId> = module.functions().filter(|function| talking.contains(function)).collect();
    let mut threader = Threader { module, talking, token_type, channels: 0, replaced: ValueMap::default() };
    for function in functions {
        threader.function(function)?;
    }
    Ok(())
}

struct Threader<'a> {
    module: &'a mut Module,
    /// The transfers, and the ops and functions that a token must pass through to reach them.
    talking: HashSet<OpId>,
    token_type: Type,
    /// How many channels have been numbered.
    channels: usize,
    /// What stands for the results of the ops that have been replaced.
    replaced: ValueMap,
}

impl Threader<'_> {
    fn function(&mut self, function: OpId) -> Fallible<()> {
        let block = self.module[function]
            .only_block()
            .ok_or_else(|| self.module.error(function, "a function with transfers must have one block"))?;
        if self.module[function].is_public() {
            let create = self.module.add_op(Op::new("mhlo.create_token".into(), []), [self.token_type.clone()]);
            self.module[block].ops.insert(0, create);
            self.block(block, self.module[create].result())?;
            return Ok(());
        }
        let token = self.module.add_argument(block, self.token_type.clone(), None);
        self.block_that_returns(block, token)?;
        self.module.update_signature(function);
        // Setting no devices still pads each list of attributes to the new signature.
        for list in ["arg_attrs", "res_attrs"] {
            tf::set_value_devices(&mut self.module[function], list, []);
        }
        Ok(())
    }

    fn block_that_returns(&mut self, block: BlockId, token: ValueId) -> Fallible<()> {
        let token = self.block(block, token)?;
        let end = self.module.terminator(block);
        self.module[end].operands.push(token);
        Ok(())
    }

    /// Passes `token` through the block's transfers in order, and gives the one that comes out.
    fn block(&mut self, block: BlockId, mut token: ValueId) -> Fallible<ValueId> {
        let mut ops = Vec::new();
        for op in self.module[block].ops.clone() {
            self.module.replace_uses(op, &self.replaced);
            if !self.talking.contains(&op) {
                ops.push(op);
            } else if is_transfer(self.module, op) {
                token = self.transfer(op, token, &mut ops);
            } else {
                let new = self.with_token(op, token)?;
                ops.push(new);
                self.replaced.extend(self.module[op].results().zip(self.module[new].results()));
                token = self.module[new].results().next_back().unwrap_or(token);
            }
        }
        self.module[block].ops = ops;
        Ok(token)
    }

    /// A call, a branch or a loop that also gives a token.
    fn with_token(&mut self, old: OpId, token: ValueId) -> Fallible<OpId> {
        let mut op = self.module[old].clone();
        let blocks: Vec<BlockId> = op.blocks().filter(|&block| !self.module[block].ops.is_empty()).collect();
        match (op.kind.as_str(), &blocks[..]) {
            ("func.call", []) => op.operands.push(token),
            ("mhlo.if" | "mhlo.case", _) => {
                for &block in &blocks {
                    self.block_that_returns(block, token)?;
                }
            }
            ("mhlo.while", &[condition, body]) => {
                let condition_token = self.module.add_argument(condition, self.token_type.clone(), None);
                let body_token = self.module.add_argument(body, self.token_type.clone(), None);
                self.block(condition, condition_token)?;
                self.block_that_returns(body, body_token)?;
                op.operands.push(token);
            }
            (kind, _) => {
                let holder = if kind == FUNCTION { "an inner function".into() } else { op.describe() };
                let error = self.module.error(old, format!("no token can reach the transfer within {holder}"));
                return Err(error.help("turn its control flow into `mhlo.if`, `mhlo.while` or `func.call` first"));
            }
        }
        let types: Vec<Type> = self.module.result_types(old).chain([&self.token_type]).cloned().collect();
        Ok(self.module.add_op(op, types))
    }

    /// Adds a send for each operand and a receive for each result, and gives the token that follows them. The sends
    /// are not ordered among themselves, and neither are the receives.
    fn transfer(&mut self, old: OpId, token: ValueId, ops: &mut Vec<OpId>) -> ValueId {
        let key = |own: &str| self.module[old].text(own).or(self.module[old].text("key")).cloned().unwrap_or_default();
        let send_key = key("send_key");
        let receive_key = key("recv_key");
        let mut tokens = Vec::new();
        for (index, value) in self.module[old].operands.clone().into_iter().enumerate() {
            let send = Op::new("mhlo.send".into(), [value, token]);
            let send = self.channel_end(old, send, Direction::ToHost, format!("{send_key}_dtoh_{index}"));
            let send = self.module.add_op(send, [self.token_type.clone()]);
            ops.push(send);
            tokens.push(self.module[send].result());
        }
        let token = self.join(std::mem::take(&mut tokens), ops).unwrap_or(token);
        for (index, value) in self.module[old].results().enumerate() {
            let receive = Op::new("mhlo.recv".into(), [token]);
            let receive = self.channel_end(old, receive, Direction::FromHost, format!("{receive_key}_htod_{index}"));
            let receive = self.module.add_op(receive, [self.module[value].ty.clone(), self.token_type.clone()]);
            ops.push(receive);
            self.replaced.insert(value, self.module[receive].result());
            tokens.push(self.module[receive].results().next_back().expect("a receive gives a token"));
        }
        self.join(tokens, ops).unwrap_or(token)
    }

    /// One token that follows all of `tokens`, unless there are none.
    fn join(&mut self, tokens: Vec<ValueId>, ops: &mut Vec<OpId>) -> Option<ValueId> {
        if tokens.len() < 2 {
            return tokens.first().copied();
        }
        let joined = self.module.add_op(Op::new("mhlo.after_all".into(), tokens), [self.token_type.clone()]);
        ops.push(joined);
        Some(self.module[joined].result())
    }

    /// Gives a send or a receive a channel of its own.
    fn channel_end(&mut self, old: OpId, op: Op, direction: Direction, rendezvous: String) -> Op {
        self.channels += 1;
        let handle = arcstr::format!("#mhlo.channel_handle<handle = {}, type = {}>", self.channels, direction as u8);
        let names =
            [("_xla_host_transfer_handler_name", "tf_rendezvous"), ("_xla_host_transfer_rendezvous", &rendezvous)];
        op.with_property("channel_handle", Attribute::Opaque(handle))
            .with_property("is_host_transfer", Attribute::bool(true))
            .with_property("source_target_pairs", Dense::from_integers(&[0], Scalar::I64, &[]).into())
            .with_attribute(
                "mhlo.frontend_attributes",
                Attribute::dictionary(names.map(|(key, name)| (key.into(), Attribute::string(name)))),
            )
            .with_attribute("mhlo.sharding", Attribute::from_bytes(FIRST_DEVICE))
            .located(self.module[old].location.unnamed())
    }
}
