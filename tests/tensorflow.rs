//! TensorFlow programs on the command line: pins, clusters, the forms of `--emit`, and the verifier's rules for them.

mod common;
#[path = "common/failure.rs"]
mod failure;

use common::Folder;
use failure::assert_fails;
use serde_json::{Value, json};

const TASK: &str = "/job:w/replica:0/task:0/device";
const MEMBER: &str = r#"_tpu_replicate = "a""#;
const METADATA: &str = r#""tf.TPUReplicateMetadata"() {_tpu_replicate = "a", num_replicas = 1} : () -> ()"#;

/// A function of `%x` that returns `%y`, on a task with two TPUs. `T` is a matrix, `S` its strings and `R` its handle.
fn program(body: &str) -> Folder {
    let devices = ["CPU:0", "TPU_SYSTEM:0", "TPU:0", "TPU:1"].map(|name| format!("\"{TASK}:{name}\"")).join(", ");
    let text = format!(
        "!T = tensor<512x512xf32>\n!S = tensor<512x512x!tf_type.string>\n!K = tensor<3x!tf_type.string>\n\
         !R = tensor<!tf_type.resource<tensor<512x512xf32>>>\n\
         module attributes {{tf.devices = [{devices}]}} {{\n\
         func.func @main(%x: !T, %r: !R) -> !T {{\n{body}\nreturn %y : !T\n}}\n}}"
    );
    Folder::with(&[("in.mlir", &text)])
}

fn device_of<'a>(placed: &'a Value, name: &str) -> &'a str {
    placed["ops"].as_array().unwrap().iter().find(|op| op["name"] == name).unwrap()["device"].as_str().unwrap()
}

#[test]
fn a_cheap_op_between_two_host_ops_stays_on_the_host() {
    let folder = Folder::with(&[]);
    let placed = folder.place("@tpu_ranker --emit tf -o tf.mlir");
    assert_eq!(["pick", "item", "bucket", "embed"].map(|op| device_of(&placed, op)), ["TPU:0", "CPU", "CPU", "TPU:0"]);
    assert!(placed["cost"].as_f64() < placed["baselines"]["given"].as_f64());

    let text = std::fs::read_to_string(folder.path("tf.mlir")).unwrap();
    assert_eq!((text.matches("tf_device.cluster").count(), text.matches("_xla_outside_compilation").count()), (1, 3));
    folder.ok("verify tf.mlir -c cloud-tpu");
    folder.ok("opt tf.mlir -tf-extract-outside-compilation -tf-device-cluster-outlining -o apart.mlir");
    folder.ok("verify apart.mlir -c cloud-tpu");
    assert_eq!(folder.place("tf.mlir -c cloud-tpu")["cost"], placed["cost"]);
}

#[test]
fn each_transfer_is_an_op_whose_cost_is_checked() {
    let folder = Folder::with(&[]);
    let placed = folder.place("@tpu_ranker --emit transfers -o out.mlir");
    let text = std::fs::read_to_string(folder.path("out.mlir")).unwrap();
    assert_eq!(text.matches("opplace.transfer").count(), placed["transfers"].as_array().unwrap().len());
    folder.ok("verify out.mlir -c cloud-tpu --original @tpu_ranker");
    std::fs::write(
        folder.path("out.mlir"),
        text.replacen("{from = \"CPU\", tac.cost = ", "{from = \"CPU\", tac.cost = 1", 1),
    )
    .unwrap();
    assert_fails(&folder, "verify out.mlir -c cloud-tpu", 1, &["`opplace.transfer` states a cost of"]);
}

#[test]
fn a_device_op_that_is_no_launch_or_cluster_pays_for_what_it_reads() {
    for reader in [r#"(%n) : (!T)"#, r#"() ({ "tf_device.return"(%n) : (!T) -> () }) : ()"#] {
        let folder = program(&format!(
            r#"%n = "tf.Neg"(%x) {{device = "TPU:0"}} : (!T) -> !T
            "tf_device.other"{reader} -> ()
            %y = "tf.Abs"(%x) {{device = "/cpu:0"}} : (!T) -> !T"#
        ));
        for emit in ["functions", "transfers"] {
            let placed = folder.place(&format!("in.mlir -c cloud-tpu --emit {emit} -o {emit}.mlir"));
            assert_eq!(placed["transfers"].as_array().unwrap().len(), 2, "{emit}");
            folder.ok(&format!("verify {emit}.mlir -c cloud-tpu"));
        }
    }
}

#[test]
fn a_device_is_a_pin_in_any_spelling() {
    for (name, device) in [
        (&*format!("{TASK}:TPU:1"), "TPU:1"),
        ("/device:TPU:*", "TPU:0"),
        ("TPU:1", "TPU:1"),
        ("/cpu:0", "CPU"),
        ("/job:w", "CPU"),
    ] {
        let folder = program(&format!(r#"%y = "tf.Neg"(%x) {{device = "{name}"}} : (!T) -> !T loc("op")"#));
        assert_eq!(device_of(&folder.place("in.mlir -c cloud-tpu --emit tf -o tf.mlir"), "op"), device, "{name}");
        let cores: Value = serde_json::from_str(&folder.ok("devices tf.mlir --json")).unwrap();
        let expected = if device == "CPU" { Value::Null } else { json!(format!("{TASK}:{device}")) };
        assert_eq!(cores["clusters"][0]["replicas"][0][0]["device"], expected);
    }
}

#[test]
fn a_pin_that_cannot_hold_gives_way_only_to_soft_placement() {
    let cases = [
        (r#"%y = "tf.Neg"(%x) {device = "/gpu:0"} : (!T) -> !T loc("op")"#, 2, "`tf.devices` has no `/gpu:0`"),
        (
            r#"%s = "tf.AsString"(%x) : (!T) -> !S
               %y = "tf.StringToNumber"(%s) {device = "/device:TPU:0"} : (!S) -> !T loc("op")"#,
            1,
            "`op` (tf.StringToNumber) is pinned to TPU:0",
        ),
        (
            r#""tf.AssignVariableOp"(%r, %x) {device = "/cpu:0"} : (!R, !T) -> ()
               %y = "tf.ReadVariableOp"(%r) {device = "/device:TPU:0"} : (!R) -> !T loc("op")"#,
            1,
            "`op` (tf.ReadVariableOp) is pinned to TPU:0",
        ),
    ];
    for (body, status, cause) in cases {
        let folder = program(body);
        assert_fails(&folder, "place in.mlir -c cloud-tpu", status, &[cause]);
        assert!(
            folder.run("place in.mlir -c cloud-tpu --soft-placement").stderr.contains("warning: `op` is not kept on")
        );
        assert_eq!(device_of(&folder.place("in.mlir -c cloud-tpu --soft-placement"), "op"), "CPU");
    }
}

#[test]
fn an_input_or_output_on_a_device_does_not_cross() {
    let hops = |input: &str, output: &str| {
        let text = format!(
            "!T = tensor<4096x4096xf32>\nfunc.func @f(%x: !T {{tf.device = \"{input}\"}}) -> (!T {{tf.device = \"{output}\"}}) {{
               %y = \"tf.MatMul\"(%x, %x) : (!T, !T) -> !T\nreturn %y : !T }}"
        );
        Folder::with(&[("in.mlir", &text)]).place("in.mlir -c cloud-tpu")["transfers"].as_array().unwrap().len()
    };
    assert_eq!([hops("", "/cpu:0"), hops("/device:TPU:2", ""), hops("/device:TPU:2", "/device:TPU:2")], [2, 1, 0]);
}

#[test]
fn only_a_variable_that_is_never_written_is_a_weight() {
    let read = r#"%w = "tf.ReadVariableOp"(%r) : (!R) -> !T  %y = "tf.MatMul"(%x, %w) : (!T, !T) -> !T"#;
    let write = r#""tf.AssignVariableOp"(%r, %x) : (!R, !T) -> ()"#;

    assert_eq!(program(read).place("in.mlir -c cloud-tpu")["ops"].as_array().unwrap().len(), 1);
    let written = program(&format!("{read}\n{write}"));
    assert_eq!(written.place("in.mlir -c cloud-tpu -o out.mlir")["ops"].as_array().unwrap().len(), 4);

    let text = std::fs::read_to_string(written.path("out.mlir")).unwrap();
    std::fs::write(written.path("out.mlir"), text.replace("opplace.handle", "opplace.frozen, opplace.handle")).unwrap();
    assert_fails(&written, "verify out.mlir", 1, &["may write a variable that is marked as frozen"]);

    let constant = format!(r#"%c = "tf.Const"() {{value = 0}} : () -> !R  {}  {read}"#, write.replace("%r", "%c"));
    assert_eq!(program(&constant).place("in.mlir -c cloud-tpu")["ops"].as_array().unwrap().len(), 2);
}

#[test]
fn a_malformed_list_of_devices_is_the_inputs_fault() {
    let folder = Folder::with(&[("in.mlir", r#"module attributes {tf.devices = ["TPU"]} {func.func @f() {return}}"#)]);
    assert_fails(&folder, "place in.mlir -c cloud-tpu", 2, &["must list full device names, not `TPU`"]);
}

#[test]
fn a_cycle_through_a_host_op_is_refused_by_name() {
    let folder = program(&format!(
        r#"{METADATA}
           %a = "tf.Exp"(%x) {{{MEMBER}}} : (!T) -> !T
           %b = "tf.Sin"(%a) : (!T) -> !T loc("between")
           %y = "tf.Neg"(%b) {{{MEMBER}}} : (!T) -> !T"#
    ));
    for command in ["place in.mlir -c cloud-tpu", "opt in.mlir -tf-tpu-cluster-formation"] {
        assert_fails(&folder, command, 2, &["`between` (tf.Sin) waits for a cluster that also waits for it"]);
    }
}

#[test]
fn the_verifier_finds_each_fault_of_a_split_program() {
    const SOUND: &str = r#"%y = "tf_device.parallel_execute"() ({
        "tf_device.launch"() ({
          %k = "tf._XlaCompileMlirPlaceholderProgramKey"() : () -> !K
          %a = "tf._XlaRecvAtHost"(%k) {key = "up"} : (!K) -> !T
          "tf._XlaSendFromHost"(%x, %k) {key = "down"} : (!T, !K) -> ()
          tf_device.return
        }) {device = "/cpu:0"} : () -> ()
        tf_device.return
      }, {
        %c = "tf_device.cluster"() ({
          "tf.XlaSendToHost"(%x) {key = "up"} : (!T) -> ()
          %b = "tf.XlaRecvFromHost"() {key = "down"} : () -> !T
          %n = "tf.Neg"(%b) {} : (!T) -> !T
          tf_device.return %n : !T
        }) {topology = "", device_assignment = [], num_cores_per_replica = 1} : () -> !T
        tf_device.return %c : !T
      }) : () -> !T
      %z:2 = tf_device.replicate([%x, %x] as %i: !T) {n = 2 : i32} { tf_device.return %i : !T }"#;
    program(SOUND).ok("verify in.mlir -c cloud-tpu");
    let send = r#""tf.XlaSendToHost"(%x) {key = "up"} : (!T) -> ()"#;
    let receive = r#"%n = "tf.Neg""#;
    let cases = [
        (
            SOUND.replacen("\"up\"", "\"other\"", 1),
            "rule 9 (channels): the channel `other` has 0 senders and 1 receiver",
        ),
        (SOUND.replace(send, &send.repeat(2)), "the channel `up` has 2 senders and 1 receiver"),
        (
            SOUND.replace(send, "").replace(receive, &format!("{send} {receive}")),
            "waits for ever on the channel `down`",
        ),
        (SOUND.replace("(!K) -> !T", "(!K) -> tensor<i1>"), "and received as (tensor<i1>)"),
        (SOUND.replace("(%b) {}", "(%b) {_xla_outside_compilation = \"h\"}"), "rule 10 (markers): `tf.Neg` still has"),
        (SOUND.replace("tf.Neg", "tf.Unheard"), "rule 3 (support): `tf.Unheard` cannot run in a TPU cluster"),
        (SOUND.replace("assignment = []", "assignment = [0, 0, 0, 0]"), "rule 11 (assignment)"),
        (
            SOUND.replace("{n = 2", "{devices = {A = [\"a\"]}, n = 2"),
            "rule 8 (replicate): in this replicate, `A` must name 2",
        ),
    ];
    for (body, finding) in cases {
        assert_fails(&program(&body), "verify in.mlir -c cloud-tpu", 1, &[finding]);
    }
}

#[test]
fn a_topology_is_checked_against_the_hardware_and_the_assignment() {
    // Two cores of one chip, listed with the second first.
    const TOPOLOGY: &str = r"\0A\04\01\01\01\02\10\01\18\02\22\08\00\00\00\01\00\00\00\00";
    let cluster = |topology: &str, assignment: &str| {
        let own = format!(r#"num_replicas = 2, topology = "{topology}", device_assignment = [{assignment}]"#);
        program(&format!("{}\n%y = \"tf.Neg\"(%x) : (!T) -> !T", METADATA.replace("num_replicas = 1", &own)))
    };
    let shown: Value =
        serde_json::from_str(&cluster(TOPOLOGY, "0, 0, 0, 0, 0, 0, 0, 1").ok("devices in.mlir --json")).unwrap();
    let core = |ordinal| json!([{"device": format!("{TASK}:TPU:{ordinal}"), "host": format!("{TASK}:CPU:0"), "ordinal": ordinal}]);
    assert_eq!(shown["clusters"], json!([{"compile_device": format!("{TASK}:CPU:0"), "replicas": [core(1), core(0)]}]));
    let cases = [
        (TOPOLOGY.into(), "0, 0, 0, 0", "needs four for each of 2 cores"),
        (TOPOLOGY.into(), "0, 0, 0, 0, 0, 0, 0, 0", "has (0, 0, 0, 0) twice"),
        (TOPOLOGY.into(), "0, 0, 0, 0, 1, 0, 0, 0", "is outside the mesh (1, 1, 1, 2)"),
        (TOPOLOGY.replace(r"\01\02\10", r"\01\03\10"), "0, 0, 0, 0, 0, 0, 0, 2", "no TPU is at (0, 0, 0, 2)"),
        (TOPOLOGY.replace(r"\10\01", r"\10\02"), "", "has 2 tasks of 2 TPUs, but the module has 1 of 2"),
        (r"\0A".to_owned(), "", "is no TopologyProto"),
    ];
    for (topology, assignment, cause) in cases {
        assert_fails(&cluster(&topology, assignment), "devices in.mlir", 2, &[cause]);
    }
}
