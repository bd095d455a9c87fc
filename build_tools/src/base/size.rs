//! Byte counts as people read and write them.

/// A number, with K, M, G or T for powers of 1024. The error says how to write one.
pub fn parse(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_uppercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].trim_end_matches('B').trim_end_matches('I');
    let power = ["", "K", "M", "G", "T"].iter().position(|known| *known == unit);
    let bytes =
        number.trim().parse::<u64>().ok().zip(power).and_then(|(count, power)| count.checked_mul(1 << (10 * power)));
    bytes.ok_or("write a whole number, with K, M, G or T if you like")
}

pub fn text(bytes: u64) -> String {
    let units = ["KiB", "MiB", "GiB", "TiB"].into_iter().zip([10, 20, 30, 40]);
    match units.rev().find(|(_, shift)| bytes >> shift > 0) {
        Some((unit, shift)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} bytes"),
    }
}
