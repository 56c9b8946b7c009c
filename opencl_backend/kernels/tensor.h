// Tensors of any format. T is a role in capitals, such as INPUT; its buffer is the argument of that role.
// A coordinate is an array of index_t in logical order, and does not count padding.

#define MAX_RANK 12

#define PRESENT(T) T##_TABLE(0)
#define TYPE(T) T##_TABLE(1)
#define RANK(T) T##_TABLE(2)
#define COUNT(T) T##_TABLE(3)
#define FASTEST_AXIS(T) T##_TABLE(4)
#define EXTENT(T, axis) T##_TABLE(7 + (axis))

// The offset of a coordinate, and of (b, f, y, x).
#define AT(T, c) T##_AT(c)
#define AT4(T, b, f, y, x) T##_AT4(b, f, y, x)

#define LOAD_BITS(T, buffer, offset) load_bits(buffer, TYPE(T), offset)
#define LOAD_LONG(T, buffer, offset) bits_to_long(TYPE(T), LOAD_BITS(T, buffer, offset))
#define LOAD_FLOAT(T, buffer, offset) bits_to_float(TYPE(T), LOAD_BITS(T, buffer, offset))
#define LOAD_REAL(T, buffer, offset) load_real(buffer, TYPE(T), offset)
#define STORE_BITS(T, buffer, offset, bits) store_bits(buffer, TYPE(T), offset, bits)
#define STORE_LONG(T, buffer, offset, value) STORE_BITS(T, buffer, offset, long_to_bits(TYPE(T), value))
#define STORE_FLOAT(T, buffer, offset, value) STORE_BITS(T, buffer, offset, float_to_bits(TYPE(T), value))
#define STORE_REAL(T, buffer, offset, value) store_real(buffer, TYPE(T), offset, value)

// Declares c as this work-item's element of T, and ends the work-items beyond the last element.
// The axis that is innermost in memory runs fastest, so that neighbours touch neighbouring addresses.
#define OWN_ELEMENT(T, c)                                          \
    index_t c[MAX_RANK];                                           \
    if (get_global_id(0) >= (size_t)COUNT(T)) return;              \
    {                                                              \
        const index_t item = get_global_id(0);                     \
        const index_t fastest = EXTENT(T, FASTEST_AXIS(T));        \
        index_t rest = DIV(item, fastest);                         \
        UNROLL for (int a = RANK(T) - 1; a >= 0; a--) {            \
            const index_t extent = a == FASTEST_AXIS(T) ? 1 : EXTENT(T, a); \
            c[a] = a == FASTEST_AXIS(T) ? MOD(item, fastest) : MOD(rest, extent); \
            rest = DIV(rest, extent);                              \
        }                                                          \
    }

// Sets `to`, a coordinate of TO, to the element that has the same place in C order as `from` has in FROM.
#define SAME_IN_C_ORDER(FROM, from, TO, to)                                               \
    {                                                                                     \
        index_t flat = 0;                                                                 \
        bool same = RANK(FROM) == RANK(TO);                                               \
        UNROLL for (int a = 0; a < RANK(FROM); a++) {                                     \
            flat = flat * EXTENT(FROM, a) + from[a];                                      \
            same = same && EXTENT(FROM, a) == EXTENT(TO, a);                              \
        }                                                                                 \
        UNROLL for (int a = RANK(TO) - 1; a >= 0; a--) {                                  \
            to[a] = same ? from[a] : MOD(flat, EXTENT(TO, a));                            \
            flat = DIV(flat, EXTENT(TO, a));                                              \
        }                                                                                 \
    }

#if !CLREF_SPECIALISED
// After the seven fields above come the extents, the lower padding, the padded extents, the swizzled axis,
// and for each digit: its first and last axis, its divisor, its modulus (0 for none) and its stride.
static index_t offset_from_table(__global const long* table, const index_t* c) {
    const int rank = table[2], digit_count = table[5], swizzle = table[6];
    __global const long* lower = table + 7 + rank;
    __global const long* padded = lower + rank;
    __global const long* digit = padded + rank + 1;
    // Unsigned, as in a specialised build, so that the unused offset of a coordinate outside may wrap around.
    uindex_t offset = 0;
    UNROLL for (int d = 0; d < digit_count; d++, digit += 5) {
        index_t position = c[digit[0]] + (index_t)lower[digit[0]];
        UNROLL for (int a = digit[0] + 1; a <= digit[1]; a++)
            position = position * (index_t)padded[a] + c[a] + (index_t)lower[a];
        if (digit[0] == padded[rank]) {
            const int inner = position & 31;
            position += 32 / swizzle * (inner % swizzle) + inner / swizzle - inner;
        }
        if (digit[2] > 1) position = DIV(position, digit[2]);
        if (digit[3]) position = MOD(position, digit[3]);
        offset += (uindex_t)position * (uindex_t)digit[4];
    }
    return offset;
}

static index_t offset4_from_table(__global const long* table, index_t b, index_t f, index_t y, index_t x) {
    const index_t c[4] = {b, f, y, x};
    return offset_from_table(table, c);
}
#endif
