//! Logarithms in integers, which every device computes alike.

/// The bits after the binary point.
pub(super) const FRACTION_BITS: u32 = 24;

/// The base-2 logarithm of a positive count, in fixed point.
///
/// It never falls as the count rises, and is exact for powers of two.
const fn log2(count: u32) -> u32 {
    let mut logarithm = count.ilog2();
    let mut mantissa = count << count.leading_zeros();
    let mut bits = 0;
    while bits < FRACTION_BITS {
        // Squaring doubles the logarithm, which brings its next bit before the point.
        let square = ((mantissa as u64 * mantissa as u64) >> 32) as u32;
        let bit = square >> 31;
        logarithm = logarithm << 1 | bit;
        mantissa = square << (1 - bit);
        bits += 1;
    }
    logarithm
}

/// [`count_log`] of the counts that nuclei have.
static TABLE: [u64; 4096] = {
    let mut table = [0; _];
    let mut count = 1;
    while count < table.len() {
        table[count] = count as u64 * log2(count as u32) as u64;
        count += 1;
    }
    table
};

/// count x log2(count) in fixed point, and 0 for 0.
pub(super) fn count_log(count: u32) -> u64 {
    let computed = || u64::from(count) * u64::from(log2(count));
    TABLE.get(count as usize).copied().unwrap_or_else(computed)
}

/// The sum of [`count_log`] over counts of which none is above `bound`.
#[inline(never)] // In vector code this would become gathers, which are slower than plain loads.
pub(super) fn sum_of_count_logs(blocks: &[[u32; 16]], bound: u32) -> u64 {
    if (bound as usize) < TABLE.len() {
        let look_up = |&count: &u32| TABLE[count as usize % TABLE.len()];
        blocks.iter().map(|counts| counts.iter().map(look_up).sum::<u64>()).sum()
    } else {
        blocks.as_flattened().iter().copied().map(count_log).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_within_a_unit_of_the_true_logarithm() {
        let unit = f64::from(1 << FRACTION_BITS);
        for count in (1..10_000).chain((10_000..=1 << 28).step_by(9973)) {
            let error = f64::from(count).log2() * unit - f64::from(log2(count));
            assert!((-0.001..1.1).contains(&error), "{count}: {error}");
            assert!(log2(count) <= log2(count + 1));
        }
        assert_eq!(log2(1 << 28), 28 << FRACTION_BITS);
    }
}
