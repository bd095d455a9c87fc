//! `@name@` in the texts of recipes.

/// `template` with each `@name@` replaced by `value(name)`.
pub fn fill<'a>(template: &'a str, mut value: impl FnMut(&'a str) -> String) -> String {
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
    let (mut filled, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('@') {
        let (text, tail) = match after.split_once('@').filter(|(name, _)| is_name(name)) {
            Some((name, tail)) => (value(name), tail),
            None => ("@".to_owned(), after),
        };
        (filled, rest) = (filled + before + &text, tail);
    }
    filled + rest
}
