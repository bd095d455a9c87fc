//! The glob matcher agrees with a translation of the pattern into a regular expression.
#![no_main]

use build_tools::artifact::Glob;
use regex_lite::Regex;

fn translate(pattern: &str) -> String {
    // Capitals stand in for the three forms of `**`, since the alphabet below has none.
    let mut text = pattern.replace("/**/", "/I");
    if let Some(rest) = text.strip_prefix("**/") {
        text = format!("I{rest}");
    }
    if let Some(rest) = text.strip_suffix("/**") {
        text = format!("{rest}T");
    }
    let text = text.replace('.', r"\.").replace(['*', '?'], "[^/]*");
    format!("^{}$", text.replace('I', "(.*/)?").replace('T', "(/.*)?"))
}

libfuzzer_sys::fuzz_target!(|input: (&[u8], &[u8])| {
    Glob::new(&String::from_utf8_lossy(input.0)).matches(input.1);

    // A small alphabet makes matches common.
    let spell = |bytes: &[u8], words: &[&str]| -> String {
        bytes.iter().take(24).map(|&byte| words[usize::from(byte) % words.len()]).collect()
    };
    let pattern = spell(input.0, &["a", "b", ".", "/", "*", "?", "**", "**/"]);
    let path = spell(input.1, &["a", "b", ".", "/"]);
    if path.split('/').all(|name| !name.is_empty()) {
        let expected = Regex::new(&translate(&pattern)).unwrap().is_match(&path);
        assert_eq!(Glob::new(&pattern).matches(path.as_bytes()), expected, "{pattern} on {path}");
    }
});
