//! Shape rules, folding, and what is assumed.

use crate::pipeline::Annotated;
use crate::testing::load_mlir;

/// Operands are shapes of floats such as `1x4`, or integer constants such as `[1, 2]` and `=3`.
fn infer(kind: &str, attributes: &str, operands: &[&str]) -> String {
    let mut arguments = Vec::new();
    let mut constants = String::new();
    let mut types = Vec::new();
    for (position, operand) in operands.iter().enumerate() {
        let rows = operand.matches('[').count().saturating_sub(1);
        let numbers = operand.matches(',').count() + 1;
        let ty = match operand.as_bytes()[0] {
            b'=' => "tensor<i32>".to_owned(),
            b'[' if rows > 0 => format!("tensor<{rows}x{}xi32>", numbers / rows),
            b'[' => format!("tensor<{numbers}xi32>"),
            _ => format!("tensor<{operand}xf32>"),
        };
        if ty.contains("f32") {
            arguments.push(format!("%{position}: {ty}"));
        } else {
            constants += &format!("%{position} = arith.constant dense<{}> : {ty}\n", operand.trim_start_matches('='));
        }
        types.push(ty);
    }
    let names: Vec<String> = (0..operands.len()).map(|position| format!("%{position}")).collect();
    let arguments = arguments.join(", ");
    let names = names.join(", ");
    let types = types.join(", ");
    let op = format!("%r = \"tfl.{kind}\"({names}) {{{attributes}}} : ({types}) -> tensor<*xf32>");
    result_type(
        &load_mlir(
            &format!("func.func @main({arguments}) -> tensor<*xf32> {{ {constants} {op} return %r : tensor<*xf32> }}"),
            &[],
        )
        .unwrap(),
    )
}

fn result_type(program: &Annotated) -> String {
    program.module[program.module.functions().next().unwrap()].signature().unwrap().1[0].to_string()
}

#[test]
fn rules_give_the_shapes_that_the_kernels_do() {
    let valid =
        "padding = \"VALID\", stride_h = 2, stride_w = 1, dilation_h_factor = 2, filter_height = 3, filter_width = 2";
    let cases: &[(&str, &str, &[&str], &str)] = &[
        ("conv_2d", "padding = \"SAME\", stride_h = 2, stride_w = 3", &["2x9x9x3", "8x3x3x3"], "2x5x3x8"),
        ("conv_2d", valid, &["1x9x9x3", "8x3x3x3"], "1x3x7x8"),
        ("depthwise_conv_2d", valid, &["1x9x9x3", "1x3x3x6"], "1x3x7x6"),
        (
            "max_pool_2d",
            "padding = \"VALID\", stride_h = 2, stride_w = 2, filter_height = 3, filter_width = 2",
            &["1x9x9x3"],
            "1x4x4x3",
        ),
        ("fully_connected", "", &["2x3x10", "7x10"], "6x7"),
        ("fully_connected", "keep_num_dims = true", &["2x3x10", "7x10"], "2x3x7"),
        ("batch_matmul", "adj_y = true", &["4x1x3x5", "2x6x5"], "4x2x3x6"),
        ("add", "", &["4x1x3", "5x1"], "4x5x3"),
        ("mean", "keep_dims = true", &["2x7x7x3", "[1, -2]"], "2x1x1x3"),
        ("arg_max", "", &["2x7x3", "=-1"], "2x7"),
        ("reshape", "", &["2x6x4", "[-1, 8]"], "6x8"),
        ("squeeze", "squeeze_dims = [-1]", &["1x6x1"], "1x6"),
        ("expand_dims", "", &["2x6", "=-1"], "2x6x1"),
        ("transpose", "", &["2x3x4", "[2, 0, 1]"], "4x2x3"),
        ("concatenation", "axis = -1", &["2x3", "2x5"], "2x8"),
        ("pack", "axis = -1", &["2x3", "2x3"], "2x3x2"),
        ("pad", "", &["2x3", "[[1, 0], [2, 2]]"], "3x7"),
        ("tile", "", &["2x3", "[2, 3]"], "4x9"),
        ("gather", "axis = 1", &["5x9x4", "[0, 1, 2]"], "5x3x4"),
        ("slice", "", &["5x9", "[1, 2]", "[2, -1]"], "2x7"),
        ("strided_slice", "shrink_axis_mask = 1", &["5x9x4", "[0, 1]", "[1, -1]", "[1, 3]"], "3x4"),
        (
            "strided_slice",
            "ellipsis_mask = 1, new_axis_mask = 2, begin_mask = 4, end_mask = 4",
            &["5x9", "[0, 0, 0]", "[0, 0, 0]", "[1, 1, -2]"],
            "5x1x5",
        ),
        ("resize_bilinear", "", &["1x4x4x3", "[8, 6]"], "1x8x6x3"),
        ("space_to_depth", "block_size = 2", &["1x4x6x3"], "1x2x3x12"),
        ("space_to_batch_nd", "", &["1x5x4x3", "[2, 2]", "[[1, 0], [0, 0]]"], "4x3x2x3"),
        ("where", "", &["4x4"], "*"),
    ];
    for &(kind, attributes, operands, shape) in cases {
        assert_eq!(infer(kind, attributes, operands), format!("tensor<{shape}xf32>"), "{kind} {attributes}");
    }
}

const FLATTEN: &str = r#"func.func @main(%x: tensor<?x4x5xf32> loc("x")) -> tensor<?x?xf32> {
  %zero = arith.constant dense<0> : tensor<1xi32>
  %one = arith.constant dense<1> : tensor<1xi32>
  %rest = arith.constant dense<-1> : tensor<i32>
  %shape = "tfl.shape"(%x) : (tensor<?x4x5xf32>) -> tensor<3xi32>
  %batch = "tfl.strided_slice"(%shape, %zero, %one, %one) {shrink_axis_mask = 1} : (tensor<3xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<i32>
  %sizes = "tfl.pack"(%batch, %rest) {axis = 0} : (tensor<i32>, tensor<i32>) -> tensor<2xi32>
  %flat = "tfl.reshape"(%x, %sizes) : (tensor<?x4x5xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  return %flat : tensor<?x?xf32>
}"#;

#[test]
fn shape_arithmetic_folds_once_a_dimension_is_bound() {
    for name in ["batch", "x:0"] {
        let program = load_mlir(FLATTEN, &[["dim", name, "3"]]).unwrap();
        assert_eq!((result_type(&program).as_str(), program.annotation.ops.len()), ("tensor<3x20xf32>", 1));
    }
    let error = |assumptions| load_mlir(FLATTEN, assumptions).err().unwrap().to_string();
    assert!(error(&[]).contains("`x:0`") && error(&[]).contains("--dim batch=N"));
    assert!(error(&[["dim", "bach", "3"]]).contains("did you mean `batch`?"));
}

#[test]
fn a_size_that_depends_on_the_data_is_unpriced_until_it_is_given() {
    let text = r#"func.func @main(%x: tensor<9xi1>) -> tensor<?x1xf32> {
      %found = "tfl.where"(%x) : (tensor<9xi1>) -> tensor<?x1xi64> loc("found")
      %cast = "tfl.cast"(%found) : (tensor<?x1xi64>) -> tensor<?x1xf32>
      return %cast : tensor<?x1xf32>
    }"#;
    let open = load_mlir(text, &[]).unwrap();
    assert!(open.annotation.unpriced.len() == 2 && crate::report::notes(&open)[0].contains("--shape found=Nx1`"));
    let given = load_mlir(text, &[["shape", "found", "4x1"]]).unwrap();
    assert!(given.annotation.unpriced.is_empty() && result_type(&given) == "tensor<4x1xf32>");
}

fn counted_loop(step: &str) -> String {
    format!(
        r#"func.func @main(%x: tensor<2xf32>) -> tensor<?xf32> {{
          %start = arith.constant dense<1> : tensor<i32>
          %r:2 = "tfl.while"(%start, %x) ({{
          ^bb0(%i: tensor<i32>, %v: tensor<?xf32>):
            %limit = arith.constant dense<8> : tensor<i32>
            %go = tfl.less(%i, %limit) : (tensor<i32>, tensor<i32>) -> tensor<i1>
            "tfl.yield"(%go) : (tensor<i1>) -> ()
          }}, {{
          ^bb0(%i: tensor<i32>, %v: tensor<?xf32>):
            %two = arith.constant dense<2> : tensor<i32>
            %j = tfl.add %i, %two : tensor<i32>
            %w = "tfl.{step}"(%v, %v) {{axis = 0}} : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
            "tfl.yield"(%j, %w) : (tensor<i32>, tensor<?xf32>) -> ()
          }}) : (tensor<i32>, tensor<2xf32>) -> (tensor<i32>, tensor<?xf32>) loc("loop")
          return %r#1 : tensor<?xf32>
        }}"#
    )
}

#[test]
fn a_loop_has_its_counted_trips_and_keeps_a_shape_only_if_its_body_does() {
    let frequencies =
        |program: &Annotated| program.annotation.problem.scopes.iter().map(|scope| scope.frequency).collect::<Vec<_>>();
    let steady = load_mlir(&counted_loop("mul"), &[]).unwrap();
    assert_eq!((result_type(&steady).as_str(), frequencies(&steady)), ("tensor<2xf32>", vec![1.0, 5.0, 4.0]));
    let growing = load_mlir(&counted_loop("concatenation"), &[["trips", "loop", "30"]]).unwrap();
    assert_eq!((result_type(&growing).as_str(), frequencies(&growing)), ("tensor<?xf32>", vec![1.0, 31.0, 30.0]));
}
