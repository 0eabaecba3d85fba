//! A copy of a log with each segment's rows together, so that any kernel can run on a segment.

use std::ops::Range;

use bytemuck::Zeroable;

use crate::columns::{BLOCK, Column, Domain, Rows, blocks};
use crate::keys::GroupIds;
use crate::simd::{memory, vectorized};
use crate::{Result, threads, tuned};

/// From this size a segment gets all threads; smaller ones are shared out among them.
const LARGE_SEGMENT: usize = tuned(1 << 20, 40);
/// Small segments are taken together until they make about this many rows.
const GRAIN: usize = tuned(1 << 12, 8);

#[derive(Clone, Copy)]
enum Source<'a> {
    Numbers(&'a Column<'a>),
    /// Labels that can only be 0 or 1.
    Flags(&'a Column<'a>),
    Ids(&'a GroupIds<'a>),
    Absent(&'a GroupIds<'a>),
}

enum Sorted {
    Flags(Vec<u8>),
    Floats(Vec<f32>),
    Doubles(Vec<f64>),
    Ids(Vec<u64>),
    Absent(Vec<bool>),
}

impl Sorted {
    fn column(&self, rows: Range<usize>) -> Column<'_> {
        match self {
            Self::Flags(values) => Column::new("", &values[rows]),
            Self::Floats(values) => Column::new("", &values[rows]),
            Self::Doubles(values) => Column::new("", &values[rows]),
            Self::Ids(_) | Self::Absent(_) => unreachable!("groups are not read as numbers"),
        }
    }
}

pub(super) struct SortedLog {
    /// Where each segment starts, and then where the last one ends.
    bounds: Vec<usize>,
    /// Group ids, scores, labels, weights, impressions, exposures, and which rows have no group.
    columns: Vec<Option<Sorted>>,
}

impl SortedLog {
    /// Sorts `rows`, which have been validated, by their `numbers`, which run from 1 to `count`.
    pub fn new(
        rows: &Rows,
        ids: Option<&GroupIds>,
        any_ungrouped: bool,
        numbers: &[u32],
        count: usize,
    ) -> Result<Self> {
        let mut bounds = vec![0; count + 1];
        numbers.iter().for_each(|&number| bounds[number as usize] += 1);
        (1..=count).for_each(|number| bounds[number] += bounds[number - 1]);

        let has_flags = rows.impressions.is_none() && !rows.label.is_float();
        let sources = [
            ids.map(Source::Ids),
            Some(Source::Numbers(rows.score)),
            Some(if has_flags { Source::Flags(rows.label) } else { Source::Numbers(rows.label) }),
            rows.weight.map(Source::Numbers),
            rows.impressions.map(Source::Numbers),
            rows.exposure.map(Source::Numbers),
            ids.filter(|_| any_ungrouped).map(Source::Absent),
        ];
        let order = Order { numbers, starts: &bounds[..count] };
        let columns = threads::map(sources.into_iter(), |source| {
            source.map(|source| order.sort(source)).transpose()
        })?;
        Ok(Self { bounds, columns })
    }

    /// What `measure` makes of each segment, given its position, rows and groups. The rows keep the
    /// options of `whole`.
    pub fn for_each_segment<T: Send>(
        &self,
        whole: &Rows,
        measure: impl Fn(usize, &Rows, Option<&GroupIds>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let range = |segment: usize| self.bounds[segment]..self.bounds[segment + 1];
        let measure = |segment: usize| {
            let [ids, Some(score), Some(label), weight, impressions, exposure, absent] =
                &self.columns[..]
            else {
                unreachable!("there are always scores and labels");
            };
            let (score, label) = (score.column(range(segment)), label.column(range(segment)));
            let [weight, impressions, exposure] = [weight, impressions, exposure]
                .map(|sorted| sorted.as_ref().map(|sorted| sorted.column(range(segment))));
            let mut rows = whole
                .with_weights(weight.as_ref())
                .with_impressions(impressions.as_ref())
                .with_exposure(exposure.as_ref());
            (rows.score, rows.label) = (&score, &label);
            let absent = if let Some(Sorted::Absent(absent)) = absent {
                &absent[range(segment)]
            } else {
                &[]
            };
            let ids = if let Some(Sorted::Ids(ids)) = ids {
                Some(GroupIds::Read(&ids[range(segment)], absent))
            } else {
                None
            };
            measure(segment, &rows, ids.as_ref())
        };

        let (large, small): (Vec<_>, Vec<_>) =
            (0..self.bounds.len() - 1).partition(|&segment| range(segment).len() >= LARGE_SEGMENT);
        let batches: Vec<&[usize]> =
            small.chunk_by(|&a, &b| self.bounds[a] / GRAIN == self.bounds[b] / GRAIN).collect();
        let measured = threads::map(batches.into_iter(), |batch| {
            batch.iter().map(|&segment| measure(segment)).collect::<Result<Vec<T>>>()
        })?;
        let mut measured = measured.into_iter().flatten();
        let next = |segment| {
            if large.binary_search(&segment).is_ok() {
                measure(segment)
            } else {
                Ok(measured.next().expect("one for each"))
            }
        };
        (0..self.bounds.len() - 1).map(next).collect()
    }
}

/// A counting sort's two inputs: each row's segment number, and where each segment starts.
struct Order<'a> {
    numbers: &'a [u32],
    starts: &'a [usize],
}

impl Order<'_> {
    fn sort(&self, source: Source) -> Result<Sorted> {
        let (mut ids, mut absent) = ([0; BLOCK], [false; BLOCK]);
        Ok(match source {
            Source::Flags(column) => {
                Sorted::Flags(self.numbers_as(column, |label| u8::from(label > 0.0))?)
            }
            Source::Numbers(column) if column.is_float32() => {
                Sorted::Floats(self.numbers_as(column, |value| value as f32)?)
            }
            Source::Numbers(column) => Sorted::Doubles(self.numbers_as(column, |value| value)?),
            Source::Ids(groups) => Sorted::Ids(self.scatter(|start, ids| {
                groups.read(start, ids, &mut absent[..ids.len()]).map(drop)
            })?),
            Source::Absent(groups) => Sorted::Absent(self.scatter(|start, absent| {
                groups.read(start, &mut ids[..absent.len()], absent).map(drop)
            })?),
        })
    }

    fn numbers_as<T: Zeroable + Copy>(
        &self,
        column: &Column,
        convert: impl Fn(f64) -> T,
    ) -> Result<Vec<T>> {
        let mut values = [0.0; BLOCK];
        self.scatter(|start, output| {
            column.read(start, &mut values[..output.len()], Domain::Rank)?;
            vectorized!(
                output
                    .iter_mut()
                    .zip(&values)
                    .for_each(|(output, &value)| *output = convert(value))
            );
            Ok(())
        })
    }

    fn scatter<T: Zeroable + Copy>(
        &self,
        mut read: impl FnMut(usize, &mut [T]) -> Result<()>,
    ) -> Result<Vec<T>> {
        let (mut sorted, mut cursors, mut block) =
            (memory::zeroed(self.numbers.len()), self.starts.to_vec(), [T::zeroed(); BLOCK]);
        for rows in blocks(0..self.numbers.len()) {
            threads::checkpoint()?;
            read(rows.start, &mut block[..rows.len()])?;
            for (&value, &number) in block.iter().zip(&self.numbers[rows]) {
                let cursor = &mut cursors[number as usize - 1];
                sorted[*cursor] = value;
                *cursor += 1;
            }
        }
        Ok(sorted)
    }
}
