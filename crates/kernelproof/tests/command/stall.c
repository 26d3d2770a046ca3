/* A BLAS that never returns. Each stalled process adds its id to the file named by STALLED. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void sgemm_(void) {
    FILE *file = fopen(getenv("STALLED"), "a");
    fprintf(file, "%d\n", (int)getpid());
    fclose(file);
    for (;;) pause();
}
