//! Keeps the JSON Schemas in step with the readers.

#[expect(dead_code, reason = "nothing is placed here")]
mod common;

use common::Folder;
use serde_json::{Value, json};

/// Gives a document for each mapping with fixed keys that `schema` reaches, with an unknown key in that mapping.
fn probes(schema: &Value, root: &Value, depth: usize) -> Vec<(Value, Vec<String>)> {
    let within = |schema: &Value, wrap: &dyn Fn(Value) -> Value| -> Vec<_> {
        let found = if schema.is_object() { probes(schema, root, depth) } else { Vec::new() };
        found.into_iter().map(|(document, keys)| (wrap(document), keys)).collect()
    };
    if let Some(pointer) = schema["$ref"].as_str() {
        return if depth > 0 { probes(root.pointer(&pointer[1..]).unwrap(), root, depth - 1) } else { Vec::new() };
    }
    let mut found: Vec<_> =
        schema["anyOf"].as_array().into_iter().flatten().flat_map(|form| within(form, &|it| it)).collect();
    found.extend(within(&schema["items"], &|item| json!([item])));
    found.extend(within(&schema["additionalProperties"], &|value| json!({"CPU": value})));
    if let Some(properties) = schema["properties"].as_object() {
        found.push((json!({"unheard_of": 1}), properties.keys().cloned().collect()));
        for (key, value) in properties {
            // A condition is read only beside a body.
            let beside = |value| if key == "condition" { json!({key: value, "body": []}) } else { json!({key: value}) };
            found.extend(within(value, &beside));
        }
    }
    found
}

#[test]
fn each_mapping_has_the_keys_that_its_reader_takes() {
    let folder = Folder::with(&[("empty.yaml", "graph: {ops: []}")]);
    for (kind, command, least) in
        [("scenario", "place probe.json", 20), ("cost-model", "place empty.yaml -c probe.json", 5)]
    {
        let schema: Value = serde_json::from_str(&folder.ok(&format!("schema {kind}"))).unwrap();
        let probes = probes(&schema, &schema, 1);
        assert!(probes.len() >= least, "{}", probes.len());
        for (document, mut keys) in probes {
            std::fs::write(folder.path("probe.json"), document.to_string()).unwrap();
            let said = folder.run(command).stderr;
            let listed = said.split_once("`unheard_of`").and_then(|(_, rest)| rest.split_once("expected one of: "));
            let listed = listed.unwrap_or_else(|| panic!("{document}: {said}")).1.lines().next().unwrap();
            let mut taken: Vec<&str> = listed.split(", ").collect();
            taken.sort_unstable();
            keys.sort_unstable();
            assert_eq!(keys, taken, "{document}");
        }
    }
}
