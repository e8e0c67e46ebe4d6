//! The schema of a snapshot, which also describes a toolkit.

use crate::support::*;
use serde_json::Value;

#[test]
fn the_schema_names_exactly_the_fields_that_are_written() {
    let schema: Value =
        serde_json::from_str(include_str!("../../docs/snapshot.schema.json")).unwrap();
    let written = Machine::new(MIXED).var("CUDA_VISIBLE_DEVICES", "0").json("snapshot");
    let top = &schema["properties"];
    for (described, object) in [
        (&schema, &written),
        (&top["versions"], &written["versions"]),
        (&top["toolkit"], &written["toolkit"]),
        (&top["devices"]["items"], &written["devices"][0]),
        (&top["hidden"]["items"], &written["hidden"][0]),
    ] {
        let (properties, fields) =
            (described["properties"].as_object().unwrap(), object.as_object().unwrap());
        assert_eq!(properties.keys().collect::<Vec<_>>(), fields.keys().collect::<Vec<_>>());
        for (name, value) in fields {
            let kind = match value {
                Value::Null => "null",
                Value::Bool(_) => "boolean",
                Value::Number(number) => {
                    if number.is_f64() {
                        "number"
                    } else {
                        "integer"
                    }
                }
                Value::String(_) => "string",
                Value::Array(_) => "array",
                Value::Object(_) => "object",
            };
            assert!(mentions(&properties[name]["type"], kind), "{name}");
        }
    }
}
