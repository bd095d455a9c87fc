//! The compiler flags, arguments and variables of one build, gathered from recipe, environment and options.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::inputs::Inputs;
use crate::base::names;
use crate::engine::Session;
use crate::host::environment;
use crate::model::project::builders::Kind;
use crate::model::project::recipe::Build;

/// Placeholders are not yet filled in, so nothing here names a folder of the build.
#[derive(Clone)]
pub struct Flags {
    pub build_type: &'static str,
    pub args: Vec<String>,
    /// Always holds `CPPFLAGS`, `CFLAGS`, `CXXFLAGS` and `LDFLAGS`.
    pub variables: IndexMap<String, String>,
}

impl Flags {
    pub fn gather(session: &Session, component: &str, build: &Build, builder: Kind) -> Result<Flags> {
        let options = session.options;
        let (build_type, optimization) = options.build_type_of(component)?;
        let (debug_info, build_id) = if options.split_debug { (" -g", "-Wl,--build-id") } else { ("", "") };
        let optimization = &if session.host.c.is_msvc { String::new() } else { [optimization, debug_info].concat() };
        let sanitize = |components: &[&str]| {
            let lists = components.iter().flat_map(|name| options.sanitizers.of(name));
            let kinds: IndexSet<&str> = lists.flat_map(names::split_list).collect();
            (!kinds.is_empty()).then(|| format!("-fsanitize={}", Vec::from_iter(kinds).join(",")))
        };
        let when_compiling = sanitize(&[component]).map(|flag| format!("{flag} -fno-omit-frame-pointer -g"));
        // A program must link a sanitizer's library even if only a dependency was compiled for it.
        let deps = if options.sanitizers.is_empty() { Vec::new() } else { session.plan.all_deps(component) };
        let when_linking = sanitize(&[&[component], &deps[..]].concat());

        let inherited = environment::keyed().into_iter().filter(|_| session.host.sealed.is_none());
        let mut variables: IndexMap<String, String> = inherited.map(|(name, value)| (name.to_owned(), value)).collect();
        variables.extend(build.env.clone());
        let none = Default::default();
        for (name, first, sanitizer, recipes, users) in [
            ("CPPFLAGS", "", &None, &Vec::new(), &none),
            ("CFLAGS", optimization, &when_compiling, &build.cflags, &options.cflags),
            ("CXXFLAGS", optimization, &when_compiling, &build.cxxflags, &options.cxxflags),
            ("LDFLAGS", build_id, &when_linking, &build.ldflags, &options.ldflags),
        ] {
            let variable = variables.shift_remove(name);
            let middle = sanitizer.iter().chain(recipes).chain(&variable).map(String::as_str);
            let words = [first].into_iter().chain(middle).chain(users.of(component)).filter(|word| !word.is_empty());
            variables.insert(name.to_owned(), words.collect::<Vec<_>>().join(" "));
        }
        let args = [build.args.clone(), options.arguments_of(component, builder)].concat();
        Ok(Flags { build_type, args, variables })
    }

    pub fn add_to(&self, inputs: &mut Inputs) {
        inputs.add("the build type", self.build_type);
        inputs.add("the configure arguments", crate::base::process::shell_line(&self.args));
        self.variables.iter().for_each(|(name, value)| inputs.add(name, value));
    }
}
