"""Turns a release's rustdoc JSON into Rust that compiles only against a library with the same public items.

Usage: write_api.py build_tools.json > api.rs
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

RUSTDOC_FORMAT = 57

# Callers write these as literals, so they may not gain a field. The other structs without a private field are
# results of the library or are read from a project's files, even if a function takes them back, as `Host` is.
CALLER_BUILT = {
    "archive::Limits",
    "archive::PackOptions",
    "artifact::ReadOptions",
    "build::Options",
    "ci::matrix::Request",
    "diagnose::doctor::Intent",
    "diagnose::doctor::Question",
    "diagnose::testing::Options",
    "host::Request",
    "names::UsageError",
    "net::Patience",
    "net::http::Request",
    "package::Options",
    "plan::Selection",
    "plan::source_sets::SetChoice",
    "prefix::Options",
    "prefix::Wishes",
    "project::template::File",
    "relocate::Surroundings",
    "report::Silent",
    "sources::FetchOptions",
    "store::Wanted",
    "store::therock::Release",
    "tree::FileEntry",
    "tree::Snapshot",
}

# These come and go with private fields, or cannot be named in stable Rust.
UNPROMISED_TRAITS = {"Drop", "Freeze", "RefUnwindSafe", "StructuralPartialEq", "Unpin", "UnsafeUnpin", "UnwindSafe"}

PREAMBLE = """\
//! Written by write_api.py; do not edit. Each line compiles only while one released item keeps its shape.
#![allow(warnings)]

use build_tools as lib;

fn any<T>() -> T { unimplemented!() }
/// Unlike a reference, this coerces to no other type.
struct Exactly<T: ?Sized>(*mut T);
fn type_of<T: ?Sized>(_: &T) -> Exactly<T> { any() }
/// Arguments and result travel in tuples, which do not coerce either.
trait Takes<Args, R> { fn apply(self, _: Args) -> (R,) where Self: Sized { any() } }
macro_rules! takes {
    () => { impl<F: FnOnce() -> R, R> Takes<(), R> for F {} };
    ($first:ident $($rest:ident)*) => {
        impl<F: FnOnce($first, $($rest),*) -> R, R, $first, $($rest),*> Takes<($first, $($rest,)*), R> for F {}
        takes!($($rest)*);
    };
}
takes!(A1 A2 A3 A4 A5 A6 A7 A8 A9);
"""


def tagged(value: Json) -> tuple[str, Any]:
    """The name and the content of one of rustdoc's enum values."""
    return next(iter(value.items()))


def angled(parts: Iterable[str]) -> str:
    text = ", ".join(parts)
    return f"<{text}>" if text else ""


def tuple_of(parts: Iterable[str]) -> str:
    return "(" + " ".join(f"{part}," for part in parts) + ")"


class Library:
    """The items of the crate, and the paths that lead to them."""

    def __init__(self, doc: Json) -> None:
        if doc["format_version"] != RUSTDOC_FORMAT:
            sys.exit(f"error: this reads rustdoc's format {RUSTDOC_FORMAT}, not {doc['format_version']}; use Rust 1.95")
        self.doc = doc
        self.exports = sorted(self.walk(self.item(doc["root"]), "lib"), key=lambda export: export[0])
        self.names = {item["id"]: path for path, item in sorted(self.exports, key=lambda export: -len(export[0]))}

    def item(self, number: int) -> Json:
        item: Json = self.doc["index"][str(number)]
        return item

    def walk(self, module: Json, prefix: str) -> Iterator[tuple[str, Json]]:
        for item in map(self.item, module["inner"]["module"]["items"]):
            name, use = item["name"], item["inner"].get("use")
            if use:
                name, item = use["name"], self.item(use["id"])
            if use and use["is_glob"]:
                yield from self.walk(item, prefix)
                continue
            yield f"{prefix}::{name}", item
            if "module" in item["inner"]:
                yield from self.walk(item, f"{prefix}::{name}")

    def name(self, number: int) -> str:
        """`_` for a type that callers can hold but not name."""
        if number in self.names:
            return self.names[number]
        summary = self.doc["paths"][str(number)]
        crate, *modules, last = summary["path"]
        if summary["crate_id"] == 0:
            return "_"
        # rustdoc tells where a foreign item is defined, which is often a private module.
        if crate in ("alloc", "core", "std"):
            return f"std::{modules[0]}::{last}"
        return f"serde::{modules[0]}::{last}" if crate == "serde_core" else f"{crate}::{last}"


class Speller:
    """Writes types as Rust, with `this` for `Self` and `elided` for a reference's missing lifetime."""

    def __init__(self, library: Library, this: str = "Self", elided: str = "") -> None:
        self.library, self.this, self.elided = library, this, elided

    def type(self, value: Json) -> str:
        kind, it = tagged(value)
        match kind:
            case "primitive":
                return "!" if it == "never" else str(it)
            case "generic":
                return self.this if it == "Self" else str(it)
            case "resolved_path":
                return self.path(it)
            case "tuple":
                return tuple_of(map(self.type, it))
            case "slice":
                return f"[{self.type(it)}]"
            case "array":
                return f"[{self.type(it['type'])}; {it['len']}]"
            case "borrowed_ref":
                lifetime, target = it["lifetime"] or self.elided, self.type(it["type"])
                target = f"({target})" if target.startswith(("dyn ", "impl ")) and " + " in target else target
                return "&" + (f"{lifetime} " if lifetime else "") + ("mut " if it["is_mutable"] else "") + target
            case "dyn_trait":
                traits = [self.path(bound["trait"]) for bound in it["traits"]]
                return "dyn " + " + ".join(traits + ([it["lifetime"]] if it["lifetime"] else []))
            case "impl_trait":
                return "impl " + self.bounds(it)
            case "function_pointer":
                return "fn" + self.call([type_ for _, type_ in it["sig"]["inputs"]], it["sig"]["output"])
            case "qualified_path":
                return f"{self.type(it['self_type'])}::{it['name']}"
        raise NotImplementedError(kind)

    def call(self, inputs: list[Json], output: Json | None) -> str:
        inner = Speller(self.library, self.this)
        return f"({', '.join(map(inner.type, inputs))})" + (f" -> {inner.type(output)}" if output else "")

    def path(self, path: Json) -> str:
        name = self.library.name(path["id"])
        if not path["args"] or name == "_":
            return name
        kind, it = tagged(path["args"])
        if kind == "parenthesized":
            return name + self.call(it["inputs"], it["output"])
        args = [self.type(arg["type"]) if "type" in arg else self.lifetime(arg["lifetime"]) for arg in it["args"]]
        bindings = [f"{by['name']} = {self.type(by['binding']['equality']['type'])}" for by in it["constraints"]]
        return name + angled(args + bindings)

    def lifetime(self, name: str) -> str:
        return self.elided if name == "'_" and self.elided else name

    def bounds(self, bounds: list[Json]) -> str:
        return " + ".join(map(self.bound, bounds))

    def bound(self, bound: Json) -> str:
        kind, it = tagged(bound)
        if kind == "trait_bound":
            return ("?" if it["modifier"] == "maybe" else "") + self.path(it["trait"])
        return self.lifetime(it) if kind == "outlives" else "use<" + ", ".join(tagged(arg)[1] for arg in it) + ">"

    def parameters(self, *generics: Json) -> list[str]:
        """With their bounds, lifetimes first."""
        clauses = [clause["bound_predicate"] for it in generics for clause in it["where_predicates"]]
        declared = []
        for parameter in (parameter for it in generics for parameter in named_parameters(it)):
            kind, it = tagged(parameter["kind"])
            more = [bound for by in clauses if by["type"] == {"generic": parameter["name"]} for bound in by["bounds"]]
            bounds = " + ".join(it["outlives"]) if kind == "lifetime" else self.bounds(it["bounds"] + more)
            declared.append(parameter["name"] + (f": {bounds}" if bounds else ""))
        return sorted(declared, key=lambda text: not text.startswith("'"))


def named_parameters(generics: Json) -> list[Json]:
    return [it for it in generics["params"] if not it["kind"].get("type", {}).get("is_synthetic")]


def is_unnameable(text: str) -> bool:
    return re.search(r"(?<![\w'])_(?!\w)", text) is not None


def function(library: Library, path: str, it: Json, impl: Json | None = None) -> str:
    """A function with the released signature, which hands its arguments to today's and gives back the result."""
    this = Speller(library, elided="'of").type(impl["for"]) if impl else ""
    spell, inputs = Speller(library, this), it["sig"]["inputs"]
    types = [spell.type(type_) for _, type_ in inputs]
    returned = spell
    if inputs and inputs[0][0] == "self" and types[0].startswith("&") and not types[0].startswith("&'"):
        types[0], returned = "&'this " + types[0][1:], Speller(library, this, "'this")
    elif len(inputs) == 1 and "'of" in this:
        returned = Speller(library, this, "'of")
    output = returned.type(it["sig"]["output"]) if it["sig"]["output"] else "()"
    declared = spell.parameters(*([impl["generics"]] if impl else []), it["generics"])
    own = angled(each["name"] for each in named_parameters(it["generics"]) if "type" in each["kind"])
    callee = path + (f"::{own}" if own else "")
    extra = [lifetime for lifetime in ("'this", "'of") if lifetime in this + "".join(types)]
    head = f"fn f{angled(extra + declared)}"
    if it["header"]["is_const"]:
        head, body = f"const {head}", f"{callee}({', '.join(f'a{n}' for n in range(len(types)))})"
    else:
        body = f"let args = {tuple_of(f'a{n}' for n in range(len(types)))}; Takes::apply({callee}, args)"
        output = tuple_of([output])
    if is_unnameable("".join(types) + output):
        return f"{head}() {{ let _: {output} = Takes::apply({callee}, any::<{tuple_of(types)}>()); }}"
    return f"{head}({', '.join(f'a{n}: {type_}' for n, type_ in enumerate(types))}) -> {output} {{ {body} }}"


def has_type(value: str, type_: str) -> str:
    return f"let _: Exactly<{type_}> = type_of({value});"


def fields(library: Library, kind: Json | str) -> list[Json]:
    """The public ones of a struct or a variant. Those of a tuple are named by number."""
    if isinstance(kind, str):
        return []
    _, it = tagged(kind)
    return [library.item(number) for number in (it["fields"] if isinstance(it, dict) else it) if number is not None]


def data_type(library: Library, path: str, item: Json) -> Iterator[str]:
    kind, it = tagged(item["inner"])
    spell = Speller(library)
    arguments = angled(parameter["name"] for parameter in it["generics"]["params"])
    head = f"fn f{angled(spell.parameters(it['generics']))}(it: &{path}{arguments})"
    same = library.name(item["id"]) + arguments
    yield f"{head} {{ {has_type('it', spell.type(it['type']) if kind == 'type_alias' else same)} }}"
    if kind == "type_alias" or path != library.name(item["id"]):
        return
    if kind == "struct":
        public = fields(library, it["kind"])
        for field in public:
            value = "&it." + ("r#type" if field["name"] == "type" else field["name"])
            yield f"{head} {{ {has_type(value, spell.type(field['inner']['struct_field']))} }}"
        if path.removeprefix("lib::") in CALLER_BUILT:
            yield f"fn f() {{ {path} {{ {', '.join(field['name'] + ': any()' for field in public)} }}; }}"
    else:
        arms = []
        for variant in map(library.item, it["variants"]):
            own = fields(library, variant["inner"]["variant"]["kind"])
            pattern = ", ".join(f"{field['name']}: f{n}" for n, field in enumerate(own))
            checks = (has_type(f"f{n}", spell.type(field["inner"]["struct_field"])) for n, field in enumerate(own))
            name = f"{path}::{variant['name']}"
            match variant["inner"]["variant"]["kind"]:
                case "plain":
                    pattern = name
                case {"tuple": _}:
                    pattern = name + tuple_of(f"f{n}" for n in range(len(own)))
                case _:
                    pattern = f"{name} {{ {pattern} }}"
            arms.append(f"{pattern} => {{{' '.join(checks)}}}")
        yield f"{head} {{ match it {{ {' '.join(arms)} }} }}"
    yield from implementations(library, it["impls"])


def implementations(library: Library, numbers: list[int]) -> Iterator[str]:
    spell = Speller(library, elided="'of")
    traits: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for impl in (library.item(number)["inner"]["impl"] for number in numbers):
        if impl["blanket_impl"] or impl["is_negative"]:
            continue
        this, members = spell.type(impl["for"]), list(map(library.item, impl["items"]))
        if not impl["trait"]:
            for member in members:
                path = f"<{this}>::{member['name']}"
                if "function" in member["inner"]:
                    yield function(library, path, member["inner"]["function"], impl)
                else:
                    yield f"fn f() {{ {has_type('&' + path, spell.type(member['inner']['assoc_const']['type']))} }}"
        elif library.name(impl["trait"]["id"]).split("::")[-1] not in UNPROMISED_TRAITS:
            trait = spell.path(impl["trait"]).replace("Deserialize<'de>", "DeserializeOwned")
            declared = [it for it in spell.parameters(impl["generics"]) if it != "'de"]
            traits.setdefault((this, tuple(declared)), []).append(trait)
    for (this, parameters), names in traits.items():
        generics = angled(["'of", *parameters])
        yield f"fn has<'of, It: {' + '.join(sorted(names))}>() {{}} fn f{generics}() {{ has::<{this}>() }}"


def trait(library: Library, path: str, it: Json) -> Iterator[str]:
    """It can be implemented with only the required methods, or with all, and used as an object."""
    spell = Speller(library)
    methods = [(member["name"], member["inner"]["function"]) for member in map(library.item, it["items"])]
    for chosen in ([method for method in methods if not method[1]["has_body"]], methods):
        bodies = []
        for name, method in chosen:
            inputs, output = method["sig"]["inputs"], method["sig"]["output"]
            arguments = ", ".join(f"{argument}: {spell.type(type_)}" for argument, type_ in inputs)
            bodies.append(f"fn {name}({arguments}) -> {spell.type(output) if output else '()'} {{ any() }}")
        yield f"struct It; impl {path} for It {{ {' '.join(bodies)} }}"
    yield f"fn has<It: ?Sized + {spell.bounds(it['bounds'])}>() {{}} fn f() {{ has::<dyn {path}>() }}"


def assertions(library: Library, path: str, item: Json) -> Iterator[str]:
    kind, it = tagged(item["inner"])
    match kind:
        case "module":
            yield f"use {path}::{{self as _}};"
        case "function":
            yield function(library, path, it)
        case "constant":
            yield f"const IT: {Speller(library).type(it['type'])} = {path};"
        case "struct" | "enum" | "type_alias":
            yield from data_type(library, path, item)
        case "trait":
            yield from trait(library, path, it)
        case _:
            raise NotImplementedError(kind)


def main() -> None:
    library = Library(json.loads(Path(sys.argv[1]).read_text()))
    if unknown := CALLER_BUILT - {path.removeprefix("lib::") for path in library.names.values()}:
        sys.exit(f"error: CALLER_BUILT names what the release lacks: {sorted(unknown)}")
    print(PREAMBLE)
    for path, item in library.exports:
        for assertion in assertions(library, path, item):
            print(f"const _: () = {{ {assertion} }};")


if __name__ == "__main__":
    main()
