//! A bill of materials in CycloneDX 1.6, made from records alone. It has no date, so the same records give the same bytes.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::base::hash::Digest;
use crate::model::project::about;
use crate::model::record::{Ingredient, Provenance, Record};

const ESCAPED_IN_PURL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~').remove(b':');
const WHOLE: &str = "the whole";

#[derive(Default)]
struct Bill {
    /// Both by `bom-ref`.
    components: BTreeMap<String, Value>,
    dependencies: BTreeMap<String, BTreeSet<String>>,
}

/// Of the product `name` that consists of `records`.
pub(crate) fn bill(name: &str, version: Option<&str>, records: &[&Record]) -> Value {
    let mut bill = Bill::default();
    for record in records {
        let own = bill.add_record(record);
        let deps = records.iter().filter(|it| record.dependencies.contains_key(&it.name)).map(|it| it.label());
        bill.dependencies.entry(own.clone()).or_default().extend(deps);
        bill.dependencies.entry(WHOLE.to_owned()).or_default().insert(own);
    }
    let dependencies = bill.dependencies.iter().map(|(user, used)| json!({ "ref": user, "dependsOn": used }));
    let tool = json!({ "type": "application", "name": "rockwright", "version": env!("CARGO_PKG_VERSION") });
    let mut document = json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": { "components": [tool] },
            "component": tidied(json!({ "type": "application", "bom-ref": WHOLE, "name": name, "version": version })),
        },
        "components": Vec::from_iter(bill.components.values()),
        "dependencies": Vec::from_iter(dependencies),
    });
    let id = Digest::of(document.to_string()).to_string();
    let uuid = format!("urn:uuid:{}-{}-5{}-8{}-{}", &id[..8], &id[8..12], &id[12..15], &id[15..18], &id[18..30]);
    document["serialNumber"] = uuid.into();
    document
}

pub(crate) fn text(name: &str, version: &str, records: &[&Record]) -> String {
    format!("{:#}\n", bill(name, Some(version), records))
}

impl Bill {
    /// A component of one source is one entry. With several, each source has its own.
    fn add_record(&mut self, record: &Record) -> String {
        let (own, about) = (record.label(), &record.about);
        let only = record.sources.values().next().filter(|_| record.sources.len() == 1);
        let (version, license) = (about.version.clone(), about.license.clone());
        let mut entry =
            describe(&record.name, &Provenance { version, license, ..only.cloned().unwrap_or_default() }, None);
        entry["description"] = json!(about.summary);
        if record.archives.iter().any(|archive| archive.component == "run") {
            entry["type"] = "application".into();
        }
        add_property(&mut entry, "build", &record.build);
        record.archives.iter().flat_map(|it| &it.host_libraries).collect::<BTreeSet<_>>().into_iter().for_each(
            |library| {
                add_property(&mut entry, "host-library", library);
            },
        );
        self.insert(&own, entry);

        let sources = record.sources.iter().filter(|_| only.is_none());
        let sources = sources.map(|(build, source)| (describe(build, source, None), "source"));
        let ingredients = about.contains.iter().map(|Ingredient { name, role, conda_build, source }| {
            (describe(name, source, conda_build.as_deref()), role.as_str())
        });
        for (mut entry, role) in sources.chain(ingredients) {
            add_property(&mut entry, "role", role);
            let reference =
                format!("{} {}", entry["name"].as_str().unwrap_or_default(), Digest::of(entry.to_string()).short());
            self.insert(&reference, entry);
            self.dependencies.entry(own.clone()).or_default().insert(reference);
        }
        own
    }

    fn insert(&mut self, reference: &str, mut entry: Value) {
        entry["bom-ref"] = reference.into();
        self.components.insert(reference.to_owned(), tidied(entry));
        self.dependencies.entry(reference.to_owned()).or_default();
    }
}

fn describe(name: &str, source: &Provenance, conda_build: Option<&str>) -> Value {
    let pin = Some(source.pin.as_str()).filter(|pin| !pin.is_empty() && pin.bytes().all(|it| it.is_ascii_hexdigit()));
    let commit = source.commit.as_deref().map(|head| pin.unwrap_or(head));
    let sha256 = pin.filter(|pin| pin.len() == 64 && commit.is_none());
    let version = source.version.as_deref().or(commit);
    let qualifiers = [
        ("build", conda_build.map(str::to_owned)),
        ("checksum", sha256.map(|hash| format!("sha256:{hash}"))),
        ("download_url", source.url.clone().filter(|_| commit.is_none())),
        ("file_name", source.file.clone()),
        ("vcs_url", source.url.as_ref().zip(commit).map(|(url, commit)| format!("git+{url}@{commit}"))),
    ];
    let escaped = |text: &str| utf8_percent_encode(text, ESCAPED_IN_PURL).to_string();
    let mut purl = format!("pkg:{}/{}", if conda_build.is_some() { "conda" } else { "generic" }, escaped(name));
    purl.extend(version.map(|version| format!("@{}", escaped(version))));
    for (index, (key, value)) in qualifiers.iter().filter_map(|(key, value)| Some((key, value.as_ref()?))).enumerate() {
        purl += &format!("{}{key}={}", if index == 0 { '?' } else { '&' }, escaped(value));
    }
    // A conda package may name its licence in free text.
    let licenses = source.license.as_deref().map(|license| match about::canonical(license) {
        Ok(expression) => json!([{ "expression": expression }]),
        Err(_) => json!([{ "license": { "name": license } }]),
    });
    let patch = |file: &String| json!({ "type": "unofficial", "diff": { "url": Vec::from_iter(file.split('/').map(escaped)).join("/") } });
    let pedigree = tidied(json!({
        "commits": commit.map(|commit| [json!({ "uid": commit })]),
        "patches": Some(Vec::from_iter(source.patch_files.iter().map(patch))).filter(|it| !it.is_empty()),
        "notes": (source.dirty == Some(true)).then_some("It was built with edits that no commit or patch holds."),
    }));
    let mut entry = json!({
        "type": "library",
        "name": name,
        "version": version,
        "purl": purl,
        "licenses": licenses,
        "hashes": sha256.map(|hash| [json!({ "alg": "SHA-256", "content": hash })]),
        "pedigree": Some(pedigree).filter(|it| *it != json!({})),
        "properties": [],
    });
    add_property(&mut entry, "source-tree", &source.content);
    add_property(&mut entry, "patches", &source.patches);
    entry
}

fn add_property(entry: &mut Value, name: &str, value: &str) {
    if let Some(properties) = entry["properties"].as_array_mut().filter(|_| !value.is_empty()) {
        properties.push(json!({ "name": format!("rockwright:{name}"), "value": value }));
    }
}

/// CycloneDX has no null.
fn tidied(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
    object
}
