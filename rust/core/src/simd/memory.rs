//! Large buffers and prefetching.
//!
//! Touching fresh memory in 4 KiB pages costs more than most kernels here do, about nine times what
//! it costs in huge pages, so large buffers ask for those, as NumPy's do.
#![allow(unsafe_code)]

use bytemuck::Zeroable;

const HUGE_PAGE: usize = 2 << 20;
/// From this size the allocator maps fresh pages, which are zero without being touched.
const ALWAYS_MAPPED: usize = 32 << 20;

/// An empty vector with room for `capacity` items, in huge pages if they are many.
pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let mut buffer = Vec::with_capacity(capacity);
    ask_for_huge_pages(&mut buffer);
    buffer
}

/// A vector of `len` zeros.
pub(crate) fn zeroed<T: Zeroable + Copy>(len: usize) -> Vec<T> {
    if len * size_of::<T>() < ALWAYS_MAPPED {
        let mut buffer = with_capacity(len);
        buffer.resize(len, T::zeroed());
        return buffer;
    }
    let mut buffer = bytemuck::zeroed_vec(len);
    ask_for_huge_pages(&mut buffer);
    buffer
}

fn ask_for_huge_pages<T>(buffer: &mut Vec<T>) {
    let (address, bytes) = (buffer.as_mut_ptr().addr(), buffer.capacity() * size_of::<T>());
    if bytes < HUGE_PAGE {
        return;
    }
    // Advice on whole pages, from the one that holds the allocator's header, leaves a mapped buffer
    // in one piece, which can then still grow in place.
    let page = address & !4095;
    #[cfg(target_os = "linux")]
    // SAFETY: this advice changes neither the contents nor the validity of any memory.
    unsafe {
        libc::madvise(page as *mut libc::c_void, address + bytes - page, libc::MADV_HUGEPAGE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = page;
}

/// Starts loading `items[index]` into the cache. An index past the end does no harm.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Starts loading the items at `indices`.
#[inline(always)]
pub(crate) fn prefetch_all<T>(items: &[T], indices: &[u32]) {
    indices.iter().for_each(|&index| prefetch(items, index as usize));
}

/// Whether `items` are too many to stay in a thread's share of the last-level cache.
pub(crate) fn is_far<T>(items: &[T]) -> bool {
    size_of_val(items) > crate::tuned(8 << 20, 256)
}
