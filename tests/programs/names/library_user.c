/* Calls library.c: once for long, or with an argument, very often and briefly. */
unsigned long entry(unsigned long rounds);

int main(int argc, __attribute__((unused)) char **argv)
{
    /* In a regular loop, a CPU can settle into a rhythm in which no interrupt lands in the stub. */
    unsigned long dice = 1;
    for (long i = 0; argc > 1 && i < 30000000; i++) {
        dice = dice * 6364136223846793005 + 1;
        if (dice >> 63)
            entry(0);
    }
    return argc == 1 && entry(40000000) == 0;
}
