//! Small random scenarios that use every feature of the latency objective.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const KINDS: [&str; 3] = ["CPU", "GPU", "TPU"];

/// A scenario of `ops` ops, counting those in bodies.
pub fn random_scenario(seed: u64, ops: usize) -> Value {
    let mut rng = Rng::with_seed(seed);
    let gpus = if rng.f64() < 0.25 { rng.usize(2..=3) } else { 1 };
    let is_quantized = rng.f64() < 0.4;
    let mut maker = Maker { rng, left: ops, names: Vec::new(), is_quantized };
    let inputs = [json!({"name": "x", "type": maker.ty()}), json!({"name": "y", "type": "tensor<500xf32>"})];
    let mut visible = vec!["x".to_owned(), "y".to_owned()];
    let ops = maker.ops(&mut visible, ops, 0);
    let outputs = [visible[visible.len() - 1].clone(), maker.pick(&visible)];
    let mut pin = Map::new();
    if maker.chance(0.25) {
        let device = [KINDS[0], KINDS[1], KINDS[2], if gpus > 1 { "GPU:1" } else { "GPU" }][maker.rng.usize(..4)];
        pin.insert(maker.pick(&maker.names.clone()), device.into());
    }
    if maker.chance(0.2) {
        pin.insert("y".into(), KINDS[maker.rng.usize(..3)].into());
    }
    let has_plain_result = |op: &Value| op.get("body").is_none() && !op["type"].to_string().contains("string");
    if maker.chance(0.2) && ops.last().is_some_and(has_plain_result) {
        pin.insert(format!("{}:0", outputs[0]), KINDS[maker.rng.usize(..3)].into());
    }
    let names = maker.names.clone();
    let colocate: Vec<[String; 2]> =
        maker.chance(0.25).then(|| [maker.pick(&names), maker.pick(&names)]).into_iter().collect();
    let mut cost_model = maker.cost_model(gpus);
    for kind in KINDS {
        if maker.chance(0.3) {
            cost_model["devices"][kind]["fuses"] = maker.fuses(&ops);
        }
    }
    json!({
        "cost_model": cost_model,
        "graph": {"inputs": inputs, "constants": [{"name": "table", "weights": 300}], "ops": ops, "outputs": outputs},
        "constraints": {"pin": pin, "colocate": colocate},
    })
}

struct Maker {
    rng: Rng,
    left: usize,
    names: Vec<String>,
    is_quantized: bool,
}

impl Maker {
    fn chance(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }

    /// Later names are likelier, which makes paths long.
    fn pick(&mut self, names: &[String]) -> String {
        names[self.rng.usize(..names.len()).max(self.rng.usize(..names.len()))].clone()
    }

    fn cost_model(&mut self, gpus: usize) -> Value {
        let mut devices = json!({"CPU": {"host": true}, "GPU": {"count": gpus}, "TPU": {}});
        for kind in KINDS {
            let keys = [
                ("memory", format!("{} B", self.rng.u32(200..1200)).into()),
                ("launch", self.rng.u32(5..80).into()),
                ("max_subgraphs", self.rng.u32(1..=2).into()),
                ("convert", "10 ns".into()),
                ("inference_types", json!(["FLOAT"])),
            ];
            let likelihood = if kind == "CPU" { 0.08 } else { 0.35 };
            for (key, value) in keys.into_iter().filter(|_| self.chance(likelihood)) {
                devices[kind][key] = value;
            }
            if devices[kind].get("memory").is_some() {
                let counts_activations = self.chance(0.5);
                devices[kind]["count_activations"] = counts_activations.into();
                if counts_activations {
                    devices[kind]["memory"] = self.rng.u32(2000..20_000).into();
                    devices[kind]["reserve"] = format!("{} B", self.rng.u32(..500)).into();
                }
            }
            if devices[kind].get("memory").is_some() && self.chance(0.35) {
                devices[kind]["spill"] = "8 MB/s".into();
            }
        }
        if gpus > 1 && self.chance(0.2) {
            devices["GPU:1"] = json!({"launch": self.rng.u32(..80)});
        }
        let mut link = |ends: Value| {
            let mut link = ends;
            link["latency"] = self.rng.u32(0..15).into();
            link["bandwidth"] = format!("{} MB/s", self.rng.u32(100..900)).into();
            link["concurrent"] = self.chance(0.3).into();
            link
        };
        let mut links = vec![link(json!({"between": ["CPU", "GPU"]})), link(json!({"between": ["CPU", "TPU"]}))];
        let extra = [
            link(json!({"from": "GPU", "to": "TPU"})),
            link(json!({"between": ["GPU", "GPU"]})),
            link(json!({"from": "TPU", "to": "CPU"})),
        ];
        links.extend(extra.into_iter().filter(|_| self.rng.f64() < 0.3));
        json!({"devices": devices, "links": links})
    }

    /// Each entry has an op and one that it reads, by name. Whether they can run as one is left to chance.
    fn fuses(&mut self, ops: &[Value]) -> Value {
        let mut fuses = Vec::new();
        let mut taken: Vec<&Value> = Vec::new();
        for op in ops {
            let names = [&op["inputs"][0], &op["name"]];
            let reads_an_op = ops.iter().any(|other| other["name"] == *names[0]);
            if reads_an_op && !taken.contains(&names[0]) && self.chance(0.7) {
                taken.extend(names);
                let mut fusion = json!({"ops": names.map(|name| format!("name:{}", name.as_str().unwrap()))});
                if self.chance(0.5) {
                    fusion["cost"] = self.rng.u32(1..150).into();
                }
                fuses.push(fusion);
            }
        }
        fuses.into()
    }

    fn ty(&mut self) -> String {
        let element = match self.rng.f64() {
            ..0.04 => "!tf_type.string",
            0.4.. if self.is_quantized => "!quant.uniform<i8:f32, 0.5>",
            _ => "f32",
        };
        // Few sizes, so that a body's argument often has its operand's type.
        format!("tensor<{}x{element}>", [30, 500, 500, 1900][self.rng.usize(..4)])
    }

    fn ops(&mut self, visible: &mut Vec<String>, most: usize, depth: usize) -> Vec<Value> {
        let mut ops = Vec::new();
        while self.left > 0 && ops.len() < most {
            self.left -= 1;
            let name = format!("op{}", self.names.len());
            self.names.push(name.clone());
            ops.push(self.op(&name, visible, depth));
            visible.push(name);
        }
        ops
    }

    fn op(&mut self, name: &str, visible: &[String], depth: usize) -> Value {
        let mut inputs: Vec<String> = (0..self.rng.usize(1..=2)).map(|_| self.pick(visible)).collect();
        if self.chance(0.2) {
            inputs.push("table".to_owned());
        }
        let is_quantized = self.is_quantized && self.chance(0.6);
        let mut costs = Map::new();
        for (kind, likelihood, most) in [("CPU", 0.96, 200), ("GPU", 0.75, 90), ("TPU", 0.75, 90)] {
            let by_type = json!({"FLOAT": self.rng.u32(1..most), "QUANTIZED_INT8": self.rng.u32(1..most)});
            let cost = if is_quantized && self.chance(0.5) { by_type } else { self.rng.u32(1..most).into() };
            if self.chance(likelihood) {
                costs.insert(kind.to_owned(), cost);
            }
        }
        let mut op = json!({"name": name, "inputs": inputs, "type": self.ty(), "cost": costs});
        let extras = [
            ("weights", self.chance(0.6), self.rng.u32(1..500).into()),
            ("inference_type", is_quantized, "QUANTIZED_INT8".into()),
            ("stateful", self.chance(0.12), if self.chance(0.5) { json!(true) } else { json!("cache") }),
        ];
        for (key, _, value) in extras.into_iter().filter(|extra| extra.1) {
            op[key] = value;
        }
        if depth < 2 && self.left > 0 && self.chance(0.15) {
            if self.chance(0.5) {
                op["trips"] = self.rng.u32(0..5).into();
                op["body"] = self.body(name, visible, depth);
            } else {
                op["branches"] = json!([
                    self.body(&format!("{name}a"), visible, depth),
                    self.body(&format!("{name}b"), visible, depth)
                ]);
            }
        }
        op
    }

    fn body(&mut self, owner: &str, visible: &[String], depth: usize) -> Value {
        let argument = format!("{owner}_in");
        let mut visible = [visible, std::slice::from_ref(&argument)].concat();
        let ops = self.ops(&mut visible, 3, depth + 1);
        json!({"inputs": [{"name": argument, "type": self.ty()}], "ops": ops, "outputs": [self.pick(&visible[2..])]})
    }
}
