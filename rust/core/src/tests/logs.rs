//! Generated logs, in every type and chunking.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{Column, Rows, Values};

pub const MAX_ROWS: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Bool,
    Bits,
    I8,
    I64,
    F32,
    F64,
}

impl Type {
    fn round(self, value: f64) -> f64 {
        if self == Self::F32 { (value as f32).into() } else { value }
    }
}

/// Calls `job` with `values` as a column of `kind`, in uneven chunks of up to `chunk` rows.
pub fn with_column<T>(
    name: &str,
    values: &[f64],
    (kind, chunk): (Type, usize),
    job: impl FnOnce(&Column) -> T,
) -> T {
    const BIT_OFFSET: usize = 3;
    let flags: Vec<u8> = values.iter().map(|&x| if x == 0.0 { 0 } else { 0x82 }).collect();
    let mut bits = vec![0u8; (values.len() + BIT_OFFSET).div_ceil(8)];
    (BIT_OFFSET..).zip(&flags).for_each(|(i, flag)| bits[i / 8] |= flag.min(&1) << (i % 8));
    let bytes: Vec<i8> = values.iter().map(|&x| x as i8).collect();
    let words: Vec<i64> = values.iter().map(|&x| x as i64).collect();
    let floats: Vec<f32> = values.iter().map(|&x| x as f32).collect();
    let piece = |rows: Range<usize>| match kind {
        Type::Bool => Values::Bool(&flags[rows]),
        Type::Bits => {
            Values::Bits { bytes: &bits, offset: BIT_OFFSET + rows.start, len: rows.len() }
        }
        Type::I8 => bytes[rows].into(),
        Type::I64 => words[rows].into(),
        Type::F32 => floats[rows].into(),
        Type::F64 => values[rows].into(),
    };
    if chunk >= values.len() {
        return job(&Column::new(name, piece(0..values.len())));
    }
    let (mut column, mut lengths) =
        (Column::new(name, piece(0..0)), [chunk, 0, 1, chunk / 2].into_iter().cycle());
    while column.len() < values.len() {
        let end = values.len().min(column.len() + lengths.next().unwrap());
        column.push(piece(column.len()..end));
    }
    job(&column)
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub score: f64,
    pub label: f64,
    /// Before [`Log::weight_scale`], so that oracles need no care for overflow.
    pub weight: f64,
}

#[derive(Clone, Debug)]
pub struct Log {
    pub rows: Vec<Row>,
    pub score_type: Type,
    pub label_type: Type,
    /// `None` for a log without weights.
    pub weight_type: Option<Type>,
    pub weight_scale: f64,
    pub chunk: usize,
}

impl Log {
    pub fn column(&self, field: impl Fn(&Row) -> f64) -> Vec<f64> {
        self.rows.iter().map(field).collect()
    }

    pub fn with_rows<T>(&self, job: impl FnOnce(&Rows) -> T) -> T {
        let (scores, labels) = (self.column(|row| row.score), self.column(|row| row.label));
        let weights = self.column(|row| row.weight * self.weight_scale);
        let weight_type = self.weight_type.unwrap_or(Type::F64);
        with_column("score", &scores, (self.score_type, self.chunk), |score| {
            with_column("label", &labels, (self.label_type, self.chunk + 3), |label| {
                with_column("weight", &weights, (weight_type, self.chunk + 7), |weight| {
                    job(&Rows::new(label, score).with_weights(self.weight_type.map(|_| weight)))
                })
            })
        })
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        Self { rows: rows.into_iter().map(|i| self.rows[i]).collect(), ..*self }
    }

    pub fn sorted(mut self) -> Self {
        self.rows.sort_by(|a, b| a.score.partial_cmp(&b.score).unwrap());
        self
    }

    /// The rows cut into consecutive batches, some perhaps empty, at these shares of their length.
    pub fn batches(&self, cuts: &[f64]) -> Vec<Range<usize>> {
        let len = self.rows.len();
        let mut ends: Vec<_> = cuts.iter().map(|cut| (cut * len as f64) as usize).collect();
        ends.extend([0, len]);
        ends.sort_unstable();
        ends.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }
}

/// How to turn two uniform numbers into a value, and the types that can hold it.
type Shape = (fn(f64, f64) -> f64, &'static [Type]);

const FLOATS: &[Type] = &[Type::F32, Type::F64];
const DOUBLES: &[Type] = &[Type::F64];
const NUMBERS: &[Type] = &[Type::I8, Type::I64, Type::F32, Type::F64];
const ANY: &[Type] = &[Type::Bool, Type::Bits, Type::I8, Type::I64, Type::F32, Type::F64];

fn pick(share: f64, values: &[f64]) -> f64 {
    values[(share * values.len() as f64) as usize]
}

// A score rises with its first number, which also sets the chance of a positive label.
const PROBABILITIES: &[Shape] = &[
    (|u, _| u, FLOATS),
    (|u, _| 0.05 * u.powi(4), FLOATS),
    (|u, _| (u * 20.0).round() / 20.0, FLOATS),
    (|u, v| if v < 0.9 { 0.25 } else { u }, FLOATS),
    (|_, _| 0.3, FLOATS),
    (|u, _| u.round(), ANY),
    (|u, _| 0.5 + (u * 300.0 - 150.0).round() * f64::EPSILON, DOUBLES),
    (|u, v| if v < 0.9 { 0.01 + u * 1e-4 } else { pick(u, &[0.0, 5e-324, 1e-30, 1.0]) }, FLOATS),
];
const REAL_SCORES: &[Shape] = &[
    (|u, _| 8.0 * u - 4.0, FLOATS),
    (|u, _| 3.0 * (u * 80.0).floor() - 121.0, NUMBERS),
    (|u, _| pick(u, &[-2.5, -0.0, 0.0, 0.5, 2.0, 3.0, 7.0, 9.0, 11.0, 12.0, 13.0]), FLOATS),
    (|u, v| if v < 0.9 { 0.25 } else { u }, FLOATS),
    (|u, _| 1.0 + (u * 5000.0).ceil() * 2f64.powi(-23), FLOATS),
    (|u, _| (u - 0.5).signum() * 10f64.powf(1200.0 * (u - 0.5).abs() - 300.0), DOUBLES),
    (|u, v| if v < 0.95 { u } else { pick(u, &[f64::MIN, -1e30, 5e-324, f64::MAX]) }, DOUBLES),
];
const LABELS: &[Shape] = &[
    (|u, v| f64::from(v < u), ANY),
    (|u, v| f64::from(v < 0.1 * u), ANY),
    (|u, v| f64::from(v > 0.1 * u), ANY),
    (|u, v| f64::from(u + 0.02 * v > 0.6), ANY),
    (|u, v| pick((u + v) / 2.0, &[0.0, 1e-9, 0.1, 0.25, 0.5, 0.9, 1.0]), FLOATS),
    (|u, v| if v < 0.02 { 0.5 } else { f64::from(v < u) }, FLOATS),
];
const TARGETS: &[Shape] = &[
    (|u, v| f64::from(v < u), ANY),
    (|u, v| f64::from(u + 0.02 * v > 0.6), ANY),
    (|u, v| (10.0 * u + 6.0 * v).floor() - 8.0, NUMBERS),
    (|u, v| u + 0.01 * v, FLOATS),
    (|u, v| v - u, FLOATS),
    (|u, v| if v < 0.02 { 1e4 * (u - 0.5) } else { u + v }, FLOATS),
    (|u, v| (u + v - 1.0) * 1e308, DOUBLES),
    (|u, v| (u + v - 1.0) * 1e-300, DOUBLES),
];
/// The last one spans forty orders of magnitude.
const WEIGHTS: &[Shape] = &[
    (|u, _| (u * 4.0).floor(), NUMBERS),
    (|u, _| f64::from(u < 0.1), ANY),
    (|u, v| if v < 0.1 { 0.0 } else { 0.1 + 5.0 * u }, FLOATS),
    (|u, _| 10f64.powf(40.0 * u - 20.0), FLOATS),
];

fn shapes(shapes: &'static [Shape]) -> impl Strategy<Value = (fn(f64, f64) -> f64, Type)> {
    (select(shapes), 0..60usize).prop_map(|((shape, types), i)| (shape, types[i % types.len()]))
}

/// Logs in which some row has weight.
fn logs(
    scores: &'static [Shape],
    labels: &'static [Shape],
    weights: &'static [Shape],
) -> impl Strategy<Value = Log> {
    let draws = |rows| vec(proptest::array::uniform5(0.0..1.0), rows);
    let draws = prop_oneof![1 => draws(1..20), 3 => draws(20..MAX_ROWS)];
    let weights = proptest::option::weighted(0.7, shapes(weights));
    let scales = select(&[0, 0, 900, -900]).prop_map(|exponent| 2f64.powi(exponent));
    let chunks = select(&[1, 5, 37, MAX_ROWS, MAX_ROWS]);
    (draws, shapes(scores), shapes(labels), weights, scales, chunks).prop_map(
        |(draws, (score, score_type), (label, label_type), weights, scale, chunk)| {
            let row = |&[u, a, b, c, d]: &[f64; 5]| Row {
                score: score_type.round(score(u, a)),
                label: label_type.round(label(u, b)),
                weight: weights.map_or(1.0, |(weight, kind)| kind.round(weight(c, d))),
            };
            let mut rows: Vec<Row> = draws.iter().map(row).collect();
            if rows.iter().all(|row| row.weight == 0.0) {
                rows[0].weight = 1.0;
            }
            let weight_type = weights.map(|(_, kind)| kind);
            let weight_scale = if weight_type == Some(Type::F64) { scale } else { 1.0 };
            Log { rows, score_type, label_type, weight_type, weight_scale, chunk }
        },
    )
}

/// Probabilities and labels.
pub fn click_logs() -> impl Strategy<Value = Log> {
    logs(PROBABILITIES, LABELS, WEIGHTS)
}

/// [`click_logs`] whose weights are of one order of magnitude.
pub fn evenly_weighted_logs() -> impl Strategy<Value = Log> {
    logs(PROBABILITIES, LABELS, &WEIGHTS[..3])
}

/// Any scores, and labels.
pub fn ranked_logs() -> impl Strategy<Value = Log> {
    prop_oneof![click_logs(), logs(REAL_SCORES, LABELS, WEIGHTS)]
}

/// Any scores, and any targets.
pub fn regression_logs() -> impl Strategy<Value = Log> {
    // Beside many distinct targets, a batch whose scores are all 0 would be refused as swapped.
    let without_zeros = logs(REAL_SCORES, TARGETS, WEIGHTS).prop_map(|mut log| {
        log.rows.iter_mut().filter(|row| row.score == 0.0).for_each(|row| row.score = -1.0);
        log
    });
    prop_oneof![1 => click_logs(), 1 => logs(REAL_SCORES, LABELS, WEIGHTS), 3 => without_zeros]
}

/// Shares for [`Log::batches`].
pub fn cuts() -> impl Strategy<Value = Vec<f64>> {
    vec(0.0..1.0, 0..6)
}
