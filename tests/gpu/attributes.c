/* Prints a line for each kernel of each cubin: its symbol, the driver's attributes, and the blocks
   per SM for each launch. Usage: attributes BLOCK,DYNAMIC_BYTES... -- CUBIN... */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(CUresult status) {
    if (status) exit(fprintf(stderr, "CUDA error %d\n", status));
}

static void describe(CUfunction kernel, char **launches, int count) {
    const CUfunction_attribute wanted[] = {CU_FUNC_ATTRIBUTE_NUM_REGS, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                                           CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK};
    const char *symbol;
    int values[4];
    check(cuFuncLoad(kernel));
    check(cuFuncGetName(&symbol, kernel));
    for (int i = 0; i < 4; i++) check(cuFuncGetAttribute(&values[i], wanted[i], kernel));
    printf("%s %d %d %d", symbol, values[0], values[1], values[2]);
    for (int i = 0; i < count; i++) {
        int block, bytes, blocks = 0;
        sscanf(launches[i], "%d,%d", &block, &bytes);
        /* The occupancy call leaves out the kernel's own limit, which a launch would not. */
        if (block <= values[3] && !cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes))
            check(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, block, bytes));
        printf(" %d", blocks);
    }
    puts("");
}

int main(int count, char **words) {
    CUcontext context;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    int split = 1;
    while (strcmp(words[split], "--")) split++;
    for (int at = split + 1; at < count; at++) {
        CUmodule module;
        unsigned total;
        check(cuModuleLoad(&module, words[at]));
        check(cuModuleGetFunctionCount(&total, module));
        CUfunction *kernels = calloc(total + 1, sizeof *kernels);
        if (total) check(cuModuleEnumerateFunctions(kernels, total, module));
        for (unsigned i = 0; i < total; i++) describe(kernels[i], words + 1, split - 1);
        free(kernels);
        check(cuModuleUnload(module));
    }
}
