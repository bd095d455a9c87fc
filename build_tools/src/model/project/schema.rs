//! Makes `features/recipe.schema.json` from the recipe's types and `schema-rules.json`, which adds what types cannot say.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::recipe::{Build, SourceRef, SourceTable};

impl JsonSchema for SourceRef {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "SourceRef".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "oneOf": [{ "type": "string" }, generator.subschema_for::<SourceTable>()] })
    }
}

/// TOML has no null, serde's defaults are not the documented ones, and editors complete a plain `enum` best.
fn for_toml(schema: &mut Schema) {
    let Some(keys) = schema.as_object_mut() else { return };
    keys.retain(|key, _| key != "default" && key != "format");
    if let Some(Value::Array(types)) = keys.get("type") {
        keys.insert("type".into(), types[0].clone());
    }
    if let Some(reference) = keys.get("anyOf").and_then(|some_or_null| some_or_null[0].get("$ref")).cloned() {
        keys.remove("anyOf");
        keys.insert("$ref".into(), reference);
    }
    let words = |form: &Value| form["enum"].as_array().cloned().or_else(|| Some(vec![form.get("const")?.clone()]));
    if let Some(words) = keys.get("oneOf").and_then(|it| it.as_array()?.iter().map(words).collect::<Option<Vec<_>>>()) {
        keys.remove("oneOf");
        keys.insert("enum".into(), words.concat().into());
    }
}

#[test]
fn the_schema_is_up_to_date() {
    let mut generator = SchemaSettings::draft07().into_generator();
    generator.subschema_for::<Build>();
    let mut schema = json_schema!({ "definitions": generator.take_definitions(false) });
    RecursiveTransform(for_toml).transform(&mut schema);
    let mut schema = schema.to_value();
    json_patch::merge(&mut schema, &serde_json::from_str(include_str!("schema-rules.json")).unwrap());
    let (file, text) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/../features/recipe.schema.json"), format!("{schema:#}\n"));
    if std::env::var_os("ROCKWRIGHT_WRITE_SCHEMA").is_some() {
        std::fs::write(file, &text).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == text, "run this test with ROCKWRIGHT_WRITE_SCHEMA=1");
}
