//! NumPy's memory, read and written in place.
//!
//! This bypasses rust-numpy's borrow checks, each of which takes a global mutex. Python may
//! overwrite an input during a call; every bit pattern is a valid number, and no kernel of the
//! core relies on reading the same value twice.
#![allow(unsafe_code)]

use bytemuck::Pod;
use numpy::datetime::{Datetime, Timedelta, Unit, units};
use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE};
use numpy::{
    Element, PyArray1, PyArrayDescr, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use truerate::Values;

/// A one-dimensional, contiguous, aligned array in native byte order.
pub struct Array<'py> {
    owner: Bound<'py, PyUntypedArray>,
    data: *const u8,
    len: usize,
    /// NumPy's letter for the kind of type.
    pub kind: u8,
    /// The bytes in one item.
    pub width: usize,
}

impl<'py> Array<'py> {
    /// `object` if it is such an array, of a type that can be read as it lies. A subclass may give
    /// the memory another meaning, as a masked array does.
    #[inline]
    pub fn borrow(object: &Bound<'py, PyAny>) -> Option<Self> {
        let array = object.cast_exact::<PyUntypedArray>().ok()?;
        let dtype = array.dtype();
        let (kind, width) = (dtype.kind(), dtype.itemsize());
        let is_readable = matches!(
            (kind, width),
            (b'b' | b'i' | b'u' | b'O', _) | (b'f', 4 | 8) | (b'S' | b'U', 1..)
        );
        if is_readable && dtype.is_native_byteorder() != Some(false) {
            Self::if_plain(array, kind, width)
        } else {
            None
        }
    }

    /// `object` as integers if it is such an array of datetimes (`kind` M) or of durations (m) in a
    /// usual unit; and the nanoseconds in one tick.
    pub fn borrow_ticks(object: &Bound<'py, PyAny>, kind: u8) -> Option<(Self, i64)> {
        fn has<U: Unit>(dtype: &Bound<PyArrayDescr>, kind: u8) -> bool {
            let py = dtype.py();
            dtype.is_equiv_to(&if kind == b'M' {
                Datetime::<U>::get_dtype(py)
            } else {
                Timedelta::<U>::get_dtype(py)
            })
        }
        let array = object.cast_exact::<PyUntypedArray>().ok()?;
        let dtype = Some(array.dtype()).filter(|dtype| dtype.kind() == kind)?;
        let checks = [
            has::<units::Nanoseconds>,
            has::<units::Microseconds>,
            has::<units::Milliseconds>,
            has::<units::Seconds>,
        ];
        let power = checks.iter().position(|has| has(&dtype, kind))?;
        Some((Self::if_plain(array, b'i', 8)?, 1000i64.pow(power as u32)))
    }

    #[inline]
    fn if_plain(array: &Bound<'py, PyUntypedArray>, kind: u8, width: usize) -> Option<Self> {
        if !(array.ndim() == 1 && array.is_c_contiguous() && array.is_aligned()) {
            return None;
        }
        // SAFETY: `array` is a live array, which NumPy does not resize while we refer to it.
        let data = unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data }.cast();
        Some(Self { owner: array.clone(), data, len: array.len(), kind, width })
    }

    pub fn py(&self) -> Python<'py> {
        self.owner.py()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn holds_objects(&self) -> bool {
        self.kind == b'O'
    }

    /// The memory as `T`s, for which it must be aligned.
    #[inline]
    pub fn items<T: Pod>(&self) -> &[T] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: a contiguous array has this many bytes, and NumPy does not resize one that
        // `owner` refers to.
        bytemuck::cast_slice(unsafe {
            std::slice::from_raw_parts(self.data, self.len * self.width)
        })
    }

    /// The values, if they are numbers.
    #[inline]
    pub fn values(&self) -> Option<Values<'_>> {
        Some(match (self.kind, self.width) {
            (b'f', 4) => Values::F32(self.items()),
            (b'f', 8) => Values::F64(self.items()),
            (b'b', 1) => Values::Bool(self.items()),
            (b'i', 1) => Values::I8(self.items()),
            (b'i', 2) => Values::I16(self.items()),
            (b'i', 4) => Values::I32(self.items()),
            (b'i', 8) => Values::I64(self.items()),
            (b'u', 1) => Values::U8(self.items()),
            (b'u', 2) => Values::U16(self.items()),
            (b'u', 4) => Values::U32(self.items()),
            (b'u', 8) => Values::U64(self.items()),
            _ => return None,
        })
    }

    /// One item of an array of objects. Without a GIL nothing keeps a borrowed item alive, so NumPy
    /// hands it over.
    #[cfg(Py_GIL_DISABLED)]
    #[inline]
    pub fn object(&self, row: usize) -> PyResult<Bound<'py, PyAny>> {
        self.owner.get_item(row)
    }

    /// One item of an array of objects.
    #[cfg(not(Py_GIL_DISABLED))]
    #[inline]
    pub fn object(&self, row: usize) -> PyResult<Bound<'py, PyAny>> {
        assert!(self.holds_objects() && row < self.len);
        // SAFETY: the slot is inside the array, and holds null or a reference that the GIL keeps
        // alive.
        let item = unsafe {
            Bound::from_borrowed_ptr_or_opt(
                self.py(),
                *self.data.cast::<*mut pyo3::ffi::PyObject>().add(row),
            )
        };
        Ok(item.unwrap_or_else(|| self.py().None().into_bound(self.py())))
    }
}

/// A new array of `len` items, all of which `fill` must write unless it fails.
#[inline]
pub fn filled<'py, T: Element + Pod>(
    py: Python<'py>,
    len: usize,
    fill: impl FnOnce(&mut [T]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the array holds no objects, and nothing else refers to it until it is filled. Asking
    // for zeros instead would release the GIL in the middle of a request.
    let array = unsafe { PyArray1::<T>::new(py, len, false) };
    // SAFETY: as above; NumPy's allocation is aligned and not null even when it is empty.
    fill(unsafe { std::slice::from_raw_parts_mut(array.data(), len) })?;
    Ok(array.into_any())
}

/// A new array that no Python code can reach until it is finished.
pub struct Fresh<'py, T>(Bound<'py, PyArray1<T>>);

impl<'py, T: Element> Fresh<'py, T> {
    /// One of `len` zeros.
    pub fn zeros(py: Python<'py>, len: usize) -> Self {
        Self(PyArray1::zeros(py, len, false))
    }

    /// Its items, as plain numbers of their size. A bool must be left 0 or 1.
    pub fn items<B: Pod>(&mut self) -> &mut [B] {
        const { assert!(size_of::<B>() == size_of::<T>() && T::IS_COPY) };
        // SAFETY: the array is contiguous, zeroed, aligned for any number, and referred to only
        // here.
        unsafe { std::slice::from_raw_parts_mut(self.0.data().cast(), self.0.len()) }
    }

    pub fn finish(self) -> Bound<'py, PyAny> {
        self.0.into_any()
    }
}

/// Makes a new array read-only.
pub fn freeze(array: &Bound<PyAny>) -> PyResult<()> {
    let array = array.cast::<PyUntypedArray>()?;
    // SAFETY: `array` is a live array that no other thread has yet, and may lose this flag.
    unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).flags &= !NPY_ARRAY_WRITEABLE };
    Ok(())
}
