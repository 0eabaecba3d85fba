//! Tells the code whether it is built for a Python without a GIL, as `cfg(Py_GIL_DISABLED)`.

fn main() {
    pyo3_build_config::use_pyo3_cfgs();
}
