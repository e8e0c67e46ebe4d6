//! Runs one of candle's PTX kernels and one of its library's on a GPU, and checks the results.

use std::{
    ffi::{c_char, c_void, CString},
    ptr::null_mut,
};

type Pointer = *mut c_void;

#[repr(C)]
struct Dim3(u32, u32, u32);

// The runtime has the calls for libraries from CUDA 12.8 on.
unsafe extern "C" {
    fn cudaMallocHost(memory: *mut Pointer, bytes: usize) -> i32;
    fn cudaDeviceSynchronize() -> i32;
    fn cudaGetLastError() -> i32;
    fn cudaLibraryLoadData(
        library: *mut Pointer,
        code: *const c_char,
        jit_options: Pointer,
        jit_values: Pointer,
        jit_count: u32,
        options: Pointer,
        values: Pointer,
        count: u32,
    ) -> i32;
    fn cudaLibraryGetKernel(kernel: *mut Pointer, library: Pointer, name: *const c_char) -> i32;
    fn cudaLaunchKernel(
        kernel: Pointer,
        grid: Dim3,
        block: Dim3,
        arguments: *const *const c_void,
        shared_bytes: usize,
        stream: Pointer,
    ) -> i32;
}

const COUNT: usize = 1024;

/// 32 numbers as a scale, a sum and a byte for each.
#[repr(C)]
struct QuantizedBlock {
    scale_and_sum: [u16; 2],
    values: [i8; 32],
}

/// Zeroed memory that both the host and the GPU reach.
fn shared<T>(count: usize) -> &'static mut [T] {
    let mut memory = null_mut();
    // SAFETY: it is never freed, and zeros are valid for the types used here.
    unsafe {
        assert_eq!(cudaMallocHost(&mut memory, count * size_of::<T>()), 0);
        memory.cast::<T>().write_bytes(0, count);
        std::slice::from_raw_parts_mut(memory.cast(), count)
    }
}

fn address<T>(value: &T) -> *const c_void {
    std::ptr::from_ref(value).cast()
}

fn affine(x: &[f32]) -> &'static [f32] {
    let y = shared::<f32>(COUNT);
    let ptx = CString::new(candle_kernels::AFFINE.ptx()).expect("text");
    let (mut library, mut kernel, none) = (null_mut(), null_mut(), null_mut());
    let (from, to, nothing, factor, term) = (x.as_ptr(), y.as_mut_ptr(), 0usize, 2f32, 3f32);
    let count = COUNT;
    let arguments = [
        address(&count),
        address(&nothing),
        address(&nothing),
        address(&from),
        address(&to),
        address(&factor),
        address(&term),
    ];
    // SAFETY: these are the kernel's parameters, and both arrays have COUNT elements.
    unsafe {
        assert_eq!(
            cudaLibraryLoadData(&mut library, ptx.as_ptr(), none, none, 0, none, none, 0),
            0
        );
        assert_eq!(cudaLibraryGetKernel(&mut kernel, library, c"affine_f32".as_ptr()), 0);
        assert_eq!(
            cudaLaunchKernel(kernel, Dim3(4, 1, 1), Dim3(256, 1, 1), arguments.as_ptr(), 0, none),
            0
        );
        assert_eq!(cudaDeviceSynchronize(), 0);
    }
    y
}

fn quantize(x: &[f32]) -> &'static [QuantizedBlock] {
    let blocks = shared::<QuantizedBlock>(COUNT / 32);
    let (from, to, count) = (x.as_ptr().cast(), blocks.as_mut_ptr().cast(), COUNT as i32);
    // SAFETY: there is a block for each 32 of the COUNT elements.
    unsafe {
        candle_kernels::ffi::launch_mmvq_gguf_quantize_q8_1_f32(
            from,
            to,
            count,
            count,
            1,
            null_mut(),
        );
        assert_eq!((cudaGetLastError(), cudaDeviceSynchronize()), (0, 0));
    }
    blocks
}

fn main() {
    let x = shared::<f32>(COUNT);
    for (i, value) in x.iter_mut().enumerate() {
        // With 127 in each block, its scale is exactly 1.
        *value = if i % 32 == 0 { 127.0 } else { (i * 37 % 255) as f32 - 127.0 };
    }
    assert!(x.iter().zip(affine(x)).all(|(x, y)| *y == 2.0 * x + 3.0));
    println!("affine_f32, from PTX: right");

    const HALF_PRECISION_ONE: u16 = 0x3c00;
    for (numbers, block) in x.chunks(32).zip(quantize(x)) {
        assert_eq!(block.scale_and_sum[0], HALF_PRECISION_ONE);
        assert_eq!(block.values.map(f32::from), numbers);
    }
    println!("quantize_q8_1, from the library: right");
}
