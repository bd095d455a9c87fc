//! Makes the manual's tables of keys from a JSON Schema, whose descriptions are the comments on the types' fields.

use serde_json::Value;

/// The tables that have been reached, each by the first key that leads to it.
struct Tables<'a> {
    definitions: &'a Value,
    reached: Vec<(String, &'a Value)>,
}

/// A page with the keys of the type `top`, and then those of each table within it.
pub(super) fn page(introduction: &str, definitions: &Value, top: &str) -> String {
    let mut page =
        format!("<!-- Generated from the parser's types; docs/development.md says how. -->\n{introduction}\n");
    let mut tables = Tables { definitions, reached: vec![(String::new(), &definitions[top])] };
    let mut next = 0;
    while let Some((path, table)) = tables.reached.get(next).cloned() {
        page += &format!("\n## {}\n\n| Key | Type | Meaning |\n|---|---|---|\n", title(&path));
        let mut ignored = Vec::new();
        for (key, node) in table["properties"].as_object().unwrap() {
            if node["type"] == "null" {
                ignored.push(format!("`{key}`"));
                continue;
            }
            let path = format!("{path}.{key}").trim_start_matches('.').to_owned();
            let meaning = node["description"].as_str().unwrap_or_else(|| panic!("give `{path}` a doc comment"));
            page += &format!("| `{key}` | {} | {meaning} |\n", tables.type_of(node, &path));
        }
        if !ignored.is_empty() {
            page += &format!("\nThese keys of TheRock's are accepted and ignored: {}.\n", ignored.join(", "));
        }
        next += 1;
    }
    page
}

fn title(path: &str) -> String {
    if path.is_empty() { "Top level".to_owned() } else { format!("`{path}`") }
}

impl<'a> Tables<'a> {
    fn type_of(&mut self, node: &'a Value, path: &str) -> String {
        if let Some(name) = node["$ref"].as_str().and_then(|target| target.rsplit('/').next()) {
            let target = &self.definitions[name];
            return if target["properties"].is_object() { self.link(target, path) } else { self.type_of(target, path) };
        }
        if let Some(forms) = node["oneOf"].as_array().or(node["anyOf"].as_array()) {
            return Vec::from_iter(forms.iter().map(|form| self.type_of(form, path))).join(" or ");
        }
        if let Some(words) = node["enum"].as_array() {
            return Vec::from_iter(words.iter().map(|word| format!("`{}`", word.as_str().unwrap()))).join(" / ");
        }
        match node["type"].as_str().unwrap() {
            "array" => format!("list of {}", self.type_of(&node["items"], path)),
            // A table by platform has its keys spelt out, all with the same type.
            "object" => {
                let value = node["properties"].as_object().and_then(|keys| keys.values().next());
                let value = value.unwrap_or(&node["additionalProperties"]);
                format!("{} by name", self.type_of(value, &format!("{path}.NAME")))
            }
            plain => plain.to_owned(),
        }
    }

    fn link(&mut self, table: &'a Value, path: &str) -> String {
        let known = self.reached.iter().find(|(_, known)| *known == table).map(|(first, _)| first.clone());
        let first = known.unwrap_or_else(|| {
            self.reached.push((path.to_owned(), table));
            path.to_owned()
        });
        format!("[table](#{})", title(&first).to_lowercase().replace(['`', '.'], "").replace(' ', "-"))
    }
}
