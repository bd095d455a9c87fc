//! Puts other people's text into a message or a page.

pub const MOST_BULLETS: usize = 10;

/// As much of a name or a line as a message quotes.
pub fn clipped(text: &str) -> String {
    let mut letters = text.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    let start: String = letters.by_ref().take(120).collect();
    if letters.next().is_some() { start + "…" } else { start }
}

/// For HTML and XML, also inside double quotes.
pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Up to ten `items`, one per indented line, then a count of the rest.
pub fn bullet_list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let mut text: String =
        items.by_ref().take(MOST_BULLETS).map(|item| format!("\n  {}", shortened(item.to_string()))).collect();
    let rest = items.count();
    if rest > 0 {
        text += &format!("\n  and {rest} more");
    }
    text
}

/// Cuts the middle out of a line that a file made absurdly long, since the remedy stands at its end.
fn shortened(mut line: String) -> String {
    const KEPT: usize = 4096;
    if line.len() > 2 * KEPT {
        line.replace_range(line.floor_char_boundary(KEPT)..line.ceil_char_boundary(line.len() - KEPT), "…");
    }
    line
}
