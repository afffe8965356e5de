//! Numbers as people read them.

/// A whole number with commas between its thousands.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// A number to three significant digits, or whole if it has more.
pub fn figure(number: f64) -> String {
    match number.abs() {
        0.0 => "0".into(),
        ..1e-3 | 1e9.. => format!("{number:.1e}"),
        size @ 999.5.. => {
            format!("{}{}", if number < 0.0 { "-" } else { "" }, count(size.round() as u64))
        }
        size => format!("{number:.*}", (2.0 - size.log10().floor()) as usize),
    }
}

/// An amount of a unit, with the prefix that suits it.
pub fn quantity(amount: f64, unit: &str) -> String {
    const PREFIXES: [&str; 9] = ["n", "µ", "m", "", "k", "M", "G", "T", "P"];
    let thousands =
        if amount > 0.0 { (amount.log10() / 3.0).floor().clamp(-3.0, 5.0) } else { 0.0 };
    let prefix = PREFIXES[(thousands + 3.0) as usize];
    format!("{} {prefix}{unit}", figure(amount / 1000_f64.powf(thousands)))
}

/// A time in the unit that suits it.
pub fn duration(seconds: f64) -> String {
    if seconds < 1.0 { quantity(seconds, "s") } else { format!("{} s", figure(seconds)) }
}

/// A share in whole percent.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let figures = [0.0, 0.012_34, -5.0, 123.4, 999.7, -1_234_567.0, 2e-7].map(figure);
        assert_eq!(figures, ["0", "0.0123", "-5.00", "123", "1,000", "-1,234,567", "2.0e-7"]);
        assert_eq!(
            [0.0, 2.5e-7, 0.0421, 4000.0].map(duration),
            ["0 s", "250 ns", "42.1 ms", "4,000 s"]
        );
        assert_eq!(quantity(3.35e12, "B/s"), "3.35 TB/s");
    }
}
