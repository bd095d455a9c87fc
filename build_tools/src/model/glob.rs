//! TheRock's glob dialect, which no crate speaks: `?` equals `*`, and nothing but those two is special.

use memchr::memmem;

#[derive(Clone, Debug)]
pub struct Glob {
    segments: Vec<Segment>,
    /// The longest text that every match holds. Looking for it first settles most paths.
    literal: memmem::Finder<'static>,
}

#[derive(Clone, Debug)]
enum Segment {
    AnyDepth,
    Name(Vec<u8>),
}

impl Glob {
    pub fn new(pattern: &str) -> Glob {
        let parts: Vec<&str> = pattern.split('/').collect();
        let mut segments = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            // In TheRock a `**` uses up the slash after it, and the next `**` cannot do without; only an inner one
            // gets in ahead of a leading one.
            let slash_taken = matches!(segments.last(), Some(Segment::AnyDepth)) && (index > 1 || parts.len() == 2);
            let any_depth = *part == "**" && parts.len() > 1 && !slash_taken;
            segments.push(if any_depth { Segment::AnyDepth } else { Segment::Name(part.as_bytes().to_vec()) });
        }
        let literal = pattern.split(['/', '*', '?']).max_by_key(|text| text.len()).unwrap_or_default();
        Glob { segments, literal: memmem::Finder::new(literal).into_owned() }
    }

    /// Whether the whole of the `/`-separated `path` matches.
    pub fn matches(&self, path: &[u8]) -> bool {
        let name_matches = |segment: &Segment, name: &&[u8]| match segment {
            Segment::AnyDepth => true,
            Segment::Name(pattern) => wildcard(pattern, name.iter(), |byte| b"*?".contains(byte), |a, b| a == *b),
        };
        let names = path.split(|&byte| byte == b'/');
        self.literal.find(path).is_some()
            && wildcard(&self.segments, names, |segment| matches!(segment, Segment::AnyDepth), name_matches)
    }
}

pub(crate) fn any_matches(globs: &[Glob], path: &[u8]) -> bool {
    globs.iter().any(|glob| glob.matches(path))
}

/// Going back only to the latest star is enough, and keeps the time at pattern × text.
pub(crate) fn wildcard<P, T: Iterator + Clone>(
    mut pattern: &[P],
    mut text: T,
    is_star: impl Fn(&P) -> bool,
    equal: impl Fn(&P, &T::Item) -> bool,
) -> bool {
    let mut after_star = None;
    loop {
        if pattern.first().is_some_and(&is_star) {
            pattern = &pattern[1..];
            after_star = Some((pattern, text.clone()));
            continue;
        }
        match (pattern.first(), text.next(), &mut after_star) {
            (_, None, _) => return pattern.is_empty(),
            (Some(wanted), Some(found), _) if equal(wanted, &found) => pattern = &pattern[1..],
            (_, _, Some((rest, unused))) => {
                unused.next();
                (pattern, text) = (rest, unused.clone());
            }
            (_, _, None) => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_matches_what_it_does_in_therock() {
        let cases = [
            ("*.so", ".so a.so", "x/a.so a.so.1 a.SO"),
            ("a?c", "ac abbc", "a/c"),
            ("**/*", "a a/b/c", ""),
            ("a/**/b", "a/b a/x/y/b a/b/b", "a/b/c ab"),
            ("a/**/**/b", "a/x/b a/x/y/b", "a/b"),
            ("**/**/b", "b x/b", "bb"),
            ("a/**/**", "a/b a/b/c", "a"),
            ("lib/**", "lib lib/a/b", "libx"),
            ("**/cmake/**", "cmake lib/cmake/x/y", "lib/cmake2"),
            ("**", "a", "a/b"),
            ("a**b", "ab axb", "a/b"),
            ("[ab]", "[ab]", "a"),
            ("lib", "lib", "lib/a"),
            ("lib/", "", "lib lib/a"),
        ];
        for (pattern, yes, no) in cases {
            for (paths, expected) in [(yes, true), (no, false)] {
                for path in paths.split_whitespace() {
                    assert_eq!(Glob::new(pattern).matches(path.as_bytes()), expected, "{pattern} on {path}");
                }
            }
        }
    }

    #[test]
    fn many_stars_do_not_make_the_search_exponential() {
        assert!(!Glob::new(&("*a".repeat(60) + "b")).matches("a".repeat(200).as_bytes()));
        assert!(!Glob::new(&("**/a/".repeat(60) + "b")).matches(("a/".repeat(200) + "c").as_bytes()));
    }
}
