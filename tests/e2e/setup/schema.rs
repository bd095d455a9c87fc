//! The JSON Schema of recipes, against a real validator and against the parser.

use std::collections::BTreeSet;

use build_tools::project::recipe::Build;
use serde_json::{Value, json};

use super::example;
use crate::support::{Outcome, Run, Sandbox};

const VALIDATE: &str = "
import json, sys, tomllib, jsonschema
schema = json.load(open('../schema.json'))
jsonschema.Draft7Validator.check_schema(schema)
for file in sys.argv[1:]:
    errors = jsonschema.Draft7Validator(schema).iter_errors(tomllib.load(open(file, 'rb')))
    print(file, next(('invalid: ' + error.message for error in errors), 'passes'))
";

fn validate<'a>(sandbox: &Sandbox, files: impl IntoIterator<Item = &'a str>) -> Outcome {
    sandbox.write("../schema.json", sandbox.run("schema").ok().stdout);
    sandbox.command("/usr/bin/python3").args(["-c", VALIDATE]).args(files).run().ok()
}

#[test]
fn every_recipe_that_we_ship_is_valid() {
    let sandbox = example();
    sandbox.run("init tools").ok();
    let recipes = sandbox.sh("find . -name 'recipe-*.toml'");
    validate(&sandbox, recipes.lines()).says("recipe-rocgdb.toml passes").never_says("invalid");
}

#[test]
fn the_validator_refuses_what_the_parser_refuses() {
    let sandbox = example();
    let start = "source = { path = 'x' }\nbuilder = 'cmake'\n";
    let whole =
        ["builder = 'cmake'", "source = { path = 'x' }", "source = { path = 'x', name = 'y' }\nbuilder = 'cmake'"];
    let additions = [
        "agrs = []",
        "args = '-DA'",
        "hip = 'yes'",
        "steps = [{ copy = 'a' }]",
        "steps = [{ remove = 'a', to = 'b' }]",
        "builds.a = { source = { path = 'x' }, builder = 'cmake' }",
        "import.libraries = []",
        "tests.smoke = [{ name = 'a' }]",
    ];
    let mut files = Vec::new();
    for recipe in whole.map(str::to_owned).into_iter().chain(additions.map(|line| format!("{start}{line}"))) {
        files.push(format!("bad-{}.toml", files.len()));
        sandbox.write("parts/recipe-roll.toml", &recipe).write(files.last().unwrap(), &recipe);
        sandbox.run("plan").exits(1).says("recipe-roll.toml");
    }
    validate(&sandbox, files.iter().map(String::as_str)).says("invalid").never_says("passes");
}

/// Compares the schema's `node` with the parser, at the place in a recipe where `wrap` puts a value.
fn compare(schema: &Value, node: &Value, wrap: &dyn Fn(Value) -> Value, open: &[&str]) {
    let complaint =
        |value| serde_json::from_value::<Build>(wrap(value)).err().map_or(String::new(), |it| it.to_string());
    // Between backquotes stand the unknown name, and then the valid ones.
    let valid = |value| complaint(value).split('`').skip(3).step_by(2).map(str::to_owned).collect::<BTreeSet<_>>();
    let place = wrap(Value::Null);
    if let Some(target) = node["$ref"].as_str().filter(|target| !open.contains(target)) {
        compare(schema, schema.pointer(&target[1..]).unwrap(), wrap, &[open, &[target]].concat());
    }
    for part in ["allOf", "oneOf"].iter().filter_map(|key| node[key].as_array()).flatten() {
        compare(schema, part, wrap, open);
    }
    if let Some(values) = node["enum"].as_array() {
        assert_eq!(valid(json!("?")), values.iter().map(|it| it.as_str().unwrap().to_owned()).collect(), "{place}");
    }
    let sample = match node["type"].as_str() {
        Some("object") if node["additionalProperties"] == false => {
            let properties = node["properties"].as_object().unwrap();
            assert_eq!(valid(json!({ "?": 0 })), properties.keys().cloned().collect(), "the keys at {place}");
            return properties
                .iter()
                .for_each(|(key, it)| compare(schema, it, &|value| wrap(json!({ key: value })), open));
        }
        Some("object") => return compare(schema, &node["additionalProperties"], &|it| wrap(json!({ "a": it })), open),
        Some("array") => return compare(schema, &node["items"], &|it| wrap(json!([it])), open),
        Some("string") => json!("a"),
        Some("integer") => json!(1),
        Some("boolean") => json!(true),
        _ => return,
    };
    assert!(!complaint(sample).starts_with("invalid type"), "the type at {place}");
}

#[test]
fn the_schema_has_the_parsers_keys_and_types() {
    let schema = Sandbox::new().run("schema").ok().json();
    compare(&schema, &schema, &|recipe| recipe, &[]);
}
