// count x log2(count), with the 24 bits after the point that `count_log` gives on the host.
DEVICE u64 count_log(u32 count) {
    if (count < 2) return 0;
    u32 logarithm = (31 - clz32(count)) << 24, mantissa = count << clz32(count);
    UNROLL for (u32 i = 0; i < 24; i++) {
        u32 square = mul_hi32(mantissa, mantissa), bit = square & 1u << 31;
        // Shifting the bit in from the right would become a funnel shift, which oclgrind lacks.
        logarithm |= bit >> (8 + i);
        mantissa = bit != 0 ? square : square << 1;
    }
    return (u64)count * logarithm;
}
