//! Formulas that turn each row of a few columns into one number.

use std::array::from_fn;
use std::ops::Range;

use super::{BLOCK, Column, Domain, Float, blocks};
use crate::error::same_length;
use crate::simd::{self, vectorized};
use crate::{Error, Result, threads, tuned};

const GRAIN: usize = tuned(1 << 15, 24);

/// A column, or one number that stands for every row.
#[derive(Clone, Debug)]
pub struct Operand<'a> {
    column: Column<'a>,
    is_constant: bool,
    /// A row whose level is below the second has no use for this operand, which may be NaN there.
    needed: Option<(&'a [u8], u8)>,
}

impl<'a> From<Column<'a>> for Operand<'a> {
    fn from(column: Column<'a>) -> Self {
        Self { column, is_constant: false, needed: None }
    }
}

impl<'a> Operand<'a> {
    /// One number, which errors call `name`.
    pub fn constant(name: &'a str, value: &'a f64) -> Self {
        Self {
            column: Column::new(name, std::slice::from_ref(value)),
            is_constant: true,
            needed: None,
        }
    }

    /// The column, unless this is one number.
    pub fn column(&self) -> Option<&Column<'a>> {
        (!self.is_constant).then_some(&self.column)
    }

    /// The same, where NaN stands for 0 in the rows whose `levels` are below `least`.
    pub(crate) fn needed_from(&self, levels: &'a [u8], least: u8) -> Self {
        Self { needed: Some((levels, least)), ..self.clone() }
    }

    /// Mends the `values` whose read gave `error`, if all that is wrong is a NaN that is not
    /// needed.
    #[cold]
    fn excuse(&self, start: usize, values: &mut [f64], domain: Domain, error: Error) -> Result<()> {
        let Some((levels, least)) = self.needed else { return Err(error) };
        for (row, value) in (start..).zip(values) {
            if value.is_nan() && levels[row] < least {
                *value = 0.0;
            } else if !(domain.bounds().0..=domain.bounds().1).contains(value) {
                return Err(self.column.refuse(row, domain.rule(*value)));
            }
        }
        Ok(())
    }

    /// Reads up to a block of rows from `start` on, refusing the first that lies outside `domain`.
    pub(crate) fn read(&self, start: usize, output: &mut [f64], domain: Domain) -> Result<()> {
        if !self.is_constant {
            return self
                .read_column(start, output, domain)
                .or_else(|error| self.excuse(start, output, domain, error));
        }
        let mut value = [0.0];
        self.read_column(0, &mut value, domain).map(|()| output.fill(value[0]))
    }

    fn read_column(&self, start: usize, output: &mut [f64], domain: Domain) -> Result<()> {
        self.column.read(start, output, domain)?;
        let is_broken = |size: f64| size.floor() != size;
        let may_be_broken = domain == Domain::Size && self.column.is_float();
        if may_be_broken && simd::any(output, output, move |size, _| is_broken(size)) {
            let i = output.iter().position(|&size| is_broken(size)).unwrap_or(0);
            return Err(self.column.refuse(start + i, domain.rule(output[i])));
        }
        Ok(())
    }
}

/// The length that the columns among `operands` share; `None` if all are constants.
pub fn row_count<'o, 'a: 'o>(
    operands: impl IntoIterator<Item = &'o Operand<'a>>,
) -> Result<Option<usize>> {
    let mut columns = operands.into_iter().filter_map(Operand::column);
    let Some(first) = columns.next() else { return Ok(None) };
    columns.try_for_each(|column| same_length(column.extent(), first.extent()))?;
    Ok(Some(first.len()))
}

/// Where a result for each row goes.
#[allow(missing_docs)]
pub enum Output<'o> {
    F32(&'o mut [f32]),
    F64(&'o mut [f64]),
}

/// The inputs of a formula, each with the values that it may hold.
pub(crate) struct Operands<'a, const N: usize>(pub [(&'a Operand<'a>, Domain); N]);

impl<const N: usize> Operands<'_, N> {
    fn require_rows(&self, len: usize) -> Result<()> {
        let rows = row_count(self.0.map(|(operand, _)| operand))?;
        same_length(("the output", len), ("the input", rows.unwrap_or(len)))
    }

    /// Calls `visit` on each block of `rows`, with its values.
    fn for_each_block(
        &self,
        rows: Range<usize>,
        mut visit: impl FnMut(Range<usize>, &[[f64; BLOCK]; N]),
    ) -> Result<()> {
        let mut values = [[0.0; BLOCK]; N];
        for block in blocks(rows.clone()) {
            for ((operand, domain), values) in self.0.iter().zip(&mut values) {
                if !operand.is_constant || block.start == rows.start {
                    operand.read(block.start, &mut values[..block.len()], *domain)?;
                }
            }
            visit(block, &values);
        }
        Ok(())
    }

    /// Sets each of `output` to `f` of its row. `f` should be a `move` closure.
    pub fn map(&self, output: Output, f: impl Fn([f64; N]) -> f64 + Copy + Sync) -> Result<()> {
        match output {
            Output::F32(output) => self.map_into(output, f),
            Output::F64(output) => self.map_into(output, f),
        }
    }

    fn map_into<F: Float>(
        &self,
        output: &mut [F],
        f: impl Fn([f64; N]) -> f64 + Copy + Sync,
    ) -> Result<()> {
        self.require_rows(output.len())?;
        let fill = |(rows, output): (Range<usize>, &mut [F])| {
            self.for_each_block(rows.clone(), |block, values| {
                apply(values, &mut output[block.start - rows.start..][..block.len()], f);
            })
        };
        threads::map(threads::spans_of(output, GRAIN), fill).map(drop)
    }

    /// Σ `f` and Σ `f`² over `len` rows.
    pub fn moments(
        &self,
        len: usize,
        f: impl Fn([f64; N]) -> f64 + Copy + Sync,
    ) -> Result<[f64; 2]> {
        self.require_rows(len)?;
        let parts = threads::map(threads::spans(len, GRAIN), |rows| {
            let (mut terms, mut sums) = ([0.0; BLOCK], [0.0; 2]);
            self.for_each_block(rows, |block, values| {
                let terms = &mut terms[..block.len()];
                apply(values, terms, f);
                sums = [sums[0] + simd::sum(terms), sums[1] + simd::dot(terms, terms)];
            })?;
            Ok(sums)
        })?;
        Ok(from_fn(|power| parts.iter().map(|sums| sums[power]).sum()))
    }
}

fn apply<const N: usize, F: Float>(
    values: &[[f64; BLOCK]; N],
    output: &mut [F],
    f: impl Fn([f64; N]) -> f64 + Copy,
) {
    vectorized!({
        let (f, values, len) = (f, values, output.len().min(BLOCK));
        for (i, output) in output[..len].iter_mut().enumerate() {
            let mut row = [0.0; N];
            for operand in 0..N {
                row[operand] = values[operand][i];
            }
            *output = F::nearest(f(row));
        }
    });
}
