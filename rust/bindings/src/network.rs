//! The inputs and the files of the calibrators in `truerate.torch`.

use std::collections::BTreeMap;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use truerate::calibrators::network::{self, Weights};

use crate::Any;
use crate::call::{run, run_long};
use crate::input::numpy::filled;
use crate::input::{Log, Numbers, Segments};

/// The scores, the labels and the weights.
#[pyfunction]
#[pyo3(signature = (y_score, y_true, weight, /))]
pub fn read_rows<'py>(
    y_score: &Any<'py>,
    y_true: &Any<'py>,
    weight: Option<&Any<'py>>,
) -> PyResult<[Bound<'py, PyArray1<f64>>; 3]> {
    let columns = Log::new(y_true, y_score, weight)?.measure(network::read_rows)?;
    Ok(columns.map(|column| PyArray1::from_vec(y_score.py(), column)))
}

/// Any finite scores, as doubles.
#[pyfunction]
#[pyo3(signature = (y_score, /))]
pub fn read_scores<'py>(y_score: &Any<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, scores) = (y_score.py(), Numbers::new("y_score", y_score)?);
    let scores = scores.column();
    Ok(PyArray1::from_vec(py, run(py, scores.len(), || scores.to_doubles())?))
}

#[pyclass(frozen, module = "truerate._native")]
pub struct Codebook(network::Codebook);

#[pymethods]
impl Codebook {
    #[new]
    #[pyo3(signature = (segments, has_weight, /))]
    fn new<'py>(segments: Option<&Any<'py>>, has_weight: &Any<'py>) -> PyResult<Self> {
        let (py, segments, weights) =
            (has_weight.py(), Segments::all(segments)?, Numbers::new("y_score", has_weight)?);
        let (segments, weights) = (segments.keys()?, weights.column());
        run(py, weights.len(), || network::Codebook::new(&segments, &weights)).map(Self)
    }

    #[getter]
    fn fields(&self) -> Vec<String> {
        self.0.names().to_vec()
    }

    #[getter]
    fn sizes(&self) -> Vec<usize> {
        self.0.sizes()
    }

    /// The codes of each row, end to end.
    #[pyo3(signature = (segments, y_score, /))]
    fn encode<'py>(&self, segments: Option<&Any<'py>>, y_score: &Any<'py>) -> PyResult<Any<'py>> {
        let (py, names) = (y_score.py(), self.0.names());
        let (segments, scores) =
            (Segments::among(segments, names)?, Numbers::new("y_score", y_score)?);
        let (segments, scores) = (segments.keys()?, scores.column());
        filled(py, scores.len() * names.len(), |output| {
            run(py, scores.len(), || self.0.encode(&segments, &scores, output))
        })
    }

    /// A file's contents. Each of `weights` is the bytes of an array of float32.
    #[pyo3(signature = (settings, weights, /))]
    fn to_bytes<'py>(
        &self,
        py: Python<'py>,
        settings: &str,
        weights: BTreeMap<String, Bound<'py, PyBytes>>,
    ) -> Bound<'py, PyBytes> {
        let floats = |(name, bytes): (String, Bound<PyBytes>)| {
            (name, bytemuck::pod_collect_to_vec(bytes.as_bytes()))
        };
        let weights: Weights = weights.into_iter().map(floats).collect();
        PyBytes::new(py, &py.detach(|| self.0.to_bytes(settings, &weights)))
    }

    /// The codebook, the settings and the weights in a file's contents.
    #[staticmethod]
    #[pyo3(signature = (content, /))]
    #[allow(clippy::type_complexity)]
    fn from_bytes<'py>(
        py: Python<'py>,
        content: &[u8],
    ) -> PyResult<(Self, String, BTreeMap<String, Bound<'py, PyArray1<f32>>>)> {
        let (codebook, settings, weights) =
            run_long(py, || network::Codebook::from_bytes(content))?;
        let arrays =
            weights.into_iter().map(|(name, values)| (name, PyArray1::from_vec(py, values)));
        Ok((Self(codebook), settings, arrays.collect()))
    }
}
