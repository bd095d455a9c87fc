//! A descriptor as it is written, before defaults and inheritance.

use std::fmt;
use std::marker::PhantomData;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, MapAccess, Visitor};

use crate::base::archive::Name;
use crate::model::manifest::parse_basedir;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(default)]
    pub components: IndexMap<String, Component>,
    #[serde(default)]
    pub options: Table<Options>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub unmatched_include: Strings,
    pub unmatched_exclude: Strings,
}

#[derive(Default)]
pub struct Component {
    pub extends: Option<Strings>,
    pub basedirs: IndexMap<Name, Basedir>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Basedir {
    pub include: Strings,
    pub exclude: Strings,
    pub force_include: Strings,
    pub default_patterns: Option<bool>,
    pub optional: Option<Optional>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected true, false, or the names of operating systems")]
pub enum Optional {
    Everywhere(bool),
    On(Strings),
}

#[derive(Default, Deserialize)]
#[serde(from = "OneOrMany")]
pub struct Strings(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl From<OneOrMany> for Strings {
    fn from(value: OneOrMany) -> Strings {
        let mut strings = match value {
            OneOrMany::One(string) => vec![string],
            OneOrMany::Many(strings) => strings,
        };
        strings.retain(|string| !string.is_empty());
        Strings(strings)
    }
}

/// A struct that must be written as a table: serde alone would fill its fields from a list.
#[derive(Default)]
pub struct Table<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TableVisitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for TableVisitor<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a table, such as [options] or [components.run.\"<basedir>\"]")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }
        deserializer.deserialize_map(TableVisitor(PhantomData)).map(Table)
    }
}

impl<'de> Deserialize<'de> for Component {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Component::default())
    }
}

impl<'de> Visitor<'de> for Component {
    type Value = Component;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table that holds `extends` and basedirs")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Component, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "extends" {
                self.extends = Some(map.next_value()?);
                continue;
            }
            let basedir = parse_basedir(key.as_bytes()).map_err(A::Error::custom)?;
            if self.basedirs.insert(basedir, map.next_value::<Table<Basedir>>()?.0).is_some() {
                return Err(A::Error::custom(format!("`{key}` names a basedir a second time; merge the two tables")));
            }
        }
        Ok(self)
    }
}
