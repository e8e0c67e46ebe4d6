#!/bin/sh
# Tunes the kernel on this machine's GPU, and adds the best point to tuned.json.
cd "$(dirname "$0")" || exit
cuprobe run tune.cu --kernel src/saxpy.cu --sweep BLOCK=64,128,256,512,1024 --sweep UNROLL=1,2,4,8 \
    --where 'spill_bytes == 0' --min ms --save tuned.json "$@"
