//! MLIR text in and out.

use super::*;
use crate::source::SourceFile;

fn reprint(text: &str) -> Result<String, String> {
    parse(&SourceFile::new("in.mlir", text))
        .map(|module| print(&module, PrintOptions::placed(true)))
        .map_err(|error| error.to_string())
}

const PRINTED: &str = r#"module @m attributes {flag, "odd key" = "\22\00\FF\\"} {
  func.func @main(%arg0: tensor<?x8xf32> {tf.name = "x"} loc("x"), %arg1: tensor<*x!tf_type.resource<tensor<f32>>>) -> (tensor<?x8xf32> {k = 1 : i64}) {
    %cst = arith.constant dense<[[1, -2], [3, 4]]> : tensor<2x2xi4>
    %cst_0 = arith.constant dense<0x7F800000> : tensor<8xf32>
    %0 = tfl.add %arg0, %arg0 {fused_activation_function = "NONE", tac.cost = 1.600000e+00 : f32} : tensor<?x8xf32> loc("sum")
    %1 = tfl.mul(%0, %cst_0) <{fused_activation_function = "RELU"}> : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    %2:2 = "any.loop"(%1) <{a = array<i64: 1, 2>, b = [1, 2.500000e+00, true, 3 : i32], c = @a::@b}> ({
    ^bb0(%arg2: tensor<?x8xf32>):
      %4 = func.call @"f g"(%arg2) : (tensor<?x8xf32>) -> i1
      "any.branch"(%4)[^bb1] : (i1) -> ()
    ^bb1:
      "any.end"() {d = #mhlo.conv<[b, 0, f]x[o, 0, i]->[b, 0, f]>, s = dense<["a", "b"]> : tensor<2x!tf_type.string>} : () -> ()
    }, {
    }) : (tensor<?x8xf32>) -> (tensor<?x8xf32>, tuple<complex<f32>, ui8>)
    %3 = "tfl.pseudo_qconst"() <{value = dense_resource<__elided__> : tensor<2xi8>}> : () -> tensor<2x!quant.uniform<i8<-127:127>:f32:0, {5.000000e-01,2.500000e-01:3}>>
    return %2#0 : tensor<?x8xf32>
  }
  func.func private @"f g"(tensor<?x8xf32>) -> i1
}
"#;

/// One op of each custom form that needs code of its own.
const DIALECTS: &str = include_str!("forms.mlir");

#[test]
fn printing_what_was_parsed_changes_nothing() {
    for text in [PRINTED, DIALECTS] {
        assert_eq!(reprint(text).unwrap(), text);
    }
}

#[test]
fn the_generic_form_holds_all_that_a_custom_one_does() {
    let generic = print(
        &parse(&SourceFile::new("in.mlir", DIALECTS)).unwrap(),
        PrintOptions { generic: true, ..PrintOptions::default() },
    );
    assert_eq!(reprint(&generic).unwrap(), DIALECTS);
}

#[test]
fn an_op_that_reads_its_own_result_is_not_printed_as_wrapped() {
    for reads in ["(%own) : (i1)", r#"() ({ "a.c"(%own) : (i1) -> () }) : ()"#] {
        let text =
            format!(r#"%x, %c = tf_executor.island {{ %own = "a.b"{reads} -> i1 tf_executor.yield %own : i1 }}"#);
        let printed = reprint(&text).unwrap();
        assert_eq!(reprint(&printed).unwrap(), printed);
    }
}

#[test]
fn other_spellings_print_in_the_usual_one() {
    let text = r#"!t = tensor<2xf32>
      #one = dense<"0x0000803F0000803F"> : !t
      "func.func"() ({ ^start(%in-put: !t):  // a comment
        %a, %b = "x.two"() {v = #one, n = 0xFF : i8} : () -> (!t, !t) loc(#late)
        "func.return"(%b) : (!t) -> ()
      }) {sym_name = "f", res_attrs = [{}], function_type = (!t) -> (!t)} : () -> ()
      #late = loc(fused<"meta">["pair"("a.py":1:2), unknown])"#;
    let printed = r#"module {
  func.func @f(%arg0: tensor<2xf32>) -> tensor<2xf32> {
    %0:2 = "x.two"() {n = -1 : i8, v = dense<1.000000e+00> : tensor<2xf32>} : () -> (tensor<2xf32>, tensor<2xf32>) loc("pair")
    return %0#1 : tensor<2xf32>
  }
}
"#;
    assert_eq!(reprint(text).unwrap(), printed);
}

/// How an attribute is printed, after these aliases.
fn attribute(aliases: &str, text: &str) -> String {
    let printed = reprint(&format!("{aliases}\n\"a.b\"() {{v = {text}}} : () -> ()")).unwrap();
    printed.split_once("{v = ").unwrap().1.rsplit_once("} : ()").unwrap().0.to_owned()
}

#[test]
fn rare_builtin_types_and_attributes_are_kept() {
    for text in [
        "tensor<?xf32, #stablehlo.bounds<4>>",
        "token",
        "distinct[0]<1 : i32>",
        "affine_set<(d0) : (d0 >= 0, d0 - 3 <= 0)>",
        "array<f8E5M2: 1.5>",
        "array<i128: 18446744073709551616>",
        "array<ui1: true, false>",
        "dense<[1, 2]> : vector<2xi32>",
        r#"dense_resource<"a>b"> : tensor<2xi32>"#,
    ] {
        assert_eq!(attribute("", text), text);
    }
    let bounded = parse_type("tensor<?xf32, #a.b<4>>").unwrap();
    assert_eq!(bounded.with_element(crate::ir::Scalar::I8).to_string(), "tensor<?xi8, #a.b<4>>");
}

#[test]
fn numbers_have_the_values_that_mlir_gives_them() {
    let cases = [
        ("- 1.5", "-1.500000e+00 : f64"),
        // Just over a tie, by less than an f32 can tell.
        ("1.0004882821813226 : f16", "1.000980e+00 : f16"),
        ("1.00390625093 : bf16", "1.007810e+00 : bf16"),
        (r#"dense<"0x01"> : tensor<3xi1>"#, "dense<true> : tensor<3xi1>"),
        (r#"dense<"0x010000FEFFFF"> : tensor<2xi24>"#, "dense<[1, -2]> : tensor<2xi24>"),
        ("dense<[1, // >\n 2]> : tensor<2xi8>", "dense<[1, 2]> : tensor<2xi8>"),
    ];
    for (text, printed) in cases {
        assert_eq!(attribute("", text), printed);
    }
    let nibbles = attribute("", &format!("dense<[{}1]> : tensor<101xi4>", "-1, ".repeat(100)));
    assert!(nibbles.starts_with("dense<\"0x0F0F"), "{nibbles}");
}

#[test]
fn aliases_are_written_out_in_what_stays_as_text() {
    let aliases = "!t = tensor<f32>\n#m = affine_map<(d0) -> (d0)>\n#l = loc(\"n\")";
    let cases = [
        ("!tf_type.resource<!t>", "!tf_type.resource<tensor<f32>>"),
        ("memref<2xf32, #m>", "memref<2xf32, affine_map<(d0) -> (d0)>>"),
        (r##"#a.b<"#m", #m<1>> : !t"##, r##"#a.b<"#m", #m<1>> : tensor<f32>"##),
        ("[#l, loc(fused[#l])]", r#"[loc("n"), loc(fused["n"])]"#),
    ];
    for (text, printed) in cases {
        assert_eq!(attribute(aliases, text), printed);
    }
    assert_eq!(reprint("!f = () -> i1\n\"a.b\"() : !f").unwrap(), reprint("\"a.b\"() : () -> i1").unwrap());
}

#[test]
fn locations_name_ops_and_arguments() {
    let text = r#"#kind = loc("MatMul:")
      #node = loc(callsite("dense/product@f"("a.py":1:2 to :5) at "a.py":3:
        4))
      func.func @f(%x: i1 loc(#input)) { return loc(#op) } loc("a.py":1:2 to 3:4)
      #input = loc("x")
      #op = loc(fused[#kind, #node])"#;
    let printed = reprint(text).unwrap();
    assert!(
        printed.contains(r#"%arg0: i1 loc("x")"#) && printed.contains(r#"return loc("dense/product")"#),
        "{printed}"
    );
}

#[test]
fn weights_of_any_type_are_elided_but_a_splat_is_not() {
    let elided = |value: &str| {
        let module = parse(&SourceFile::new("in.mlir", format!("%c = stablehlo.constant {value}"))).unwrap();
        print(&module, PrintOptions { elide_over: Some(1), ..PrintOptions::default() }).contains("__elided__")
    };
    assert!(elided(r#"dense<"0x0102"> : tensor<2xf8E5M2>"#));
    assert!(elided(r#"dense<"0x0102030405060708"> : tensor<2xcomplex<f16>>"#));
    assert!(!elided("dense<1.0> : tensor<2xf32>"));
}

#[test]
fn resources_are_found_in_every_trailer() {
    let text = r#"{-# dialect_resources: {builtin: {ab: "0x0100000001"}} #-}
      {-# dialect_resources: {builtin: {b: "0x0100000002", "c,d": "0x0100000003"}} #-}"#;
    let module = parse(&SourceFile::new("in.mlir", text)).unwrap();
    let resources = Resources::of(&module);
    assert_eq!(["ab", "\"b\"", "\"c,d\""].map(|name| resources.data(name).unwrap()), [[1], [2], [3]]);
}

#[test]
fn forms_that_are_only_read_become_generic() {
    let text = r#"func.func @f(%a: i1) {
      sdy.sharding_group %a group_id=3 : i1
      %c = stablehlo.constant() <{value = dense<1> : tensor<i8>}> : () -> tensor<!quant.uniform<i8:f32, 0.5>>
      %0 = sdy.manual_computation(%a) in_shardings=[<@m, []>] out_shardings=[] manual_axes={"x"} (%b: i1) {
        sdy.return %b : i1
      } : (i1) -> i1
      return
    }"#;
    let printed = reprint(text).unwrap();
    for part in [
        r#""stablehlo.constant"() <{value = dense<1> : tensor<i8>}> : () -> tensor<!quant.uniform<i8:f32, 5.0"#,
        r#""sdy.sharding_group"(%arg0) <{group_id = 3 : i64}> : (i1) -> ()"#,
        r#"<{in_shardings = #sdy.sharding_per_value<[<@m, []>]>, manual_axes = #sdy<manual_axes{"x"}>, out_"#,
    ] {
        assert!(printed.contains(part), "{printed}");
    }
}

#[test]
fn a_custom_form_loses_and_repeats_no_attribute() {
    let text = r#"func.func @f(%a: i1) {
      %0 = "tfl.add"(%a, %a) <{k = 1}> {k = 2} : (i1, i1) -> i1
      %1 = stablehlo.reduce(%a init: %a) across dimensions = [] : (i1, i1) -> i1 reducer(%x: i1, %y: i1) {
        %2 = stablehlo.add %x, %y : i1
        stablehlo.return %2 {marked} : i1
      }
      return
    }"#;
    let printed = reprint(text).unwrap();
    assert!(printed.contains("{k = 1 : i64}") && printed.contains("{marked}"), "{printed}");
}

#[test]
fn a_large_dictionary_keeps_the_latest_value_of_each_key() {
    use crate::ir::{Attribute, Dictionary};
    let entries: Dictionary = (0..200).map(|at| (format!("k{}", at % 100).into(), Attribute::i64(at))).collect();
    assert_eq!((entries.iter().count(), entries.get("k7")), (100, Some(&Attribute::i64(107))));
}

#[test]
fn a_function_may_name_its_arguments_in_a_label() {
    assert_eq!(
        reprint("func.func @f(i32) -> i32 { ^bb0(%x: i32): return %x : i32 }"),
        reprint("func.func @f(%x: i32) -> i32 { return %x : i32 }")
    );
    assert_eq!(reprint("func.func @f() { ^entry: return }").unwrap(), reprint("func.func @f() { return }").unwrap());
}

#[test]
fn errors_give_the_line_the_column_and_the_cause() {
    let deep = format!("\"a.b\"() {{v = {}}} : () -> ()", "[".repeat(1000));
    let long = "n".repeat(1 << 20);
    let bomb: String = (1..60).map(|level| format!("#a{level} = [#a{0}, #a{0}]\n", level - 1)).collect();
    let cases = [
        ("func.func @f() {\n  scf.yield\n}", "2:3: error: the custom form of `scf.yield` is not known"),
        ("func.func @f() {\n  return %x : i32\n}", "2:10: error: `%x` is not defined"),
        ("func.func @f(%x: i32) {\n  return %x : f32\n}", "2:10: error: `%x` is a `i32`, but is used as a `f32`"),
        ("func.func @f(%x: i32, %x: i32) {return}", "1:23: error: `%x` is defined twice"),
        ("func.func @f() {}", "1:1: error: `@f` does not end in a `return`"),
        (
            "%c = arith.constant dense<[1, 2]> : tensor<3xi32>",
            "1:27: error: this list has 2 entries, but its type has 3",
        ),
        ("%c = arith.constant 300 : i8", "1:21: error: `300` is not a value of type i8"),
        ("%c = arith.constant 200 : si8", "1:21: error: `200` is not a value of type si8"),
        ("%c = tf_executor.island wraps %x = \"a.b\"() : () -> i1", "1:31: error: expected an op"),
        ("func.func @f() attributes {sym_visibility = \"x\"} {return}", "public or nested, not `x`"),
        ("#a = 1\n#a = 2", "2:1: error: `#a` is defined twice"),
        ("\"a.b\"() {k = 1, k = 2} : () -> ()", "1:17: error: duplicate attribute `k`"),
        ("\"a.b\"() : () -> tensor<9999999999x9999999999xf32>", "over the limit"),
        (
            &format!(
                "!t0 = i1\n{}",
                (1..200).map(|level| format!("!t{level} = tuple<!t{}>\n", level - 1)).collect::<String>()
            ),
            "nesting is deeper",
        ),
        ("\"a.b\"() {v = #a.b : f33} : () -> ()", "1:21: error: unknown type `f33`"),
        ("stablehlo.reduce(%a init: %a) applies func.call", "1:39: error: expected an op such as"),
        (&"tf_executor._SwitchN %a, %b of 600000 : i1\n".repeat(2), "2:41: error: the number of results is out"),
        (&"tf_device.replicate {n = 65536} { tf_device.return %a : i1 }\n".repeat(17), "17:21: error: the number"),
        (&format!("{}#l = loc(\"{long}\")", "\"a.b\"() : () -> () loc(#l)\n".repeat(300)), "aliases expand to more"),
        (&deep, "nesting is deeper than the limit"),
        (&format!("#a0 = 1\n{bomb}"), "aliases expand to more than the limit"),
    ];
    for (text, expected) in cases {
        let error = reprint(text).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn every_kind_of_nesting_is_capped() {
    let attributes = ["{a = ", "tuple<", "complex<", "(", "tensor<i1, ", "#a.b : tensor<i1, ", "array<tensor<i1, "];
    let ops = ["\"a.b\"() ({", "module {", "func.func @f() {", "tf_executor.island wraps ", "stablehlo.while() cond {"];
    let texts = [("#a = ", &attributes[..]), ("#l = loc(", &["fused["]), ("", &ops)];
    for (start, level) in texts.into_iter().flat_map(|(start, levels)| levels.iter().map(move |level| (start, level))) {
        let error = reprint(&format!("{start}{}", level.repeat(10_000))).unwrap_err();
        assert!(error.contains("nesting is deeper"), "{error}");
    }
}

/// Any of these would take minutes if reading or printing it were quadratic.
#[test]
fn wide_ops_take_linear_time() {
    const COUNT: usize = 100_000;
    let each = |item: &str| (0..COUNT).rev().map(|at| item.replace('N', &at.to_string())).collect::<String>();
    let values = each("%vN, ");
    let types = each("i1, ");
    let keys = each("kN, ");
    for text in [
        format!("{values}%v = \"a.b\"({values}%v) {{{keys}k}} : ({types}i1) -> ({types}i1)"),
        format!("func.func @f({}%v: i1) attributes {{{keys}k}} {{ return }}", each("%vN: i1, ")),
        format!("func.func @f() {{ {} return }}", each("\"a.b\"()[^bN] : () -> () ^bN: ")),
        format!("%c = arith.constant #a.b<{}{}> : i1", each(":!a.b<"), each(">")),
        format!("\"a.b\"() {{v = {}@a}} : () -> ()", each("@a::")),
    ] {
        assert!(reprint(&text).unwrap().len() > COUNT);
    }
}

#[test]
fn damaged_text_never_panics_and_what_parses_prints_stably() {
    for seed in opplace_arena::seeds(6000) {
        let text = if seed % 2 == 0 { PRINTED } else { DIALECTS }.as_bytes();
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut bytes = text.to_vec();
        let at = rng.usize(..bytes.len());
        let from = rng.usize(..bytes.len() - 8);
        let length = rng.usize(..8);
        bytes.splice(at..(at + rng.usize(..6)).min(bytes.len()), text[from..from + length].iter().copied());
        if let Ok(printed) = reprint(&String::from_utf8_lossy(&bytes)) {
            assert_eq!(reprint(&printed).as_ref(), Ok(&printed), "seed {seed}");
        }
    }
}
