// Each item counts the steps of the Collatz sequence from its element to 1, and gives up after 32.
kernel void k(global const int *in, global int *out) {
    const int i = get_global_id(0);
    int n = in[i], steps = 0;
    while (n != 1 && steps < 32) {
        if (n & 1) n = 3 * n + 1;
        else n >>= 1;
        steps++;
    }
    out[i] = steps;
}
