/* Puts 100,000 different functions on the stack, in chains of 250. For x86-64 only. */
#include "spin.h"

enum { FUNCTIONS = 100000, CHAIN = 250, FUNCTION_SIZE = 32, ROUNDS = 4 };

SEPARATE void spin(void)
{
    SPIN_MS(1.5);
}

/* Each function calls the one after it until its argument runs out. No compiler is quick enough. */
__asm__(".macro link\n"
        ".type link\\@, @function\n"
        "link\\@: .cfi_startproc\n"
        "    push %rax; .cfi_def_cfa_offset 16\n"
        "    dec %edi; jz 1f; call 3f; jmp 2f\n"
        "1:  call spin\n"
        "2:  pop %rax; .cfi_def_cfa_offset 8; ret\n"
        ".cfi_endproc; .size link\\@, . - link\\@; .balign 32\n"
        "3:\n"
        ".endm\n"
        ".text; .balign 32; .Llinks: .rept 100000; link; .endr\n"
        ".data; links: .quad .Llinks; .text");
extern const char *links;

int main(void)
{
    /* So many new addresses can cost the probe some samples, which a later round makes up for. */
    for (long first = 0; first < ROUNDS * FUNCTIONS; first += CHAIN)
        ((void (*)(int))(links + first % FUNCTIONS * FUNCTION_SIZE))(CHAIN);
    return 0;
}
