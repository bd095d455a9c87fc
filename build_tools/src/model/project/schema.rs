//! Makes `features/recipe.schema.json` and the manual's keys from the types. `schema-rules.json` adds what they cannot say.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::recipe::{Build, SourceRef, SourceTable};
use super::reference;
use super::topology::Topology;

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
    if let Some(Value::String(text)) = keys.get_mut("description") {
        *text = text.replace('\n', " ");
    }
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

fn definitions<T: JsonSchema>() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    generator.subschema_for::<T>();
    let mut schema = json_schema!({ "definitions": generator.take_definitions(false) });
    RecursiveTransform(for_toml).transform(&mut schema);
    schema.to_value()["definitions"].take()
}

fn assert_up_to_date(file: &str, text: &str) {
    let path = format!("{}/../{file}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("ROCKWRIGHT_REGENERATE").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "{file}: run this test with ROCKWRIGHT_REGENERATE=1");
}

#[test]
fn the_schema_is_up_to_date() {
    let mut schema = json!({ "definitions": definitions::<Build>() });
    json_patch::merge(&mut schema, &serde_json::from_str(include_str!("schema-rules.json")).unwrap());
    assert_up_to_date("features/recipe.schema.json", &format!("{schema:#}\n"));
}

#[test]
fn the_reference_is_up_to_date() {
    let recipe = "# Keys of a recipe\n\nA recipe needs `source` and `builder`. Its paths are relative to its folder, and \
                  an unknown key is an error.\n[Recipes](../recipes.md) explains builders, placeholders and host \
                  requirements, and [Testing](../testing.md) the tests.";
    assert_up_to_date("docs/reference/recipe.md", &reference::page(recipe, &definitions::<Build>(), "Build"));
    let topology = "# Keys of the topology\n\n`features/BUILD_TOPOLOGY.toml` has TheRock's schema, and some keys of \
                    ours that [Recipes](../recipes.md) explains.\nAn unknown key is an error.";
    assert_up_to_date("docs/reference/topology.md", &reference::page(topology, &definitions::<Topology>(), "Topology"));
}
