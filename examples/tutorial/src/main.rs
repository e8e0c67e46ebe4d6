//! Calls the tuned kernel at a size that it was not tuned for.

use std::{ptr::null_mut, slice};

include!(concat!(env!("OUT_DIR"), "/tuned_dispatch.rs"));

unsafe extern "C" {
    safe fn allocate_managed(count: usize) -> *mut f32;
    safe fn synchronize() -> bool;
}

/// Memory that both the CPU and the GPU can use. It is never freed.
fn managed(count: usize) -> Result<&'static mut [f32], String> {
    let memory = allocate_managed(count);
    if memory.is_null() {
        return Err("there is no GPU".into());
    }
    Ok(unsafe { slice::from_raw_parts_mut(memory, count) })
}

fn main() -> Result<(), String> {
    let (rows, columns) = (3000, 777);
    let (input, out) = (managed(rows * columns)?, managed(rows * columns)?);
    input.iter_mut().zip(0..).for_each(|(element, i)| *element = i as f32);
    let (to, from) = (out.as_mut_ptr(), input.as_ptr());
    unsafe { launch_transpose(to, from, rows as i32, columns as i32, null_mut()) }?;
    let is_right = synchronize()
        && (0..rows * columns).all(|i| out[i % columns * rows + i / columns] == input[i]);
    println!("{}", if is_right { "right" } else { "wrong" });
    Ok(())
}
