/* Has the driver load each file and run its kernel `fill`, and prints a status for each. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

static CUresult load_and_run(const char *path, CUdeviceptr out) {
    static char image[1 << 22];
    FILE *file = fopen(path, "rb");
    if (!file) exit(1);
    image[fread(image, 1, sizeof image - 1, file)] = 0;
    fclose(file);

    CUmodule module;
    CUfunction fill;
    int result = 0;
    void *arguments[] = {&out};
    CUresult status = cuModuleLoadData(&module, image);
    if (status) return status;
    status = cuModuleGetFunction(&fill, module, "fill");
    if (!status) status = cuMemsetD32(out, 0, 1);
    if (!status) status = cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
    if (!status) status = cuMemcpyDtoH(&result, out, sizeof result);
    if (!status && result != 42) exit(1);
    cuModuleUnload(module);
    return status;
}

int main(int count, char **paths) {
    CUcontext context;
    CUdeviceptr out;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
    if (cuMemAlloc(&out, sizeof(int))) return 1;
    for (int at = 1; at < count; at++) printf("%d\n", load_and_run(paths[at], out));
}
