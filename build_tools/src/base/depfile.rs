//! The make rules that a compiler writes with `-MD`.

/// The prerequisites of the first rule.
pub fn prerequisites(text: &str) -> Vec<String> {
    let joined = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let rule = joined.lines().next().and_then(|line| line.split_once(": ")).map_or("", |(_, rest)| rest);
    let rule = rule.replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    rule.split_whitespace().map(|name| name.replace('\0', " ")).collect()
}

/// With an empty rule for each header, as `-MP` gives. The first of `names` is the source.
pub(crate) fn rule(target: &str, names: &[String]) -> String {
    let names = Vec::from_iter(names.iter().map(|name| escape(name)));
    let phony: String = names.iter().skip(1).map(|name| format!("{name}:\n")).collect();
    format!("{target}: {}\n{phony}", names.join(" \\\n "))
}

/// `name` as a rule must spell it.
pub fn escape(name: &str) -> String {
    name.replace('$', "$$").replace('#', "\\#").replace(' ', "\\ ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn continued_lines_and_escapes_are_read_and_phony_rules_are_not() {
        let text = "a.o: a.c my\\ dir/b.h \\\n c$$.h\nmy\\ dir/b.h:\n";
        assert_eq!(super::prerequisites(text), ["a.c", "my dir/b.h", "c$.h"]);
    }
}
